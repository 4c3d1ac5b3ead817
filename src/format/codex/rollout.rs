//! The turns of a rollout, and what compaction and rollback do to them. This alone decides which items stand.
//!
//! Two views are kept in step: the builder's events, and `items`, from which Codex's own request is rebuilt. A
//! `Checkpoint` before each prompt lets a rollback cut both at the same place.

use std::mem;

use super::commands::Commands;
use super::line::{Counts, Item, Payload, WorkEnd, set_tools};
use crate::builder::{Builder, Ending, Mark, NO_SUMMARY, failure};
use crate::json::{Json, JsonBuf, JsonCow, Record, clip, to_size};
use crate::log::{Parts, RecordBody, Span, UsageId, Warnings};
use crate::memory::push_tightly;
use crate::model::{Author, Part, text_in};

/// How many bytes of the agent's last replies stand in for a summary that is encrypted.
pub const MAX_REPLIES: usize = 16_000;
const ENCRYPTED: &str = "The earlier conversation was compacted into a summary that only OpenAI can read.";

/// The types of `event_msg` that repeat an item, or that are known to be no part of the conversation.
const DISPLAY_EVENTS: &[&str] = &[
    "agent_message",
    "agent_reasoning",
    "agent_reasoning_raw_content",
    "collab_agent_interaction_end",
    "collab_close_end",
    "collab_waiting_end",
    "context_compacted",
    "dynamic_tool_call_request",
    "dynamic_tool_call_response",
    "entered_review_mode",
    "exited_review_mode",
    "guardian_assessment",
    "image_generation_end",
    "mcp_tool_call_end",
    "sub_agent_activity",
    "thread_goal_updated",
    "thread_name_updated",
    "undo_completed",
    "user_message",
    "view_image_tool_call",
    "web_search_end",
];

#[derive(Default)]
pub struct Rollout {
    pub turn: Turn,
    /// The point before each prompt. For the first of a turn, that is before the context which Codex puts ahead of it.
    pub prompted: Vec<Checkpoint>,
    /// How many of the first visible messages are prompts that a compaction has carried over.
    pub carried: usize,
    /// The payloads of the `response_item` and `compacted` lines that no rollback has undone, and the index of each of
    /// the latter.
    pub items: Vec<Span>,
    pub compactions: Vec<usize>,
    /// The indexes of the outputs that Codex cuts before it sends them.
    pub cut: Vec<usize>,
    /// How many items there were at each turn that ended in an error.
    pub errors: Vec<usize>,
    /// An `additional_tools` item has defined the tools, the client's own among them.
    pub has_tool_items: bool,
    /// The payload of the last `turn_context`, and the server that the thread was last resumed on.
    pub context: Span,
    pub server: Span,
    /// The session's token counts when they were last reported, and those of a response that is yet to be logged.
    pub total_usage: JsonBuf,
    pub next_usage: Option<UsageId>,
    /// Each response has a `token_usage_record`, which `token_count` only repeats.
    pub has_usage_records: bool,
    pub commands: Commands,
    /// How many `thread_rolled_back` events there have been, for `Reader::reaches_back`.
    pub rollbacks: usize,
    /// The id of each call that has started a sub-agent, and that of its thread.
    pub sub_agents: Vec<[Span; 2]>,
    /// The model has not replied since a compaction, which may have parted a call from its output.
    pub is_just_compacted: bool,
}

/// How the open turn began. Early releases log no `task_started`, so there a prompt has to start the turn.
#[derive(Default)]
pub enum Turn {
    /// No turn is open, or one that no `task_started` announced.
    #[default]
    Unmarked,
    /// An unmarked turn that has only its prompt.
    Asked,
    /// A turn that `task_started` announced. The point before it is held here until it has a prompt.
    Started(Option<Checkpoint>),
    /// An aborted turn that is unmarked or has open calls. The items of its last step may still follow.
    Aborted,
}

/// What a rollback restores: the builder's mark, `Rollout::carried` and the length of `Rollout::items`.
pub struct Checkpoint {
    pub mark: Mark,
    pub carried: usize,
    pub items: usize,
}

