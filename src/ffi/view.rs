//! The entry point for views of a log.

use super::boundary::Reply;
use crate::context::ViewedLog;
use crate::json::Input;
use crate::live::LiveChunk;

/// # Views
///
/// Tells a log in another area's words. `as` is "transcript" for the events of `sidelog_v1_display_apply`, "web" for
/// those of `sidelog_v1_bus_emit`, or "history" for the `record` and `opts` of `sidelog_v1_history_append`. Every item
/// has an `offset`, and `items` holds those at or above `from`. To follow a log, pass `next` as the next `from`: that
/// costs only what was added. When `kept` is below the number of events that the log had, the items of the later
/// events are void; an event's items start at its seq times 2^24.
///
/// `live` is a result of `sidelog_v1_live_chunks`. Its deltas keep their offsets when the log settles them. If it
/// lacks the start of its reply, it gives no items and `missed` counts the chunks that it lacks: the whole reply then
/// comes when the log has it.
///
/// Input:  {as, from?, live?}
/// Result: {items, next, missed?}
pub fn log_view<'a>(log: &mut ViewedLog, input: Input<'a>) -> Reply<'a> {
    let args = input.args()?;
    let (view, from) = (args.required("as")?, args.optional("from")?.unwrap_or(0));
    let (events, cursors) = log.events_and_cursors();
    cursors.view(events, view, from, &LiveChunk::argument(&args)?, input.max_bytes)
}
