//! A log rendered as input for the display, the bus, the history store or a chat page.
//!
//! The [`Fold`](fold::Fold) turns events into [`Update`](update::Update)s, each view renders those in its own
//! vocabulary, and the [`Emitter`](emit::Emitter) numbers the items. An item depends only on its event and earlier ones,
//! so following a growing log piece by piece gives the same items as viewing it once, and the log itself is all that a
//! client needs to resume a stream. The exception is a result whose work ends later, and then the log's `kept` drops.

mod ag_ui;
mod ai_sdk;
mod chat;
mod cursor;
mod emit;
mod fold;
mod history;
mod sse;
mod transcript;
mod update;
mod web;

use std::collections::HashMap;

use cursor::Cursor;
pub use cursor::{Query, Start, named, names};
pub use sse::Client;
use sse::Window;

use crate::error::Result;
use crate::json::Output;

/// Where the last call for each view stopped. No result depends on it, and it is not exported.
#[derive(Default)]
pub struct ViewCache {
    cursors: HashMap<&'static str, Cursor>,
    windows: HashMap<&'static str, Window>,
}

impl ViewCache {
    /// `{items, next}`: the items from `start` on.
    pub fn view(&mut self, query: Query<'_>, start: Start) -> Result<Output<'static>> {
        let from = start.offset();
        let earlier = self.cursors.remove(query.view.name).filter(|cursor| cursor.progress.next <= from);
        let mut cursor = earlier.unwrap_or_else(|| Cursor::before(from, query.events));
        let items = cursor.view(query, start);
        self.cursors.insert(query.view.name, cursor);
        items
    }

    /// `{frames, next, ended, stale}`: what `client` lacks.
    pub fn sse(&mut self, query: Query<'_>, client: Client<'_>, keep_alive: bool) -> Result<Output<'static>> {
        let (frames, window) = sse::frames(query, client, keep_alive, self.windows.remove(query.view.name))?;
        self.windows.insert(query.view.name, window);
        Ok(frames)
    }

    /// Drops what was worked out from any but the first `kept` events.
    pub fn keep(&mut self, kept: usize) {
        self.cursors.retain(|_, cursor| cursor.seq <= kept);
        self.windows.retain(|_, window| window.cursor.seq <= kept);
    }
}
