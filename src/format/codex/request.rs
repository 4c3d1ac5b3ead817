//! Codex's last request. It sends every item of its context each time, nearly as its rollout has them.
//!
//! A request is the rollout's items since the last compaction, less any that were rolled back. A fork's history is read
//! from the rollout that `history_base` names. A call that a kill left open gets Codex's own `aborted` output.
//!
//! | Cannot be exact | Result |
//! | --- | --- |
//! | `parallel_tool_calls`, `text`, and `reasoning` unless the user chose an effort | Not logged; the server's defaults apply |
//! | Models such as `gpt-5.5`, whose tools are not logged | No tools, so no cache. The base instructions have one line more than Codex sends. Every later item is exact |
//! | A summary that OpenAI encrypted | Goes only to `openai-responses` |
//! | A compaction by an early release, or a `history_base` whose file is gone | From the events |

use std::collections::HashSet;

use uuid::{Uuid, uuid};

use super::line::{Block, Payload};
use super::reader::CodexReader;
use crate::json::{Json, JsonBuf, List, Record, object};
use crate::log::{LastRequest, Resolver, SentRequest, Server};

const PROVIDER: &str = "openai-responses";
/// Codex derives the id of an output that it makes up from the call's, so that every request has the same.
const ABORTED_NAMESPACE: Uuid = uuid!("90d38d3e-6a5b-4d52-bfe2-2f1e634bfac4");
const NO_TOOLS: &str = "Codex does not log this model's tool definitions, so the request has none and the agent's \
prompt cache will not hold.";
const CUT: &str = "Codex cuts a long tool output before it sends it. This request has all of it, so the agent's \
prompt cache will hold only that far.";
const UNRECORDED: &str = "the log has no record of a request up to this point";

/// As much of an item as a request needs.
struct Held<'a> {
    json: Json<'a>,
    kind: Json<'a>,
    role: Json<'a>,
    call_id: Json<'a>,
    /// Codex sends it unchanged: it has none of the members or shapes that `as_sent` mends.
    is_as_sent: bool,
}

impl<'a> Held<'a> {
    fn of(Payload { json, kind, role, call_id, origin, allocation, content, output, .. }: Payload<'a>) -> Self {
        let is_plain = |parts: List<Block>| !parts.is_object() && !parts.iter().any(|part| part.kind.is("input_image"));
        Self {
            json,
            kind,
            role,
            call_id,
            is_as_sent: !origin.exists() && !allocation.exists() && is_plain(content) && is_plain(output),
        }
    }
}

pub fn last_request(reader: &CodexReader, log: Resolver<'_>) -> LastRequest {
    let lost = |cause| LastRequest::lost(Some(PROVIDER), cause);
    if reader.lacks_base && reader.rollout.compactions.last().is_none_or(|&last| last < reader.items_before_gap) {
        return lost("part of its history is in another file, which was not found");
    }
    // `session_meta` has the server that the thread began on. A thread that is resumed on another logs its new
    // settings.
    let server = log.json(reader.rollout.server).or(log.json(reader.meta).get("model_provider"));
    LastRequest { server: Server::named(server, "openai"), ..rebuild(reader, log).unwrap_or_else(lost) }
}

