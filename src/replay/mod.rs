//! Replay.

pub const MAX_BUFFERED: usize = 5000;

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Bus;
