//! The name of one run of a bus, which goes into its SSE ids.

use crate::json::{FromJson, Json};
use crate::platform;

/// The member under which a bus's events carry its epoch, so that whoever writes their frames need not be told it.
pub const EPOCH_KEY: &str = "busEpoch";

const LONGEST: usize = 64;

/// It has nothing that could end a field of a frame, or that a header could not hold.
#[derive(Clone)]
pub struct Epoch(String);

impl Epoch {
    pub fn new(text: &str) -> Option<Self> {
        let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte));
        (is_plain && (1..=LONGEST).contains(&text.len())).then(|| Self(text.into()))
    }

    /// One that no other run has. Every event carries it, so it is short: 48 bits.
    pub fn random() -> Self {
        Self(format!("{:012x}", platform::random() >> 16))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromJson<'_> for Epoch {
    const EXPECTED: &'static str = "an integer, or a string of 1 to 64 letters, digits and `-_.:`";

    fn from_json(json: Json<'_>) -> Option<Self> {
        Self::new(&json.str().or_else(|| Some(json.int()?.to_string().into()))?)
    }
}
