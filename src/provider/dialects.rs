//! The list of dialects.

use super::dialect::Dialect;
use super::{anthropic, openai};
use crate::error::{ErrorKind, Result};
use crate::json::clip;

pub static DIALECTS: [&dyn Dialect; 2] = [&openai::ChatCompletions, &anthropic::Messages];

pub fn names() -> Vec<&'static str> {
    DIALECTS.iter().map(|dialect| dialect.name()).collect()
}

pub fn named(name: &str) -> Result<&'static dyn Dialect> {
    DIALECTS.into_iter().find(|dialect| dialect.name() == name).ok_or_else(|| {
        ErrorKind::InvalidArgument.because(format_args!("`provider` must be {}, not {:?}", choices(), clip(name, 40)))
    })
}

/// The names, in words for an error.
pub fn choices() -> String {
    DIALECTS.map(|dialect| format!("{:?} ({})", dialect.name(), dialect.api())).join(" or ")
}
