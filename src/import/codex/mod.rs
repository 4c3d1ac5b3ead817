//! Codex rollouts.
//!
//! Content comes from `response_item` lines alone, because `event_msg` lines repeat it. Those give only the edges of
//! turns, token counts and rollbacks. Early releases do not mark turns, so there a prompt starts one.

mod item;

use std::mem;

use item::Item;
use serde::{Deserialize, Serialize};

use super::reader::Reader;
use super::records::{each_record, epoch_ms, warn};
use super::writer::{Author, Block, Ending, Mark, Writer, WriterState, set_header};
use crate::json::{Json, JsonBuf, clip, object};
use crate::log::{Draft, Kind, Line, Warnings};

const NAME: &str = "codex";

/// Each item that follows its turn's abort writes the end of that turn again, so their number is bounded.
const MAX_LATE_ITEMS: usize = 256;

/// The types of `event_msg` that repeat an item, or that are known to be no part of the conversation.
const DISPLAY_EVENTS: &str = "agent_message agent_reasoning agent_reasoning_raw_content collab_agent_interaction_end \
    collab_agent_spawn_end collab_close_end collab_waiting_end context_compacted dynamic_tool_call_request \
    dynamic_tool_call_response entered_review_mode error exec_command_end exited_review_mode guardian_assessment \
    image_generation_end item_completed mcp_tool_call_end patch_apply_end sub_agent_activity thread_goal_updated \
    thread_name_updated thread_settings_applied undo_completed user_message view_image_tool_call web_search_end";

#[derive(Default, Serialize, Deserialize)]
pub struct CodexReader {
    writer: WriterState,
    rollout: Rollout,
}

#[derive(Default, Serialize, Deserialize)]
struct Rollout {
    has_meta: bool,
    turn: Turn,
    /// The point before each turn that has a prompt.
    prompted: Vec<Checkpoint>,
    /// How many of the first visible messages are prompts that a compaction has carried over.
    carried: usize,
    /// The session's token counts when they were last reported, and those of a response that is yet to be logged.
    total_usage: JsonBuf,
    next_usage: JsonBuf,
}

#[derive(Default, Serialize, Deserialize)]
enum Turn {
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

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    mark: Mark,
    carried: usize,
}

impl Reader for CodexReader {
    fn recognises(line: Json<'_>) -> bool {
        let [kind, payload, record_type] = line.pick(["type", "payload", "record_type"]);
        let types = ["session_meta", "response_item", "event_msg", "turn_context", "compacted"];
        (payload.is_object() && types.iter().any(|name| kind.is(name)))
            || record_type.is("state")
            || is_bare_header(line)
    }

    fn read(&mut self, line: Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let number = line.number;
        each_record(line, r#"{"timestamp""#, &["type", "payload", "timestamp"], warnings, |row, warnings| {
            let ([kind, payload, time], rollout) = (row.fields, &mut self.rollout);
            let (kind, time) = (kind.str(), epoch_ms(time));
            let is_meta = kind.as_ref().map_or_else(|| is_bare_header(row.json), |kind| kind == "session_meta");
            // A fork may copy its parent's description after its own.
            let meta = (is_meta && !mem::replace(&mut rollout.has_meta, true)).then(|| payload.or(row.json));
            if meta.is_some() || !log.header().exists() {
                let [id, created, cwd] = meta.unwrap_or_default().pick(["id", "timestamp", "cwd"]);
                set_header(log, &id.str().unwrap_or(NAME.into()), epoch_ms(created).or(time).unwrap_or(0), cwd);
            }
            let writer = &mut self.writer.writer(log);
            writer.set_time(time);
            match (kind.as_deref(), meta) {
                (_, Some(meta)) => describe(writer, meta, number, warnings),
                _ if is_meta => {}
                (Some("response_item"), _) => rollout.item(writer, payload, "response_item/", number, warnings),
                (Some("event_msg"), _) => rollout.event(writer, payload, warnings),
                (Some("compacted"), _) => rollout.compact(writer, payload),
                (Some("turn_context"), _) => {
                    if let Some(model) = payload.get("model").str() {
                        writer.set_model(Some(&model));
                    }
                }
                (Some("world_state" | "token_usage_record" | "retained_context"), _) => {}
                (Some(kind), _) if kind.starts_with("inter_agent_communication") => {}
                (Some(kind), _) if payload.exists() => warnings.unknown_type(kind),
                // The earliest files have bare items.
                (Some(_), _) => rollout.item(writer, row.json, "", number, warnings),
                (None, _) if row.json.has("record_type") => {}
                (None, _) => warn(warnings, number, "skipped: it has no `type`"),
            }
        });
    }

    fn flush(&mut self, log: &mut Draft<'_>) {
        self.writer.writer(log).flush();
    }
}

impl Rollout {
    fn item(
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
            Some(Item::Said(blocks)) if !blocks.is_empty() => {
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

    fn event(&mut self, writer: &mut Writer<'_, '_>, event: Json<'_>, warnings: &mut Warnings) {
        let [kind, error, info, turns] = event.pick(["type", "error", "info", "num_turns"]);
        match &*kind.str().unwrap_or_default() {
            "task_started" | "turn_started" => {
                self.turn = Turn::Started((!matches!(self.turn, Turn::Asked)).then(|| self.start_turn(writer)));
            }
            "task_complete" | "turn_complete" => {
                match (mem::take(&mut self.turn), error.get("message").str()) {
                    (Turn::Aborted(_), _) => writer.close_turn(),
                    (_, error) => writer.end_turn(error.map_or(Ending::Completed, |error| Ending::Error(error.into()))),
                };
            }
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
    fn compact(&mut self, writer: &mut Writer<'_, '_>, compacted: Json<'_>) {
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
            history.push(vec![Block::text(summary.unwrap_or("The earlier conversation was compacted.".into()))]);
        }
        let mut replaced = from..writer.visible_len();
        for blocks in history {
            writer.replace(mem::take(&mut replaced), None, NAME, &blocks);
        }
    }
}

fn is_bare_header(line: Json<'_>) -> bool {
    let [kind, id, time, instructions] = line.pick(["type", "id", "timestamp", "instructions"]);
    !kind.exists() && id.is_string() && time.is_string() && instructions.exists()
}

fn describe(writer: &mut Writer<'_, '_>, meta: Json<'_>, number: u64, warnings: &mut Warnings) {
    let [provider, instructions, tools, base] =
        meta.pick(["model_provider", "base_instructions", "dynamic_tools", "history_base"]);
    // An entry is a tool, or a namespace of them.
    let tools = tools
        .items()
        .into_iter()
        .flat_map(|entry| if entry.has("tools") { entry.get("tools").items() } else { vec![entry] });
    let tools: Vec<_> = tools
        .map(|tool| tool.pick(["name", "description", "inputSchema"]))
        .map(|[name, description, schema]| object! { "name": name, "description": description, "parameters": schema })
        .collect();
    let system = instructions.get("text").or(instructions);
    writer.set_provider(&provider.str().unwrap_or("openai".into()));
    writer.set_instructions(
        if system.is_string() { system } else { Json::ABSENT },
        if tools.is_empty() { JsonBuf::default() } else { JsonBuf::of(tools) },
    );
    if let Some(thread) = base.get("thread_id").str() {
        let gap = format_args!(
            "the history before this file is in the rollout of thread `{}`, and is left out",
            clip(&thread, 80)
        );
        warn(warnings, number, gap);
    }
}
