//! Claude Code's last request, from its own record of it.
//!
//! An `api-request` line has the parameters and the cache marks, and names the rest by hash: a shape, which is the
//! system prompt and the tools, and a list of messages, most of which it shares with an earlier request. A message has
//! an `api-request-blob` line unless it can be had by joining the first lines of a run of `user` or of `assistant`
//! lines.
//!
//! # What cannot be exact
//!
//! `betas` become the `anthropic-beta` header, without which the body is refused. `max_tokens` is Claude Code's own,
//! and so large that Anthropic's SDKs insist on streaming; `base` can lower it.
//!
//! | Cannot be exact | Result |
//! | --- | --- |
//! | The billing block at the head of the system prompt, and `metadata` | Not logged, and left out |
//! | Older releases; a session that was just compacted, or just made by `/fork`, until its next request | From the events |
//! | Attachments that have arrived since the last request | Sent as the user's text |

use std::collections::{HashMap, HashSet};

use sha2::{Digest, Sha256};

use super::line::{Line, SYNTHETIC};
use super::reader::{ClaudeCodeReader, Note, NoteKind};
use crate::builder::Entry;
use crate::json::{Json, JsonBuf, Record, object};
use crate::log::{LastRequest, Resolver, SentRequest, Server};

const PROVIDER: &str = "anthropic";
/// The API takes no more.
const MAX_CACHE_MARKS: usize = 4;
/// How deep `hash_sorted` sorts keys. Each level reads its span again and takes a frame of the stack, so anything
/// deeper is hashed as it was written.
const MAX_DEPTH: usize = 64;
const NO_CONTENT_TEXT: &str = "(The reply had no words yet.)";

/// A clause that says why the request cannot be had.
type Cause = &'static str;
const NO_SHAPE: Cause = "the log lacks its system prompt and tools";
const NO_BASE: Cause = "the log lacks a request that it builds on";
const NO_MESSAGE: Cause = "the log lacks one of its messages";

/// The live branch and the notes of its session, which are all that a request is rebuilt from.
struct Transcript<'r, 'a> {
    reader: &'r ClaudeCodeReader,
    log: Resolver<'a>,
    live: Vec<usize>,
    notes: &'r [Note],
}

/// The index among the notes of each `api-request`, by its `id`.
type Requests<'a> = HashMap<&'a str, usize>;

pub fn last_request(reader: &ClaudeCodeReader, log: Resolver<'_>) -> LastRequest {
    let transcript = Transcript::of(reader, log);
    let last = match transcript.rebuild() {
        Ok(sent) => LastRequest::rebuilt(PROVIDER, sent, Vec::new()),
        Err(cause) => LastRequest::lost(Some(PROVIDER), cause),
    };
    // Its other values include `bedrock`, `vertex`, `foundry` and, for any base URL, `customEndpoint`.
    let route = transcript.notes_of(NoteKind::Route).next_back();
    LastRequest { server: route.and_then(|(_, name)| Server::named(name, "anthropic")), ..last }
}

/// Whether the request names a line that `reader` has not had.
pub fn lacks_lines(reader: &ClaudeCodeReader, log: Resolver<'_>) -> bool {
    Transcript::of(reader, log).rebuild().is_err_and(|cause| [NO_SHAPE, NO_BASE, NO_MESSAGE].contains(&cause))
}

impl<'r, 'a> Transcript<'r, 'a> {
    fn of(reader: &'r ClaudeCodeReader, log: Resolver<'a>) -> Self {
        let live = reader.tree.live();
        Self { reader, log, notes: reader.own_notes(&live), live }
    }

    /// The index and the key of each note of this `kind`.
    fn notes_of(&self, kind: NoteKind) -> impl DoubleEndedIterator<Item = (usize, Json<'a>)> {
        let notes = self.notes.iter().enumerate().filter(move |(_, note)| note.kind == kind);
        notes.map(|(index, note)| (index, self.log.json(note.key)))
    }

