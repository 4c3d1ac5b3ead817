//! Entry points for transcript events and display blocks.

use super::boundary::{Reply, reply};
use crate::display::{self, Event, Projection, View};
use crate::error::Result;
use crate::json::{Input, Object};
use crate::memory::Cost;

/// Events are read into structs, folded into blocks, and written out again.
const COST: Cost = Cost { copies: 7, per_item: 512 };

/// # Display
///
/// The transcript event that a stored chunk holds. A chunk that is not a valid envelope is a `stream-chunk`, so its
/// content never causes an error.
///
/// Input:  {offset, chunk}
/// Result: the event
pub fn parse_chunk(input: Input<'_>) -> Reply<'_> {
    let args = input.args()?;
    reply(display::parse_chunk(args.required("offset")?, args.required("chunk")?))
}

/// The chunk that stores an event: its envelope, or the `chunk` of a `stream-chunk`. The event needs no `offset`.
///
/// Input:  {event}
/// Result: a string
/// Errors: BAD_INPUT for a malformed event
pub fn encode_event(input: Input<'_>) -> Reply<'_> {
    reply(display::encode_event(input.args()?.required::<Object>("event")?.0)?)
}

/// The blocks that a new projection holds after these events.
///
/// Input:  {events}
/// Result: [block]
/// Errors: BAD_INPUT names the malformed event and its field
pub fn derive_display(input: Input<'_>) -> Reply<'_> {
    COST.of_json(input.bytes)?;
    let projection = Event::fold(
        input.text()?,
        || Projection::new(false),
        |projection, event| {
            projection.apply(&event);
        },
    )?;
    reply(projection.blocks()?)
}

/// Events grouped into lists and turns. Messages are not joined, and a repeated offset counts again.
///
/// Input:  {events}
/// Result: {turns, messages, tools, permissions, rawChunkCount, rawByteLength, lifecycle, eventCount}
/// Errors: BAD_INPUT names the malformed event and its field
pub fn derive_view(input: Input<'_>) -> Reply<'_> {
    COST.of_json(input.bytes)?;
    reply(Event::fold(input.text()?, View::default, View::apply)?)
}

/// Opens an empty projection. With `lean`, a result that has a `delta` leaves `text` out of `changed`, so its cost
/// does not grow with the block.
///
/// Input:  {lean?}
pub fn display_open(input: Input<'_>) -> Result<Projection> {
    Ok(Projection::new(input.args()?.optional("lean")?.unwrap_or(false)))
}

/// Folds in one event, unless its offset is at or below the highest so far. A host that stores every block of every
/// result under its `id` holds exactly the projection's blocks.
///
/// Input:  a transcript event
/// Result: {changed?, appended, delta?, closed?, anchored?, alsoAnchored?}
/// Errors: BAD_INPUT names the malformed field
pub fn display_apply<'a>(projection: &mut Projection, input: Input<'a>) -> Reply<'a> {
    let event = Event::parse(input.text()?)?;
    projection.room_for_event(&event)?;
    let change = projection.apply(&event);
    reply(projection.result(&change))
}

/// Folds in events in order: all of them, or none if one is malformed. Pass `results: false` when only the final
/// blocks matter.
///
/// Input:  {events, results?}
/// Result: each event's result; null with `results: false`
/// Errors: BAD_INPUT; TOO_LARGE when the results of a projection that is not lean would repeat over `maxBytes` of text
pub fn display_apply_all<'a>(projection: &mut Projection, input: Input<'a>) -> Reply<'a> {
    COST.of_json(input.bytes)?;
    let (args, events) = Event::list(input.text()?)?;
    projection.room_for_change()?;
    if args.optional("results")?.unwrap_or(true) {
        return projection.apply_all(&events, input.max_bytes);
    }
    for event in &events {
        projection.apply(event);
    }
    reply(())
}

/// Adds a gap block, for events that were lost. Call it before applying those that follow the loss.
///
/// Result: {changed, appended, closed?}
pub fn display_note_gap<'a>(projection: &mut Projection, input: Input<'a>) -> Reply<'a> {
    input.args()?;
    projection.room_for_change()?;
    let change = projection.note_gap();
    reply(projection.result(&change))
}

/// Every block, in order, with its whole text.
///
/// Result: [block]
pub fn display_blocks<'a>(projection: &mut Projection, input: Input<'a>) -> Reply<'a> {
    input.args()?;
    reply(projection.blocks()?)
}
