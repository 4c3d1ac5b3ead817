//! A fork as a transcript that `claude --resume` takes.

use std::collections::HashMap;
use std::path::PathBuf;

use super::find::folder;
use super::reader::NAME;
use super::transcript::Transcript;
use crate::clock;
use crate::format::child::{AnsweredCall, JsonLines, NewSession, Piece, Said, SessionWriter, new_uuid};
use crate::json::{Encode, Json, JsonBuf, OrNull, object};
use crate::log::{Environment, Line};
use crate::model::Call;
use crate::provider::Missing;

/// Lines about the parent as a running session, which would give the child its name, its queue or its place to resume.
const PARENTS_OWN: [&str; 7] =
    ["agent-name", "ai-title", "bridge-session", "custom-title", "last-prompt", "queue-operation", "worktree-state"];

pub struct ClaudeCodeWriter;

impl SessionWriter for ClaudeCodeWriter {
    fn format(&self) -> &'static str {
        NAME
    }

    fn copy(&self, session: &NewSession<'_>, lines: Vec<Line<'_>>, running: &[Call<'_>]) -> Option<JsonLines> {
        let transcript = Some(Transcript::read(lines)).filter(|transcript| !transcript.is_sub_agent)?;
        let leaf = transcript.leaf()?;
        if transcript.is_cut_off(leaf) {
            // Claude Code would resume only what follows the break.
            return None;
        }
        let mut child = Child::new(session);
        child.leaf = transcript.lines[leaf].uuid.map(String::from);
        for line in transcript.lines.iter().filter(|line| !PARENTS_OWN.contains(&line.kind)) {
            child.lines.push(line.json.with(&[("sessionId", &line.json.has("sessionId").then_some(&session.id))]));
        }

        let callers = callers(&transcript);
        for call in running {
            let Some(&caller) = call.id.str().and_then(|id| callers.get(&*id)) else { continue };
            let result =
                object! { "type": "tool_result", "tool_use_id": call.id, "content": Missing::Running.placeholder() };
            // As Claude Code does, hang it from its call. A later call of the same response may be on another branch.
            child.leaf = Some(caller.into());
            child.add_user([result], false);
        }
        Some(child.finish())
    }

    fn retell(&self, session: &NewSession<'_>, conversation: &[Said]) -> JsonLines {
        let mut child = Child::new(session);
        for said in conversation {
            match said {
                Said::Prompt(pieces) => child.add_user(blocks(pieces), false),
                Said::Context(pieces) => child.add_user(blocks(pieces), true),
                Said::Reply { texts, calls } => child.add_reply(texts, calls),
            }
        }
        child.finish()
    }

    fn path(&self, session: &NewSession<'_>, env: Environment<'_>) -> Option<PathBuf> {
        Some(folder(env, session.cwd.as_ref())?.join(format!("{}.jsonl", session.id)))
    }

    fn command(&self, session: &NewSession<'_>, _path: &str) -> Vec<String> {
        ["claude", "--resume", &session.id].map(String::from).into()
    }
}

/// The `uuid` of the last line that makes each call, by the call's id.
fn callers<'a>(transcript: &Transcript<'a>) -> HashMap<&'a str, &'a str> {
    let mut callers = HashMap::new();
    for (_, line) in transcript.of_kind("assistant") {
        let ids = line.message.get("content").items().into_iter().map(|block| block.get("id").unquoted());
        callers.extend(ids.filter_map(|id| id.zip(line.uuid)));
    }
    callers
}

struct Child<'s> {
    session: &'s NewSession<'s>,
    lines: JsonLines,
    /// The `uuid` of the line that the next one follows.
    leaf: Option<String>,
}

impl<'s> Child<'s> {
    fn new(session: &'s NewSession<'s>) -> Self {
        Self { session, lines: JsonLines::default(), leaf: None }
    }

    /// The model sees a message that `is_meta`, and the user does not.
    fn add_user(&mut self, content: impl Encode, is_meta: bool) {
        self.add("user", object! { "role": "user", "content": content }, is_meta);
    }

    fn add_reply(&mut self, texts: &[String], calls: &[AnsweredCall]) {
        let tool_use = |call: &AnsweredCall| {
            JsonBuf::of(object! { "type": "tool_use", "id": &call.id, "name": &call.name, "input": &call.input })
        };
        let content: Vec<_> = texts.iter().map(|text| text_block(text)).chain(calls.iter().map(tool_use)).collect();
        let message = object! {
            "id": format!("msg_{}", new_uuid().simple()),
            "type": "message",
            "role": "assistant",
            "content": content,
            "stop_reason": if calls.is_empty() { "end_turn" } else { "tool_use" },
            "usage": Json::trusted(r#"{"input_tokens":0,"output_tokens":0}"#),
        };
        self.add("assistant", message, false);
        for AnsweredCall { id, output, failed, .. } in calls {
            let result =
                object! { "type": "tool_result", "tool_use_id": id, "content": blocks(output), "is_error": failed };
            self.add_user([result], false);
        }
    }

    fn add(&mut self, kind: &str, message: impl Encode, is_meta: bool) {
        let uuid = new_uuid().to_string();
        self.lines.push(object! {
            "parentUuid": OrNull(self.leaf.replace(uuid.clone())),
            "isSidechain": false,
            "type": kind,
            "message": message,
            "isMeta": is_meta.then_some(true),
            "uuid": uuid,
            "timestamp": clock::iso(self.session.time),
            "cwd": &self.session.cwd,
            "sessionId": &self.session.id,
        });
    }

    fn finish(mut self) -> JsonLines {
        let NewSession { id, title, boundary, .. } = self.session;
        self.add_user(boundary, true);
        self.lines.push(object! { "type": "custom-title", "customTitle": title, "sessionId": id });
        self.lines
    }
}

fn text_block(text: &str) -> JsonBuf {
    JsonBuf::of(object! { "type": "text", "text": text })
}

fn blocks(pieces: &[Piece]) -> Vec<JsonBuf> {
    let block = |piece: &Piece| match piece {
        Piece::Text(text) => text_block(text),
        Piece::Image { media_type, base64 } => JsonBuf::of(object! {
            "type": "image",
            "source": object! { "type": "base64", "media_type": media_type, "data": base64 },
        }),
    };
    pieces.iter().map(block).collect()
}