impl Rollout {
    /// Applies one item. `family` is the prefix of its type in the warning for an unknown one.
    pub fn item(
        &mut self,
        builder: &mut Builder<'_, '_>,
        payload: &Payload<'_>,
        family: &str,
        number: u64,
        warnings: &mut Warnings,
    ) {
        let Some(item) = payload.item() else {
            warnings.unknown_type(&format!("{family}{}", payload.kind.str().unwrap_or_default()));
            return self.hold(builder, payload);
        };
        let parts = payload.keep(item, builder.log);
        match item {
            Item::Prompt => self.prompt(builder, parts),
            Item::Context => self.context(builder, Author::Host, parts),
            Item::Instructions => self.context(builder, Author::HostInstructions, parts),
            Item::Hosted => {
                let (call, outcome) = payload.keep_hosted(builder.log);
                self.add_parts(builder, item, call);
                let outcome = builder.log.keep_outcome(outcome);
                builder.result(outcome);
            }
            Item::Reply | Item::Reasoning | Item::Call(_) if !parts.is_empty() => self.add_parts(builder, item, parts),
            Item::Output { is_notice } => {
                self.go_on();
                let call_id = builder.log.call_id(payload.call_id);
                if builder.is_open(call_id) && !is_notice {
                    self.commands.finish(builder, call_id, parts);
                } else if !builder.add_output(call_id, parts) {
                    if is_notice || self.is_just_compacted {
                        self.context(builder, Author::Host, parts);
                    } else {
                        let id = builder.log.json(call_id).str().unwrap_or_default();
                        warnings.line(number, format_args!("skipped: no call `{}` is open", clip(&id, 80)));
                    }
                }
            }
            _ => self.instruct(builder, item, payload),
        }
        self.hold(builder, payload);
    }

    /// Adds the `parts` of `item` to the model's response.
    fn add_parts(&mut self, builder: &mut Builder<'_, '_>, item: Item<'_>, parts: Parts) {
        self.go_on();
        self.is_just_compacted = false;
        builder.end_step_if_answered();
        let title = if let Item::Call(call) = item { self.commands.start(builder.log, call) } else { Span::default() };
        parts.indexes().for_each(|part| builder.add_part(Span::default(), part, title));
        builder.set_usage(self.next_usage.take(), false);
    }

    /// Takes in an item that goes to the request, and not among the messages.
    fn instruct(&mut self, builder: &mut Builder<'_, '_>, item: Item<'_>, payload: &Payload<'_>) {
        match item {
            Item::SystemPrompt(text) => set_system(builder, text),
            Item::Tools => {
                self.has_tool_items = true;
                builder.change_instructions(|log, it| set_tools(log, it, payload.get("tools")));
            }
            _ => {}
        }
    }

    /// Takes in the tools that Codex's client defines.
    pub fn set_dynamic_tools(&self, builder: &mut Builder<'_, '_>, tools: Json<'_>) {
        if !self.has_tool_items {
            builder.change_instructions(|log, it| {
                it.tools.clear();
                set_tools(log, it, tools);
            });
        }
    }

    /// Adds an item to those that Codex holds in its context.
    pub fn hold(&mut self, builder: &mut Builder<'_, '_>, payload: &Payload<'_>) {
        push_tightly(&mut self.items, builder.log.span(payload.json));
    }

    fn prompt(&mut self, builder: &mut Builder<'_, '_>, parts: Parts) {
        let before = match &mut self.turn {
            // A rollback counts a message that steers a turn as it does any other prompt.
            Turn::Started(before) => before.take().unwrap_or_else(|| self.checkpoint(builder.bookmark())),
            _ => {
                self.turn = Turn::Asked;
                self.start_turn(builder)
            }
        };
        push_tightly(&mut self.prompted, before);
        builder.user_message(Span::default(), Author::Person, parts);
    }

    fn context(&mut self, builder: &mut Builder<'_, '_>, author: Author, parts: Parts) {
        if !parts.is_empty() {
            self.close_unmarked_turn(builder);
            builder.user_message(Span::default(), author, parts);
        }
    }

