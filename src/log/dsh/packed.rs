//! The two short forms of a file: a run of deltas that is packed into one row, and `[first, last]` pairs in
//! `sourceEventSeqs`, which stand for every seq between.
//!
//! Both stay short in memory, and are expanded only as they are read. Each reports how much it would grow, so that the
//! log can refuse a file that expands past its limit.

use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use crate::error::{Error, ErrorKind, Result};
use crate::json::{Array, Encode, Json, JsonBuf, MAX_SAFE_INTEGER, Row, object};
use crate::model::{Body, Kind, Step, StreamEvent, TypedEvent, Voice, timed};

/// The record's type, the type of its deltas, and the member that lists their texts.
type Shape = (&'static str, &'static str, &'static str);

const TOOL_CALLS: Shape = ("tool-call-chunks", "tool-call-delta", "args");
const TEXT: Shape = ("text-chunks", "text-delta", "texts");
const REASONING: Shape = ("reasoning-chunks", "reasoning-delta", "texts");

/// About what an expanded delta takes beyond the values that are copied into it.
const EVENT_OVERHEAD: usize = 128;

fn shape_of(record_type: Json<'_>) -> Option<&'static Shape> {
    [&TEXT, &REASONING, &TOOL_CALLS].into_iter().find(|(name, ..)| record_type.is(name))
}

pub fn is_packed(record_type: Json<'_>) -> bool {
    shape_of(record_type).is_some()
}

/// What the deltas of a record have in common.
#[derive(Clone, Copy)]
struct Run<'a> {
    shape: &'static Shape,
    turn: Json<'a>,
    step: Json<'a>,
    index: Json<'a>,
    id: Json<'a>,
    name: Json<'a>,
}

/// One event of a packed row.
#[derive(Clone, Copy)]
pub struct Delta<'a> {
    pub seq: usize,
    time: i64,
    run: Run<'a>,
    /// Its text, or its piece of a call's arguments.
    member: Json<'a>,
}

impl<'a> Delta<'a> {
    pub fn read(self) -> TypedEvent<'a> {
        let (Run { shape, turn, step, index, id, name }, text) = (self.run, self.member.text().unwrap_or_default());
        let event = match *shape {
            TEXT => StreamEvent::text_delta(Voice::Text, text),
            REASONING => StreamEvent::text_delta(Voice::Reasoning, text),
            _ => StreamEvent::Call { place: index.count().unwrap_or(0) as i64, id, name, arguments: text },
        };
        let step = Step { turn: turn.int().unwrap_or(0), step: step.int().unwrap_or(0) };
        TypedEvent { time: self.time, step, is_replacement: false, body: Body::Chunk(event) }
    }
}

impl Encode for Delta<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        let Run { shape, turn, step, index, id, name } = self.run;
        let (text, arguments) =
            if *shape == TOOL_CALLS { (None, Some(self.member)) } else { (Some(self.member), None) };
        let chunk = object! { "type": shape.1, "index": index, "id": id, "name": name, "text": text, "argumentsDelta": arguments };
        let data = object! { "turn": turn, "step": step, "chunk": chunk };
        object! { "type": Kind::AssistantChunk.name(), "seq": self.seq, "time": self.time, "data": data }.encode(out);
    }
}

/// A line that stands for consecutive `assistant/chunk` events.
#[derive(Clone)]
pub struct PackedRow<'a> {
    pub seq0: usize,
    run: Run<'a>,
    /// The time and the text of each delta.
    members: Rc<[(i64, Json<'a>)]>,
}

impl<'a> PackedRow<'a> {
    pub fn read(line: Json<'a>) -> Result<Self> {
        let row = Row::of(line, &["type", "seq0", "time0", "data"]);
        let [kind, seq0, time0, data] = row.fields;
        let shape @ &(_, _, list) = shape_of(kind).ok_or_else(|| bad("its type is unknown"))?;
        let data = Row::of(data, &["turn", "step", "index", "dt", list, "id", "name"]);
        let [turn, step, index, gaps, members, id, name] = data.fields;

        let named = if *shape == TOOL_CALLS {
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
        Ok(Self { seq0: seq0.required("seq0")?, run: Run { shape, turn, step, index, id, name }, members })
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// About how many bytes the row gains by expanding.
    pub fn growth(&self) -> usize {
        let repeated = [self.run.turn, self.run.step, self.run.index, self.run.id, self.run.name];
        (EVENT_OVERHEAD + repeated.iter().map(|value| value.raw().len()).sum::<usize>()).saturating_mul(self.len() - 1)
    }

    /// The row's events whose seqs are `within` a range.
    pub fn deltas(self, within: Range<usize>) -> impl Iterator<Item = Delta<'a>> + Clone {
        (within.start.max(self.seq0)..within.end.min(self.seq0 + self.len())).map(move |seq| {
            let (time, member) = self.members[seq - self.seq0];
            Delta { seq, time, run: self.run, member }
        })
    }
}

fn bad(why: impl std::fmt::Display) -> Error {
    ErrorKind::BadInput.because(format_args!("bad packed row: {why}"))
}

pub fn has_ranges(sources: Json<'_>) -> bool {
    sources.is_array() && sources.raw()[1..].contains('[')
}

fn range(entry: Json<'_>) -> Option<RangeInclusive<u64>> {
    match entry.items()[..] {
        [first, last] => Some(first.count()?..=last.count()?).filter(|range| !range.is_empty()),
        _ => entry.count().map(|seq| seq..=seq),
    }
}

/// Checks the sources of the event `seq`, and returns about how many bytes they gain by expanding.
pub fn check_ranges(sources: Json<'_>, seq: usize) -> Result<usize> {
    let bad = |why| ErrorKind::BadInput.because(format_args!("`sourceEventSeqs` {why}"));
    let (mut next, mut count) = (0, 0);
    for entry in sources.items() {
        let range = range(entry).ok_or_else(|| bad("must hold seqs and [first, last] pairs"))?;
        if *range.start() < next {
            return Err(bad("has ranges, so it must be strictly increasing"));
        }
        next = range.end() + 1;
        count += next - range.start();
    }
    if count > seq as u64 {
        return Err(bad(&format!("cites {count} events, but only {seq} come before it")));
    }
    Ok((count as usize).saturating_mul(next.checked_ilog10().unwrap_or(0) as usize + 2))
}

/// `event` with its ranges in `sourceEventSeqs` replaced by the seqs that they stand for.
pub fn expand_ranges(event: Json<'_>) -> JsonBuf {
    let seqs = event.get("sourceEventSeqs").items().into_iter().filter_map(range).flatten();
    event.with(&[("sourceEventSeqs", &Array(seqs))])
}
