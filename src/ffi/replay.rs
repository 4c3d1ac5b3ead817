//! Entry points for web events, the bus and SSE frames.

use super::boundary::{Reply, reply};
use crate::context::Context;
use crate::error::Result;
use crate::json::{Array, FromJson, Input, Json, object};
use crate::memory;
use crate::replay::{self, Bus, Epoch, MAX_BUFFERED, QueueLimits, ResumePoint};

/// A limit, which leaves room for at least one.
struct Positive(usize);

impl FromJson<'_> for Positive {
    const EXPECTED: &'static str = "an integer from 1 to 2^53 - 1";

    fn from_json(json: Json<'_>) -> Option<Self> {
        usize::from_json(json).filter(|&limit| limit > 0).map(Self)
    }
}

/// # Replay
///
/// Web events with each run of `chunk`, of `thinking`, or of `tool-args` for one file merged into one event, which has
/// the `seq` of the run's last.
///
/// Input:  {events}
/// Result: [event]
/// Errors: BAD_INPUT names the malformed event and its field
pub fn coalesce(input: Input<'_>) -> Reply<'_> {
    replay::coalesce(input.text()?)
}

/// The bytes to send on a `text/event-stream`: a gap frame if `missed` or `stale` calls for one, a frame for each
/// event, and a keep-alive if asked. A result of `sidelog_v1_bus_attach` is valid input.
///
/// Input:  {events?, missed?, stale?, firstSeq?, lastSeq?, keepAlive?}
/// Result: the frames, not JSON
/// Errors: BAD_INPUT for an event that is malformed or has no `seq`
pub fn sse_frames(input: Input<'_>) -> Reply<'_> {
    replay::frames(&input.args()?)
}

/// Opens a bus that holds the latest `capacity` events, 5000 by default, and numbers them from `lastSeq` + 1.
///
/// A subscription may fall `maxQueued` events (100,000) or `maxQueuedBytes` (64 MiB) behind. Past that, its last
/// delivery is {"overflow":true,"after":N}: close it, and attach again after N.
///
/// `epoch` names this run of the bus. Events carry it as `busEpoch`, their SSE ids are "EPOCH:SEQ", and any other id is
/// stale. A bus makes up its own, unless it is given one or a `lastSeq`: with that, the host sees to it that a number is
/// never used twice.
///
/// Input:  {capacity?, lastSeq?, epoch?, maxQueued?, maxQueuedBytes?}
pub fn bus_open(input: Input<'_>) -> Result<Bus> {
    let args = input.args()?;
    let limit = |key, default| args.optional(key).map(|limit| limit.map_or(default, |Positive(limit)| limit));
    let QueueLimits { events, bytes } = QueueLimits::default();
    let limits = QueueLimits { events: limit("maxQueued", events)?, bytes: limit("maxQueuedBytes", bytes)? };
    let last_seq: Option<u64> = args.optional("lastSeq")?;
    let epoch = args.optional("epoch")?.or_else(|| last_seq.is_none().then(Epoch::random));
    Ok(Bus::new(limit("capacity", MAX_BUFFERED)?, last_seq.unwrap_or(0), epoch, limits))
}

/// Gives an event the next `seq`, and the time as `at` if it has none, then stores and delivers it. If a delivery on
/// this bus is under way, here or on another thread, that call delivers the event too. Once it has been left 32, or the
/// queue is full, other threads wait for it to finish, unless its callback has not returned for half a second.
///
/// Input:  a web event
/// Result: the stamped event
/// Errors: BAD_INPUT names the malformed field
pub fn bus_emit<'a>(cx: &Context, handle: u64, input: Input<'a>) -> Reply<'a> {
    reply(&*cx.with_deliveries(handle, input.bytes.len(), |bus| bus.emit(input.text()?))?)
}

/// The events held whose `seq` is above `after`, as they were emitted. A string `after` is read as a `Last-Event-ID`.
///
/// Input:  {after?}
/// Result: [event]
pub fn bus_since<'a>(bus: &mut Bus, input: Input<'a>) -> Reply<'a> {
    let after = ResumePoint::argument(&input.args()?)?.seq(bus.epoch.as_ref()).unwrap_or(0);
    memory::room_for_result(bus.bytes_since(after))?;
    reply(Array(bus.since(after).map(|event| event.json())))
}

/// The coalesced backlog for a client that has seen up to `after`, a number or a `Last-Event-ID`. `missed` counts
/// events that are no longer held. `stale` means that `after` is from an earlier bus, and everything is replayed.
///
/// Input:  {after?}
/// Result: {events, firstSeq, lastSeq, missed, stale}
pub fn bus_resume<'a>(cx: &Context, handle: u64, input: Input<'a>) -> Reply<'a> {
    cx.with(handle, |bus: &mut Bus| bus.resume(&ResumePoint::argument(&input.args()?)?))?.write(None)
}

/// Subscribes to later events. They queue until `sidelog_v1_bus_start`; `sidelog_v1_close` ends the subscription.
///
/// Result: {subscription}
/// Errors: INVALID_ARGUMENT in a context that has neither a `deliver` callback nor `take`
pub fn bus_subscribe<'a>(cx: &Context, handle: u64, input: Input<'a>) -> Reply<'a> {
    let (subscription, _) = cx.subscribe(handle, |_| input.args())?;
    reply(object! { "subscription": subscription })
}

/// Resumes and subscribes in one step, so that no event is lost or doubled in between. Send the backlog, then start
/// the subscription.
///
/// Input:  {after?}
/// Result: {events, firstSeq, lastSeq, missed, stale, subscription}
/// Errors: INVALID_ARGUMENT in a context that has neither a `deliver` callback nor `take`
pub fn bus_attach<'a>(cx: &Context, handle: u64, input: Input<'a>) -> Reply<'a> {
    let (subscription, backlog) = cx.subscribe(handle, |bus| bus.resume(&ResumePoint::argument(&input.args()?)?))?;
    backlog.write(Some(subscription))
}

/// Starts the subscription `handle`: delivers what it has queued, and from then on each event as it is emitted.
/// Starting twice is OK.
///
/// Result: null
pub fn bus_start<'a>(cx: &Context, handle: u64, input: Input<'a>) -> Reply<'a> {
    input.args()?;
    reply(cx.start(handle)?)
}

/// Takes queued deliveries, in place of the `deliver` callback, and never waits for one. If `handle` is a subscription,
/// started or not, they are its own. If it is a bus, they are those of all its started subscriptions, in the order that
/// the callback would get them. One call takes at most `limit`, and about 64 KiB; `more` says whether any are left.
///
/// Input:  {limit?}
/// Result: {deliveries, more}; a delivery is {subscription, event}, or at last {subscription, overflow, after}
pub fn bus_take<'a>(cx: &Context, handle: u64, input: Input<'a>) -> Reply<'a> {
    let limit = input.args()?.optional("limit")?.map_or(usize::MAX, |Positive(limit)| limit);
    reply(cx.take(handle, limit)?)
}

/// How many events the bus holds, the latest `seq`, and how many subscriptions it has that have not overflowed.
///
/// Result: {length, lastSeq, watchers}
pub fn bus_info<'a>(bus: &mut Bus, input: Input<'a>) -> Reply<'a> {
    input.args()?;
    reply(bus.info())
}
