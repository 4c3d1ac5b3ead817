//! The APIs of model providers: streams in, valid requests out.
//!
//! A request is read once into a tree, the rules edit that, and whatever they leave alone is written back as the
//! caller's own bytes. Checking is repairing without the result, so the two cannot disagree. All that is particular to
//! one provider is in its folder, behind [`Dialect`](dialect::Dialect).

mod answer;
mod anthropic;
mod calls;
mod dialect;
mod dialects;
mod from_log;
mod openai;
mod outgoing;
mod recognise;
mod repair;
mod report;
mod request;
mod side;
mod stream;
mod tree;

pub use dialects::{named, names};
pub use from_log::log_side_request;
pub use recognise::read_arguments;
pub use repair::{check, repair};
pub use side::{Question, side_request};
pub use stream::accumulate;
pub use tree::Arguments;
