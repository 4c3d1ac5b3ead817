//! Which request continues the conversation.
//!
//! One client also carries requests for titles, guardrails and sub-agents, which are left out. If it carries a second
//! conversation, either could be the asker's. There is no right choice then, so none is made and recording stops. In a
//! turn that the host has begun, all requests are one conversation's. A wrong choice can leak nothing there, so one is
//! made.
//!
//! # The decision
//!
//! The first row that fits a request decides. In a scope, a request that would be ambiguous is taken for a sub-agent's
//! if another agent is at work, and is followed otherwise.
//!
//! | The request | Is |
//! | --- | --- |
//! | Is the first | Followed |
//! | Is a side request | Ignored |
//! | Continues a reply of the conversation by its id | Followed |
//! | Is another agent's while a call is running, and has the same prompts without that call, or mentions the call | Followed: a hand-off |
//! | Lacks the tools, or else the streaming, that the current one has, and shares neither its instructions nor its calls | Ignored: a title or a guardrail |
//! | Resumes a conversation that the tap has left behind | Ambiguous |
//! | Extends the current history, or repeats one of its calls | Followed: a next step, a retry, a hand-off |
//! | Comes from the same agent, but continues a reply that the tap did not follow | Ambiguous |
//! | Comes when no reply is open and no call is running | Followed if it keeps some of the conversation: an edit, a trim, a summary. Else ambiguous |
//! | Comes from the same agent | Ambiguous |
//! | Has tools, or else streaming, that the current one lacks | The same |
//! | Comes after the reply has made a call that is still unanswered | Ignored: a sub-agent |
//! | Is any other | Ambiguous |
//!
//! While a reply is open or a call is running, a request extends the history only if it is the same request again, or
//! if the reply that it holds agrees with what has arrived.
//!
//! **A history that shares no prompt, reply or call with the conversation never takes its place.** Recording stops, a
//! warning is logged, and `ask` refuses until a `reset`. A history that starts with another prompt must also have no
//! more unknown replies than known ones, so two people who both said "yes" are still two. The one exception is a
//! guardrail or a title that gets ahead of its agent: the tap's very first request gives way to one with other
//! instructions and with tools or streaming that it lacks, if it quotes that one's prompt or has no answer yet.

use std::collections::HashSet;
use std::mem;

use super::outline::{Fingerprint, Outline};

/// How many other conversations are remembered.
const MAX_OTHERS: usize = 64;

/// The conversation that is being recorded, and the others that the client has carried, as of the last request.
#[derive(Default)]
pub struct Followed {
    pub current: Option<Outline>,
    pub activity: Activity,
    /// The calls that the current reply has made.
    pub calls: Vec<Fingerprint>,
    /// The ids of the conversation's replies, and of whatever its requests have carried on at the server.
    pub own_ids: HashSet<String>,
    /// Every prompt and every reply that the conversation has had, also those that the host has trimmed since.
    prompts: HashSet<Fingerprint>,
    pub replies: HashSet<Fingerprint>,
    others: Vec<Other>,
    pub is_ambiguous: bool,
}

/// What the followed conversation is waiting for: nothing, the model's reply, or the results of its calls.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Activity {
    #[default]
    Idle,
    Replying,
    RunningTools,
}

/// A conversation that was left out, or that the current one took over from.
struct Other {
    history: Vec<Fingerprint>,
    /// The ids by which it can be carried on at the server.
    ids: HashSet<String>,
    /// The current conversation has moved on since, so this is no sub-agent that it waits for.
    is_outlived: bool,
}

/// What the current reply, as far as it has come, says about the next request.
#[derive(Default)]
pub struct Evidence {
    /// The reply's calls. Some hosts run them before it ends.
    pub calls: Vec<Fingerprint>,
    /// One of them has an id or arguments. Without either, any conversation could have made it.
    pub has_distinct_call: bool,
    /// The request is not the current one's sequel, however alike their prompts.
    pub is_at_odds: bool,
    /// The current request is the only one so far, and may be a guardrail or a title that got ahead of its agent.
    pub was_preamble: bool,
    /// One of the calls has the request's last prompt in its arguments, as a sub-agent's task would be.
    pub is_task_of_call: bool,
    /// The request's text mentions one of the calls, as a history that was folded into one message does.
    pub quotes_call: bool,
    /// One of the calls has the name that frameworks give a hand-off: `transfer_to_` and the agent.
    pub is_transfer: bool,
}

