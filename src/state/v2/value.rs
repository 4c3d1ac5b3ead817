//! Stored JSON, which is text until it has been checked.

use crate::error::Result;
use crate::json::JsonBuf;

pub fn json(text: &str) -> Result<JsonBuf> {
    JsonBuf::try_from(text.to_owned())
}

pub fn restore_all<Stored, T, All: FromIterator<T>>(
    stored: Vec<Stored>,
    restore: impl Fn(Stored) -> Result<T>,
) -> Result<All> {
    stored.into_iter().map(restore).collect()
}
