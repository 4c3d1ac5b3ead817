//! The history store, through the exported C functions.

mod child;
mod damage;
mod faults;
mod files;
mod format_1;
mod kills;
#[cfg(target_os = "linux")]
mod linux;
mod listing;
mod reading;
mod records;
mod rewind;
mod store;
mod summary;
#[cfg(unix)]
mod unix;
mod vectors;
#[cfg(windows)]
mod windows;
