//! The history store, through the exported C functions.

mod child;
mod damage;
mod faults;
mod files;
mod format_1;
mod kills;
mod listing;
mod reading;
mod records;
mod rewind;
mod store;
mod summary;
mod vectors;
