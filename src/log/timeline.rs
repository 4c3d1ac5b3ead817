//! The typed events of a log that is not DeepSeek Harness's own.
//!
//! No event's text is stored. A [`Record`] has numbers, [`Span`]s of the source, and indexes into [`Tables`], which
//! hold what several records share: the parts of a reply are listed once, for its pieces, for the message that joins
//! them, and for the calls among them. The tables only grow, so an index stays good when events are taken back.

use std::num::NonZeroU32;
use std::ops::Range;

use super::source::{Derived, Source, Span, Texts};
use crate::json::{Json, JsonCow, Text};
use crate::memory::push_tightly;
use crate::model::{Author, EndingOf, Kind, MessageId, Part, PartOf, Progress, Usage, Voice};

/// One event.
#[derive(Clone, PartialEq)]
pub struct Record {
    pub time: i64,
    pub turn: u32,
    pub step: u32,
    pub body: RecordBody,
}

#[derive(Clone, PartialEq)]
pub enum RecordBody {
    TurnStart,
    TurnEnd(EndingOf<Span>),
    StepStart,
    StepEnd,
    User {
        id: MessageId<Span>,
        author: Author,
        parts: Parts,
    },
    /// A piece of a reply. It `continues` an earlier one unless it is the first.
    Reply {
        id: MessageId<Span>,
        parts: Parts,
        request: RequestId,
        usage: Option<UsageId>,
        continues: bool,
    },
    /// Text of the block `index` of a reply, as it streamed.
    Chunk {
        voice: Voice,
        index: u32,
        text: Span,
    },
    /// The call at this index among the parts starts to run.
    Call {
        part: u32,
        title: Span,
    },
    /// `number` is that of its message. One that has none stands in for a result that the log lacks.
    Result {
        number: Option<u32>,
        outcome: OutcomeId,
    },
    /// The requests that follow are made this way.
    Settings {
        request: RequestId,
        is_change: bool,
    },
    /// An event that only ACP has, such as an approval or a plan, with its `data`.
    Note(Kind, Span),
    Replacement(Box<Replacement>),
}

/// A message that stands in for earlier ones.
#[derive(Clone, PartialEq)]
pub struct Replacement {
    pub message: RecordBody,
    /// The seqs of those, in the model's order. Never empty.
    pub replaced: Vec<u32>,
    /// The seq of the first message that ever stood in its place.
    pub place: u32,
    /// A compaction made it, and not an edit of one message or a new start.
    pub is_compaction: bool,
}

/// A run of the table of parts.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Parts {
    start: u32,
    len: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub struct OutcomeId(u32);

#[derive(Clone, Copy, PartialEq)]
pub struct UsageId(NonZeroU32);

/// The default is a request of which nothing is known.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct RequestId(u32);

/// The default is no system prompt and no tools.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct InstructionsId(u32);

/// What came of a call.
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    pub call_id: Span,
    /// What the model was given.
    pub parts: Parts,
    pub failed: bool,
    /// As in [`ResultNotes`](crate::model::ResultNotes).
    pub output: Span,
    pub output_start: u32,
    pub diff: Span,
    pub progress: Progress,
}

/// What a log records of a request. Any of the names may be absent.
#[derive(Clone, Copy, Default)]
pub struct Request<V = Span> {
    pub provider: V,
    pub model: V,
    /// The host's name for the protocol that the provider speaks.
    pub api: V,
    pub instructions: InstructionsId,
}

/// A system prompt and tools.
#[derive(Clone, Default)]
pub struct Instructions {
    /// The strings that make up the prompt when they are joined by `separator`.
    pub system: Vec<Span>,
    pub separator: &'static str,
    /// The name, the description and the schema of each.
    pub tools: Vec<[Span; 3]>,
}

/// What records refer to by index. Entry 0 of `requests` and of `instructions` is the empty default.
pub struct Tables {
    pub(super) derived: Derived,
    pub(super) parts: Vec<PartOf<Span>>,
    outcomes: Vec<Outcome>,
    usages: Vec<Usage>,
    requests: Vec<Request>,
    instructions: Vec<Instructions>,
}

/// The records of a log, by seq.
#[derive(Default)]
pub struct Timeline {
    pub(super) records: Vec<Record>,
    /// The seq of each `TurnStart` and `TurnEnd`.
    pub(super) turn_edges: Vec<u32>,
}

/// Looks up a record's spans in the log's text, and its indexes in the tables.
#[derive(Clone, Copy)]
pub struct Resolver<'a> {
    pub source: &'a Source,
    pub(super) tables: &'a Tables,
}

