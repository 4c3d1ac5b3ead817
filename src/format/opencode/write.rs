//! A fork as the document that `opencode import` takes.
//!
//! The import gives the session the project and the directory that it is run in, whatever the document says. It passes
//! over a message or a part whose id is taken, so even a copy needs new ones. It checks each against its schema only
//! as it inserts it, so every member that the schema requires has to be here.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use uuid::Uuid;

use super::line::{Content, Data, NAME, Stop};
use super::reader::OpenCodeReader;
use super::rows::{Message, Rows, first_key};
use super::settings;
use crate::json::{Encode, Json, JsonBuf, Record, Text, object};
use crate::log::{Environment, Reader, Resolver};
use crate::model::{Author, BOUNDARY_PREFIX, Call, PartOf, RoleOf, data_url};
use crate::sessions::{ConvertedMessage, ConvertedPart, JsonLines, NewSession, SessionWriter};

/// The release whose schema this follows.
const VERSION: &str = "1.19.5";
const DEFAULT_AGENT: &str = "build";
const UNKNOWN: &str = "unknown";
const NO_TOKENS: Json<'_> = Json::trusted(r#"{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}}"#);
/// `opencode --continue` opens the session that was updated last, which a side thread that nobody has opened must not
/// be. Where the user's latest is not known, it is dated back as far as the interface still lists it, which is 30 days.
const UNOPENED_AGE: i64 = 21 * 24 * 60 * 60 * 1000;

pub struct OpenCodeWriter;

impl SessionWriter for OpenCodeWriter {
    fn format(&self) -> &'static str {
        NAME
    }

    fn copy(
        &self,
        session: &NewSession<'_>,
        parent: &dyn Reader,
        log: Resolver<'_>,
        _running: &[Call<'_>],
    ) -> Option<JsonLines> {
        let parent = parent.as_a::<OpenCodeReader>()?;
        let mut child = Child::new(session);
        child.add_copies(&parent.rows, log);
        Some(child.finish(parent.updated))
    }

    fn convert(&self, session: &NewSession<'_>, conversation: &[ConvertedMessage<'_>]) -> JsonLines {
        let mut child = Child::new(session);
        child.add_all(conversation);
        child.finish(None)
    }

    fn path(&self, session: &NewSession<'_>, env: Environment<'_>) -> Option<PathBuf> {
        Some(settings::state_folder(env)?.join(format!("sidelog/imports/{}.json", session.id)))
    }

    fn id(&self, uuid: Uuid) -> String {
        format!("ses_{}", uuid.simple())
    }

    fn import(&self, path: &str) -> Option<Vec<String>> {
        Some(["opencode", "import", path].map(String::from).into())
    }

    fn command(&self, session: &NewSession<'_>, _path: &str) -> Vec<String> {
        ["opencode", "--session", &session.id].map(String::from).into()
    }
}

/// The fork's document while it is being written.
struct Child<'s> {
    session: &'s NewSession<'s>,
    messages: Vec<JsonBuf>,
    /// The parts of the message that is being made.
    parts: Vec<JsonBuf>,
    /// How many ids have been made.
    count: i64,
    /// The time of the messages that are added, which is after that of any that is copied.
    time: i64,
    /// The id of the last user message, and the agent and the model that the next prompt will have.
    prompt: Option<String>,
    agent: JsonBuf,
    model: JsonBuf,
}

impl<'s> Child<'s> {
    fn new(session: &'s NewSession<'s>) -> Self {
        let model = session.env.and_then(|env| settings::default_model(env, Path::new(&session.cwd)));
        let [provider, model] = model.unwrap_or([UNKNOWN; 2].map(String::from));
        Self {
            session,
            messages: Vec::new(),
            parts: Vec::new(),
            count: 0,
            time: session.time,
            prompt: None,
            agent: JsonBuf::of(DEFAULT_AGENT),
            model: JsonBuf::of(object! { "providerID": provider, "modelID": model }),
        }
    }

