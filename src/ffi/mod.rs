//! The C entry points, a file for each area. Only this and `platform` have `unsafe` code.
//!
//! An entry point is a safe function that has the name of its slot in the table of `sidelog-abi`. Its doc comment
//! becomes its part of `sidelog.h`, and [`table`] gives it its C symbol. It reads the arguments and calls the area; no
//! rule lives here.

mod boundary;
mod table;
mod thread;
/// cbindgen:ignore
#[cfg(target_family = "wasm")]
mod wasm;

// In the order of the header's sections.
mod lifecycle;

mod side;

mod log;

mod view;

mod live;

mod display;

mod replay;

mod history;

mod provider;

mod wire;

pub use table::API;
