//! Where the last call for each view stopped. It is only a cache: no result depends on it, and it is not exported.

use std::collections::HashMap;

use super::cursor::{Cursor, Start, Telling};
use super::recording::Recording;
use super::sse::{self, Client};
use crate::error::Result;
use crate::json::Output;

#[derive(Default)]
pub struct Cursors {
    of_lists: HashMap<&'static str, Cursor>,
    of_streams: HashMap<&'static str, Recording>,
}

impl Cursors {
    /// `{items, next}`: the items from `start` on.
    pub fn view(&mut self, telling: Telling<'_>, start: Start) -> Result<Output<'static>> {
        let from = start.offset();
        let earlier = self.of_lists.remove(telling.view.name).filter(|cursor| cursor.told.next <= from);
        let mut cursor = earlier.unwrap_or_else(|| Cursor::before(from, telling.events));
        let items = cursor.view(telling, start);
        self.of_lists.insert(telling.view.name, cursor);
        items
    }

    /// `{frames, next, ended, stale}`: what `client` lacks.
    pub fn sse(&mut self, telling: Telling<'_>, client: Client<'_>, keep_alive: bool) -> Result<Output<'static>> {
        let (frames, recording) = sse::frames(telling, client, keep_alive, self.of_streams.remove(telling.view.name))?;
        self.of_streams.insert(telling.view.name, recording);
        Ok(frames)
    }

    /// Drops what was worked out from any but the first `kept` events.
    pub fn keep(&mut self, kept: usize) {
        self.of_lists.retain(|_, cursor| cursor.seq <= kept);
        self.of_streams.retain(|_, recording| recording.cursor.seq <= kept);
    }
}
