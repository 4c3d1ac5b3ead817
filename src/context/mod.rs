//! The handle table: all the state that outlives a call.
//!
//! Each handle has its own lock, so a slow call holds up only the users of its handle. A panic poisons the lock
//! it unwinds through, and with it that one handle. Ids count up from 1 and are never reused.
//!
//! A fork waits for the table's lock, which is held only briefly, but not for a handle's. The child's first call
//! replaces the handles that it finds locked.

mod handle;
mod table;
mod viewed_log;

pub use handle::{Handle, Kind, Slot};
pub use table::{Context, DEFAULT_MAX_BYTES, Deliver, Outlet, Table};
pub use viewed_log::{Role, ViewedLog};
