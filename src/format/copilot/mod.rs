//! The sessions of GitHub's Copilot CLI.
//!
//! Each line is an event with a `type` and its `data`, in the order of the conversation. `parentId` only names the line
//! before: a rewind writes the file anew without what it takes back, so there is no tree. The names of the members are
//! those of `session-events.schema.json`, which the program ships. What the model is sent for each line was observed
//! in the requests of release 1.0.102, both live and after a resume.
//!
//! | Line | What it adds |
//! | --- | --- |
//! | `system.message` | The system prompt. It is logged after the prompt that it first serves. The tools never are |
//! | `user.message` | A prompt, or context if it has a `source`. What `transformedContent` has around the typed words, such as the time, becomes messages of its own |
//! | `assistant.message` | A response, or one chunk of it. The `session.usage_record` before it has its tokens and its API |
//! | `tool.execution_complete` | A result; or context, for a command that the person ran with `!` |
//! | `system.notification`, `skill.context_delivered`, `session.mode_notice_delivered` | Context |
//! | `session.binary_asset` | The data of a picture that later lines name |
//! | `assistant.turn_end` | The end of a step, and of the turn if the response made no call |
//! | `abort`, `session.error` | The end of the turn. Its open calls get the result that Copilot CLI sends for them |
//! | `session.compaction_complete` | A summary of all before its `session.compaction_start`. The work goes on between the two |
//! | `session.context_cleared` | The model sees nothing of what came before |
//! | `session.truncation` | Nothing: it does not say which messages were left out, and a resume sends them all again |
//! | Any line with an `agentId` | Nothing: it is a sub-agent's, whose answer is the result of its call |
//!
//! A summary quotes prompts from the whole session, so the end of a file cannot be read as a log of its own.

mod find;
mod line;
mod reader;
mod summary;
mod write;

use self::line::{Line, NAME};
use self::reader::CopilotReader;
pub use self::write::CopilotWriter;
use crate::json::{Json, Record};
use crate::log::{Format, LastRequest, Reader, Resolver, Search, Session};

pub struct Copilot;

impl Format for Copilot {
    fn name(&self) -> &'static str {
        NAME
    }

    fn agent(&self) -> Option<&'static str> {
        Some("Copilot CLI")
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        let Line { kind, id, parent, data, .. } = Line::of(line);
        let kinds = ["session.start", "session.resume", "user.message", "assistant.message", "tool.execution_complete"];
        kinds.iter().any(|known| kind.is(known)) && id.is_string() && parent.exists() && data.is_object()
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<CopilotReader>::default()
    }

    fn last_request(&self, reader: &dyn Reader, _log: Resolver<'_>) -> LastRequest {
        let route = reader.as_a::<CopilotReader>().and_then(|reader| reader.route);
        let lost = LastRequest::lost(route.and_then(|route| route.api), "Copilot CLI does not log its tools");
        LastRequest { server: route.map(|route| route.server()), ..lost }
    }

    fn keeps_sessions(&self) -> bool {
        true
    }

    fn sessions(&self, search: &mut Search<'_>) -> Vec<Session> {
        find::sessions(search)
    }
}
