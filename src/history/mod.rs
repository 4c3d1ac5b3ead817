//! Conversations on disk: one append-only JSON Lines file for each session.
//!
//! A line is never edited, so it is the reader that numbers turns and joins records. Every call locks its file and
//! then learns all it needs from the disk, since another process may have changed anything in between.
//! An append that has returned is in the file, and a rewind is never seen half done.
//!
//! # Durability
//!
//! | A change whose call has returned survives | A killed process | A power cut |
//! | --- | --- | --- |
//! | By default | Yes | Not until `history_flush` has returned |
//! | With `sync: true` | Yes | Yes |
//!
//! Syncing is `fsync` of the file and its directory, or `F_FULLFSYNC` on macOS. Closing a store does not flush it; a
//! hot swap keeps track of what is still to be flushed.
//!
//! - An append that fails is taken back, so it is safe to try again. One that is killed may leave a torn line, and the
//!   next starts a new one.
//! - A rewind happens or does not, for readers and across a kill. If it or a clear fails only at the sync, it has
//!   happened.
//! - Once the disk has failed a flush, that store's flushes go on failing, because the system may have dropped the data
//!   and would report success. Check the file, and open a new store.
//! - Each call locks the session's file and waits as long as another holds it. Readers share the lock, but do not pass
//!   a waiting writer. A program that writes without it can lose its lines.
//! - On Unix a store keeps its last 8 files open for appending, and closes them if it runs out of descriptors. New
//!   files have mode `0600` and new directories `0700`.
//! - If a session's file is a symbolic link, a rewind changes its target. A clear empties the target and removes the
//!   link.
//! - On Windows a rewind or a clear waits two seconds for another program that has the file open, then fails with `IO`.
//!
//! ## After `fork`
//!
//! A child that is forked without `exec` may use its parent's contexts: any store, and any other handle that no thread
//! was in a call on. One that was in use is `BAD_HANDLE`, or, if it is a bus whose callback was running, delivers no
//! more. Each process flushes its own changes. The child inherits the store's descriptors, and so would keep the lock
//! of a parent that is killed in the middle of a call.
//!
//! # Damage
//!
//! A byte-order mark, CRLF, blank lines, NUL bytes between records and a missing last LF change nothing. Bytes that are
//! not UTF-8 read as U+FFFD, and so does half of a surrogate pair in any result. A text that is not a string reads as
//! `""`.
//!
//! A line that is not a JSON object, or has an unknown `type`, is skipped and stays in the file. `history_skipped`
//! gives each one's number, counting from 1, its byte `offset` and length, and a `reason` for people:
//!
//! ```json
//! [{"line": 2, "offset": 37, "bytes": 7, "reason": "not JSON: EOF while parsing an object at column 7"}]
//! ```
//!
//! # On-disk format, version 1
//!
//! Files have no header. Later releases will read this format, and may add keys and types of line; readers ignore those
//! that they do not know. It is also the format of the TypeScript `ConversationHistoryRepo`, which ignores `sid` and
//! does not see overflow files.
//!
//! ## Lines
//!
//! Each record is UTF-8 JSON without white space, ended by LF. Keys come in this order.
//!
//! | Record | `type` | Keys after `type` |
//! | --- | --- | --- |
//! | `user` | `user` | `text, ts, attachments?, agentMessage?, sourceId?` |
//! | `userPrompt` | `debug-user-prompt` | `agentMessage, ts` |
//! | `assistant` | `assistant` | `text, ts, attachments?, noticeLevel?, noticeAction?` |
//! | `tool` | `tool` | `toolName, toolInput` (`""` by default)`, ts, toolUseId?, fullInput?` |
//! | `toolResult` | `debug-tool-result` | `toolUseId, text` (the `content`)`, isError, ts` |
//! | `interactionCreated` | `interaction` | `id, kind, status` (`"pending"`)`, payload, text, ts` |
//! | `interactionResolved` | `interaction` | `id, status, result?, resolvedVia, text, ts` |
//! | `editMarker` | `edit-marker` | `originalText, originalTs?, ts` (always the current time) |
//!
//! ## File names
//!
//! A session's **base** is its id with only `A-Z a-z 0-9 . _ -` kept and `_` for any other UTF-16 unit, so no id
//! reaches outside the directory. Names are the same on every system, even `CON.jsonl`.
//!
//! | File | Name | Used |
//! | --- | --- | --- |
//! | Plain | `BASE.jsonl` | Unless the overflow file is |
//! | Overflow | The base's first 200 characters, `~`, the UTF-8 id's SHA-256 cut to 32 hex digits, `.jsonl` | Once it exists; for a base over 249 characters; and when another id has claimed the plain file |
//!
//! An id **claims** a file with a last key, `sid`, in the first line that is a JSON object. That is written in an
//! overflow file, and in a plain file whose base has `_`. If that line has no `sid`, the file serves every id with its
//! base. Where the disk ignores case, that means the base in the case that the file's name has. After `web:1` and then
//! `web/1` have written:
//!
//! ```text
//! web_1.jsonl
//!   {"type":"user","text":"plain","ts":"2026-03-01T10:00:00.000Z","sid":"web:1"}
//! web_1~1f01da379edacba3d041d8dc2ffe5dd6.jsonl
//!   {"type":"user","text":"overflow","ts":"2026-03-01T10:00:00.000Z","sid":"web/1"}
//! ```
//!
//! A rewind that removes more than a file's tail writes a copy, named with `~.tmp` for `.jsonl`, and renames it into
//! place. On Unix the lock is `flock`, so a program that takes it must then check that the name still leads to the file
//! it opened; a writer that is waiting for it holds a file named with `~.wait`. `history_clear` removes either if a
//! kill left it. On Windows the locks are on bytes of an empty file, `sidelog.lock`, and systems that share a directory
//! do not see each other's.
//!
//! `tests/history/v1/` is a directory in this format, with every kind of record.

mod conversation;
mod file;
mod line;
mod record;
mod session;
mod store;
mod summary;

pub use file::Durability;
pub use record::Record;
pub use store::History;
pub use summary::summarize_tool_input;
