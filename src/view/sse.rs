//! A view as server-sent events, from wherever a client left off.
//!
//! A frame holds an id that is written here, and JSON on one line, so nothing in a log can start a field or end a frame.

use std::collections::HashMap;

use super::cursor::{Cursor, Query};
use super::emit::{Effect, SEQ_SHIFT, Scope, Sink, StreamItem};
use crate::error::Result;
use crate::json::{Json, Output, Text, object};
use crate::log::Events;
use crate::memory;
use crate::model::{Kind, Voice};

/// Pieces of text are joined until their items add up to this many bytes.
const JOINED_BYTES: usize = 1 << 18;
/// An item is held in the window, in its frame, and in the result.
const COPIES_IN_FRAMES: usize = 6;

/// Who is asking.
pub enum Client<'a> {
    /// A new connection, with its `Last-Event-ID` if it sent one.
    Joining(Option<&'a str>),
    /// A connection that has had all before this id.
    Following(&'a str),
}

/// `{frames, next, ended, stale}`, and the window to give to the next call.
pub fn frames(
    query: Query<'_>,
    client: Client<'_>,
    keep_alive: bool,
    earlier: Option<Window>,
) -> Result<(Output<'static>, Window)> {
    let Query { view, events, .. } = query;
    let (id, is_joining) = match client {
        Client::Joining(id) => (id.map(str::trim).filter(|id| !id.is_empty()), true),
        Client::Following(id) => (Some(id), false),
    };
    let known = id.and_then(|id| offset_of(id, events));
    let stale = id.is_some() && known.is_none();
    let last_turn = || events.last(&[Kind::TurnStart]).map_or(0, |start| (start.seq as u64) << SEQ_SHIFT);
    let start = known.unwrap_or_else(|| if view.is_chat { last_turn() } else { 0 });

    let mut stream = Stream { events, frames: String::new(), next: start, ended: false };
    let mut window = Window::reaching(start, earlier, events);
    let first_read = window.cursor.seq.min((start >> SEQ_SHIFT) as usize);
    memory::room_for(COPIES_IN_FRAMES, events.weight_from(first_read))?;
    if stale && view.is_chat && !is_joining {
        // The client is inside a message that the log no longer has, and neither protocol can take one back.
        stream.frame(None, Json::trusted(view.rewound));
        stream.ended = true;
    } else {
        if stale && !view.is_chat {
            stream.frames += "event: gap\ndata: {\"missed\":0,\"stale\":true}\n\n";
        }
        let starts_turn = |item: &StreamItem| item.effect == Effect::Opens(Scope::Turn);
        window.play(query, known.filter(|_| view.is_chat), |items| {
            let first = match known {
                None if view.is_chat => items.iter().rposition(starts_turn).unwrap_or(items.len()),
                _ => items.partition_point(|item| item.offset < start),
            };
            let (seen, unseen) = items.split_at(first);
            if is_joining {
                open_starts(seen).into_iter().for_each(|start| stream.frame(None, start.event.json()));
            }
            let end = unseen.iter().position(|item| view.is_chat && item.ends_turn());
            stream.send(end.map_or(unseen, |end| &unseen[..=end]));
            stream.ended = end.is_some();
        })?;
    }

    let Stream { mut frames, next, ended, .. } = stream;
    if ended {
        frames += view.last_frame;
    } else if keep_alive {
        frames += ": keep-alive\n\n";
    }
    let result = object! { "frames": frames, "next": id_of(next, events), "ended": ended, "stale": stale };
    Ok((Output::of(result), window))
}

/// The id of the place before the offset `next`. It has a checksum of the event before that place, so that an id from
/// another log, or from before a rewind, is seen to be stale.
fn id_of(next: u64, events: Events<'_>) -> String {
    let event = next.checked_sub(1).and_then(|last| events.get(usize::try_from(last >> SEQ_SHIFT).ok()?));
    event.map_or("0".into(), |event| format!("{next}-{:08x}", crc32fast::hash(event.text().json().raw().as_bytes())))
}

fn offset_of(id: &str, events: Events<'_>) -> Option<u64> {
    id.split('-').next()?.parse().ok().filter(|&next| id_of(next, events) == id)
}

/// The items among `seen` that started what is still open, in their order.
fn open_starts(seen: &[StreamItem]) -> Vec<&StreamItem> {
    let turn = seen.rsplit(StreamItem::ends_turn).next().unwrap_or_default();
    let mut open: HashMap<&Scope, Vec<&StreamItem>> = HashMap::new();
    for item in turn {
        match &item.effect {
            Effect::Opens(scope) => open.entry(scope).or_default().push(item),
            Effect::Closes(scope) => drop(open.remove(scope)),
            Effect::Withdraws => drop(open.remove(&Scope::Part(Voice::Text))),
            Effect::Delta(..) | Effect::None => {}
        }
    }
    let mut starts: Vec<_> = open.into_values().flatten().collect();
    starts.sort_unstable_by_key(|item| item.offset);
    starts
}

/// `items` without any text that is both started and withdrawn among them.
fn without_withdrawn(items: &[StreamItem]) -> Vec<&StreamItem> {
    let (mut kept, mut text_start) = (Vec::<&StreamItem>::new(), None);
    for item in items {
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

struct Stream<'a> {
    events: Events<'a>,
    frames: String,
    /// The offset of the first item that the client lacks.
    next: u64,
    ended: bool,
}

impl Stream<'_> {
    fn send(&mut self, items: &[StreamItem]) {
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

    /// A start that is sent again has no `offset`, and so no id: the client's place stays where it was.
    fn frame(&mut self, offset: Option<u64>, event: Json<'_>) {
        if let Some(offset) = offset {
            self.frames.extend(["id: ", &id_of(offset + 1, self.events), "\n"]);
        }
        self.frames.extend(["data: ", &event.one_line(), "\n\n"]);
    }
}

/// The latest items of a view, kept so that any number of clients can follow one reply without it being read again.
pub struct Window {
    pub cursor: Cursor,
    /// It has every item from this offset to the cursor, and the earlier ones of that offset's turn.
    floor: u64,
    items: Vec<StreamItem>,
}

impl Window {
    /// A window that can serve a client who is at `offset`: `earlier`, unless that starts too late or ends long before.
    fn reaching(offset: u64, earlier: Option<Self>, events: Events<'_>) -> Self {
        let serves = |Self { cursor, floor, .. }: &Self| {
            *floor <= offset && (offset <= cursor.progress.next || Cursor::before(offset, events).seq <= cursor.seq)
        };
        let fresh = || Self { cursor: Cursor::before(offset, events), floor: offset, items: Vec::new() };
        earlier.filter(serves).unwrap_or_else(fresh)
    }

    /// Reads on, and calls `send` with the items, the live ones among them. With `turn_at`, it reads no further than
    /// the end of the turn that a client at that offset is in, or waits for.
    fn play<T>(&mut self, query: Query<'_>, turn_at: Option<u64>, send: impl FnOnce(&[StreamItem]) -> T) -> Result<T> {
        let (events, had) = (query.events, self.items.len());
        while self.cursor.seq < events.len() && !turn_at.is_some_and(|offset| self.has_turn_end_from(offset)) {
            let turn_end = events.select(self.cursor.seq, |kind| kind == Kind::TurnEnd).next();
            let mut out = self.cursor.emitter(query, Sink::Stream(&mut self.items), 0);
            self.cursor.read(query, turn_end.map_or(events.len(), |end| end.seq + 1), &mut out);
            out.check()?;
        }
        let logged = self.items.len();
        if self.cursor.seq == events.len() {
            self.cursor.read_live(query, &mut self.cursor.emitter(query, Sink::Stream(&mut self.items), 0));
        }
        let sent = send(&self.items);
        self.items.truncate(logged);
        if self.items[had..].iter().any(StreamItem::ends_turn) {
            self.forget_old_turns();
        }
        Ok(sent)
    }

    fn has_turn_end_from(&self, offset: u64) -> bool {
        self.items.iter().rev().take_while(|item| item.offset >= offset).any(StreamItem::ends_turn)
    }

    /// Keeps the open turn and the one before it, of which some clients may still lack the end.
    fn forget_old_turns(&mut self) {
        let mut ends = self.items.iter().enumerate().rev().filter(|(_, item)| item.ends_turn());
        if let Some((index, end)) = ends.nth(1) {
            self.floor = self.floor.max(end.offset + 1);
            self.items.drain(..=index);
            self.items.shrink_to_fit();
        }
    }
}
