//! The history store, through the exported C functions.

mod store;
mod vectors;
