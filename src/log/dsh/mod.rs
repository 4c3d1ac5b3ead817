//! DeepSeek Harness's events as text: the shape in which the contracts, `log_events` and child logs have them.
//!
//! A log of that host is kept as its own lines, because they must come out again byte for byte, with whatever this
//! library does not know of them. [`parse`] reads one when a rule asks for it. The events of any other log have no text
//! until [`encode_record`] writes it.

mod encode;
mod jobs;
mod lines;
mod packed;
mod parse;

pub use encode::{UNKNOWN, encode_record};
pub use jobs::command_failed;
pub use lines::{DshEvents, DshLines, Form, INBOX_TARGETS, LINE_KEYS, LineRow, MAX_EVENTS, Parsed, encode_line};
pub use packed::{Delta, is_packed};
pub use parse::{parse, parse_data, parse_parts, parse_usage, replaced};
