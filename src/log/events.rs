//! A read-only view of a log, or of its first events: the one thing that forks, views and requests read.
//!
//! Behind it is either a timeline of typed records, or DeepSeek Harness's own lines, which are parsed when they are
//! asked for. An [`Event`] of either gives the same [`TypedEvent`], and encodes as DeepSeek Harness's text.

use std::ops::Range;

use super::dsh::{self, Delta, DshEvents, Form, Parsed};
use super::timeline::{Record, RecordBody, Resolver, Timeline};
use crate::error::{ErrorKind, Result};
use crate::json::{Encode, Json, JsonCow};
use crate::model::{
    Author, Body, EmbeddedStream, Kind, Message, MessageId, Part, PartOf, Progress, Reply, ResultNotes, Role, Settings,
    Step, StreamEvent, TypedEvent, is_boundary,
};

/// What an event takes beyond its values: its keys, or the structs that a rule reads it into.
const WEIGHT_OF_EVENT: usize = 128;
/// The same for a typed record. It is larger, because the spans that are counted for a record include no keys.
const WEIGHT_OF_RECORD: usize = 384;

/// The first `len` events of a log. It is cheap to copy and to shorten.
#[derive(Clone, Copy)]
pub struct Events<'a> {
    rows: Rows<'a>,
    /// The seq of each `turn/start` and `turn/end`.
    turn_edges: &'a [u32],
    len: usize,
}

/// A row is one event, except for a packed line of DeepSeek Harness's deltas.
#[derive(Clone, Copy)]
enum Rows<'a> {
    Dsh(DshEvents<'a>),
    Typed(&'a [Record], Resolver<'a>, &'static str),
}

/// One event. Its `seq` and `kind` come from the index; the rest is parsed by `read`.
#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub seq: usize,
    pub kind: Kind,
    stored: Stored<'a>,
}

#[derive(Clone, Copy)]
enum Stored<'a> {
    /// A line of DeepSeek Harness, with the progress of the background job that it started, if any.
    Line(Json<'a>, Form, Progress),
    Delta(Delta<'a>),
    /// A typed record, with the name of the log's format, which it needs in order to be encoded.
    Record(&'a Record, Resolver<'a>, &'static str),
}

impl<'a> From<DshEvents<'a>> for Events<'a> {
    fn from(lines: DshEvents<'a>) -> Self {
        Self { rows: Rows::Dsh(lines), turn_edges: lines.turn_edges(), len: lines.len() }
    }
}

impl Parsed<'_> {
    pub fn events(&self) -> Events<'_> {
        self.lines().into()
    }
}

impl<'a> Events<'a> {
    pub(super) fn typed(
        Timeline { records, turn_edges }: &'a Timeline,
        resolver: Resolver<'a>,
        host: &'static str,
    ) -> Self {
        Self { rows: Rows::Typed(records, resolver, host), turn_edges, len: records.len() }
    }

    pub fn len(self) -> usize {
        self.len
    }

    /// The log as it was when it had at most `len` events.
    pub fn until(self, len: usize) -> Self {
        Self { len: len.min(self.len), ..self }
    }

    /// Like [`until`](Self::until), for a call's `at` argument. A count that the log has not reached is a mistake.
    pub fn at(self, at: Option<usize>) -> Result<Self> {
        match at {
            Some(at) if at > self.len => Err(ErrorKind::InvalidArgument
                .because(format_args!("`at` is {at}, but the log has only {} events", self.len))),
            _ => Ok(self.until(at.unwrap_or(self.len))),
        }
    }

