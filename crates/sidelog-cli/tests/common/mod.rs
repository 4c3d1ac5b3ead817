//! Running the command.

use std::io::{Seek, Write};

use sidelog_testkit::{bare_command, root};

#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub out: String,
    pub err: String,
}

/// Runs `sidelog` in the repository's root, with `stdin` as its standard input.
pub fn sidelog(args: &[&str], stdin: impl AsRef<[u8]>) -> Run {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(stdin.as_ref()).and_then(|()| input.rewind()).unwrap();
    let run = bare_command(env!("CARGO_BIN_EXE_sidelog")).args(args).current_dir(root()).stdin(input).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { status: run.status.code().unwrap(), out: text(run.stdout), err: text(run.stderr) }
}
