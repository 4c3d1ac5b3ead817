//! Reading the lines of a DeepSeek Harness log, format versions 0 to 4.
//!
//! Its lines are already events, so they are stored with an index and bypass the builder. "The host" below is DeepSeek
//! Harness.
//!
//! Damage is judged as the host judges it. Near the end it is a crash, and the log ends before it. Followed by a
//! `turn/end`, it has destroyed finished work, and the log is refused.
//!
//! # Versions and sources
//!
//! The host keeps its logs in `~/.dsh/sessions/--<project>--/<id>/`, as `session.jsonl.zstd` or
//! `session.v<N>.jsonl.zstd`; the highest N is current. sidelog reads format versions 0 to 4, plain or as any number of
//! Zstandard frames. Packed rows of deltas and ranges of seqs are expanded, early version 0 shapes are upgraded as the
//! host does, and unknown event types pass through. Payloads keep their bytes: key order, big integers and unpaired
//! surrogate escapes.
//!
//! Version 0 is tested on 88 logs from the host's own fixtures, and against the running host. Versions 2 to 4 are
//! tested on four fixtures, and not against a running host. No release wrote version 1, which has the layout of 0.
//!
//! # Damage
//!
//! | Found | Result |
//! | --- | --- |
//! | Gzip, UTF-16 with its byte-order mark, a UTF-8 one, CRLF, blank lines, no header, or a whole last line without its LF | The same log |
//! | A torn last line or frame | Left out, with a warning, until the rest arrives |
//! | A bad line or a gap in the seqs, with no `turn/end` after it | The log ends before it, with a warning |
//! | The same, with a `turn/end` after it | `BAD_INPUT`, naming the line. Later appends fail too; the events before it remain |
//! | A bad checksum, or a gzip file that is cut short | `BAD_INPUT` |
//! | A file that is no log: pretty-printed JSON other than a Gemini CLI chat, a request body, an SQLite database such as OpenCode's, binary data, an unknown header | `BAD_INPUT` with the reason `unknown-format`, naming the cause, whether or not `format` is given |
//! | A file with no whole line yet | An empty log, whose format the next refresh settles |
//! | A format version above 4 | `UNSUPPORTED` |

mod find;

use crate::error::{ErrorKind, Reason, Result};
use crate::json::{AlikeLines, Json, JsonBuf, Row, object};
use crate::log::{Damage, Draft, Format, LINE_KEYS, Line, LineRow, Reader, Search, Session, Warnings, is_packed};
use crate::model::Kind;

const NEWEST_VERSION: u64 = 4;

pub struct Dsh;

impl Format for Dsh {
    fn name(&self) -> &'static str {
        "dsh"
    }

    fn agent(&self) -> Option<&'static str> {
        Some("DeepSeek Harness")
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        let [kind, version, seq, time] = line.pick(["type", "version", "seq", "time"]);
        // The header of a pi session, whose versions are 1 to 3, differs only in having `timestamp` for `createdAt`.
        let may_be_pi = || line.get("timestamp").is_string() || matches!(version.count(), Some(1..=3));
        (kind.is("session") && version.exists() && (line.has("createdAt") || !may_be_pi()))
            || (kind.is_string() && seq.exists() && time.exists())
            || is_packed(kind)
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(DshReader::default())
    }

    fn lines_are_events(&self) -> bool {
        true
    }

    /// Its sessions are listed, but it does not claim to [keep them](Format::keeps_sessions): there is no process to
    /// look for, so an open log's own events already give all that is known of its state.
    fn sessions(&self, search: &mut Search<'_>) -> Vec<Session> {
        find::sessions(search)
    }
}

#[derive(Default)]
struct DshReader {
    /// The log's format version, once it has been looked up. A log with no header has version 0.
    version: Option<u64>,
    lines: AlikeLines,
}

impl Reader for DshReader {
    fn read(&mut self, line: Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let row = line.text.and_then(|text| self.lines.parse(text, &LINE_KEYS));
        if warnings.damage.is_none() {
            let Err(error) = row.clone().and_then(|row| self.accept(row, log)) else { return };
            let error = error.at_line(line.number);
            warnings.fault(&error.clone().within("the log ends before a damaged line"));
            warnings.damage = Some(Damage { is_fatal: error.kind() != ErrorKind::BadInput, error });
        }
        if let Some(damage) = &mut warnings.damage {
            damage.is_fatal |= row.is_ok_and(|row| Kind::of(row.fields[0]) == Kind::TurnEnd);
        }
    }
}

impl DshReader {
    fn accept(&mut self, row: LineRow<'_>, log: &mut Draft<'_>) -> Result<()> {
        if self.version.is_none() && log.events().len() == 0 && !log.header().exists() && row.fields[0].is("session") {
            return accept_header(row.json, log);
        }
        if *self.version.get_or_insert_with(|| log.header().get("version").count().unwrap_or(0)) > 0 {
            return log.store.dsh.push(&row, 0, log.max_bytes);
        }
        let mut consulted = 0;
        match early_shape(row, log, &mut consulted) {
            Some(upgraded) => log.store.dsh.push(&Row::of(upgraded.json(), &LINE_KEYS), consulted, log.max_bytes),
            None => log.store.dsh.push(&row, 0, log.max_bytes),
        }
    }
}

fn accept_header(header: Json<'_>, log: &mut Draft<'_>) -> Result<()> {
    let version: u64 = header.get("version").optional("version")?.unwrap_or(0);
    if version > NEWEST_VERSION {
        let why = format_args!("the log has format version {version}; this release reads 0 to {NEWEST_VERSION}");
        return Err(ErrorKind::Unsupported.because(why).with_reason(Reason::NewerVersion));
    }
    log.store.header = header.to_buf();
    Ok(())
}

/// As a value for `Json::with`, it removes the member.
const GONE: &Json<'static> = &Json::ABSENT;

/// Upgrades an event of early version 0 to its current shape. `None` if it has that already.
///
/// A message takes its id from the header or from an earlier event. Any number of short lines can lead to the same long
/// one, so its length is added to `consulted`, to be held against the limit on a log's growth.
fn early_shape(row: LineRow<'_>, log: &Draft<'_>, consulted: &mut usize) -> Option<JsonBuf> {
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
