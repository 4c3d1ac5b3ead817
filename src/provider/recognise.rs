//! Refusing what no repair could make into a request for the provider that was named.

use super::{ACCEPTED, Node, Provider};
use crate::error::{Error, ErrorKind, Reason, Result};

pub fn check_body(provider: Provider, body: &Node<'_>) -> Result<()> {
    let messages = body.get("messages");
    if !messages.is_array() {
        let error = messages.json().mismatch("messages", "an array");
        return Err(ErrorKind::BadInput.because(format_args!("{error}. Accepted is a request body for {ACCEPTED}")));
    }
    foreign_member(provider, body).map_or(Ok(()), |sign| Err(for_the_other(provider, "request", sign)))
}

pub fn check_message(provider: Provider, index: usize, message: &Node<'_>) -> Result<()> {
    if let Some(sign) = foreign_part(provider, message) {
        return Err(for_the_other(provider, "request", &format!("{sign} in messages[{index}]")));
    }
    check_shape(provider, message).map_err(|error| error.within(format_args!("messages[{index}]")))
}

/// The error for a request or a stream that shows a `sign` of the other provider.
pub fn for_the_other(provider: Provider, what: &str, sign: &str) -> Error {
    let (named, other) = (provider.name(), provider.other().name());
    ErrorKind::BadInput
        .because(format_args!(
            "this is an {other} {what}, not an {named} one: it has {sign}. `provider` may be {ACCEPTED}"
        ))
        .with_reason(Reason::WrongProvider)
}

fn foreign_member(provider: Provider, body: &Node<'_>) -> Option<&'static str> {
    let has = |key| !body.get(key).is_nullish();
    let a_tool_has = |key| body.get("tools").items().iter().any(|tool| tool.get(key).exists());
    match provider {
        Provider::OpenAi if has("system") => Some("a top-level `system`"),
        Provider::OpenAi if a_tool_has("input_schema") => Some("a tool with `input_schema`"),
        Provider::Anthropic if has("max_completion_tokens") => Some("`max_completion_tokens`"),
        Provider::Anthropic if a_tool_has("function") => Some("a tool with `function`"),
        _ => None,
    }
}

pub fn foreign_part(provider: Provider, message: &Node<'_>) -> Option<&'static str> {
    let mut blocks = message.get("content").items().iter();
    match provider {
        Provider::OpenAi => blocks.find_map(|block| match &*block.get("type").str() {
            "tool_use" => Some("a `tool_use` block"),
            "tool_result" => Some("a `tool_result` block"),
            "redacted_thinking" => Some("a `redacted_thinking` block"),
            "thinking" if block.get("signature").exists() => Some("a signed `thinking` block"),
            "image" if block.get("source").exists() => Some("an `image` block"),
            _ => None,
        }),
        Provider::Anthropic => match &*message.get("role").str() {
            "tool" => Some("the role `tool`"),
            "developer" => Some("the role `developer`"),
            _ if !message.get("tool_calls").items().is_empty() => Some("`tool_calls`"),
            _ => blocks.any(|block| block.has_type("image_url")).then_some("an `image_url` part"),
        },
    }
}

fn check_shape(provider: Provider, message: &Node<'_>) -> Result<()> {
    let roles: &[&str] = match provider {
        Provider::OpenAi => &["user", "assistant", "tool", "system", "developer", "function"],
        Provider::Anthropic => &["user", "assistant", "system"],
    };
    let (role, content) = (message.get("role"), message.get("content"));
    if !message.is_object() {
        return Err(message.json().mismatch("message", "an object"));
    }
    if !roles.iter().any(|name| role.is(name)) {
        return Err(role.json().mismatch("role", &format!("one of {}", roles.join(", "))));
    }
    if !content.json().is_string() {
        check_list("content", content, "a string or an array")?;
    }
    check_list("tool_calls", message.get("tool_calls"), "an array")
}

fn check_list(name: &str, list: &Node<'_>, expected: &str) -> Result<()> {
    if !list.is_array() && !list.is_nullish() {
        return Err(list.json().mismatch(name, expected));
    }
    let stray = list.items().iter().enumerate().find(|(_, item)| !item.is_object());
    stray.map_or(Ok(()), |(nth, item)| Err(item.json().mismatch(&format!("{name}[{nth}]"), "an object")))
}
