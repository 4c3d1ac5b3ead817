//! Numbering turns and steps, pairing calls with results, and keeping the events valid whatever order a reader reports
//! them in. A step ends only with all its calls answered, and no user message comes between a call and its result.
//!
//! Hosts spread one model response over several lines and do not mark the last, so what each line adds is a message of
//! its own, a *piece*. No provider takes a call whose result comes after another assistant message. So before the last
//! open call is answered, and when a step ends, one more message replaces the pieces.
//!
//! The builder only appends, unless it is told to [`rewind`](Builder::rewind) or to [`amend`](Builder::amend) a result.
//! The events depend on where lines end, and never on where batches of lines do.

use std::collections::HashSet;
use std::mem;
use std::ops::Range;

use crate::json::{Encode, Json, Text};
use crate::log::{
    Draft, IdMap, Instructions, MAX_NAME_CHARS, Outcome, OutcomeId, Parts, Record, RecordBody, Replacement, RequestId,
    Span, UsageId,
};
use crate::memory::push_tightly;
use crate::model::{Author, CallOf, EndingOf, Kind, MessageId, PartOf, Voice};

/// What stands in for the earlier messages when a compaction has no summary that can be read.
pub const NO_SUMMARY: &str = "The earlier conversation was compacted.";
const NO_RESULT: &str = "The log has no result for this call, so its outcome is unknown.";
/// How often a call or a result is logged again after a change. Each time lists all of its parts, so without a bound
/// the time would not be linear.
const MAX_CHANGES: u8 = 8;
/// Every header repeats the system prompt and the tools. Past this many bytes of them, a change gets no header.
const MAX_REPEATED: u32 = 64 << 20;
/// A bookmark copies its step. One that has more parts and messages than this is ended instead.
const MAX_BOOKMARKED: usize = 256;

pub type Ending = EndingOf<Span>;

/// The state that a reader keeps from one line to the next, and lends to a [`Builder`] for each.
#[derive(Default)]
pub struct BuilderState {
    at: Position,
    request: RequestId,
    step: Step,
    /// The reply of the step that ended last, in case more of it follows.
    last_reply: Option<Reply>,
    /// How the turn will end, once it is closed.
    ending: Option<Ending>,
    /// The seqs of the messages that a model sees, in its order.
    visible: Vec<u32>,
    /// The seqs of the summaries that compactions have made.
    summaries: Vec<u32>,
}

/// Appends events to `log`. It is made anew for each line or batch, because it borrows the log.
pub struct Builder<'a, 'd> {
    pub log: &'a mut Draft<'d>,
    state: &'a mut BuilderState,
    /// The time of the line being read.
    now: i64,
}

/// A point to go back to. The default is the empty log.
#[derive(Clone, Default)]
pub struct Mark {
    at: Position,
    len: u32,
    step: Option<Box<Step>>,
}

/// Where the events stand: the numbers of the turn and the step, and the other counts that a rewind restores.
#[derive(Clone, Copy, Default)]
struct Position {
    turn: u32,
    step: u32,
    phase: Phase,
    /// The last thing in the turn is a message that calls no tool.
    answered: bool,
    /// The time of the last thing that happened.
    time: i64,
    /// How many messages have been numbered. One that has no usable id in the source is named by its number.
    messages: u32,
    /// The request in the last `request/header` event, and how many bytes of instructions such events have held in all.
    announced: RequestId,
    announced_bytes: u32,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    BetweenTurns,
    BetweenSteps,
    InStep,
}

/// The open step: one model response, and the results of its calls.
#[derive(Clone, Default)]
struct Step {
    reply: Option<Reply>,
    /// Text that is in the log as chunks, and not yet in a piece.
    streamed: Vec<(Voice, Vec<Span>)>,
    /// The *run*: the reply's parts since it last had all its calls answered. Each is a part's index and, for a call,
    /// its title.
    run: Vec<(u32, Span)>,
    /// How many of those are in the log, and the seqs of the pieces that hold them.
    logged: usize,
    pieces: Vec<usize>,
    /// `change_call` has changed a call since its piece was logged, so even a single piece has to be replaced.
    is_amended: bool,
    open_calls: IdMap<OpenCall>,
    answered_calls: IdMap<AnsweredCall>,
    /// User messages that are held back until the open calls are answered.
    waiting: Vec<RecordBody>,
}

/// What the pieces of one model response share.
#[derive(Clone, Copy)]
struct Reply {
    id: MessageId<Span>,
    request: RequestId,
    /// `is_logged`: a piece of it is in the log. `had_run`: one already was when the current run began. They decide
    /// `continues` for a new piece and for the joined message.
    is_logged: bool,
    had_run: bool,
    usage: Counts,
    /// How often it has been joined because a call changed.
    early_joins: u8,
}

