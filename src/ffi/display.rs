//! Entry points for transcript events and display blocks.

use super::prelude::*;
use crate::display::{self, Event, Projection, View};
use crate::json::Object;

/// # Display
///
/// The transcript event that a stored chunk holds. A chunk that is not a valid envelope is a `stream-chunk`, so its
/// content never causes an error.
///
/// Input:  {offset, chunk}
/// Result: the event
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sidelog_v1_parse_chunk(input: *const c_char, len: usize, out: *mut Buf) -> i32 {
    pure(input, len, out, |input| {
        let args = input.args()?;
        reply(display::parse_chunk(args.required("offset")?, args.required("chunk")?))
    })
}

/// The chunk that stores an event: its envelope, or the `chunk` of a `stream-chunk`. The event needs no `offset`.
///
/// Input:  {event}
/// Result: a string
/// Errors: BAD_INPUT for a malformed event
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sidelog_v1_encode_event(input: *const c_char, len: usize, out: *mut Buf) -> i32 {
    pure(input, len, out, |input| reply(display::encode_event(input.args()?.required::<Object>("event")?.0)?))
}

/// The blocks that a new projection holds after these events.
///
/// Input:  {events}
/// Result: [block]
/// Errors: BAD_INPUT names the malformed event and its field
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sidelog_v1_derive_display(input: *const c_char, len: usize, out: *mut Buf) -> i32 {
    pure(input, len, out, |input| {
        let projection = Event::fold(
            input.text()?,
            || Projection::new(false),
            |projection, event| {
                projection.apply(&event);
            },
        )?;
        reply(projection.blocks())
    })
}

/// Events grouped into lists and turns. Messages are not joined, and a repeated offset counts again.
///
/// Input:  {events}
/// Result: {turns, messages, tools, permissions, rawChunkCount, rawByteLength, lifecycle, eventCount}
/// Errors: BAD_INPUT names the malformed event and its field
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sidelog_v1_derive_view(input: *const c_char, len: usize, out: *mut Buf) -> i32 {
    pure(input, len, out, |input| reply(Event::fold(input.text()?, View::default, View::apply)?))
}

/// Opens an empty projection. With `lean`, a result that has a `delta` leaves `text` out of `changed`, so its cost
/// does not grow with the block.
///
/// Input:  {lean?}
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sidelog_v1_display_open(
    cx: *mut Context,
    input: *const c_char,
    len: usize,
    handle: *mut u64,
    out: *mut Buf,
) -> i32 {
    open(cx, input, len, handle, out, |input| Ok(Projection::new(input.args()?.optional("lean")?.unwrap_or(false))))
}

/// Folds in one event, unless its offset is at or below the highest so far. A host that stores every block of every
/// result under its `id` holds exactly the projection's blocks.
///
/// Input:  a transcript event
/// Result: {changed?, appended, delta?, closed?, anchored?, alsoAnchored?}
/// Errors: BAD_INPUT names the malformed field
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sidelog_v1_display_apply(
    cx: *mut Context,
    handle: u64,
    input: *const c_char,
    len: usize,
    out: *mut Buf,
) -> i32 {
    method(cx, handle, input, len, out, |projection: &mut Projection, input| {
        let change = projection.apply(&Event::parse(input.text()?)?);
        reply(projection.result(&change))
    })
}

/// Folds in events in order: all of them, or none if one is malformed. Pass `results: false` when only the final
/// blocks matter.
///
/// Input:  {events, results?}
/// Result: each event's result; null with `results: false`
/// Errors: BAD_INPUT; TOO_LARGE when the results of a projection that is not lean would repeat over `maxBytes` of text
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sidelog_v1_display_apply_all(
    cx: *mut Context,
    handle: u64,
    input: *const c_char,
    len: usize,
    out: *mut Buf,
) -> i32 {
    method(cx, handle, input, len, out, |projection: &mut Projection, input| {
        let (args, events) = Event::list(input.text()?)?;
        if args.optional("results")?.unwrap_or(true) {
            return projection.apply_all(&events, input.max_bytes);
        }
        for event in &events {
            projection.apply(event);
        }
        reply(())
    })
}

/// Adds a gap block, for events that were lost. Call it before applying those that follow the loss.
///
/// Result: {changed, appended, closed?}
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sidelog_v1_display_note_gap(
    cx: *mut Context,
    handle: u64,
    input: *const c_char,
    len: usize,
    out: *mut Buf,
) -> i32 {
    method(cx, handle, input, len, out, |projection: &mut Projection, input| {
        input.args()?;
        let change = projection.note_gap();
        reply(projection.result(&change))
    })
}

/// Every block, in order, with its whole text.
///
/// Result: [block]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sidelog_v1_display_blocks(
    cx: *mut Context,
    handle: u64,
    input: *const c_char,
    len: usize,
    out: *mut Buf,
) -> i32 {
    method(cx, handle, input, len, out, |projection: &mut Projection, input| {
        input.args()?;
        reply(projection.blocks())
    })
}
