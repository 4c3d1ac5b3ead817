//! Which file holds which session. A file belongs to the `sid` in its first readable line.
//!
//! A file is named after its session's id, with `_` for what a name cannot hold, so different ids can want the same
//! plain file. The first to write claims it, with a `sid` in its first line; each of the others gets an overflow file,
//! named by a hash. The choice is made under the plain file's lock, so a session never ends up with both.
//!
//! On a disk that ignores case, ids that differ only in case want the same file too. Such disks keep a name as it was
//! first written, so there the name is the claim.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::time::SystemTime;
use std::{fs, io};

use sha2::{Digest, Sha256};

use super::file::{IdleFile, LockedFile};
use super::summary::short_line;
use crate::clock;
use crate::error::{Error, Result};
use crate::json::{Encode, OrNull, Text, object};
use crate::platform::{self, Access};

const EXTENSION: &str = ".jsonl";
/// With the extension, the 255 bytes that a file name may have.
const LONGEST_BASE: usize = 249;
const OVERFLOW_PREFIX: usize = 200;

/// The names that a session's file can have. They hold no separator and are never `..`.
struct Names {
    /// `None` if it would be too long.
    plain: Option<String>,
    overflow: String,
}

impl Names {
    fn of(id: &Text<'_>) -> Self {
        let mut base = String::new();
        for unit in id.lossy().encode_utf16().take(LONGEST_BASE + 1) {
            let safe = u8::try_from(unit).ok().filter(|byte| byte.is_ascii_alphanumeric() || b".-".contains(byte));
            base.push(safe.map_or('_', char::from));
        }
        let hash = Sha256::digest(id.as_bytes());
        let overflow = format!("{base:.OVERFLOW_PREFIX$}~{hash:.32x}{EXTENSION}");
        Self { plain: (base.len() <= LONGEST_BASE).then(|| base + EXTENSION), overflow }
    }
}

/// Whether the file `name` could be that of more than one id.
fn is_ambiguous(name: &str) -> bool {
    name.contains(['_', '~'])
}

pub struct SessionFile {
    pub file: LockedFile,
    /// The next line has to claim the file with a `sid`: its name could be that of several sessions, and no line claims
    /// it yet. Worked out only for [`Access::Create`].
    pub needs_sid: bool,
}

/// Locks again a file that the session `id` has appended to, if it is still that session's.
pub fn resume(idle: IdleFile, id: &Text<'_>, claims: &mut Claims, max_bytes: usize) -> Option<SessionFile> {
    let file = LockedFile::relock(idle, max_bytes)?;
    // A rewind may have emptied it, and left it for another id to claim.
    let is_ours = !is_ambiguous(file.path.file_name()?.to_str()?)
        || match claims.on(&file).ok()? {
            Claim::Open => false,
            Claim::Shared => true,
            Claim::By(owner) => owner == *id,
        };
    is_ours.then_some(SessionFile { file, needs_sid: false })
}

/// Locks the file of the session `id`. `None` is as for [`LockedFile::open`].
pub fn open(
    dir: &Path,
    id: &Text<'_>,
    access: Access,
    claims: &mut Claims,
    max_bytes: usize,
) -> Result<Option<SessionFile>> {
    let names = Names::of(id);
    let (creating, overflow_path) = (access == Access::Create, dir.join(&names.overflow));
    let overflow = |access, claims: &mut Claims| {
        let Some(file) = LockedFile::open(&overflow_path, access, max_bytes)? else { return Ok(None) };
        Ok(Some(SessionFile { needs_sid: creating && matches!(claims.on(&file)?, Claim::Open), file }))
    };
    let Some(plain) = names.plain else { return overflow(access, claims) };
    if let Some(existing) = overflow(if creating { Access::Write } else { access }, claims)? {
        return Ok(Some(existing));
    }
    let Some(file) = LockedFile::open(&dir.join(&plain), access, max_bytes)? else { return Ok(None) };
    let claim = if is_ambiguous(&plain) { claims.on(&file)? } else { Claim::Shared };
    let is_ours = match &claim {
        Claim::By(owner) => owner == id,
        Claim::Open | Claim::Shared => platform::has_exact_case(&file.path).map_err(file.failed("open"))?,
    };
    let needs_sid = creating && matches!(claim, Claim::Open);
    let is_new = needs_sid || (creating && file.metadata().len() == 0);
    // Since `overflow_path` was tried above, another writer of this session may have made it, because the plain file
    // then belonged to a session that has since been cleared. Starting a plain file now would split the session in two.
    let overflowed = || platform::exists(&overflow_path).map_err(|error| Error::io("open", &overflow_path, &error));
    if !is_ours || (is_new && overflowed()?) {
        return overflow(access, claims);
    }
    Ok(Some(SessionFile { file, needs_sid }))
}

