//! The ways to open a file under its lock.
//!
//! It is apart from the systems' modules because each of them takes it.

/// What a file is opened for. Only readers share the lock.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    /// Like `Write`, but a read-only file can be opened too.
    Remove,
    Write,
    /// Like `Write`, making the file if there is none.
    Create,
}
