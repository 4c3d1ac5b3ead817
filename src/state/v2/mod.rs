//! Version 2: CBOR with named fields. A log is stored as what was put into it, and is read again on import.

mod display;
mod handle;
mod log;
mod thread;
mod value;

pub use handle::{Handle, State, decode};
pub use log::{Content, Damage, Failure, File, Lines, Log, Store, Warnings};
pub use value::ordered;
