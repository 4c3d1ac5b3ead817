//! A log rendered as input for the display, the bus, the history store or a chat page.
//!
//! The [`Fold`](fold::Fold) turns events into [`Update`](update::Update)s, each view renders those in its own
//! vocabulary, and the [`Emitter`](emit::Emitter) numbers the items. An item depends only on its event and earlier ones,
//! so following a growing log piece by piece gives the same items as viewing it once, and the log itself is all that a
//! client needs to resume a stream. The exception is a result whose work ends later, and then the log's `kept` drops.

mod ag_ui;
mod ai_sdk;
mod call_ids;
mod chat;
mod checksum;
mod cursor;
mod emit;
mod fold;
mod history;
mod sse;
mod transcript;
mod update;
mod web;
mod window;

use std::collections::HashMap;

use call_ids::CallIds;
use checksum::Checksums;
use cursor::Cursor;
pub use cursor::{Query, Start, named, names};
pub use sse::Client;
use window::Windows;

use crate::error::Result;
use crate::json::Output;
use crate::log::Withheld;

/// What has been worked out from the log, such as where each view stopped. No result depends on it, and it is not exported.
#[derive(Default)]
pub struct ViewCache {
    cursors: HashMap<&'static str, Cursor>,
    windows: HashMap<&'static str, Windows>,
    checksums: Checksums,
    call_ids: CallIds,
}

impl ViewCache {
    /// `{items, next}`: the items from `start` on.
    pub fn view(&mut self, query: Query<'_>, start: Start) -> Result<Output<'static>> {
        let (query, from) = (with_call_ids(query, &mut self.call_ids), start.offset());
        let earlier = self.cursors.remove(query.view.name).filter(|cursor| cursor.progress.next <= from);
        let mut cursor = earlier.unwrap_or_else(|| Cursor::before(from, query.events));
        let items = cursor.view(query, start);
        self.cursors.insert(query.view.name, cursor);
        items
    }

    /// What `client` lacks, but for what is `withheld`.
    pub fn sse(&mut self, query: Query<'_>, withheld: Option<Withheld>, client: Client<'_>) -> Result<Output<'static>> {
        self.checksums.read(query.events)?;
        let query = with_call_ids(query, &mut self.call_ids);
        sse::frames(query, withheld, client, &self.checksums, self.windows.entry(query.view.name).or_default())
    }

    /// Drops what was worked out from any but the first `kept` events.
    pub fn keep(&mut self, kept: usize) {
        self.cursors.retain(|_, cursor| cursor.seq <= kept);
        self.windows.values_mut().for_each(|windows| windows.keep(kept));
        self.checksums.keep(kept);
        self.call_ids.keep(kept);
    }
}

fn with_call_ids<'a>(query: Query<'a>, call_ids: &'a mut CallIds) -> Query<'a> {
    if !query.view.has_lasting_calls {
        return query;
    }
    call_ids.read(query.events);
    Query { call_ids: Some(call_ids), ..query }
}