/// How far a reply's token counts have come: not reported, provisional, final, or in the log.
#[derive(Clone, Copy)]
enum Counts {
    Unknown,
    /// Later lines may have higher ones.
    SoFar(UsageId),
    Final(UsageId),
    Logged,
}

#[derive(Clone, Default)]
struct OpenCall {
    /// Its place in the run.
    index: usize,
    amendments: u8,
    /// The indexes of the parts that the tool has output ahead of its result.
    early_output: Vec<u32>,
}

#[derive(Clone)]
struct AnsweredCall {
    /// The seq of its first result.
    seq: usize,
    extensions: u8,
}

/// A result that can be amended. After a rewind another result may have the same `seq`, so `outcome` is compared too.
#[derive(Clone, Copy)]
pub struct LoggedResult {
    seq: usize,
    outcome: OutcomeId,
}

/// The ending of a turn that failed with the string `message`.
pub fn failure(log: &mut Draft<'_>, message: Json<'_>) -> Ending {
    Ending::Error(log.name(message.if_string().or(Json::EMPTY_STRING)))
}

impl Mark {
    /// The seq of the first event after it.
    pub fn seq(&self) -> usize {
        self.len as usize
    }
}

impl BuilderState {
    /// The builder for the next line.
    pub fn builder<'a, 'd>(&'a mut self, log: &'a mut Draft<'d>) -> Builder<'a, 'd> {
        let mut builder = Builder { log, state: self, now: 0 };
        builder.set_time(None);
        builder
    }
}

// Lines, turns and steps.
impl Builder<'_, '_> {
    /// Starts on a new line, whose events get this `time`. With `None` they get the time of the last thing that
    /// happened.
    pub fn set_time(&mut self, time: Option<i64>) {
        self.flush();
        self.now = time.unwrap_or(self.state.at.time);
    }

    /// The seq of the next event.
    pub fn next_seq(&self) -> usize {
        self.log.records().len()
    }

    pub fn in_turn(&self) -> bool {
        self.state.at.phase != Phase::BetweenTurns
    }

    /// Ends any open turn, and starts the next.
    pub fn start_turn(&mut self) {
        self.close_turn();
        self.touch();
        let at = &mut self.state.at;
        (at.turn, at.step, at.phase) = (at.turn.saturating_add(1), 0, Phase::BetweenSteps);
        self.push(RecordBody::TurnStart);
    }

    pub fn end_turn(&mut self, ending: Ending) {
        self.expect_ending(Some(ending));
        self.close_turn();
    }

    /// Notes how the turn ends, but leaves it open to late lines until a user message or a mark closes it.
    pub fn expect_ending(&mut self, ending: Option<Ending>) {
        if self.in_turn() {
            self.touch();
            self.state.ending = ending;
        }
    }

    /// Ends a turn in which the model has not been asked, such as that of a command that the host runs itself.
    pub fn end_turn_if_unasked(&mut self) {
        if self.state.at.step <= 1 && !self.has_reply() {
            self.end_turn(Ending::Completed);
        }
    }

    /// For formats that do not mark the end of a turn: it is over if the model has answered without calling a tool.
    pub fn close_turn_if_answered(&mut self) {
        if self.state.at.answered {
            self.close_turn();
        }
    }

    /// Ends any open turn, as of the last thing that happened in it.
    pub fn close_turn(&mut self) {
        if self.in_turn() {
            self.finish_reply();
            let implied = if self.state.at.answered { Ending::Completed } else { Ending::Interrupted };
            let ending = self.state.ending.take().unwrap_or(implied);
            self.write_step_end();
            self.push(RecordBody::TurnEnd(ending));
            self.state.at.answered = false;
            self.leave_step(Phase::BetweenTurns);
        }
    }

    /// Ends the step if it has a reply.
    pub fn end_step(&mut self) {
        if self.has_reply() {
            self.finish_reply();
            self.write_step_end();
            self.leave_step(Phase::BetweenSteps);
        }
    }

    /// For formats that do not mark steps: what the model outputs after all its calls are answered is a new response.
    pub fn end_step_if_answered(&mut self) {
        if !self.state.step.answered_calls.is_empty() && !self.has_open_calls() {
            self.end_step();
        }
    }

    /// Ends the step, and the turn if its ending is known, and returns the point after that.
    pub fn mark(&mut self) -> Mark {
        if self.state.ending.is_some() {
            self.close_turn()
        } else {
            self.end_step()
        }
        self.state.last_reply = None;
        Mark { at: self.state.at, len: self.next_seq() as u32, step: None }
    }

