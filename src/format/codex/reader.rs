//! Recognising the format, and reading it line by line.

use std::mem;

use super::find;
use super::request;
use super::rollout::{NAME, Rollout};

use crate::format::records::{each_record, epoch_ms, warn};
use crate::format::writer::{Writer, WriterState, set_header};
use crate::json::{Json, JsonBuf, clip, object};
use crate::log::{Draft, Format, LastRequest, Line, Reader, Search, Session, Warnings};

#[derive(Default)]
pub struct CodexReader {
    pub writer: WriterState,
    pub rollout: Rollout,
    pub has_meta: bool,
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
        each_record(line, r#"{"timestamp""#, &["type", "payload", "timestamp"], warnings, |row, warnings| {
            let ([kind, payload, time], rollout) = (row.fields, &mut self.rollout);
            let (kind, time) = (kind.str(), epoch_ms(time));
            let is_meta = kind.as_ref().map_or_else(|| is_bare_header(row.json), |kind| kind == "session_meta");
            // A fork may copy its parent's description after its own.
            let meta = (is_meta && !mem::replace(&mut self.has_meta, true)).then(|| payload.or(row.json));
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
