//! Keeping the events up to date with the rows, by writing them again from the last reply before a change.
//!
//! OpenCode updates rows in place, so appending is not enough: the builder is rewound to a mark, and the rest is
//! emitted again.

use std::collections::BTreeMap;
use std::mem;

use super::line::{Content, Reply, Stop, Tool};
use super::rows::{Key, Message, Rows, first_key};
use crate::builder::{Builder, BuilderState, Ending, Mark, NO_SUMMARY};
use crate::log::{Draft, Outcome, Parts, Span};
use crate::memory::push_tightly;
use crate::model::{Author, is_closing_note};

const INTERRUPTED: &str = "[Tool execution was interrupted]";

/// Emits the `Rows` as events, and keeps the points from which it can write again.
#[derive(Default)]
pub struct Writer {
    builder: BuilderState,
    /// The point before each reply.
    restarts: Vec<(Key, Mark)>,
    /// The seq at which each message starts.
    seqs: BTreeMap<Key, usize>,
}

impl Writer {
    pub fn update(&mut self, rows: &mut Rows, log: &mut Draft<'_>) {
        let Some(changed) = rows.changed.take() else { return };
        let builder = &mut self.builder.builder(log);
        // The reply before the change is written again too, since its open calls depend on whether another follows.
        self.restarts.truncate(self.restarts.partition_point(|(key, _)| *key < changed));
        let (first, mark) = self.restarts.pop().unwrap_or_else(|| (first_key(), Mark::default()));
        builder.rewind(mark);
        self.seqs.split_off(&first);

        let mut messages = rows.live(&first);
        while let Some((key, message)) = messages.next() {
            if message.reply.is_some() {
                push_tightly(&mut self.restarts, (key.clone(), builder.mark()));
            }
            self.seqs.insert(key.clone(), builder.next_seq());
            builder.set_time(Some(key.0));
            let contents = rows.parts_of(&key.1).map(|part| &part.content);
            match &message.reply {
                None => write_user(builder, message.id, contents),
                Some(reply) if reply.is_summary => {
                    let kept = tail_of(rows, builder.log, reply).and_then(|key| self.seqs.get(&key).copied());
                    write_summary(builder, message.id, reply, contents, kept);
                }
                Some(reply) => {
                    let is_last = !messages.clone().any(|(_, Message { reply, .. })| reply.is_some());
                    write_reply(builder, message.id, reply, contents, is_last);
                }
            }
            builder.flush();
        }
    }
}

/// The first message that the compaction which `summary` answers keeps as it is.
fn tail_of(rows: &Rows, log: &Draft<'_>, summary: &Reply) -> Option<Key> {
    rows.parts_of(&log.json(summary.parent).str()?).find_map(|part| match part.content {
        Content::Compaction { tail } => rows.key_of(&log.json(tail).str()?),
        _ => None,
    })
}

/// Emits a user's message. It closes no turn, except as a fork's closing note: every ending is recorded in a turn's
/// last reply, so a prompt that finds a turn open was typed while the agent worked.
fn write_user<'r>(builder: &mut Builder<'_, '_>, mut id: Span, contents: impl Iterator<Item = &'r Content>) {
    let words =
        contents.filter_map(|it| if let Content::Words(author, parts) = *it { Some((author, parts)) } else { None });
    for run in words.collect::<Vec<_>>().chunk_by(|a, b| a.0 == b.0) {
        let parts = builder.log.gather(run.iter().flat_map(|(_, parts)| parts.indexes()));
        let is_note = is_closing_note(builder.log.resolver().lead(parts));
        if is_note {
            builder.close_turn();
        }
        builder.user_message(mem::take(&mut id), if is_note { Author::Host } else { run[0].0 }, parts);
    }
}

/// `kept` is the seq from which messages stay. Until the summary is whole, the model's context is as it was.
fn write_summary<'r>(
    builder: &mut Builder<'_, '_>,
    id: Span,
    reply: &Reply,
    contents: impl Iterator<Item = &'r Content>,
    kept: Option<usize>,
) {
    match reply.stop {
        Stop::NotYet => {}
        Stop::Aborted => builder.end_turn(Ending::Cancelled),
        Stop::Failed(ending) => builder.end_turn(ending),
        Stop::ForCalls | Stop::Finished(_) => {
            let words = contents.filter_map(|it| if let Content::Words(_, parts) = it { Some(*parts) } else { None });
            let parts = builder.log.gather(words.flat_map(Parts::indexes).collect::<Vec<_>>().into_iter());
            let parts = if parts.is_empty() { builder.log.keep_text(NO_SUMMARY) } else { parts };
            let end = kept.map_or(builder.visible_len(), |seq| builder.cut_at(seq));
            builder.replace(0..end, id, Author::Host, parts);
        }
    }
}

fn write_reply<'r>(
    builder: &mut Builder<'_, '_>,
    id: Span,
    reply: &Reply,
    contents: impl Iterator<Item = &'r Content>,
    is_last: bool,
) {
    let (start, mut tools, mut has_spoken) = (builder.next_seq(), Vec::new(), false);
    builder.set_request(reply.request);
    for content in contents {
        match content {
            Content::Words(_, parts) | Content::Reasoning(parts) => builder.add_parts(id, *parts),
            Content::Tool(tool) => {
                builder.add_parts(id, tool.call);
                tools.push(tool);
            }
            Content::Nothing | Content::Compaction { .. } => {}
        }
        has_spoken |= matches!(content, Content::Words(..) | Content::Tool(_));
        // A piece for each part, so that a reply which has grown keeps the events that it had.
        builder.flush();
    }
    let is_over = !is_last || matches!(reply.stop, Stop::Aborted | Stop::Failed(_));
    write_results(builder, &tools, is_over);
    builder.set_time(reply.completed);
    builder.set_usage(reply.usage, false);
    builder.flush();

    let ending = match reply.stop {
        Stop::Aborted => Ending::Cancelled,
        Stop::Failed(ending) => ending,
        _ if tools.iter().any(|tool| tool.is_refused) && !builder.has_open_calls() => Ending::Cancelled,
        // Some providers say `stop` after calls, and OpenCode goes on all the same.
        Stop::Finished(ending) if tools.is_empty() => ending,
        Stop::NotYet if !is_last && reply.completed.is_none() => Ending::Interrupted,
        _ => return,
    };
    if matches!(reply.stop, Stop::Failed(_)) || (reply.stop == Stop::Aborted && !has_spoken) {
        builder.hide_from(start);
    }
    builder.end_turn(ending);
}

/// If the reply `is_over`, a call that is still open will never end, and has the result that OpenCode sends for it.
fn write_results(builder: &mut Builder<'_, '_>, tools: &[&Tool], is_over: bool) {
    for tool in tools {
        builder.set_time(tool.ended);
        let call_id = builder.log.resolver().call_ids(tool.call).next().unwrap_or_default();
        let interrupted = || {
            let parts = builder.log.keep_text(INTERRUPTED);
            builder.log.keep_outcome(Outcome { call_id, parts, failed: true, ..Outcome::default() })
        };
        if let Some(result) = tool.result.or_else(|| is_over.then(interrupted)) {
            builder.result(result);
        }
    }
}
