//! Turning what another host recorded into the events of a version 0 session log.
//!
//! Readers say what happened; the writer numbers turns and steps, and keeps the log valid whatever order they say it
//! in. A step ends only with all its calls answered, and no user message comes between a call and its result.
//!
//! These formats spread one model response over several lines and do not mark the last. So the latest message, and a
//! turn's end that later lines may undo, are provisional: [`Writer::flush`] writes them, and a change takes them back.
//! The events after a flush do not depend on the flushes before it.

mod block;
mod ending;
mod model;
mod reply;
mod request;
mod sheet;
mod user;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

pub use block::{Block, Call, Voice};
pub use ending::Ending;
use reply::Reply;
use request::Request;
use serde::{Deserialize, Serialize};
pub use sheet::set_header;
use sheet::{Sheet, Surface};
pub use user::{Author, NO_SUMMARY};

use crate::json::{JsonBuf, object};
use crate::log::{Draft, Kind};

/// A name or id that is repeated for each message or call has a bounded length, so that memory stays linear.
pub const MAX_NAME_CHARS: usize = 200;

/// What a writer knows between calls.
#[derive(Default, Serialize, Deserialize)]
pub struct WriterState {
    progress: Progress,
    surface: Surface,
}

pub struct Writer<'a, 'd> {
    state: &'a mut Progress,
    sheet: Sheet<'a, 'd>,
    /// The time of the line being read.
    now: i64,
}

#[derive(Default, Serialize, Deserialize)]
struct Progress {
    at: Position,
    request: Request,
    reply: Reply,
    /// The step's unanswered calls, each with its index in its message.
    open_calls: BTreeMap<String, usize>,
    answered_calls: BTreeSet<String>,
    /// User messages that are held back until those calls are answered.
    waiting: Vec<JsonBuf>,
    /// How the turn ends unless more of it follows, and the seq at which that is written.
    ending: Option<Ending>,
    ending_seq: Option<usize>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Position {
    turn: u64,
    step: u64,
    phase: Phase,
    /// The last thing in the turn is a message that calls no tool.
    answered: bool,
    /// The time of the last thing that happened.
    time: i64,
    messages: u64,
    /// The model in the last `request/header`.
    announced: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Phase {
    #[default]
    BetweenTurns,
    BetweenSteps,
    InStep,
}

/// A point to go back to. The default is the empty log.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Mark {
    at: Position,
    len: usize,
}

impl WriterState {
    pub fn writer<'a, 'd>(&'a mut self, log: &'a mut Draft<'d>) -> Writer<'a, 'd> {
        let now = self.progress.at.time;
        Writer { state: &mut self.progress, sheet: Sheet { log, surface: &mut self.surface }, now }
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
        self.sheet.push(Kind::TurnStart, self.now, object! { "turn": at.turn });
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
        Mark { at: self.state.at.clone(), len: self.sheet.len() }
    }

    pub fn rewind(&mut self, mark: Mark) {
        self.sheet.truncate(mark.len);
        *self.state = Progress { at: mark.at, request: mem::take(&mut self.state.request), ..Progress::default() };
    }

    /// Writes what is provisional.
    pub fn flush(&mut self) {
        self.state.reply.write(&mut self.sheet, self.state.at.turn, self.state.at.step);
        if let (Some(ending), None) = (self.state.ending.clone(), self.state.ending_seq) {
            self.state.ending_seq = Some(self.sheet.len());
            self.write_ending(&ending);
        }
    }

    /// Something happens in the turn.
    fn touch(&mut self) {
        self.withdraw_ending();
        self.state.at.time = self.now;
    }

    fn withdraw_ending(&mut self) {
        if let Some(seq) = self.state.ending_seq.take() {
            self.sheet.truncate(seq);
        }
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
        (self.state.open_calls, self.state.answered_calls) = Default::default();
        mem::take(&mut self.state.waiting).iter().for_each(|message| self.write_user_message(message));
    }

    fn write_step_start(&mut self) {
        let at = &mut self.state.at;
        if at.phase == Phase::BetweenSteps {
            (at.step, at.phase) = (at.step.saturating_add(1), Phase::InStep);
            self.sheet.push(Kind::StepStart, at.time, object! { "turn": at.turn, "step": at.step });
        }
    }

    fn write_step_end(&mut self) {
        if self.state.at.phase == Phase::InStep {
            self.write_missing_results();
            let at = &self.state.at;
            self.sheet.push(Kind::StepEnd, at.time, object! { "turn": at.turn, "step": at.step });
        }
    }

    fn write_ending(&mut self, ending: &Ending) {
        self.write_step_end();
        self.sheet.push(Kind::TurnEnd, self.state.at.time, object! { "turn": self.state.at.turn, "reason": ending });
    }

    /// The id that the source gave a message, or else one from its number.
    fn message_id(&mut self, id: Option<&str>) -> String {
        self.state.at.messages = self.state.at.messages.saturating_add(1);
        let id = id.filter(|id| id.len() <= MAX_NAME_CHARS);
        id.map_or_else(|| format!("message-{}", self.state.at.messages), String::from)
    }
}
