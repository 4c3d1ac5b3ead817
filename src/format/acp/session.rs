//! The updates of one session, which mark neither steps nor, when history is replayed, turns.

use std::borrow::Cow;
use std::collections::HashMap;
use std::mem;

use super::content;
use crate::format::writer::{Author, Block, Call, MAX_NAME_CHARS, Outcome, Writer};
use crate::json::{Array, Indexed, Json, JsonBuf, SharedJson, Text, first, object};
use crate::log::{Kind, Warnings};
use crate::model::Voice;

#[derive(Default)]
pub struct Session {
    /// The calls of the latest turn, with `None` for those that have finished.
    pub calls: HashMap<String, Option<Tool>>,
    /// The `messageId` of the step's text, of its reasoning, and of the user message that is arriving.
    pub text_id: JsonBuf,
    pub reasoning_id: JsonBuf,
    pub user_id: JsonBuf,
    /// That user message: its finished blocks, then the text that may yet grow.
    pub user_blocks: Vec<Block>,
    pub user_text: Text<'static>,
    pub agent_has_spoken: bool,
}

/// The latest value of each field that an update may replace.
#[derive(Default)]
pub struct Tool {
    pub name: JsonBuf,
    pub kind: JsonBuf,
    pub title: JsonBuf,
    pub input: JsonBuf,
    pub content: SharedJson,
    pub output: SharedJson,
}

impl Session {
    pub fn prompt(&mut self, writer: &mut Writer<'_, '_>, prompt: Indexed<'_>) {
        self.start_turn(writer);
        let blocks: Vec<_> = prompt.items().into_iter().filter_map(content::block).collect();
        writer.user_message(None, Author::Person, &blocks);
    }

    /// `prompted` is whether a `session/prompt` is waiting for its response.
    pub fn update(
        &mut self,
        writer: &mut Writer<'_, '_>,
        update: Indexed<'_>,
        prompted: bool,
        warnings: &mut Warnings,
    ) {
        let [kind, content, message_id] = update.pick(["sessionUpdate", "content", "messageId"]);
        match &*kind.str().unwrap_or_default() {
            // Some agents echo the prompt.
            "user_message_chunk" if prompted && !self.agent_has_spoken => {}
            "user_message_chunk" => self.user_chunk(writer, content, *message_id, prompted),
            "agent_message_chunk" => self.agent_chunk(writer, Voice::Text, content, *message_id),
            "agent_thought_chunk" => self.agent_chunk(writer, Voice::Reasoning, content, *message_id),
            "tool_call" => self.tool(writer, update, true),
            "tool_call_update" => self.tool(writer, update, false),
            "plan" => {
                self.finish_user_message(writer);
                let entries = update.get("entries").items().into_iter().map(|entry| entry.pick(["content", "status"]));
                let todos = entries.map(|[content, status]| object! { "content": *content, "status": *status });
                writer.note(Kind::TodoWrite, object! { "todos": Array(todos) });
            }
            "config_option_update" => select_model(writer, *update),
            "available_commands_update"
            | "compaction_summary_chunk"
            | "compaction_update"
            | "current_mode_update"
            | "notice"
            | "plan_removed"
            | "plan_update"
            | "session_info_update"
            | "session_message"
            | "session_message_chunk"
            | "subagent_update"
            | "usage_update" => {}
            kind => warnings.unknown_type(&format!("session/update/{kind}")),
        }
    }

    /// Creates or changes a call. Only an announcement can use the id of a finished call again.
    pub fn tool(&mut self, writer: &mut Writer<'_, '_>, update: Indexed<'_>, is_announcement: bool) {
        let [id, status, fields @ ..] =
            update.pick(["toolCallId", "status", "name", "kind", "title", "rawInput", "content", "rawOutput"]);
        let id = *id;
        let (mut tool, is_new) = match self.calls.insert(Call::id(id), None) {
            Some(Some(tool)) => (tool, false),
            Some(None) if !is_announcement => return,
            _ => (Tool::default(), true),
        };
        let Tool { name, kind, title, input, content, output } = &mut tool;
        let [new_name, new_kind, new_title, new_input, new_content, new_output] = fields;
        let is_renamed = patch_name(name, *new_name) | patch_name(kind, *new_kind);
        let is_retitled = new_title.is_string() && patch(title, *new_title);
        let is_amended = patch(input, *new_input);
        for (field, value) in [(content, new_content), (output, new_output)] {
            if !value.is_nullish() {
                *field = value.into();
            }
        }
        let title = || tool.title.json().str().map(String::from);
        let call = || Call { title: title(), ..Call::new(id, &tool.name(), tool.input.json()) };
        if is_new {
            self.begin_output(writer);
            writer.say(None, Block::Call(call()));
        } else if is_renamed || is_retitled || is_amended {
            // Only what the line brings is copied, so that many short updates of a long call stay cheap.
            writer.change_call(&Call::id(id), |call| {
                call.name = tool.name().into();
                if is_retitled {
                    call.title = title();
                }
                if is_amended {
                    call.arguments = Call::new(id, "", new_input).arguments;
                }
            });
        }
        if status.is("completed") || status.is("failed") {
            let blocks = content::tool_output(tool.content.indexed(), tool.output.indexed());
            let (failed, diff) = (status.is("failed"), content::diff(tool.content.indexed()).map(Into::into));
            writer.outcome(&Outcome { call_id: Call::id(id), blocks, failed, diff, output: None });
        } else {
            self.calls.insert(Call::id(id), Some(tool));
        }
    }