    /// Like [`mark`](Self::mark), but a step that has open calls stays open.
    pub fn bookmark(&mut self) -> Mark {
        let BuilderState { at, step, ending, .. } = &*self.state;
        let size = step.run.len() + step.waiting.len() + step.answered_calls.len() + step.streamed.len();
        if !self.has_open_calls() || ending.is_some() || size > MAX_BOOKMARKED {
            return self.mark();
        }
        Mark { at: *at, len: self.next_seq() as u32, step: Some(Box::new(step.clone())) }
    }

    /// Takes back every event after the mark, and makes the messages that those had replaced visible again.
    pub fn rewind(&mut self, Mark { at, len, step }: Mark) {
        for seq in (len as usize..self.next_seq()).rev() {
            let record = &self.log.records()[seq];
            if let RecordBody::Replacement(replacement) = &record.body {
                let place = self.place_at(replacement.place as usize);
                self.state.visible.splice(place..=place, replacement.replaced.iter().copied());
            } else if record.body.kind().is_message() {
                self.state.visible.pop();
            }
        }
        self.log.truncate(len as usize);
        let state = &mut *self.state;
        state.summaries.truncate(state.summaries.partition_point(|&seq| seq < len));
        (state.at, state.step, state.last_reply, state.ending) = (at, *step.unwrap_or_default(), None, None);
    }

    /// Logs an event that is no message, if a turn is open.
    pub fn note(&mut self, kind: Kind, data: impl Encode) {
        if self.in_turn() {
            self.flush();
            self.touch();
            let data = self.log.derive(data);
            self.push(RecordBody::Note(kind, data));
        }
    }

    /// Marks where a side thread's own events start.
    pub fn begin_thread(&mut self, descriptor: impl Encode) {
        self.flush();
        self.touch();
        let descriptor = self.log.derive(descriptor);
        self.push(RecordBody::Note(Kind::Descriptor, descriptor));
    }

    /// Records the current line's time as that of the last activity. Events that the builder adds by itself, such as
    /// the end of a step, get that time and not the next line's.
    pub fn touch(&mut self) {
        self.state.at.time = self.now;
    }

    fn enter_step(&mut self) {
        if !self.in_turn() {
            self.start_turn();
        }
        self.touch();
        self.write_step_start();
    }

    fn leave_step(&mut self, phase: Phase) {
        self.state.at.phase = phase;
        self.state.step.answered_calls.clear();
        mem::take(&mut self.state.step.waiting).into_iter().for_each(|message| self.write_user_message(message));
    }

    fn write_step_start(&mut self) {
        let at = &mut self.state.at;
        if at.phase == Phase::BetweenSteps {
            (at.step, at.phase) = (at.step.saturating_add(1), Phase::InStep);
            self.push(RecordBody::StepStart);
        }
    }

    fn write_step_end(&mut self) {
        if self.state.at.phase == Phase::InStep {
            if self.has_open_calls() {
                self.write_missing_results();
            }
            self.push(RecordBody::StepEnd);
        }
    }

    #[inline]
    fn push(&mut self, body: RecordBody) {
        self.push_at(self.state.at.time, body);
    }

    /// Returns false if the log has as many events as it can have.
    #[inline]
    fn push_at(&mut self, time: i64, body: RecordBody) -> bool {
        let (Position { turn, step, .. }, seq) = (self.state.at, self.next_seq());
        let is_appended = body.kind().is_message() && !matches!(body, RecordBody::Replacement(_));
        self.log.push(Record { time, turn, step, body });
        let is_added = self.next_seq() > seq;
        if is_added && is_appended {
            push_tightly(&mut self.state.visible, seq as u32);
        }
        is_added
    }

    /// The `id` that the source gave a message, or else its number.
    fn message_id(&mut self, id: Span) -> MessageId<Span> {
        let number = self.next_number();
        if (3..=MAX_NAME_CHARS + 2).contains(&id.len()) { MessageId::Given(id) } else { MessageId::Numbered(number) }
    }

    fn next_number(&mut self) -> u32 {
        self.state.at.messages = self.state.at.messages.saturating_add(1);
        self.state.at.messages
    }
}

// The request that the next reply answers.
impl Builder<'_, '_> {
    pub fn set_request(&mut self, request: RequestId) {
        self.state.request = request;
    }

    pub fn set_provider(&mut self, name: Json<'_>) {
        self.state.request = self.log.change_request(self.state.request, |log, it| it.provider = log.short_name(name));
    }

    pub fn set_model(&mut self, name: Json<'_>) {
        self.state.request = self.log.change_request(self.state.request, |log, it| it.model = log.short_name(name));
        if self.state.at.phase == Phase::InStep && self.state.ending.is_none() && !self.has_reply() {
            self.announce_request();
        }
    }

