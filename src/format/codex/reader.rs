//! Reading a log line by line.

use std::ops::Range;

use super::line::{Line, NAME, OPENER, Payload, set_tools};
use super::rollout::{Rollout, set_system};
use crate::builder::{BuilderState, Mark};
use crate::format::records::{each_record, epoch_ms};
use crate::json::{Json, Record, clip};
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
    /// The start of its history is in another file, which was not read.
    pub lacks_base: bool,
}

impl Reader for CodexReader {
    fn read(&mut self, line: log::Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let number = line.number;
        self.lines.end += 1;
        each_record(&line, OPENER, warnings, |line: &Line<'_>, warnings| {
            let (kind, time, payload) = (line.kind.str(), epoch_ms(line.time), &line.payload);
            if kind.as_ref().map_or_else(|| is_bare_header(line.json), |kind| kind == "session_meta") {
                return self.read_description(line, time, number, log, warnings);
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
                Some("response_item") => rollout.item(builder, payload, "response_item/", number, warnings),
                Some("event_msg") => rollout.event(builder, payload, warnings),
                Some("compacted") => rollout.compact(builder, payload),
                Some("turn_context") => {
                    rollout.context = builder.log.span(payload.json);
                    if payload.model.is_string() {
                        builder.set_model(payload.model);
                    }
                }
                Some("world_state" | "retained_context") => {}
                Some(kind) if kind.starts_with("inter_agent_communication") => {}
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
    /// a fork's base come before the fork's.
    fn read_description(
        &mut self,
        line: &Line<'_>,
        time: Option<i64>,
        number: u64,
        log: &mut Draft<'_>,
        warnings: &mut Warnings,
    ) {
        let meta = line.payload.or(line.json);
        let [id, created, cwd, base, parent, source] =
            meta.pick(["id", "timestamp", "cwd", "history_base", "forked_from_id", "source"]);
        let (id, base) = (id.str().unwrap_or(NAME.into()), base.get("thread_id").str());
        let follows_base = base.is_some() && base.as_deref() == self.session.as_deref();
        if let (Some(session), false) = (&self.session, follows_base) {
            if *session == id || self.is_copy || log.events().len() == 0 {
                return;
            }
            warnings.another_session(number);
            self.builder.builder(log).rewind(Mark::default());
            *self = Self { lines: self.lines.end - 1..self.lines.end, ..Self::default() };
        }
        if let Some(thread) = base.filter(|_| !follows_base) {
            let thread = clip(&thread, 80);
            let gap =
                format_args!("the history before this file is in the rollout of thread `{thread}`, and is left out");
            warnings.line(number, gap);
            self.lacks_base = true;
        }
        self.is_copy = parent.is_string() || source.has("subagent");
        log.set_header(self.session.insert(id.into()), epoch_ms(created).or(time).unwrap_or(0), cwd);
        self.meta = log.span(line.payload.json);

        let [provider, instructions, tools] = meta.pick(["model_provider", "base_instructions", "dynamic_tools"]);
        let (builder, system) = (&mut self.builder.builder(log), instructions.get("text").or(instructions));
        builder.set_provider(provider.if_string().or(Json::trusted(r#""openai""#)));
        if system.is_string() {
            set_system(builder, system);
        }
        builder.change_instructions(|log, it| set_tools(log, it, tools));
    }
}

pub fn is_bare_header(line: Json<'_>) -> bool {
    let [kind, id, time, instructions] = line.pick(["type", "id", "timestamp", "instructions"]);
    !kind.exists() && id.is_string() && time.is_string() && instructions.exists()
}
