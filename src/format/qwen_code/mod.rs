//! The sessions of Qwen Code.
//!
//! Each line names its parent in `parentUuid`, and the conversation is the last line with its ancestors. A `message`
//! has Gemini's `parts`, whichever API was used. What follows is from the recording and resuming code of release
//! 0.24.4, and from that release's logs, headless and in its terminal interface.
//!
//! | Line | What it adds |
//! | --- | --- |
//! | `user` | A prompt. Files named with `@` and a hook's output follow the typed words, and become context |
//! | `user`, `mid_turn_user_message` | A prompt that was typed while a tool ran |
//! | `user` of any other `subtype` or `provenance` | Context |
//! | `assistant` | A whole response. One that was stopped with Esc has neither usage nor an `api_response` before it |
//! | `tool_result` | A result. Those of one response are all logged when the last call has ended |
//! | `system`, `chat_compression` | A summary with the files that it restores. In mid-turn it keeps the last response |
//! | The same from `/compress-fast` | Nothing: it only blanks old results, so a fork has more than the agent does |
//! | `system`, `ui_telemetry` | The API that was used, and the error that ended a turn |
//! | `system`, `rewind` | Nothing but its `parentUuid`, which leaves the abandoned turns off the branch |
//!
//! The system prompt, the tools, the context sent at start-up and the server's URL are never logged.

mod find;
mod line;
mod reader;
mod write;

use self::line::{Line, NAME};
use self::reader::QwenCodeReader;
pub use self::write::QwenCodeWriter;
use crate::json::{Json, Record};
use crate::log::{Format, LastRequest, Reader, Resolver, Search, Server, Session, SubAgent};

pub struct QwenCode;

impl Format for QwenCode {
    fn name(&self) -> &'static str {
        NAME
    }

    fn agent(&self) -> Option<&'static str> {
        Some("Qwen Code")
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        // Claude Code links its lines by the same names, but has neither `parts` nor `systemPayload`.
        let Line { id, parent, session, message, payload, .. } = Line::of(line);
        id.is_string() && parent.exists() && session.is_string() && (message.parts.is_array() || payload.is_object())
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<QwenCodeReader>::default()
    }

    fn last_request(&self, reader: &dyn Reader, _log: Resolver<'_>) -> LastRequest {
        let api = reader.as_a::<QwenCodeReader>().and_then(|reader| reader.api);
        // `auth_type` names an API, which is mostly spoken by a server that is not its maker's.
        let server = api.map(|_| Server { name: "the one in Qwen Code's settings".into(), is_makers: false });
        LastRequest { server, ..LastRequest::lost(api, "Qwen Code logs neither its system prompt nor its tools") }
    }

    fn keeps_sessions(&self) -> bool {
        true
    }

    fn sessions(&self, search: &mut Search<'_>) -> Vec<Session> {
        find::sessions(search)
    }

    fn sub_agents(&self, _: &dyn Reader, _: Resolver<'_>, session: &Session, search: &mut Search<'_>) -> Vec<SubAgent> {
        find::sub_agents(session, search)
    }
}