    pub fn change_instructions(&mut self, change: impl FnOnce(&mut Draft<'_>, &mut Instructions)) {
        self.state.request = self.log.change_request(self.state.request, |log, request| {
            let mut instructions = log.resolver().instructions(request.instructions).clone();
            change(log, &mut instructions);
            request.instructions = log.keep_instructions(instructions);
        });
    }

    /// Logs a header if the model is known, and the last header has another request.
    fn announce_request(&mut self) {
        let (resolver, request, at) = (self.log.resolver(), self.state.request, &mut self.state.at);
        let known = resolver.stored_request(request);
        if !known.model.exists() || at.announced_bytes > MAX_REPEATED {
            return;
        }
        let before = mem::replace(&mut at.announced, request);
        if !resolver.are_same_requests(before, request) {
            let bytes = resolver.instructions(known.instructions).weight();
            at.announced_bytes = at.announced_bytes.saturating_add(bytes.try_into().unwrap_or(u32::MAX));
            self.push(RecordBody::Settings { request, is_change: before != RequestId::default() });
        }
    }
}

// The model's replies.
impl Builder<'_, '_> {
    /// Adds to the step's reply. If this starts the reply, that gets the id `id`.
    pub fn add_parts(&mut self, id: Span, parts: Parts) {
        parts.indexes().for_each(|part| self.add_part(id, part, Span::default()));
    }

    /// Like [`add_parts`](Self::add_parts), for the part at one index. `title` is what to show a person for a call.
    pub fn add_part(&mut self, id: Span, part: u32, title: Span) {
        let call = if let PartOf::Call(call) = self.log.resolver().stored_part(part) { Some(call.id) } else { None };
        // A call's id is unique within a step. If the id is still open, the host has logged the same call twice. If it
        // is answered, a new response is using it again, so a new step starts.
        match call {
            Some(call) if self.is_open(call) => return,
            Some(call) if self.state.step.answered_calls.get(self.log.texts(), call).is_some() => self.end_step(),
            _ => {}
        }
        self.begin_reply(id);
        self.settle_streamed();
        let step = &mut self.state.step;
        if let Some(call) = call {
            step.open_calls.insert(self.log.texts(), call, OpenCall { index: step.run.len(), ..OpenCall::default() });
            self.state.at.answered = false;
        }
        step.run.push((part, title));
    }

    /// Logs the string `text` as a chunk. It is in a message once the reply has another part, or its step ends.
    pub fn stream(&mut self, voice: Voice, text: Json<'_>) {
        self.begin_reply(Span::default());
        self.flush();
        let (text, streamed) = (self.log.span(text.canonical().json()), &mut self.state.step.streamed);
        match streamed.last_mut() {
            Some((last, so_far)) if *last == voice => so_far.push(text),
            _ => streamed.push((voice, vec![text])),
        }
        let index = streamed.len() as u32 - 1;
        self.push_at(self.now, RecordBody::Chunk { voice, index, text });
    }

    /// Voids the step's reply if all of it is streamed chunks, and returns whether it did. A retry event with `data`
    /// tells a page to drop those chunks, and the retry goes on in the same step.
    pub fn withdraw(&mut self, data: impl Encode) -> bool {
        let step = &mut self.state.step;
        let is_only_streamed = step.run.is_empty() && step.reply.is_some_and(|reply| !reply.is_logged);
        if is_only_streamed {
            (step.reply, step.streamed, self.state.at.answered) = (None, Vec::new(), false);
            self.note(Kind::Retry, data);
        }
        is_only_streamed
    }

    /// Hides the messages from the event `seq` on from the model. Unlike a rewind, it takes no event back.
    pub fn hide_from(&mut self, seq: usize) {
        self.end_step();
        let places = self.place_at(seq)..self.visible_len();
        if !places.is_empty() {
            self.enter_step();
            let (id, request) = (self.message_id(Span::default()), self.state.request);
            let empty = RecordBody::Reply { id, parts: Parts::default(), request, usage: None, continues: true };
            self.write_replacement(places, self.now, empty, false);
        }
    }

    /// The numbers of the turn and of the step.
    pub fn position(&self) -> (u32, u32) {
        (self.state.at.turn, self.state.at.step)
    }

    /// Makes the next parts continue the last response, even if that one's step has ended.
    pub fn continue_reply(&mut self) {
        if !self.has_reply() && self.state.last_reply.is_some() {
            self.enter_step();
            self.state.step.reply = self.state.last_reply.take();
            self.state.at.answered = true;
        }
    }

