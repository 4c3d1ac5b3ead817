//! Updates as AG-UI's events. Each turn is one run.
//!
//! `chat.rs` decides what starts and ends when. This only encodes each of its events, with the `Effect` that a stream
//! needs in order to resume in the middle of a run.

use super::chat::ChatEvent;
use super::emit::{Effect, Emitter, Scope};
use super::update::{Update, string_or_empty};
use crate::json::{Json, object};
use crate::model::{self, Ending, Voice};

/// The `threadId` of every run. The session's id cannot serve: a Claude Code log may change it as it grows, and items
/// must not change.
const THREAD: &str = "log";

pub const REWOUND: &str = r#"{"type":"RUN_ERROR","message":"The conversation was rewound. Load it again."}"#;

pub fn render(update: Update<'_>, out: &mut Emitter) {
    out.emit_chat(update, write);
}

fn write(event: ChatEvent<'_>, out: &mut Emitter) {
    use Effect::{Closes, Delta, Opens};
    const TEXT: Scope = Scope::Part(Voice::Text);
    const REASONING: Scope = Scope::Part(Voice::Reasoning);
    macro_rules! event {
        ($effect:expr, $type:literal $(, $key:literal: $value:expr)*) => {
            out.push_as($effect, |_| object! { "type": $type $(, $key: $value)* })
        };
    }
    match event {
        ChatEvent::TurnStart(id) => {
            event!(Opens(Scope::Turn), "RUN_STARTED", "threadId": THREAD, "runId": id);
        }
        ChatEvent::TurnEnd(_, &Ending::Error(message)) => {
            event!(Closes(Scope::Turn), "RUN_ERROR", "message": string_or_empty(message));
        }
        ChatEvent::TurnEnd(id, ending) => {
            let was_cut = matches!(ending, Ending::Interrupted | Ending::Cancelled);
            let outcome = was_cut.then_some(object! { "type": "cancelled" });
            event!(Closes(Scope::Turn), "RUN_FINISHED", "threadId": THREAD, "runId": id, "outcome": outcome);
        }
        // AG-UI's steps are the named stages of a workflow, which a model's requests are not.
        ChatEvent::StepStart | ChatEvent::StepEnd => {}
        ChatEvent::Start(Voice::Text, id) => {
            event!(Opens(TEXT), "TEXT_MESSAGE_START", "messageId": id, "role": "assistant");
        }
        ChatEvent::Delta(Voice::Text, id, text) => {
            event!(Delta(Voice::Text, "delta"), "TEXT_MESSAGE_CONTENT", "messageId": id, "delta": text);
        }
        ChatEvent::End(Voice::Text, id) => event!(Closes(TEXT), "TEXT_MESSAGE_END", "messageId": id),
        // An activity takes the place of the message that has its id.
        ChatEvent::Withdrawn(id) => {
            event!(Closes(TEXT), "TEXT_MESSAGE_END", "messageId": id);
            event!(
                Effect::Withdraws, "ACTIVITY_SNAPSHOT", "messageId": id, "activityType": "withdrawn",
                "content": Json::EMPTY_OBJECT, "replace": true
            );
        }
        ChatEvent::Start(Voice::Reasoning, id) => {
            event!(Opens(Scope::ReasoningPhase), "REASONING_START", "messageId": id);
            event!(Opens(REASONING), "REASONING_MESSAGE_START", "messageId": id, "role": "reasoning");
        }
        ChatEvent::Delta(Voice::Reasoning, id, text) => {
            event!(Delta(Voice::Reasoning, "delta"), "REASONING_MESSAGE_CONTENT", "messageId": id, "delta": text);
        }
        ChatEvent::End(Voice::Reasoning, id) => {
            event!(Closes(REASONING), "REASONING_MESSAGE_END", "messageId": id);
            event!(Closes(Scope::ReasoningPhase), "REASONING_END", "messageId": id);
        }
        // All three events open the call's scope, so that a client that joins before the result is sent all of them
        // again.
        ChatEvent::Call { call, title, message } => {
            event!(
                Opens(Scope::call(call)), "TOOL_CALL_START", "toolCallId": call.id, "toolCallName": call.name,
                "parentMessageId": message,
                "metadata": model::headline(call, title).map(|headline| object! { "headline": headline })
            );
            event!(Opens(Scope::call(call)), "TOOL_CALL_ARGS", "toolCallId": call.id, "delta": call.arguments_string());
            event!(Opens(Scope::call(call)), "TOOL_CALL_END", "toolCallId": call.id);
        }
        ChatEvent::Result(id, outcome) => event!(
            Closes(Scope::call(outcome.call)), "TOOL_CALL_RESULT", "messageId": id, "toolCallId": outcome.call.id,
            "content": outcome.output(), "role": "tool", "metadata": object! { "ok": outcome.ok, "diff": outcome.diff() }
        ),
        ChatEvent::Aside(name, value) => event!(Effect::None, "CUSTOM", "name": name, "value": value),
    }
}
