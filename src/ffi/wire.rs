//! Entry points for recording an SDK's traffic in a log.

use std::borrow::Cow;
use std::path::Path;

use super::boundary::{Reply, reply};
use crate::context::ViewedLog;
use crate::error::ErrorKind;
use crate::json::{Input, Json, JsonBuf, Object, OrNull, object};
use crate::memory::Cost;
use crate::provider;
use crate::recorder::place;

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
    let Object(body) = args.required("request")?;
    let endpoint = provider::endpoint(&args, body)?;
    match endpoint {
        Some(_) => log.make_file()?,
        None => log.unread_path = provider::path_argument(&args)?,
    }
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

/// Gives a wire log the next bytes of a reply, decompressed and cut anywhere. `status` is the HTTP status, and `end` says that
/// no more will come, even if that is because the stream broke. Bytes are ignored once a later request is recorded. A
/// whole reply in one call costs the least, and is stored the most compactly.
///
/// An error is stored and shown, and may quote a key. So with a `status` of 400 or more, pass the request's `headers` as an
/// object. They are not stored, and the keys among them are masked.
///
/// Outside a turn that the host has begun, streams hold back an error that an SDK may retry. For that, pass the response's
/// headers `retry-after` and `retry-after-ms` with `end`, as the strings `retryAfter` and `retryAfterMs`.
///
/// Once the reply has ended, `outcome` says how. Only "completed" is a whole answer. The others are "max-tokens", "blocked",
/// "error", "interrupted" for a stream that broke, and "paused" and "cut-off", which come with the server's `stopReason`.
///
/// Input:  the line {exchange, status?, end?, headers?, retryAfter?, retryAfterMs?}, an LF, and then the bytes; not one JSON document
/// Result: {events, kept, outcome?, stopReason?}
/// Errors: as `sidelog_v1_wire_request`
pub fn wire_reply<'a>(log: &mut ViewedLog, input: Input<'a>) -> Reply<'a> {
    COST.of_json(input.bytes)?;
    let (args, bytes) = input.line_and_bytes()?;
    let (exchange, status, end) = (args.required("exchange")?, args.optional("status")?, args.optional("end")?);
    let ((), growth) = log.record(input.max_bytes, |recorder| {
        recorder.mask_headers(args.get("headers"));
        let number = |name: &str| args.get(name).str()?.trim().parse::<f64>().ok();
        let retry_after = || number("retryAfterMs").or(number("retryAfter").map(|seconds| seconds * 1000.0));
        match end {
            Some(true) => recorder.last_bytes(exchange, status, bytes, retry_after()),
            _ => recorder.reply(exchange, status, bytes, false),
        }
        Ok(())
    })?;
    let ending = log.recorder()?.ending(exchange).map(JsonBuf::json).unwrap_or_default();
    let [outcome, reason] = ending.pick(["outcome", "stopReason"]);
    reply(object! { "events": growth.events, "kept": growth.kept, "outcome": outcome, "stopReason": reason })
}

/// Gives a wire log a tool's result, which it would otherwise see only in the next request. `callId` is the tool's name where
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

/// Begins a turn. Until `sidelog_v1_wire_end`, every request is this conversation's, a failed reply ends nothing, and
/// recording never stops. Meanwhile the handle holds a lock on a file beside the log's. If the log has no file, the host
/// holds the lock, so a turn that another handle left open is ended as interrupted.
///
/// Result: {events, kept}
/// Errors: INVALID_ARGUMENT, with the reason "conversation-busy", while a turn is running; as `sidelog_v1_wire_request`
pub fn wire_begin<'a>(log: &mut ViewedLog, input: Input<'a>) -> Reply<'a> {
    input.args()?;
    reply(log.begin_turn(input.max_bytes)?)
}

/// Ends the turn that this handle has begun or is recording, if there is one. `outcome` is "completed", "error" or
/// "interrupted". `error` is stored, and shown on pages. If the last reply failed or was cut short, the turn ends as that
/// did. In a log that has no file, "interrupted" also ends a turn that another handle left open.
///
/// Input:  {outcome?, error?}
/// Result: {events, kept}
/// Errors: as `sidelog_v1_wire_request`
pub fn wire_end<'a>(log: &mut ViewedLog, input: Input<'a>) -> Reply<'a> {
    let args = input.args()?;
    let outcome = args.optional::<Cow<str>>("outcome")?.unwrap_or("completed".into());
    if !matches!(&*outcome, "completed" | "error" | "interrupted") {
        return Err(ErrorKind::InvalidArgument.because(r#"`outcome` must be "completed", "error" or "interrupted""#));
    }
    let (error, ends_any) = (args.optional::<Cow<str>>("error")?, outcome == "interrupted" && log.file.is_none());
    let ((), growth) = log.record(input.max_bytes, |recorder| {
        match ends_any && !recorder.has_turn() {
            true => recorder.end_orphaned(),
            false => recorder.end(&outcome, error.as_deref()),
        }
        Ok(())
    })?;
    reply(growth)
}

/// Where the conversation with the name `id`, which may be any string, is kept. With `dir`, that is a file for
/// `sidelog_v1_log_open` and a folder for its side threads. Without, it is keys in Redis, with the script that writes them.
/// docs/wire.md has the steps.
///
/// Input:  {id, dir?}
/// Result: {path, threads} or {stream, lease, threads, leaseMs, script}
pub fn conversation_place(input: Input<'_>) -> Reply<'_> {
    let args = input.args()?;
    let id: Json = args.required::<Cow<str>>("id").map(|_| args.get("id"))?;
    match args.optional::<Cow<str>>("dir")? {
        Some(dir) => reply(place::in_directory(id, Path::new(&*dir))?),
        None => reply(place::in_redis(id)),
    }
}