    pub fn has_reply(&self) -> bool {
        self.state.step.reply.is_some()
    }

    /// Whether the step has a reply that lacks its token counts.
    pub fn lacks_usage(&self) -> bool {
        matches!(self.state.step.reply, Some(Reply { usage: Counts::Unknown | Counts::SoFar(_), .. }))
    }

    /// Gives the reply its token counts, unless it has them. Those that `may_rise` are logged when the step ends.
    pub fn set_usage(&mut self, usage: Option<UsageId>, may_rise: bool) {
        let Some(usage) = usage.filter(|_| self.lacks_usage()) else { return };
        if !may_rise {
            self.touch();
            self.settle_streamed();
        }
        let counts = if may_rise { Counts::SoFar(usage) } else { Counts::Final(usage) };
        self.state.step.reply.iter_mut().for_each(|reply| reply.usage = counts);
    }

    /// Logs the parts and token counts that the log lacks as a piece, and then the start of each call among them.
    /// Starting on another line does so too.
    #[inline]
    pub fn flush(&mut self) {
        let Step { reply, run, logged, .. } = &self.state.step;
        if *logged < run.len() || matches!(reply, Some(Reply { usage: Counts::Final(_), .. })) {
            self.write_piece();
        }
    }

    fn write_piece(&mut self) {
        let seq = self.next_seq();
        let Step { reply: Some(reply), run, logged, pieces, .. } = &mut self.state.step else { return };
        let new = mem::replace(logged, run.len())..run.len();
        let usage = if let Counts::Final(usage) = reply.usage { Some(usage) } else { None };
        if usage.is_some() {
            reply.usage = Counts::Logged;
        }
        pieces.extend((!new.is_empty()).then_some(seq));
        let parts = self.log.gather(run[new.clone()].iter().map(|&(part, _)| part));
        let (id, request, continues) = (reply.id, reply.request, mem::replace(&mut reply.is_logged, true));
        self.push(RecordBody::Reply { id, parts, request, usage, continues });
        for index in new {
            let (part, title) = self.state.step.run[index];
            if matches!(self.log.resolver().stored_part(part), PartOf::Call(_)) {
                self.push(RecordBody::Call { part, title });
            }
        }
    }

    /// Logs all of the reply that the log lacks, streamed text included.
    fn write_reply_parts(&mut self) {
        self.settle_streamed();
        self.flush();
    }

    /// Puts the run's parts in one message, in the place of its first piece. Pieces that stand behind a result cannot
    /// be part of that replacement, so they are replaced by an empty message, which no model is sent.
    fn join_pieces(&mut self) {
        self.write_reply_parts();
        let step = &mut self.state.step;
        let is_needed = mem::take(&mut step.is_amended) || step.pieces.len() > 1;
        let Some(Reply { id, request, had_run, .. }) = step.reply.filter(|_| is_needed) else { return };
        let all = self.log.gather(step.run.iter().map(|&(part, _)| part));
        let places: Vec<_> = self.state.step.pieces.iter().map(|&seq| self.place_at(seq)).collect();
        // From the last, so that the places of the others stay as they are.
        for group in places.chunk_by(|place, next| place + 1 == *next).rev() {
            let (parts, continues) = if group[0] == places[0] { (all, had_run) } else { (Parts::default(), true) };
            let message = RecordBody::Reply { id, parts, request, usage: None, continues };
            self.write_replacement(group[0]..group[0] + group.len(), self.state.at.time, message, false);
        }
        self.state.step.pieces.truncate(1);
    }

    /// Joins the run's pieces for the last time.
    fn finish_run(&mut self) {
        self.join_pieces();
        let step = &mut self.state.step;
        step.run.clear();
        step.pieces.clear();
        step.logged = 0;
        step.reply.iter_mut().for_each(|reply| reply.had_run = reply.is_logged);
    }

    fn finish_reply(&mut self) {
        let Some(reply) = &mut self.state.step.reply else { return };
        if let Counts::SoFar(usage) = reply.usage {
            reply.usage = Counts::Final(usage);
        }
        self.finish_run();
        self.state.last_reply = self.state.step.reply.take();
    }

    fn begin_reply(&mut self, id: Span) {
        self.enter_step();
        if !self.has_reply() {
            self.announce_request();
            let (id, request, usage) = (self.message_id(id), self.state.request, Counts::Unknown);
            self.state.step.reply =
                Some(Reply { id, request, is_logged: false, had_run: false, usage, early_joins: 0 });
            self.state.at.answered = true;
        }
    }

