//! Finding the sessions that agents keep on this machine.
//!
//! Where they are, what they are called and whether they run is in each format's own `find.rs`. This has what those
//! share, and makes the list. Only the ends of a log are read, nothing is written, and no lock is taken.

mod ends;
mod list;
mod running;

pub use ends::{Ends, first_record, settings, start_of};
pub use list::list;
pub use running::{Locks, is_recent};
