//! An SDK's HTTP traffic: requests and the raw bytes of their replies, for every provider.
//!
//! Unlike the other formats, this one is the library's own, and `recorder` writes it.

pub(super) mod emitter;
pub mod follow;
pub mod outline;
pub mod reader;
pub mod session;
mod strings;

pub use reader::Wire;
