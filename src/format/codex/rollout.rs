//! The turns of a rollout, and what compaction and rollback do to them.

use std::mem;

use super::commands::Commands;
use super::compaction::compact;
use super::item::{Item, NAME, set_tools};
use crate::format::records::warn;
use crate::format::writer::{Author, Block, Ending, Mark, Writer};
use crate::json::{Indexed, Json, JsonBuf, clip, object, to_size};
use crate::log::Warnings;

/// The types of `event_msg` that repeat an item, or that are known to be no part of the conversation.
const DISPLAY_EVENTS: &[&str] = &[
    "agent_message",
    "agent_reasoning",
    "agent_reasoning_raw_content",
    "collab_agent_interaction_end",
    "collab_agent_spawn_end",
    "collab_close_end",
    "collab_waiting_end",
    "context_compacted",
    "dynamic_tool_call_request",
    "dynamic_tool_call_response",
    "entered_review_mode",
    "error",
    "exited_review_mode",
    "guardian_assessment",
    "image_generation_end",
    "mcp_tool_call_end",
    "sub_agent_activity",
    "thread_goal_updated",
    "thread_name_updated",
    "thread_settings_applied",
    "undo_completed",
    "user_message",
    "view_image_tool_call",
    "web_search_end",
];

#[derive(Default)]
pub struct Rollout {
    pub turn: Turn,
    /// The point before each turn that has a prompt.
    pub prompted: Vec<Checkpoint>,
    /// How many of the first visible messages are prompts that a compaction has carried over.
    pub carried: usize,
    /// The session's token counts when they were last reported, and those of a response that is yet to be logged.
    pub total_usage: JsonBuf,
    pub next_usage: JsonBuf,
    /// Each response has a `token_usage_record`, which `token_count` only repeats.
    pub has_usage_records: bool,
    pub commands: Commands,
    pub rollbacks: usize,
}

#[derive(Default)]
pub enum Turn {
    /// No turn is open, or one that no `task_started` announced.
    #[default]
    Unmarked,
    /// An unmarked turn that has only its prompt.
    Asked,
    /// The point before it is held here until it has a prompt.
    Started(Option<Checkpoint>),
    /// An aborted turn that is unmarked or has open calls. The items of its last step may still follow.
    Aborted,
}

pub struct Checkpoint {
    pub mark: Mark,
    pub carried: usize,
}

impl Rollout {
    pub fn item(
        &mut self,
        writer: &mut Writer<'_, '_>,
        item: Indexed<'_>,
        family: &str,
        number: u64,
        warnings: &mut Warnings,
    ) {
        match Item::read(item) {
            Some(Item::Prompt(blocks)) => self.prompt(writer, &blocks),
            Some(Item::Context(blocks)) => self.context(writer, Author::Host(NAME), &blocks),
            Some(Item::Instructions(blocks)) => self.context(writer, Author::System(NAME), &blocks),
            Some(Item::SystemPrompt(text)) => writer.instructions_mut().system = text,
            Some(Item::Tools(tools)) => set_tools(writer, tools.json()),
            Some(Item::Response(blocks)) if !blocks.is_empty() => {
                self.go_on();
                writer.end_step_if_answered();
                for mut block in blocks {
                    if let Block::Call(call) = &mut block {
                        self.commands.start(call);
                    }
                    writer.say(None, block);
                }
                writer.set_usage(&mem::take(&mut self.next_usage));
            }
            Some(Item::Output { call_id, blocks, is_notice }) => {
                self.go_on();
                if writer.is_open(&call_id) && !is_notice {
                    writer.outcome(&self.commands.finish(call_id, blocks));
                } else if !writer.add_output(&call_id, &blocks) {
                    if is_notice {
                        self.context(writer, Author::Host(NAME), &blocks);
                    } else {
                        warn(warnings, number, format_args!("skipped: no call `{}` is open", clip(&call_id, 80)));
                    }
                }
            }
            Some(_) => {}
            None => warnings.unknown_type(&format!("{family}{}", item.get("type").str().unwrap_or_default())),
        }
    }

    fn prompt(&mut self, writer: &mut Writer<'_, '_>, blocks: &[Block]) {
        if let Turn::Started(before) = &mut self.turn {
            self.prompted.extend(before.take());
        } else {
            let before = self.start_turn(writer);
            self.prompted.push(before);
            self.turn = Turn::Asked;
        }
        writer.user_message(None, Author::Person, blocks);
    }

