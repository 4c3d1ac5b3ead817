//! The fold from a log's events to updates. A reply may stream, be retried and settle, and each of its words shows
//! once.
//!
//! All views share it, so they agree on what was shown, what was taken back and which result answers which call. It
//! keeps nothing past the end of a turn, which lets a cursor start at any turn.

use std::mem;

use super::call_ids::CallIds;
use super::emit::Emitter;
use super::update::{Block, Piece, Update, string_or_empty};
use crate::json::{Json, JsonBuf, Text};
use crate::live::LiveChunk;
use crate::log::{Event, Events};
use crate::model::{
    Approval, Body, Call, CallOf, EmbeddedStream, Ending, Kind, Ledger, LiveEvent, Message, Outcome, Part,
    PartialReply, Progress, Reply, ResultNotes, Role, Step, StreamEvent, TypedEvent, Voice,
};

/// State carried from one event of a turn to the next, such as the open calls. A `turn/end` resets it.
#[derive(Default)]
pub struct Fold {
    /// The time of the `turn/start`.
    started: Option<i64>,
    /// The open step, until it has its message.
    awaited: Option<Step>,
    shown: ShownReply,
    calls: Ledger<OpenCall>,
    call_ids: CallIds,
    /// The ids of the approvals that wait for a decision, as written.
    approvals: Ledger<JsonBuf>,
}

struct OpenCall {
    call: CallOf<JsonBuf>,
    title: JsonBuf,
    number: usize,
    /// The time of the `tool/call`.
    started: i64,
}

impl OpenCall {
    fn result<'a>(&'a self, ok: bool, parts: &'a [Part<'a>], notes: ResultNotes<'a>) -> Update<'a> {
        let outcome = Outcome { call: self.call.borrowed(), ok, parts, notes };
        Update::Result { outcome, title: self.title.json(), number: self.number, started: self.started }
    }
}

impl Fold {
    /// Calls are numbered by `all_calls` if it is given, and else within their turn.
    pub fn apply(&mut self, event: &Event<'_>, all_calls: Option<&CallIds>, out: &mut Emitter) {
        let TypedEvent { time, step, is_replacement, body } = event.read();
        (out.seq, out.time) = (event.seq, time);
        match body {
            Body::Message { id, message, .. } if message.role == Role::User => {
                self.shown.active = None;
                let parts = &message.parts;
                out.emit(if message.is_prompt() && !is_replacement {
                    Update::User { id, parts }
                } else {
                    Update::Context { parts, is_compaction: is_replacement && event.is_compaction() }
                });
            }
            Body::Message { message, .. } if message.role == Role::Instructions => {
                out.emit(Update::Instructions(&message.parts));
            }
            Body::Settings(settings) => out.emit(Update::Instructions(&[Part::Text(settings.system.json())])),
            _ if is_replacement => {}
            Body::Message { message: Message { role: Role::Result { call_id, failed }, parts, .. }, notes, .. } => {
                if let Some(call) = call_id.text().and_then(|id| self.calls.take(&id)) {
                    let has_failed =
                        notes.progress == Progress::Failed || event.marks_failure(call.call.name.json(), &parts);
                    out.emit(call.result(!failed && !has_failed, &parts, notes));
                }
            }
            Body::TurnStart => {
                self.started = Some(time);
                self.shown.active = None;
                out.emit(Update::TurnStart { turn: step.turn });
            }
            Body::TurnEnd(ending) => mem::take(self).end_turn(&ending, out),
            Body::StepStart => {
                self.awaited = Some(step);
                self.shown.forget();
                out.emit(Update::StepStart);
            }
            Body::StepEnd => {
                self.awaited = None;
                self.shown.close(false, out);
            }
            Body::Chunk(chunk) => self.shown.chunk(step, &chunk, out),
            Body::Attempt(stream) => {
                self.shown.stream(step, stream, out);
                self.shown.reset(out);
            }
            Body::Reply(Reply { message, stream, usage, .. }) => {
                self.awaited.take_if(|awaited| *awaited == step);
                self.shown.stream(step, stream, out);
                self.shown.settle(step, &message.parts, out);
                usage.into_iter().for_each(|usage| out.emit(Update::Usage(usage)));
                self.shown.close(false, out);
            }
            Body::Retry { message } => {
                self.shown.reset(out);
                self.shown.active = None;
                out.emit(Update::Warning(string_or_empty(message)));
            }
            Body::Call { call, title } => self.call(call.shown(), title.if_string(), all_calls, out),
            Body::Asked(approval) => self.ask(approval, out),
            Body::Decided { id, outcome } => {
                if id.text().and_then(|id| self.approvals.take(&id)).is_some() {
                    out.emit(Update::Decision { id, outcome: string_or_empty(outcome) });
                }
            }
            Body::Plan(todos) => out.emit(Update::Plan(todos)),
            Body::Message { .. } | Body::Other => {}
        }
    }

