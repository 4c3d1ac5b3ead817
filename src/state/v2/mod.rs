//! Version 2: CBOR with named fields. A log is stored as what was put into it, and is read again on import.
//!
//! Each stored type mirrors a working one: `of` makes it from that, and `restore` checks it and converts it back. The
//! names of fields and variants are the format, so renaming one breaks state that was exported earlier.

mod display;
mod handle;
mod log;
mod thread;
mod value;

pub use handle::{Handle, State, decode};
pub use log::{Content, Damage, Failure, File, Lines, Log, Store, Warnings};
pub use value::ordered;
