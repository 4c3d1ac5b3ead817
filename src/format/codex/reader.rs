//! Reading a rollout line by line.
//!
//! This file dispatches on each line's `type`, and decides what a further `session_meta` means: a repeat, a
//! continuation or another session. What items and events do to the conversation is in `rollout`.

use std::mem;
use std::ops::Range;

use super::line::{Line, NAME, OPENER, Payload};
use super::rollout::{Rollout, set_system};
use crate::builder::{BuilderState, Mark};
use crate::format::records::{each_record, epoch_ms};
use crate::json::{Json, JsonBuf, Record, clip, object};
use crate::log::{self, Draft, Reader, Span, Warnings};

#[derive(Default)]
pub struct CodexReader {
    pub builder: BuilderState,
    pub rollout: Rollout,
    /// The thread that the header names, the payload of its `session_meta`, and the indexes of its lines in the source.
    pub session: Option<String>,
    pub meta: Span,
    pub lines: Range<usize>,
    /// It began as a copy of another thread, whose description may be among its lines.
    pub is_copy: bool,
    /// Part of its history is in another file, which was not read, and this many items stand before that part.
    pub lacks_base: bool,
    pub items_before_gap: usize,
    /// One more than the last line's `ordinal`. Ordinals count on from a base to the file that follows it.
    pub next_ordinal: Option<u64>,
    /// The warning that a voice conversation is left out has been given.
    pub has_speech: bool,
}

impl Reader for CodexReader {
    fn read(&mut self, line: log::Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let number = line.number;
        self.lines.end += 1;
        each_record(&line, OPENER, warnings, |line: &Line<'_>, warnings| {
            let (kind, time, payload) = (line.kind.str(), epoch_ms(line.time), &line.payload);
            let due = mem::replace(&mut self.next_ordinal, line.ordinal.count().map(|it| it.saturating_add(1)));
            if kind.as_ref().map_or_else(|| is_bare_header(line.json), |kind| kind == "session_meta") {
                return self.read_session_meta(line, due, number, log, warnings);
            }
            if !log.header().exists() {
                log.set_header(NAME, time.unwrap_or(0), Json::ABSENT);
            }
            let (builder, rollout) = (&mut self.builder.builder(log), &mut self.rollout);
            builder.set_time(time);
            match kind.as_deref() {
                Some("response_item") if line.is_summary_output() => {
                    builder.end_step();
                    rollout.hold(builder, payload);
                }
                Some("token_usage_record") => rollout.record_usage(builder, payload),
                Some("response_item") => {
                    rollout.cut.extend(line.is_cut().then_some(rollout.items.len()));
                    rollout.item(builder, payload, "response_item/", number, warnings);
                    rollout.items.pop_if(|_| line.metadata.delivered.is_string());
                }
                // Earlier releases log another agent's message in this shape, and make the item when they read it.
                Some("inter_agent_communication") => {
                    let item = agent_message(payload);
                    rollout.item(builder, &Payload::of(item.json()), "", number, warnings);
                }
                Some("event_msg") => rollout.event(builder, payload, warnings),
                Some("compacted") => rollout.compact(builder, payload),
                Some("turn_context") => {
                    rollout.context = builder.log.span(payload.json);
                    if payload.model.is_string() {
                        builder.set_model(payload.model);
                    }
                }
                Some("dynamic_tools_updated") => rollout.set_dynamic_tools(builder, payload.get("tools")),
                Some("world_state") => rollout.commands.read_world_state(builder, payload.json),
                Some("realtime_item") if !self.has_speech && is_speech(payload) => {
                    self.has_speech = true;
                    warnings
                        .line(number, "a voice conversation is left out, except for what Codex passed to its model");
                }
                Some(
                    "realtime_item" | "retained_context" | "security_risk_score" | "inter_agent_communication_metadata",
                ) => {}
                Some(kind) if payload.exists() => warnings.unknown_type(kind),
                // The earliest files have bare items.
                Some(_) => rollout.item(builder, &Payload::of(line.json), "", number, warnings),
                None if line.has("record_type") => {}
                None => warnings.line(number, "skipped: it has no `type`"),
            }
        });
    }

    fn flush(&mut self, log: &mut Draft<'_>) {
        self.builder.builder(log).flush();
    }

    fn reaches_back(&self) -> usize {
        self.rollout.rollbacks
    }
}