/// What to do with a request.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Follow,
    /// Follow it, although its history lacks the call that led to it.
    HandOff,
    Ignore,
    /// Ignore it, but remember its history so that its next request is recognised.
    SubAgent,
    Ambiguous,
}

impl Followed {
    /// Like [`judge`](Self::judge), in a turn that the host has begun. `is_first` if it has no request yet.
    pub fn judge_in_scope(&self, next: &Outline, evidence: &Evidence, is_first: bool) -> Verdict {
        let Some(current) = &self.current else { return Verdict::Follow };
        let holds_a_reply = next.replies.iter().any(|reply| self.replies.contains(reply));
        let is_main = next.instructions == current.instructions && !evidence.is_task_of_call;
        let goes_on_from_reply = next.history == current.history && next.replies.len() > current.replies.len();
        match (self.judge(next, evidence), self.activity) {
            (Verdict::Ignore, _) if next.is_side_request => Verdict::Ignore,
            // What streams is for a person to read, as from the last node of a graph, which may have no tools.
            (Verdict::Ignore, Activity::Idle) if next.streams || (is_first && holds_a_reply) => Verdict::Follow,
            // Such a node is given the reply and no new prompt, where a request for a title adds one.
            (Verdict::Ignore, Activity::Idle) if goes_on_from_reply => Verdict::Follow,
            (Verdict::Ambiguous, Activity::Idle) => Verdict::Follow,
            (Verdict::Ambiguous, Activity::Replying) if is_main || next.rank() > current.rank() => Verdict::Follow,
            (Verdict::Ambiguous, Activity::RunningTools) if is_main => Verdict::Follow,
            (Verdict::Ambiguous, _) => Verdict::SubAgent,
            (verdict, _) => verdict,
        }
    }

    /// Decides on the request `next`, by the table at the top of this file.
    pub fn judge(&self, next: &Outline, evidence: &Evidence) -> Verdict {
        let Some(current) = &self.current else { return Verdict::Follow };
        if next.is_side_request && !current.is_side_request {
            return Verdict::Ignore;
        }
        if next.continues.as_ref().is_some_and(|id| self.own_ids.contains(id)) {
            return Verdict::Follow;
        }
        let overlaps = next.growth_from(&current.history).is_some() && self.shares_anything(next);
        // A sub-agent whose task is the last prompt, word for word, looks like the history trimmed to that prompt.
        let is_delegated = evidence.is_task_of_call && next.instructions != current.instructions;
        let grows = overlaps && !evidence.is_at_odds && !is_delegated && next.continues.is_none();
        let has_same_instructions = next.instructions.is_some() && next.instructions == current.instructions;
        let names_a_call =
            evidence.calls.iter().any(|call| next.history.contains(call)) && (grows || evidence.has_distinct_call);
        if !names_a_call && self.is_hand_off(current, next, evidence) {
            return Verdict::HandOff;
        }
        if next.rank() < current.rank() && !has_same_instructions && !names_a_call {
            return Verdict::Ignore;
        }
        if self.resumes_another(next) && !grows {
            return Verdict::Ambiguous;
        }
        if grows || names_a_call {
            return Verdict::Follow;
        }
        let is_same_agent =
            has_same_instructions || (next.instructions, next.tools) == (current.instructions, current.tools);
        let outranks = next.rank() > current.rank();
        let may_take_over = self.is_rewritten_as(next) || (outranks && !is_same_agent && evidence.was_preamble);
        let take_over = if may_take_over { Verdict::Follow } else { Verdict::Ambiguous };
        match self.activity {
            // It carries on a reply that is not this conversation's.
            _ if is_same_agent && next.continues.is_some() => Verdict::Ambiguous,
            Activity::Idle => take_over,
            _ if is_same_agent => Verdict::Ambiguous,
            _ if outranks => take_over,
            Activity::RunningTools => Verdict::SubAgent,
            Activity::Replying if !evidence.calls.is_empty() => Verdict::SubAgent,
            // No tool is running yet, so this is no sub-agent.
            Activity::Replying => Verdict::Ambiguous,
        }
    }

