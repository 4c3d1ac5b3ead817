//! An SDK's HTTP traffic: requests and the raw bytes of their replies, for every provider.
//!
//! Unlike the other formats, this one is written here too. The [`recorder`] turns what a host hands in into lines, and
//! decides which requests belong to the conversation. All that it knows comes from reading those lines back into a
//! [`Session`](session::Session), so a log that is swapped, or reopened after a crash, carries on as if it had not been.

mod credentials;
mod end_line;
mod evidence;
mod follow;
mod framing;
mod outline;
mod reader;
mod recorder;
mod request_line;
mod session;
mod teller;

pub use credentials::Credentials;
pub use reader::Wire;
pub use recorder::Recorder;
