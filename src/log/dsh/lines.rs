//! DeepSeek Harness's events as they were written, with an index over them.
//!
//! Packed rows and seq ranges stay as they are, and expand only as they are read. The index has each line's kind and
//! the state of the inbox, so a fork parses only the open turn.

use std::ops::Range;

use super::jobs::Jobs;
use super::packed::{self, PackedRow};
use crate::error::{ErrorKind, Result};
use crate::json::{Args, Encode, Input, Json, Obj, Output, Row, fold_alike};
use crate::memory::{self, push_tightly};
use crate::model::{Kind, Progress};

/// The inbox's queues, in the order that a turn takes from them.
pub const INBOX_TARGETS: [&str; 2] = ["next-step", "next-turn"];
/// Seqs fit in 29 bits, so that a view's offsets, which are 2^24 times larger, stay safe integers.
pub const MAX_EVENTS: usize = 1 << 29;
/// The members of a line that storing it has to read.
pub const LINE_KEYS: [&str; 4] = ["type", "seq", "data", "sourceEventSeqs"];
pub type LineRow<'a> = Row<'a, 4>;

/// The members that an event may have.
const ENVELOPE: [&str; 7] = ["type", "seq", "time", "data", "surfaceOp", "sourceEventSeqs", "ignorable"];
/// A lower bound on the length of a real line, for estimating how many rows some bytes can add.
const SHORT_LINE: usize = 32;

/// The lines of an open log.
#[derive(Default)]
pub struct DshLines {
    /// Each line ends in LF.
    text: String,
    index: Index,
    /// About how many bytes the events take beyond `text`: what packed rows and seq ranges gain by expanding, plus each
    /// line's `consulted`. It is bounded by `max_growth`, so that a small file cannot stand for a huge log.
    growth: usize,
}

/// The events in the input of one call, indexed where they lie.
pub struct Parsed<'a> {
    text: &'a str,
    index: Index,
}

/// A borrowed view of the events in a `DshLines` or a `Parsed`.
#[derive(Clone, Copy)]
pub struct DshEvents<'a> {
    text: &'a str,
    index: &'a Index,
}

/// How the text of a line differs from the events it stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// Several deltas in one row.
    Packed,
    /// Its `sourceEventSeqs` holds ranges.
    Ranged,
    /// It is not an object, or has members outside the envelope, which a seed must not.
    Untidy,
}

#[derive(Default)]
struct Index {
    rows: Vec<IndexRow>,
    /// The number of events.
    len: usize,
    /// The seq of each splice, and how many messages each queue holds after it.
    inbox: Vec<(usize, [u64; 2])>,
    /// The seq of each `turn/start` and `turn/end`.
    turn_edges: Vec<u32>,
    /// Empty in a `Parsed`: only `DshLines::push` looks for jobs.
    jobs: Jobs,
}

struct IndexRow {
    span: Range<usize>,
    /// The seq of its first event. A packed row has several.
    seq: u32,
    kind: Kind,
    form: Form,
}

/// What [`DshLines::undo`] goes back to.
#[derive(Clone, Copy)]
pub struct Checkpoint {
    rows: usize,
    growth: usize,
}

impl DshLines {
    /// The lines whose [`text`](Self::text) this is. The index is worked out again, so it is right by construction.
    pub fn of(text: &str) -> Result<Self> {
        let mut lines = Self::default();
        lines.reserve(text.len())?;
        memory::room_for(1, text.len())?;
        for line in text.split_terminator('\n') {
            lines.push(&Row::parse(line, &LINE_KEYS)?, 0, usize::MAX)?;
        }
        lines.take_amended();
        Ok(lines)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn events(&self) -> DshEvents<'_> {
        DshEvents { text: &self.text, index: &self.index }
    }

