//! Reading the files that other programs keep, where anything may stand under the name that a file should have.
//!
//! A pipe or a device there would block a read for ever, and a huge file would exhaust memory. So only regular files
//! are opened, and a small one is read only up to a limit.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::{clock, platform};

/// No file of settings, and no marker, is read further.
const MAX_SMALL_FILE: u64 = 4 << 20;

/// When the regular file `path` was last written, in milliseconds since 1970.
pub fn modified(path: &Path) -> Option<i64> {
    path.metadata().ok().filter(fs::Metadata::is_file)?.modified().ok().map(clock::millis_of)
}

/// Opens a file of another program's, and refuses a pipe or a device, from which a read might never return.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let is_regular =
        |found: fs::Metadata| if found.is_file() { Ok(()) } else { Err(io::Error::other("it is not a regular file")) };
    is_regular(path.metadata()?)?;
    // It may have been replaced since, so it is opened without waiting, and looked at again.
    let file = platform::private_options().read(true).open(path)?;
    is_regular(file.metadata()?).map(|()| file)
}

/// The text of a small file of another program's.
pub fn read_small(path: &Path) -> io::Result<String> {
    let text = io::read_to_string(open_regular(path)?.take(MAX_SMALL_FILE))?;
    Ok(text.strip_prefix('\u{FEFF}').map(String::from).unwrap_or(text))
}
