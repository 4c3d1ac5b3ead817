//! The entry points for views of a log.

use std::borrow::Cow;

use super::boundary::Reply;
use crate::context::ViewedLog;
use crate::json::Input;
use crate::live::LiveChunk;
use crate::view::{self, Client, Query, Start};

/// # Views
///
/// Renders a log in another area's terms. `as` is "transcript" for the events of `sidelog_v1_display_apply`, "web" for
/// those of `sidelog_v1_bus_emit`, or "history" for the `record` and `opts` of `sidelog_v1_history_append`. Every item
/// has an `offset`, and `items` holds those at or above `from`. To follow a log, pass `next` as the next `from`: that
/// costs only what was added. When a refresh gives a `kept` below the number of events that the log had, pass that in
/// place of `from`: the result's `from` is then the offset from which your items are void, and `items` replace them.
///
/// With "blocks", the items are display blocks, each whole: those that began or changed at or after `from`. One takes the
/// place of any earlier one with its `id`. A person's message has its pictures as `images`: {mediaType, data} or {url}.
/// The block at which the conversation was compacted has `compaction`: true. `full` adds the pictures of results and of
/// context, and blocks for the system prompt and other instructions, whose `messageId` starts with "instructions:".
///
/// With "ai-sdk" and "ag-ui", each item is {offset, event}, and the event is that protocol's own.
///
/// `live` is a result of `sidelog_v1_live_chunks`. Its deltas keep their offsets when the log settles them. If it
/// lacks the start of its reply, it gives no items and `missed` counts the chunks that it lacks: the whole reply then
/// comes when the log has it.
///
/// Input:  {as, from?, kept?, live?, full?}
/// Result: {items, next, from?, missed?}
pub fn log_view<'a>(log: &mut ViewedLog, input: Input<'a>) -> Reply<'a> {
    let args = input.args()?;
    let view = view::named(args.get("as"), |_| true)?.in_full(args.optional("full")?)?;
    let from = args.optional("kept")?.map_or(Start::Offset(args.optional("from")?.unwrap_or(0)), Start::Event);
    let ((log, views), live) = (log.log_and_views(), &LiveChunk::argument(&args)?);
    views.view(Query { view, events: log.events(), live, max_bytes: input.max_bytes, call_ids: None }, from)
}

/// The server-sent events that a client lacks, in the view "ai-sdk", "ag-ui" or "web". For a new connection, pass its
/// `Last-Event-ID` as `after`, if it has one: what is open at that point is started again. Write `frames` to it, and
/// until `ended`, call again with `next` as `from`. `keepAlive` adds a comment.
///
/// With `maxBytes`, `frames` has about that much at most, or one item if that is larger. `more` then means that you should
/// call again once the client has taken it. With `waitMs`, call again after so long even if the log has not changed: an
/// error that an SDK may yet retry is being held back.
///
/// A stream of "ai-sdk" or "ag-ui" is one turn: without `after` the latest, or the one that a scope has just begun, and
/// with "0" the first. One of "web" starts with the log and never ends. `stale` means that something before the id is not
/// as it was. The id then counts as left out, except that a stale `from` ends the stream of a turn with an error event. If
/// only results have changed, that stream goes on instead, and is sent those of its turn again.
///
/// Input:  {as, after?, from?, live?, keepAlive?, maxBytes?}
/// Result: {frames, next, ended, stale, more?, waitMs?}
pub fn log_sse<'a>(log: &mut ViewedLog, input: Input<'a>) -> Reply<'a> {
    let args = input.args()?;
    let view = view::named(args.get("as"), |view| view.streams)?;
    let (after, from): (Option<Cow<str>>, Option<Cow<str>>) = (args.optional("after")?, args.optional("from")?);
    let client = Client {
        id: from.as_deref().or(after.as_deref()).unwrap_or_default(),
        is_joining: from.is_none(),
        max_bytes: args.optional("maxBytes")?.unwrap_or(usize::MAX),
        keep_alive: args.optional("keepAlive")?.unwrap_or(false),
    };
    let ((log, views), live) = (log.log_and_views(), &LiveChunk::argument(&args)?);
    let query = Query { view, events: log.events(), live, max_bytes: input.max_bytes, call_ids: None };
    views.sse(query, log.withheld(), client)
}
