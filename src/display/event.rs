//! The events of a transcript: how each is read and written, alone or in a stored chunk.
//!
//! A [`Json`] field is a string unless it says otherwise. An optional one is [`Json::ABSENT`] when it has no value.
//!
//! # Events
//!
//! Every event has a `kind` and an integer `offset`, its place in the transcript. Fields are strings unless noted.
//!
//! | `kind` | Fields |
//! | --- | --- |
//! | `message` | `role` (`assistant`, `user`, `system`, `tool`), `text`, `messageId?`, `mode?` (`delta`, `snapshot`), booleans `start?` and `final?` |
//! | `tool-call` | `name`, `callId?`, `args?` (any JSON, carried as written), `headline?`, boolean `update?` |
//! | `tool-result` | boolean `ok`, `callId?`, `content?`, `output?`, `diff?`, boolean `running?` |
//! | `permission` with `phase` `request` | `callId`, `policy` (`escalate`, `yolo`), `options`, `toolName?`, `title?`, `reason?` |
//! | `permission` with `phase` `resolution` | `callId`, `optionId`, boolean `allowed`, `by?` (`operator`, `auto`) |
//! | `turn` | number `index?` |
//! | `step` | `label?` |
//! | `lifecycle` | `phase` (`open`, `completed`, `exited`) |
//! | `stream-chunk` | `chunk`, raw terminal output |
//!
//! `options` lists at least one `{optionId, name, kind}`, where `kind` is `allow-once`, `allow-always`, `reject-once`
//! or `reject-always`. Other keys are ignored, an unknown `kind` draws nothing, and `null` in an optional field other
//! than `args` is the same as leaving it out. `headline`, `output` and `diff` are for people to read, and are ignored
//! unless they are strings.
//!
//! # Stored chunks
//!
//! A transcript can share one log of strings with raw terminal output. `encode_event` wraps an event in an
//! **envelope**, and `parse_chunk` reads it back with the offset that the log gave it.
//!
//! ```text
//! encode_event  {"event":{"kind":"step","label":"plan"}}
//! → "{\"nwfTranscriptEvent\":1,\"kind\":\"step\",\"label\":\"plan\"}"
//! parse_chunk   {"offset":7,"chunk":"{\"nwfTranscriptEvent\":1,\"kind\":\"step\",\"label\":\"plan\"}"}
//! → {"kind":"step","offset":7,"label":"plan"}
//! parse_chunk   {"offset":8,"chunk":"$ make\r\n"}
//! → {"kind":"stream-chunk","offset":8,"chunk":"$ make\r\n"}
//! ```
//!
//! `encode_event` leaves out `offset` and members that are `null`, except `args`. A `stream-chunk` is stored as its
//! `chunk`. Both functions keep half characters, as escapes.
//!
//! `parse_chunk` never fails on a chunk's content: whatever is not one JSON object with the marker and a valid event of
//! a known kind is a `stream-chunk`. In an envelope `null` is an invalid value, and these faults are forgiven:
//!
//! | Missing or invalid | Becomes |
//! | --- | --- |
//! | A message's `role` | `assistant` |
//! | A result's `ok` | `true` |
//! | A call's or result's `callId`; `content`, `index`, `label` | left out |

use std::borrow::Cow;

use memchr::memmem;

use crate::error::{ErrorKind, Result};
use crate::json::{Args, Encode, FromJson, Json, JsonBuf, Obj, Object, Quoted, Row, Text, fold_alike, object};

pub struct Event<'a> {
    pub offset: i64,
    pub body: Body<'a>,
}