impl CodexReader {
    /// Takes in a `session_meta`. A file may have several: a copy repeats its parent's after its own, and the lines of
    /// a base come before those of the fork or the rewind that goes on from it. `due` is the ordinal that comes next.
    fn read_session_meta(
        &mut self,
        line: &Line<'_>,
        due: Option<u64>,
        number: u64,
        log: &mut Draft<'_>,
        warnings: &mut Warnings,
    ) {
        let meta = line.payload.or(line.json);
        let [id, created, cwd, base, parent, source] =
            meta.pick(["id", "timestamp", "cwd", "history_base", "forked_from_id", "source"]);
        let id = id.str().unwrap_or(NAME.into());
        let [base_id, base_end] = base.pick(["thread_id", "end_ordinal_exclusive"]);
        let (base_id, ordinals) = (base_id.str(), due.zip(base_end.count()));
        let mut has_base = false;
        if let Some(session) = &self.session {
            // After a rewind, `thread_id` is the id in a file's name, which no line has.
            let is_related = *session == id || base_id.as_deref() == Some(session) || parent.is(session);
            let is_repeated = (*session == id && base == log.json(self.meta).get("history_base"))
                || ordinals.is_some_and(|(due, end)| due != end && line.ordinal.count() == Some(due));
            let goes_on = base_id.is_some()
                && !is_repeated
                && ordinals.map_or(is_related, |(due, end)| due == end || (due < end && is_related));
            let is_rewind = *session == id && base_id.is_some() && !is_repeated;
            has_base = goes_on && ordinals.is_none_or(|(due, end)| due == end);
            if !goes_on {
                if !is_rewind && (*session == id || self.is_copy || log.events().len() == 0) {
                    return;
                }
                warnings.another_session(number);
                self.builder.builder(log).rewind(Mark::default());
                let lines = self.lines.end - 1..self.lines.end;
                *self = Self { lines, next_ordinal: self.next_ordinal, ..Self::default() };
            }
        }
        if let Some(thread) = base_id.filter(|_| !has_base) {
            let thread = clip(&thread, 80);
            let gap =
                format_args!("the history before this file is in the rollout of thread `{thread}`, and is left out");
            warnings.line(number, gap);
            (self.lacks_base, self.items_before_gap) = (true, self.rollout.items.len());
        }
        self.is_copy = parent.is_string() || source.has("subagent");
        log.set_header(self.session.insert(id.into()), epoch_ms(created).or(epoch_ms(line.time)).unwrap_or(0), cwd);
        self.meta = log.span(line.payload.json);

        let [provider, instructions, tools] = meta.pick(["model_provider", "base_instructions", "dynamic_tools"]);
        let (builder, system) = (&mut self.builder.builder(log), instructions.get("text").or(instructions));
        builder.set_provider(provider.if_string().or(Json::trusted(r#""openai""#)));
        if system.is_string() {
            set_system(builder, system);
        }
        if provider.is_string() {
            self.rollout.server = Span::default();
        }
        self.rollout.set_dynamic_tools(builder, tools);
    }
}

/// The `agent_message` item that an `inter_agent_communication` line stands for.
fn agent_message(communication: &Payload<'_>) -> JsonBuf {
    let [id, author, recipient, sealed] = communication.pick(["id", "author", "recipient", "encrypted_content"]);
    let text = communication.content.json;
    let text = text.has_text().then(|| JsonBuf::of(object! { "type": "input_text", "text": text }));
    let sealed =
        sealed.has_text().then(|| JsonBuf::of(object! { "type": "encrypted_content", "encrypted_content": sealed }));
    let content: Vec<_> = text.into_iter().chain(sealed).collect();
    JsonBuf::of(
        object! { "type": "agent_message", "id": id, "author": author, "recipient": recipient, "content": content },
    )
}

/// Whether a `realtime_item` is part of a transcript. The others mark a call's edges, or repeat an item.
fn is_speech(item: &Payload<'_>) -> bool {
    item.kind.is("frame") || item.kind.is("transcript_segment")
}

/// Whether `line` is the header of the earliest releases, which has no `type` and no `payload`.
pub fn is_bare_header(line: Json<'_>) -> bool {
    let [kind, id, time, instructions] = line.pick(["type", "id", "timestamp", "instructions"]);
    !kind.exists() && id.is_string() && time.is_string() && instructions.exists()
}