    /// Makes room for `bytes` more of text, so that a large log need not grow in the middle of a batch.
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        self.text.try_reserve_exact(self.room_needed(bytes)).map_err(memory::exhausted)?;
        // An index that would more than double is small beside those bytes, and is left to grow as they come.
        let rows = &mut self.index.rows;
        if rows.capacity() - rows.len() < rows.len().min(bytes / SHORT_LINE + 1) {
            let more = rows.len().min(bytes / SHORT_LINE + 1).max(rows.len() / 8);
            rows.try_reserve_exact(more).map_err(memory::exhausted)?;
        }
        Ok(())
    }

    /// Adds an event, or a packed row, that has the next seq. `consulted` is how many bytes from elsewhere in the log
    /// it took to upgrade the line from an early shape. They count against `max_growth`, as does what the line gains by
    /// expanding.
    #[inline]
    pub fn push(&mut self, line: &LineRow<'_>, consulted: usize, max_growth: usize) -> Result<()> {
        let [kind, seq, data, sources] = line.fields;
        if !kind.is_string() {
            let json = line.json;
            return Err(if json.is_object() {
                kind.mismatch("type", "a string")
            } else {
                json.mismatch("event", "an object")
            });
        }
        let (seq, kind, form, count, growth) = match Kind::of(kind) {
            Kind::Other if packed::is_packed(kind) => {
                let row = PackedRow::read(line.json)?;
                (row.seq0, Kind::AssistantChunk, Form::Packed, row.len(), row.growth())
            }
            kind if packed::has_ranges(sources) => {
                (seq.required("seq")?, kind, Form::Ranged, 1, packed::check_ranges(sources, self.index.len)?)
            }
            kind => (seq.required("seq")?, kind, Form::Plain, 1, 0),
        };
        let growth = growth.saturating_add(consulted);
        self.check_fit(seq, count, growth, max_growth)?;

        let (start, text) = (self.text.len(), line.json.raw());
        self.text.reserve_exact(self.room_needed(text.len() + 1));
        self.text.push_str(text);
        self.index.push(start..self.text.len(), kind, form, count, data);
        self.index.jobs.read(seq, kind, data);
        self.text.push('\n');
        self.growth = self.growth.saturating_add(growth);
        Ok(())
    }

    /// The seq of the first result whose background job has ended since the last call of this.
    pub fn take_amended(&mut self) -> Option<usize> {
        self.index.jobs.amended.take()
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { rows: self.index.rows.len(), growth: self.growth }
    }

    /// Takes back the lines that were added since `checkpoint`.
    pub fn undo(&mut self, Checkpoint { rows, growth }: Checkpoint) {
        let index = &mut self.index;
        let Some(first) = index.rows.drain(rows..).next() else { return };
        self.text.truncate(first.span.start);
        (index.len, self.growth) = (first.seq as usize, growth);
        index.inbox.truncate(index.inbox.partition_point(|&(seq, _)| seq < first.seq as usize));
        index.turn_edges.truncate(index.turn_edges.partition_point(|&seq| seq < first.seq));
        index.jobs.truncate(first.seq as usize);
    }

    /// The text grows by a quarter, not by doubling, so that a log takes little more memory than its file.
    #[inline]
    fn room_needed(&self, more: usize) -> usize {
        if self.text.capacity() - self.text.len() < more { more.max(self.text.len() / 4) } else { 0 }
    }

    /// Refuses a line whose `seq` is not the next, or whose `count` events or `growth` bytes would pass a limit.
    #[inline]
    fn check_fit(&self, seq: usize, count: usize, growth: usize, max_growth: usize) -> Result<()> {
        let len = self.index.len;
        let (kind, why) = if seq != len && len == 0 {
            (ErrorKind::BadInput, format!("the first event has seq {seq}, not 0; the start of the log is missing"))
        } else if seq != len {
            let fault = if seq > len { "has a gap" } else { "repeats itself" };
            (ErrorKind::BadInput, format!("seq {seq} follows seq {}; the log {fault}", len - 1))
        } else if len + count > MAX_EVENTS {
            (ErrorKind::TooLarge, format!("the log has more than {MAX_EVENTS} events"))
        } else if growth > 0 && self.growth.saturating_add(growth) > max_growth {
            let what = "packed rows, seq ranges and early shapes";
            (ErrorKind::TooLarge, format!("{what} expand past the limit of {max_growth} bytes"))
        } else {
            return Ok(());
        };
        Err(kind.because(why))
    }
}

impl<'a> Parsed<'a> {
    /// Reads the argument `events`, and returns the other arguments too.
    pub fn events_of(input: Input<'a>) -> Result<(Self, Args<'a>)> {
        let text = input.text()?;
        let add = |index: &mut Index, event: &Row<'a, 7>| Self::add(index, text, event);
        let (args, index) = fold_alike(text, "events", &ENVELOPE, Index::default, add)?;
        Ok((Self { text, index }, args))
    }

    /// Reads the `event` of each of the argument `entries`.
    pub fn entries_of(input: Input<'a>) -> Result<Self> {
        let text = input.text()?;
        let add = |index: &mut Index, entry: &Row<'a, 1>| Self::add(index, text, &Row::of(entry.fields[0], &ENVELOPE));
        Ok(Self { text, index: Args::fold_rows(text, "entries", &["event"], Index::default, add)?.1 })
    }