    fn close_unmarked_turn(&self, builder: &mut Builder<'_, '_>) {
        if !matches!(self.turn, Turn::Started(_)) {
            builder.close_turn_if_answered();
        }
    }

    /// Notes that the turn has more than its prompt, so a `task_started` that follows starts a new one.
    fn go_on(&mut self) {
        if matches!(self.turn, Turn::Asked) {
            self.turn = Turn::Unmarked;
        }
    }

    fn checkpoint(&self, mark: Mark) -> Checkpoint {
        Checkpoint { mark, carried: self.carried, items: self.items.len() }
    }

    fn start_turn(&mut self, builder: &mut Builder<'_, '_>) -> Checkpoint {
        builder.close_turn();
        let before = self.checkpoint(builder.mark());
        builder.start_turn();
        self.next_usage = None;
        self.commands.start_turn();
        before
    }

    pub fn event(&mut self, builder: &mut Builder<'_, '_>, event: &Payload<'_>, warnings: &mut Warnings) {
        match &*event.kind.str().unwrap_or_default() {
            "task_started" | "turn_started" => {
                self.turn = Turn::Started((!matches!(self.turn, Turn::Asked)).then(|| self.start_turn(builder)));
                self.commands.turn_id = builder.log.name(event.turn_id);
            }
            "task_complete" | "turn_complete" => match (mem::take(&mut self.turn), event.error.get("message")) {
                (Turn::Aborted, _) => builder.close_turn(),
                (_, error) => {
                    let ending = if error.is_string() { failure(builder.log, error) } else { Ending::Completed };
                    self.errors.extend(error.is_string().then_some(self.items.len()));
                    builder.end_turn(ending);
                }
            },
            "turn_aborted" if matches!(self.turn, Turn::Started(_)) && !builder.has_open_calls() => {
                builder.end_turn(Ending::Cancelled);
                self.turn = Turn::Unmarked;
            }
            "turn_aborted" => {
                builder.expect_ending(Some(Ending::Cancelled));
                self.turn = Turn::Aborted;
            }
            "error" => self.errors.push(self.items.len()),
            "token_count" if self.has_usage_records => {}
            "token_count" => self.count_tokens(builder, &event.info),
            "item_completed" if event.ended.sub_agent.is_string() && event.ended.get("kind").is("started") => {
                self.sub_agents.push([event.ended.id, event.ended.sub_agent].map(|id| builder.log.name(id)));
            }
            "collab_agent_spawn_end" => {
                self.sub_agents.push([event.call_id, event.get("new_thread_id")].map(|id| builder.log.name(id)));
            }
            "item_completed" => self.commands.record_end(builder, &event.ended, event.turn_id),
            "exec_command_end" | "patch_apply_end" => {
                self.commands.record_end(builder, &WorkEnd::of(event.json), event.turn_id)
            }
            "thread_rolled_back" => self.roll_back(builder, event.get("num_turns").count().map_or(0, to_size)),
            "thread_settings_applied" => {
                let server = event.get("thread_settings").get("model_provider_id");
                self.server = if server.exists() { builder.log.span(server) } else { self.server };
            }
            kind if DISPLAY_EVENTS.contains(&kind) => {}
            kind => warnings.unknown_type(&format!("event_msg/{kind}")),
        }
    }

    fn roll_back(&mut self, builder: &mut Builder<'_, '_>, prompts: usize) {
        self.rollbacks += 1;
        let keep = self.prompted.len().saturating_sub(prompts);
        if let Some(Checkpoint { mark, carried, items }) = self.prompted.drain(keep..).next() {
            builder.rewind(mark);
            builder.close_turn();
            self.items.truncate(items);
            for indexes in [&mut self.compactions, &mut self.cut] {
                indexes.truncate(indexes.partition_point(|&index| index < items));
            }
            self.errors.truncate(self.errors.partition_point(|&len| len <= items));
            (self.carried, self.turn) = (carried, Turn::Unmarked);
        }
    }

