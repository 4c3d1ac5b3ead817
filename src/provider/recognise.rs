//! Refusing what no repair could make into a request for the provider that was named: another provider's
//! request or stream, that of an API which has no dialect, or the messages and events of a framework. All look enough
//! like one to be passed by mistake.

use std::mem;

use super::dialect::Dialect;
use super::dialects::{DIALECTS, choices};
use super::profile::Profile;
use super::report::Report;
use super::request::{Message, Origin, Request, Role};
use super::tree::Node;
use crate::error::{Error, ErrorKind, Reason, Result};
use crate::json::Json;

/// Reads `body` as a request. If a server of this dialect has answered it, whatever it holds is of this dialect.
pub fn read_request<'a>(
    dialect: &'static dyn Dialect,
    mut body: Node<'a>,
    profile: Option<&'static Profile>,
    is_answered: bool,
) -> Result<Request<'a>> {
    let list = dialect.vocabulary().list;
    if let Some((api, sign)) = other_api(&body, is_answered) {
        return Err(unsupported_api("request", api, sign));
    }
    dialect.expand(&mut body);
    if !body.get(list).is_array() {
        return Err(no_conversation(dialect, &body));
    }
    if !is_answered {
        refuse_foreign(dialect, "request", |other| other.sign_in_body(&body).map(String::from))?;
    }
    let nodes = mem::take(body.take(list).edit_items());
    let mut messages = Vec::with_capacity(nodes.len());
    for (index, node) in nodes.into_iter().enumerate() {
        let role = dialect.role(&node);
        let checked = match refuse_framework_message(&node) {
            Some(refusal) => Err(refusal),
            None if is_answered => Ok(()),
            None => check_message(dialect, "request", role, &node).and_then(|()| check_shape(dialect, &node)),
        };
        checked.map_err(|error| error.within(format_args!("{list}[{index}]")))?;
        messages.push(Message { index, role, origin: Origin::Given, node });
    }
    Ok(Request {
        profile: profile.unwrap_or_else(|| Profile::of_model(&body.get("model").str())),
        body,
        is_answered,
        answered: Vec::new(),
        messages,
        report: Report::default(),
        waiting: None,
        calls_as_text: false,
        base: Json::ABSENT,
        has_own_limit: false,
    })
}

/// Refuses a message of a `what`, a request or a stream, if it is plainly another provider's.
pub fn check_message(dialect: &'static dyn Dialect, what: &str, role: Role, message: &Node<'_>) -> Result<()> {
    refuse_foreign(dialect, what, |other| {
        if role == Role::Unknown && other.vocabulary().role(message) != Role::Unknown {
            return Some(format!("the role `{}`", message.get("role").str()));
        }
        other.sign_in_message(message).map(String::from)
    })
}

/// Refuses a payload that the dialect did not understand, if it is plainly someone else's.
pub fn check_payload(dialect: &'static dyn Dialect, payload: Json<'_>) -> Result<()> {
    if payload.is_string() {
        return Err(ErrorKind::BadInput.because("it is a string; pass the JSON after each `data:` as an object"));
    }
    if let Some(event) = CONVERSE_EVENTS.into_iter().find(|event| payload.has(event)) {
        return Err(unsupported_api("stream", CONVERSE, event));
    }
    refuse_foreign(dialect, "stream", |other| other.sign_in_payload(payload).map(String::from))?;
    refuse_framework_payload(payload).map_or(Ok(()), Err)
}

fn refuse_foreign(
    dialect: &'static dyn Dialect,
    what: &str,
    sign: impl Fn(&dyn Dialect) -> Option<String>,
) -> Result<()> {
    let mut others = DIALECTS.into_iter().filter(|other| !std::ptr::eq(other.vocabulary(), dialect.vocabulary()));
    let Some((other, sign)) = others.find_map(|other| Some((other, sign(other)?))) else { return Ok(()) };
    let [named, other] = [dialect.name(), other.name()].map(|name| {
        let article = if name.starts_with(['a', 'e', 'i', 'o', 'u']) { "an" } else { "a" };
        format!("{article} {name}")
    });
    let why = format!("this is {other} {what}, not {named} one: it has {sign}. `provider` may be {}", choices());
    Err(ErrorKind::BadInput.because(why).with_reason(Reason::WrongProvider))
}

