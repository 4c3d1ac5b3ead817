//! The sessions that agents keep on this machine: listing them, reporting what each is doing, and adding a fork that an
//! agent can resume.
//!
//! Where they are, what they are called and how their process is known is each format's own business. This has what
//! those share. To list them, only the ends of a log are read, nothing is written, and no lock is taken.

mod child;
mod convert;
mod ends;
mod hand_over;
mod list;
mod queried;
mod state;
mod status;
mod title;
mod writer;

pub use child::{ChildOptions, ChildSession, ThreadSoFar};
pub use convert::{ConvertedMessage, ConvertedPart, input_of};
pub use ends::{Ends, first_record};
pub use list::list;
pub use queried::{Queried, queried_rows};
pub use state::{Agents, State};
pub use status::Status;
pub use writer::{JsonLines, NewSession, SessionWriter, USUAL_CONTEXT_WINDOW, new_uuid};
