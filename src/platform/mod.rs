//! All that differs between systems: files and their locks, processes, the clock and Zstandard.
//!
//! Each system's module has the same names, which `unix` documents, so no other part of the plugin asks where it runs.
//! What the standard library does alike everywhere is called directly.

mod access;
#[cfg(not(unix))]
mod forkless;
mod others;
#[cfg(unix)]
mod unix;
#[cfg(target_family = "wasm")]
mod wasm;
#[cfg(windows)]
mod windows;
#[cfg(not(target_family = "wasm"))]
pub mod zstandard;

pub use access::Access;
#[cfg(not(unix))]
pub use forkless::*;
pub use others::{Process, is_own_pid_namespace, locks, process_lives, processes};
#[cfg(unix)]
pub use unix::*;
#[cfg(target_family = "wasm")]
pub use wasm::*;
#[cfg(windows)]
pub use windows::*;

/// A WebAssembly memory never shrinks, so asking for room there would use it up.
pub const GIVES_MEMORY_BACK: bool = cfg!(not(target_family = "wasm"));
/// Where this is false, every use of a file fails.
pub const HAS_FILES: bool = cfg!(not(target_family = "wasm"));

/// The variables that can name the home directory, the better first. On Windows, Git Bash sets a `HOME` of its own.
pub const HOME_VARIABLES: [&str; 2] = if cfg!(windows) { ["USERPROFILE", "HOME"] } else { ["HOME", "USERPROFILE"] };

#[cfg(not(target_family = "wasm"))]
pub fn random() -> u64 {
    getrandom::u64().expect("the system has a source of randomness")
}
