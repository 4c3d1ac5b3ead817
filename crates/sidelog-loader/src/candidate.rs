//! A private copy of a library's file.
//!
//! The original is never loaded. Opening its path again would return the old code, and a build that overwrote it while
//! it was mapped would kill the host.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use object::{Object, ObjectSection, SectionKind};
use tempfile::TempDir;

use crate::{Error, Reason, Result};

const OTHERS_CAN_WRITE: u32 = 0o022;
const STICKY: u32 = 0o1000;

/// The copy is removed when this drops. A library that was loaded from it stays mapped.
pub struct Candidate {
    pub path: PathBuf,
    _folder: TempDir,
}

impl Candidate {
    pub fn copy(original: &Path, into: &Path) -> Result<Self> {
        let bytes = read_settled(original)?;
        check_whole(&bytes)?;
        Self::write(&bytes, into)
            .map_err(|error| Reason::Io.because(format_args!("it cannot be copied to {}: {error}", into.display())))
    }

    fn write(bytes: &[u8], into: &Path) -> io::Result<Self> {
        static COPIES: AtomicU64 = AtomicU64::new(0);

        let mode = fs::metadata(into)?.permissions().mode();
        if mode & OTHERS_CAN_WRITE != 0 && mode & STICKY == 0 {
            return Err(io::Error::other("other users could replace it there; choose another `copy_dir`"));
        }
        let folder =
            tempfile::Builder::new().prefix("sidelog-").permissions(Permissions::from_mode(0o700)).tempdir_in(into)?;
        let path = folder.path().join(format!("libsidelog-{}.so", COPIES.fetch_add(1, Ordering::Relaxed)));
        fs::write(&path, bytes)?;
        Ok(Self { path, _folder: folder })
    }
}

fn read_settled(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |error: io::Error| Reason::Io.because(error);
    let before = fs::metadata(path).map_err(unreadable)?;
    if !before.is_file() {
        return Err(Reason::NotSidelog.because("it is not a regular file"));
    }
    let (bytes, after) = (fs::read(path).map_err(unreadable)?, fs::metadata(path).map_err(unreadable)?);
    let changed = before.len() != after.len() || before.modified().ok() != after.modified().ok();
    if changed { Err(incomplete()) } else { Ok(bytes) }
}

/// A file that is cut short, or ends in zeros, can load and only crash at some later call. The list of sections comes
/// last in the file, so it is there only if the rest is.
fn check_whole(bytes: &[u8]) -> Result<()> {
    if object::FileKind::parse(bytes).is_err() && bytes.len() >= 16 && bytes.iter().any(|&byte| byte != 0) {
        return Err(Reason::NotSidelog.because("it is not a shared library"));
    }
    let has_code = |file: object::File| file.sections().any(|section| section.kind() == SectionKind::Text);
    if object::File::parse(bytes).is_ok_and(has_code) { Ok(()) } else { Err(incomplete()) }
}

fn incomplete() -> Error {
    Reason::Incomplete.because("it is cut short or still being written")
}
