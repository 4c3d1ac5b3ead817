//! The bus, coalescing, subscriptions and SSE frames, through the exported C functions.

mod vectors;
