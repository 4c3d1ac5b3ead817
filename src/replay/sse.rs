//! Server-sent events: the frames that go out, and the `Last-Event-ID` that comes back.
//!
//! A frame holds only integers, an epoch and compact JSON, in which a line break is always an escape. So nothing in an
//! event can start a field or end a frame.
//!
//! Respond with `Content-Type: text/event-stream` and `Cache-Control: no-cache`. Pass `sse_frames` the result of
//! `bus_attach` as it is, and then each delivery as `{"events":[…]}`. It writes these frames, in this order:
//!
//! | Frame | When | Bytes |
//! | --- | --- | --- |
//! | Gap | `missed` is above 0, or `stale` | `event: gap\ndata: {"missed":1,"stale":false,"firstSeq":2}\n\n` |
//! | Event | For each of `events` | `id: <epoch>:<seq>\ndata: <event>\n\n` |
//! | Keep-alive | `keepAlive` | `data: {"t":"ping","at":<now>,"seq":<lastSeq>}\n\n` |
//!
//! Events have no `event:` line, so `onmessage` receives every type. An event's `seq` must be an integer. Prefer the
//! keep-alive frame to emitting `ping`, which takes a place in the bus and splits a run. Without `firstSeq` or
//! `lastSeq`, the numbers of `events` are used.

use std::borrow::Cow;

use super::event::{EPOCH_KEY, Epoch, FIELDS, WebEvent};
use crate::clock;
use crate::error::{ErrorKind, Result};
use crate::json::{Args, Encode, FromJson, Json, MAX_SAFE_INTEGER, Output, Row, object};

/// The frames for a call's `events`, after one for a gap if there is any. Absent numbers are taken from the events.
pub fn frames(args: &Args<'_>) -> Result<Output<'static>> {
    let events: Vec<Json> = args.optional("events")?.unwrap_or_default();
    let (missed, stale) = (args.optional("missed")?.unwrap_or(0_u64), args.optional("stale")?.unwrap_or(false));
    let (first_seq, last_seq) = (args.optional("firstSeq")?, args.optional("lastSeq")?);
    let keep_alive = args.optional("keepAlive")?.unwrap_or(false);

    let numbered = |(at, event): (usize, &Json)| {
        let seq = WebEvent::read(&Row::of(*event, &FIELDS)).and_then(|event| event.seq.required("seq"));
        seq.map_err(|error| error.within(format_args!("events[{at}]")))
    };
    let seqs: Vec<u64> = events.iter().enumerate().map(numbered).collect::<Result<_>>()?;
    let last_seq = last_seq.or(seqs.last().copied()).unwrap_or(0);

    let mut out = Output::default();
    if missed > 0 || stale {
        let first_seq = first_seq.or(seqs.first().copied()).unwrap_or(last_seq + 1);
        out.push_raw("event: gap\n");
        end_frame(&mut out, object! { "missed": missed, "stale": stale, "firstSeq": first_seq });
    }
    for (event, seq) in events.iter().zip(seqs) {
        out.push_raw("id: ");
        if let Some(epoch) = Epoch::from_json(event.get(EPOCH_KEY)) {
            out.push_raw(epoch.as_str());
            out.push_raw(":");
        }
        out.push(seq);
        out.push_raw("\n");
        end_frame(&mut out, Json::trusted(&event.compact()));
    }
    if keep_alive {
        end_frame(&mut out, object! { "t": "ping", "at": clock::now(), "seq": last_seq });
    }
    Ok(out)
}

fn end_frame(out: &mut Output<'_>, data: impl Encode) {
    out.push_raw("data: ");
    out.push(data);
    out.push_raw("\n\n");
}

/// Where a client left off.
pub enum ResumePoint<'a> {
    Seq(u64),
    /// The header as the browser sent it.
    LastEventId(Cow<'a, str>),
}

impl<'a> ResumePoint<'a> {
    /// A call's optional `after` argument.
    pub fn argument(args: &Args<'a>) -> Result<Self> {
        let after = args.get("after").or(Json::trusted("0"));
        // The cast saturates, so a negative number counts as 0.
        let seq = || after.number().filter(|number| number.fract() == 0.0).map(|number| Self::Seq(number as u64));
        after.str().map(Self::LastEventId).or_else(seq).ok_or_else(|| {
            after.mismatch("after", "an integer or a Last-Event-ID string").into_kind(ErrorKind::InvalidArgument)
        })
    }

    /// The last `seq` that the client has from a bus with `epoch`. `None` if its id is from another run.
    pub fn seq(&self, epoch: Option<&Epoch>) -> Option<u64> {
        let id = match self {
            Self::Seq(seq) => return Some(*seq),
            Self::LastEventId(header) => header.trim_matches([' ', '\t']),
        };
        match epoch {
            Some(epoch) if !["", "0"].contains(&id) => digits(id.strip_prefix(epoch.as_str())?.strip_prefix(':')?),
            _ => Some(digits(id).unwrap_or(0)),
        }
    }
}

fn digits(id: &str) -> Option<u64> {
    let digits = Some(id).filter(|id| id.bytes().all(|byte| byte.is_ascii_digit()))?;
    digits.parse().ok().filter(|&seq| seq <= MAX_SAFE_INTEGER as u64)
}
