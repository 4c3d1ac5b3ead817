//! WebAssembly, which has no files and no processes. The standard library's calls for files fail here, as these do.

use std::convert::Infallible;
use std::ffi::OsString;
use std::fs::{File, Metadata, OpenOptions};
pub use std::fs::{canonicalize as resolve, create_dir_all as create_private_dir, exists, remove_file, rename};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::access::Access;

#[allow(unsafe_code)]
#[link(wasm_import_module = "sidelog")]
unsafe extern "C" {
    /// The host's `Date.now`.
    #[link_name = "now"]
    safe fn host_now() -> f64;
    /// From the host's `crypto`. The standard library has no randomness here.
    #[link_name = "random"]
    safe fn host_random() -> u32;
}

pub fn random() -> u64 {
    u64::from(host_random()) << 32 | u64::from(host_random())
}

pub fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(host_now() as u64)
}

pub fn process_id() -> u32 {
    0
}

pub fn path_from_bytes(bytes: Vec<u8>) -> Option<OsString> {
    String::from_utf8(bytes).ok().map(OsString::from)
}

pub fn private_options() -> OpenOptions {
    OpenOptions::new()
}

pub fn create_private(_path: &Path) -> io::Result<File> {
    no_files()
}

pub fn give_to_owner_of(_file: &File, _original: &Metadata) {}

pub fn file_id(_file: &File) -> io::Result<u64> {
    no_files()
}

pub fn link_target(_path: &Path) -> io::Result<Option<PathBuf>> {
    no_files()
}

pub fn has_exact_case(_path: &Path) -> io::Result<bool> {
    no_files()
}

pub fn sync_path(_path: &Path) -> io::Result<io::Result<()>> {
    no_files()
}

pub fn sync_file(_file: &File) -> io::Result<()> {
    no_files()
}

pub fn is_out_of_descriptors(_error: &io::Error) -> bool {
    false
}

/// There can be none, so the compiler leaves out all that would use one.
pub struct Locked {
    never: Infallible,
    pub metadata: Metadata,
}

pub enum Unlocked {}

impl Locked {
    pub fn open(_path: &Path, _access: Access) -> io::Result<Self> {
        no_files()
    }

    pub fn file(&self) -> &File {
        match self.never {}
    }

    pub fn read_exact_at(&self, _bytes: &mut [u8], _offset: u64) -> io::Result<()> {
        match self.never {}
    }

    pub fn append(&self, _bytes: &[u8]) -> io::Result<()> {
        match self.never {}
    }

    pub fn unlock(self) -> Option<Unlocked> {
        match self.never {}
    }

    pub fn into_lock(self) -> impl Sized {
        self
    }
}

impl Unlocked {
    pub fn relock(self, _path: &Path) -> Option<Locked> {
        match self {}
    }
}

/// Only files are compressed, so this build does without the decoder, and without the C compiler that it needs.
pub mod zstandard {
    use std::io;

    pub enum Decoder {}

    pub struct Step {
        pub remaining: usize,
        pub bytes_read: usize,
        pub bytes_written: usize,
    }

    impl Decoder {
        pub fn new() -> io::Result<Self> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub fn run(&mut self, _input: &[u8], _output: &mut [u8]) -> io::Result<Step> {
            match *self {}
        }
    }
}

fn no_files<T>() -> io::Result<T> {
    Err(io::ErrorKind::Unsupported.into())
}
