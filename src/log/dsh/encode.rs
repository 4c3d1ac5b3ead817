//! Writing a typed record as an event of a version 0 session log.
//!
//! The events of every other host are stored as records, with no text. They are given DeepSeek Harness's shape only on
//! demand, for `log_events`, child logs and checksums.

use crate::json::{Array, Encode, Json, JsonCow, object};
use crate::log::source::Span;
use crate::log::timeline::{OutcomeId, Parts, Record, RecordBody, RequestId, Resolver};
use crate::model::{Author, EndingOf, MessageId, Part, PartOf, ResultNotes, Usage, Voice};

/// An assistant message must name a provider and a model, so this stands in for either if the log has none.
pub const UNKNOWN: Json<'_> = Json::trusted(r#""unknown""#);
/// The error that DeepSeek Harness gives a call which a crash left without a result.
const NO_RESULT: Json<'_> = Json::trusted(r#"{"name":"ToolOutcomeUnknownError","code":"TOOL_OUTCOME_UNKNOWN"}"#);

/// `host` is the author of the messages that no person wrote.
pub fn encode_record(seq: usize, record: &Record, resolver: Resolver<'_>, host: &str, out: &mut Vec<u8>) {
    let (kind, data) = (record.body.kind(), Data { seq, record, resolver, host });
    let replaced = if let RecordBody::Replacement(it) = &record.body { Some(&it.replaced) } else { None };
    let replacing = replaced.map(|seqs| object! { "op": "replace", "start": seqs.first(), "end": seqs.last() });
    let appending = kind.is_message().then_some("append");
    let op: &dyn Encode = if replacing.is_some() { &replacing } else { &appending };
    object! {
        "type": kind.name(), "seq": seq, "time": record.time, "data": data, "sourceEventSeqs": replaced, "surfaceOp": op,
    }
    .encode(out);
}

/// The `data` member of the event that `record` stands for.
struct Data<'a> {
    seq: usize,
    record: &'a Record,
    resolver: Resolver<'a>,
    host: &'a str,
}

impl Encode for Data<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        let (Record { turn, step, body, .. }, resolver) = (self.record, self.resolver);
        match *body.unwrapped() {
            RecordBody::TurnStart => object! { "turn": turn }.encode(out),
            RecordBody::TurnEnd(ending) => object! { "turn": turn, "reason": self.reason(ending) }.encode(out),
            RecordBody::StepStart | RecordBody::StepEnd => object! { "turn": turn, "step": step }.encode(out),
            RecordBody::User { id, author, parts } => {
                let (plugin, role) =
                    ((author != Author::Person).then_some(self.host), author == Author::HostInstructions);
                let kind = if plugin.is_some() { "plugin" } else { "user" };
                let source = object! { "kind": kind, "plugin": plugin, "role": role.then_some("system") };
                object! { "id": self.id(id), "role": "user", "content": self.content(parts), "source": source }
                    .encode(out);
            }
            RecordBody::Reply { id, parts, request, usage, continues } => {
                let request = resolver.request(request);
                let (provider, model) = (request.provider.or(UNKNOWN), request.model.or(UNKNOWN));
                let source = object! { "kind": "model", "provider": provider, "model": model };
                let message = object! { "id": self.id(id), "role": "assistant", "content": self.content(parts), "source": source };
                let (usage, continues) = (usage.map(|it| tokens(resolver.usage(it))), continues.then_some(true));
                object! { "turn": turn, "step": step, "message": message, "usage": usage, "continues": continues }
                    .encode(out);
            }
            RecordBody::Chunk { voice, index, text } => {
                let kind = if voice == Voice::Text { "text-delta" } else { "reasoning-delta" };
                let chunk = object! { "type": kind, "index": index, "text": resolver.json(text) };
                object! { "turn": turn, "step": step, "chunk": chunk }.encode(out);
            }
            RecordBody::Call { part, title } => {
                let PartOf::Call(call) = resolver.stored_part(part) else { unreachable!("only a call is started") };
                let call = call.map(|span| resolver.json(span));
                object! {
                    "turn": turn, "step": step, "callId": call.id, "name": call.name,
                    "arguments": call.arguments_string(), "title": resolver.json(title),
                }
                .encode(out);
            }
            RecordBody::Result { number, outcome } => self.result(number, outcome, out),
            RecordBody::Settings { request, is_change } => {
                let reason = if is_change { "change" } else { "initial" };
                object! { "header": self.header(request), "reason": reason }.encode(out);
            }
            RecordBody::Note(_, data) => resolver.json(data).encode(out),
            RecordBody::Replacement(_) => unreachable!("a replacement holds a message"),
        }
    }
}

