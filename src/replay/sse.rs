//! Server-sent events: the frames that go out, and the `Last-Event-ID` that comes back.
//!
//! A frame holds only integers, an epoch and compact JSON, in which a line break is always an escape. So nothing in an event
//! can start a field or end a frame.

use std::borrow::Cow;

use super::epoch::{EPOCH_KEY, Epoch};
use super::event::{FIELDS, WebEvent};
use crate::clock;
use crate::error::{ErrorKind, Result};
use crate::json::{Args, Encode, FromJson, Json, MAX_SAFE_INTEGER, Output, Row, object};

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
            if let Some(epoch) = Epoch::from_json(event.get(EPOCH_KEY)) {
                out.push_raw(epoch.as_str());
                out.push_raw(":");
            }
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
