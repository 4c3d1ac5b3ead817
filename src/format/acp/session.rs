//! Applying the `session/update` notifications of one session.
//!
//! They mark neither steps nor, when history is replayed, turns. So output after the last result or under a new
//! `messageId` starts a step, and a user's chunk outside a `session/prompt` may start a turn.

use std::mem;

use super::line::{Block, Update, tool_output};
use crate::builder::Builder;
use crate::json::{Array, Json, JsonBuf, JsonCow, List, Text, object};
use crate::log::{Draft, IdMap, Outcome, Span, Warnings};
use crate::model::{Author, CallOf, Kind, PartOf, Voice};

#[derive(Default)]
pub struct Session {
    /// The calls of the latest turn, with `None` for those that have finished.
    pub calls: IdMap<Option<Box<Tool>>>,
    /// The `messageId` of the step's text, of its reasoning, and of the user message that is arriving.
    pub text_id: JsonBuf,
    pub reasoning_id: JsonBuf,
    pub user_id: JsonBuf,
    /// That user message: the indexes of its finished parts, then the text that may yet grow.
    pub user_parts: Vec<u32>,
    pub user_text: Text<'static>,
    /// The agent has sent a chunk or a call in this turn, so a user's chunk is no longer an echo of the prompt.
    pub agent_has_spoken: bool,
}

/// The latest value of each field that an update may replace.
#[derive(Default)]
pub struct Tool {
    pub name: Span,
    pub kind: Span,
    pub title: Span,
    pub input: Span,
    pub content: Span,
    pub output: Span,
}

impl Session {
    pub fn prompt(&mut self, builder: &mut Builder<'_, '_>, prompt: &List<'_, Block<'_>>) {
        self.start_turn(builder);
        let kept: Vec<_> = prompt.iter().flat_map(|block| block.keep(builder.log).indexes()).collect();
        let parts = builder.log.gather(kept.into_iter());
        builder.user_message(Span::default(), Author::Person, parts);
    }

    /// `prompted` is whether a `session/prompt` is waiting for its response.
    pub fn update(
        &mut self,
        builder: &mut Builder<'_, '_>,
        update: &Update<'_>,
        prompted: bool,
        warnings: &mut Warnings,
    ) {
        let Update { kind, content, message_id, .. } = update;
        match &*kind.str().unwrap_or_default() {
            // Some agents echo the prompt.
            "user_message_chunk" if prompted && !self.agent_has_spoken => {}
            "user_message_chunk" => self.user_chunk(builder, content, *message_id, prompted),
            "agent_message_chunk" => self.agent_chunk(builder, Voice::Text, content, *message_id),
            "agent_thought_chunk" => self.agent_chunk(builder, Voice::Reasoning, content, *message_id),
            "tool_call" => self.tool(builder, update, true),
            "tool_call_update" => self.tool(builder, update, false),
            "plan" => {
                self.finish_user_message(builder);
                let entries = update.get("entries").items().into_iter().map(|entry| entry.pick(["content", "status"]));
                let todos = entries.map(|[content, status]| object! { "content": content, "status": status });
                builder.note(Kind::TodoWrite, object! { "todos": Array(todos) });
            }
            "config_option_update" => select_model(builder, update.json),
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
    pub fn tool(&mut self, builder: &mut Builder<'_, '_>, update: &Update<'_>, is_announcement: bool) {
        let (id, log) = (builder.log.call_id(update.call_id), &mut *builder.log);
        let (mut tool, is_new) = match self.calls.get_mut(log.texts(), id).map(Option::take) {
            Some(Some(tool)) => (tool, false),
            Some(None) if !is_announcement => return,
            _ => (Box::<Tool>::default(), true),
        };
        // A name is bounded, because every later update of its call may read it again.
        let [name, kind] = [update.name, update.tool_kind].map(|name| log.short_name(name));
        let [title, input] = [log.name(update.title), log.span(update.input.or(Json::ABSENT))];
        let is_renamed = patch(log, &mut tool.name, name) | patch(log, &mut tool.kind, kind);
        let is_changed = patch(log, &mut tool.title, title) | is_renamed;
        let arguments = (patch(log, &mut tool.input, input) || is_new).then(|| log.arguments(update.input));
        for (field, value) in [(&mut tool.content, update.content.json), (&mut tool.output, update.output)] {
            if !value.is_nullish() {
                *field = log.span(value);
            }
        }
        if is_new {
            let (name, arguments) = (tool.name(log), arguments.unwrap_or_default());
            self.begin_output(builder);
            let part = builder.log.keep_part(PartOf::Call(CallOf { id, name, arguments }));
            builder.add_part(Span::default(), part.indexes().start, tool.title);
        } else if is_changed || arguments.is_some() {
            let (name, new_title) = (tool.name(log), title.exists().then_some(title));
            builder.change_call(id, |call, title| {
                (call.name, call.arguments, *title) =
                    (name, arguments.unwrap_or(call.arguments), new_title.unwrap_or(*title));
            });
        }
        let (failed, log) = (update.status.is("failed"), &mut *builder.log);
        if !failed && !update.status.is("completed") {
            return self.calls.insert(log.texts(), id, Some(tool));
        }
        self.calls.insert(log.texts(), id, None);
        let [content, output] = [tool.content, tool.output].map(|span| log.detached(span));
        let (parts, diff) = tool_output(log, content.json(), output.json());
        let diff = log.derive(diff);
        let outcome = log.keep_outcome(Outcome { call_id: id, parts, failed, diff, ..Outcome::default() });
        builder.result(outcome);
    }

    pub fn tool_name<'d>(&self, log: &mut Draft<'d>, id: Span) -> JsonCow<'d> {
        let name = self.calls.get(log.texts(), id).and_then(Option::as_deref).unwrap_or(&Tool::default()).name(log);
        log.detached(name)
    }

