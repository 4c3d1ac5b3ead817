//! A path, stored alike on every system.

use std::ffi::{OsStr, OsString};

use serde::{Deserialize, Serialize};

use crate::error::{ErrorKind, Result};
use crate::platform;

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
