//! Entry points for the history store.

use std::borrow::Cow;

use super::boundary::{Reply, reply};
use crate::error::{Result, require_files};
use crate::history::{self, History, Record};
use crate::json::{Input, Object};

/// # History
///
/// Opens the store of conversations in `dir`, one file for each session. Nothing is made on disk until the first
/// append. Several stores and processes may share a directory. With `sync`, every change is on the disk before its call
/// returns.
///
/// Input:  {dir, sync?}
pub fn history_open(input: Input<'_>) -> Result<History> {
    let args = input.args()?;
    History::open(&args.required::<Cow<str>>("dir")?, args.optional("sync")?.unwrap_or(false))
}

/// Adds one record to a session. Once this has returned, the record survives a killed process. `ts` is the current time
/// unless given. Each `record` has its own `opts`:
///
/// - "user": {text, ts?, attachments?, agentMessage?, sourceId?}
/// - "userPrompt": {agentMessage, ts?}
/// - "assistant": {text, ts?, attachments?, noticeLevel?, noticeAction?}
/// - "tool": {toolName, toolInput?, ts?, toolUseId?, fullInput?}
/// - "toolResult": {toolUseId, content, isError, ts?}
/// - "interactionCreated": {id, kind, payload, text, ts?}
/// - "interactionResolved": {id, status, result?, resolvedVia, text, ts?}
/// - "editMarker": {originalText, originalTs?}
///
/// Input:  {sessionId, record, opts}
/// Result: null
/// Errors: IO, after which the record is not stored
pub fn history_append<'a>(history: &mut History, input: Input<'a>) -> Reply<'a> {
    require_files()?;
    let args = input.args()?;
    let record = Record::new(&args.required::<Cow<str>>("record")?, args.required::<Object>("opts")?.0)?;
    reply(history.append(&args.required("sessionId")?, record, input.max_bytes)?)
}

/// A session's events, each with its `turnIndex`. A reply that was stored again as it grew is one event, and so is an
/// interaction with its resolution. Unreadable lines are skipped.
///
/// Input:  {sessionId}
/// Result: {sessionId, events, committedSourceIds}, or null if there are no events
/// Errors: IO; TOO_LARGE
pub fn history_get<'a>(history: &mut History, input: Input<'a>) -> Reply<'a> {
    require_files()?;
    history.get(&input.args()?.required("sessionId")?, input.max_bytes)
}

/// The first user message, trimmed. Nothing after it is read.
///
/// Input:  {sessionId}
/// Result: a string, or null if there is no such message or it is blank
/// Errors: IO; TOO_LARGE
pub fn history_first_user_text<'a>(history: &mut History, input: Input<'a>) -> Reply<'a> {
    require_files()?;
    reply(history.first_user_text(&input.args()?.required("sessionId")?, input.max_bytes)?)
}

/// Whether a user message with this `sourceId` is stored.
///
/// Input:  {sessionId, sourceId}
/// Result: true or false
/// Errors: IO; TOO_LARGE
pub fn history_has_user_source_id<'a>(history: &mut History, input: Input<'a>) -> Reply<'a> {
    require_files()?;
    let args = input.args()?;
    reply(history.has_user_source_id(&args.required("sessionId")?, &args.required("sourceId")?, input.max_bytes)?)
}

/// Rewinds a session: removes the user message `turnIndex`, counting from 0, its edit markers and all that follows it.
/// Neither a reader nor a crash can find it half done.
///
/// Input:  {sessionId, turnIndex}
/// Result: {text, ts?, attachments?} of the removed message, or null if there is no such turn
/// Errors: IO; TOO_LARGE
pub fn history_truncate_from_turn<'a>(history: &mut History, input: Input<'a>) -> Reply<'a> {
    require_files()?;
    let args = input.args()?;
    history.truncate_from_turn(&args.required("sessionId")?, args.required("turnIndex")?, input.max_bytes)
}

/// Deletes a session's file, if it has one.
///
/// Input:  {sessionId}
/// Result: null
/// Errors: IO
pub fn history_clear<'a>(history: &mut History, input: Input<'a>) -> Reply<'a> {
    require_files()?;
    reply(history.clear(&input.args()?.required("sessionId")?, input.max_bytes)?)
}

/// Syncs to the disk every change made through this store, so that it survives a power cut. Closing does not.
///
/// Result: null
/// Errors: IO
pub fn history_flush<'a>(history: &mut History, input: Input<'a>) -> Reply<'a> {
    input.args()?;
    reply(history.flush()?)
}

/// The lines of a session's file that `sidelog_v1_history_get` skips, blank ones aside. `line` counts from 1; `offset`
/// and `bytes` give its place in the file; `reason` is for people.
///
/// Input:  {sessionId}
/// Result: [{line, offset, bytes, reason}]
/// Errors: IO; TOO_LARGE
pub fn history_skipped<'a>(history: &mut History, input: Input<'a>) -> Reply<'a> {
    require_files()?;
    reply(history.skipped(&input.args()?.required("sessionId")?, input.max_bytes)?)
}

/// The directory's sessions, the latest changed first. `title` is the first user message on one short line, or null,
/// and nothing after that message is read. `sessionId` is null for a file that no id leads to. A file that cannot be
/// read has an `error`, and null for `title`, `modifiedAt` and `bytes`.
///
/// Result: [{sessionId, title, modifiedAt, bytes, file, error?}]
/// Errors: IO
pub fn history_list<'a>(history: &mut History, input: Input<'a>) -> Reply<'a> {
    require_files()?;
    input.args()?;
    reply(history.list(input.max_bytes)?)
}

/// A tool call's input on one line of at most 120 UTF-16 units: its command, path or the like, or else its JSON text.
/// An `input` that is neither an object nor an array gives "".
///
/// Input:  {input?}
/// Result: a string
pub fn summarize_tool_input(input: Input<'_>) -> Reply<'_> {
    reply(history::summarize_tool_input(input.args()?.get("input")))
}