const MAX_KNOWN: usize = 4096;
/// How many bytes at each end a fingerprint covers. That holds the `sid` of any id that can have a plain file, however
/// it is escaped.
const ENDS: usize = 2048;

/// Which session a file belongs to, by its first readable line.
#[derive(Clone)]
pub enum Claim {
    /// The file has no readable line yet.
    Open,
    /// The line has no `sid`, so the file serves every id that has its name.
    Shared,
    By(Text<'static>),
}

impl Claim {
    pub fn on(file: &LockedFile) -> Result<Self> {
        Ok(read(file)?.map_or(Self::Open, |(claim, _)| claim))
    }
}

/// The claims that a store has read or made, so that a large first line is parsed at most once.
#[derive(Default)]
pub struct Claims(BTreeMap<OsString, Known>);

struct Known {
    claim: Claim,
    line_end: u64,
    fingerprint: u32,
}

impl Claims {
    /// The claim on `file`, from the cache if that still holds. A rewind may have emptied the file since, and left it
    /// for another id to claim. But a `sid` ends its line, so the fingerprint up to `line_end` has then changed.
    fn on(&mut self, file: &LockedFile) -> Result<Claim> {
        let name = file.path.file_name().unwrap_or_default();
        if let Some(known) = self.0.get(name)
            && known.line_end <= file.metadata().len()
            && known.fingerprint == fingerprint(file, known.line_end)?
        {
            return Ok(known.claim.clone());
        }
        let Some((claim, line_end)) = read(file)? else { return Ok(Claim::Open) };
        self.remember(file, claim.clone(), line_end);
        Ok(claim)
    }

    /// Notes the claim of the line that ends at `line_end`. If that cannot be done, the line is read when it is needed.
    pub fn remember(&mut self, file: &LockedFile, claim: Claim, line_end: u64) {
        let (Some(name), Ok(fingerprint)) = (file.path.file_name(), fingerprint(file, line_end)) else { return };
        if self.0.len() == MAX_KNOWN {
            self.0.pop_first();
        }
        self.0.insert(name.into(), Known { claim, line_end, fingerprint });
    }
}

/// The claim, and the end of its line. Looking past unreadable lines lets a session claim its file again when a crash
/// tore the first attempt.
fn read(file: &LockedFile) -> Result<Option<(Claim, u64)>> {
    file.find(|line, range| Some((line.sid.text().map_or(Claim::Shared, |sid| Claim::By(sid.into_owned())), range.end)))
}

/// A checksum of both ends of the file's first `len` bytes.
fn fingerprint(file: &LockedFile, len: u64) -> Result<u32> {
    let mut buffer = [0; ENDS];
    let end = &mut buffer[..len.min(ENDS as u64) as usize];
    let mut checksum = crc32fast::Hasher::new();
    file.read_exact_at(end, 0)?;
    checksum.update(end);
    if len > ENDS as u64 {
        file.read_exact_at(end, len - ENDS as u64)?;
        checksum.update(end);
    }
    Ok(checksum.finalize())
}

/// One file in the result of `history_list`.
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