    fn context(&mut self, writer: &mut Writer<'_, '_>, author: Author, blocks: &[Block]) {
        if !blocks.is_empty() {
            self.close_unmarked_turn(writer);
            writer.user_message(None, author, blocks);
        }
    }

    fn close_unmarked_turn(&self, writer: &mut Writer<'_, '_>) {
        if !matches!(self.turn, Turn::Started(_)) {
            writer.close_turn_if_answered();
        }
    }

    /// The turn gets more than its prompt.
    fn go_on(&mut self) {
        if matches!(self.turn, Turn::Asked) {
            self.turn = Turn::Unmarked;
        }
    }

    fn start_turn(&mut self, writer: &mut Writer<'_, '_>) -> Checkpoint {
        writer.close_turn();
        let before = Checkpoint { mark: writer.mark(), carried: self.carried };
        writer.start_turn();
        (self.next_usage, self.commands) = Default::default();
        before
    }

    pub fn event(&mut self, writer: &mut Writer<'_, '_>, event: Indexed<'_>, warnings: &mut Warnings) {
        let [kind, error, info, turns, item] = event.pick(["type", "error", "info", "num_turns", "item"]);
        match &*kind.str().unwrap_or_default() {
            "task_started" | "turn_started" => {
                self.turn = Turn::Started((!matches!(self.turn, Turn::Asked)).then(|| self.start_turn(writer)));
            }
            "task_complete" | "turn_complete" => match (mem::take(&mut self.turn), error.get("message").str()) {
                (Turn::Aborted, _) => writer.close_turn(),
                (_, error) => writer.end_turn(error.map_or(Ending::Completed, |error| Ending::Error(error.into()))),
            },
            "turn_aborted" if matches!(self.turn, Turn::Started(_)) && !writer.has_open_calls() => {
                writer.end_turn(Ending::Cancelled);
                self.turn = Turn::Unmarked;
            }
            "turn_aborted" => {
                writer.expect_ending(Some(Ending::Cancelled));
                self.turn = Turn::Aborted;
            }
            "token_count" if self.has_usage_records => {}
            "token_count" => self.count_tokens(writer, info),
            "item_completed" => self.commands.hear(item),
            "exec_command_end" | "patch_apply_end" => self.commands.hear(event),
            "thread_rolled_back" => {
                self.rollbacks += 1;
                let keep = self.prompted.len().saturating_sub(turns.count().map_or(0, to_size));
                if let Some(Checkpoint { mark, carried }) = self.prompted.drain(keep..).next() {
                    writer.rewind(mark);
                    (self.carried, self.turn) = (carried, Turn::Unmarked);
                }
            }
            kind if DISPLAY_EVENTS.contains(&kind) => {}
            kind => warnings.unknown_type(&format!("event_msg/{kind}")),
        }
    }

    /// Early releases report a response's tokens before it, later ones after it, and some more than once.
    fn count_tokens(&mut self, writer: &mut Writer<'_, '_>, info: Indexed<'_>) {
        let [total, last] = info.pick(["total_token_usage", "last_token_usage"]);
        let Some(usage) = usage(*last) else { return };
        if total.exists() && mem::replace(&mut self.total_usage, total.to_buf()) == self.total_usage {
            return;
        }
        if writer.lacks_usage() { writer.set_usage(&usage) } else { self.next_usage = usage }
    }

    pub fn record_usage(&mut self, writer: &mut Writer<'_, '_>, record: Json<'_>) {
        if let Some(usage) = usage(record.get("usage")) {
            self.has_usage_records = true;
            writer.set_usage(&usage);
        }
    }

    pub fn compact(&mut self, writer: &mut Writer<'_, '_>, compacted: Indexed<'_>) {
        self.close_unmarked_turn(writer);
        compact(writer, compacted, &mut self.carried);
    }
}

fn usage(counts: Json<'_>) -> Option<JsonBuf> {
    let [input, output, cached] =
        counts.pick(["input_tokens", "output_tokens", "cached_input_tokens"]).map(Json::count);
    let uncached = input?.saturating_sub(cached.unwrap_or(0));
    Some(JsonBuf::of(object! { "inputTokens": uncached, "outputTokens": output?, "cacheReadTokens": cached }))
}
