//! The sessions of a directory, from the first few lines of each file.

use std::cmp::Reverse;
use std::path::Path;
use std::time::SystemTime;
use std::{fs, io};

use super::claim::Claim;
use super::file::LockedFile;
use super::session::{EXTENSION, Names, is_ambiguous};
use super::summary::short_line;
use crate::clock;
use crate::error::{Error, Result};
use crate::json::{Encode, OrNull, Text, object};
use crate::platform::Access;

#[derive(Default)]
pub struct Entry {
    /// `None` if no id leads to this file, as when someone has renamed it.
    id: Option<String>,
    title: Option<String>,
    modified: Option<SystemTime>,
    bytes: Option<u64>,
    file: String,
    /// Why the file could not be read. One such file must neither hide the others nor go unmentioned.
    error: Option<String>,
}

/// An entry for each history file that is not empty, the latest changed first.
pub fn list(dir: &Path, max_bytes: usize) -> Result<Vec<Entry>> {
    let failed = |error| Error::io("list", dir, &error);
    let files = match fs::read_dir(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        files => files.map_err(failed)?,
    };
    let mut entries = Vec::new();
    for file in files {
        let file = file.map_err(failed)?;
        let name = file.file_name().to_string_lossy().into_owned();
        if name.ends_with(EXTENSION) {
            match Entry::read(&file.path(), &name, max_bytes) {
                Ok(entry) => entries.extend(entry),
                Err(error) if error.is_out_of_descriptors() => return Err(error),
                Err(error) => {
                    let id = session_of(&name, Claim::Shared);
                    entries.push(Entry { id, file: name, error: Some(error.to_string()), ..Entry::default() });
                }
            }
        }
    }
    entries.sort_unstable_by(|a, b| (Reverse(a.modified), &a.file).cmp(&(Reverse(b.modified), &b.file)));
    Ok(entries)
}

impl Entry {
    fn read(path: &Path, name: &str, max_bytes: usize) -> Result<Option<Self>> {
        let file = LockedFile::open(path, Access::Read, max_bytes)?;
        let Some(file) = file.filter(|file| file.metadata().len() > 0) else { return Ok(None) };
        Ok(Some(Self {
            id: session_of(name, Claim::on(&file)?),
            title: file.first_user_text()?.as_deref().map(short_line),
            modified: file.metadata().modified().ok(),
            bytes: Some(file.metadata().len()),
            file: name.into(),
            error: None,
        }))
    }
}

/// The id that leads to the file `name`.
fn session_of(name: &str, claim: Claim) -> Option<String> {
    let id = match claim {
        Claim::By(sid) if is_ambiguous(name) => sid,
        _ => Text::from(name.strip_suffix(EXTENSION)?),
    };
    let Names { plain, overflow } = Names::of(&id);
    (plain.as_deref() == Some(name) || overflow == name).then(|| id.into_lossy())
}

impl Encode for Entry {
    fn encode(&self, out: &mut Vec<u8>) {
        let entry = object! {
            "sessionId": OrNull(&self.id),
            "title": OrNull(&self.title),
            "modifiedAt": OrNull(self.modified.map(|time| clock::iso(clock::millis_of(time)))),
            "bytes": OrNull(self.bytes),
            "file": &self.file,
            "error": &self.error,
        };
        entry.encode(out);
    }
}
