//! Refusing what no repair could make into a request for the provider that was named.

use std::mem;

use super::dialect::Dialect;
use super::dialects::{DIALECTS, choices};
use super::frameworks;
use super::profile::Profile;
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
        let message = Message { index, role: dialect.role(&node), origin: Origin::Given, node };
        let checked = match frameworks::refuse_message(&message.node) {
            Some(refusal) => Err(refusal),
            None if is_answered => Ok(()),
            None => check_message(dialect, "request", &message).and_then(|()| check_shape(dialect, &message.node)),
        };
        checked.map_err(|error| error.within(format_args!("{list}[{index}]")))?;
        messages.push(message);
    }
    let profile = profile.unwrap_or_else(|| Profile::of_model(&body.get("model").str()));
    Ok(Request { is_answered, ..Request::new(body, messages, profile) })
}

/// Refuses a message of a `what`, a request or a stream, if it is plainly another provider's.
pub fn check_message(dialect: &'static dyn Dialect, what: &str, message: &Message<'_>) -> Result<()> {
    refuse_foreign(dialect, what, |other| {
        if message.role == Role::Unknown && other.vocabulary().role(&message.node) != Role::Unknown {
            return Some(format!("the role `{}`", message.node.get("role").str()));
        }
        other.sign_in_message(&message.node).map(String::from)
    })
}

/// Refuses a payload that the dialect did not understand, if it is plainly someone else's.
pub fn check_payload(dialect: &'static dyn Dialect, payload: Json<'_>) -> Result<()> {
    if payload.is_string() {
        return Err(ErrorKind::BadInput.because("it is a string; pass the JSON after each `data:` as an object"));
    }
    refuse_foreign(dialect, "stream", |other| other.sign_in_payload(payload).map(String::from))?;
    frameworks::refuse_payload(payload).map_or(Ok(()), Err)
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
