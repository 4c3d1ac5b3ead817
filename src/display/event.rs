//! The events of a transcript, and how each is written.
//!
//! A [`Json`] field is a string unless it says otherwise. An optional one is [`Json::ABSENT`] when it has no value.

use crate::json::{Encode, FromJson, Json, object};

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
            Body::ToolCall(ToolCall { name, call_id, args, headline, is_update }) => {
                event!(Kind::ToolCall, "name": name, "callId": call_id, "args": args, "headline": headline,
 "update": is_update.then_some(true));
            }
            Body::ToolResult(ToolResult { ok, call_id, content, output, diff }) => {
                event!(Kind::ToolResult, "ok": ok, "callId": call_id, "content": content, "output": output, "diff": diff);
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
