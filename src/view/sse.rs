//! A view as server-sent events, from wherever a client left off.
//!
//! A frame holds an id that is written here, and JSON on one line, so nothing in a log can start a field or end a
//! frame.
//!
//! - **Starts are sent again.** A connection that begins inside a turn first gets the starts of that turn, of its open
//!   text and of its running calls, without ids. So the stream is valid whether or not the client kept its state.
//! - **Pieces of text are joined** when several are sent at once.
//! - **Withdrawn text** is not sent to a chat page if it starts and is withdrawn within one call. With the AI SDK, only
//!   the part that the current connection made can be marked as withdrawn.
//! - **Keep-alives** are comments, because both chat protocols refuse an event that they do not know.
//! - **Ids are opaque**, and belong to one view. One is `stale` if anything before it has changed, and then counts as
//!   left out. A `web` client is first sent a `gap` frame. If a rewind overtakes an open connection to a chat page, the
//!   stream ends with an error that says so.
//! - **A result can change late,** when a background command ends, and that makes later ids stale. An open connection
//!   to a chat page goes on, though, and is sent the result again if it is of that turn.
//!
//! # Cost
//!
//! The first call on a handle reads the whole log for its checksums, and keeps 12 bytes an event. For each view, the
//! handle keeps the last megabyte that it sent, and clients within that pay only for what they are sent. One from
//! further back also pays once for reading its turn and the one before. The places of 128 such clients are remembered.

use std::cell::Cell;

use super::checksum::{Checksums, Place};
use super::cursor::{Cursor, Query};
use super::emit::{Effect, SEQ_SHIFT, Scope, Sink, StreamItem};
use super::window::Windows;
use crate::clock;
use crate::error::Result;
use crate::json::{Encode, Json, JsonBuf, Output, Text, object, to_size};
use crate::log::Withheld;
use crate::model::{Kind, Voice};

/// Pieces of text are joined until their items add up to this many bytes.
const JOINED_BYTES: usize = 1 << 18;
/// Ends the `next` of a client that waits for a turn. It has been sent nothing, so after a rewind it can join again.
const WAITING: char = '+';

/// One call for one SSE connection: where its client is, and how much it may be sent.
pub struct Client<'a> {
    /// A new connection's `Last-Event-ID`, or else the `next` of this connection's last call.
    pub id: &'a str,
    /// Whether this is the connection's first call, so that the starts of whatever is open have to be sent again.
    pub is_joining: bool,
    pub max_bytes: usize,
    pub keep_alive: bool,
}

/// `{frames, next, ended, stale, more?, waitMs?}`. The `checksums` must have read all of the log.
pub fn frames(
    mut query: Query<'_>,
    withheld: Option<Withheld>,
    client: Client<'_>,
    checksums: &Checksums,
    windows: &mut Windows,
) -> Result<Output<'static>> {
    let (view, mut wait_ms) = (query.view, None);
    if let Some(Withheld::Ending { from, until }) = withheld {
        wait_ms = Some(until.saturating_sub(clock::now())).filter(|&ms| ms > 0);
        query.events = wait_ms.map_or(query.events, |_| query.events.until(from));
    }
    let id = client.id.trim();
    let (id, was_waiting) = id.strip_suffix(WAITING).map_or((id, false), |id| (id, true));
    let is_following = !client.is_joining && !id.is_empty();
    // A chat page's open connection outlives a change to a result, which both protocols can take a second time.
    let place = checksums.place(id).filter(|place| place.is_unchanged() || (view.is_chat && is_following));
    let stale = !id.is_empty() && place.is_none() && !was_waiting;

    let mut stream = Stream { checksums, frames: String::new(), next: 0, ended: false };
    let (mut more, mut is_waiting) = (false, false);
    if stale && view.is_chat && is_following {
        // The client is inside a message that the log no longer has, and neither protocol can take one back.
        stream.frame(None, Json::trusted(view.rewound));
        (stream.next, stream.ended) = (latest_turn(query), true);
    } else if place.is_none() && view.is_chat && matches!(withheld, Some(Withheld::NextTurn)) {
        (stream.next, is_waiting) = ((query.events.len() as u64) << SEQ_SHIFT, true);
    } else {
        if stale && !view.is_chat {
            stream.frames += "event: gap\ndata: {\"missed\":0,\"stale\":true}\n\n";
        }
        if let Some(place) = place {
            changed_results(query, place).iter().for_each(|result| stream.frame(None, result.json()));
        }
        stream.next = place.map_or_else(|| if view.is_chat { latest_turn(query) } else { 0 }, |place| place.next);
        windows.play(query, stream.next, client.max_bytes, |piece| {
            if client.is_joining && place.is_some() {
                piece.starts().for_each(|start| stream.frame(None, start.json()));
            }
            stream.send(&piece.items);
            stream.ended = view.is_chat && piece.items.last().is_some_and(|last| last.ends_turn());
            (more, is_waiting) = (piece.more, was_waiting && piece.items.is_empty());
        })?;
    }

    let Stream { mut frames, next, ended, .. } = stream;
    if ended {
        frames += view.last_frame;
    } else if client.keep_alive {
        frames += ": keep-alive\n\n";
    }
    let mut next = checksums.id(next);
    next.extend(is_waiting.then_some(WAITING));
    Ok(Output::of(object! {
        "frames": frames, "next": next, "ended": ended, "stale": stale, "more": more.then_some(true),
        "waitMs": wait_ms.filter(|_| !ended),
    }))
}

