//! The C entry points, a file for each area. This is the plugin's only `unsafe`.
//!
//! An entry point is a doc comment, which becomes its part of `sidelog.h`, and one call into [`boundary`]. Its
//! closure reads the arguments and calls the area; no rule lives here.

#![allow(unsafe_code)]
// Such a body hands its pointers, unchanged, to a function with the same contract, so an `unsafe` block around it would
// have nothing to explain. The modules that touch a pointer turn the lint back on.
#![allow(unsafe_op_in_unsafe_fn)]

mod boundary;
mod buffer;
mod panic;
mod table;

mod lifecycle;

mod side;

mod log;

mod view;

mod live;

mod display;

mod replay;

mod history;

mod provider;

pub use table::API;

/// What a file of entry points needs.
mod prelude {
    pub use std::ffi::c_char;

    pub use sidelog_abi::{Buf, Context};

    pub use super::boundary::{in_context, method, open, pure, reply};
}
