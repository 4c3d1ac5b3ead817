//! Writing a session among an agent's own.

use std::fs;
use std::io::Write;
use std::path::Path;

use crate::error::{Error, Result};
use crate::platform;

/// Never replaces a file, so no `id` can harm the parent or another session. A failure leaves no half of one behind.
pub fn write_new(path: &Path, text: &[u8]) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(|error| Error::io("create", folder, &error))?;
    }
    let mut file = platform::create_private(path).map_err(|error| Error::io("create", path, &error))?;
    file.write_all(text).map_err(|error| {
        drop(file);
        _ = fs::remove_file(path);
        Error::io("write", path, &error)
    })
}
