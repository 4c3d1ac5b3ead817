//! A fork as a session that `pi --session` takes.
//!
//! A pi parent's entries are copied unchanged, all branches included, under a new header. Any other parent, or one of
//! version 1, is converted from its messages.

use std::path::PathBuf;

use super::find::{context_window, folder};
use super::line::Line;
use super::reader::{NAME, PiReader};
use crate::format::records::each_record_in;
use crate::json::{Array, Encode, Json, JsonBuf, OrNull, object};
use crate::log::{Environment, Reader, Resolver};
use crate::model::{Author, Call, PartOf, RoleOf};
use crate::sessions::{
    ConvertedMessage, ConvertedPart, JsonLines, NewSession, SessionWriter, USUAL_CONTEXT_WINDOW, new_uuid,
};

/// pi adds up the usage of every reply, and fails on one that has none.
const NO_USAGE: Json<'_> = Json::trusted(
    r#"{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"totalTokens":0,"cost":{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"total":0}}"#,
);

pub struct PiWriter;

impl SessionWriter for PiWriter {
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
        let parent = parent.as_a::<PiReader>()?;
        // Before version 2, entries have no ids for the added ones to follow.
        let version = log.json(parent.header).get("version").count().filter(|&version| version >= 2)?;
        let mut child = Child::new(session, version, session.parent_path.and_then(|path| path.to_str()));
        each_record_in(log.source, parent.lines.clone(), r#"{"type""#, |line: &Line<'_>| {
            if !line.kind.is("session") {
                child.lines.push(line.json);
                child.leaf = line.id.str().map(String::from).or(child.leaf.take());
            }
        });
        for call in running {
            child.add_result(
                call.id,
                call.name,
                [object! { "type": "text", "text": session.missing.placeholder() }],
                false,
            );
        }
        Some(child.finish())
    }

    fn convert(&self, session: &NewSession<'_>, conversation: &[ConvertedMessage<'_>]) -> JsonLines {
        let mut child = Child::new(session, 3, None);
        child.add_all(conversation);
        child.finish()
    }

    fn path(&self, session: &NewSession<'_>, env: Environment<'_>) -> Option<PathBuf> {
        let name = format!("{}_{}.jsonl", session.timestamp.replace([':', '.'], "-"), session.id);
        Some(folder(env, session.cwd.as_ref())?.join(name))
    }

    fn context_window(&self, env: Option<Environment<'_>>) -> u64 {
        env.and_then(context_window).unwrap_or(USUAL_CONTEXT_WINDOW)
    }

    fn command(&self, _session: &NewSession<'_>, path: &str) -> Vec<String> {
        ["pi", "--session", path].map(String::from).into()
    }
}

/// The fork's session while it is being written.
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
            "timestamp": &session.timestamp,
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
    fn add_reply(&mut self, content: impl Encode, has_calls: bool) {
        self.add_message(object! {
            "role": "assistant",
            "content": content,
            "api": "unknown",
            "provider": "unknown",
            "model": "unknown",
            "usage": NO_USAGE,
            "stopReason": if has_calls { "toolUse" } else { "stop" },
            "timestamp": self.session.time,
        });
    }

    fn add_result(&mut self, id: impl Encode, name: impl Encode, content: impl Encode, failed: bool) {
        self.add_message(object! {
            "role": "toolResult",
            "toolCallId": id,
            "toolName": name,
            "content": content,
            "isError": failed,
            "timestamp": self.session.time,
        });
    }

    fn add_message(&mut self, message: impl Encode) {
        self.add("message", &[("message", &message)]);
    }

    fn add(&mut self, kind: &str, members: &[(&str, &dyn Encode)]) {
        let id = new_uuid().to_string();
        let (parent, timestamp) = (OrNull(self.leaf.replace(id.clone())), &self.session.timestamp);
        let entry = JsonBuf::of(object! { "type": kind, "id": id, "parentId": parent, "timestamp": timestamp });
        self.lines.push(entry.json().with(members));
    }

    fn add_all(&mut self, conversation: &[ConvertedMessage<'_>]) {
        // Results come in the order of their calls.
        let mut names = conversation.iter().flat_map(ConvertedMessage::calls).map(|call| &call.name);
        for message in conversation {
            let content = Array(message.parts.iter().map(Block));
            match &message.role {
                RoleOf::Assistant => self.add_reply(content, message.calls().next().is_some()),
                RoleOf::Result { call_id, failed } => self.add_result(call_id, names.next(), content, *failed),
                _ if message.author != Author::Person => self.add_context(content),
                _ => self.add_message(object! { "role": "user", "content": content, "timestamp": self.session.time }),
            }
        }
    }

    fn finish(mut self) -> JsonLines {
        let NewSession { title, closing_note, .. } = self.session;
        self.add("session_info", &[("name", title)]);
        self.add_context(closing_note);
        self.add_all(&self.session.turns);
        self.lines
    }
}

/// Encodes a part as a content block of pi's.
struct Block<'a>(&'a ConvertedPart<'a>);

impl Encode for Block<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        match self.0 {
            PartOf::Text(text) => object! { "type": "text", "text": text }.encode(out),
            PartOf::Image(it) => {
                object! { "type": "image", "data": &it.base64, "mimeType": &it.media_type }.encode(out)
            }
            PartOf::Call(it) => {
                object! { "type": "toolCall", "id": &it.id, "name": &it.name, "arguments": &it.arguments }.encode(out);
            }
            _ => unreachable!("no other part is converted"),
        }
    }
}
