//! Runs of deltas that are stored as one record: the packed rows of a file.

use std::ops::Range;
use std::rc::Rc;

use super::event::{Event, Form, Kind};
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Json, JsonBuf, MAX_SAFE_INTEGER, Row, object};

/// The record's type, the type of its deltas, and the member that lists their texts.
type Shape = (&'static str, &'static str, &'static str);

const TOOL_CALLS: Shape = ("tool-call-chunks", "tool-call-delta", "args");
const SHAPES: [Shape; 3] =
    [("text-chunks", "text-delta", "texts"), ("reasoning-chunks", "reasoning-delta", "texts"), TOOL_CALLS];

/// About what an expanded delta takes beyond the values that are copied into it.
const EVENT_OVERHEAD: usize = 128;

fn shape_of(record_type: Json<'_>) -> Option<Shape> {
    SHAPES.into_iter().find(|(name, ..)| record_type.is(name))
}

pub fn is_packed(record_type: Json<'_>) -> bool {
    shape_of(record_type).is_some()
}

/// What the deltas of a record have in common.
#[derive(Clone, Copy)]
struct Run<'a> {
    shape: Shape,
    index: Json<'a>,
    id: Json<'a>,
    name: Json<'a>,
}

impl Run<'_> {
    fn chunk(self, member: Json<'_>) -> JsonBuf {
        let Self { shape: (_, kind, _), index, id, name } = self;
        if self.shape == TOOL_CALLS {
            JsonBuf::of(object! { "type": kind, "index": index, "id": id, "name": name, "argumentsDelta": member })
        } else {
            JsonBuf::of(object! { "type": kind, "index": index, "text": member })
        }
    }
}

/// Each member with its time. The first has no gap before it.
pub fn timed<'a>(members: Vec<Json<'a>>, time0: i64, gaps: Vec<Json<'a>>) -> impl Iterator<Item = (i64, Json<'a>)> {
    let gaps = gaps.into_iter().map(|gap| gap.int().unwrap_or(0)).chain(std::iter::repeat(0));
    members
        .into_iter()
        .zip(gaps)
        .scan(time0, |time, (member, gap)| Some((std::mem::replace(time, time.saturating_add(gap)), member)))
}

/// A line that stands for consecutive `assistant/chunk` events.
#[derive(Clone)]
pub struct PackedRow<'a> {
    pub seq0: usize,
    run: Run<'a>,
    turn: Json<'a>,
    step: Json<'a>,
    members: Rc<[(i64, Json<'a>)]>,
}

impl<'a> PackedRow<'a> {
    pub fn read(line: Json<'a>) -> Result<Self> {
        let row = Row::of(line, &["type", "seq0", "time0", "data"]);
        let [kind, seq0, time0, data] = row.fields;
        let shape @ (_, _, list) = shape_of(kind).ok_or_else(|| bad("its type is unknown"))?;
        let data = Row::of(data, &["turn", "step", "index", "dt", list, "id", "name"]);
        let [turn, step, index, gaps, members, id, name] = data.fields;

        let named = if shape == TOOL_CALLS {
            id.is_string() && (name.is_string() || !name.exists())
        } else {
            !id.exists() && !name.exists()
        };
        if row.has_others || data.has_others || !named || [turn, step, index].iter().any(|n| n.number().is_none()) {
            return Err(bad("its keys are not those of its type"));
        }
        let (members, gaps): (Vec<Json>, Vec<Json>) = (members.required(list)?, gaps.required("dt")?);
        if members.is_empty() || !members.iter().all(|member| member.is_string()) {
            return Err(bad(format_args!("`{list}` must be one or more strings")));
        }
        if gaps.len() + 1 != members.len() || gaps.iter().any(|gap| gap.int().is_none()) {
            return Err(bad(format_args!("`dt` must be {} integers, one for each gap", members.len() - 1)));
        }
        let members: Rc<[_]> = timed(members, time0.required("time0")?, gaps).collect();
        if members.iter().any(|(time, _)| time.unsigned_abs() > MAX_SAFE_INTEGER as u64) {
            return Err(bad("its times pass 2^53"));
        }
        Ok(Self { seq0: seq0.required("seq0")?, run: Run { shape, index, id, name }, turn, step, members })
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// About how many bytes the row gains by expanding.
    pub fn growth(&self) -> usize {
        let repeated = [self.turn, self.step, self.run.index, self.run.id, self.run.name];
        (EVENT_OVERHEAD + repeated.iter().map(|value| value.raw().len()).sum::<usize>()).saturating_mul(self.len() - 1)
    }

    /// The row's events whose seqs are `within` a range.
    pub fn events(self, within: Range<usize>) -> impl Iterator<Item = Event<'a>> + Clone {
        (within.start.max(self.seq0)..within.end.min(self.seq0 + self.len())).map(move |seq| {
            let (kind, (time, member)) = (Kind::AssistantChunk, self.members[seq - self.seq0]);
            let data = object! { "turn": self.turn, "step": self.step, "chunk": self.run.chunk(member) };
            let event = JsonBuf::of(object! { "type": kind.name(), "seq": seq, "time": time, "data": data });
            Event { seq, kind, form: Form::Plain, text: String::from(event).into(), loans: None }
        })
    }
}

fn bad(why: impl std::fmt::Display) -> Error {
    ErrorKind::BadInput.because(format_args!("bad packed row: {why}"))
}
