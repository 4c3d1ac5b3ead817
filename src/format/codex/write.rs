//! A fork as a rollout that `codex resume` takes.
//!
//! A Codex parent is copied line by line under a new `session_meta`. When converting, each prompt and reply is written
//! twice: as a `response_item` for the model, and as an `event_msg` for Codex's interface.

use std::collections::HashMap;
use std::path::PathBuf;

use super::find::{default_provider, root, setting};
use super::line::{Line, NAME, OPENER};
use super::reader::CodexReader;
use super::request::output_of;
use crate::format::records::each_record_in;
use crate::json::{Array, Encode, Json, JsonBuf, JsonCow, OrNull, object};
use crate::log::{Environment, Reader, Resolver};
use crate::model::{Author, Call, PartOf, RoleOf, data_url};
use crate::sessions::{ConvertedMessage, ConvertedPart, JsonLines, NewSession, SessionWriter, new_uuid};

pub struct CodexWriter;

impl SessionWriter for CodexWriter {
    fn format(&self) -> &'static str {
        NAME
    }

    fn copy(
        &self,
        session: &NewSession<'_>,
        parent: &dyn Reader,
        log: Resolver<'_>,
        running: &[Call<'_>],
    ) -> Option<JsonLines> {
        let parent = parent.as_a::<CodexReader>().filter(|reader| !reader.lacks_base)?;
        // A sub-agent's instructions tell it to report to an agent that the child will not have.
        let meta = Some(log.json(parent.meta)).filter(|meta| meta.exists() && !meta.get("source").has("subagent"))?;
        let mut child = Child::new(session, meta.get("history_mode").is("paginated"));
        child.add("session_meta", own_meta(session, meta));

        let mut outputs = HashMap::new();
        each_record_in(log.source, parent.lines.clone(), OPENER, |line: &Line<'_>| {
            match line.payload.kind.unquoted() {
                _ if line.kind.is("session_meta") => return,
                Some("task_started" | "turn_started") => child.open_turn = line.payload.turn_id.str().map(String::from),
                Some("task_complete" | "turn_complete" | "turn_aborted") => child.open_turn = None,
                _ => outputs.extend(line.payload.call_id.str().zip(output_of(line.payload.kind))),
            }
            child.copy(line);
        });
        for call in running {
            if let Some((kind, _)) = call.id.str().and_then(|id| outputs.get(&id)) {
                child.add_item(object! { "type": kind, "call_id": call.id, "output": session.missing.placeholder() });
            }
        }
        Some(child.finish())
    }

    fn convert(&self, session: &NewSession<'_>, conversation: &[ConvertedMessage<'_>]) -> JsonLines {
        let mut child = Child::new(session, false);
        // Codex's terminal interface locks a thread that names no server, if the user has one of their own.
        let (version, provider) = (env!("CARGO_PKG_VERSION"), session.env.and_then(default_provider));
        let origin =
            JsonBuf::of(object! { "originator": "sidelog", "cli_version": version, "model_provider": provider });
        child.add("session_meta", own_meta(session, origin.json()));
        child.add_all(conversation);
        child.finish()
    }

    fn path(&self, session: &NewSession<'_>, env: Environment<'_>) -> Option<PathBuf> {
        let time = &session.timestamp;
        let (day, second) = (&time[.."2026-03-01".len()], &time[.."2026-03-01T10:00:00".len()]);
        let mut path = root(env)?.join("sessions");
        path.extend(day.split('-'));
        Some(path.join(format!("rollout-{}-{}.jsonl", second.replace(':', "-"), session.id)))
    }

    fn title_line(&self, session: &NewSession<'_>, env: Environment<'_>) -> Option<(PathBuf, JsonLines)> {
        let mut line = JsonLines::default();
        line.push(object! { "id": &session.id, "thread_name": &session.title, "updated_at": &session.timestamp });
        Some((root(env)?.join("session_index.jsonl"), line))
    }

    fn context_window(&self, env: Option<Environment<'_>>) -> u64 {
        let chosen = || setting(env?, "model_context_window")??.as_integer()?.try_into().ok();
        chosen().unwrap_or(272_000)
    }

    fn command(&self, session: &NewSession<'_>, _path: &str) -> Vec<String> {
        ["codex", "resume", &session.id].map(String::from).into()
    }
}

/// The child's `session_meta`, made from the parent's. It has no `history_base`: the child holds all of its history
/// itself, so it outlives its parent's file.
fn own_meta(session: &NewSession<'_>, parents: Json<'_>) -> JsonBuf {
    parents.with(&[
        ("id", &session.id),
        ("session_id", &session.id),
        ("forked_from_id", &parents.get("id")),
        ("forked_from_ordinal_exclusive", &Json::ABSENT),
        ("history_base", &Json::ABSENT),
        ("timestamp", &session.timestamp),
        ("cwd", &session.cwd),
        // Codex's list of sessions to resume leaves out those of `codex exec`.
        ("source", &"cli"),
        // A fork of a side chat is a thread of its own.
        ("thread_source", &parents.has("thread_source").then_some("user")),
        ("attached_thread", &Json::ABSENT),
    ])
}

