//! A log retold as input for the display, the bus or the history store.
//!
//! The [`Narrator`](narrator::Narrator) folds events into [`Moment`](moment::Moment)s, and each view words those in its
//! own vocabulary. An item depends only on its event and earlier ones, so following a growing log piece by piece gives
//! the same items as viewing it once.

mod cursor;
mod history;
mod items;
mod moment;
mod narrator;
mod pending;
mod reply;
mod transcript;
mod web;

pub use cursor::Cursors;

use crate::json::{FromJson, Json};

/// The vocabulary that a log is told in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum View {
    Transcript,
    Web,
    History,
}

impl FromJson<'_> for View {
    const EXPECTED: &'static str = r#"one of "transcript", "web", "history""#;

    fn from_json(json: Json<'_>) -> Option<Self> {
        match &*json.str()? {
            "transcript" => Some(Self::Transcript),
            "web" => Some(Self::Web),
            "history" => Some(Self::History),
            _ => None,
        }
    }
}
