//! A fork as a session that `qwen --resume` takes.
//!
//! Of a Qwen Code parent only the live branch is copied, linked anew. Any other parent, or one whose compaction has
//! parted a call from its result, is converted from its messages.

use std::path::PathBuf;

use super::find::folder;
use super::line::{Line, NAME};
use super::reader::QwenCodeReader;
use crate::json::{Array, Encode, Json, JsonBuf, OrNull, Record, object};
use crate::log::{Environment, Reader, Resolver};
use crate::model::{Author, Call, PartOf, RoleOf};
use crate::sessions::{ConvertedMessage, ConvertedPart, JsonLines, NewSession, SessionWriter, new_uuid};

/// The subtypes of `system` line that a copy keeps. The others would give it the parent's title, goal or file backups.
const COPIED: [&str; 5] = ["at_command", "chat_compression", "session_model", "slash_command", "ui_telemetry"];

pub struct QwenCodeWriter;

impl SessionWriter for QwenCodeWriter {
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
        let parent = parent.as_a::<QwenCodeReader>().filter(|reader| !reader.has_split_call)?;
        let mut child = Child::new(session);
        for index in parent.tree.live() {
            let line = Line::of(log.json(parent.tree.nodes()[index].record));
            if line.exists() && (!line.kind.is("system") || COPIED.iter().any(|subtype| line.subtype.is(subtype))) {
                child.add_copy(&line);
            }
        }
        for call in running {
            child.add_result(call.id, call.name, session.missing.placeholder(), false, Json::ABSENT);
        }
        Some(child.finish())
    }

    fn convert(&self, session: &NewSession<'_>, conversation: &[ConvertedMessage<'_>]) -> JsonLines {
        let mut child = Child::new(session);
        child.add_all(conversation);
        child.finish()
    }

    fn path(&self, session: &NewSession<'_>, env: Environment<'_>) -> Option<PathBuf> {
        Some(folder(env, session.cwd.as_ref())?.join(format!("{}.jsonl", session.id)))
    }

    fn command(&self, session: &NewSession<'_>, _path: &str) -> Vec<String> {
        ["qwen", "--resume", &session.id].map(String::from).into()
    }
}

/// The fork's session while it is being written.
struct Child<'s> {
    session: &'s NewSession<'s>,
    lines: JsonLines,
    /// The `uuid` of the last line.
    last: Option<String>,
}

impl<'s> Child<'s> {
    fn new(session: &'s NewSession<'s>) -> Self {
        Self { session, lines: JsonLines::default(), last: None }
    }

    /// Qwen Code resumes only a session whose lines name its id and the directory that it is started in.
    fn add_copy(&mut self, line: &Line<'_>) {
        let parent = OrNull(std::mem::replace(&mut self.last, line.id.str().map(String::from)));
        let NewSession { id, cwd, .. } = self.session;
        self.lines.push(line.with(&[("parentUuid", &parent), ("sessionId", id), ("cwd", cwd)]));
    }

    fn add(&mut self, kind: &str, members: &[(&str, &dyn Encode)]) {
        let uuid = new_uuid().to_string();
        let (parent, NewSession { id, timestamp, cwd, .. }) = (OrNull(self.last.replace(uuid.clone())), self.session);
        let line = object! {
            "uuid": uuid, "parentUuid": parent, "sessionId": id, "timestamp": timestamp, "type": kind, "cwd": cwd,
        };
        self.lines.push(JsonBuf::of(line).json().with(members));
    }

    /// The model sees it as the user's. The interface shows its `displayText`, which is empty.
    fn add_context(&mut self, parts: impl Encode) {
        let (message, shown) =
            (object! { "role": "user", "parts": parts }, object! { "displayText": "", "hookContext": "" });
        self.add("user", &[("provenance", &"system"), ("message", &message), ("systemPayload", &shown)]);
    }

    fn add_result(&mut self, id: impl Encode, name: impl Encode, text: &str, failed: bool, pictures: impl Encode) {
        let response = object! { "output": (!failed).then_some(text), "error": failed.then_some(text) };
        let answer = object! { "id": &id, "name": name, "response": response, "parts": pictures };
        let message = object! { "role": "user", "parts": [object! { "functionResponse": answer }] };
        let result =
            object! { "callId": &id, "status": if failed { "error" } else { "success" }, "resultDisplay": text };
        self.add("tool_result", &[("message", &message), ("toolCallResult", &result)]);
    }

    fn add_all(&mut self, conversation: &[ConvertedMessage<'_>]) {
        // Results come in the order of their calls.
        let mut names = conversation.iter().flat_map(ConvertedMessage::calls).map(|call| &call.name);
        for message in conversation {
            let parts = Array(message.parts.iter().map(Block));
            match &message.role {
                RoleOf::Assistant => {
                    self.add("assistant", &[("message", &object! { "role": "model", "parts": parts })])
                }
                RoleOf::Result { call_id, failed } => {
                    let text = |part: &ConvertedPart<'_>| match part {
                        PartOf::Text(text) => text.json().str().map(String::from),
                        _ => None,
                    };
                    let text = message.parts.iter().filter_map(text).collect::<Vec<_>>().join("\n\n");
                    let pictures = message.parts.iter().filter(|part| matches!(part, PartOf::Image(_))).map(Block);
                    let pictures = Some(pictures.collect::<Vec<_>>()).filter(|pictures| !pictures.is_empty());
                    self.add_result(call_id, names.next(), &text, *failed, pictures);
                }
                _ if message.author != Author::Person => self.add_context(parts),
                _ => self.add("user", &[("message", &object! { "role": "user", "parts": parts })]),
            }
        }
    }

    fn finish(mut self) -> JsonLines {
        let session = self.session;
        self.add_context([object! { "text": &session.closing_note }]);
        self.add_all(&session.turns);
        let title = object! { "customTitle": &session.title, "titleSource": "manual" };
        self.add("system", &[("subtype", &"custom_title"), ("systemPayload", &title)]);
        self.lines
    }
}

/// Encodes a part as one of Gemini's `parts`.
struct Block<'a>(&'a ConvertedPart<'a>);

impl Encode for Block<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        match self.0 {
            PartOf::Text(text) => object! { "text": text }.encode(out),
            PartOf::Image(it) => {
                object! { "inlineData": object! { "mimeType": &it.media_type, "data": &it.base64 } }.encode(out);
            }
            PartOf::Call(it) => {
                object! { "functionCall": object! { "id": &it.id, "name": &it.name, "args": &it.arguments } }
                    .encode(out);
            }
            _ => unreachable!("no other part is converted"),
        }
    }
}
