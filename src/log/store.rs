//! A log's events, and the [`Draft`] through which a reader changes them.
//!
//! A reader may take events back and add them again, as at a rewind. The store remembers what it removed during a
//! batch, so that `take_kept` can report how many events really stayed the same.

use std::mem;

use super::dsh::{DshLines, MAX_EVENTS};
use super::events::{Event, Events};
use super::source::{Source, Span, Texts};
use super::timeline::{
    Instructions, InstructionsId, Outcome, OutcomeId, Parts, Record, RecordBody, Request, RequestId, Resolver, Tables,
    Timeline, UsageId,
};
use crate::json::{Encode, Json, JsonBuf, JsonCow, first, object};
use crate::model::{CallOf, Part, PartOf, Usage};

/// A name or id that is repeated for each message or call has a bounded length, so that memory stays linear.
pub const MAX_NAME_CHARS: usize = 200;

/// What a reader has made of a log's lines. It has either `dsh` lines or a `timeline`, according to its format.
#[derive(Default)]
pub struct Store {
    /// Absent if the log has none.
    pub header: JsonBuf,
    pub dsh: DshLines,
    /// The format's name, which is the author of the messages that no person wrote.
    host: &'static str,
    tables: Tables,
    timeline: Timeline,
    before: Before,
}

/// The events as they were at the last `take_kept`, recorded as their difference from the timeline now.
#[derive(Default)]
struct Before {
    len: usize,
    /// How many of the first records have not been removed since.
    in_place: usize,
    /// The records after those, which `truncate` has removed, the last first.
    removed: Vec<Record>,
    /// An upper bound on `kept`, set by `Draft::exchange`.
    kept_at_most: Option<usize>,
    /// The seq of the first result whose work has ended since.
    amended: Option<usize>,
}

impl Store {
    pub fn new(host: &'static str) -> Self {
        Self { host, ..Self::default() }
    }

    pub fn resolver<'a>(&'a self, source: &'a Source) -> Resolver<'a> {
        Resolver { source, tables: &self.tables }
    }

    pub fn events<'a>(&'a self, source: &'a Source) -> Events<'a> {
        match self.timeline.records.is_empty() {
            true => self.dsh.events().into(),
            false => Events::typed(&self.timeline, self.resolver(source), self.host),
        }
    }

    /// How many of the events that there were at the last call of this are unchanged: all of them, or those before the
    /// first turn that changed. An event that was taken back and made again the same has not changed.
    pub fn take_kept(&mut self, source: &Source) -> usize {
        let ended_job = self.dsh.take_amended();
        let events = self.events(source);
        let Before { len, in_place, ref removed, kept_at_most, amended } = self.before;
        let kept = self.kept_of(source, in_place, removed.iter().rev()).unwrap_or(len);
        let kept = amended.or(ended_job).filter(|&seq| seq < kept).map_or(kept, |seq| events.start_of_turn_at(seq));
        self.before = Before { len: events.len(), in_place: self.timeline.records.len(), ..Before::default() };
        kept_at_most.map_or(kept, |most| most.min(kept))
    }

    /// Where the turn starts in which the events from `seq` on first differ from `earlier`. `None` if they do not.
    fn kept_of<'r>(&self, source: &Source, seq: usize, earlier: impl Iterator<Item = &'r Record>) -> Option<usize> {
        let (events, resolver) = (self.events(source), self.resolver(source));
        let is_same = |&(seq, was): &(usize, &Record)| {
            let text = |record| JsonBuf::of(Event::typed(seq, record, resolver, self.host));
            self.timeline.records.get(seq).is_some_and(|is| is == was || text(is) == text(was))
        };
        (seq..).zip(earlier).find(|pair| !is_same(pair)).map(|(seq, _)| events.start_of_turn_at(seq))
    }
}

/// A reader's access to a log, for one line or for the end of a batch.
pub struct Draft<'a> {
    /// It holds the line that is being read.
    pub source: &'a Source,
    pub store: &'a mut Store,
    /// The limit on how far DeepSeek Harness's packed rows may expand.
    pub max_bytes: usize,
}

