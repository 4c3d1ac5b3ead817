//! Transcript events, the display projection and the grouped view, through the exported C functions.

mod vectors;
