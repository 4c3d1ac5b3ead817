//! Codex rollouts.
//!
//! Content comes from `response_item` lines alone, because `event_msg` lines repeat it. Those give only the edges of
//! turns, token counts, rollbacks, and what commands really did.
//! Early releases do not mark turns, so there a prompt starts one.
//!
//! # How the lines are read
//!
//! | Line | Becomes |
//! | --- | --- |
//! | `session_meta` | The header, the provider, `base_instructions` as the system prompt, and `dynamic_tools` as the tools until a `dynamic_tools_updated` or an `additional_tools` |
//! | `turn_context` | The model |
//! | `response_item`: `additional_tools` | The tools, out of their namespaces |
//! | `response_item`: `message` | A prompt or a reply. Developer messages, and user messages that no person typed, such as `AGENTS.md`, a goal or a hook's text, are context |
//! | `response_item`: `reasoning` | Its content, or else its summary |
//! | `response_item`: a call | A call. The title of an `exec` script or a patch is its commands and files |
//! | `response_item`: `web_search_call`, `image_generation_call` | A call of `web_search` or `image_generation`, and its result |
//! | `response_item`: `agent_message`; `inter_agent_communication` | Context. Only OpenAI can read an encrypted part |
//! | `response_item`: an output | A result. Further outputs of the call are added to it. If it names a cell or a process that still runs, its `meta.progress` is `running` |
//! | `event_msg`: `item_completed`, `exec_command_end`, `patch_apply_end` | A result's output and diff, and whether a command failed. A script's commands are matched to it by their text, or else by order |
//! | The same after the output, or the output of a `wait` or `write_stdin` | The earlier result gets its output, and its `meta.progress` goes or becomes `failed`. An interrupted call stays failed |
//! | `world_state` | A process that Codex has let go of with no end in the log has failed, with a note that says so |
//! | `event_msg`: `task_started`, `task_complete`, `turn_aborted` | The edges of a turn. Without the first, each prompt starts one. An aborted turn that is unmarked or has open calls stays open for late items until the next starts |
//! | `token_usage_record`, or else `token_count` | A reply's `usage` |
//! | `event_msg`: `thread_rolled_back` | The latest `num_turns` prompts are removed, with all after them. As in Codex, a message that steers a turn counts as one |
//! | `compacted` | The messages of `replacement_history`, or else the earlier prompts and the summary, replace the history as context. For an encrypted summary there is a note that says so, with up to 16 kB of the agent's last replies |
//!
//! The `history_base` of a fork or a rewind names the rollout that its history starts in. `log_open` looks for that
//! beside the file, then under the same Codex home, and reads its lines first. If a file of the chain is missing, there
//! is a warning. The earliest files, which have a bare header and bare items, are read too.
//!
//! **Dropped:** encrypted reasoning, which only OpenAI can read; other `event_msg` lines, which repeat the items;
//! `security_risk_score` and other metadata; with a warning, the transcript of a voice conversation. A rollout without
//! `additional_tools` does not define Codex's built-in tools. A `configuration_update` is only in Codex's own request.
//! That request has the whole of an output that Codex cuts to `fallback_token_limit_override`, and `missing` says so.
//!
//! # Sources
//!
//! Each row was observed in rollouts that the program wrote, and checked against the requests that it then sent, unless
//! it is named below as tested only on made-up lines. It is tested on sessions of release 0.177.3 with a scripted
//! model, two rollouts of release 0.40.0, and a catalogue of line shapes up to about 0.146. Rollbacks, encrypted
//! summaries, polls, voice, changed tools and the earliest files are tested only on made-up lines.

mod commands;
mod excerpt;
mod find;
mod line;
mod reader;
mod request;
mod rollout;
mod write;

use std::path::{Path, PathBuf};

use self::line::NAME;
pub use self::reader::CodexReader;
use self::reader::is_bare_header;
pub use self::rollout::{Checkpoint, Rollout, Turn};
pub use self::write::CodexWriter;
use crate::json::Json;
use crate::log::{
    Base, Environment, Excerpt, Format, LastRequest, LinesFromEnd, Reader, Resolver, Search, Session, SubAgent,
};

pub struct Codex;

impl Format for Codex {
    fn name(&self) -> &'static str {
        NAME
    }

    fn agent(&self) -> Option<&'static str> {
        Some("Codex")
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        let [kind, payload, record_type] = line.pick(["type", "payload", "record_type"]);
        let types = ["session_meta", "response_item", "event_msg", "turn_context", "compacted"];
        (payload.is_object() && types.iter().any(|name| kind.is(name)))
            || record_type.is("state")
            || is_bare_header(line)
    }

    fn redirecting_settings(&self, _name: &str, env: Environment<'_>) -> Option<PathBuf> {
        find::redirecting_settings(env)
    }

    fn base(&self, first_line: Json<'_>, path: &Path) -> Option<Base> {
        find::base(first_line, path)
    }

    fn excerpt(&self, lines: &mut LinesFromEnd<'_>) -> Option<Excerpt> {
        excerpt::excerpt(lines)
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(CodexReader::default())
    }

    fn last_request(&self, reader: &dyn Reader, log: Resolver<'_>) -> LastRequest {
        reader.as_a().map(|reader| request::last_request(reader, log)).unwrap_or_default()
    }

    fn moved(&self, path: &Path) -> Option<PathBuf> {
        find::moved(path)
    }

    fn sub_agents(
        &self,
        reader: &dyn Reader,
        log: Resolver<'_>,
        session: &Session,
        _search: &mut Search<'_>,
    ) -> Vec<SubAgent> {
        reader.as_a().map(|reader| find::sub_agents(reader, log, session)).unwrap_or_default()
    }

    fn keeps_sessions(&self) -> bool {
        true
    }

    fn sessions(&self, search: &mut Search<'_>) -> Vec<Session> {
        find::sessions(search)
    }
}
