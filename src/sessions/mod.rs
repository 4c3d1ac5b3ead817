//! The sessions that agents keep on this machine: listing them, and adding a fork that an agent can resume.
//!
//! Where they are, what they are called and whether they run is each format's own business. This has what those share.
//! To list them, only the ends of a log are read, nothing is written, and no lock is taken.

mod child;
mod list;
mod retold;
mod writer;

pub use child::{ChildOptions, ChildSession};
pub use list::{Ends, Locks, first_record, is_recent, list, settings, start_of};
pub use retold::{Retold, RetoldPart};
pub use writer::{JsonLines, NewSession, SessionWriter, new_uuid};
