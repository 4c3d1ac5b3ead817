//! Recognising the format, and reading it line by line.

use std::path::{Path, PathBuf};

use super::item::{NAME, set_tools};
use super::rollout::Rollout;
use super::{base, context, find, request};
use crate::format::records::{each_record, epoch_ms, warn, warn_of_another_session};
use crate::format::writer::{Mark, Writer, WriterState, set_header};
use crate::json::{Json, JsonBuf, clip};
use crate::log::{
    Base, Draft, Environment, Excerpt, Format, LastRequest, Line, LinesFromEnd, Reader, Search, Session, Warnings,
};

/// The keys under which a line has members that are read.
const OPENED: &[&str] = &["payload", "content", "output", "item", "replacement_history", "info", "summary"];

#[derive(Default)]
pub struct CodexReader {
    pub writer: WriterState,
    pub rollout: Rollout,
    /// The thread that the header names.
    pub session: Option<String>,
    /// It began as a copy of another thread, whose description may be among its lines.
    pub is_copy: bool,
}

pub struct Codex;

impl Format for Codex {
    fn name(&self) -> &'static str {
        NAME
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        let [kind, payload, record_type] = line.pick(["type", "payload", "record_type"]);
        let types = ["session_meta", "response_item", "event_msg", "turn_context", "compacted"];
        (payload.is_object() && types.iter().any(|name| kind.is(name)))
            || record_type.is("state")
            || is_bare_header(line)
    }

    fn last_request(&self, lines: Vec<Line<'_>>) -> LastRequest {
        request::last_request(lines)
    }

    fn redirecting_settings(&self, _name: &str, env: Environment<'_>) -> Option<PathBuf> {
        find::redirecting_settings(env)
    }

    fn base(&self, first_line: Json<'_>, path: &Path) -> Option<Base> {
        base::base(first_line, path)
    }

    fn excerpt(&self, lines: &mut LinesFromEnd<'_>) -> Option<Excerpt> {
        context::excerpt(lines)
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(CodexReader::default())
    }

    fn sessions(&self, search: &mut Search<'_>) -> Vec<Session> {
        find::sessions(search)
    }
}

impl Reader for CodexReader {
    fn read(&mut self, line: Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let number = line.number;
        each_record(line, r#"{"timestamp""#, OPENED, warnings, &mut |record, warnings| {
            let [kind, payload, time, metadata] = record.pick(["type", "payload", "timestamp", "metadata"]);
            let (kind, time) = (kind.str(), epoch_ms(*time));
            if kind.as_ref().map_or_else(|| is_bare_header(*record), |kind| kind == "session_meta") {
                return self.read_description(*payload.or(record), time, number, log, warnings);
            }
            if !log.header().exists() {
                set_header(log, NAME, time.unwrap_or(0), Json::ABSENT);
            }
            let (writer, rollout) = (&mut self.writer.writer(log), &mut self.rollout);
            writer.set_time(time);
            match kind.as_deref() {
                // The summary is logged as the model's reply, and again by the `compacted` line that follows.
                Some("response_item") if metadata.get("compaction_output").is_true() => writer.end_step(),
                Some("token_usage_record") => rollout.record_usage(writer, *payload),
                Some("response_item") => rollout.item(writer, payload, "response_item/", number, warnings),
                Some("event_msg") => rollout.event(writer, payload, warnings),
                Some("compacted") => rollout.compact(writer, payload),
                Some("turn_context") => {
                    if let Some(model) = payload.get("model").str() {
                        writer.set_model(Some(&model));
                    }
                }
                Some("world_state" | "retained_context") => {}
                Some(kind) if kind.starts_with("inter_agent_communication") => {}
                Some(kind) if payload.exists() => warnings.unknown_type(kind),
                // The earliest files have bare items.
                Some(_) => rollout.item(writer, record, "", number, warnings),
                None if record.has("record_type") => {}
                None => warn(warnings, number, "skipped: it has no `type`"),
            }
        });
    }

    fn flush(&mut self, log: &mut Draft<'_>) {
        self.writer.writer(log).flush();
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
        meta: Json<'_>,
        time: Option<i64>,
        number: u64,
        log: &mut Draft<'_>,
        warnings: &mut Warnings,
    ) {
        let [id, created, cwd, base, parent, source] =
            meta.pick(["id", "timestamp", "cwd", "history_base", "forked_from_id", "source"]);
        let (id, base) = (id.str().unwrap_or(NAME.into()), base.get("thread_id").str());
        let follows_base = base.is_some() && base.as_deref() == self.session.as_deref();
        if let (Some(session), false) = (&self.session, follows_base) {
            if *session == id || self.is_copy || log.events().len() == 0 {
                return;
            }
            warn_of_another_session(warnings, number);
            self.writer.writer(log).rewind(Mark::default());
            (self.writer, self.rollout) = Default::default();
        }
        if let Some(thread) = base.filter(|_| !follows_base) {
            let thread = clip(&thread, 80);
            let gap =
                format_args!("the history before this file is in the rollout of thread `{thread}`, and is left out");
            warn(warnings, number, gap);
        }
        self.is_copy = parent.is_string() || source.has("subagent");
        set_header(log, self.session.insert(id.into()), epoch_ms(created).or(time).unwrap_or(0), cwd);
        describe(&mut self.writer.writer(log), meta);
    }
}

fn is_bare_header(line: Json<'_>) -> bool {
    let [kind, id, time, instructions] = line.pick(["type", "id", "timestamp", "instructions"]);
    !kind.exists() && id.is_string() && time.is_string() && instructions.exists()
}

fn describe(writer: &mut Writer<'_, '_>, meta: Json<'_>) {
    let [provider, instructions, tools] = meta.pick(["model_provider", "base_instructions", "dynamic_tools"]);
    writer.set_provider(&provider.str().unwrap_or("openai".into()));
    if let Some(system) = instructions.get("text").or(instructions).text() {
        writer.instructions_mut().system = JsonBuf::of(system);
    }
    set_tools(writer, tools);
}
