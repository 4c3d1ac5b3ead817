//! Keeping the events up to date with a chat, by writing it again from the last reply before a change.
//!
//! A reply is written in the order in which the CLI records it: its words, its calls, their results. So one that has
//! only grown gives the events that it gave before, and then more.

use super::chat::{Chat, INTRODUCTION, Key, Message};
use super::line::{Body, Reply, User, with_notes};
use crate::builder::{Builder, BuilderState, Ending, Mark};
use crate::log::{Draft, IdMap, Outcome, OutcomeId, Parts, Span};
use crate::memory::push_tightly;
use crate::model::{Author, is_boundary};

/// The CLI wrote a user message that starts with one of these.
const CONTEXT_PREFIXES: [&str; 14] = [
    "<state_snapshot>",
    "<hook_context>",
    PROJECT_RULES,
    "System: ",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
    "- **Workspace Directories:**",
    "I ran the following shell command:\n```sh",
    "User has manually exited Plan Mode",
    "Background execution update:\n",
    "User steering update:\n<user_input>\n[Background command completed",
    "You have exceeded the time limit. You have one final chance",
    "You have exceeded the maximum number of turns. You have one final chance",
    "You have stopped calling tools without finishing. You have one final chance",
];
/// A sub-agent's task follows a part that starts with this.
const PROJECT_RULES: &str = "<loaded_context>";

/// Emits a `Chat` as events, and keeps the points from which it can write again.
#[derive(Default)]
pub struct Writer {
    builder: BuilderState,
    /// The messages before this key are written.
    next: Key,
    restarts: Vec<Restart>,
}

/// The point before a reply.
#[derive(Default)]
struct Restart {
    key: Key,
    mark: Mark,
    summary: Option<Summary>,
}

/// A summary that waits for the messages that its compaction keeps, because it was made after them.
#[derive(Clone, Copy)]
struct Summary {
    key: Key,
    /// It stands for the events before this one.
    seq: usize,
}

impl Writer {
    pub fn update(&mut self, chat: &mut Chat, log: &mut Draft<'_>) {
        let (builder, mut summary) = (&mut self.builder.builder(log), None);
        if let Some(changed) = chat.changed.take() {
            self.restarts.truncate(self.restarts.partition_point(|restart| restart.key < changed));
            let restart = self.restarts.pop().unwrap_or_default();
            (self.next, summary) = (restart.key, restart.summary);
            builder.rewind(restart.mark);
        }
        let mut messages = chat.messages.range(self.next..chat.held.unwrap_or(Key::MAX).max(self.next));
        while let Some((&key, message)) = messages.next() {
            let Message { id, time, ref body, is_kept, ref end, .. } = *message;
            let only_answers = matches!(body, Body::User(user) if user.sent.is_empty() && !user.results.is_empty());
            if matches!(body, Body::Summary(_)) || !(is_kept || only_answers) {
                write_summary(builder, chat, summary.take());
            }
            match body {
                Body::Summary(_) => summary = Some(Summary { key, seq: builder.mark().seq() }),
                Body::Reply(reply) => {
                    push_tightly(&mut self.restarts, Restart { key, mark: builder.mark(), summary });
                    builder.set_time(time);
                    let later = messages
                        .clone()
                        .map_while(|(_, it)| if let Body::User(it) = &it.body { Some(it) } else { None });
                    if body.is_filler(builder.log.resolver()) {
                        builder.end_turn(Ending::Interrupted);
                    } else {
                        write_reply(builder, id, reply, later.flat_map(|user| user.results.iter().copied()));
                    }
                }
                Body::User(user) if !user.sent.is_empty() => {
                    builder.set_time(time);
                    if key == INTRODUCTION {
                        builder.user_message(id, Author::HostInstructions, user.sent);
                    } else {
                        write_user(builder, id, user);
                    }
                }
                Body::User(_) => {}
            }
            // After Esc, the notice may come before the results of the calls that it cancels.
            if let Some(end) = end.as_ref().filter(|_| !builder.has_open_calls()) {
                builder.set_time(end.time);
                match end.ending {
                    Some(ending) => builder.end_turn(ending),
                    None => builder.close_turn(),
                }
            }
            builder.flush();
            self.next = key + 1;
        }
        write_summary(builder, chat, summary);
    }
}