    /// Rows are sorted by id. OpenCode's start with 48 bits of 4096 times the clock, and these come before its next.
    fn new_id(&mut self, prefix: &str) -> String {
        self.count += 1;
        let order = ((self.session.time - 60_000) * 4096 + self.count) & 0xFFFF_FFFF_FFFF;
        format!("{prefix}_{order:012x}{}", &self.session.id[self.session.id.len() - 14..])
    }

    fn in_message(&mut self, message: &str, part: Json<'_>) -> JsonBuf {
        let id = self.new_id("prt");
        part.with(&[("id", &id), ("sessionID", &self.session.id), ("messageID", &message)])
    }

    fn add_part(&mut self, message: &str, part: impl Encode) {
        let part = self.in_message(message, JsonBuf::of(part).json());
        self.parts.push(part);
    }

    /// Adds a message, with the parts that have been added since the last one.
    fn add_message(&mut self, id: &str, info: impl Encode) {
        let info = JsonBuf::of(info).json().with(&[("id", &id), ("sessionID", &self.session.id)]);
        self.messages.push(JsonBuf::of(object! { "info": info, "parts": std::mem::take(&mut self.parts) }));
    }

    fn add_copies(&mut self, rows: &Rows, log: Resolver<'_>) {
        let mut live: Vec<_> = rows.live(&first_key()).collect();
        // A compaction that is under way would be taken up again, in place of an answer to the child's first prompt.
        let is_unfinished = |id: &str, message: &Message| match &message.reply {
            Some(reply) => reply.is_summary && reply.stop == Stop::NotYet,
            None => rows.parts_of(id).any(|part| matches!(part.content, Content::Compaction { .. })),
        };
        while live.pop_if(|(key, message)| is_unfinished(&key.1, message)).is_some() {}

        let mut ids = HashMap::new();
        for ((time, old), message) in live {
            let (id, info) = (self.new_id("msg"), Data::of(log.json(message.data)));
            let renamed = |old: Json<'_>| ids.get(&*old.str()?).cloned();
            self.time = self.time.max(*time);
            for part in rows.parts_of(old).map(|part| Data::of(log.json(part.data))) {
                if part.is_open() {
                    let state = self.completed(part.state.input, self.session.missing.placeholder(), Vec::new());
                    self.add_part(&id, part.with(&[("state", &state)]));
                } else {
                    self.add_part(&id, part.with(&[("tail_start_id", &renamed(part.tail))]));
                }
            }
            if message.reply.is_some() {
                // The interface shows a reply that is not completed as running, and queues each prompt behind it.
                let time = object! { "created": time, "completed": info.time.completed.int().unwrap_or(self.time) };
                let parent: String = renamed(info.parent).unwrap_or(id.clone());
                self.add_message(&id, info.with(&[("parentID", &parent), ("time", &time)]));
            } else {
                let [agent, model] = info.pick(["agent", "model"]);
                (self.agent, self.model) = (agent.or(self.agent.json()).to_buf(), model.or(self.model.json()).to_buf());
                self.add_message(&id, info.json);
            }
            ids.insert(&**old, id);
        }
    }