pub enum Body<'a> {
    /// Raw terminal output.
    StreamChunk(Json<'a>),
    Message(Message<'a>),
    ToolCall(ToolCall<'a>),
    ToolResult(ToolResult<'a>),
    Request(Request<'a>),
    Resolution(Resolution<'a>),
    /// Its optional index, a number.
    Turn(Json<'a>),
    /// Its optional label.
    Step(Json<'a>),
    Lifecycle(Lifecycle),
    /// The kind, which a later producer may know.
    Unknown(Json<'a>),
}

pub struct Message<'a> {
    pub role: Role,
    pub text: Json<'a>,
    pub message_id: Json<'a>,
    pub mode: Option<Mode>,
    pub start: Option<bool>,
    pub is_final: Option<bool>,
}

pub struct ToolCall<'a> {
    pub name: Json<'a>,
    pub call_id: Json<'a>,
    /// Any value, `null` included.
    pub args: Json<'a>,
    pub headline: Json<'a>,
    /// Whether it is the open call that has its id, with more known of it.
    pub is_update: bool,
}

pub struct ToolResult<'a> {
    pub ok: bool,
    pub call_id: Json<'a>,
    pub content: Json<'a>,
    pub output: Json<'a>,
    pub diff: Json<'a>,
    /// Set if the work goes on after this result.
    pub running: Option<bool>,
}

/// A request for permission.
pub struct Request<'a> {
    pub call_id: Json<'a>,
    pub policy: Policy,
    pub options: Vec<Choice<'a>>,
    pub tool_name: Json<'a>,
    pub title: Json<'a>,
    pub reason: Json<'a>,
}

/// One of a request's options.
pub struct Choice<'a> {
    pub option_id: Json<'a>,
    pub name: Json<'a>,
    pub kind: ChoiceKind,
}

/// The answer to a request for permission.
pub struct Resolution<'a> {
    pub call_id: Json<'a>,
    pub option_id: Json<'a>,
    pub allowed: bool,
    pub by: Option<Resolver>,
}

/// Declares enums that are read from, and written as, one of a few strings.
macro_rules! words {
    ($($name:ident { $first:ident = $first_word:literal $(, $variant:ident = $word:literal)* })*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum $name {
            $first,
            $($variant,)*
        }

        impl FromJson<'_> for $name {
            const EXPECTED: &'static str = concat!("one of \"", $first_word, "\"" $(, ", \"", $word, "\"")*);

            #[inline(always)]
            fn from_json(json: Json<'_>) -> Option<Self> {
                match json.raw() {
                    concat!("\"", $first_word, "\"") => Some(Self::$first),
                    $(concat!("\"", $word, "\"") => Some(Self::$variant),)*
                    _ => [($first_word, Self::$first) $(, ($word, Self::$variant))*]
                        .into_iter()
                        .find_map(|(word, escaped)| json.is(word).then_some(escaped)),
                }
            }
        }

        impl Encode for $name {
            fn encode(&self, out: &mut Vec<u8>) {
                let quoted = match self {
                    Self::$first => concat!("\"", $first_word, "\""),
                    $(Self::$variant => concat!("\"", $word, "\""),)*
                };
                Json::trusted(quoted).encode(out);
            }
        }
    )*};
}
pub(crate) use words;

words! {
    Kind {
        Message = "message", ToolCall = "tool-call", ToolResult = "tool-result", Permission = "permission",
        Turn = "turn", Step = "step", Lifecycle = "lifecycle", StreamChunk = "stream-chunk"
    }
    Role { Assistant = "assistant", User = "user", System = "system", Tool = "tool" }
    Mode { Delta = "delta", Snapshot = "snapshot" }
    Phase { Request = "request", Resolution = "resolution" }
    Policy { Escalate = "escalate", Yolo = "yolo" }
    ChoiceKind {
        AllowOnce = "allow-once", AllowAlways = "allow-always",
        RejectOnce = "reject-once", RejectAlways = "reject-always"
    }
    Resolver { Operator = "operator", Auto = "auto" }
    Lifecycle { Open = "open", Completed = "completed", Exited = "exited" }
}

impl Encode for Event<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        macro_rules! event {
            ($kind:expr $(, $key:literal: $value:expr)*) => {
                object! { "kind": $kind, "offset": self.offset $(, $key: $value)* }.encode(out)
            };
        }
        match &self.body {
            Body::StreamChunk(chunk) => event!(Kind::StreamChunk, "chunk": chunk),
            Body::Message(Message { role, text, message_id, mode, start, is_final }) => event!(
                Kind::Message, "role": role, "text": text, "messageId": message_id, "mode": mode, "start": start,
                "final": is_final
            ),
            Body::ToolCall(ToolCall { name, call_id, args, headline, is_update }) => event!(
                Kind::ToolCall, "name": name, "callId": call_id, "args": args, "headline": headline,
                "update": is_update.then_some(true)
            ),
            Body::ToolResult(ToolResult { ok, call_id, content, output, diff, running }) => {
                event!(
                    Kind::ToolResult, "ok": ok, "callId": call_id, "content": content, "output": output, "diff": diff,
                    "running": running
                );
            }
            Body::Request(Request { call_id, policy, options, tool_name, title, reason }) => event!(
                Kind::Permission, "phase": Phase::Request, "callId": call_id, "policy": policy, "options": options,
                "toolName": tool_name, "title": title, "reason": reason
            ),
            Body::Resolution(Resolution { call_id, option_id, allowed, by }) => event!(
                Kind::Permission, "phase": Phase::Resolution, "callId": call_id, "optionId": option_id,
                "allowed": allowed, "by": by
            ),
            Body::Turn(index) => event!(Kind::Turn, "index": index),
            Body::Step(label) => event!(Kind::Step, "label": label),
            Body::Lifecycle(phase) => event!(Kind::Lifecycle, "phase": phase),
            Body::Unknown(kind) => event!(kind),
        }
    }
}

