//! Where a named conversation is kept: its file in a directory, or its keys in Redis.
//!
//! The library opens no socket, so a binding carries lines to Redis. The names and the rule for writing are here, so
//! that workers in different languages can share one store.
//!
//! # The layout
//!
//! `conversation_place` says where the conversation with a given id is kept. An id of up to 100 of `a-z 0-9 - _` is its
//! own name, unless Windows has a device of that name. Any other gets its first 40 characters made plain, `~`, and 32
//! hex digits of the SHA-256 of the id as a JSON string.
//!
//! **In a directory** the log is `NAME.jsonl`, and its threads are in `NAME.jsonl.threads/`. Open it with `create:
//! "on-write"`. Nothing signals that a worker has died, so while `log_info` says `busy`, refresh now and then.
//!
//! **In Redis** the log is the stream `sidelog:{NAME}`. An entry's id is the number of lines so far and `-0`, and its
//! field `lines` is for `log_append` on a log without a file. `log_lines` gives the lines to write, and all writing is
//! one script:
//!
//! ```text
//! EVAL script 2 stream lease token from to lines hold
//! ```
//!
//! `token` is random for each turn. `from` and `to` count the lines before and after `lines`. A `hold` of 1 takes or
//! renews the lease for `leaseMs`, and 0 lets it go. The result is the number of lines that the stream holds, from
//! which to send again, or -1 if another has the lease, or -2 if another has added lines. Take the lease before
//! `wire_begin`. To end a dead worker's turn, take it and call `wire_end` with `interrupted`. The sorted set `threads`
//! has the ids of side threads by time, and each is a stream `<threads>:<id>` that `thread_open` takes as `lines`.

use std::path::{self, Path};

use sha2::{Digest, Sha256};

use crate::error::{Error, Result};
use crate::json::{Json, JsonBuf, object};

const MAX_PLAIN_CHARS: usize = 100;
/// How long a worker may be silent before its turn is taken for dead.
const LEASE_MS: u64 = 10_000;

/// An entry's id counts the lines so far, so a write that is sent twice is stored once. A writer whose lease has lapsed
/// may go on, as long as nobody else has written: an event loop can be held up by a slow tool.
const SCRIPT: &str = "\
local token, from, to, lines, hold = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4], ARGV[5]
local holder = redis.call('GET', KEYS[2])
if holder and holder ~= token then return -1 end
local last = redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1]
local held = last and tonumber(string.match(last[1], '%d+')) or 0
if held > from and last[2][4] ~= token then return -2 end
if held == from and to > from then
  redis.call('XADD', KEYS[1], ARGV[3] .. '-0', 'lines', lines, 'writer', token)
  held = to
end
if hold == '0' and held == to then redis.call('DEL', KEYS[2]) else redis.call('SET', KEYS[2], token, 'PX', LEASE_MS) end
return held";

/// `{path, threads}`.
pub fn in_directory(id: Json<'_>, dir: &Path) -> Result<JsonBuf> {
    let dir = path::absolute(dir).map_err(|error| Error::io("find", dir, &error))?;
    let path = dir.join(name_of(id) + ".jsonl").to_string_lossy().into_owned();
    Ok(JsonBuf::of(object! { "path": &path, "threads": format!("{path}.threads") }))
}

/// `{stream, lease, threads, leaseMs, script}`. The braces put all of a conversation's keys in one slot of a cluster.
pub fn in_redis(id: Json<'_>) -> JsonBuf {
    let stream = format!("sidelog:{{{}}}", name_of(id));
    JsonBuf::of(object! {
        "stream": &stream, "lease": format!("{stream}:lease"), "threads": format!("{stream}:threads"),
        "leaseMs": LEASE_MS, "script": SCRIPT.replace("LEASE_MS", &LEASE_MS.to_string()),
    })
}

/// The string `id` itself if that is safe on every disk, also one that ignores case. Any other gets a name that has a
/// `~`.
fn name_of(id: Json<'_>) -> String {
    let text = id.str().unwrap_or_default();
    let is_plain = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_');
    let is_device =
        matches!(text.trim_end_matches(|c: char| c.is_ascii_digit()), "con" | "prn" | "aux" | "nul" | "com" | "lpt");
    if (1..=MAX_PLAIN_CHARS).contains(&text.len()) && text.chars().all(is_plain) && !is_device {
        return text.into();
    }
    let hint = text.chars().take(40).map(|c| Some(c.to_ascii_lowercase()).filter(|&c| is_plain(c)).unwrap_or('_'));
    // The JSON form is hashed, so that half of a surrogate pair and U+FFFD get different names.
    let digest = format!("{:x}", Sha256::digest(id.canonical().json().raw()));
    format!("{}~{}", String::from_iter(hint), &digest[..32])
}