    pub fn tool_name(&self, id: &str) -> String {
        self.calls.get(id).and_then(Option::as_ref).map_or_else(|| "tool".into(), |tool| tool.name().into())
    }

    /// Logs the user message that was arriving in chunks, if there is one.
    pub fn finish_user_message(&mut self, writer: &mut Writer<'_, '_>) {
        self.finish_user_text();
        if !self.user_blocks.is_empty() {
            writer.user_message(None, Author::Person, &mem::take(&mut self.user_blocks));
        }
    }

    fn start_turn(&mut self, writer: &mut Writer<'_, '_>) {
        self.finish_user_message(writer);
        *self = Self::default();
        writer.start_turn();
    }

    fn user_chunk(&mut self, writer: &mut Writer<'_, '_>, content: Indexed<'_>, message_id: Json<'_>, prompted: bool) {
        if !prompted && (self.agent_has_spoken || !writer.in_turn()) {
            self.start_turn(writer);
        }
        if starts_message(&mut self.user_id, message_id) {
            self.finish_user_message(writer);
        }
        if let Some(text) = text_of(*content) {
            self.user_text.push(&text);
        } else {
            self.finish_user_text();
            self.user_blocks.extend(content::block(content));
        }
    }

    fn finish_user_text(&mut self) {
        if !self.user_text.is_empty() {
            self.user_blocks.push(Block::text(mem::take(&mut self.user_text)));
        }
    }

    fn agent_chunk(&mut self, writer: &mut Writer<'_, '_>, voice: Voice, content: Indexed<'_>, message_id: Json<'_>) {
        let text = text_of(*content);
        if text.as_ref().is_some_and(Text::is_empty) {
            return;
        }
        self.begin_output(writer);
        let last_id = if voice == Voice::Text { &mut self.text_id } else { &mut self.reasoning_id };
        if starts_message(last_id, message_id) && !writer.has_open_calls() {
            writer.end_step();
            *if voice == Voice::Text { &mut self.reasoning_id } else { &mut self.text_id } = JsonBuf::default();
        }
        if let Some(text) = text {
            writer.stream(voice, &text);
        } else if let Some(block) = content::block(content) {
            writer.say(None, block);
        }
    }

    fn begin_output(&mut self, writer: &mut Writer<'_, '_>) {
        self.finish_user_message(writer);
        self.agent_has_spoken = true;
        writer.end_step_if_answered();
        if !writer.has_reply() {
            (self.text_id, self.reasoning_id) = Default::default();
        }
    }
}

impl Tool {
    fn name(&self) -> Cow<'_, str> {
        self.name.json().or(self.kind.json()).str().unwrap_or("tool".into())
    }
}

/// Replaces `field` if an update has a `value` for it, and returns whether that changed it.
fn patch(field: &mut JsonBuf, value: Json<'_>) -> bool {
    !value.is_nullish() && mem::replace(field, value.to_buf()) != *field
}

/// Like [`patch`], for a name, which every later update of its call may read again.
fn patch_name(field: &mut JsonBuf, value: Json<'_>) -> bool {
    value.str().is_some_and(|name| patch(field, JsonBuf::of(first(&name, MAX_NAME_CHARS)).json()))
}

fn text_of(content: Json<'_>) -> Option<Text<'_>> {
    let [kind, text] = content.pick(["type", "text"]);
    if kind.is("text") { text.text() } else { None }
}

/// Whether `id` differs from the `last` one, which it becomes. A chunk that has none continues any message.
fn starts_message(last: &mut JsonBuf, id: Json<'_>) -> bool {
    id.is_string() && last.json() != id && mem::replace(last, id.to_buf()).json().exists()
}

/// Takes the model from a message that lists a session's settings.
pub fn select_model(writer: &mut Writer<'_, '_>, settings: Json<'_>) {
    let [options, models] = settings.pick(["configOptions", "models"]);
    let option = options.items().into_iter().find(|option| option.get("category").is("model"));
    if let Some(model) = option.map_or(models.get("currentModelId"), |option| option.get("currentValue")).str() {
        writer.set_model(Some(&model));
    }
}
