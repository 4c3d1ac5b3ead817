//! Running the current test again as a process of its own, which can be killed or given limits.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, thread};

use sidelog_testkit::library_path;
use tempfile::TempDir;

/// The part that this process plays, and its directory, if a test started it.
pub fn role() -> Option<(String, PathBuf)> {
    Some((env::var("SIDELOG_TEST_ROLE").ok()?, env::var_os("SIDELOG_TEST_DIR")?.into()))
}

pub fn command(role: &str, dir: &Path) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
    command.env("SIDELOG_TEST_ROLE", role).env("SIDELOG_TEST_DIR", dir).env("SIDELOG_LIBRARY", library_path());
    command
}

/// Runs `test` with an empty directory, in a process that no other test shares.
pub fn alone(test: impl FnOnce(&Path)) {
    if let Some((_, dir)) = role() {
        return test(&dir);
    }
    let scratch = TempDir::new().unwrap();
    let run = command("alone", scratch.path()).output().unwrap();
    let (report, errors) = (String::from_utf8_lossy(&run.stdout), String::from_utf8_lossy(&run.stderr));
    assert!(run.status.success() && report.contains("1 passed"), "{report}{errors}");
}
