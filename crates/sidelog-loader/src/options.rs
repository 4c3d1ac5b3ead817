//! How a plugin is loaded and swapped.

use std::path::PathBuf;
use std::time::Duration;

/// Settings for [`Plugin::load_with`](crate::Plugin::load_with). Start from the default and change what you need.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The limit on one input to a handle and on one decompressed file. `None` is the plugin's own, 1 GiB.
    pub max_bytes: Option<usize>,
    /// Whether a build that has been swapped out is unloaded. If not, each swap keeps a library mapped. It is on by
    /// default only on Windows, and on x86-64 Linux with glibc. musl never unloads a library. On Arm, a glibc before
    /// 2.39 that lacks the fix of its bug 29039 can crash in the next library to be loaded.
    pub unload: bool,
    /// Where a build is copied before it is loaded. It must allow execution. The default is the temporary folder.
    pub copy_dir: PathBuf,
    /// How long a build may take to load in a child process before it counts as hung. The default is 5 seconds.
    /// Zero loads a build without trying it out first, for a host whose program cannot be started again.
    pub probe_timeout: Duration,
    /// How long a swap or an export waits for the calls in flight. New calls wait too. The default is 5 seconds.
    pub lock_timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_bytes: None,
            unload: cfg!(any(windows, all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))),
            copy_dir: std::env::temp_dir(),
            probe_timeout: Duration::from_secs(5),
            lock_timeout: Duration::from_secs(5),
        }
    }
}