    /// Turns the chunks streamed so far into parts of the run: one for each stretch of text or of reasoning.
    #[inline]
    fn settle_streamed(&mut self) {
        for (voice, chunks) in mem::take(&mut self.state.step.streamed) {
            let joined = || Text::join(chunks.iter().filter_map(|&chunk| self.log.json(chunk).text()), "").into_owned();
            let text = if let [only] = chunks[..] { only } else { self.log.derive(joined()) };
            let reasoning = PartOf::Reasoning { text, signature: Span::default() };
            let part = self.log.keep_part(if voice == Voice::Text { PartOf::Text(text) } else { reasoning });
            self.state.step.run.push((part.indexes().start, Span::default()));
        }
    }
}

// Calls and their results.
impl Builder<'_, '_> {
    pub fn has_open_calls(&self) -> bool {
        !self.state.step.open_calls.is_empty()
    }

    pub fn is_open(&self, call_id: Span) -> bool {
        self.state.step.open_calls.get(self.log.texts(), call_id).is_some()
    }

    /// Gives an open call the name, the arguments or the title that came late.
    pub fn change_call(&mut self, call_id: Span, change: impl FnOnce(&mut CallOf<Span>, &mut Span)) {
        if !self.is_open(call_id) {
            return;
        }
        self.flush();
        self.touch();
        let Step { reply: Some(reply), run, open_calls, is_amended, .. } = &mut self.state.step else { return };
        let Some(open) = open_calls.get_mut(self.log.texts(), call_id) else { return };
        let Some((part, title)) = run.get_mut(open.index) else { return };
        let PartOf::Call(mut call) = *self.log.resolver().stored_part(*part) else { return };
        change(&mut call, title);
        (*part, *is_amended) = (self.log.keep_part(PartOf::Call(call)).indexes().start, true);
        (open.amendments, reply.early_joins) = (open.amendments.saturating_add(1), reply.early_joins.saturating_add(1));
        let (started, joins) = (RecordBody::Call { part: *part, title: *title }, reply.early_joins);
        if open.amendments <= MAX_CHANGES {
            self.push(started);
        }
        if joins <= MAX_CHANGES {
            self.join_pieces();
        }
    }

    /// Logs the result of an open call, and returns whether there was one.
    pub fn result(&mut self, outcome: OutcomeId) -> bool {
        let call_id = self.log.resolver().outcome(outcome).call_id;
        let Some(call) = self.state.step.open_calls.remove(self.log.texts(), call_id) else { return false };
        self.write_reply_parts();
        self.touch();
        if !self.has_open_calls() {
            self.finish_run();
        }
        let answered = AnsweredCall { seq: self.next_seq(), extensions: 0 };
        self.state.step.answered_calls.insert(self.log.texts(), call_id, answered);
        let (number, outcome) =
            (Some(self.next_number()), self.with_output(outcome, &call.early_output, Parts::default()));
        self.push(RecordBody::Result { number, outcome });
        if !self.has_open_calls() && !self.state.step.waiting.is_empty() {
            self.end_step();
        }
        true
    }

    /// Like [`result`](Self::result), for a call whose work may end later.
    pub fn amendable_result(&mut self, outcome: OutcomeId) -> Option<LoggedResult> {
        let start = self.next_seq();
        self.result(outcome);
        (start..self.next_seq()).find_map(|seq| Some(LoggedResult { seq, outcome: self.outcome_at(seq)? }))
    }

    /// Changes a logged result's outcome in place, as when its background command ends. Does nothing if the result has
    /// been rewound.
    pub fn amend(&mut self, result: &mut LoggedResult, change: impl Fn(Outcome) -> Outcome) {
        if self.outcome_at(result.seq) != Some(result.outcome) {
            return;
        }
        // `add_output` may have replaced the result with a longer copy, which has to change too.
        let shown = self.state.visible.get(self.place_at(result.seq)).copied();
        let copy =
            shown.filter(|&seq| seq as usize != result.seq && self.first_in_place_of(seq) as usize == result.seq);
        for seq in copy.map(|seq| seq as usize).into_iter().chain([result.seq]) {
            if let Some(outcome) = self.outcome_at(seq) {
                result.outcome = self.log.keep_outcome(change(*self.log.resolver().outcome(outcome)));
                self.log.amend_result(seq, result.outcome);
            }
        }
    }

    fn outcome_at(&self, seq: usize) -> Option<OutcomeId> {
        let RecordBody::Result { outcome, .. } = *self.log.records().get(seq)?.body.unwrapped() else { return None };
        Some(outcome)
    }

