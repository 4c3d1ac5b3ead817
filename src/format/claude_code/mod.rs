//! Claude Code transcripts.
//!
//! File order is not conversation order: each line names its parent, so the lines are read as a tree.
//!
//! # How the lines are read
//!
//! Lines form a tree through `parentUuid`. The conversation is the branch that ends in the latest message; branches
//! that a rewind or an edit left behind are dropped, even if a tool logs its result there later. Of lines with the same
//! `uuid` the last counts. The lines of one response (`message.id`), its parallel calls and their results are read in
//! the file's order, whichever of them each hangs from.
//!
//! | Line | Becomes |
//! | --- | --- |
//! | `user` | A prompt, or the results that it holds. `toolUseResult` gives their output and diff |
//! | A note typed with an approval or a refusal | A prompt inside the running turn, after the results |
//! | A result that leaves a command or a sub-agent in the background | Running, until a task notification or a tool that stops or reads the task says how it ended. A stopped task has failed |
//! | `content-replacement` | The model gets the preview of a long result, and a person still sees all of it |
//! | `last-prompt` with `explicit` | A rewind to its `leafUuid` |
//! | A slash or shell command | A prompt, as it was typed: `/audit a.py`, `!ls`. If the model is not asked, its output ends the turn |
//! | `user` with `isMeta`; a command's output; a hook, task or editor notice | Context |
//! | `[Request interrupted by user…` | The end of the turn as `interrupted`, then context |
//! | `assistant` | Blocks, with signatures, and `usage`. A `stop_reason` that is final ends the turn. Without a `stop_reason`, the last `usage` is logged when the step ends |
//! | `assistant` with `isApiErrorMessage` | The end of the turn as `error` |
//! | `assistant` of the model `<synthetic>` | A reply that was cut short, or, if it is the client's filler, the end of the turn |
//! | `attachment` | Context, as it was `rendered` for the model. A `queued_command` is a prompt inside the running turn |
//! | `api-request-shape` | The system prompt and the tools. Older releases do not log them |
//! | `system` of subtype `turn_duration` | The end of the turn |
//! | `system` of subtype `compact_boundary` | The summary after it replaces the earlier messages, except the run of them that it lists as preserved. A rewind into that run keeps the summary |
//!
//! **Dropped:** sub-agents' lines, unless the file has no others; attachments that were not rendered; other `system`
//! and `progress` lines; titles, file snapshots and other metadata.
//!
//! # Sources
//!
//! Each row was observed in transcripts that the program wrote, and checked against the requests that it then sent,
//! unless it is named below as tested only on made-up lines. It is tested on sessions of release 2.1.358 with a
//! scripted model; on seven transcripts of releases 1.0.51 to 2.0.69, for all of which it keeps as many lines as the
//! Claude Agent SDK shows; on a catalogue of line shapes up to 2.1.220; and on generated transcripts, against
//! `getSessionMessages` of SDK 0.3.358. Unlike that, it has the context that the model sees and a person does not, and
//! follows `last-prompt` as the program does. Lines out of order, typed notes, replacements and tools that stop or read
//! a task are tested only on made-up lines. The format has no published schema.

mod excerpt;
mod find;
mod line;
mod reader;
mod request;
mod results;
mod write;

use std::path::{Path, PathBuf};

use self::line::Line;
use self::reader::{ClaudeCodeReader, METADATA_TYPES, NAME, NODE_TYPES};
pub use self::write::ClaudeCodeWriter;
use crate::json::{Json, Record};
use crate::log::{Excerpt, Format, LastRequest, LinesFromEnd, Reader, Resolver, Search, Session, SubAgent};

pub struct ClaudeCode;

impl Format for ClaudeCode {
    fn name(&self) -> &'static str {
        NAME
    }

    fn agent(&self) -> Option<&'static str> {
        Some("Claude Code")
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        let [kind, session, leaf, snapshot] = line.pick(["type", "sessionId", "leafUuid", "snapshot"]);
        // Other programs use these names too. Qwen Code's lines differ only in what a message or a `system` line holds.
        match kind.unquoted().unwrap_or_default() {
            "user" | "assistant" => is_node(line) && Line::of(line).has_content(),
            "system" => is_node(line) && (line.has("isSidechain") || line.get("subtype").is("compact_boundary")),
            "progress" => is_node(line) && line.has("isSidechain"),
            "attachment" => is_node(line) && line.has("attachment"),
            "summary" => leaf.exists(),
            kind @ ("mode" | "tag") => session.exists() && line.has(kind),
            "result" | "started" => false,
            "api-request-route" => true,
            kind => METADATA_TYPES.contains(&kind) && session.or(leaf).or(snapshot).exists(),
        }
    }

    fn near_miss(&self, line: Json<'_>) -> Option<&'static str> {
        is_node(line).then_some("it is linked like a line of Claude Code's, but has no `message.content` to read")
    }

    fn excerpt(&self, lines: &mut LinesFromEnd<'_>) -> Option<Excerpt> {
        excerpt::excerpt(&Self, lines)
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(ClaudeCodeReader::new())
    }

    fn last_request(&self, reader: &dyn Reader, log: Resolver<'_>) -> LastRequest {
        reader.as_a().map(|reader| request::last_request(reader, log)).unwrap_or_default()
    }

    fn moved(&self, path: &Path) -> Option<PathBuf> {
        find::moved(path)
    }

    fn sub_agents(
        &self,
        _reader: &dyn Reader,
        _log: Resolver<'_>,
        session: &Session,
        search: &mut Search<'_>,
    ) -> Vec<SubAgent> {
        find::sub_agents(session, search)
    }

    fn keeps_sessions(&self) -> bool {
        true
    }

    fn sessions(&self, search: &mut Search<'_>) -> Vec<Session> {
        find::sessions(search)
    }
}

fn is_node(line: Json<'_>) -> bool {
    let [kind, uuid, parent, session] = line.pick(["type", "uuid", "parentUuid", "sessionId"]);
    NODE_TYPES.iter().any(|name| kind.is(name)) && uuid.is_string() && (parent.exists() || session.exists())
}