fn rebuild(reader: &CodexReader, log: Resolver<'_>) -> Result<LastRequest, &'static str> {
    let rollout = &reader.rollout;
    let context = Some(log.json(rollout.context)).filter(|it| it.exists() && reader.meta.exists()).ok_or(UNRECORDED)?;
    let compaction = rollout.compactions.last().copied();
    let mut standing = rollout.items[compaction.unwrap_or(0)..].iter().map(|&item| Payload::of(log.json(item)));
    let compacted = compaction.and_then(|_| standing.next());
    if compacted.as_ref().is_some_and(|it| !it.history.is_array()) {
        return Err("the log does not say what its last compaction left");
    }
    // Early releases keep the state of the working tree among the items.
    let items =
        compacted.iter().flat_map(Payload::replacement).chain(standing).filter(|it| !it.kind.is("ghost_snapshot"));
    let items: Vec<_> = items.map(Held::of).collect();
    let (sent, later) = items.split_at(start_of_last_response(&items));

    let [id, session_id, instructions] = log.json(reader.meta).pick(["id", "session_id", "base_instructions"]);
    let has_tools = items.iter().any(|item| item.kind.is("additional_tools"));
    // Where the tools are items, so are the base instructions.
    let instructions = Some(instructions.get("text")).filter(|text| text.is_string() && !has_tools);
    let mut input: Vec<_> = instructions.into_iter().map(developer_message).collect();
    let answered = answered_calls(&items);
    for item in sent {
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
    let is_sealed = |item: &Held| match item.kind.unquoted() {
        Some("context_compaction") => item.json.get("encrypted_content").is_string(),
        kind => matches!(kind, Some("compaction" | "compaction_summary")),
    };
    let is_current = |index: Option<&usize>| index.is_some_and(|&index| index >= compaction.map_or(0, |at| at + 1));
    // What comes before a response was answered, whatever became of the requests after it.
    let was_rejected = later.is_empty() && is_current(rollout.errors.last());
    let missing = [(!has_tools).then_some(NO_TOOLS), is_current(rollout.cut.last()).then_some(CUT)];
    let later = later.iter().map(as_sent).collect();
    let sent = SentRequest {
        body,
        later,
        was_rejected,
        has_sealed_summary: items.iter().any(is_sealed),
        ..SentRequest::default()
    };
    Ok(LastRequest::rebuilt(PROVIDER, sent, missing.into_iter().flatten().map(String::from).collect()))
}

/// The index of the first item of the last response, or the number of items if there has been none.
fn start_of_last_response(items: &[Held<'_>]) -> usize {
    let is_by_model = |Held { kind, role, .. }: &Held| {
        role.is("assistant") || kind.is("reasoning") || kind.unquoted().is_some_and(|kind| kind.ends_with("_call"))
    };
    let Some(last) = items.iter().rposition(is_by_model) else { return items.len() };
    items[..last].iter().rposition(|item| !is_by_model(item)).map_or(0, |before| before + 1)
}

fn answered_calls<'a>(items: &[Held<'a>]) -> HashSet<&'a str> {
    let items = items.iter().map(|item| [item.kind, item.call_id]);
    let outputs = items.filter(|[kind, _]| kind.unquoted().is_some_and(|kind| kind.ends_with("_output")));
    outputs.filter_map(|[_, call_id]| call_id.unquoted()).collect()
}

/// What Codex puts after a call that was never answered, because Codex itself was killed.
fn aborted_output(item: &Held<'_>, answered: &HashSet<&str>) -> Option<JsonBuf> {
    let call_id = item.call_id;
    let (kind, prefix) =
        output_of(item.kind).filter(|_| call_id.unquoted().is_some_and(|id| !answered.contains(id)))?;
    let derived = |id| format!("{prefix}_{}", Uuid::new_v5(&ABORTED_NAMESPACE, format!("{prefix}:{id}").as_bytes()));
    Some(JsonBuf::of(
        object! { "type": kind, "id": item.json.get("id").str().map(derived), "call_id": call_id, "output": "aborted" },
    ))
}

/// The item as Codex sends it: without the rollout's own members, and without an image's `detail`.
fn as_sent(item: &Held<'_>) -> JsonBuf {
    if item.is_as_sent {
        return item.json.to_buf();
    }
    let [content, output] = item.json.pick(["content", "output"]).map(without_image_detail);
    item.json.with(&[
        ("internal_chat_message_metadata_passthrough", &Json::ABSENT),
        ("id_allocation", &Json::ABSENT),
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

/// The type of the item that answers a call of the type `kind`, and the prefix of its id.
pub fn output_of(kind: Json<'_>) -> Option<(&'static str, &'static str)> {
    match kind.unquoted()? {
        "function_call" | "local_shell_call" => Some(("function_call_output", "fco")),
        "custom_tool_call" => Some(("custom_tool_call_output", "ctco")),
        _ => None,
    }
}
