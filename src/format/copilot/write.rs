//! A fork as a session that `copilot --resume` takes.
//!
//! A Copilot CLI parent is copied line by line, with `parentId` mended where a line is left out. Any other parent is
//! converted from its messages. A `workspace.yaml` beside the log gives the fork its name and directory.

use std::path::PathBuf;

use super::find::{LOG, WORKSPACE, root};
use super::line::{Line, NAME, OPENER, OUR_SOURCE};
use super::reader::CopilotReader;
use crate::format::records::each_record_in;
use crate::json::{Array, Encode, Json, JsonBuf, OrNull, object};
use crate::log::{Environment, Reader, Resolver};
use crate::model::{Author, Call, PartOf, RoleOf};
use crate::sessions::{ConvertedMessage, JsonLines, NewSession, SessionWriter, USUAL_CONTEXT_WINDOW, new_uuid};

/// How the types of the lines start that a copy leaves out. With them, it would be allowed all that the person allowed
/// the parent, could be steered from elsewhere, and would run the parent's scheduled prompts a second time.
const PARENTS_OWN: [&str; 3] = ["session.permissions_changed", "session.remote_steerable_changed", "session.schedule_"];

pub struct CopilotWriter;

impl SessionWriter for CopilotWriter {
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
        let parent = parent.as_a::<CopilotReader>()?;
        // The parent's own header has its model and its settings.
        let mut child = Child::new(session, Some(log.json(parent.header).get("data")).filter(|it| it.is_object())?);
        each_record_in(log.source, parent.lines.clone(), OPENER, |line: &Line<'_>| {
            let kind = line.kind.str().unwrap_or_default();
            if kind != "session.start" && !PARENTS_OWN.iter().any(|start| kind.starts_with(start)) {
                child.add_copy(line);
            }
        });
        for call in running {
            child.add_result(call.id, session.missing.placeholder(), false, Json::ABSENT);
        }
        Some(child.finish())
    }

    fn convert(&self, session: &NewSession<'_>, conversation: &[ConvertedMessage<'_>]) -> JsonLines {
        // It names no model, so Copilot CLI carries on with the user's default.
        let header = object! { "version": 1, "producer": OUR_SOURCE, "copilotVersion": env!("CARGO_PKG_VERSION") };
        let mut child = Child::new(session, JsonBuf::of(header).json());
        conversation.iter().for_each(|message| child.add_message(message));
        child.finish()
    }

    fn path(&self, session: &NewSession<'_>, env: Environment<'_>) -> Option<PathBuf> {
        Some(root(env)?.join(&session.id).join(LOG))
    }

    /// Without `user_named`, the next prompt would become the session's name.
    fn companions(&self, session: &NewSession<'_>) -> Vec<(&'static str, Vec<u8>)> {
        // A JSON string is one of YAML too, but for the control characters that JSON leaves as they are.
        let [cwd, name] = [&session.cwd, &session.title.replace(char::is_control, " ")].map(JsonBuf::of);
        let (id, cwd, name, time) = (&session.id, cwd.json().raw(), name.json().raw(), &session.timestamp);
        let yaml = format!("id: {id}\ncwd: {cwd}\nname: {name}\nuser_named: true\ncreated_at: {time}\n");
        vec![(WORKSPACE, yaml.into())]
    }

    fn context_window(&self, env: Option<Environment<'_>>) -> u64 {
        let chosen = || env?.value("COPILOT_PROVIDER_MAX_PROMPT_TOKENS")?.parse().ok();
        chosen().unwrap_or(USUAL_CONTEXT_WINDOW)
    }

    fn command(&self, session: &NewSession<'_>, _path: &str) -> Vec<String> {
        vec!["copilot".into(), format!("--resume={}", session.id)]
    }
}

/// The fork's session while it is being written.
struct Child<'s> {
    session: &'s NewSession<'s>,
    lines: JsonLines,
    /// The `id` of the last line.
    last: Option<String>,
}

impl<'s> Child<'s> {
    fn new(session: &'s NewSession<'s>, header: Json<'_>) -> Self {
        let mut child = Self { session, lines: JsonLines::default(), last: None };
        let own: [(&str, &dyn Encode); 4] = [
            ("sessionId", &session.id),
            ("startTime", &session.timestamp),
            ("context", &object! { "cwd": &session.cwd }),
            ("remoteSteerable", &false),
        ];
        child.add("session.start", header.with(&own));
        child
    }

    fn add(&mut self, kind: &str, data: impl Encode) {
        let id = new_uuid().to_string();
        let (parent, timestamp) = (OrNull(self.last.replace(id.clone())), &self.session.timestamp);
        self.lines.push(object! { "type": kind, "data": data, "id": id, "timestamp": timestamp, "parentId": parent });
    }

    fn add_copy(&mut self, line: &Line<'_>) {
        if line.parent.str().as_deref() == self.last.as_deref() {
            self.lines.push(line.json);
        } else {
            self.lines.push(line.with(&[("parentId", &self.last)]));
        }
        self.last = line.id.str().map(String::from).or(self.last.take());
    }

    fn add_result(&mut self, id: impl Encode, text: &str, failed: bool, pictures: impl Encode) {
        let result = object! { "content": text, "binaryResultsForLlm": pictures };
        let (result, error) = if failed { (None, Some(object! { "message": text })) } else { (Some(result), None) };
        let data = object! { "toolCallId": id, "success": !failed, "result": result, "error": error };
        self.add("tool.execution_complete", data);
    }

    fn add_message(&mut self, message: &ConvertedMessage<'_>) {
        let texts =
            message.parts.iter().filter_map(|it| if let PartOf::Text(text) = it { text.json().str() } else { None });
        let text = texts.collect::<Vec<_>>().join("\n\n");
        let pictures = |kind: &'static str| {
            let images = message.parts.iter().filter_map(|it| if let PartOf::Image(it) = it { Some(it) } else { None });
            let encoded = images.map(|it| object! { "type": kind, "mimeType": &it.media_type, "data": &it.base64 });
            Some(encoded.map(JsonBuf::of).collect::<Vec<_>>()).filter(|pictures| !pictures.is_empty())
        };
        match &message.role {
            RoleOf::Assistant => {
                let calls = message.calls().map(|it| {
                    object! { "toolCallId": &it.id, "name": &it.name, "arguments": &it.arguments, "type": "function" }
                });
                let id = new_uuid().to_string();
                self.add("assistant.turn_start", object! { "turnId": "0" });
                self.add(
                    "assistant.message",
                    object! { "messageId": id, "content": text, "toolRequests": Array(calls) },
                );
                self.add("assistant.turn_end", object! { "turnId": "0" });
            }
            RoleOf::Result { call_id, failed } => self.add_result(call_id, &text, *failed, pictures("image")),
            _ => {
                let source = (message.author != Author::Person).then_some(OUR_SOURCE);
                self.add(
                    "user.message",
                    object! { "content": text, "attachments": pictures("blob"), "source": source },
                );
            }
        }
    }

    fn finish(mut self) -> JsonLines {
        let session = self.session;
        self.add("user.message", object! { "content": &session.closing_note, "source": OUR_SOURCE });
        session.turns.iter().for_each(|message| self.add_message(message));
        self.lines
    }
}