    /// Emits the chunks that follow `events`, if they are the whole of a request that the log does not hold yet.
    pub fn preview(&self, events: Events<'_>, live: &[LiveChunk<'_>], out: &mut Emitter) {
        let Some(step) = self.awaited.filter(|_| !live.is_empty()) else { return };
        // The live buffer still has an attempt's chunks for a moment after its `assistant/attempt` is logged. They
        // would show twice.
        let just_logged = events.select(events.len() - 1, |kind| kind == Kind::AssistantAttempt).next().is_some();
        if just_logged || live.iter().any(|live| Step::of_live(live) != Some(step)) {
            return;
        }
        out.missed = LiveChunk::missed(live);
        if out.missed == 0 {
            // They are not in the log, so they are shown on a copy.
            let mut ahead = ShownReply { reasoning_units: self.shown.reasoning_units, ..ShownReply::default() };
            for LiveEvent { time, event, .. } in live.iter().filter_map(LiveEvent::read) {
                if let Some((voice, text)) = event.as_text_delta() {
                    out.emit_delta(time, ahead.show(Block { voice, step }, text));
                }
            }
        }
    }

    /// Cancels the open approvals and fails the open calls, so that nothing stays open on a page, and then ends the
    /// turn.
    fn end_turn(self, ending: &Ending<'_>, out: &mut Emitter) {
        for id in self.approvals.waiting() {
            out.emit(Update::Decision { id: id.json(), outcome: Json::trusted(r#""cancelled""#) });
        }
        for call in self.calls.waiting() {
            out.emit(call.result(false, &[], ResultNotes::default()));
        }
        match *ending {
            Ending::Completed => {}
            Ending::Error(message) => out.emit(Update::Error(string_or_empty(message))),
            stopped => out.emit(Update::Warning(string_or_empty(stopped.word()))),
        }
        out.emit(Update::TurnEnd { started: self.started.unwrap_or(out.time), ending });
    }

    fn call(&mut self, call: Call<'_>, title: Json<'_>, all_calls: Option<&CallIds>, out: &mut Emitter) {
        let Some(id) = call.id.text() else { return };
        let earlier = self.calls.get(&id);
        if earlier.is_none() {
            self.shown.active = None;
        }
        let known = earlier.map(|open| open.number).or_else(|| all_calls?.get(&id, out.seq));
        let number = known.unwrap_or_else(|| self.call_ids.add(&id, out.seq));
        out.emit(Update::Call { call, title, replaces: earlier.map(|open| open.call.borrowed()), number });
        let started = earlier.map_or(out.time, |open| open.started);
        self.calls.open(&id, OpenCall { call: call.map(Json::to_buf), title: title.to_buf(), number, started });
    }

    fn ask(&mut self, Approval { id, tool, reason, call_id }: Approval<'_>, out: &mut Emitter) {
        let Some(key) = id.text() else { return };
        self.approvals.open(&key, id.to_buf());
        self.shown.active = None;
        let call = call_id.text().and_then(|id| self.calls.get(&id)).map(|open| (open.call.borrowed(), open.number));
        let (tool, reason) = (tool.if_string(), reason.if_string());
        out.emit(Update::Ask { id, tool, reason, call, waiting: self.approvals.len() - 1 });
    }
}

/// What has been shown of the request in flight.
#[derive(Default)]
struct ShownReply {
    reply: PartialReply,
    /// The length of the reasoning shown so far, in UTF-16 units.
    reasoning_units: usize,
    /// The text block that a display of the transcript has open. A display closes it by itself at any new block or
    /// turn, so there it is cleared without a `Close`.
    active: Option<Block>,
}

impl ShownReply {
    /// Takes in the chunk of an `assistant/chunk`.
    fn chunk(&mut self, step: Step, event: &StreamEvent<'_>, out: &mut Emitter) {
        if let Some((voice, text)) = event.as_text_delta() {
            out.emit(Update::Piece(self.show(Block { voice, step }, text)));
        } else if matches!(event, StreamEvent::Restart) {
            self.reset(out);
        }
    }

    /// Takes in the deltas that a message or an attempt embeds.
    fn stream(&mut self, step: Step, stream: EmbeddedStream<'_>, out: &mut Emitter) {
        stream.each_text_delta(|time, voice, text| out.emit_delta(time, self.show(Block { voice, step }, text)));
    }

    /// Brings what is shown up to the `parts` of the finished message.
    fn settle<'a>(&mut self, step: Step, parts: &[Part<'a>], out: &mut Emitter) {
        let text = Text::join(parts.iter().filter_map(|part| part.words()?.text()), "");
        let thought = |part: &Part<'a>| if let Part::Reasoning { text, .. } = part { text.text() } else { None };
        let reasoning = Text::join(parts.iter().filter_map(thought), "");
        if text.strip_prefix(&self.reply.text_of(Voice::Text)).is_none() {
            self.take_back(out);
        }
        for (voice, whole) in [(Voice::Reasoning, &reasoning), (Voice::Text, &text)] {
            if let Some(rest) = whole.strip_prefix(&self.reply.text_of(voice)).filter(|rest| !rest.is_empty()) {
                out.emit(Update::Piece(self.piece(Block { voice, step }, &rest)));
            }
        }
        if !text.is_empty() {
            out.emit(Update::Reply(&text));
        }
        self.forget();
    }

    /// Voids whatever is shown.
    fn reset(&mut self, out: &mut Emitter) {
        if self.reply.parts().next().is_some() {
            self.take_back(out);
            self.forget();
        }
    }

    /// Starts on another request, leaving what is shown where it is.
    fn forget(&mut self) {
        *self = Self { active: self.active, ..Self::default() };
    }

    /// Withdraws the reply's text that has been shown.
    fn take_back(&mut self, out: &mut Emitter) {
        self.close(true, out);
        out.emit(Update::Reset);
        self.reply.clear_text(Voice::Text);
    }

    /// Ends the active block. If it is `wiped`, its text is taken back.
    fn close(&mut self, wiped: bool, out: &mut Emitter) {
        if let Some(block) = self.active.take() {
            out.emit(Update::Close { block, wiped });
        }
    }

    fn show<'a>(&mut self, block: Block, text: &'a Text<'a>) -> Piece<'a> {
        self.reply.append_text(block.voice, text);
        self.piece(block, text)
    }

    fn piece<'a>(&mut self, block: Block, text: &'a Text<'a>) -> Piece<'a> {
        if block.voice == Voice::Reasoning {
            self.reasoning_units += text.utf16_len();
        }
        self.active = Some(block);
        Piece { block, text, reasoning_units: self.reasoning_units }
    }
}
