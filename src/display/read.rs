//! Reading events: strictly from a host, forgivingly from a stored envelope.

use super::event::{Body, Choice, Event, Kind, Message, Phase, Request, Resolution, Role, ToolCall, ToolResult};
use crate::error::{ErrorKind, Result};
use crate::json::{Args, FromJson, Json, Object, Quoted, Row, fold_alike};

/// The members of the kinds that make up nearly all of a transcript. The rare kinds are scanned a second time.
pub const FIELDS: [&str; 18] = [
    "kind",
    "offset",
    "role",
    "text",
    "messageId",
    "mode",
    "start",
    "final",
    "callId",
    "name",
    "args",
    "ok",
    "content",
    "chunk",
    "headline",
    "output",
    "diff",
    "update",
];

pub type Fields<'a> = Row<'a, { FIELDS.len() }>;

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// Any mistyped field is an error, and `null` stands for an optional field that was left out.
    Host,
    /// Some mistyped fields are forgiven, and `null` is a value like any other.
    Envelope,
}

impl<'a> Event<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        Self::read(&Row::parse(text, &FIELDS)?)
    }

    /// Folds the `events` argument of the input `text`, in one pass and without collecting them.
    pub fn fold<A>(text: &'a str, init: impl Fn() -> A, step: impl Fn(&mut A, Self)) -> Result<A> {
        Ok(fold_alike(text, "events", &FIELDS, init, |folded, row| Self::read(row).map(|event| step(folded, event)))?.1)
    }

    /// The `events` argument of the input `text`, and its other arguments.
    pub fn list(text: &'a str) -> Result<(Args<'a>, Vec<Self>)> {
        Args::fold_rows(text, "events", &FIELDS, Vec::new, |events, row| {
            Self::read(row).map(|event| events.push(event))
        })
    }

    #[inline(always)]
    fn read(row: &Fields<'a>) -> Result<Self> {
        let [_, offset, ..] = row.fields;
        Ok(Self { body: Source::Host.body(row)?, offset: offset.required("offset")? })
    }
}

impl Source {
    #[inline(always)]
    pub fn body<'a>(self, row: &Fields<'a>) -> Result<Body<'a>> {
        row.json.required::<Object>("event")?;
        let [kind, _, role, text, message_id, mode, start, is_final, call_id, name, args, ok, content, chunk, ..] =
            row.fields;
        let [.., headline, output, diff, update] = row.fields;
        Ok(match Kind::from_json(kind) {
            Some(Kind::Message) => Body::Message(Message {
                role: self.forgive(role.required("role"), Role::Assistant)?,
                text: text.quoted("text")?,
                message_id: self.optional_string(message_id, "messageId")?,
                mode: self.optional(mode, "mode")?,
                start: self.optional(start, "start")?,
                is_final: self.optional(is_final, "final")?,
            }),
            Some(Kind::ToolCall) => Body::ToolCall(ToolCall {
                name: name.quoted("name")?,
                call_id: self.droppable_string(call_id, "callId")?,
                args,
                headline: if_string(headline),
                is_update: update.is_true(),
            }),
            Some(Kind::ToolResult) => Body::ToolResult(ToolResult {
                ok: self.forgive(ok.required("ok"), true)?,
                call_id: self.droppable_string(call_id, "callId")?,
                content: self.droppable_string(content, "content")?,
                output: if_string(output),
                diff: if_string(diff),
            }),
            Some(Kind::Permission) => self.permission(row.json, call_id.quoted("callId")?)?,
            Some(Kind::Turn) => Body::Turn(self.forgive(turn_index(row.json.get("index")), Json::ABSENT)?),
            Some(Kind::Step) => Body::Step(self.droppable_string(row.json.get("label"), "label")?),
            Some(Kind::Lifecycle) => Body::Lifecycle(row.json.get("phase").required("phase")?),
            Some(Kind::StreamChunk) => Body::StreamChunk(chunk.quoted("chunk")?),
            None => Body::Unknown(kind.quoted("kind")?),
        })
    }

    #[cold]
    fn permission<'a>(self, event: Json<'a>, call_id: Json<'a>) -> Result<Body<'a>> {
        let [phase, policy, options, tool_name, title, reason, option_id, allowed, by] =
            event.pick(["phase", "policy", "options", "toolName", "title", "reason", "optionId", "allowed", "by"]);
        Ok(match phase.required("phase")? {
            Phase::Request => Body::Request(Request {
                call_id,
                policy: policy.required("policy")?,
                options: choices(options.required("options")?)?,
                tool_name: self.optional_string(tool_name, "toolName")?,
                title: self.optional_string(title, "title")?,
                reason: self.optional_string(reason, "reason")?,
            }),
            Phase::Resolution => Body::Resolution(Resolution {
                call_id,
                option_id: option_id.quoted("optionId")?,
                allowed: allowed.required("allowed")?,
                by: self.optional(by, "by")?,
            }),
        })
    }

    #[inline(always)]
    fn optional<'a, T: FromJson<'a>>(self, json: Json<'a>, name: &str) -> Result<Option<T>> {
        if self == Self::Envelope && json.exists() { json.required(name).map(Some) } else { json.optional(name) }
    }

    #[inline]
    fn optional_string<'a>(self, json: Json<'a>, name: &str) -> Result<Json<'a>> {
        Ok(self.optional(json, name)?.map_or(Json::ABSENT, |Quoted(string)| string))
    }

    #[inline]
    fn droppable_string<'a>(self, json: Json<'a>, name: &str) -> Result<Json<'a>> {
        self.forgive(self.optional_string(json, name), Json::ABSENT)
    }

    #[inline]
    fn forgive<T>(self, read: Result<T>, instead: T) -> Result<T> {
        if self == Self::Envelope { Ok(read.unwrap_or(instead)) } else { read }
    }
}

/// For members that were once ignored, so that a host may have its own, of any type, under the same name.
fn if_string(json: Json<'_>) -> Json<'_> {
    if json.is_string() { json } else { Json::ABSENT }
}

fn turn_index(index: Json<'_>) -> Result<Json<'_>> {
    match index.optional::<f64>("index")? {
        None => Ok(Json::ABSENT),
        Some(number) if number.is_finite() => Ok(index),
        Some(_) => Err(index.mismatch("index", "a finite number")),
    }
}

fn choices(options: Vec<Json<'_>>) -> Result<Vec<Choice<'_>>> {
    if options.is_empty() {
        return Err(ErrorKind::BadInput.because("`options` is empty; a request needs at least one"));
    }
    let placed = |(at, option)| choice(option).map_err(|error| error.within(format_args!("options[{at}]")));
    options.into_iter().enumerate().map(placed).collect()
}

fn choice(option: Json<'_>) -> Result<Choice<'_>> {
    let [option_id, name, kind] = option.required::<Object>("option")?.0.pick(["optionId", "name", "kind"]);
    Ok(Choice { option_id: option_id.quoted("optionId")?, name: name.quoted("name")?, kind: kind.required("kind")? })
}