    /// Early releases report a response's tokens before it, later ones after it, and some more than once.
    fn count_tokens(&mut self, builder: &mut Builder<'_, '_>, counts: &Counts<'_>) {
        let Some(usage) = counts.last.usage() else { return };
        if counts.total.exists() && mem::replace(&mut self.total_usage, counts.total.to_buf()) == self.total_usage {
            return;
        }
        let usage = builder.log.keep_usage(Some(usage));
        if builder.lacks_usage() { builder.set_usage(usage, false) } else { self.next_usage = usage }
    }

    pub fn record_usage(&mut self, builder: &mut Builder<'_, '_>, record: &Payload<'_>) {
        let usage = builder.log.keep_usage(record.usage.usage());
        self.has_usage_records |= usage.is_some();
        builder.set_usage(usage, false);
    }

    /// The history becomes the messages of `replacement_history`, or else the earlier prompts and then the summary.
    pub fn compact(&mut self, builder: &mut Builder<'_, '_>, compacted: &Payload<'_>) {
        self.close_unmarked_turn(builder);
        self.is_just_compacted = true;
        self.compactions.push(self.items.len());
        self.hold(builder, compacted);
        builder.mark();
        let (from, mut history): (_, Vec<_>) = if compacted.history.is_array() {
            self.carried = 0;
            let restore = |payload: Payload<'_>| {
                let item = payload.item()?;
                self.instruct(builder, item, &payload);
                restored(builder, item, &payload)
            };
            (0, compacted.replacement().filter_map(restore).collect())
        } else {
            let prompts = builder.visible(self.carried).filter_map(|message| match *message {
                RecordBody::User { author: Author::Person, parts, .. } => Some((Author::Host, parts)),
                _ => None,
            });
            let (from, prompts) = (self.carried, prompts.collect::<Vec<_>>());
            self.carried = from.saturating_add(prompts.len());
            (from, prompts)
        };
        if !compacted.history.is_array() || history.is_empty() {
            let summary =
                if compacted.message.has_text() { compacted.message.canonical() } else { JsonCow::of(NO_SUMMARY) };
            history.push((Author::Host, builder.log.keep_parts([Part::Text(summary.json())])));
        }
        let mut replaced = from..builder.visible_len();
        for (author, parts) in history {
            builder.replace(mem::take(&mut replaced), Span::default(), author, parts);
        }
    }
}

pub fn set_system(builder: &mut Builder<'_, '_>, text: Json<'_>) {
    builder.change_instructions(|log, it| it.system = text.is_string().then(|| log.span(text)).into_iter().collect());
}

/// An item of a compaction's new history as context.
fn restored<'a>(builder: &mut Builder<'_, '_>, item: Item<'a>, payload: &Payload<'a>) -> Option<(Author, Parts)> {
    let (author, parts) = match item {
        Item::Prompt | Item::Context | Item::Reply => (Author::Host, payload.keep(item, builder.log)),
        Item::Instructions => (Author::HostInstructions, payload.keep(item, builder.log)),
        Item::EncryptedSummary => (Author::Host, last_replies(builder)),
        _ => return None,
    };
    (!parts.is_empty()).then_some((author, parts))
}

/// Stands in for an encrypted summary. With the prompts alone, another model would take all of them for unanswered, so
/// it gets the agent's last replies too.
fn last_replies(builder: &mut Builder<'_, '_>) -> Parts {
    let (mut texts, mut bytes) = (Vec::new(), 0);
    for message in builder.visible(0).rev() {
        let RecordBody::Reply { parts, .. } = *message else { continue };
        let text = text_in(&builder.log.resolver().parts(parts).collect::<Vec<_>>()).into_lossy();
        bytes += text.len();
        if bytes > MAX_REPLIES {
            break;
        }
        texts.extend(Some(text).filter(|text| !text.is_empty()));
    }
    texts.reverse();
    let replies = (!texts.is_empty()).then(|| format!("The agent's last replies before it:\n\n{}", texts.join("\n\n")));
    let texts = [JsonCow::of(ENCRYPTED), JsonCow::of(replies)];
    builder.log.keep_parts(texts.iter().filter_map(|text| Part::text(text.json())))
}
