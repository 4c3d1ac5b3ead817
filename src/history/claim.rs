//! Whose a file is: the `sid` in its first readable line.

use std::collections::BTreeMap;
use std::ffi::OsString;

use super::file::LockedFile;
use crate::error::Result;
use crate::json::Text;

const MAX_KNOWN: usize = 4096;
/// Holds the `sid` of any id that can have a plain file, however it is escaped.
const ENDS: usize = 2048;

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
    /// A rewind may have emptied the file since, and left it for another id to claim. But a `sid` ends its line, so
    /// then the bytes where that line ended have changed.
    pub fn on(&mut self, file: &LockedFile) -> Result<Claim> {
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
