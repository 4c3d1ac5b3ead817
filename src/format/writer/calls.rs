//! The calls that the model makes, and their results.

use std::borrow::Cow;
use std::mem;

use super::block::{Block, Call, content};
use super::outcome::Outcome;
use super::state::{AnsweredCall, Writer};
use crate::json::{Encode, Json, JsonBuf, object};
use crate::log::{Kind, Lender};

/// A change to a call or a result writes all of it again, so time stays linear only if their number is bounded.
const MAX_CHANGES: usize = 8;

impl Writer<'_, '_> {
    /// Adds to the step's reply. If this starts the reply, that gets the id `id`.
    pub fn say(&mut self, id: Option<&str>, block: Block) {
        // A step uses an id once. While the call is open this is the same call again, and after that another response.
        match &block {
            Block::Call(call) if self.state.open_calls.contains_key(&call.id) => return,
            Block::Call(call) if self.state.answered_calls.contains_key(&call.id) => self.end_step(),
            _ => {}
        }
        self.add_block(id, block);
    }

    /// Gives an open call the name, title or arguments that came late.
    pub fn amend(&mut self, call: Call) {
        self.change_call(&call.id.clone(), |logged| *logged = call);
    }

    /// Like [`amend`](Self::amend), at a cost that does not follow the length of the arguments.
    pub fn change_call(&mut self, call_id: &str, change: impl FnOnce(&mut Call)) {
        if !self.state.open_calls.contains_key(call_id) {
            return;
        }
        self.write_piece();
        self.touch();
        let (reply, at) = (&mut self.state.reply, &self.state.at);
        let Some(open) = self.state.open_calls.get_mut(call_id) else { return };
        let Some(Block::Call(call)) = reply.run.blocks.get_mut(open.index) else { return };
        change(call);
        (reply.run.is_amended, open.amendments, reply.early_joins) = (true, open.amendments + 1, reply.early_joins + 1);
        if open.amendments <= MAX_CHANGES {
            let lender = &Lender::default();
            self.appender.push_lent(Kind::ToolCall, at.time, &call.started(at.turn, at.step, lender), lender);
        }
        if reply.early_joins <= MAX_CHANGES {
            self.join_pieces();
        }
    }

    pub fn is_open(&self, call_id: &str) -> bool {
        self.state.open_calls.contains_key(call_id)
    }

    /// Logs the result of an open call, and returns whether there was one.
    pub fn result(&mut self, call_id: &str, blocks: &[Block], failed: bool) -> bool {
        self.outcome(&Outcome { call_id: call_id.into(), blocks: blocks.into(), failed, ..Outcome::default() })
    }

    /// Like [`result`](Self::result), with what only a person is shown.
    pub fn outcome(&mut self, outcome: &Outcome) -> bool {
        let Some((call_id, call)) = self.state.open_calls.remove_entry(&outcome.call_id) else { return false };
        self.write_said();
        self.touch();
        if !self.has_open_calls() {
            self.finish_run();
        }
        self.state.answered_calls.insert(call_id, AnsweredCall { place: self.appender.len(), extensions: 0 });
        let id = self.message_id(None);
        self.write_result(&id, &call.early_output, outcome, None);
        if !self.has_open_calls() && !self.state.waiting.is_empty() {
            self.end_step();
        }
        true
    }

    /// Adds to the result of a call of this step, whether that has come or not. Returns whether it could.
    pub fn add_output(&mut self, call_id: &str, blocks: &[Block]) -> bool {
        if let Some(call) = self.state.open_calls.get_mut(call_id) {
            call.early_output.extend_from_slice(blocks);
            return true;
        }
        let answered = self.state.answered_calls.get_mut(call_id);
        let Some(call) = answered.filter(|call| call.extensions < MAX_CHANGES) else { return false };
        call.extensions += 1;
        let place = self.appender.place_at(call.place);
        let Some(data) = self.appender.visible(place).next().map(|event| extended(event.data(), blocks)) else {
            return false;
        };
        self.write_said();
        self.appender.replace(Kind::ToolResult, place..place + 1, self.now, &data, &Lender::default());
        true
    }

    /// A step cannot end over an unanswered call, so each gets the result that DeepSeek Harness gives it after a crash.
    pub(super) fn write_missing_results(&mut self) {
        let error = Json::trusted(r#"{"name":"ToolOutcomeUnknownError","code":"TOOL_OUTCOME_UNKNOWN"}"#);
        let mut calls: Vec<_> = mem::take(&mut self.state.open_calls).into_iter().collect();
        calls.sort_unstable_by(|(a_id, a), (b_id, b)| (a.index, a_id).cmp(&(b.index, b_id)));
        for (call_id, call) in calls {
            let blocks = vec![Block::text("The log has no result for this call, so its outcome is unknown.")];
            let outcome = Outcome { call_id, blocks, failed: true, ..Outcome::default() };
            let id = format!("missing-result-{}", self.appender.len());
            self.write_result(&id, &call.early_output, &outcome, Some(error));
        }
    }

    fn write_result(&mut self, id: &str, early_output: &[Block], outcome: &Outcome, error: Option<Json<'_>>) {
        let (Outcome { call_id, blocks, failed, .. }, at) = (outcome, &self.state.at);
        let all =
            if early_output.is_empty() { Cow::Borrowed(blocks) } else { Cow::Owned([early_output, blocks].concat()) };
        let lender = &Lender::default();
        let blocks = content(&all, lender);
        let result = object! { "type": "tool-result", "toolCallId": call_id, "content": blocks, "isError": failed };
        let source = object! { "kind": "tool", "callId": call_id };
        let message = object! { "id": id, "role": "user", "source": source, "content": [result] };
        let data = object! { "turn": at.turn, "step": at.step, "message": message, "error": error, "meta": outcome.meta(lender) };
        self.appender.push_lent(Kind::ToolResult, at.time, &data, lender);
    }
}

/// The `data` of a `tool/result`, with `more` after its blocks.
fn extended(data: Json<'_>, more: &[Block]) -> JsonBuf {
    let message = data.get("message");
    let result = message.get("content").items().pop().unwrap_or_default();
    let earlier = result.get("content").items();
    let blocks = earlier.iter().map(|block| block as &dyn Encode).chain(more.iter().map(|block| block as _));
    let result = result.with(&[("content", &blocks.collect::<Vec<_>>())]);
    data.with(&[("message", &message.with(&[("content", &[result])]))])
}
