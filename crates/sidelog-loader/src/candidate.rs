//! A private copy of a library's file.
//!
//! The original is never loaded. Opening its path again would return the old code, and a build that overwrote it while
//! it was mapped would kill the host.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, io};

use object::{FileKind, Object, ObjectSection, ObjectSegment, SectionKind};
use tempfile::TempDir;

use crate::{Error, Reason, Result, system};

/// The copy is removed when this drops.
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

        let folder = system::private_folder(into)?;
        let name = libloading::library_filename(format!("sidelog-{}", COPIES.fetch_add(1, Ordering::Relaxed)));
        let path = folder.path().join(name);
        fs::write(&path, bytes)?;
        Ok(Self { path, _folder: folder })
    }
}

/// Reads the file, and fails as `Incomplete` if its size or modification time changed during the read.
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

/// A file that is cut short, or ends in zeros, can load and only crash at some later call.
fn check_whole(bytes: &[u8]) -> Result<()> {
    match FileKind::parse(bytes) {
        Err(_) if bytes.len() >= 16 && !is_blank(bytes) => {
            Err(Reason::NotSidelog.because("it is not a shared library"))
        }
        // A universal library of macOS, whose linker checks the length of the part that it takes.
        Ok(FileKind::MachOFat32 | FileKind::MachOFat64) => Ok(()),
        _ if object::File::parse(bytes).is_ok_and(|file| has_its_end(&file)) => Ok(()),
        _ => Err(incomplete()),
    }
}

/// An ELF file ends with its list of sections. PE and Mach-O start with theirs, and end with a segment.
fn has_its_end(file: &object::File) -> bool {
    let last_segment = file.segments().max_by_key(|segment| segment.file_range());
    file.sections().any(|section| section.kind() == SectionKind::Text)
        && last_segment.is_some_and(|segment| segment.data().is_ok_and(|bytes| !is_blank(bytes)))
}

fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

fn incomplete() -> Error {
    Reason::Incomplete.because("it is cut short or still being written")
}
