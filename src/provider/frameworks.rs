//! The messages and events of frameworks, which look enough like a provider's to be passed by mistake.

use super::tree::Node;
use crate::error::{Error, ErrorKind, Reason};
use crate::json::Json;

const AI_SDK: &str = "the AI SDK";
const LANGCHAIN: &str = "LangChain";

/// The error for a message that is plainly a framework's.
pub fn refuse_message(message: &Node<'_>) -> Option<Error> {
    let is_ui_part = |part: &Node| {
        let kind = part.get("type").str();
        matches!(&*kind, "text" | "reasoning" | "file" | "step-start" | "dynamic-tool") || kind.starts_with("tool-")
    };
    // Beside text in `content`, or under a role that the AI SDK lacks, `parts` is just an unknown member.
    let has_ui_parts = || {
        message.get("parts").items().iter().any(is_ui_part)
            && !message.get("content").has_text()
            && ["user", "assistant", "system"].iter().any(|role| message.get("role").is(role))
    };
    let is_model_message = |block: &Node| block.get("toolCallId").exists() && block.get("toolName").exists();
    if !message.get("role").exists() {
        let [kind, lc, kwargs] = ["type", "lc", "additional_kwargs"].map(|key| message.get(key).json());
        is_langchain(kind, lc.or(kwargs)).then(|| refusal("a message", LANGCHAIN))
    } else if has_ui_parts() || message.get("toolInvocations").exists() {
        Some(refusal("a UIMessage", AI_SDK))
    } else {
        message.get("content").items().iter().any(is_model_message).then(|| refusal("a ModelMessage", AI_SDK))
    }
}

/// The error for a stream's payload that is plainly a framework's.
pub fn refuse_payload(payload: Json<'_>) -> Option<Error> {
    let [kind, lc, kwargs, event] = payload.pick(["type", "lc", "additional_kwargs", "event"]);
    let name = kind.str().unwrap_or_default();
    let is_ai_sdk = matches!(&*name, "start" | "start-step" | "finish-step" | "finish" | "tool-call" | "tool-result")
        || ["text-", "reasoning-", "tool-input-", "tool-output-"].iter().any(|family| name.starts_with(family));
    if is_ai_sdk {
        return Some(refusal("a stream part", AI_SDK));
    }
    let is_event = event.str().is_some_and(|event| event.starts_with("on_"));
    (is_event || is_langchain(kind, lc.or(kwargs))).then(|| refusal("a chunk", LANGCHAIN))
}

fn is_langchain(kind: Json<'_>, marker: Json<'_>) -> bool {
    marker.exists() || ["human", "ai", "AIMessageChunk"].iter().any(|name| kind.is(name))
}

fn refusal(what: &str, framework: &str) -> Error {
    let advice = "pass the request and the stream that it exchanges with the provider over HTTP";
    ErrorKind::BadInput
        .because(format_args!("this looks like {what} of {framework}, not a provider's; {advice}"))
        .with_reason(Reason::FrameworkInput)
}