    /// Adds to the result of a call of this step, whether that has come or not. Returns whether it could.
    pub fn add_output(&mut self, call_id: Span, parts: Parts) -> bool {
        let (step, texts) = (&mut self.state.step, self.log.texts());
        if let Some(call) = step.open_calls.get_mut(texts, call_id) {
            call.early_output.extend(parts.indexes());
            return true;
        }
        let answered = step.answered_calls.get_mut(texts, call_id);
        let Some(call) = answered.filter(|call| call.extensions < MAX_CHANGES) else { return false };
        call.extensions += 1;
        let seq = call.seq;
        let place = self.place_at(seq);
        let Some(&RecordBody::Result { number, outcome }) = self.visible(place).next() else { return false };
        self.write_reply_parts();
        let outcome = self.with_output(outcome, &[], parts);
        self.write_replacement(place..place + 1, self.now, RecordBody::Result { number, outcome }, false);
        true
    }

    /// `outcome` with the parts `before` and `after` put around its own.
    fn with_output(&mut self, outcome: OutcomeId, before: &[u32], after: Parts) -> OutcomeId {
        if before.is_empty() && after.is_empty() {
            return outcome;
        }
        let outcome = *self.log.resolver().outcome(outcome);
        let parts = self.log.gather(before.iter().copied().chain(outcome.parts.indexes()).chain(after.indexes()));
        self.log.keep_outcome(Outcome { parts, ..outcome })
    }

    /// A step cannot end over an unanswered call, so each gets the result that DeepSeek Harness gives it after a crash.
    #[cold]
    fn write_missing_results(&mut self) {
        let open = mem::take(&mut self.state.step.open_calls);
        let mut calls: Vec<_> = open.iter().collect();
        calls.sort_unstable_by_key(|(_, call)| call.index);
        let parts = self.log.keep_text(NO_RESULT);
        for (call_id, call) in calls {
            let outcome =
                self.log.keep_outcome(Outcome { call_id: *call_id, parts, failed: true, ..Outcome::default() });
            let outcome = self.with_output(outcome, &call.early_output, Parts::default());
            self.push(RecordBody::Result { number: None, outcome });
        }
    }
}

// User messages, and the summaries that replace earlier messages.
impl Builder<'_, '_> {
    /// Logs a user message. A person's opens a turn if none is open; the host's may stand between turns.
    pub fn user_message(&mut self, id: Span, author: Author, parts: Parts) {
        if self.state.ending.is_some() {
            self.close_turn();
        }
        if author == Author::Person && !self.in_turn() {
            self.start_turn();
        }
        let message = RecordBody::User { id: self.message_id(id), author, parts };
        if self.has_open_calls() {
            return self.state.step.waiting.push(message);
        }
        self.end_step();
        self.touch();
        self.write_user_message(message);
    }

    /// Logs a compaction: a user message that stands in for the visible messages at `places`.
    pub fn replace(&mut self, places: Range<usize>, id: Span, author: Author, parts: Parts) {
        self.stand_in(places, id, author, parts, true);
    }

    /// Logs a `notice` in the place of all visible messages, which are dropped and not summed up.
    pub fn start_over(&mut self, notice: Parts) {
        self.stand_in(0..self.visible_len(), Span::default(), Author::Host, notice, false);
    }

    fn stand_in(&mut self, places: Range<usize>, id: Span, author: Author, parts: Parts, is_compaction: bool) {
        self.flush();
        self.touch();
        let message = RecordBody::User { id: self.message_id(id), author, parts };
        self.state.summaries.push(self.next_seq() as u32);
        self.write_replacement(places, self.now, message, is_compaction);
    }

    /// Gives other `parts` to the message among the events `seqs`, or takes it away, unless a summary stands in its
    /// place.
    pub fn rewrite(&mut self, seqs: Range<usize>, id: Span, parts: Option<Parts>) {
        self.mark();
        let place = self.place_at(seqs.start);
        let Some(&seq) = self.state.visible.get(place) else { return };
        let first = self.first_in_place_of(seq) as usize;
        if !seqs.contains(&first) || self.state.summaries.binary_search(&seq).is_ok() {
            return;
        }
        let [first, latest] = [first, seq as usize].map(|seq| self.log.records()[seq].body.unwrapped().clone());
        // Only a step can hold a reply or a result, so between turns the change gets a turn of its own.
        let needs_turn = !self.in_turn() && !matches!(first, RecordBody::User { .. });
        if !matches!(first, RecordBody::User { .. }) {
            self.enter_step();
        }
        let message = match (first, latest) {
            (RecordBody::User { .. }, _) => {
                RecordBody::User { id: self.message_id(id), author: Author::Host, parts: parts.unwrap_or_default() }
            }
            // A result cannot be taken away, since its call still needs one. It becomes a failed placeholder.
            (_, RecordBody::Result { number, outcome }) => {
                let was = *self.log.resolver().outcome(outcome);
                let (failed, parts) =
                    (was.failed || parts.is_none(), parts.unwrap_or_else(|| self.log.keep_text(NO_RESULT)));
                RecordBody::Result { number, outcome: self.log.keep_outcome(Outcome { parts, failed, ..was }) }
            }
            (RecordBody::Reply { .. }, RecordBody::Reply { id, request, parts: was, .. }) => {
                let parts = self.keep_paired(place, was, parts.unwrap_or_default());
                RecordBody::Reply { id, parts, request, usage: None, continues: false }
            }
            (_, taken_away) => taken_away,
        };
        self.write_replacement(place..place + 1, self.now, message, false);
        if needs_turn {
            self.end_turn(Ending::Completed);
        }
    }