    fn note(&self, index: usize) -> Json<'a> {
        self.log.json(self.notes[index].record)
    }

    fn rebuild(&self) -> Result<SentRequest, Cause> {
        let requests =
            self.notes_of(NoteKind::Request).filter_map(|(index, id)| Some((id.unquoted()?, index))).collect();
        let (request, later) = self.choose(&requests)?;

        let [shape_hash, params, marks] = self.note(request).pick(["shapeHash", "params", "cacheControl"]);
        let (shape, _) = self.notes_of(NoteKind::Shape).rfind(|&(_, hash)| hash == shape_hash).ok_or(NO_SHAPE)?;
        let [system, tools] = Line::of(self.note(shape)).shape.pick(["system", "tools"]);
        let hashes = self.message_hashes(&requests, request).ok_or(NO_BASE)?;
        let messages = self.messages_of(&hashes).ok_or(NO_MESSAGE)?;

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
        let was_rejected = later.is_empty() && self.is_rejected();
        Ok(SentRequest { body, later, headers, was_rejected, ..SentRequest::default() })
    }

    /// Whether the server has rejected a request as invalid since the last response. The next one is likely to repeat
    /// it.
    fn is_rejected(&self) -> bool {
        let lines = self.live.iter().rev().map(|&index| self.reader.line(self.log, index));
        let is_answer = |line: &Line<'_>| {
            line.kind.is("assistant") && !line.message.model.is(SYNTHETIC) && !line.is_api_error.is_true()
        };
        lines.take_while(|line| !is_answer(line)).any(|line| line.is_rejection())
    }

    /// The live branch's last request, and the messages that have come since.
    fn choose(&self, requests: &Requests<'_>) -> Result<(usize, Vec<JsonBuf>), Cause> {
        const UNRECORDED: Cause = "the log has no record of a request up to this point";
        let latest = requests.values().copied().max().ok_or(UNRECORDED);
        let leaf = self.reader.leaf(self.log, &self.live).ok_or(UNRECORDED)?;
        let last_change = leaf.max(self.reader.rewound_after);
        if let Some(unanswered) = latest.ok().filter(|&index| self.notes[index].after as usize > last_change) {
            return Ok((unanswered, Vec::new()));
        }
        for (place, &index) in self.live.iter().enumerate().rev() {
            match self.reader.tree.entries(index).first() {
                Some(Entry::Compaction(_)) if index <= leaf => {
                    return Err("it has sent none since it compacted the conversation");
                }
                Some(Entry::Response(_)) if latest.is_ok() => {
                    let named = self.reader.line(self.log, index).request.unquoted();
                    if let Some(&request) = named.and_then(|id| requests.get(id)) {
                        return Ok((request, self.later_messages(place)));
                    }
                }
                _ => {}
            }
        }
        Err(UNRECORDED)
    }

    /// The response that the live line at `place` is part of, its results, and all that came after them. A response is
    /// written a block at a time, and the first results may arrive between its blocks.
    fn later_messages(&self, place: usize) -> Vec<JsonBuf> {
        let segment_at = |place: usize| self.reader.tree.nodes()[self.live[place]].segment;
        let start =
            (0..place).rfind(|&earlier| segment_at(earlier) != segment_at(place)).map_or(0, |before| before + 1);
        let line_at = |place: usize| self.reader.line(self.log, self.live[place]);
        let (response, rest): (Vec<_>, Vec<_>) = (start..self.live.len())
            .partition(|&it| segment_at(it) == segment_at(place) && line_at(it).kind.is("assistant"));
        let blocks_at = |place| blocks_with_role(&line_at(place));
        let mut words: Vec<_> = response.into_iter().flat_map(blocks_at).collect();
        // Thinking alone would be dropped, and a request that ends in a system message must be followed by the
        // assistant.
        if words
            .iter()
            .all(|(_, it)| matches!(it.json().get("type").unquoted(), Some("thinking" | "redacted_thinking")))
        {
            words.push(("assistant", JsonBuf::of(object! { "type": "text", "text": NO_CONTENT_TEXT })));
        }
        words.extend(rest.into_iter().flat_map(blocks_at));
        words.chunk_by(|(role, _), (next, _)| role == next).map(with_results_first).collect()
    }

    /// A request's messages are the first `keep` of the request `base`, and then its own `tail`.
    fn message_hashes(&self, requests: &Requests<'a>, mut index: usize) -> Option<Vec<&'a str>> {
        let mut tails = Vec::new();
        let mut wanted = None;
        while wanted != Some(0) {
            let [base, keep, tail] = self.note(index).pick(["base", "keep", "tail"]);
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

    /// The message of each hash. `None` if one of them is not in the transcript.
    fn messages_of(&self, hashes: &[&str]) -> Option<Vec<JsonBuf>> {
        let mut wanted: HashSet<&str> = hashes.iter().copied().collect();
        let mut found = HashMap::new();
        for (index, hash) in self.notes_of(NoteKind::Blob) {
            if let Some(hash) = hash.unquoted().and_then(|hash| wanted.take(hash)) {
                found.insert(hash, self.note(index).get("message").to_buf());
            }
        }
        // From the end, so that history which compaction has replaced is seldom hashed.
        let lines = self.live.iter().rev().map(|&index| self.reader.line(self.log, index)).filter(Line::is_message);
        let mut messages = lines.map(|line| (line.kind, line.message.content.json)).peekable();
        while let Some((role, last)) = messages.next().filter(|_| !wanted.is_empty()) {
            let mut run = vec![last];
            run.extend(
                std::iter::from_fn(|| messages.next_if(|(other, _)| *other == role)).map(|(_, content)| content),
            );
            run.reverse();
            for (index, hash) in hashes_of_starts(role, &run).into_iter().enumerate() {
                found.extend(wanted.take(hash.as_str()).map(|hash| (hash, joined(role, &run[..=index]))));
            }
        }
        hashes.iter().map(|hash| found.get(hash).cloned()).collect()
    }
}

/// A message's content as a list, in which a string is one text block.
fn blocks_of(content: Json<'_>) -> Vec<JsonBuf> {
    if content.is_string() {
        return vec![JsonBuf::of(object! { "type": "text", "text": content })];
    }
    content.items().into_iter().map(Json::to_buf).collect()
}

fn blocks_with_role(line: &Line<'_>) -> Vec<(&'static str, JsonBuf)> {
    let contents = match line.queued() {
        _ if line.is_message() && !line.is_api_error.is_true() => vec![line.message.content.json],
        Some((prompt, _)) if !line.rendered.exists() => vec![prompt],
        // Claude Code sends some attachments in the system role, which the API allows only just before a response.
        _ => line.rendered.items().into_iter().map(|message| message.get("content")).collect(),
    };
    let role = if line.kind.is("assistant") { "assistant" } else { "user" };
    contents.into_iter().flat_map(blocks_of).map(|block| (role, block)).collect()
}

fn with_results_first(run: &[(&str, JsonBuf)]) -> JsonBuf {
    let blocks = run.iter().map(|(_, block)| block);
    let (results, others): (Vec<_>, Vec<_>) = blocks.partition(|block| block.json().get("type").is("tool_result"));
    JsonBuf::of(object! { "role": run[0].0, "content": [results, others].concat() })
}

/// The hash of each leading part of a `run` of contents: the SHA-256 of `{"content":[…],"role":…}` with sorted keys.
fn hashes_of_starts(role: Json<'_>, run: &[Json<'_>]) -> Vec<String> {
    let (mut hash, mut separator) = (Sha256::new_with_prefix(r#"{"content":["#), "");
    let mut with = |content| {
        for block in blocks_of(content) {
            hash.update(std::mem::replace(&mut separator, ","));
            hash_sorted(block.json(), MAX_DEPTH, &mut hash);
        }
        format!("{:x}", hash.clone().chain_update(format!(r#"],"role":{}}}"#, role.raw())).finalize())
    };
    run.iter().map(|&content| with(content)).collect()
}

/// Strings and numbers need no rewriting: the lines and the hash both come from `JSON.stringify`.
fn hash_sorted(value: Json<'_>, depth: usize, hash: &mut Sha256) {
    if value.is_object() && depth > 0 {
        let mut members = value.members();
        members.sort_by_cached_key(|(key, _)| key.str().unwrap_or_default().encode_utf16().collect::<Vec<_>>());
        hash.update("{");
        for (index, (key, member)) in members.into_iter().enumerate() {
            hash.update(if index == 0 { "" } else { "," });
            hash.update(key.raw());
            hash.update(":");
            hash_sorted(member, depth - 1, hash);
        }
        hash.update("}");
    } else if value.is_array() && depth > 0 {
        hash.update("[");
        for (index, item) in value.items().into_iter().enumerate() {
            hash.update(if index == 0 { "" } else { "," });
            hash_sorted(item, depth - 1, hash);
        }
        hash.update("]");
    } else {
        hash.update(value.raw());
    }
}

fn joined(role: Json<'_>, contents: &[Json<'_>]) -> JsonBuf {
    match contents {
        [only] => JsonBuf::of(object! { "role": role, "content": only }),
        _ => JsonBuf::of(
            object! { "role": role, "content": contents.iter().copied().flat_map(blocks_of).collect::<Vec<_>>() },
        ),
    }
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
        let blocks = (key == "content").then(|| JsonBuf::of(blocks_of(value.get("content"))));
        let member = blocks.as_ref().map_or_else(|| value.get(&key), JsonBuf::json);
        return Some(value.with(&[(&key, &marked(member, rest, mark)?)]));
    }
    let (mut items, index) = (value.items(), usize::try_from(step.count()?).ok()?);
    let item = marked(*items.get(index)?, rest, mark)?;
    items[index] = item.json();
    Some(JsonBuf::of(items))
}
