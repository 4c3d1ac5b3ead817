//! Agent Client Protocol traffic, version 1: the JSON-RPC messages of one connection, in the order they were sent.
//!
//! The log is that of one session. Nothing in a line says which way it went, and each side numbers its own requests,
//! so a response is told by its shape as well as its id. The protocol has no clock, so every event has the time 0.

mod line;
mod reader;
mod session;

pub use reader::{Acp, AcpReader, Approval, Connection, Pending};
pub use session::{Session, Tool};
