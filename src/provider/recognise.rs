//! Refusing what no repair could make into a request for the provider that was named.

use std::borrow::Cow;
use std::mem;

use super::dialect::Dialect;
use super::dialects::{DIALECTS, choices, named};
use super::request::{Message, Request};
use super::tree::{Arguments, Node};
use crate::error::{Error, ErrorKind, Reason, Result};
use crate::json::Json;

/// A dialect, and what gave it away.
type Sign = (&'static dyn Dialect, &'static str);

/// A call's `provider`, and its `request` as one for that provider.
pub fn read_arguments<'a>(args: &mut Arguments<'a>) -> Result<(&'static dyn Dialect, Request<'a>)> {
    let dialect = named(&args.required::<Cow<str>>("provider")?)?;
    Ok((dialect, read_request(dialect, args.request()?)?))
}

pub fn read_request<'a>(dialect: &dyn Dialect, mut body: Node<'a>) -> Result<Request<'a>> {
    if !body.get("messages").is_array() {
        let error = body.get("messages").json().mismatch("messages", "an array");
        return Err(ErrorKind::BadInput.because(format_args!("{error}. Accepted is a request body for {}", choices())));
    }
    if let Some((other, sign)) = foreign(dialect, |other| other.sign_in_body(&body)) {
        return Err(mistaken(dialect, other, "request", sign));
    }
    let nodes = mem::take(body.take("messages").edit_items());
    let mut messages = Vec::with_capacity(nodes.len());
    for (index, node) in nodes.into_iter().enumerate() {
        if let Some((other, sign)) = foreign(dialect, |other| other.sign_in_message(&node)) {
            return Err(mistaken(dialect, other, "request", &format!("{sign} in messages[{index}]")));
        }
        check_shape(dialect, &node).map_err(|error| error.within(format_args!("messages[{index}]")))?;
        messages.push(Message::new(index, node));
    }
    Ok(Request::new(body, messages))
}

/// The first payload that is plainly some dialect's decides.
pub fn check_payloads(dialect: &dyn Dialect, payloads: &[Json<'_>]) -> Result<()> {
    let sender = |payload: &Json| DIALECTS.into_iter().find_map(|it| Some((it, it.sign_in_payload(*payload)?)));
    match payloads.iter().find_map(sender) {
        Some((other, sign)) if other.name() != dialect.name() => Err(mistaken(dialect, other, "stream", sign)),
        _ => Ok(()),
    }
}

pub fn check_answer(dialect: &dyn Dialect, message: &Node<'_>) -> Result<()> {
    let sign = foreign(dialect, |other| other.sign_in_message(message));
    sign.map_or(Ok(()), |(other, sign)| Err(mistaken(dialect, other, "stream", sign)))
}

fn foreign(dialect: &dyn Dialect, sign: impl Fn(&dyn Dialect) -> Option<&'static str>) -> Option<Sign> {
    DIALECTS.into_iter().filter(|other| other.name() != dialect.name()).find_map(|other| Some((other, sign(other)?)))
}

fn mistaken(named: &dyn Dialect, other: &dyn Dialect, what: &str, sign: &str) -> Error {
    let (named, other) = (named.name(), other.name());
    let why = format!("this is an {other} {what}, not an {named} one: it has {sign}. `provider` may be {}", choices());
    ErrorKind::BadInput.because(why).with_reason(Reason::WrongProvider)
}

fn check_shape(dialect: &dyn Dialect, message: &Node<'_>) -> Result<()> {
    let (role, content) = (message.get("role"), message.get("content"));
    if !message.is_object() {
        return Err(message.json().mismatch("message", "an object"));
    }
    if !dialect.roles().iter().any(|name| role.is(name)) {
        return Err(role.json().mismatch("role", &format!("one of {}", dialect.roles().join(", "))));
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
