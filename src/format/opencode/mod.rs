//! OpenCode's sessions, which are rows of an SQLite database. The host runs the queries; this reads their results.
//!
//! A log is either the one document that `opencode export` prints, or a line for each row, with its columns as members:
//!
//! ```text
//! {"table":"session","id","parent_id","directory","title","revert","time_created","time_updated","database"}
//! {"table":"message","id","session_id","time_updated","data":{…}}
//! {"table":"part","id","message_id","session_id","time_updated","data":{…}}
//! {"table":"message" or "part","id","deleted":true}
//! ```
//!
//! Rows change in place, so one that is given again replaces the earlier. `database` is the file that they came from,
//! and marks a session that may still be running. `line` parses them, `rows` keeps those that are live, and `events`
//! writes them out.
//!
//! | Row | Becomes |
//! | --- | --- |
//! | A user's `text` and `file` parts | A prompt. One that is `synthetic` is context, and one that is `ignored` is nothing |
//! | An assistant's message | One step: `reasoning`, `text` and `tool` parts. A `tool` part is a call and, once over, its result |
//! | One with an `error` | The end of its turn. The model sees it only if it was aborted after it had said something |
//! | A `tool` part with `time.compacted` | A result that is cleared for the model, and still shown |
//! | A `compaction` part, and the `summary` that answers it | A summary in place of all before `tail_start_id` |
//! | The session's `revert` | The conversation ends before that message or part. The next prompt deletes the rest |
//!
//! These rules are read in the source of release 1.19.5 (`toModelMessages`, `filterCompacted`,
//! `SessionRevert.cleanup`), and `tests/agents/test_opencode.py` compares them with its requests. One thing differs:
//! OpenCode sends a summary as the model's answer to "What did we do so far?", and here it is one message of context,
//! as for every other agent.

mod events;
mod find;
mod line;
mod reader;
mod rows;
mod settings;
mod write;

pub use reader::OpenCode;
pub use write::OpenCodeWriter;
