//! A fork as a session that `pi --session` takes.

use std::path::PathBuf;

use super::find::folder;
use super::reader::NAME;
use crate::clock;
use crate::format::child::{AnsweredCall, JsonLines, NewSession, Piece, Said, SessionWriter, new_uuid};
use crate::format::native;
use crate::json::{Encode, Json, JsonBuf, OrNull, object};
use crate::log::{Environment, Line};
use crate::model::Call;
use crate::provider::Missing;

/// pi adds up the usage of every reply, and fails on one that has none.
const NO_USAGE: Json<'_> = Json::trusted(
    r#"{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"totalTokens":0,"cost":{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"total":0}}"#,
);

pub struct PiWriter;

impl SessionWriter for PiWriter {
    fn format(&self) -> &'static str {
        NAME
    }

    fn copy(&self, session: &NewSession<'_>, lines: Vec<Line<'_>>, running: &[Call<'_>]) -> Option<JsonLines> {
        let records = native::records(lines, r#"{"type""#, &["type", "id", "version"]);
        let (header, entries) = records.split_first()?;
        let [kind, _, version] = header.fields;
        // Before version 2, entries have no ids for the added ones to follow.
        let version = version.count().filter(|&version| kind.is("session") && version >= 2)?;

        let mut child = Child::new(session, version, session.parent_path.and_then(|path| path.to_str()));
        for entry in entries {
            let [kind, id, _] = entry.fields;
            if !kind.is("session") {
                child.lines.push(entry.json);
                child.leaf = id.str().map(String::from).or(child.leaf);
            }
        }
        for call in running {
            child.add_result(call.id, call.name, &[Piece::Text(Missing::Running.placeholder().into())], false);
        }
        Some(child.finish())
    }

    fn retell(&self, session: &NewSession<'_>, conversation: &[Said]) -> JsonLines {
        let mut child = Child::new(session, 3, None);
        for said in conversation {
            match said {
                Said::Prompt(pieces) => {
                    child.add_message(object! { "role": "user", "content": blocks(pieces), "timestamp": session.time });
                }
                Said::Context(pieces) => child.add_context(blocks(pieces)),
                Said::Reply { texts, calls } => child.add_reply(texts, calls),
            }
        }
        child.finish()
    }

    fn path(&self, session: &NewSession<'_>, env: Environment<'_>) -> Option<PathBuf> {
        let name = format!("{}_{}.jsonl", clock::iso(session.time).replace([':', '.'], "-"), session.id);
        Some(folder(env, session.cwd.as_ref())?.join(name))
    }

    fn command(&self, _session: &NewSession<'_>, path: &str) -> Vec<String> {
        ["pi", "--session", path].map(String::from).into()
    }
}

struct Child<'s> {
    session: &'s NewSession<'s>,
    lines: JsonLines,
    /// The `id` of the entry that the next one follows.
    leaf: Option<String>,
}

impl<'s> Child<'s> {
    fn new(session: &'s NewSession<'s>, version: u64, parent_path: Option<&str>) -> Self {
        let mut lines = JsonLines::default();
        lines.push(object! {
            "type": "session",
            "version": version,
            "id": &session.id,
            "timestamp": clock::iso(session.time),
            "cwd": &session.cwd,
            "parentSession": parent_path,
        });
        Self { session, lines, leaf: None }
    }

    /// The model sees it as the user's, and the user does not see it.
    fn add_context(&mut self, content: impl Encode) {
        self.add("custom_message", &[("customType", &"sidelog"), ("content", &content), ("display", &false)]);
    }

    /// It names no model that pi knows, so pi carries on with the user's default.
    fn add_reply(&mut self, texts: &[String], calls: &[AnsweredCall]) {
        let tool_call = |call: &AnsweredCall| {
            JsonBuf::of(object! { "type": "toolCall", "id": &call.id, "name": &call.name, "arguments": &call.input })
        };
        self.add_message(object! {
            "role": "assistant",
            "content": texts.iter().map(|text| text_block(text)).chain(calls.iter().map(tool_call)).collect::<Vec<_>>(),
            "api": "unknown",
            "provider": "unknown",
            "model": "unknown",
            "usage": NO_USAGE,
            "stopReason": if calls.is_empty() { "stop" } else { "toolUse" },
            "timestamp": self.session.time,
        });
        for call in calls {
            self.add_result(&call.id, &call.name, &call.output, call.failed);
        }
    }

    fn add_result(&mut self, id: impl Encode, name: impl Encode, output: &[Piece], failed: bool) {
        self.add_message(object! {
            "role": "toolResult",
            "toolCallId": id,
            "toolName": name,
            "content": blocks(output),
            "isError": failed,
            "timestamp": self.session.time,
        });
    }

    fn add_message(&mut self, message: impl Encode) {
        self.add("message", &[("message", &message)]);
    }

    fn add(&mut self, kind: &str, members: &[(&str, &dyn Encode)]) {
        let id = new_uuid().to_string();
        let (parent, timestamp) = (OrNull(self.leaf.replace(id.clone())), clock::iso(self.session.time));
        let entry = JsonBuf::of(object! { "type": kind, "id": id, "parentId": parent, "timestamp": timestamp });
        self.lines.push(entry.json().with(members));
    }

    fn finish(mut self) -> JsonLines {
        let NewSession { title, boundary, .. } = self.session;
        self.add("session_info", &[("name", title)]);
        self.add_context(boundary);
        self.lines
    }
}

fn text_block(text: &str) -> JsonBuf {
    JsonBuf::of(object! { "type": "text", "text": text })
}

fn blocks(pieces: &[Piece]) -> Vec<JsonBuf> {
    let block = |piece: &Piece| match piece {
        Piece::Text(text) => text_block(text),
        Piece::Image { media_type, base64 } => {
            JsonBuf::of(object! { "type": "image", "data": base64, "mimeType": media_type })
        }
    };
    pieces.iter().map(block).collect()
}
