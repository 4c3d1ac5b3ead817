//! What the command needs of the operating system. Both halves have the same functions.

#[cfg(unix)]
mod unix;
#[cfg(unix)]
mod unix_child;
#[cfg(windows)]
mod windows;
#[cfg(windows)]
mod windows_child;

#[cfg(unix)]
pub use {unix::*, unix_child::*};
#[cfg(windows)]
pub use {windows::*, windows_child::*};
