//! Server-sent events: the frames that go out, and the `Last-Event-ID` that comes back.
//!
//! A frame holds only integers and compact JSON, in which a line break is always an escape. So nothing in an event
//! can start a field or end a frame.

use super::event::{FIELDS, WebEvent};
use crate::clock;
use crate::error::{ErrorKind, Result};
use crate::json::{Args, Encode, Json, MAX_SAFE_INTEGER, Output, Row, object};

/// What to send. Absent numbers are taken from the events.
pub struct Frames<'a> {
    pub events: Vec<Json<'a>>,
    pub missed: u64,
    pub stale: bool,
    pub first_seq: Option<u64>,
    pub last_seq: Option<u64>,
    pub keep_alive: bool,
}

impl Frames<'_> {
    pub fn write(&self) -> Result<Output<'static>> {
        let numbered = |(at, event): (usize, &Json)| {
            let seq = WebEvent::read(&Row::of(*event, &FIELDS)).and_then(|event| event.seq.required("seq"));
            seq.map_err(|error| error.within(format_args!("events[{at}]")))
        };
        let seqs: Vec<u64> = self.events.iter().enumerate().map(numbered).collect::<Result<_>>()?;
        let last_seq = self.last_seq.or(seqs.last().copied()).unwrap_or(0);

        let mut out = Output::default();
        if self.missed > 0 || self.stale {
            let first_seq = self.first_seq.or(seqs.first().copied()).unwrap_or(last_seq + 1);
            out.push_raw("event: gap\n");
            end_frame(&mut out, object! { "missed": self.missed, "stale": self.stale, "firstSeq": first_seq });
        }
        for (event, seq) in self.events.iter().zip(seqs) {
            out.push_raw("id: ");
            out.push(seq);
            out.push_raw("\n");
            end_frame(&mut out, Json::trusted(&event.compact()));
        }
        if self.keep_alive {
            end_frame(&mut out, object! { "t": "ping", "at": clock::now(), "seq": last_seq });
        }
        Ok(out)
    }
}

fn end_frame(out: &mut Output<'_>, data: impl Encode) {
    out.push_raw("data: ");
    out.push(data);
    out.push_raw("\n\n");
}

/// A call's optional `after` argument: any integer, or a `Last-Event-ID` header as the browser sent it.
pub fn resume_point(args: &Args<'_>) -> Result<u64> {
    let after = args.get("after").or(Json::trusted("0"));
    if let Some(header) = after.str() {
        return Ok(last_event_id(&header).unwrap_or(0));
    }
    // The cast saturates, so a negative number counts as 0.
    after.number().filter(|number| number.fract() == 0.0).map(|number| number as u64).ok_or_else(|| {
        after.mismatch("after", "an integer or a Last-Event-ID string").into_kind(ErrorKind::InvalidArgument)
    })
}

fn last_event_id(header: &str) -> Option<u64> {
    let digits = Some(header.trim_matches([' ', '\t'])).filter(|id| id.bytes().all(|byte| byte.is_ascii_digit()))?;
    digits.parse().ok().filter(|&seq| seq <= MAX_SAFE_INTEGER as u64)
}