fn no_conversation(dialect: &'static dyn Dialect, body: &Node<'_>) -> Error {
    let list = dialect.vocabulary().list;
    let other_list = |other: &dyn Dialect| {
        let theirs = other.vocabulary().list;
        (theirs != list && body.get(theirs).exists()).then(|| format!("`{theirs}` in place of `{list}`"))
    };
    let by_sign =
        refuse_foreign(dialect, "request", |other| other_list(other).filter(|_| other.sign_in_body(body).is_some()));
    by_sign.and_then(|()| refuse_foreign(dialect, "request", other_list)).err().unwrap_or_else(|| {
        let error = body.get(list).json().mismatch(list, "an array");
        ErrorKind::BadInput.because(format_args!("{error}. Accepted is a request body for {}", choices()))
    })
}

/// Refuses what is not shaped like a message.
pub fn check_shape(dialect: &dyn Dialect, node: &Node<'_>) -> Result<()> {
    let key = dialect.vocabulary().content;
    if !node.is_object() {
        return Err(node.json().mismatch("message", "an object"));
    }
    if dialect.role(node) == Role::Unknown {
        // Where a reply is a list, an item needs only a type.
        let is_item = dialect.vocabulary().replies_with_list && (node.get("type").exists() || node.get("id").exists());
        return if is_item { Ok(()) } else { node.get("role").json().quoted("role").map(drop) };
    }
    if key != "content" && node.get("content").exists() {
        return Err(node.get(key).json().mismatch(key, "an array, in place of `content`"));
    }
    if !node.get(key).json().is_string() {
        check_list(key, node.get(key), "a string or an array")?;
    }
    check_list("tool_calls", node.get("tool_calls"), "an array")
}

fn check_list(name: &str, list: &Node<'_>, expected: &str) -> Result<()> {
    if !list.is_array() && !list.is_nullish() {
        return Err(list.json().mismatch(name, expected));
    }
    let stray = list.items().iter().enumerate().find(|(_, item)| !item.is_object());
    stray.map_or(Ok(()), |(nth, item)| Err(item.json().mismatch(&format!("{name}[{nth}]"), "an object")))
}

const CONVERSE: &str = "Bedrock's Converse API";
const CONVERSE_EVENTS: [&str; 4] = ["messageStart", "contentBlockStart", "contentBlockDelta", "messageStop"];

/// The API that `body` is plainly for, if that has no dialect, and the member that shows it. A server that has answered
/// may have ignored a member, so then only a call or a result counts, which no rule could pair.
fn other_api(body: &Node<'_>, is_answered: bool) -> Option<(&'static str, &'static str)> {
    let first_in = |node: &Node, keys: &[&'static str]| keys.iter().copied().find(|key| !node.get(key).is_nullish());
    let messages = body.get("messages").items();
    // The blocks of Converse have no `type`, and its model is in the URL or in `modelId`.
    let may_be_converse = !is_answered && !messages.is_empty() && !body.get("model").exists();
    let signs =
        &["toolUse", "toolResult", "reasoningContent", "cachePoint", "text"][..if may_be_converse { 5 } else { 2 }];
    let blocks = messages.iter().flat_map(|message| message.get("content").items());
    let in_block = blocks.filter(|block| !block.get("type").exists()).find_map(|block| first_in(block, signs));
    let in_body = first_in(body, &["modelId", "inferenceConfig", "toolConfig"]).filter(|_| may_be_converse);
    let has_bare_images = |it: &Node| it.get("images").json().items().iter().any(|image| image.is_string());
    match in_body.or(in_block) {
        Some(sign) => Some((CONVERSE, sign)),
        None if is_answered => None,
        None if messages.iter().any(has_bare_images) => Some(("Ollama's `/api/chat`", "images")),
        None if !messages.is_empty() => None,
        None => [("Cohere's Chat API", "chat_history"), ("Gemini's Interactions API", "previous_interaction_id")]
            .into_iter()
            .find(|(_, key)| !body.get(key).is_nullish()),
    }
}

fn unsupported_api(what: &str, api: &str, sign: &str) -> Error {
    let why =
        format!("this is a {what} of {api}, which is not supported: it has `{sign}`. `provider` may be {}", choices());
    ErrorKind::BadInput.because(why).with_reason(Reason::WrongProvider)
}

const AI_SDK: &str = "the AI SDK";
const LANGCHAIN: &str = "LangChain";

/// The error for a message that is plainly a framework's.
fn refuse_framework_message(message: &Node<'_>) -> Option<Error> {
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
fn refuse_framework_payload(payload: Json<'_>) -> Option<Error> {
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
