//! A log retold as input for the display, the bus, the history store or a chat page.
//!
//! The [`Narrator`](narrator::Narrator) folds events into [`Moment`](moment::Moment)s, and each view renders those in
//! its own vocabulary. An item depends only on its event and earlier ones, so following a growing log piece by piece
//! gives the same items as viewing it once, and the log itself is all that a client needs to resume a stream.

mod ag_ui;
mod ai_sdk;
mod blocks;
mod chat;
mod cursor;
mod cursors;
mod history;
mod items;
mod moment;
mod narrator;
mod recorded;
mod recording;
mod shown;
mod sse;
mod transcript;
mod views;
mod web;

pub use cursor::{Start, Telling};
pub use cursors::Cursors;
pub use sse::Client;
pub use views::{named, names};
