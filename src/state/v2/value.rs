//! What the stored types are made of: JSON, which is text until it has been checked, paths and ordered maps.
//!
//! Imported state is input like any other, so each is checked on its way back into a working type.

use std::ffi::{OsStr, OsString};

use serde::{Deserialize, Serialize};

use crate::error::{ErrorKind, Result};
use crate::json::JsonBuf;
use crate::platform;

/// Validates stored text as one line of JSON. Empty text is an absent value.
pub fn json(text: &str) -> Result<JsonBuf> {
    JsonBuf::try_from(text.to_owned())
}

pub fn restore_all<S, T, All: FromIterator<T>>(stored: Vec<S>, restore: impl Fn(S) -> Result<T>) -> Result<All> {
    stored.into_iter().map(restore).collect()
}

/// Like `collect`, which would add a sort to the library for each type of key and value, at 15 KB apiece.
pub fn ordered<C: Default + Extend<T>, T>(items: impl IntoIterator<Item = T>) -> C {
    let mut collection = C::default();
    collection.extend(items);
    collection
}

/// A path, stored alike on every system.
#[derive(Serialize, Deserialize)]
pub enum StoredPath {
    /// Where paths are not bytes, this is their UTF-8.
    #[serde(rename = "Unix")]
    Bytes(Vec<u8>),
}

impl StoredPath {
    pub fn of(path: impl AsRef<OsStr>) -> Self {
        Self::Bytes(path.as_ref().as_encoded_bytes().into())
    }

    pub fn restore(self) -> Result<OsString> {
        let Self::Bytes(bytes) = self;
        platform::path_from_bytes(bytes).ok_or_else(|| ErrorKind::BadInput.because("a stored path is not UTF-8"))
    }
}