impl<'a> Draft<'a> {
    pub fn events(&self) -> Events<'_> {
        self.store.events(self.source)
    }

    pub fn header(&self) -> Json<'_> {
        self.store.header.json()
    }

    /// Gives the log the header of a version 0 session. DeepSeek Harness refuses one whose `cwd` is not absolute.
    pub fn set_header(&mut self, id: &str, created: i64, cwd: Json<'_>) {
        let cwd = cwd.str().filter(|cwd| std::path::Path::new(&**cwd).has_root());
        self.store.header = JsonBuf::of(
            object! { "type": "session", "version": 0, "id": id, "createdAt": created, "cwd": cwd, "delegationDepth": 0 },
        );
    }

    #[inline]
    pub fn resolver(&self) -> Resolver<'_> {
        self.store.resolver(self.source)
    }

    #[inline]
    pub fn texts(&self) -> Texts<'_> {
        self.resolver().texts()
    }

    #[inline]
    pub fn json(&self, span: Span) -> Json<'_> {
        self.texts().json(span)
    }

    /// The value at `span`, in a form that can be read while the log is changed.
    pub fn detached(&self, span: Span) -> JsonCow<'a> {
        self.source.json(span).map_or_else(|| JsonCow::of(self.json(span)), JsonCow::from)
    }

    // Keeping values.

    /// The span of `json`. It is copied only if it stands in no line.
    #[inline]
    pub fn span(&mut self, json: Json<'_>) -> Span {
        if !json.exists() {
            return Span::default();
        }
        self.source.locate(json).unwrap_or_else(|| self.store.tables.derived.push(json))
    }

    /// Keeps a value that the reader has worked out.
    pub fn derive(&mut self, value: impl Encode) -> Span {
        self.span(JsonCow::of(value).json())
    }

    /// Keeps a string with canonical escapes, so that names can be compared as bytes. Any other value is absent.
    #[inline]
    pub fn name(&mut self, name: Json<'_>) -> Span {
        self.span(name.if_string().mended().json())
    }

    /// Like [`name`](Self::name), for one that many events repeat. An empty one is absent.
    pub fn short_name(&mut self, name: Json<'_>) -> Span {
        match name.str().filter(|name| !name.is_empty()) {
            Some(long) if long.len() > MAX_NAME_CHARS => self.derive(first(&long, MAX_NAME_CHARS)),
            Some(_) => self.name(name),
            None => Span::default(),
        }
    }

    /// Keeps a call's id. A missing or empty one becomes `"call"`, so that a call with no id still pairs with a result
    /// that has none.
    #[inline]
    pub fn call_id(&mut self, id: Json<'_>) -> Span {
        self.name(if id.has_text() { id } else { Json::trusted(r#""call""#) })
    }

    /// Keeps a call's arguments, which are the model's text or the value that its host parsed that into.
    pub fn arguments(&mut self, arguments: Json<'_>) -> Span {
        match arguments.or(Json::EMPTY_OBJECT) {
            usual if usual.is_string() || usual.is_object() => self.span(usual),
            other => self.derive(other.compact()),
        }
    }

    /// Adds `parts` to the table of parts, with each value as a span.
    #[inline]
    pub fn keep_parts<'p>(&mut self, parts: impl IntoIterator<Item = Part<'p>>) -> Parts {
        let start = self.store.tables.next_part();
        for part in parts {
            let part = match part {
                Part::Call(call) => {
                    let (id, name) = (self.call_id(call.id), self.name(call.shown().name));
                    PartOf::Call(CallOf { id, name, arguments: self.arguments(call.arguments) })
                }
                Part::Reasoning { text, signature } if !signature.has_text() => {
                    PartOf::Reasoning { text: self.span(text), signature: Span::default() }
                }
                Part::Data(value) => PartOf::Text(self.derive(value.compact())),
                other => other.map(|json| self.span(json)),
            };
            self.store.tables.add_part(part);
        }
        Parts::of(start..self.store.tables.next_part())
    }

    pub fn keep_part(&mut self, part: PartOf<Span>) -> Parts {
        let start = self.store.tables.next_part();
        self.store.tables.add_part(part);
        Parts::of(start..start + 1)
    }

    /// One text part.
    pub fn keep_text(&mut self, text: impl Encode) -> Parts {
        let text = self.derive(text);
        self.keep_part(PartOf::Text(text))
    }

    /// The parts at `indexes` as one run. They are listed again only if they are not neighbours already.
    #[inline]
    pub fn gather(&mut self, indexes: impl Iterator<Item = u32> + Clone) -> Parts {
        let (tables, first) = (&mut self.store.tables, indexes.clone().next().unwrap_or(0));
        let next_of_run = |next: u32, index| (index == next).then_some(next + 1);
        if let Some(end) = indexes.clone().try_fold(first, next_of_run) {
            return Parts::of(first..end);
        }
        let start = tables.next_part();
        indexes.for_each(|index| tables.add_part(tables.parts[index as usize]));
        Parts::of(start..tables.next_part())
    }

    pub fn concat(&mut self, first: Parts, second: Parts) -> Parts {
        self.gather(first.indexes().chain(second.indexes()))
    }

    /// Keeps what came of a call. Its `output` is dropped if it is the same text as its only part, which is what the
    /// model was given.
    #[inline]
    pub fn keep_outcome(&mut self, mut outcome: Outcome) -> OutcomeId {
        let printed = self.json(outcome.output).unquoted().map(|output| &output[outcome.output_start as usize..]);
        if matches!(self.resolver().stored(outcome.parts), &[PartOf::Text(seen)] if self.json(seen).unquoted() == printed)
        {
            outcome.output = Span::default();
        }
        self.store.tables.add_outcome(outcome)
    }

    #[inline]
    pub fn keep_usage(&mut self, usage: Option<Usage>) -> Option<UsageId> {
        usage.map(|usage| self.store.tables.add_usage(usage))
    }

    /// Keeps a request's provider, model, API and instructions. Most are the same as the last one's, and share its
    /// entry.
    #[inline]
    pub fn keep_request(&mut self, request: Request<Json<'_>>) -> RequestId {
        let last = self.store.tables.last_request();
        let known = self.resolver().request(last);
        if known.instructions == request.instructions && known.names() == request.names() {
            return last;
        }
        let request = request.map(|name| self.short_name(name));
        self.store.tables.add_request(request)
    }

    /// The request `earlier` with a `change`.
    pub fn change_request(&mut self, earlier: RequestId, change: impl FnOnce(&mut Self, &mut Request)) -> RequestId {
        let mut request = self.resolver().stored_request(earlier);
        change(self, &mut request);
        let (was, is) = (self.resolver().request(earlier), request.map(|name| self.json(name)));
        if was.instructions == is.instructions && was.names() == is.names() {
            return earlier;
        }
        self.store.tables.add_request(request)
    }

    pub fn keep_instructions(&mut self, instructions: Instructions) -> InstructionsId {
        let (resolver, last) = (self.resolver(), self.store.tables.last_instructions());
        if resolver.are_same_instructions(resolver.instructions(last), &instructions) {
            return last;
        }
        self.store.tables.add_instructions(instructions)
    }

    /// Keeps the name, the description and the schema of each tool.
    pub fn keep_tools<'t>(&mut self, tools: impl IntoIterator<Item = [Json<'t>; 3]>) -> Vec<[Span; 3]> {
        tools.into_iter().map(|tool| tool.map(|member| self.span(member))).collect()
    }

    // Changing the events.

    pub fn records(&self) -> &[Record] {
        &self.store.timeline.records
    }

    /// Adds an event. A log that has the most events that a log can have stays as it is.
    #[inline]
    pub fn push(&mut self, record: Record) {
        if self.records().len() < MAX_EVENTS {
            self.store.timeline.push(record);
        }
    }

    /// Gives the result at `seq` another outcome, in place.
    pub fn amend_result(&mut self, seq: usize, amended: OutcomeId) {
        let Store { timeline, before, .. } = &mut *self.store;
        let body = match &mut timeline.records[seq].body {
            RecordBody::Replacement(replacement) => &mut replacement.message,
            body => body,
        };
        if let RecordBody::Result { outcome, .. } = body {
            *outcome = amended;
            before.amended = Some(before.amended.map_or(seq, |first| first.min(seq)));
        }
    }

    /// Removes the events from `seq` on.
    pub fn truncate(&mut self, seq: usize) {
        let Store { timeline, before, .. } = &mut *self.store;
        let mut removed = timeline.split_off(seq);
        removed.truncate(before.in_place.saturating_sub(seq));
        before.removed.extend(removed.into_iter().rev());
        before.in_place = before.in_place.min(seq);
    }

    /// Exchanges the events for those of `other`, without copying either. `update` then changes them, and returns how
    /// many of the first are sure to be the same in both.
    pub fn exchange(&mut self, other: &mut Timeline, update: impl FnOnce(&mut Self) -> usize) {
        let kept_before = self.store.take_kept(self.source);
        mem::swap(&mut self.store.timeline, other);
        self.store.before = Before::default();
        let shared = update(self).min(other.records.len());
        let kept = self.store.kept_of(self.source, shared, other.records[shared..].iter()).unwrap_or(usize::MAX);
        self.store.take_kept(self.source);
        self.store.before.kept_at_most = Some(kept.min(kept_before));
    }
}