/// The fork's rollout while it is being written.
struct Child<'s> {
    session: &'s NewSession<'s>,
    lines: JsonLines,
    /// The next line's number, in a rollout that numbers them.
    ordinal: Option<usize>,
    open_turn: Option<String>,
}

impl<'s> Child<'s> {
    fn new(session: &'s NewSession<'s>, is_numbered: bool) -> Self {
        Self { session, lines: JsonLines::default(), ordinal: is_numbered.then_some(0), open_turn: None }
    }

    fn copy(&mut self, line: &Line<'_>) {
        let payload = match line.kind.is("event_msg") && line.payload.thread_id.exists() {
            true => line.payload.with(&[("thread_id", &self.session.id)]),
            false => line.payload.to_buf(),
        };
        let ordinal = self.next_ordinal();
        self.lines.push(line.json.with(&[("ordinal", &ordinal), ("payload", &payload)]));
    }

    fn add_prompt(&mut self, parts: &[ConvertedPart<'_>]) {
        self.end_turn();
        let turn_id = new_uuid().to_string();
        self.add_event(object! { "type": "task_started", "turn_id": &turn_id });
        self.open_turn = Some(turn_id);
        self.add_message("user", Array(parts.iter().map(input_part)));
        let texts =
            parts.iter().filter_map(|part| if let PartOf::Text(text) = part { text.json().str() } else { None });
        let message = if let [PartOf::Text(only)] = parts {
            only.clone()
        } else {
            JsonCow::of(texts.collect::<Vec<_>>().join("\n"))
        };
        self.add_event(object! { "type": "user_message", "message": message });
    }

    fn add_reply(&mut self, part: &ConvertedPart<'_>) {
        if let PartOf::Call(call) = part {
            let (name, arguments) = (&call.name, call.arguments.json().raw());
            self.add_item(
                object! { "type": "function_call", "name": name, "arguments": arguments, "call_id": &call.id },
            );
        } else if let PartOf::Text(text) = part {
            self.add_message("assistant", [object! { "type": "output_text", "text": text }]);
            self.add_event(object! { "type": "agent_message", "message": text });
        }
    }

    fn add_message(&mut self, role: &str, content: impl Encode) {
        self.add_item(object! { "type": "message", "role": role, "content": content });
    }

    /// What the model sees.
    fn add_item(&mut self, item: impl Encode) {
        self.add("response_item", item);
    }

    /// What the user sees.
    fn add_event(&mut self, event: impl Encode) {
        self.add("event_msg", event);
    }

    fn add(&mut self, kind: &str, payload: impl Encode) {
        let (timestamp, ordinal) = (&self.session.timestamp, self.next_ordinal());
        self.lines.push(object! { "timestamp": timestamp, "ordinal": ordinal, "type": kind, "payload": payload });
    }

    fn next_ordinal(&mut self) -> Option<usize> {
        let ordinal = self.ordinal?;
        self.ordinal.replace(ordinal + 1)
    }

    fn end_turn(&mut self) {
        if let Some(turn_id) = self.open_turn.take() {
            self.add_event(object! { "type": "task_complete", "turn_id": turn_id, "last_agent_message": OrNull(()) });
        }
    }

    fn add_all(&mut self, conversation: &[ConvertedMessage<'_>]) {
        for ConvertedMessage { role, author, parts } in conversation {
            match role {
                RoleOf::Assistant => parts.iter().for_each(|part| self.add_reply(part)),
                RoleOf::Result { call_id, .. } => {
                    let listed = Array(parts.iter().map(input_part));
                    let output: &dyn Encode = if let [PartOf::Text(text)] = &parts[..] { text } else { &listed };
                    self.add_item(object! { "type": "function_call_output", "call_id": call_id, "output": output });
                }
                _ if *author == Author::Person => self.add_prompt(parts),
                _ => self.add_message("user", Array(parts.iter().map(input_part))),
            }
        }
    }

    fn finish(mut self) -> JsonLines {
        self.add_message("user", [object! { "type": "input_text", "text": &self.session.closing_note }]);
        self.add_all(&self.session.turns);
        self.end_turn();
        self.lines
    }
}

fn input_part(part: &ConvertedPart<'_>) -> impl Encode {
    let text = if let PartOf::Text(text) = part { Some(text) } else { None };
    let image = if let PartOf::Image(image) = part { Some([&image.media_type, &image.base64]) } else { None };
    let url =
        image.map(|it| it.map(|it| it.json().str().unwrap_or_default())).map(|[kind, data]| data_url(&kind, &data));
    object! { "type": if url.is_some() { "input_image" } else { "input_text" }, "text": text, "image_url": url }
}
