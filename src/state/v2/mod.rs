//! Version 2: CBOR with named fields. A log is stored as what was put into it, and is read again on import.

mod bus;
mod display;
mod handle;
mod live;
mod log;
mod path;
mod value;

pub use bus::Bus;
pub use display::Display;
pub use handle::{Handle, History, State, decode};
pub use live::Live;
pub use log::{Content, Damage, Failure, File, Lines, Log, Store, Warnings, checksum};
