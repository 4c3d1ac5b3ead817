//! Updates as the chunks of the AI SDK's UI message stream. Each turn is one assistant message.
//!
//! `chat.rs` decides what starts and ends when. This only encodes each of its events, with the `Effect` that a stream
//! needs in order to resume in the middle of a message.

use super::chat::ChatEvent;
use super::emit::{Effect, Emitter, Scope};
use super::update::{Update, string_or_empty};
use crate::json::object;
use crate::model::{self, Ending, Voice};

pub const REWOUND: &str = r#"{"type":"error","errorText":"The conversation was rewound. Load it again."}"#;

pub fn render(update: Update<'_>, out: &mut Emitter) {
    out.emit_chat(update, write);
}

fn write(event: ChatEvent<'_>, out: &mut Emitter) {
    macro_rules! chunk {
        ($effect:expr, $type:expr $(, $key:literal: $value:expr)*) => {
            out.push_as($effect, |_| object! { "type": $type $(, $key: $value)* })
        };
    }
    let by_voice = |voice, text, reasoning| if voice == Voice::Text { text } else { reasoning };
    match event {
        ChatEvent::TurnStart(id) => chunk!(Effect::Opens(Scope::Turn), "start", "messageId": id),
        ChatEvent::TurnEnd(_, ending) => {
            if let Ending::Error(message) = *ending {
                chunk!(Effect::None, "error", "errorText": string_or_empty(message));
            }
            chunk!(Effect::Closes(Scope::Turn), "finish", "finishReason": finish_reason(ending));
        }
        ChatEvent::StepStart => chunk!(Effect::None, "start-step"),
        ChatEvent::StepEnd => chunk!(Effect::None, "finish-step"),
        ChatEvent::Start(voice, id) => {
            chunk!(Effect::Opens(Scope::Part(voice)), by_voice(voice, "text-start", "reasoning-start"), "id": id);
        }
        ChatEvent::Delta(voice, id, text) => chunk!(
            Effect::Delta(voice, "delta"), by_voice(voice, "text-delta", "reasoning-delta"), "id": id, "delta": text
        ),
        ChatEvent::End(voice, id) => {
            chunk!(Effect::Closes(Scope::Part(voice)), by_voice(voice, "text-end", "reasoning-end"), "id": id);
        }
        // Version 6 of the protocol cannot take text back, so the part is marked for the page to hide.
        ChatEvent::Withdrawn(id) => chunk!(
            Effect::Withdraws, "text-end", "id": id,
            "providerMetadata": object! { "sidelog": object! { "withdrawn": true } }
        ),
        ChatEvent::Call { call, title, .. } => chunk!(
            Effect::Opens(Scope::call(call)), "tool-input-available", "toolCallId": call.id, "toolName": call.name,
            "input": call.input(), "title": model::headline(call, title)
        ),
        ChatEvent::Result(_, outcome) if outcome.ok => chunk!(
            Effect::Closes(Scope::call(outcome.call)), "tool-output-available", "toolCallId": outcome.call.id,
            "output": outcome.output(), "toolMetadata": outcome.diff().map(|diff| object! { "diff": diff })
        ),
        ChatEvent::Result(_, outcome) => chunk!(
            Effect::Closes(Scope::call(outcome.call)), "tool-output-error", "toolCallId": outcome.call.id,
            "errorText": outcome.output()
        ),
        // The user's words are no part of the assistant's message, and a transient chunk is not added to it.
        ChatEvent::Aside(name, data) => {
            chunk!(Effect::None, format!("data-{name}"), "data": data, "transient": (name == "user").then_some(true));
        }
    }
}

fn finish_reason(ending: &Ending<'_>) -> &'static str {
    match ending {
        Ending::Completed => "stop",
        Ending::Error(_) => "error",
        Ending::MaxTokens => "length",
        Ending::Blocked => "content-filter",
        Ending::Interrupted | Ending::Cancelled | Ending::Other(_) => "other",
    }
}
