//! Running another program, on Linux, macOS and their kin.

use std::fs::{File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, ExitCode};

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

/// The program `name`, if `folder` has it.
pub fn program_in(folder: &Path, name: &str) -> Option<PathBuf> {
    let path = folder.join(name);
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0).then_some(path)
}

/// Becomes `command`, so that the terminal, its signals and the exit status are that program's own.
pub fn run_in_place(command: &mut Command) -> io::Result<ExitCode> {
    Err(command.exec())
}

/// A temporary folder that no other user can enter.
pub fn private_folder() -> io::Result<TempDir> {
    tempfile::Builder::new().prefix("sidelog-").permissions(Permissions::from_mode(0o700)).tempdir()
}

/// A new file that a child can open at `path`. On Linux that is only a link, so not even a kill leaves what it holds.
pub fn lend_file(path: &Path) -> io::Result<File> {
    if cfg!(target_os = "linux") {
        let file = tempfile::tempfile()?;
        let nameless = format!("/proc/{}/fd/{}", process::id(), file.as_raw_fd());
        // In a sandbox, `/proc` may be missing, or be that of another namespace.
        if same_file::is_same_file("/proc/self", format!("/proc/{}", process::id())).unwrap_or(false) {
            return symlink(nameless, path).map(|()| file);
        }
    }
    File::create_new(path)
}

/// Lets the child be ended with all that it starts. npm's `codex` is a script that starts the real one.
pub fn in_own_group(command: &mut Command) {
    command.process_group(0);
}

/// Lets the child's group tidy up and exit.
pub fn ask_to_end(child: &Child) {
    let _ = kill_process_group(Pid::from_child(child), Signal::TERM);
}

/// Ends whatever is left of the child's group.
pub fn kill_group(child: &mut Child) {
    let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
}
