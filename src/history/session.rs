//! Which file holds a session.
//!
//! A file is named after its session's id, with `_` for what a name cannot hold, so different ids can want the same
//! plain file. The first to write claims it, with a `sid` in its first line; each of the others gets an overflow file,
//! named by a hash. The choice is made under the plain file's lock, so a session never ends up with both.
//!
//! On a disk that ignores case, ids that differ only in case want the same file too. Such disks keep a name as it was
//! first written, so there the name is the claim.

use std::path::Path;

use sha2::{Digest, Sha256};

use super::claim::{Claim, Claims};
use super::file::{IdleFile, LockedFile};
use crate::error::{Error, Result};
use crate::json::Text;
use crate::platform::{self, Access};

pub const EXTENSION: &str = ".jsonl";
/// With the extension, the 255 bytes that a file name may have.
const LONGEST_BASE: usize = 249;
const OVERFLOW_PREFIX: usize = 200;

/// The names that a session's file can have. They hold no separator and are never `..`.
pub struct Names {
    /// `None` if it would be too long.
    pub plain: Option<String>,
    pub overflow: String,
}

impl Names {
    pub fn of(id: &Text<'_>) -> Self {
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
pub fn is_ambiguous(name: &str) -> bool {
    name.contains(['_', '~'])
}

pub struct SessionFile {
    pub file: LockedFile,
    /// The file's name does not tell its session, and no line does yet. Worked out only for [`Access::Create`].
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
        Claim::Open | Claim::Shared => platform::is_spelled_exactly(&file.path).map_err(file.failed("open"))?,
    };
    let needs_sid = creating && matches!(claim, Claim::Open);
    let is_new = needs_sid || (creating && file.metadata().len() == 0);
    // Since the first look, another writer of this session may have lost the plain file to one now cleared.
    let overflowed = || platform::exists(&overflow_path).map_err(|error| Error::io("open", &overflow_path, &error));
    if !is_ours || (is_new && overflowed()?) {
        return overflow(access, claims);
    }
    Ok(Some(SessionFile { file, needs_sid }))
}