    #[inline]
    fn add(index: &mut Index, text: &str, event: &Row<'_, 7>) -> Result<()> {
        let &Row { json, fields: [kind, _, _, data, ..], has_others } = event;
        let start = if json.exists() { json.raw().as_ptr().addr() - text.as_ptr().addr() } else { 0 };
        let form = if has_others || !json.is_object() { Form::Untidy } else { Form::Plain };
        index.push(start..start + json.raw().len(), Kind::of(kind), form, 1, data);
        Ok(())
    }

    pub fn lines(&self) -> DshEvents<'_> {
        DshEvents { text: self.text, index: &self.index }
    }

    /// Writes the first `count` events, cut down to their envelopes, with commas between them. Each run of events that
    /// needs no cutting is lent from the input.
    pub fn copy_into(&self, count: usize, out: &mut Output<'a>) {
        let is_tidy = |row: &IndexRow| row.form == Form::Plain;
        for (nth, run) in self.index.rows[..count].chunk_by(|a, b| is_tidy(a) && is_tidy(b)).enumerate() {
            let text = &self.text[run[0].span.start..run[run.len() - 1].span.end];
            out.push_raw(if nth > 0 { "," } else { "" });
            if is_tidy(&run[0]) {
                out.lend(text);
            } else {
                out.push(Obj(ENVELOPE.into_iter().zip(Json::trusted(text).pick(ENVELOPE)).collect::<Vec<_>>()));
            }
        }
    }
}

impl<'a> DshEvents<'a> {
    pub fn len(self) -> usize {
        self.index.len
    }

    pub fn turn_edges(self) -> &'a [u32] {
        &self.index.turn_edges
    }

    /// How many rows start before the event `seq`.
    pub fn rows_before(self, seq: usize) -> usize {
        match self.index {
            Index { rows, len, .. } if seq >= *len => rows.len(),
            Index { rows, len, .. } if rows.len() == *len => seq,
            Index { rows, .. } => rows.partition_point(|row| (row.seq as usize) < seq),
        }
    }

    #[inline]
    pub fn kind(self, row: usize) -> Kind {
        self.index.rows[row].kind
    }

    /// The seq, the text and the form of a row.
    #[inline]
    pub fn line(self, row: usize) -> (usize, Json<'a>, Form) {
        let IndexRow { span, seq, form, .. } = &self.index.rows[row];
        (*seq as usize, Json::trusted(&self.text[span.clone()]), *form)
    }

    /// What has become of the background job that the event `seq` started, if it started one.
    #[inline]
    pub fn progress(self, seq: usize) -> Progress {
        self.index.jobs.progress(seq)
    }

    #[inline]
    pub fn packed(self, row: usize) -> Option<PackedRow<'a>> {
        (self.index.rows[row].form == Form::Packed).then(|| PackedRow::read(self.line(row).1).ok())?
    }

    pub fn bytes(self, rows: Range<usize>) -> usize {
        let rows = &self.index.rows[rows];
        rows.first().zip(rows.last()).map_or(0, |(first, last)| last.span.end.saturating_sub(first.span.start))
    }

    /// How many messages each of [`INBOX_TARGETS`] holds after the first `len` events.
    pub fn pending(self, len: usize) -> [u64; 2] {
        self.index.pending(len)
    }
}

impl Index {
    /// Adds a line that stands for `count` events.
    #[inline]
    fn push(&mut self, span: Range<usize>, kind: Kind, form: Form, count: usize, data: Json<'_>) {
        let seq = self.len as u32;
        match kind {
            Kind::InboxSpliced => self.splice(data),
            Kind::TurnStart | Kind::TurnEnd => self.turn_edges.push(seq),
            _ => {}
        }
        push_tightly(&mut self.rows, IndexRow { span, seq, kind, form });
        self.len += count;
    }

    fn pending(&self, len: usize) -> [u64; 2] {
        self.inbox[..self.inbox.partition_point(|(seq, _)| *seq < len)].last().map_or([0; 2], |(_, pending)| *pending)
    }

    /// Records the queue lengths after the inbox splice whose `data` this is.
    fn splice(&mut self, data: Json<'_>) {
        let [target, removed, inserted] = data.pick(["target", "removedCount", "inserted"]);
        if let Some(queue) = INBOX_TARGETS.iter().position(|name| target.is(name)) {
            let mut pending = self.pending(self.len);
            pending[queue] =
                pending[queue].saturating_sub(removed.count().unwrap_or(0)) + inserted.items().len() as u64;
            self.inbox.push((self.len, pending));
        }
    }
}

/// Encodes a line that is one event as a host holds it in memory, with any ranges in `sourceEventSeqs` expanded.
pub fn encode_line(line: Json<'_>, form: Form, out: &mut Vec<u8>) {
    if form == Form::Ranged { packed::expand_ranges(line).encode(out) } else { line.encode(out) }
}
