//! Side threads, through the exported C functions.

mod every_cut;
mod helpers;
mod in_flight;
mod vectors;
