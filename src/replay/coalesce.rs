//! Running neighbouring pieces of the same stream together.

use super::event::{FIELDS, Piece, WebEvent};
use crate::error::Result;
use crate::json::{Encode, Json, Output, fold_alike};

/// Coalesces the `events` argument of the input `text`.
pub fn coalesce(text: &str) -> Result<Output<'_>> {
    let (_, coalescer) = fold_alike(text, "events", &FIELDS, Coalescer::new, |coalescer, row| {
        WebEvent::read(row).map(|event| coalescer.push(event))
    })?;
    Ok(coalescer.finish().into())
}

/// Writes a list of events, each run as one event.
pub struct Coalescer<'a> {
    /// The list so far, with a comma after each event.
    out: Vec<u8>,
    /// The first event of the run that is still open.
    first: Option<WebEvent<'a>>,
    /// Its last event, once it has more than one.
    last: Option<WebEvent<'a>>,
    /// The run's texts as one JSON string, not yet closed. Joining them as written joins them by UTF-16 units.
    text: String,
}

impl<'a> Coalescer<'a> {
    pub fn new() -> Self {
        Self { out: vec![b'['], first: None, last: None, text: String::new() }
    }

    #[inline(always)]
    pub fn push(&mut self, event: WebEvent<'a>) {
        if self.first.as_ref().is_some_and(|first| belong_together(&first.piece, &event.piece)) {
            self.last = Some(event);
        } else {
            self.end_run();
            self.first = Some(event);
        }
        if let Piece::Chunk { text } | Piece::Thinking { text, .. } = event.piece {
            self.text.push_str(text.unquoted().unwrap_or_default());
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.end_run();
        self.out.pop_if(|last| *last == b',');
        self.out.push(b']');
        self.out
    }

    fn end_run(&mut self) {
        if let Some(first) = self.first.take() {
            self.text.push('"');
            match self.last.take() {
                Some(last) => merge(&first, &last, Json::trusted(&self.text), &mut self.out),
                None => first.json.encode(&mut self.out),
            }
            self.out.push(b',');
        }
        self.text.clear();
        self.text.push('"');
    }
}

#[inline]
fn belong_together(first: &Piece<'_>, next: &Piece<'_>) -> bool {
    match (first, next) {
        (Piece::Chunk { .. }, Piece::Chunk { .. }) | (Piece::Thinking { .. }, Piece::Thinking { .. }) => true,
        (Piece::ToolArgs { name, path, .. }, Piece::ToolArgs { name: next_name, path: next_path, .. }) => {
            name.same_text(*next_name) && path.same_text(*next_path)
        }
        _ => false,
    }
}

/// A member's name, its value in a run's first event, and the value that takes its place.
type Edit<'a> = (&'static str, Json<'a>, Json<'a>);

/// Writes a run's first event with the last one's `seq`: a client that sends that back is not given the text again.
fn merge(first: &WebEvent<'_>, last: &WebEvent<'_>, joined: Json<'_>, out: &mut Vec<u8>) {
    let seq = ("seq", first.seq, last.seq);
    match (first.piece, last.piece) {
        (Piece::Chunk { text }, _) => edit(first.json, &mut [("text", text, joined), seq], out),
        (Piece::Thinking { text, chars }, Piece::Thinking { chars: total, .. }) => {
            edit(first.json, &mut [("text", text, joined), ("chars", chars, total), seq], out);
        }
        (Piece::ToolArgs { content, .. }, Piece::ToolArgs { content: latest, .. }) => {
            edit(first.json, &mut [("content", content, latest), seq], out);
        }
        _ => unreachable!("a run holds pieces of one kind"),
    }
}

/// Writes `event` with `edits` made. The old values are spans of it, so the rest is copied without being read again.
fn edit(event: Json<'_>, edits: &mut [Edit<'_>], out: &mut Vec<u8>) {
    if edits.iter().any(|(_, old, new)| !old.exists() || !new.exists()) {
        let changes: Vec<_> = edits.iter().map(|(name, _, new)| (*name, new as &dyn Encode)).collect();
        return event.with(&changes).encode(out);
    }
    let offset = |old: &Json| old.raw().as_ptr().addr() - event.raw().as_ptr().addr();
    edits.sort_unstable_by_key(|(_, old, _)| offset(old));
    let (bytes, mut copied) = (event.raw().as_bytes(), 0);
    for (_, old, new) in edits {
        out.extend_from_slice(&bytes[copied..offset(old)]);
        new.encode(out);
        copied = offset(old) + old.raw().len();
    }
    out.extend_from_slice(&bytes[copied..]);
}