    /// Logs the user message that was arriving in chunks, if there is one.
    pub fn finish_user_message(&mut self, builder: &mut Builder<'_, '_>) {
        self.finish_user_text(builder.log);
        if !self.user_parts.is_empty() {
            let parts = builder.log.gather(mem::take(&mut self.user_parts).into_iter());
            builder.user_message(Span::default(), Author::Person, parts);
        }
    }

    fn start_turn(&mut self, builder: &mut Builder<'_, '_>) {
        self.finish_user_message(builder);
        *self = Self::default();
        builder.start_turn();
    }

    fn user_chunk(&mut self, builder: &mut Builder<'_, '_>, content: &Block<'_>, message_id: Json<'_>, prompted: bool) {
        if !prompted && (self.agent_has_spoken || !builder.in_turn()) {
            self.start_turn(builder);
        }
        if starts_message(&mut self.user_id, message_id) {
            self.finish_user_message(builder);
        }
        if let Some(text) = content.words().and_then(Json::text) {
            self.user_text.push(&text);
        } else {
            self.finish_user_text(builder.log);
            self.user_parts.extend(content.keep(builder.log).indexes());
        }
    }

    fn finish_user_text(&mut self, log: &mut Draft<'_>) {
        if !self.user_text.is_empty() {
            self.user_parts.extend(log.keep_text(mem::take(&mut self.user_text)).indexes());
        }
    }

    fn agent_chunk(&mut self, builder: &mut Builder<'_, '_>, voice: Voice, content: &Block<'_>, message_id: Json<'_>) {
        let text = content.words();
        if text.is_some_and(|text| !text.has_text()) {
            return;
        }
        self.begin_output(builder);
        let last_id = if voice == Voice::Text { &mut self.text_id } else { &mut self.reasoning_id };
        if starts_message(last_id, message_id) && !builder.has_open_calls() {
            builder.end_step();
            *if voice == Voice::Text { &mut self.reasoning_id } else { &mut self.text_id } = JsonBuf::default();
        }
        if let Some(text) = text {
            builder.stream(voice, text);
        } else {
            let parts = content.keep(builder.log);
            builder.add_parts(Span::default(), parts);
        }
    }

    fn begin_output(&mut self, builder: &mut Builder<'_, '_>) {
        self.finish_user_message(builder);
        self.agent_has_spoken = true;
        builder.end_step_if_answered();
        if !builder.has_reply() {
            (self.text_id, self.reasoning_id) = Default::default();
        }
    }
}

impl Tool {
    fn name(&self, log: &mut Draft<'_>) -> Span {
        [self.name, self.kind].into_iter().find(|name| name.exists()).unwrap_or_else(|| log.derive("tool"))
    }
}

/// Replaces `field` if an update has a `value` for it, and returns whether that changed it.
fn patch(log: &Draft<'_>, field: &mut Span, value: Span) -> bool {
    value.exists() && log.json(mem::replace(field, value)).compact() != log.json(value).compact()
}

/// Whether `id` differs from the `last` one, which it becomes. A chunk that has none continues any message.
fn starts_message(last: &mut JsonBuf, id: Json<'_>) -> bool {
    id.is_string() && last.json() != id && mem::replace(last, id.to_buf()).json().exists()
}

/// Takes the model from a message that lists a session's settings.
pub fn select_model(builder: &mut Builder<'_, '_>, settings: Json<'_>) {
    let [options, models] = settings.pick(["configOptions", "models"]);
    let option = options.items().into_iter().find(|option| option.get("category").is("model"));
    let model = option.map_or(models.get("currentModelId"), |option| option.get("currentValue"));
    if model.is_string() {
        builder.set_model(model);
    }
}
