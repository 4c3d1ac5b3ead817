//! Running other programs.

use std::env;
use std::process::Command;

/// Cargo, in the repository's root.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    // Cargo describes the running test in these, and build scripts that watch them would run again.
    for (name, _) in env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name == "OUT_DIR") {
        cargo.env_remove(name);
    }
    cargo.current_dir(crate::root());
    cargo
}

/// `program` with an empty environment, but for what Windows needs to open a socket or make a temporary file.
pub fn bare_command(program: &str) -> Command {
    let needed = ["SystemRoot", "TEMP"].into_iter().filter(|_| cfg!(windows));
    let mut command = Command::new(program);
    command.env_clear().envs(needed.filter_map(|name| Some((name, env::var_os(name)?))));
    command
}

/// Runs `command`, which must succeed, and returns what it printed.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    let printed = String::from_utf8(output.stdout).unwrap();
    // C ends its lines so there.
    if cfg!(windows) { printed.replace("\r\n", "\n") } else { printed }
}
