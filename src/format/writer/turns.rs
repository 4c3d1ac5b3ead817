//! How lines, turns and steps begin and end.

use std::mem;

use super::appender::EventAppender;
use super::ending::Ending;
use super::request::MAX_NAME_CHARS;
use super::state::{Mark, Phase, Progress, Reply, Writer, WriterState};
use crate::json::{Encode, object};
use crate::log::{Draft, Kind};

impl WriterState {
    /// The writer for the next line.
    pub fn writer<'a, 'd>(&'a mut self, log: &'a mut Draft<'d>) -> Writer<'a, 'd> {
        let appender = EventAppender { log, surface: &mut self.surface };
        let mut writer = Writer { state: &mut self.progress, appender, now: 0 };
        writer.set_time(None);
        writer
    }
}

impl Writer<'_, '_> {
    /// Starts on a line of this time. One that has none takes that of the last thing that happened.
    pub fn set_time(&mut self, time: Option<i64>) {
        self.flush();
        self.now = time.unwrap_or(self.state.at.time);
    }

    /// Logs what the last line said. Starting on another line does so too.
    pub fn flush(&mut self) {
        self.write_piece();
    }

    /// The seq of the next event.
    pub fn next_seq(&self) -> usize {
        self.appender.len()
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
            let at = &self.state.at;
            self.appender.push(Kind::TurnEnd, at.time, object! { "turn": at.turn, "reason": ending });
            self.state.at.answered = false;
            self.leave_step(Phase::BetweenTurns);
        }
    }

    /// Ends the step if the model has spoken in it.
    pub fn end_step(&mut self) {
        if self.has_reply() {
            self.finish_reply();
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

    /// Ends the step, and the turn if its ending is known, and returns the point after that.
    pub fn mark(&mut self) -> Mark {
        if self.state.ending.is_some() {
            self.close_turn()
        } else {
            self.end_step()
        }
        self.state.last_reply = Reply::default();
        Mark { at: self.state.at.clone(), len: self.appender.len() }
    }

    pub fn rewind(&mut self, mark: Mark) {
        self.appender.truncate(mark.len);
        *self.state = Progress { at: mark.at, request: mem::take(&mut self.state.request), ..Progress::default() };
    }

    /// Logs an event that is no message, if a turn is open.
    pub fn note(&mut self, kind: Kind, data: impl Encode) {
        if self.in_turn() {
            self.write_piece();
            self.touch();
            self.appender.push(kind, self.now, data);
        }
    }

    /// Something happens in the turn. What the writer adds by itself has the time of the last such thing.
    pub fn touch(&mut self) {
        self.state.at.time = self.now;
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
        self.state.answered_calls.clear();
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

    /// The id that the source gave a message, or else one from its number.
    pub(super) fn message_id(&mut self, id: Option<&str>) -> String {
        self.state.at.messages = self.state.at.messages.saturating_add(1);
        let id = id.filter(|id| (1..=MAX_NAME_CHARS).contains(&id.len()));
        id.map_or_else(|| format!("message-{}", self.state.at.messages), String::from)
    }
}