    /// Whether a call has handed the conversation to another agent, whose request is `next`. Its history is filtered,
    /// so that it has the same prompts and no calls, or it is folded into one message.
    fn is_hand_off(&self, current: &Outline, next: &Outline, evidence: &Evidence) -> bool {
        let is_filtered = !next.prompts.is_empty()
            && next.prompts == current.prompts
            && next.replies.iter().all(|reply| self.replies.contains(reply))
            && !evidence.is_task_of_call
            // A guardrail that the agent's first reply has overtaken has the same prompts too, and no tools.
            && (next.tools.is_some() || evidence.is_transfer);
        self.activity == Activity::RunningTools
            && (next.instructions, next.tools) != (current.instructions, current.tools)
            && next.streams >= current.streams
            && next.continues.is_none()
            && (is_filtered || evidence.quotes_call)
    }

    /// Whether `next` is this conversation after an edit, a trim or a summary, each of which keeps some of it.
    fn is_rewritten_as(&self, next: &Outline) -> bool {
        if next.prompts.first().is_some_and(|first| self.prompts.contains(first)) {
            return true;
        }
        // Two people may both have said "yes", or been told "Done.". The rest of their replies then gives them away,
        // where a summary brings at most one reply of its own, in which the model accepts it.
        let known = next.replies.iter().filter(|reply| self.replies.contains(reply)).count();
        let latest = self.current.as_ref().and_then(|current| current.prompts.last());
        let keeps_latest = latest.is_some_and(|latest| next.prompts.contains(latest));
        self.shares_anything(next) && next.replies.len() - known <= known + usize::from(keeps_latest)
    }

    /// Whether `next` has any prompt or reply of this conversation. One that has none yet, as when its first request
    /// had only instructions, matches every request.
    fn shares_anything(&self, next: &Outline) -> bool {
        (self.prompts.is_empty() && self.replies.is_empty())
            || next.prompts.iter().any(|prompt| self.prompts.contains(prompt))
            || next.replies.iter().any(|reply| self.replies.contains(reply))
    }

    /// Whether `next` continues one of `others` that the current conversation has outlived. The latest match decides,
    /// since a sub-agent may be given the same task twice.
    fn resumes_another(&self, next: &Outline) -> bool {
        let is_resumed = |other: &&Other| {
            next.growth_from(&other.history) > Some(0)
                || next.continues.as_ref().is_some_and(|id| other.ids.contains(id))
        };
        self.others.iter().rfind(is_resumed).is_some_and(|other| other.is_outlived)
    }

    /// Makes `next` the current request. If it does not continue the last one, that is remembered among `others`.
    pub fn follow(&mut self, next: Outline, is_hand_off: bool) {
        let is_linked = next.continues.as_ref().is_some_and(|id| self.own_ids.contains(id));
        let goes_on = |current: &Outline| {
            is_linked
                || is_hand_off
                || next.growth_from(&current.history).is_some()
                || self.calls.iter().any(|call| next.history.contains(call))
        };
        if !self.current.as_ref().is_some_and(goes_on) && !self.is_rewritten_as(&next) {
            (self.prompts, self.replies) = Default::default();
        }
        self.prompts.extend(&next.prompts);
        self.replies.extend(&next.replies);
        if let Some(displaced) = self.current.take().filter(|current| !goes_on(current)) {
            let ids = mem::take(&mut self.own_ids);
            self.remember(displaced.history, ids);
        } else if !is_linked {
            // After a regenerated reply, the conversation has come as far again as the branch that it left.
            self.others.retain(|other| other.history != next.history);
        }
        self.others.iter_mut().for_each(|other| other.is_outlived = true);
        self.own_ids.extend(next.continues.clone());
        (self.current, self.activity, self.calls) = (Some(next), Activity::Replying, Vec::new());
    }

    /// Adds a conversation to `others`, and drops the oldest if there are too many.
    pub fn remember(&mut self, history: Vec<Fingerprint>, ids: HashSet<String>) {
        if self.others.len() == MAX_OTHERS {
            self.others.remove(0);
        }
        self.others.push(Other { history, ids, is_outlived: false });
    }
}
