//! Choosing the request, and putting its body together.

use std::collections::HashMap;

use super::hashes::messages_of;
use super::later::later_messages;
use crate::format::claude_code::transcript::{Transcript, blocks_of};
use crate::json::{Json, JsonBuf};
use crate::log::{LastRequest, Line, SentRequest, Server};

const PROVIDER: &str = "anthropic";
/// The API takes no more.
const MAX_CACHE_MARKS: usize = 4;

/// A clause that says why the request cannot be had.
type Cause = &'static str;
const NO_SHAPE: Cause = "the log lacks its system prompt and tools";
const NO_BASE: Cause = "the log lacks a request that it builds on";
const NO_MESSAGE: Cause = "the log lacks one of its messages";

/// The index of each `api-request` line, by its `id`.
type Requests<'a> = HashMap<&'a str, usize>;

pub fn last_request(lines: Vec<Line<'_>>) -> LastRequest {
    let transcript = Transcript::read(lines);
    let last = match rebuild(&transcript) {
        Ok(sent) => LastRequest::rebuilt(PROVIDER, sent, Vec::new()),
        Err(cause) => LastRequest::lost(Some(PROVIDER), cause),
    };
    // Its other values include `bedrock`, `vertex`, `foundry` and, for any base URL, `customEndpoint`.
    let route = transcript.of_kind("api-request-route").next_back();
    LastRequest { server: route.and_then(|(_, line)| Server::named(line.json.get("provider"), "anthropic")), ..last }
}

/// Whether the request names a line that is not among `lines`.
pub fn lacks_lines(lines: Vec<Line<'_>>) -> bool {
    rebuild(&Transcript::read(lines)).is_err_and(|cause| [NO_SHAPE, NO_BASE, NO_MESSAGE].contains(&cause))
}

fn rebuild(transcript: &Transcript<'_>) -> Result<SentRequest, Cause> {
    let with_ids =
        transcript.of_kind("api-request").map(|(index, line)| Some((line.json.get("id").unquoted()?, index)));
    let requests: Requests = with_ids.flatten().collect();
    let (request, later) = choose(transcript, &requests)?;

    let [shape_hash, params, marks] = transcript.lines[request].json.pick(["shapeHash", "params", "cacheControl"]);
    let mut shapes = transcript.of_kind("api-request-shape").map(|(_, line)| line.json.pick(["shapeHash", "shape"]));
    let [_, shape] = shapes.rfind(|[hash, _]| *hash == shape_hash).ok_or(NO_SHAPE)?;
    let [system, tools] = shape.pick(["system", "tools"]);
    let hashes = message_hashes(transcript, &requests, request).ok_or(NO_BASE)?;
    let messages = messages_of(transcript, &hashes).ok_or(NO_MESSAGE)?;

    let mut body = params.with(&[
        ("betas", &Json::ABSENT),
        ("stream", &Json::ABSENT),
        ("system", &system),
        ("tools", &tools),
        ("messages", &messages),
    ]);
    for mark in marks.items().into_iter().take(MAX_CACHE_MARKS) {
        let [path, value] = mark.pick(["path", "value"]);
        body = marked(body.json(), &path.items(), value).ok_or("one of its cache marks has no place in it")?;
    }
    let betas: Vec<_> = params.get("betas").items().into_iter().filter_map(Json::str).collect();
    let headers = (!betas.is_empty()).then(|| ("anthropic-beta", betas.join(","))).into_iter().collect();
    Ok(SentRequest { body, later, headers, ..SentRequest::default() })
}

/// The index of the live branch's last request, and the messages that have come since.
fn choose(transcript: &Transcript<'_>, requests: &Requests<'_>) -> Result<(usize, Vec<JsonBuf>), Cause> {
    const UNRECORDED: Cause = "the log has no record of a request up to this point";
    let leaf = transcript.leaf().ok_or(UNRECORDED)?;
    if let Some(&unanswered) = requests.values().filter(|&&index| index > leaf).max() {
        return Ok((unanswered, Vec::new()));
    }

    let compaction = transcript.lines[..leaf].iter().rposition(|line| line.is_compaction);
    let mut since = Vec::new();
    for index in transcript.ancestry(leaf) {
        if Some(index) <= compaction {
            return Err("it has sent none since it compacted the conversation");
        }
        if let Some(&request) = transcript.lines[index].request_ref.and_then(|id| requests.get(id)) {
            return Ok((request, later_messages(transcript, index, &since)));
        }
        since.push(index);
    }
    Err(UNRECORDED)
}

/// A request's messages are the first `keep` of the request `base`, and then its own `tail`.
fn message_hashes<'a>(transcript: &Transcript<'a>, requests: &Requests<'a>, mut index: usize) -> Option<Vec<&'a str>> {
    let mut tails = Vec::new();
    let mut wanted = None;
    while wanted != Some(0) {
        let [base, keep, tail] = transcript.lines[index].json.pick(["base", "keep", "tail"]);
        let (keep, tail) = (usize::try_from(keep.count().unwrap_or(0)).ok()?, tail.items());
        let count = wanted.unwrap_or(keep + tail.len());
        tails.push(tail.get(..count.saturating_sub(keep))?.to_vec());
        wanted = Some(count.min(keep));
        if keep > 0 {
            index = requests.get(base.unquoted()?).copied().filter(|&earlier| earlier < index)?;
        }
    }
    tails.into_iter().rev().flatten().map(Json::unquoted).collect()
}

/// `value` with a cache mark on the object at `path`.
fn marked(value: Json<'_>, path: &[Json<'_>], mark: Json<'_>) -> Option<JsonBuf> {
    /// As in `messages`, 3, `content`, 0, `content`, 1: a block inside a result.
    const MAX_STEPS: usize = 6;
    let Some((step, rest)) = path.split_first().filter(|_| path.len() <= MAX_STEPS) else {
        return (path.is_empty() && value.is_object()).then(|| value.with(&[("cache_control", &mark)]));
    };
    if let Some(key) = step.str() {
        // A message whose content is a string elsewhere is sent as a block when it carries the mark.
        let blocks = (key == "content").then(|| JsonBuf::of(blocks_of(value)));
        let member = blocks.as_ref().map_or_else(|| value.get(&key), JsonBuf::json);
        return Some(value.with(&[(&key, &marked(member, rest, mark)?)]));
    }
    let (mut items, index) = (value.items(), usize::try_from(step.count()?).ok()?);
    let item = marked(*items.get(index)?, rest, mark)?;
    items[index] = item.json();
    Some(JsonBuf::of(items))
}