    fn add_all(&mut self, conversation: &[ConvertedMessage<'_>]) {
        for (index, message) in conversation.iter().enumerate() {
            match message.role {
                RoleOf::Assistant => self.add_reply(message, &conversation[index + 1..]),
                RoleOf::Result { .. } => {}
                _ => self.add_prompt(&message.parts, message.author != Author::Person),
            }
        }
    }

    /// The model sees text that `is_synthetic`, and the user does not.
    fn add_prompt(&mut self, parts: &[ConvertedPart<'_>], is_synthetic: bool) {
        let id = self.new_id("msg");
        for part in parts {
            if let PartOf::Text(text) = part {
                self.add_part(&id, object! { "type": "text", "text": text, "synthetic": is_synthetic.then_some(true) });
            }
            file_of(part).into_iter().for_each(|file| self.add_part(&id, file));
        }
        let (time, agent, model) = (object! { "created": self.time }, self.agent.clone(), self.model.clone());
        self.add_message(&id, object! { "role": "user", "time": time, "agent": agent, "model": model });
        self.prompt = Some(id);
    }

    /// The results of its calls are the first of `later`, in their order.
    fn add_reply(&mut self, reply: &ConvertedMessage<'_>, later: &[ConvertedMessage<'_>]) {
        let (id, mut results) = (self.new_id("msg"), later.iter());
        for part in &reply.parts {
            if let PartOf::Text(text) = part {
                self.add_part(&id, object! { "type": "text", "text": text });
            } else if let PartOf::Call(call) = part
                && let Some(result) = results.next()
            {
                let state = self.state_of(&id, call.arguments.json(), result);
                self.add_part(&id, object! { "type": "tool", "callID": &call.id, "tool": &call.name, "state": state });
            }
        }
        let cwd = &self.session.cwd;
        let info = object! {
            "role": "assistant",
            "parentID": self.prompt.clone().unwrap_or(id.clone()),
            "time": object! { "created": self.time, "completed": self.time },
            "providerID": UNKNOWN,
            "modelID": UNKNOWN,
            "mode": DEFAULT_AGENT,
            "agent": DEFAULT_AGENT,
            "path": object! { "cwd": cwd, "root": cwd },
            "cost": 0_u64,
            "tokens": NO_TOKENS,
            "finish": if reply.calls().next().is_some() { "tool-calls" } else { "stop" },
        };
        self.add_message(&id, info);
    }

    /// A call that has failed can have no attachments, so one with a picture counts as completed.
    fn state_of(&mut self, message: &str, input: Json<'_>, result: &ConvertedMessage<'_>) -> JsonBuf {
        let texts =
            result.parts.iter().filter_map(|it| if let PartOf::Text(it) = it { it.json().text() } else { None });
        let text = Text::join(texts, "\n");
        let files: Vec<_> =
            result.parts.iter().filter_map(file_of).map(|file| self.in_message(message, file.json())).collect();
        if matches!(result.role, RoleOf::Result { failed: true, .. }) && files.is_empty() {
            let time = object! { "start": self.time, "end": self.time };
            return JsonBuf::of(object! { "status": "error", "input": input, "error": text, "time": time });
        }
        self.completed(input, text, files)
    }

    fn completed(&self, input: Json<'_>, output: impl Encode, attachments: Vec<JsonBuf>) -> JsonBuf {
        JsonBuf::of(object! {
            "status": "completed",
            "input": input.or(Json::EMPTY_OBJECT),
            "output": output,
            "title": "",
            "metadata": Json::EMPTY_OBJECT,
            "time": object! { "start": self.time, "end": self.time },
            "attachments": Some(attachments).filter(|it| !it.is_empty()),
        })
    }

    /// `parent_updated` is when a parent that is OpenCode's own was last written.
    fn finish(mut self, parent_updated: Option<i64>) -> JsonLines {
        let NewSession { id, cwd, title, closing_note, turns, time, .. } = self.session;
        self.add_prompt(&[PartOf::Text(JsonBuf::of(closing_note).into())], true);
        self.add_all(turns);
        let updated = match closing_note.starts_with(BOUNDARY_PREFIX) {
            true => parent_updated.map_or(time - UNOPENED_AGE, |parent| parent.min(*time).saturating_sub(1).max(0)),
            false => *time,
        };
        let info = object! {
            "id": id,
            "slug": id,
            "projectID": "global",
            "directory": cwd,
            "title": title,
            "version": VERSION,
            "time": object! { "created": updated, "updated": updated },
        };
        let mut document = JsonLines::default();
        document.push(object! { "info": info, "messages": self.messages });
        document
    }
}

fn file_of(part: &ConvertedPart<'_>) -> Option<JsonBuf> {
    let PartOf::Image(image) = part else { return None };
    let (mime, base64) = (image.media_type.json().str()?, image.base64.json().str()?);
    Some(JsonBuf::of(object! { "type": "file", "url": data_url(&mime, &base64), "mime": mime }))
}