    pub fn get(self, seq: usize) -> Option<Event<'a>> {
        self.until(seq.saturating_add(1)).since(seq).next()
    }

    /// The events from `seq` on.
    pub fn since(self, seq: usize) -> impl Iterator<Item = Event<'a>> + Clone {
        self.select(seq, |_| true)
    }

    /// The events from `seq` on whose kind is `wanted`. The others cost no parsing.
    pub fn select(self, seq: usize, wanted: impl Fn(Kind) -> bool + Clone) -> impl Iterator<Item = Event<'a>> + Clone {
        self.rows_from(seq).filter(move |&row| wanted(self.kind(row))).flat_map(move |row| {
            let packed = if let Rows::Dsh(lines) = self.rows { lines.packed(row) } else { None };
            let single = packed.is_none().then(|| self.event(row));
            let deltas = packed.into_iter().flat_map(move |packed| packed.deltas(seq..self.len));
            let event =
                |delta: Delta<'a>| Event { seq: delta.seq, kind: Kind::AssistantChunk, stored: Stored::Delta(delta) };
            single.into_iter().chain(deltas.map(event))
        })
    }

    /// The events whose kind is `wanted`, last first. It does not look for chunks.
    pub fn backwards(self, wanted: impl Fn(Kind) -> bool) -> impl Iterator<Item = Event<'a>> {
        let is_wanted = move |kind| kind != Kind::AssistantChunk && wanted(kind);
        self.rows_from(0).rev().filter(move |&row| is_wanted(self.kind(row))).map(move |row| self.event(row))
    }

    /// The last event of one of `kinds`.
    pub fn last(self, kinds: &[Kind]) -> Option<Event<'a>> {
        self.backwards(|kind| kinds.contains(&kind)).next()
    }

    /// The model, system prompt and tools of the last request header.
    pub fn settings(self) -> Settings<'a> {
        match self.last(&[Kind::RequestHeader]).map(|event| event.read().body) {
            Some(Body::Settings(settings)) => settings,
            _ => Settings::default(),
        }
    }

    /// The `turn/start` of a turn that has not ended.
    pub fn open_turn(self) -> Option<Event<'a>> {
        let edges = &self.turn_edges[..self.turn_edges.partition_point(|&seq| (seq as usize) < self.len)];
        self.get(*edges.last()? as usize).filter(|event| event.kind == Kind::TurnStart)
    }

    /// The seq at which the turn starts that is open before the event `seq`, or else `seq` itself.
    pub fn start_of_turn_at(self, seq: usize) -> usize {
        self.until(seq).open_turn().map_or(seq, |start| start.seq)
    }

    /// How many messages are waiting in each of the inbox's queues.
    pub fn pending_inbox(self) -> [u64; 2] {
        if let Rows::Dsh(lines) = self.rows { lines.pending(self.len) } else { [0; 2] }
    }

    /// About how many bytes the events from `seq` on take once they are unpacked and read.
    pub fn weight_from(self, seq: usize) -> usize {
        let (values, each) = match self.rows {
            Rows::Dsh(lines) => (lines.bytes(self.rows_from(seq)), WEIGHT_OF_EVENT),
            Rows::Typed(records, resolver, _) => {
                let weights = records[self.rows_from(seq)].iter().map(|record| resolver.weight(&record.body));
                (weights.fold(0, usize::saturating_add), WEIGHT_OF_RECORD)
            }
        };
        values.saturating_add(self.len.saturating_sub(seq).saturating_mul(each))
    }

    /// How many events of `earlier` these still start with: all of them, or those before the first turn that differs.
    pub(super) fn kept_of(self, earlier: Events<'_>) -> usize {
        let job = |event: &Event<'_>| if let Stored::Line(.., job) = event.stored { job } else { Progress::Ended };
        let is_same = |(is, was): &(Event<'_>, Event<'_>)| is.text() == was.text() && job(is) == job(was);
        let same = self.since(0).zip(earlier.since(0)).take_while(is_same).count();
        if same == earlier.len { same } else { self.start_of_turn_at(same) }
    }

    /// The indexes of the rows that hold the events from `seq` on.
    fn rows_from(self, seq: usize) -> Range<usize> {
        match self.rows {
            _ if seq >= self.len => 0..0,
            Rows::Dsh(lines) => lines.rows_before(seq + 1) - 1..lines.rows_before(self.len),
            Rows::Typed(..) => seq..self.len,
        }
    }

    #[inline]
    fn kind(self, row: usize) -> Kind {
        match self.rows {
            Rows::Dsh(lines) => lines.kind(row),
            Rows::Typed(records, ..) => records[row].body.kind(),
        }
    }

    #[inline]
    fn event(self, row: usize) -> Event<'a> {
        match self.rows {
            Rows::Dsh(lines) => {
                let (seq, json, form) = lines.line(row);
                let kind = lines.kind(row);
                let progress = if kind == Kind::ToolResult { lines.progress(seq) } else { Progress::Ended };
                Event { seq, kind, stored: Stored::Line(json, form, progress) }
            }
            Rows::Typed(records, resolver, host) => Event::typed(row, &records[row], resolver, host),
        }
    }
}

impl<'a> Event<'a> {
    #[inline]
    pub(super) fn typed(seq: usize, record: &'a Record, resolver: Resolver<'a>, host: &'static str) -> Self {
        Self { seq, kind: record.body.kind(), stored: Stored::Record(record, resolver, host) }
    }

