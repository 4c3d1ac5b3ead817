//! An SDK's HTTP traffic: requests and the raw bytes of their replies, for every provider.
//!
//! Unlike the other formats, this one is the library's own, and `recorder` writes it.

pub mod follow;
pub mod outline;
pub mod reader;
pub mod session;
mod teller;

pub use reader::Wire;