    /// The reply at `place` changes from the parts `was` to `parts`. This takes away the results of the calls that it
    /// loses, and returns `parts` without the calls that it gains, since a provider refuses either on its own.
    fn keep_paired(&mut self, place: usize, was: Parts, parts: Parts) -> Parts {
        let log = self.log.resolver();
        let [old_calls, new_calls] =
            [was, parts].map(|parts| log.call_ids(parts).map(|id| log.json(id).raw()).collect::<HashSet<_>>());
        let is_kept =
            |&index: &u32| log.call_ids(Parts::of(index..index + 1)).all(|id| old_calls.contains(log.json(id).raw()));
        let kept: Vec<_> = parts.indexes().filter(is_kept).collect();
        let is_orphan = |message: &RecordBody| matches!(*message, RecordBody::Result { outcome, .. } if !new_calls.contains(log.json(log.outcome(outcome).call_id).raw()));
        let results = (place + 1..self.cut_after(place + 1)).zip(self.visible(place + 1));
        let orphans: Vec<_> = results.filter_map(|(place, message)| is_orphan(message).then_some(place)).collect();
        for place in orphans {
            let (id, request) = (self.message_id(Span::default()), self.state.request);
            let empty = RecordBody::Reply { id, parts: Parts::default(), request, usage: None, continues: true };
            self.write_replacement(place..place + 1, self.now, empty, false);
        }
        self.log.gather(kept.into_iter())
    }

    /// The messages that a model sees, from the place `from` on. Call [`mark`](Self::mark) first.
    pub fn visible(&self, from: usize) -> impl DoubleEndedIterator<Item = &RecordBody> {
        let seqs = self.state.visible.get(from..).unwrap_or_default();
        seqs.iter().map(|&seq| self.log.records()[seq as usize].body.unwrapped())
    }

    pub fn visible_len(&self) -> usize {
        self.state.visible.len()
    }

    /// The first place among the visible messages, from the event `seq` on, that parts no response from its results.
    pub fn cut_at(&self, seq: usize) -> usize {
        self.cut_after(self.place_at(seq))
    }

    fn cut_after(&self, place: usize) -> usize {
        let is_tied =
            |it: &&RecordBody| matches!(it, RecordBody::Result { .. } | RecordBody::Reply { continues: true, .. });
        place + self.visible(place).take_while(is_tied).count()
    }

    /// How many of the visible messages stand before the event `seq`.
    fn place_at(&self, seq: usize) -> usize {
        let (visible, is_before) = (&self.state.visible, |&it: &u32| (self.first_in_place_of(it) as usize) < seq);
        // Nearly always it is among the last few, and the rest are not in the processor's cache.
        let recent = Some(visible.len().saturating_sub(8)).filter(|&at| visible.get(at).is_some_and(is_before));
        let start = recent.unwrap_or(0);
        start + visible[start..].partition_point(is_before)
    }

    /// The seq of the first message that stood where the message `seq` does. Unlike seqs, these rise along the list.
    fn first_in_place_of(&self, seq: u32) -> u32 {
        if let RecordBody::Replacement(it) = &self.log.records()[seq as usize].body { it.place } else { seq }
    }

    fn write_user_message(&mut self, message: RecordBody) {
        self.write_step_start();
        self.push(message);
        self.state.at.answered = false;
    }

    fn write_replacement(&mut self, places: Range<usize>, time: i64, message: RecordBody, is_compaction: bool) {
        let replaced = self.state.visible.get(places.clone()).unwrap_or_default().to_vec();
        let Some(place) = replaced.first().map(|&first| self.first_in_place_of(first)) else {
            self.push_at(time, message);
            return;
        };
        let seq = self.next_seq() as u32;
        if self
            .push_at(time, RecordBody::Replacement(Box::new(Replacement { message, replaced, place, is_compaction })))
        {
            self.state.visible.splice(places, [seq]);
        }
    }
}
