//! The events of a conversation as a host receives them. Every value is a span of the file.

use crate::json::{Encode, Json, object};

pub struct Event<'a> {
    pub ts: Json<'a>,
    pub turn_index: usize,
    pub body: Body<'a>,
}

pub enum Body<'a> {
    User { text: Json<'a>, attachments: Json<'a>, agent_message: Json<'a>, edited: Option<Box<Edited<'a>>> },
    Assistant { text: Json<'a>, attachments: Json<'a>, notice_level: Json<'a>, notice_action: Json<'a> },
    Tool { name: Json<'a>, summary: Json<'a>, full_input: Json<'a>, result: Option<ToolResult<'a>> },
    Interaction(Box<Interaction<'a>>),
}

/// The message that a user's message replaced.
pub struct Edited<'a> {
    pub text: Json<'a>,
    pub ts: Json<'a>,
}

#[derive(Clone, Copy)]
pub struct ToolResult<'a> {
    pub content: Json<'a>,
    pub is_error: bool,
}

/// A question or an approval. The old form has only `text` and `subtype`.
#[derive(Default)]
pub struct Interaction<'a> {
    pub text: Json<'a>,
    pub subtype: Json<'a>,
    pub id: Json<'a>,
    pub kind: Json<'a>,
    pub status: Json<'a>,
    pub payload: Json<'a>,
    pub result: Json<'a>,
    pub resolved_via: Json<'a>,
    pub resolved_at: Json<'a>,
}

impl Encode for Event<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        macro_rules! event {
            ($type:literal, $($key:literal: $value:expr),* $(,)?) => {{
                let name = Json::trusted(concat!("\"", $type, "\""));
                object! { "type": name, $($key: $value,)* "ts": self.ts, "turnIndex": self.turn_index }.encode(out)
            }};
        }
        match &self.body {
            Body::User { text, attachments, agent_message, edited } => event! {
                "user",
                "text": text,
                "attachments": attachments,
                "debug": agent_message.exists().then_some(object! { "agentMessage": agent_message }),
                "edited": edited.as_ref().map(|old| object! { "originalText": old.text, "originalTs": old.ts }),
            },
            Body::Assistant { text, attachments, notice_level, notice_action } => event! {
                "assistant",
                "text": text,
                "attachments": attachments,
                "noticeLevel": notice_level,
                "noticeAction": notice_action,
            },
            Body::Tool { name, summary, full_input, result } => event! {
                "tool",
                "toolName": name,
                "toolInput": summary,
                "debug": (full_input.exists() || result.is_some()).then_some(object! {
                    "toolInput": full_input,
                    "toolResult": result.map(|it| object! { "content": it.content, "isError": it.is_error }),
                }),
            },
            Body::Interaction(interaction) => event! {
                "interaction",
                "id": interaction.id,
                "kind": interaction.kind,
                "subtype": interaction.subtype,
                "status": interaction.status,
                "text": interaction.text,
                "payload": interaction.payload,
                "result": interaction.result,
                "resolvedVia": interaction.resolved_via,
                "resolvedAt": interaction.resolved_at,
            },
        }
    }
}
