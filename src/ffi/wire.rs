//! Entry points for recording an SDK's traffic in a log.

use std::borrow::Cow;

use super::boundary::{Reply, reply};
use crate::context::ViewedLog;
use crate::json::{Input, JsonBuf, Object, OrNull, object};
use crate::memory::Cost;
use crate::provider;

/// Traffic is decoded, written as lines, and read back as events.
const COST: Cost = Cost { copies: 12, per_item: 1536 };

/// # Recording traffic
///
/// Gives a log of the format "wire" a request that the host's client is sending. `request` is its body. `path` is the
/// path of its URL, which tells the provider and is not stored; or name the `provider`. If the request continues the
/// conversation, it is recorded and `exchange` numbers it. For any other, such as one for a title or to another endpoint,
/// `exchange` is null and the reply is not wanted. `stopped` says that a second conversation has ended the recording.
/// docs/tap.md has the rule. Credentials in the body stay in this process's memory. A file is locked for each call, which
/// first reads what other processes have added to it.
///
/// Input:  {request, path?, provider?}
/// Result: {exchange, provider, kept, stopped?}: a retry or an edit takes back the events from `kept` on
/// Errors: INVALID_ARGUMENT for a log of another format; IO if its file cannot be written
pub fn wire_request<'a>(log: &mut ViewedLog, input: Input<'a>) -> Reply<'a> {
    COST.of_json(input.bytes)?;
    let args = input.args()?;
    let (Object(body), endpoint) = (args.required("request")?, provider::endpoint(&args)?);
    let ((), at_end) = log.record(input.max_bytes, |recorder| {
        recorder.end_whole_reply();
        Ok(())
    })?;
    let (exchange, at_request) = log.record(input.max_bytes, |recorder| match endpoint {
        Some((dialect, streams)) => recorder.request(dialect, body, streams),
        None => Ok(None),
    })?;
    let provider = endpoint.map(|(dialect, _)| dialect.name());
    let (kept, stopped) = (at_end.kept.min(at_request.kept), log.recorder()?.has_stopped().then_some(true));
    reply(object! { "exchange": OrNull(exchange), "provider": OrNull(provider), "kept": kept, "stopped": stopped })
}

/// Gives it the next bytes of a reply, decompressed and cut anywhere. `status` is the HTTP status, and `end` says that
/// no more will come, even if that is because the stream broke. Bytes are ignored once a later request is recorded. A
/// whole reply in one call costs the least, and is stored the most compactly.
///
/// Once the reply has ended, `outcome` says how. Only "completed" is a whole answer. The others are "max-tokens", "blocked",
/// "error", "interrupted" for a stream that broke, and "paused" and "cut-off", which come with the server's `stopReason`.
///
/// Input:  the line {exchange, status?, end?}, an LF, and then the bytes; not one JSON document
/// Result: {events, kept, outcome?, stopReason?}
/// Errors: as `sidelog_v1_wire_request`
pub fn wire_reply<'a>(log: &mut ViewedLog, input: Input<'a>) -> Reply<'a> {
    COST.of_json(input.bytes)?;
    let (args, bytes) = input.line_and_bytes()?;
    let (exchange, status, end) = (args.required("exchange")?, args.optional("status")?, args.optional("end")?);
    let ((), growth) = log.record(input.max_bytes, |recorder| {
        recorder.reply(exchange, status, bytes, end.unwrap_or(false));
        Ok(())
    })?;
    let ending = log.recorder()?.ending(exchange).map(JsonBuf::json).unwrap_or_default();
    let [outcome, reason] = ending.pick(["outcome", "stopReason"]);
    reply(object! { "events": growth.events, "kept": growth.kept, "outcome": outcome, "stopReason": reason })
}

/// Gives it a tool's result, which it would otherwise see only in the next request. `callId` is the tool's name where
/// the call has no id.
///
/// Input:  {callId, content, isError?}
/// Result: {events, kept}
/// Errors: as `sidelog_v1_wire_request`; INVALID_ARGUMENT if the current reply has no such call
pub fn wire_result<'a>(log: &mut ViewedLog, input: Input<'a>) -> Reply<'a> {
    COST.of_json(input.bytes)?;
    let args = input.args()?;
    let (id, content): (Cow<str>, Cow<str>) = (args.required("callId")?, args.required("content")?);
    let failed = args.optional("isError")?.unwrap_or(false);
    reply(log.record(input.max_bytes, |recorder| recorder.result(&id, &content, failed))?.1)
}
