//! The ways to open a file under its lock.

/// What a file is opened for. Only readers share the lock.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    /// Like `Write`, but content with a file that may only be read.
    Remove,
    Write,
    /// Like `Write`, making the file if there is none.
    Create,
}
