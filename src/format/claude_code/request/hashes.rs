//! Finding the messages that a request names by hash.
//!
//! A message has an `api-request-blob` line unless it can be had by joining the first lines of a run of `user` lines,
//! or of `assistant` lines.

use std::collections::{HashMap, HashSet};

use sha2::{Digest, Sha256};

use crate::format::claude_code::transcript::{Transcript, TranscriptLine, blocks_of};
use crate::json::{Json, JsonBuf, object};

/// Each level reads its span again, and takes a frame of the stack. Anything deeper is hashed as it was written.
const MAX_DEPTH: usize = 64;

/// The message of each hash. `None` if one of them is not in the transcript.
pub fn messages_of(transcript: &Transcript<'_>, hashes: &[&str]) -> Option<Vec<JsonBuf>> {
    let mut wanted: HashSet<&str> = hashes.iter().copied().collect();
    let mut found = HashMap::new();
    for (_, blob) in transcript.of_kind("api-request-blob") {
        if let Some(hash) = blob.json.get("hash").unquoted().and_then(|hash| wanted.take(hash)) {
            found.insert(hash, blob.message.to_buf());
        }
    }

    // From the end, so that history which compaction has replaced is seldom hashed.
    let messages: Vec<_> = transcript.lines.iter().filter(|line| line.is_message()).collect();
    for run in messages.chunk_by(|one, next| one.kind == next.kind).rev() {
        if wanted.is_empty() {
            break;
        }
        for (hash, lines) in leading_parts(run) {
            if let Some(hash) = wanted.take(hash.as_str()) {
                found.insert(hash, joined(lines));
            }
        }
    }
    hashes.iter().map(|hash| found.get(hash).cloned()).collect()
}

/// Each leading part of `run`, with its hash: the SHA-256 of `{"content":[…],"role":…}` with sorted keys.
fn leading_parts<'r, 'a>(run: &'r [&'r TranscriptLine<'a>]) -> Vec<(String, &'r [&'r TranscriptLine<'a>])> {
    let mut content = Sha256::new_with_prefix(r#"{"content":["#);
    let mut separator = "";
    let mut parts = Vec::new();
    for (index, line) in run.iter().enumerate() {
        for block in blocks_of(line.message) {
            content.update(separator);
            hash_sorted(block.json(), MAX_DEPTH, &mut content);
            separator = ",";
        }
        let whole = content.clone().chain_update(format!(r#"],"role":"{}"}}"#, line.kind));
        parts.push((format!("{:x}", whole.finalize()), &run[..=index]));
    }
    parts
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

fn joined(lines: &[&TranscriptLine<'_>]) -> JsonBuf {
    match lines {
        [only] => JsonBuf::of(object! { "role": only.kind, "content": only.message.get("content") }),
        _ => {
            let blocks: Vec<_> = lines.iter().flat_map(|line| blocks_of(line.message)).collect();
            JsonBuf::of(object! { "role": lines[0].kind, "content": blocks })
        }
    }
}
