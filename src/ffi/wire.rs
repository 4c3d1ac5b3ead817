//! Entry points for recording an SDK's traffic in a log.

use std::borrow::Cow;

use super::boundary::{Reply, reply};
use crate::context::ViewedLog;
use crate::json::{Input, Object, OrNull, object};
use crate::memory::Cost;
use crate::provider;

/// Traffic is decoded, written as lines, and read back as events.
const COST: Cost = Cost { copies: 12, per_item: 1536 };

/// # Recording traffic
///
/// Gives a log of the format "wire" a request that the host's client is sending. `request` is its body. `path` is the
/// path of its URL, which tells the provider and is not stored; or name the `provider`. If the request continues the
/// conversation, it is recorded and `exchange` numbers it. For any other, such as one for a title or to another endpoint,
/// `exchange` is null and the reply is not wanted. docs/tap.md has the rule.
///
/// Input:  {request, path?, provider?}
/// Result: {exchange, provider, kept}: a retry or an edit takes back the events from `kept` on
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
    reply(
        object! { "exchange": OrNull(exchange), "provider": OrNull(provider), "kept": at_end.kept.min(at_request.kept) },
    )
}

/// Gives it the next bytes of a reply, decompressed and cut anywhere. `status` is the HTTP status, and `end` says that
/// no more will come, even if that is because the stream broke. Bytes are ignored once a later request is recorded. A
/// whole reply in one call costs the least, and is stored the most compactly.
///
/// Input:  the line {exchange, status?, end?}, an LF, and then the bytes; not one JSON document
/// Result: {events, kept}
/// Errors: as `sidelog_v1_wire_request`
pub fn wire_reply<'a>(log: &mut ViewedLog, input: Input<'a>) -> Reply<'a> {
    COST.of_json(input.bytes)?;
    let mut pieces = input.bytes.splitn(2, |&byte| byte == b'\n');
    let args = Input { bytes: pieces.next().unwrap_or_default(), ..input }.args()?;
    let (exchange, status, end) = (args.required("exchange")?, args.optional("status")?, args.optional("end")?);
    let bytes = pieces.next().unwrap_or_default();
    let ((), growth) = log.record(input.max_bytes, |recorder| {
        recorder.reply(exchange, status, bytes, end.unwrap_or(false));
        Ok(())
    })?;
    reply(growth)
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
