//! Entry points for the chunks of a request that is still streaming.

use super::boundary::{Reply, reply};
use crate::error::Result;
use crate::json::Input;
use crate::live::{self, LiveBuffer, LiveChunk};

/// # Live chunks
///
/// Opens a buffer for the stream frames of up to 64 sessions. It keeps the newest `cap` chunks of each, by default
/// 262,144, which is more than any model writes in one reply. Where the cap has dropped the start of a reply, views,
/// snapshots and side requests say so.
///
/// Input:  {cap?}
pub fn live_open(input: Input<'_>) -> Result<LiveBuffer> {
    Ok(LiveBuffer::new(input.args()?.optional("cap")?))
}

/// Takes in a `start`, `chunk` or `end` frame. A chunk that is out of order drops its attempt; other frames that make
/// no sense are ignored.
///
/// Input:  {sessionId, frame}
/// Result: null
pub fn live_push<'a>(buffer: &mut LiveBuffer, input: Input<'a>) -> Reply<'a> {
    let args = input.args()?;
    buffer.push(&args.required("sessionId")?, args.required("frame")?);
    reply(())
}

/// The chunks of a session's current attempt, oldest first. Other calls take them as `live`.
///
/// Input:  {sessionId}
/// Result: [{attemptId, turn, step, index, time, chunk}]
pub fn live_chunks<'a>(buffer: &mut LiveBuffer, input: Input<'a>) -> Reply<'a> {
    reply(buffer.chunks(&input.args()?.required("sessionId")?)?)
}

/// Live chunks as `assistant/live-chunk` rows, numbered after the last durable seq, which may be -1. Real events will
/// reuse those numbers, so never advance a cursor from them.
///
/// Input:  {chunks, tailSeq}
/// Result: [row]
pub fn live_events_of(input: Input<'_>) -> Reply<'_> {
    let args = input.args()?;
    reply(live::rows(&LiveChunk::read_all(args.required("chunks")?), args.required("tailSeq")?))
}
