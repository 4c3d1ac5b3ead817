//! What a transcript has after a request, as messages.

use std::collections::{BTreeSet, HashSet};

use crate::format::claude_code::transcript::{Transcript, TranscriptLine, blocks_of};
use crate::json::{JsonBuf, object};

const NOTHING_SAID: &str = "(The reply had no words yet.)";

/// The response that the line `response` is part of, its results, and the lines `since`, which came after it.
///
/// A response is written a block at a time, and the first results may arrive between its blocks. Each result hangs from
/// its own call, so the results of parallel calls are on branches of their own.
pub fn later_messages(transcript: &Transcript<'_>, response: usize, since: &[usize]) -> Vec<JsonBuf> {
    let id = transcript.lines[response].message.get("id");
    let is_response = |line: &TranscriptLine| line.kind == "assistant" && line.message.get("id") == id;
    let response: Vec<_> = transcript.lines.iter().filter(|line| is_response(line)).collect();

    let calls: HashSet<_> = response.iter().map(|line| line.uuid).collect();
    let results = transcript.of_kind("user").filter(|(_, line)| calls.contains(&line.parent) && has_result(line));
    let rest: BTreeSet<usize> = results.map(|(index, _)| index).chain(since.iter().copied()).collect();
    let rest = rest.into_iter().map(|index| &transcript.lines[index]).filter(|line| !is_response(line));

    let mut said: Vec<_> = response.into_iter().flat_map(blocks_with_role).collect();
    // Thinking alone would be dropped, and a request that ends in a system message must be followed by the assistant.
    if said.iter().all(|(_, block)| is_thinking(block)) {
        said.push(("assistant", JsonBuf::of(object! { "type": "text", "text": NOTHING_SAID })));
    }
    said.extend(rest.flat_map(blocks_with_role));
    said.chunk_by(|(role, _), (next, _)| role == next).map(message).collect()
}

fn is_thinking(block: &JsonBuf) -> bool {
    matches!(block.json().get("type").unquoted(), Some("thinking" | "redacted_thinking"))
}

fn has_result(line: &TranscriptLine<'_>) -> bool {
    line.message.get("content").items().iter().any(|block| block.get("type").is("tool_result"))
}

fn blocks_with_role<'a>(line: &TranscriptLine<'a>) -> Vec<(&'a str, JsonBuf)> {
    let [rendered, is_api_error] = line.json.pick(["rendered", "isApiErrorMessage"]);
    if line.is_message() && !is_api_error.is_true() {
        return blocks_of(line.message).into_iter().map(|block| (line.kind, block)).collect();
    }
    // Claude Code sends some attachments in the system role, which the API allows only just before a response.
    rendered.items().into_iter().flat_map(blocks_of).map(|block| ("user", block)).collect()
}

fn message(run: &[(&str, JsonBuf)]) -> JsonBuf {
    let blocks = run.iter().map(|(_, block)| block);
    let (results, others): (Vec<_>, Vec<_>) = blocks.partition(|block| block.json().get("type").is("tool_result"));
    JsonBuf::of(object! { "role": run[0].0, "content": [results, others].concat() })
}
