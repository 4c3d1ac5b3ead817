//! The shapes that early version 0 hosts wrote, brought up to date as the host does when it loads them.

use crate::json::{Json, JsonBuf, object};
use crate::log::{Draft, LineRow};
use crate::model::Kind;

const GONE: &Json<'static> = &Json::ABSENT;

/// The event in its current shape, or `None` if it has that already.
///
/// A message takes its id from the header or from an earlier event. Any number of short lines can lead to the same long
/// one, so its length is added to `consulted`, to be held against the limit on a log's growth.
pub fn early_shape(row: LineRow<'_>, log: &Draft<'_>, consulted: &mut usize) -> Option<JsonBuf> {
    let (event, [kind, _, data, _]) = (row.json, row.fields);
    let data = match Kind::of(kind) {
        Kind::TurnStart if data.has("trigger") => data.with(&[("trigger", GONE)]),
        Kind::TurnEnd => data.with(&[("reason", &turn_end_reason(data.get("reason"))?)]),
        Kind::UserMessage if !data.has("id") && !data.has("role") => user_message(data, || new_id(log, consulted))?,
        Kind::AssistantMessage if !data.has("message") => assistant_message(data, || new_id(log, consulted))?,
        Kind::ToolResult if !data.has("message") => {
            tool_result(data, || replaced_id(event, log, consulted).unwrap_or_else(|| new_id(log, consulted)))?
        }
        Kind::Other if kind.is("steering/message") => return steering(event, data, || new_id(log, consulted)),
        _ => return None,
    };
    Some(event.with(&[("data", &data)]))
}

fn user_message(data: Json<'_>, id: impl FnOnce() -> JsonBuf) -> Option<JsonBuf> {
    (data.has("content") && data.has("source")).then(|| data.with(&[("turn", GONE), ("id", &id()), ("role", &"user")]))
}

fn assistant_message(data: Json<'_>, id: impl FnOnce() -> JsonBuf) -> Option<JsonBuf> {
    let [content, provenance] = data.pick(["content", "provenance"]);
    let id = (content.exists() && provenance.exists()).then(id)?;
    let source = provenance.with(&[("kind", &"model")]);
    let message = object! { "id": id, "role": "assistant", "content": content, "source": source };
    Some(data.with(&[("content", GONE), ("provenance", GONE), ("message", &message)]))
}

fn tool_result(data: Json<'_>, id: impl FnOnce() -> JsonBuf) -> Option<JsonBuf> {
    let [call, content, failed] = data.pick(["callId", "content", "isError"]);
    let id = (call.exists() && content.exists()).then(id)?;
    let wrapper = object! { "type": "tool-result", "toolCallId": call, "content": content, "isError": failed };
    let source = object! { "kind": "tool", "callId": call };
    let message = object! { "id": id, "role": "user", "content": [wrapper], "source": source };
    Some(data.with(&[("callId", GONE), ("content", GONE), ("isError", GONE), ("message", &message)]))
}

fn new_id(log: &Draft<'_>, consulted: &mut usize) -> JsonBuf {
    *consulted += log.header().raw().len();
    let session = log.header().get("id").str().unwrap_or_default();
    JsonBuf::of(format!("legacy-message:{session}:{}", log.events().len()))
}

/// A result that replaces another keeps that one's message id.
fn replaced_id(event: Json<'_>, log: &Draft<'_>, consulted: &mut usize) -> Option<JsonBuf> {
    let seq: usize = event.get("surfaceOp").get("start").count()?.try_into().ok()?;
    let replaced = log.events().until(seq.saturating_add(1)).select(seq, |kind| kind == Kind::ToolResult).next()?;
    *consulted += replaced.text().json().raw().len();
    Some(replaced.dsh_data().get("message").get("id")).filter(|id| id.exists()).map(Json::to_buf)
}

fn steering(event: Json<'_>, data: Json<'_>, id: impl FnOnce() -> JsonBuf) -> Option<JsonBuf> {
    let message = if data.has("message") { data.get("message").to_buf() } else { user_message(data, id)? };
    Some(event.with(&[("type", &Kind::UserMessage.name()), ("data", &message)]))
}

fn turn_end_reason(reason: Json<'_>) -> Option<JsonBuf> {
    let aborted = |cause| JsonBuf::of(object! { "kind": "aborted", "reason": object! { "kind": cause } });
    match &*reason.get("kind").str()? {
        "aborted" if !reason.has("reason") => Some(aborted("legacy")),
        "disposed" => Some(aborted("disposed")),
        "error" if reason.has("step") && !reason.has("error") => {
            let [failure, message, code] = reason.pick(["failure", "message", "code"]);
            let bare = JsonBuf::of(object! { "message": message, "code": code.or(Json::trusted(r#""UNKNOWN""#)) });
            Some(JsonBuf::of(object! { "kind": "error", "error": failure.or(bare.json()) }))
        }
        _ => None,
    }
}