fn write_summary(builder: &mut Builder<'_, '_>, chat: &Chat, summary: Option<Summary>) {
    let Some(Summary { key, seq }) = summary else { return };
    let Message { id, time, ref body, .. } = chat.messages[&key];
    builder.close_turn_if_answered();
    builder.mark();
    builder.set_time(time);
    let first = usize::from(chat.messages.get(&INTRODUCTION).is_some_and(|it| it.body.is_shown()));
    builder.replace(first..builder.cut_at(seq), id, Author::Host, body.parts());
}

fn write_user(builder: &mut Builder<'_, '_>, mut id: Span, user: &User) {
    let User { mut sent, typed, ref results } = *user;
    let log = builder.log.resolver();
    let lead = log.lead(sent).head(96);
    let starts_with = |prefix: &&str| lead.trim_start().starts_with(prefix);
    let mut context = Parts::default();
    if starts_with(&PROJECT_RULES) {
        let second = sent.indexes().start + 1;
        (context, sent) = (Parts::of(second - 1..second), Parts::of(second..sent.indexes().end));
    } else if is_boundary(log.lead(sent)) || CONTEXT_PREFIXES.iter().any(starts_with) {
        (context, sent) = (sent, context);
    }
    let is_start = log.parts(sent).take(typed.len()).eq(log.parts(typed));
    if !context.is_empty() {
        builder.close_turn_if_answered();
        builder.user_message(std::mem::take(&mut id), Author::Host, context);
    }
    if sent.is_empty() {
        return;
    }
    // Words that come with results were typed while the agent worked.
    if results.is_empty() {
        builder.close_turn();
    }
    builder.user_message(id, Author::Person, if typed.is_empty() { sent } else { typed });
    let added = Parts::of(sent.indexes().start + if is_start { typed.len() as u32 } else { 0 }..sent.indexes().end);
    if !typed.is_empty() && !added.is_empty() {
        builder.user_message(Span::default(), Author::Host, added);
    }
}

/// Emits a reply and its results. `given` are the results in the user messages up to the next reply. They are what the
/// model was sent, so they take precedence over those in the reply's `toolCalls`.
fn write_reply(builder: &mut Builder<'_, '_>, id: Span, reply: &Reply, given: impl Iterator<Item = OutcomeId>) {
    builder.set_request(reply.request);
    builder.add_parts(id, reply.prose);
    if reply.is_usage_late {
        builder.flush();
    }
    builder.set_usage(reply.usage, false);
    builder.flush();
    builder.add_parts(id, reply.calls());
    builder.set_usage(reply.usage, false);
    builder.flush();
    if !builder.has_open_calls() {
        return;
    }

    let log = builder.log.resolver();
    let (mut results, mut unclaimed) = (IdMap::<[Option<OutcomeId>; 2]>::default(), None);
    log.call_ids(reply.calls()).for_each(|call| results.insert(log.texts(), call, [None; 2]));
    for (nth, result) in given.map(|it| (0, it)).chain(reply.results.iter().map(|&it| (1, it))) {
        match results.get_mut(log.texts(), log.outcome(result).call_id) {
            Some(found) => _ = found[nth].get_or_insert(result),
            None => unclaimed = unclaimed.or(Some(result).filter(|_| nth == 0)),
        }
    }
    for call_id in log.call_ids(reply.calls()).collect::<Vec<_>>() {
        let result = match results.remove(builder.log.texts(), call_id).unwrap_or_default() {
            [Some(given), Some(noted)] => Some(with_notes(given, noted, builder.log)),
            // The call that activates a skill for the person has no id, though its result has.
            [None, None] if builder.log.json(call_id).is("call") => unclaimed.take().map(|result| {
                let outcome = *builder.log.resolver().outcome(result);
                builder.log.keep_outcome(Outcome { call_id, ..outcome })
            }),
            [given, noted] => given.or(noted),
        };
        result.into_iter().for_each(|result| _ = builder.result(result));
    }
}
