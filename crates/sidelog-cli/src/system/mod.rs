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

/// The program `name` on the PATH. A relative entry is passed over: it would find one in whatever project the user is in.
pub fn installed(name: &str) -> Option<std::path::PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).filter(|it| it.is_absolute()).find_map(|it| program_in(&it, name))
}
