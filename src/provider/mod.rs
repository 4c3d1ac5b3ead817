//! The APIs of model providers: streams in, valid requests out.
//!
//! A request is read once into a tree, the rules edit that, and whatever they leave alone is written back as the
//! caller's own bytes. Three principles keep the rules from doing harm as the APIs change:
//!
//! 1. What a server has answered is valid, so only what came later is repaired.
//! 2. A role, block or member that no rule knows is carried, and is never the reason for a repair.
//! 3. A rule that only some servers have is in a [profile](profile).
//!
//! Checking is repairing without the result, so the two cannot disagree. All that is particular to one provider is in
//! its folder, behind [`Dialect`](dialect::Dialect) and [`Convert`](dialect::Convert).

mod answer;
mod anthropic;
mod calls;
mod dialect;
mod dialects;
mod gemini;
mod hosted;
mod openai;
mod outgoing;
mod profile;
mod quirks;
mod recognise;
mod repair;
mod report;
mod request;
mod responses;
mod rule;
mod schema;
mod side;
mod stream;
mod tools;
mod tree;

pub use calls::{Missing, NO_OUTPUT, fresh_id, plain};
pub use dialect::{Dialect, Stop};
pub use dialects::{DIALECTS, argument, argument_or, choices, endpoint, named, names, path_argument};
pub use outgoing::Picture;
pub use profile::{Profile, profile_names};
pub use repair::{check, repair};
pub use side::{SideOptions, budget, log_side_request, side_request};
pub use stream::{Stream, accumulate};
pub use tree::{Arguments, open_part};
