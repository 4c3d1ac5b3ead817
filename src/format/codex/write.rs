//! A fork as a rollout that `codex resume` takes.

use std::collections::HashMap;
use std::path::PathBuf;

use super::find::root;
use super::history::{History, RolloutLine, output_of};
use super::item::NAME;
use crate::clock;
use crate::format::child::{AnsweredCall, JsonLines, NewSession, Piece, Said, SessionWriter, new_uuid};
use crate::json::{Encode, Json, JsonBuf, OrNull, object};
use crate::log::{Environment, Line};
use crate::model::Call;
use crate::provider::Missing;

pub struct CodexWriter;

impl SessionWriter for CodexWriter {
    fn format(&self) -> &'static str {
        NAME
    }

    fn copy(&self, session: &NewSession<'_>, lines: Vec<Line<'_>>, running: &[Call<'_>]) -> Option<JsonLines> {
        // A sub-agent's instructions tell it to report to an agent that the child will not have.
        let history = History::read(lines).ok().filter(|history| !history.meta.get("source").has("subagent"))?;
        let mut child = Child::new(session, history.meta.get("history_mode").is("paginated"));
        child.add("session_meta", own_meta(session, history.meta));

        let mut outputs = HashMap::new();
        for line in history.lines.iter().filter(|line| line.kind != "session_meta") {
            let [kind, call_id, turn_id] = line.payload.pick(["type", "call_id", "turn_id"]);
            match kind.unquoted() {
                Some("task_started") => child.open_turn = turn_id.str().map(String::from),
                Some("task_complete" | "turn_aborted") => child.open_turn = None,
                _ => outputs.extend(call_id.str().zip(output_of(kind))),
            }
            child.copy(line);
        }
        for call in running {
            if let Some((kind, _)) = call.id.str().and_then(|id| outputs.get(&id)) {
                child.add_item(object! { "type": kind, "call_id": call.id, "output": Missing::Running.placeholder() });
            }
        }
        Some(child.finish())
    }

    fn retell(&self, session: &NewSession<'_>, conversation: &[Said]) -> JsonLines {
        let mut child = Child::new(session, false);
        let origin = JsonBuf::of(object! { "originator": "sidelog", "cli_version": env!("CARGO_PKG_VERSION") });
        child.add("session_meta", own_meta(session, origin.json()));
        for said in conversation {
            match said {
                Said::Prompt(pieces) => child.add_prompt(pieces),
                Said::Context(pieces) => child.add_message("user", input_parts(pieces)),
                Said::Reply { texts, calls } => child.add_reply(texts, calls),
            }
        }
        child.finish()
    }

    fn path(&self, session: &NewSession<'_>, env: Environment<'_>) -> Option<PathBuf> {
        let time = clock::iso(session.time);
        let (day, second) = (&time[.."2026-03-01".len()], &time[.."2026-03-01T10:00:00".len()]);
        let mut path = root(env)?.join("sessions");
        path.extend(day.split('-'));
        Some(path.join(format!("rollout-{}-{}.jsonl", second.replace(':', "-"), session.id)))
    }

    fn command(&self, session: &NewSession<'_>, _path: &str) -> Vec<String> {
        ["codex", "resume", &session.id].map(String::from).into()
    }
}

/// The child holds all of its history itself, so it outlives its parent's file.
fn own_meta(session: &NewSession<'_>, parents: Json<'_>) -> JsonBuf {
    parents.with(&[
        ("id", &session.id),
        ("session_id", &session.id),
        ("forked_from_id", &parents.get("id")),
        ("forked_from_ordinal_exclusive", &Json::ABSENT),
        ("history_base", &Json::ABSENT),
        ("timestamp", &clock::iso(session.time)),
        ("cwd", &session.cwd),
        // Codex's list of sessions to resume leaves out those of `codex exec`.
        ("source", &"cli"),
    ])
}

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

    fn copy(&mut self, line: &RolloutLine<'_>) {
        let payload = match line.kind == "event_msg" && line.payload.has("thread_id") {
            true => line.payload.with(&[("thread_id", &self.session.id)]),
            false => line.payload.to_buf(),
        };
        let ordinal = self.next_ordinal();
        self.lines.push(line.json.with(&[("ordinal", &ordinal), ("payload", &payload)]));
    }

    fn add_prompt(&mut self, pieces: &[Piece]) {
        self.end_turn();
        let turn_id = new_uuid().to_string();
        self.add_event(object! { "type": "task_started", "turn_id": &turn_id });
        self.open_turn = Some(turn_id);
        self.add_message("user", input_parts(pieces));
        let texts = pieces.iter().filter_map(|piece| if let Piece::Text(text) = piece { Some(&**text) } else { None });
        self.add_event(object! { "type": "user_message", "message": texts.collect::<Vec<_>>().join("\n") });
    }

    fn add_reply(&mut self, texts: &[String], calls: &[AnsweredCall]) {
        for text in texts {
            self.add_message("assistant", [object! { "type": "output_text", "text": text }]);
            self.add_event(object! { "type": "agent_message", "message": text });
        }
        for AnsweredCall { id, name, input, .. } in calls {
            let arguments = input.json().raw();
            self.add_item(object! { "type": "function_call", "name": name, "arguments": arguments, "call_id": id });
        }
        for AnsweredCall { id, output, .. } in calls {
            let output = match &output[..] {
                [Piece::Text(text)] => JsonBuf::of(text),
                pieces => JsonBuf::of(input_parts(pieces)),
            };
            self.add_item(object! { "type": "function_call_output", "call_id": id, "output": output });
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
        let (timestamp, ordinal) = (clock::iso(self.session.time), self.next_ordinal());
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

    fn finish(mut self) -> JsonLines {
        self.add_message("user", [object! { "type": "input_text", "text": &self.session.boundary }]);
        self.end_turn();
        self.lines
    }
}

fn input_parts(pieces: &[Piece]) -> Vec<JsonBuf> {
    let part = |piece: &Piece| match piece {
        Piece::Text(text) => JsonBuf::of(object! { "type": "input_text", "text": text }),
        Piece::Image { media_type, base64 } => {
            JsonBuf::of(object! { "type": "input_image", "image_url": format!("data:{media_type};base64,{base64}") })
        }
    };
    pieces.iter().map(part).collect()
}
