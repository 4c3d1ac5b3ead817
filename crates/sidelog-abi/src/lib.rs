//! The types that cross sidelog's C ABI: the function table, the result buffer and the status codes.
//!
//! The plugin and its hosts both depend on this crate and on nothing of each other. Within major version 1 it only
//! grows: a name, once released, is part of the layout that `abi_stable` compares.

#[cfg(not(target_family = "wasm"))]
mod layout;
mod table;
mod types;

use std::ffi::CStr;

#[cfg(not(target_family = "wasm"))]
pub use layout::{Layout, compare_layouts, layout};
pub use table::Api;
pub use types::{Buf, Context, Deliver, Method, Open, Pure};

/// The major version of the ABI, to pass to `sidelog_get_api`.
pub const MAJOR: u32 = 1;
/// The minor version of the ABI. It rises when the table grows.
pub const MINOR: u32 = 2;

/// The call succeeded.
pub const OK: i32 = 0;
/// The call itself is wrong: a NULL pointer, or an argument that is missing or mistyped.
pub const INVALID_ARGUMENT: i32 = 1;
/// The data is wrong: not UTF-8, not JSON, a malformed event or a damaged file.
pub const BAD_INPUT: i32 = 2;
/// The input is past a limit.
pub const TOO_LARGE: i32 = 3;
/// The handle is closed, was never issued, or is of another kind.
pub const BAD_HANDLE: i32 = 4;
/// The file system refused; the error's `path` says where.
pub const IO: i32 = 5;
/// This release does not know the format or version asked for.
pub const UNSUPPORTED: i32 = 6;
/// A bug in sidelog. The handle in use is poisoned: close it. Everything else carries on.
pub const INTERNAL: i32 = 7;
/// The context is in use by another call; try again.
pub const BUSY: i32 = 8;

/// The extension that is a pointer to the table's [`layout`].
///
/// cbindgen:ignore
pub const LAYOUT_EXTENSION: &CStr = c"sidelog.layout.abi_stable-0.11";
