//! A log retold as input for the display, the bus or the history store.
//!
//! The [`Narrator`](narrator::Narrator) folds events into [`Moment`](moment::Moment)s, and each view renders those in
//! its own vocabulary. An item depends only on its event and earlier ones, so following a growing log piece by piece
//! gives the same items as viewing it once.

mod cursor;
mod history;
mod items;
mod moment;
mod narrator;
mod shown;
mod transcript;
mod views;
mod web;

pub use cursor::Cursors;
pub use views::names;
