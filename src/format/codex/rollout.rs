//! The turns of a rollout, and what compaction and rollback do to them.

use std::mem;

use super::item::Item;
use crate::format::records::warn;
use crate::format::writer::{Author, Block, Ending, Mark, NO_SUMMARY, Writer};
use crate::json::{Json, JsonBuf, clip, object};
use crate::log::{Kind, Warnings};

pub const NAME: &str = "codex";

/// Each item that follows its turn's abort writes the end of that turn again, so their number is bounded.
const MAX_LATE_ITEMS: usize = 256;

/// The types of `event_msg` that repeat an item, or that are known to be no part of the conversation.
const DISPLAY_EVENTS: &str = "agent_message agent_reasoning agent_reasoning_raw_content collab_agent_interaction_end \
    collab_agent_spawn_end collab_close_end collab_waiting_end context_compacted dynamic_tool_call_request \
    dynamic_tool_call_response entered_review_mode error exec_command_end exited_review_mode guardian_assessment \
    image_generation_end item_completed mcp_tool_call_end patch_apply_end sub_agent_activity thread_goal_updated \
    thread_name_updated thread_settings_applied undo_completed user_message view_image_tool_call web_search_end";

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
    /// How many items have followed the abort.
    Aborted(usize),
}

pub struct Checkpoint {
    pub mark: Mark,
    pub carried: usize,
}

impl Rollout {
    pub fn item(
        &mut self,
        writer: &mut Writer<'_, '_>,
        item: Json<'_>,
        family: &str,
        number: u64,
        warnings: &mut Warnings,
    ) {
        match Item::read(item) {
            Some(Item::Prompt(blocks)) => self.prompt(writer, &blocks),
            Some(Item::Context(blocks)) if !blocks.is_empty() => {
                if !matches!(self.turn, Turn::Started(_)) {
                    writer.close_turn_if_answered();
                }
                writer.user_message(None, Author::Host(NAME), &blocks);
            }
            Some(Item::Response(blocks)) if !blocks.is_empty() => {
                self.go_on(writer);
                writer.end_step_if_answered();
                blocks.into_iter().for_each(|block| writer.say(None, block));
                writer.set_usage(&mem::take(&mut self.next_usage));
            }
            Some(Item::Output { call_id, blocks, failed }) => {
                self.go_on(writer);
                if !writer.result(&call_id, &blocks, failed) {
                    warn(warnings, number, format_args!("skipped: no call `{}` is open", clip(&call_id, 80)));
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

    /// The turn gets more than its prompt. In early releases that may come after the turn's abort.
    fn go_on(&mut self, writer: &mut Writer<'_, '_>) {
        match &mut self.turn {
            Turn::Started(_) => {}
            Turn::Aborted(late) if *late < MAX_LATE_ITEMS => *late += 1,
            Turn::Aborted(_) => {
                writer.close_turn();
                self.turn = Turn::Unmarked;
            }
            turn => *turn = Turn::Unmarked,
        }
    }

    fn start_turn(&mut self, writer: &mut Writer<'_, '_>) -> Checkpoint {
        writer.close_turn();
        let before = Checkpoint { mark: writer.mark(), carried: self.carried };
        writer.start_turn();
        self.next_usage = JsonBuf::default();
        before
    }

    pub fn event(&mut self, writer: &mut Writer<'_, '_>, event: Json<'_>, warnings: &mut Warnings) {
        let [kind, error, info, turns] = event.pick(["type", "error", "info", "num_turns"]);
        match &*kind.str().unwrap_or_default() {
            "task_started" | "turn_started" => {
                self.turn = Turn::Started((!matches!(self.turn, Turn::Asked)).then(|| self.start_turn(writer)));
            }
            "task_complete" | "turn_complete" => match (mem::take(&mut self.turn), error.get("message").str()) {
                (Turn::Aborted(_), _) => writer.close_turn(),
                (_, error) => writer.end_turn(error.map_or(Ending::Completed, |error| Ending::Error(error.into()))),
            },
            "turn_aborted" if !matches!(self.turn, Turn::Aborted(_)) => {
                writer.end_turn_for_now(Some(Ending::Cancelled));
                self.turn = Turn::Aborted(0);
            }
            "turn_aborted" => {}
            "token_count" => self.count_tokens(writer, info),
            "thread_rolled_back" => {
                let keep = self.prompted.len().saturating_sub(turns.count().unwrap_or(0) as usize);
                if let Some(Checkpoint { mark, carried }) = self.prompted.drain(keep..).next() {
                    writer.rewind(mark);
                    (self.carried, self.turn) = (carried, Turn::Unmarked);
                }
            }
            kind if DISPLAY_EVENTS.split(' ').any(|known| known == kind) => {}
            kind => warnings.unknown_type(&format!("event_msg/{kind}")),
        }
    }

    /// Early releases report a response's tokens before it, later ones after it, and some more than once.
    fn count_tokens(&mut self, writer: &mut Writer<'_, '_>, info: Json<'_>) {
        let [total, last] = info.pick(["total_token_usage", "last_token_usage"]);
        let counts = last.pick(["input_tokens", "output_tokens", "cached_input_tokens"]).map(Json::count);
        let [Some(input), Some(output), cached] = counts else { return };
        if total.exists() && mem::replace(&mut self.total_usage, total.to_buf()) == self.total_usage {
            return;
        }
        let uncached = input.saturating_sub(cached.unwrap_or(0));
        let usage = JsonBuf::of(object! { "inputTokens": uncached, "outputTokens": output, "cacheReadTokens": cached });
        if writer.lacks_usage() { writer.set_usage(&usage) } else { self.next_usage = usage }
    }

    /// The history becomes the messages of `replacement_history`, or else the earlier prompts and then the summary.
    pub fn compact(&mut self, writer: &mut Writer<'_, '_>, compacted: Json<'_>) {
        let [summary, replacement] = compacted.pick(["message", "replacement_history"]);
        if !matches!(self.turn, Turn::Started(_)) {
            writer.close_turn_if_answered();
        }
        writer.mark();
        let mut history: Vec<Vec<Block>>;
        let from = if replacement.is_array() {
            let messages = replacement.items().into_iter().filter(|item| item.get("type").is("message"));
            history = messages.filter_map(Item::read).filter_map(Item::into_message).collect();
            self.carried = 0;
            0
        } else {
            let messages = writer.visible(self.carried).filter(|event| event.kind == Kind::UserMessage);
            let prompts = messages
                .map(|event| event.stored().get("data"))
                .filter(|data| data.get("source").get("kind").is("user"));
            history = prompts.map(|data| data.get("content").items().into_iter().map(Block::of).collect()).collect();
            let from = self.carried;
            self.carried = from.saturating_add(history.len());
            from
        };
        if !replacement.is_array() || history.is_empty() {
            let summary = summary.text().filter(|text| !text.is_empty());
            history.push(vec![Block::text(summary.unwrap_or(NO_SUMMARY.into()))]);
        }
        let mut replaced = from..writer.visible_len();
        for blocks in history {
            writer.replace(mem::take(&mut replaced), None, NAME, &blocks);
        }
    }
}