impl Data<'_> {
    fn id(&self, id: MessageId<Span>) -> impl Encode {
        id.map(|span| self.resolver.json(span))
    }

    fn content(&self, parts: Parts) -> impl Encode {
        Array(self.resolver.parts(parts).map(Block))
    }

    fn reason(&self, ending: EndingOf<Span>) -> impl Encode {
        let ending = ending.map(|span| self.resolver.json(span));
        let by_user = (ending == EndingOf::Cancelled).then_some(object! { "kind": "user" });
        let error = if let EndingOf::Error(message) = ending { Some(message) } else { None };
        let error = error.map(|message| object! { "message": message, "code": "UNKNOWN" });
        object! { "kind": ending.word(), "reason": by_user, "error": error }
    }

    fn result(&self, number: Option<u32>, outcome: OutcomeId, out: &mut Vec<u8>) {
        let (outcome, json) = (self.resolver.outcome(outcome), |span| self.resolver.json(span));
        let (call_id, content) = (json(outcome.call_id), self.content(outcome.parts));
        let result =
            object! { "type": "tool-result", "toolCallId": call_id, "content": content, "isError": outcome.failed };
        let id = number.map_or_else(
            || JsonCow::of(format!("missing-result-{}", self.seq)),
            |number| JsonCow::of(MessageId::Numbered(number)),
        );
        let source = object! { "kind": "tool", "callId": call_id };
        let message = object! { "id": id, "role": "user", "source": source, "content": [result] };
        let (output, output_start, diff) = (json(outcome.output), outcome.output_start as usize, json(outcome.diff));
        let notes = ResultNotes { output, output_start, diff, progress: outcome.progress };
        let meta = object! { "output": notes.printed(), "diff": diff, "progress": notes.progress.word() };
        let has_meta = output.exists() || diff.exists() || notes.progress.word().is_some();
        object! {
            "turn": self.record.turn, "step": self.record.step, "message": message,
            "error": number.is_none().then_some(NO_RESULT), "meta": has_meta.then_some(meta),
        }
        .encode(out);
    }

    fn header(&self, request: RequestId) -> impl Encode {
        let request = self.resolver.request(request);
        let instructions = self.resolver.instructions(request.instructions);
        let config = object! { "provider": request.provider.or(UNKNOWN), "model": request.model, "api": request.api };
        let tool = |[name, about, schema]: [_; 3]| object! { "name": name, "description": about, "parameters": schema };
        let tools = (!instructions.tools.is_empty()).then(|| Array(self.resolver.tools(instructions).map(tool)));
        object! { "config": config, "system": self.resolver.system(instructions), "tools": tools }
    }
}

fn tokens(Usage { input, output, cache_read, cache_write }: Usage) -> impl Encode {
    object! { "inputTokens": input, "outputTokens": output, "cacheReadTokens": cache_read, "cacheWriteTokens": cache_write }
}

/// A part as a block of a message's `content`.
struct Block<'a>(Part<'a>);

impl Encode for Block<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        match self.0 {
            Part::Text(text) | Part::Data(text) => object! { "type": "text", "text": text }.encode(out),
            Part::Reasoning { text, signature } => {
                object! { "type": "reasoning", "text": text, "signature": signature }.encode(out);
            }
            Part::RedactedReasoning { data } => object! { "type": "redacted-reasoning", "data": data }.encode(out),
            Part::Image(image) => image.encoded(Some("image")).encode(out),
            Part::Call(call) => {
                let arguments = call.arguments_string();
                object! { "type": "tool-call", "id": call.id, "name": call.name, "arguments": arguments }.encode(out);
            }
            // A part of Gemini's has no `type` of its own.
            Part::Other { kind, block } if block.exists() && (block.has("type") || !kind.is_string()) => {
                block.encode(out)
            }
            Part::Other { kind, .. } => object! { "type": kind }.encode(out),
        }
    }
}
