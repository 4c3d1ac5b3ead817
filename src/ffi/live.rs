//! Entry points for the chunks of a request that is still streaming.

use super::prelude::*;
use crate::live::{self, LiveBuffer, LiveChunk};

/// # Live chunks
///
/// Opens a buffer for the stream frames of up to 64 sessions. It keeps the newest `cap` chunks of each, 4000 by
/// default.
///
/// Input:  {cap?}
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sidelog_v1_live_open(
    cx: *mut Context,
    input: *const c_char,
    len: usize,
    handle: *mut u64,
    out: *mut Buf,
) -> i32 {
    open(cx, input, len, handle, out, |input| Ok(LiveBuffer::new(input.args()?.optional("cap")?)))
}

/// Takes in a `start`, `chunk` or `end` frame. A chunk that is out of order drops its attempt; other frames that make
/// no sense are ignored.
///
/// Input:  {sessionId, frame}
/// Result: null
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sidelog_v1_live_push(
    cx: *mut Context,
    handle: u64,
    input: *const c_char,
    len: usize,
    out: *mut Buf,
) -> i32 {
    method(cx, handle, input, len, out, |buffer: &mut LiveBuffer, input| {
        let args = input.args()?;
        buffer.push(&args.required("sessionId")?, args.required("frame")?);
        reply(())
    })
}

/// The chunks of a session's current attempt, oldest first. Other calls take them as `live`.
///
/// Input:  {sessionId}
/// Result: [{attemptId, turn, step, index, time, chunk}]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sidelog_v1_live_chunks(
    cx: *mut Context,
    handle: u64,
    input: *const c_char,
    len: usize,
    out: *mut Buf,
) -> i32 {
    method(cx, handle, input, len, out, |buffer: &mut LiveBuffer, input| {
        reply(buffer.chunks(&input.args()?.required("sessionId")?))
    })
}

/// Live chunks as `assistant/live-chunk` rows, numbered after the last durable seq, which may be -1. Real events will
/// reuse those numbers, so never advance a cursor from them.
///
/// Input:  {chunks, tailSeq}
/// Result: [row]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sidelog_v1_live_events_of(input: *const c_char, len: usize, out: *mut Buf) -> i32 {
    pure(input, len, out, |input| {
        let args = input.args()?;
        reply(live::rows(&LiveChunk::read_all(args.required("chunks")?), args.required("tailSeq")?))
    })
}
