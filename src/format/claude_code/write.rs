//! A fork as a transcript that `claude --resume` takes.
//!
//! A Claude Code parent is copied line by line under the new `sessionId`. Any other parent, or one that Claude Code
//! could not resume whole, is converted from its messages.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::find::folder;
use super::reader::{ClaudeCodeReader, NAME};
use crate::json::{Array, Encode, Json, OrNull, object};
use crate::log::{Environment, Reader, Resolver};
use crate::model::{Author, Call, PartOf, RoleOf};
use crate::sessions::{ConvertedMessage, ConvertedPart, JsonLines, NewSession, SessionWriter, new_uuid};

/// Lines about the parent as a running session, which would give the child its name, its queue or its place to resume.
const PARENTS_OWN: [&str; 7] =
    ["agent-name", "ai-title", "bridge-session", "custom-title", "last-prompt", "queue-operation", "worktree-state"];

pub struct ClaudeCodeWriter;

impl SessionWriter for ClaudeCodeWriter {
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
        let parent = parent.as_a::<ClaudeCodeReader>().filter(|reader| reader.has_main)?;
        let (nodes, live) = (parent.tree.nodes(), parent.tree.live());
        // Claude Code would resume only what follows a break in the chain, and a sub-agent's lines are not copied.
        let links: HashSet<_> =
            nodes.iter().filter(|node| !node.record.exists()).map(|node| log.json(node.id).raw()).collect();
        let hangs_from_link = |&index: &usize| {
            let named = parent.line(log, index).parent;
            let found = || parent.tree.find_named(log, named).is_some_and(|it| !nodes[it].record.exists());
            links.contains(named.raw()) && found()
        };
        if parent.tree.gap() == Some(true) || (!links.is_empty() && live.iter().any(hangs_from_link)) {
            return None;
        }
        let mut child = Child::new(session);
        child.leaf = log.json(nodes[parent.leaf(log, &live)?].id).str().map(String::from);

        let first = live.iter().copied().min().filter(|_| parent.is_joined).unwrap_or(0);
        let sessions = live.iter().filter(|_| parent.is_joined).map(|&index| parent.line(log, index).session.raw());
        let sessions: HashSet<_> = sessions.collect();
        let notes = parent.own_notes(&live).iter().map(|note| (2 * note.after as usize, note.record));
        let mut lines: Vec<_> =
            notes.chain((first..nodes.len()).map(|index| (2 * index + 1, nodes[index].record))).collect();
        lines.sort_by_key(|&(place, _)| place);
        for line in lines.into_iter().map(|(_, record)| log.json(record)).filter(|line| line.exists()) {
            let [kind, id] = line.pick(["type", "sessionId"]);
            let is_foreign = parent.is_joined && id.exists() && !sessions.contains(id.raw());
            if !is_foreign && !PARENTS_OWN.iter().any(|own| kind.is(own)) {
                child.lines.push(line.with(&[("sessionId", &id.exists().then_some(&session.id))]));
            }
        }

        let calls_of = |index: usize| parent.tree.entries(index).iter().flat_map(move |entry| entry.call_ids(log));
        let callers = live.iter().filter(|_| !running.is_empty());
        let callers = callers.flat_map(|&index| calls_of(index).map(move |id| (log.json(id).raw(), nodes[index].id)));
        let callers: HashMap<_, _> = callers.collect();
        for call in running {
            let Some(&caller) = callers.get(call.id.raw()) else { continue };
            let result =
                object! { "type": "tool_result", "tool_use_id": call.id, "content": session.missing.placeholder() };
            // As Claude Code does, hang it from its call. A later call of the same response may be on another branch.
            child.leaf = log.json(caller).str().map(String::from);
            child.add_user([result], false);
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

    fn context_window(&self, _env: Option<Environment<'_>>) -> u64 {
        200_000
    }

    fn command(&self, session: &NewSession<'_>, _path: &str) -> Vec<String> {
        ["claude", "--resume", &session.id].map(String::from).into()
    }
}

/// The fork's transcript while it is being written.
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

    fn add_reply(&mut self, content: impl Encode, has_calls: bool) {
        let message = object! {
            "id": format!("msg_{}", new_uuid().simple()),
            "type": "message",
            "role": "assistant",
            "content": content,
            "stop_reason": if has_calls { "tool_use" } else { "end_turn" },
            "usage": Json::trusted(r#"{"input_tokens":0,"output_tokens":0}"#),
        };
        self.add("assistant", message, false);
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
            "timestamp": &self.session.timestamp,
            "cwd": &self.session.cwd,
            "sessionId": &self.session.id,
        });
    }

    fn add_all(&mut self, conversation: &[ConvertedMessage<'_>]) {
        for message in conversation {
            let content = Array(message.parts.iter().map(Block));
            match &message.role {
                RoleOf::Assistant => self.add_reply(content, message.calls().next().is_some()),
                RoleOf::Result { call_id, failed } => {
                    let result = object! { "type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": failed };
                    self.add_user([result], false);
                }
                _ => self.add_user(content, message.author != Author::Person),
            }
        }
    }

    fn finish(mut self) -> JsonLines {
        let NewSession { id, title, closing_note, .. } = self.session;
        self.add_user(closing_note, true);
        self.add_all(&self.session.turns);
        self.lines.push(object! { "type": "custom-title", "customTitle": title, "sessionId": id });
        self.lines
    }
}

/// Encodes a part as a content block of Anthropic's.
struct Block<'a>(&'a ConvertedPart<'a>);

impl Encode for Block<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        match self.0 {
            PartOf::Text(text) => object! { "type": "text", "text": text }.encode(out),
            PartOf::Image(image) => {
                let source = object! { "type": "base64", "media_type": &image.media_type, "data": &image.base64 };
                object! { "type": "image", "source": source }.encode(out);
            }
            PartOf::Call(call) => {
                object! { "type": "tool_use", "id": &call.id, "name": &call.name, "input": &call.arguments }
                    .encode(out);
            }
            _ => unreachable!("no other part is converted"),
        }
    }
}
