//! The writer itself: where it is in the log, and how turns and steps begin and end.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::appender::{EventAppender, Surface};
use super::ending::Ending;
use super::reply::Reply;
use super::request::{MAX_NAME_CHARS, Request};
use crate::json::{JsonBuf, object};
use crate::log::{Draft, Kind};

/// What a writer knows between calls.
#[derive(Default)]
pub struct WriterState {
    progress: Progress,
    surface: Surface,
}

pub struct Writer<'a, 'd> {
    pub(super) state: &'a mut Progress,
    pub(super) appender: EventAppender<'a, 'd>,
    /// The time of the line being read.
    pub(super) now: i64,
}

#[derive(Default)]
pub(super) struct Progress {
    pub at: Position,
    pub request: Request,
    pub reply: Reply,
    /// The step's unanswered calls, each with its index in its message.
    pub open_calls: BTreeMap<String, usize>,
    pub answered_calls: BTreeSet<String>,
    /// User messages that are held back until those calls are answered.
    pub waiting: Vec<JsonBuf>,
    /// How the turn ends unless more of it follows, and the seq at which that is written.
    pub ending: Option<Ending>,
    pub ending_seq: Option<usize>,
}

#[derive(Clone, Default)]
pub(super) struct Position {
    pub turn: u64,
    pub step: u64,
    pub phase: Phase,
    /// The last thing in the turn is a message that calls no tool.
    pub answered: bool,
    /// The time of the last thing that happened.
    pub time: i64,
    pub messages: u64,
    /// The model in the last `request/header`.
    pub announced: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Phase {
    #[default]
    BetweenTurns,
    BetweenSteps,
    InStep,
}

/// A point to go back to. The default is the empty log.
#[derive(Clone, Default)]
pub struct Mark {
    at: Position,
    len: usize,
}

impl WriterState {
    pub fn writer<'a, 'd>(&'a mut self, log: &'a mut Draft<'d>) -> Writer<'a, 'd> {
        let now = self.progress.at.time;
        Writer { state: &mut self.progress, appender: EventAppender { log, surface: &mut self.surface }, now }
    }
}

impl Writer<'_, '_> {
    /// Sets the time of the line being read. One that has none takes that of the last thing that happened.
    pub fn set_time(&mut self, time: Option<i64>) {
        self.now = time.unwrap_or(self.state.at.time);
    }

    pub fn in_turn(&self) -> bool {
        self.state.at.phase != Phase::BetweenTurns
    }

    pub fn has_open_calls(&self) -> bool {
        !self.state.open_calls.is_empty()
    }

    /// Ends any open turn, and starts the next.
    pub fn start_turn(&mut self) {
        self.close_turn();
        self.touch();
        let at = &mut self.state.at;
        (at.turn, at.step, at.phase) = (at.turn.saturating_add(1), 0, Phase::BetweenSteps);
        self.appender.push(Kind::TurnStart, self.now, object! { "turn": at.turn });
    }

    pub fn end_turn(&mut self, ending: Ending) {
        self.end_turn_for_now(Some(ending));
        self.close_turn();
    }

    /// Ends the turn in a way that leaves its last step open to late lines. `None` takes that back.
    pub fn end_turn_for_now(&mut self, ending: Option<Ending>) {
        if self.in_turn() {
            self.touch();
            self.state.ending = ending;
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
            self.finish_message();
            let implied = if self.state.at.answered { Ending::Completed } else { Ending::Interrupted };
            let ending = self.state.ending.take().unwrap_or(implied);
            self.write_ending(&ending);
            self.state.at.answered = false;
            self.leave_step(Phase::BetweenTurns);
        }
    }

    /// Ends the step if the model has spoken in it.
    pub fn end_step(&mut self) {
        if self.state.reply.has_begun() {
            self.finish_message();
            self.write_step_end();
            self.leave_step(Phase::BetweenSteps);
        }
    }

    /// For formats that do not mark steps: what the model says after all its calls are answered is a new response.
    pub fn end_step_if_answered(&mut self) {
        if !self.state.answered_calls.is_empty() && !self.has_open_calls() {
            self.end_step();
        }
    }

    /// Makes all that is provisional final, and returns the point after it.
    pub fn mark(&mut self) -> Mark {
        if self.state.ending.is_some() {
            self.close_turn()
        } else {
            self.end_step()
        }
        Mark { at: self.state.at.clone(), len: self.appender.len() }
    }

    pub fn rewind(&mut self, mark: Mark) {
        self.appender.truncate(mark.len);
        *self.state = Progress { at: mark.at, request: mem::take(&mut self.state.request), ..Progress::default() };
    }

    /// Writes what is provisional.
    pub fn flush(&mut self) {
        self.state.reply.write(&mut self.appender, self.state.at.turn, self.state.at.step);
        if let (Some(ending), None) = (self.state.ending.clone(), self.state.ending_seq) {
            self.state.ending_seq = Some(self.appender.len());
            self.write_ending(&ending);
        }
    }

    /// Something happens in the turn.
    pub(super) fn touch(&mut self) {
        self.withdraw_ending();
        self.state.at.time = self.now;
    }

    pub(super) fn withdraw_ending(&mut self) {
        if let Some(seq) = self.state.ending_seq.take() {
            self.appender.truncate(seq);
        }
    }

    pub(super) fn enter_step(&mut self) {
        if !self.in_turn() {
            self.start_turn();
        }
        self.touch();
        self.write_step_start();
    }

    fn leave_step(&mut self, phase: Phase) {
        self.state.at.phase = phase;
        (self.state.open_calls, self.state.answered_calls) = Default::default();
        mem::take(&mut self.state.waiting).iter().for_each(|message| self.write_user_message(message));
    }

    pub(super) fn write_step_start(&mut self) {
        let at = &mut self.state.at;
        if at.phase == Phase::BetweenSteps {
            (at.step, at.phase) = (at.step.saturating_add(1), Phase::InStep);
            self.appender.push(Kind::StepStart, at.time, object! { "turn": at.turn, "step": at.step });
        }
    }

    fn write_step_end(&mut self) {
        if self.state.at.phase == Phase::InStep {
            self.write_missing_results();
            let at = &self.state.at;
            self.appender.push(Kind::StepEnd, at.time, object! { "turn": at.turn, "step": at.step });
        }
    }

    fn write_ending(&mut self, ending: &Ending) {
        self.write_step_end();
        self.appender.push(Kind::TurnEnd, self.state.at.time, object! { "turn": self.state.at.turn, "reason": ending });
    }

    /// The id that the source gave a message, or else one from its number.
    pub(super) fn message_id(&mut self, id: Option<&str>) -> String {
        self.state.at.messages = self.state.at.messages.saturating_add(1);
        let id = id.filter(|id| id.len() <= MAX_NAME_CHARS);
        id.map_or_else(|| format!("message-{}", self.state.at.messages), String::from)
    }
}