    /// Parses the event, or resolves its record. Nothing is cached, so each call does the work again.
    #[inline]
    pub fn read(&self) -> TypedEvent<'a> {
        match self.stored {
            Stored::Line(json, _, Progress::Ended) => dsh::parse(self.kind, json),
            Stored::Line(json, _, progress) => {
                let mut event = dsh::parse(self.kind, json);
                if let Body::Message { notes, .. } = &mut event.body {
                    notes.progress = progress;
                }
                event
            }
            Stored::Delta(delta) => delta.read(),
            Stored::Record(&Record { time, turn, step, ref body }, resolver, _) => TypedEvent {
                time,
                step: Step { turn: turn.into(), step: step.into() },
                is_replacement: matches!(body, RecordBody::Replacement(_)),
                body: resolve(body, resolver),
            },
        }
    }

    /// The seqs of the first and the last message that it stands in for, if it does. One that it fails to name is
    /// `None`.
    pub fn replaced(&self) -> Option<[Option<usize>; 2]> {
        match self.stored {
            Stored::Line(json, ..) => dsh::replaced(json),
            Stored::Record(Record { body: RecordBody::Replacement(it), .. }, ..) => {
                Some([it.replaced.first(), it.replaced.last()].map(|seq| seq.map(|&seq| seq as usize)))
            }
            _ => None,
        }
    }

    /// Whether a compaction made it, given that it is a user message and a replacement. DeepSeek Harness makes no
    /// others.
    pub fn is_compaction(&self) -> bool {
        match self.stored {
            Stored::Record(Record { body: RecordBody::Replacement(it), .. }, ..) => it.is_compaction,
            stored => matches!(stored, Stored::Line(..)),
        }
    }

    /// Whether it is a result of DeepSeek Harness's tool `name` that has no error flag for a failed command, but only a
    /// marker in the text of `parts`.
    pub fn marks_failure(&self, name: Json<'_>, parts: &[Part<'_>]) -> bool {
        matches!(self.stored, Stored::Line(..)) && dsh::command_failed(name, parts)
    }

    /// Its `time` as it is written.
    pub fn written_time(&self) -> JsonCow<'a> {
        if let Stored::Line(json, ..) = self.stored { json.get("time").into() } else { JsonCow::of(self.read().time) }
    }

    /// The event as DeepSeek Harness writes it.
    pub fn text(&self) -> JsonCow<'a> {
        if let Stored::Line(json, ..) = self.stored { json.into() } else { JsonCow::of(self) }
    }

    /// The `data` of an event that only DeepSeek Harness has, such as a descriptor. It is absent for any other log's.
    pub fn dsh_data(&self) -> Json<'a> {
        if let Stored::Line(json, ..) = self.stored { json.get("data") } else { Json::ABSENT }
    }
}

/// The event as a host holds it in memory.
impl Encode for Event<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        match self.stored {
            Stored::Line(json, form, _) => dsh::encode_line(json, form, out),
            Stored::Delta(delta) => delta.encode(out),
            Stored::Record(record, resolver, host) => dsh::encode_record(self.seq, record, resolver, host, out),
        }
    }
}

/// A stored record's body with its spans and table indexes looked up.
fn resolve<'a>(body: &'a RecordBody, resolver: Resolver<'a>) -> Body<'a> {
    let json = |span| resolver.json(span);
    let message = |role, parts| Message::new(role, resolver.parts(parts).collect());
    match *body {
        RecordBody::TurnStart => Body::TurnStart,
        RecordBody::TurnEnd(ending) => Body::TurnEnd(ending.map(json)),
        RecordBody::StepStart => Body::StepStart,
        RecordBody::StepEnd => Body::StepEnd,
        RecordBody::User { id, author, parts } => {
            let author = if is_boundary(resolver.lead(parts)) { Author::Boundary } else { author };
            let message = Message { author, ..message(Role::User, parts) };
            Body::Message { id: id.map(json), message, notes: ResultNotes::default() }
        }
        RecordBody::Reply { id, parts, request, usage, continues } => Body::Reply(Reply {
            id: id.map(json),
            message: message(Role::Assistant, parts),
            model: resolver.request(request).model,
            continues,
            stream: EmbeddedStream::default(),
            usage: usage.map(|usage| resolver.usage(usage)),
        }),
        RecordBody::Chunk { voice, text, .. } => {
            Body::Chunk(StreamEvent::text_delta(voice, json(text).text().unwrap_or_default()))
        }
        RecordBody::Call { part, title } => match resolver.stored_part(part) {
            PartOf::Call(call) => Body::Call { call: call.map(json), title: json(title) },
            _ => Body::Other,
        },
        RecordBody::Result { number, outcome } => {
            let outcome = resolver.outcome(outcome);
            let (output, output_start, diff) =
                (json(outcome.output), outcome.output_start as usize, json(outcome.diff));
            Body::Message {
                id: number.map_or(MessageId::Given(Json::ABSENT), MessageId::Numbered),
                message: message(
                    Role::Result { call_id: json(outcome.call_id), failed: outcome.failed },
                    outcome.parts,
                ),
                notes: ResultNotes { output, output_start, diff, progress: outcome.progress },
            }
        }
        RecordBody::Settings { request, .. } => {
            let request = resolver.request(request);
            let instructions = resolver.instructions(request.instructions);
            Body::Settings(Settings {
                provider: request.provider.or(dsh::UNKNOWN),
                model: request.model,
                max_tokens: None,
                system: resolver.system(instructions),
                tools: resolver.tools(instructions).collect(),
            })
        }
        RecordBody::Note(kind, data) => dsh::parse_data(kind, json(data)),
        RecordBody::Replacement(ref replacement) => resolve(&replacement.message, resolver),
    }
}