impl RecordBody {
    pub fn kind(&self) -> Kind {
        match self {
            Self::TurnStart => Kind::TurnStart,
            Self::TurnEnd(_) => Kind::TurnEnd,
            Self::StepStart => Kind::StepStart,
            Self::StepEnd => Kind::StepEnd,
            Self::User { .. } => Kind::UserMessage,
            Self::Reply { .. } => Kind::AssistantMessage,
            Self::Chunk { .. } => Kind::AssistantChunk,
            Self::Call { .. } => Kind::ToolCall,
            Self::Result { .. } => Kind::ToolResult,
            Self::Settings { .. } => Kind::RequestHeader,
            Self::Note(kind, _) => *kind,
            Self::Replacement(replacement) => replacement.message.kind(),
        }
    }

    /// The message of a replacement, or else the body itself.
    pub fn unwrapped(&self) -> &Self {
        if let Self::Replacement(replacement) = self { &replacement.message } else { self }
    }
}

impl Parts {
    pub fn of(indexes: Range<u32>) -> Self {
        Self { start: indexes.start, len: indexes.end - indexes.start }
    }

    pub fn indexes(self) -> Range<u32> {
        self.start..self.start + self.len
    }

    pub fn len(self) -> usize {
        self.len as usize
    }

    pub fn is_empty(self) -> bool {
        self.len == 0
    }
}

impl<V: Copy> Request<V> {
    pub(super) fn map<W>(self, mut convert: impl FnMut(V) -> W) -> Request<W> {
        let [provider, model, api] = [self.provider, self.model, self.api].map(&mut convert);
        Request { provider, model, api, instructions: self.instructions }
    }

    pub(super) fn names(&self) -> [V; 3] {
        [self.provider, self.model, self.api]
    }
}

impl Instructions {
    /// About how many bytes they take to write.
    pub fn weight(&self) -> usize {
        self.system.iter().chain(self.tools.as_flattened()).map(|span| span.len()).sum()
    }
}

impl Default for Tables {
    fn default() -> Self {
        let (derived, parts, outcomes, usages) = Default::default();
        let (requests, instructions) = (vec![Request::default()], vec![Instructions::default()]);
        Self { derived, parts, outcomes, usages, requests, instructions }
    }
}

impl Tables {
    #[inline]
    pub(super) fn add_part(&mut self, part: PartOf<Span>) {
        push_tightly(&mut self.parts, part);
    }

    pub(super) fn next_part(&self) -> u32 {
        index_after(&self.parts)
    }

    #[inline]
    pub(super) fn add_outcome(&mut self, outcome: Outcome) -> OutcomeId {
        OutcomeId(add(&mut self.outcomes, outcome))
    }

    /// Claude Code repeats a response's counts on each of its lines, and those share one entry.
    #[inline]
    pub(super) fn add_usage(&mut self, usage: Usage) -> UsageId {
        if self.usages.last() != Some(&usage) {
            add(&mut self.usages, usage);
        }
        UsageId(NonZeroU32::MIN.saturating_add(index_after(&self.usages) - 1))
    }

    pub(super) fn add_request(&mut self, request: Request) -> RequestId {
        RequestId(add(&mut self.requests, request))
    }

    pub(super) fn add_instructions(&mut self, instructions: Instructions) -> InstructionsId {
        InstructionsId(add(&mut self.instructions, instructions))
    }

    pub(super) fn last_request(&self) -> RequestId {
        RequestId(index_after(&self.requests) - 1)
    }

    pub(super) fn last_instructions(&self) -> InstructionsId {
        InstructionsId(index_after(&self.instructions) - 1)
    }
}

#[inline]
fn add<T>(table: &mut Vec<T>, entry: T) -> u32 {
    push_tightly(table, entry);
    index_after(table) - 1
}

#[inline]
fn index_after<T>(table: &[T]) -> u32 {
    u32::try_from(table.len()).expect("memory runs out before a table has 2^32 entries")
}

impl Timeline {
    #[inline]
    pub(super) fn push(&mut self, record: Record) {
        if matches!(record.body, RecordBody::TurnStart | RecordBody::TurnEnd(_)) {
            self.turn_edges.push(index_after(&self.records));
        }
        push_tightly(&mut self.records, record);
    }

    /// Removes the records from `seq` on, and returns them.
    pub(super) fn split_off(&mut self, seq: usize) -> Vec<Record> {
        self.turn_edges.truncate(self.turn_edges.partition_point(|&edge| (edge as usize) < seq));
        self.records.drain(seq.min(self.records.len())..).collect()
    }
}

