//! The sidelog plugin: side questions, display blocks, replay and history for AI-agent hosts.
//!
//! Its interface is the C ABI in `include/sidelog.h`. Rust hosts use it through `sidelog-loader`, which loads the
//! shared library, or takes [`API`] when the plugin is linked in. `ARCHITECTURE.md` is the map of the modules.

#![deny(unsafe_code)]

mod builder;
mod clock;
mod context;
mod display;
mod error;
mod ffi;
mod format;
mod history;
mod json;
mod live;
mod log;
mod memory;
mod model;
mod platform;
mod provider;
mod recorder;
mod replay;
mod sessions;
mod side;
mod state;
mod thread;
mod view;

pub use ffi::API;
#[doc(hidden)]
pub use log::decode;
