//! A format's reader, with all that it has made of the lines that it was given.
//!
//! It is apart from the lines themselves, so that a second reading can share them. That is how a call with `at` gets
//! the reader's state as it was at an earlier event.

use super::events::{Event, Events};
use super::format::{Format, Reader, Warnings};
use super::lines::Line;
use super::source::Source;
use super::store::{Draft, Store};
use crate::model::{Body, Kind, Message};

pub struct Reading {
    pub reader: Box<dyn Reader>,
    pub store: Store,
    pub warnings: Warnings,
}

impl Reading {
    pub fn new(format: &dyn Format) -> Self {
        Self { reader: format.reader(), store: Store::new(format.name()), warnings: Warnings::default() }
    }

    #[inline]
    pub fn read(&mut self, line: Line<'_>, source: &Source, max_bytes: usize) {
        self.reader.read(line, &mut Draft { source, store: &mut self.store, max_bytes }, &mut self.warnings);
    }

    /// Brings the events up to date with the lines, and returns how many of the earlier ones are unchanged.
    pub fn flush(&mut self, source: &Source) -> usize {
        self.reader.flush(&mut Draft { source, store: &mut self.store, max_bytes: usize::MAX });
        self.store.take_kept(source)
    }

    /// The reading of `source` at the last moment when its messages were those of `events`. `None` if they never were.
    ///
    /// Only the reader knows what a line does to the conversation, so it is given them again, one at a time. It has to
    /// be the last such moment because the lines between two messages matter too: Claude Code logs its request there.
    pub(super) fn behind(events: Events<'_>, format: &dyn Format, source: &Source) -> Option<Self> {
        let wanted: Vec<_> = messages(events, 0).collect();
        let last_wanted = wanted.last().and_then(message_of);
        let (mut trial, mut seqs, mut found) = (Self::new(format), Vec::new(), None);
        for (index, line) in source.lines().enumerate() {
            trial.read(line, source, usize::MAX);
            let (kept, now) = (trial.flush(source), trial.store.events(source));
            seqs.truncate(seqs.partition_point(|&seq| seq < kept));
            seqs.extend(messages(now, kept).map(|event| event.seq));
            // The count alone is not enough: a branch that was later rewound may have had as many messages. Its last
            // message would differ from `last_wanted`.
            let ends_alike = || {
                let last = seqs.last().and_then(|&seq| message_of(&now.get(seq)?));
                last.zip(last_wanted.as_ref())
                    .is_none_or(|(is, wanted)| is.role == wanted.role && is.parts == wanted.parts)
            };
            if seqs.len() == wanted.len() && ends_alike() {
                found = Some(index + 1);
            }
        }
        let mut reading = Self::new(format);
        source.lines().take(found?).for_each(|line| reading.read(line, source, usize::MAX));
        reading.flush(source);
        Some(reading)
    }
}

/// The messages from the event `seq` on. Those that only join a reply's pieces or carry its token counts are no line's
/// own, and do not count.
fn messages(events: Events<'_>, seq: usize) -> impl Iterator<Item = Event<'_>> {
    events.select(seq, Kind::is_message).filter(|event| {
        let has_parts = || matches!(event.read().body, Body::Reply(reply) if !reply.message.parts.is_empty());
        event.kind != Kind::AssistantMessage || (event.replaced().is_none() && has_parts())
    })
}

fn message_of<'a>(event: &Event<'a>) -> Option<Message<'a>> {
    event.read().body.into_message()
}