impl<'a> Resolver<'a> {
    #[inline]
    pub fn texts(self) -> Texts<'a> {
        Texts { source: self.source, derived: &self.tables.derived }
    }

    #[inline]
    pub fn json(self, span: Span) -> Json<'a> {
        self.texts().json(span)
    }

    #[inline]
    pub fn stored(self, parts: Parts) -> &'a [PartOf<Span>] {
        &self.tables.parts[parts.start as usize..][..parts.len()]
    }

    #[inline]
    pub fn stored_part(self, index: u32) -> &'a PartOf<Span> {
        &self.tables.parts[index as usize]
    }

    #[inline]
    pub fn parts(self, parts: Parts) -> impl DoubleEndedIterator<Item = Part<'a>> + Clone {
        self.stored(parts).iter().map(move |part| part.map(|span| self.json(span)))
    }

    /// The string of the first of `parts`, if that is text.
    pub fn lead(self, parts: Parts) -> Json<'a> {
        self.parts(parts).next().and_then(|part| part.words()).unwrap_or_default()
    }

    /// The id of each call among `parts`.
    #[inline]
    pub fn call_ids(self, parts: Parts) -> impl Iterator<Item = Span> {
        self.stored(parts).iter().filter_map(|part| if let PartOf::Call(call) = part { Some(call.id) } else { None })
    }

    #[inline]
    pub fn outcome(self, OutcomeId(index): OutcomeId) -> &'a Outcome {
        &self.tables.outcomes[index as usize]
    }

    pub fn usage(self, UsageId(number): UsageId) -> Usage {
        self.tables.usages[number.get() as usize - 1]
    }

    #[inline]
    pub fn request(self, RequestId(index): RequestId) -> Request<Json<'a>> {
        self.stored_request(RequestId(index)).map(|span| self.json(span))
    }

    pub fn stored_request(self, RequestId(index): RequestId) -> Request {
        self.tables.requests[index as usize]
    }

    pub fn instructions(self, InstructionsId(index): InstructionsId) -> &'a Instructions {
        &self.tables.instructions[index as usize]
    }

    /// The system prompt as one string. It is absent if there is none.
    pub fn system(self, instructions: &Instructions) -> JsonCow<'a> {
        match instructions.system[..] {
            [] => JsonCow::default(),
            [only] => self.json(only).canonical(),
            ref all => {
                JsonCow::of(Text::join(all.iter().filter_map(|&it| self.json(it).text()), instructions.separator))
            }
        }
    }

    pub fn tools(self, instructions: &'a Instructions) -> impl Iterator<Item = [Json<'a>; 3]> + Clone {
        instructions.tools.iter().map(move |tool| tool.map(|span| self.json(span)))
    }

    pub fn are_same_instructions(self, one: &'a Instructions, other: &'a Instructions) -> bool {
        self.tools(one).eq(self.tools(other)) && self.system(one) == self.system(other)
    }

    /// Whether two requests have the same content, whichever lines they came from.
    pub fn are_same_requests(self, one: RequestId, other: RequestId) -> bool {
        if one == other {
            return true;
        }
        let (one, other) = (self.request(one), self.request(other));
        let [ours, theirs] = [one.instructions, other.instructions];
        one.names() == other.names()
            && (ours == theirs || self.are_same_instructions(self.instructions(ours), self.instructions(theirs)))
    }

    /// About how many bytes `body` takes to write, without its keys.
    pub(super) fn weight(self, body: &RecordBody) -> usize {
        let of_part = |part: &PartOf<Span>| {
            let mut sum = 0;
            part.map(|span| sum += span.len());
            sum
        };
        let of_parts = |parts| self.stored(parts).iter().map(of_part).sum::<usize>();
        match *body.unwrapped() {
            RecordBody::User { parts, .. } | RecordBody::Reply { parts, .. } => of_parts(parts),
            RecordBody::Call { part, title } => of_part(self.stored_part(part)) + title.len(),
            RecordBody::Result { outcome, .. } => {
                let Outcome { call_id, parts, output, diff, .. } = *self.outcome(outcome);
                2 * call_id.len() + of_parts(parts) + output.len() + diff.len()
            }
            RecordBody::Settings { request, .. } => {
                self.instructions(self.stored_request(request).instructions).weight()
            }
            RecordBody::Chunk { text, .. } | RecordBody::Note(_, text) | RecordBody::TurnEnd(EndingOf::Error(text)) => {
                text.len()
            }
            _ => 0,
        }
    }
}
