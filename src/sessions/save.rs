//! Writing a session among an agent's own.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::time::SystemTime;

use crate::error::{Error, Result};
use crate::platform;

/// Makes the file `path`, whole or not at all, with the time `modified` if that is given.
///
/// An agent would resume half a session, which has no boundary, as the parent itself. So the text is written under a
/// name that no agent lists, and gets its own only then. No file is ever replaced, so no `id` can harm another session.
pub fn write_new(path: &Path, text: &[u8], modified: Option<SystemTime>) -> Result<()> {
    if let Some(folder) = path.parent() {
        platform::create_private_dir(folder).map_err(|error| Error::io("create", folder, &error))?;
    }
    let partial = path.with_file_name(format!(".sidelog-{:016x}.partial", platform::random()));
    let mut file = platform::create_private(&partial).map_err(|error| Error::io("create", path, &error))?;
    let written = file
        .write_all(text)
        .and_then(|()| modified.map_or(Ok(()), |time| file.set_modified(time)))
        .and_then(|()| platform::sync_file(&file));
    drop(file);
    let saved = written
        .map_err(|error| Error::io("write", path, &error))
        .and_then(|()| give_name(&partial, path).map_err(|error| Error::io("create", path, &error)));
    _ = platform::remove_file(&partial);
    saved
}

/// A link fails if the name is taken, where a rename would replace the file. Not every file system has links.
fn give_name(file: &Path, name: &Path) -> io::Result<()> {
    match fs::hard_link(file, name) {
        Err(_) if name.symlink_metadata().is_err() => platform::rename(file, name),
        linked => linked,
    }
}