/// The offset at which a chat page's latest turn starts, or 0. Words outside any turn start one too.
fn latest_turn(query: Query<'_>) -> u64 {
    let last_start = |mut cursor: Cursor, len, stops_at_first: bool| {
        let (query, found) = (Query { events: query.events.until(len), ..query }, Cell::new(None));
        let mut note = |offset, effect, _: &dyn Encode| {
            if effect == Effect::Opens(Scope::Turn) {
                found.set(Some(offset));
            }
        };
        let mut out = cursor.emitter(query, Sink::Stream(&mut note), 0);
        cursor.read_while(query, &mut out, || !stops_at_first || found.get().is_none());
        found.get()
    };
    let mut len = query.events.len();
    for seq in query.events.backwards(|kind| kind == Kind::TurnEnd).map(|end| end.seq + 1).chain([0]) {
        let least = (seq as u64) << SEQ_SHIFT;
        match last_start(Cursor::at(seq), len, true) {
            Some(offset) if offset >= least => return offset,
            // An embedded delta has started it, and that is numbered from the turn before.
            Some(_) => return last_start(Cursor::before(least, query.events), len, false).unwrap_or(0),
            None => len = seq,
        }
    }
    0
}

/// The results of the turn at `place` that have changed since its client was sent them.
fn changed_results(query: Query<'_>, place: Place) -> Vec<JsonBuf> {
    let (mut seqs, mut results) = (place.changed_results(query.events), Vec::new());
    if seqs.is_empty() {
        return results;
    }
    let events = query.events.until(to_size((place.next - 1) >> SEQ_SHIFT) + 1);
    let turn = events.last(&[Kind::TurnEnd]).map_or(0, |end| end.seq);
    seqs.retain(|&seq| seq > turn);
    if let Some(&last) = seqs.last() {
        let mut add = |offset: u64, effect, event: &dyn Encode| {
            if matches!(effect, Effect::Closes(Scope::Call(_)))
                && seqs.binary_search(&to_size(offset >> SEQ_SHIFT)).is_ok()
            {
                results.push(JsonBuf::of(event));
            }
        };
        let mut cursor = Cursor::before((last as u64) << SEQ_SHIFT, events);
        let mut out = cursor.emitter(query, Sink::Stream(&mut add), 0);
        cursor.read(Query { events: events.until(last + 1), ..query }, &mut out);
    }
    results
}

/// `items` without any text that is both started and withdrawn among them.
fn without_withdrawn<'i>(items: &[&'i StreamItem]) -> Vec<&'i StreamItem> {
    let (mut kept, mut text_start) = (Vec::<&StreamItem>::new(), None);
    for &item in items {
        if item.effect == Effect::Opens(Scope::Part(Voice::Text)) {
            text_start = Some(kept.len());
        }
        if let Some(start) = text_start.take_if(|_| item.effect == Effect::Withdraws) {
            let since = kept.split_off(start);
            kept.extend(since.into_iter().filter(|item| !item.is_of_text()));
        } else {
            kept.push(item);
        }
    }
    kept
}

/// The frames of one call, as they are written.
struct Stream<'a> {
    checksums: &'a Checksums,
    frames: String,
    /// The offset of the first item that the client lacks.
    next: u64,
    ended: bool,
}

impl Stream<'_> {
    /// Writes `items` as frames, with neighbouring deltas joined and withdrawn text left out.
    fn send(&mut self, items: &[&StreamItem]) {
        let mut bytes = 0;
        let joins = |item: &&StreamItem, following: &&StreamItem| {
            bytes += item.event.json().raw().len();
            let joins = matches!(item.effect, Effect::Delta(..)) && item.effect == following.effect;
            if !joins || bytes > JOINED_BYTES {
                bytes = 0;
            }
            bytes > 0
        };
        for run in without_withdrawn(items).chunk_by(joins) {
            match run {
                [_, .., StreamItem { offset, effect: Effect::Delta(_, key), event }] => {
                    let mut text = Text::default();
                    run.iter().for_each(|piece| text.push(&piece.event.json().get(key).text().unwrap_or_default()));
                    self.frame(Some(*offset), event.json().with(&[(key, &text)]).json());
                }
                _ => run.iter().for_each(|item| self.frame(Some(item.offset), item.event.json())),
            }
        }
        self.next = items.last().map_or(self.next, |last| last.offset + 1);
    }

    /// What is sent again has no `offset`, and so no id: the client's place stays where it was.
    fn frame(&mut self, offset: Option<u64>, event: Json<'_>) {
        if let Some(offset) = offset {
            self.frames.extend(["id: ", &self.checksums.id(offset + 1), "\n"]);
        }
        self.frames.extend(["data: ", &event.one_line(), "\n\n"]);
    }
}