impl Encode for Choice<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        object! { "optionId": self.option_id, "name": self.name, "kind": self.kind }.encode(out);
    }
}

/// The members of the kinds that make up nearly all of a transcript. The rare kinds are scanned a second time.
const FIELDS: [&str; 19] = [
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
    "running",
];

type Fields<'a> = Row<'a, { FIELDS.len() }>;

/// Where an event comes from, which decides how strictly it is parsed.
#[derive(Clone, Copy, PartialEq)]
enum Source {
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
    fn body<'a>(self, row: &Fields<'a>) -> Result<Body<'a>> {
        row.json.required::<Object>("event")?;
        let [kind, _, role, text, message_id, mode, start, is_final, call_id, name, args, ok, content, chunk, ..] =
            row.fields;
        // Earlier releases ignored these keys, so a host may have its own, of any type, under the same names. A
        // mistyped one is therefore no error.
        let [.., headline, output, diff, update, running] = row.fields;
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
                headline: headline.if_string(),
                is_update: update.is_true(),
            }),
            Some(Kind::ToolResult) => Body::ToolResult(ToolResult {
                ok: self.forgive(ok.required("ok"), true)?,
                call_id: self.droppable_string(call_id, "callId")?,
                content: self.droppable_string(content, "content")?,
                output: output.if_string(),
                diff: diff.if_string(),
                running: running.is_true().then_some(true),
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

    /// An optional string that an envelope may have mistyped, and then goes without.
    #[inline]
    fn droppable_string<'a>(self, json: Json<'a>, name: &str) -> Result<Json<'a>> {
        self.forgive(self.optional_string(json, name), Json::ABSENT)
    }

    /// `read`, except that in an envelope a failure becomes `instead`.
    #[inline]
    fn forgive<T>(self, read: Result<T>, instead: T) -> Result<T> {
        if self == Self::Envelope { Ok(read.unwrap_or(instead)) } else { read }
    }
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

/// The key that marks an envelope. Its value is the envelope's version, 1.
const MARKER: &str = "nwfTranscriptEvent";

/// The event that `chunk` stores. Anything but a valid envelope is terminal output.
pub fn parse_chunk(offset: i64, Quoted(chunk): Quoted<'_>) -> JsonBuf {
    let text = chunk.text().unwrap_or_default();
    let source = envelope_source(&text);
    let body = source.as_deref().and_then(open_envelope).unwrap_or(Body::StreamChunk(chunk));
    JsonBuf::of(Event { offset, body }).json().to_buf()
}

/// The chunk that stores `event`, which needs no offset yet.
pub fn encode_event(event: Json<'_>) -> Result<JsonBuf> {
    if let Body::StreamChunk(chunk) = Source::Host.body(&Row::of(event, &FIELDS))? {
        return Ok(chunk.to_buf());
    }
    // An envelope would be rejected for a `null` that a host may write for a field it leaves out.
    let is_stored =
        |(key, value): &(Json, Json)| !key.is("offset") && !key.is(MARKER) && (!value.is_nullish() || key.is("args"));
    let marker = JsonBuf::of(MARKER);
    let mut members = vec![(marker.json(), Json::trusted("1"))];
    members.extend(event.entries().into_iter().filter(is_stored));
    Ok(JsonBuf::of(JsonBuf::of(Obj(members)).json().compact()))
}

fn open_envelope(source: &str) -> Option<Body<'_>> {
    let row = Row::parse(source, &FIELDS).ok().filter(|row| row.json.get(MARKER).number() == Some(1.0))?;
    Source::Envelope.body(&row).ok().filter(|body| !matches!(body, Body::StreamChunk(_) | Body::Unknown(_)))
}

/// The text as JSON source, if it could be an envelope. An unpaired half, which UTF-8 cannot hold, becomes an escape.
fn envelope_source<'a>(text: &'a Text<'_>) -> Option<Cow<'a, str>> {
    memmem::find(text.as_bytes(), MARKER.as_bytes())?;
    let mended = match text.lossy() {
        Cow::Borrowed(whole) => return Some(whole.into()),
        Cow::Owned(mended) => mended,
    };
    // Checked before escaping, which would make valid JSON of a backslash followed by a half.
    Json::parse(&mended).ok()?;
    // A half and the U+FFFD that replaced it take three bytes each, so their offsets agree.
    let mut source = String::with_capacity(mended.len());
    for (at, character) in mended.char_indices() {
        match text.as_bytes()[at..] {
            [0xED, middle @ 0xA0..=0xBF, last, ..] => {
                source += &format!("\\ud{:03x}", u16::from(middle & 0x3F) << 6 | u16::from(last & 0x3F));
            }
            _ => source.push(character),
        }
    }
    Some(source.into())
}
