//! Codex's last request. It sends every item of its context each time, nearly as its rollout has them.

use std::collections::HashSet;

use uuid::{Uuid, uuid};

use super::history::{History, output_of};
use crate::json::{Json, JsonBuf, object};
use crate::log::{LastRequest, Line, SentRequest, Server};

const PROVIDER: &str = "openai-responses";
/// Codex derives the id of an output that it makes up from the call's, so that every request has the same.
const ABORTED_NAMESPACE: Uuid = uuid!("90d38d3e-6a5b-4d52-bfe2-2f1e634bfac4");
const NO_TOOLS: &str = "Codex does not log this model's tool definitions, so the request has none and the agent's \
prompt cache will not hold.";

pub fn last_request(lines: Vec<Line<'_>>) -> LastRequest {
    let lost = |cause| LastRequest::lost(Some(PROVIDER), cause);
    History::read(lines)
        .map_or_else(lost, |history| LastRequest { server: server(&history), ..rebuild(&history).unwrap_or_else(lost) })
}

/// `session_meta` has the server that the thread began on. A thread that is resumed on another logs its new settings.
fn server(history: &History<'_>) -> Option<Server> {
    let events = history.lines.iter().rev().filter(|line| line.kind == "event_msg");
    let applied =
        events.map(|line| line.payload.get("thread_settings").get("model_provider_id")).find(|it| it.exists());
    Server::named(applied.unwrap_or(history.meta.get("model_provider")), "openai")
}

fn rebuild(history: &History<'_>) -> Result<LastRequest, &'static str> {
    let context = history.last_payload("turn_context").ok_or("the log has no record of a request up to this point")?;
    let mut items = history.items().ok_or("the log does not say what its last compaction left")?;
    // Early releases keep the state of the working tree among the items.
    items.retain(|item| !item.get("type").is("ghost_snapshot"));
    let (sent, later) = items.split_at(start_of_last_response(&items));

    let [id, session_id, instructions] = history.meta.pick(["id", "session_id", "base_instructions"]);
    let has_tools = items.iter().any(|item| item.get("type").is("additional_tools"));
    // Where the tools are items, so are the base instructions.
    let instructions = Some(instructions.get("text")).filter(|text| text.is_string() && !has_tools);
    let mut input: Vec<_> = instructions.into_iter().map(developer_message).collect();
    let answered = answered_calls(&items);
    for &item in sent {
        input.push(as_sent(item));
        input.extend(aborted_output(item, &answered));
    }

    let [model, effort] = context.pick(["model", "effort"]);
    let body = JsonBuf::of(object! {
        "model": model,
        "input": input,
        "reasoning": effort.is_string().then_some(object! { "effort": effort }),
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": session_id.or(id),
    });
    let is_sealed = |item: &Json| matches!(item.get("type").unquoted(), Some("compaction" | "compaction_summary"));
    let later = later.iter().copied().map(as_sent).collect();
    let sent = SentRequest { body, later, has_sealed_summary: items.iter().any(is_sealed), ..SentRequest::default() };
    Ok(LastRequest::rebuilt(PROVIDER, sent, if has_tools { Vec::new() } else { vec![NO_TOOLS.into()] }))
}

/// The index of the first item of the last response, or the number of items if there has been none.
fn start_of_last_response(items: &[Json<'_>]) -> usize {
    let is_by_model = |item: &Json| {
        let [kind, role] = item.pick(["type", "role"]);
        role.is("assistant") || kind.is("reasoning") || kind.unquoted().is_some_and(|kind| kind.ends_with("_call"))
    };
    let Some(last) = items.iter().rposition(is_by_model) else { return items.len() };
    items[..last].iter().rposition(|item| !is_by_model(item)).map_or(0, |before| before + 1)
}

fn answered_calls<'a>(items: &[Json<'a>]) -> HashSet<&'a str> {
    let items = items.iter().map(|item| item.pick(["type", "call_id"]));
    let outputs = items.filter(|[kind, _]| kind.unquoted().is_some_and(|kind| kind.ends_with("_output")));
    outputs.filter_map(|[_, call_id]| call_id.unquoted()).collect()
}

/// What Codex puts after a call that was never answered, because Codex itself was killed.
fn aborted_output(item: Json<'_>, answered: &HashSet<&str>) -> Option<JsonBuf> {
    let [kind, id, call_id] = item.pick(["type", "id", "call_id"]);
    let (kind, prefix) = output_of(kind).filter(|_| call_id.unquoted().is_some_and(|id| !answered.contains(id)))?;
    let derived = |id| format!("{prefix}_{}", Uuid::new_v5(&ABORTED_NAMESPACE, format!("{prefix}:{id}").as_bytes()));
    Some(JsonBuf::of(object! { "type": kind, "id": id.str().map(derived), "call_id": call_id, "output": "aborted" }))
}

fn as_sent(item: Json<'_>) -> JsonBuf {
    let [content, output] = item.pick(["content", "output"]).map(without_image_detail);
    item.with(&[
        ("internal_chat_message_metadata_passthrough", &Json::ABSENT),
        ("content", &content),
        ("output", &output),
    ])
}

fn without_image_detail(parts: Json<'_>) -> JsonBuf {
    let as_sent = |part: Json| match part.get("type").is("input_image") {
        true => part.with(&[("detail", &Json::ABSENT)]),
        false => part.to_buf(),
    };
    match parts {
        _ if parts.is_array() => JsonBuf::of(parts.items().into_iter().map(as_sent).collect::<Vec<_>>()),
        // A rollout may have one part on its own, where the API takes only a string or a list.
        _ if parts.has("type") => JsonBuf::of([as_sent(parts)]),
        _ => parts.to_buf(),
    }
}

fn developer_message(text: Json<'_>) -> JsonBuf {
    let content = [object! { "type": "input_text", "text": text }];
    JsonBuf::of(object! { "type": "message", "role": "developer", "content": content })
}
