//! `sidelog fork --as`: the file that it leaves, and the command that it prints.

#![cfg(unix)]

#[allow(dead_code, reason = "it sets no variable")]
mod home;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use home::{Home, claude_prompt};
use serde_json::Value;

fn fork(home: &Home, agent: &str) -> PathBuf {
    let run = home.run(&["fork", "parent", "--as", agent, "--json"]);
    serde_json::from_str::<Value>(&run.out).unwrap()["path"].as_str().unwrap().into()
}

#[test]
fn a_fork_is_private_and_is_not_the_latest_session() {
    let home = Home::new();
    home.claude("parent", "Fix the total.");
    for agent in ["claude-code", "codex", "pi"] {
        let path = fork(&home, agent);
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(mode(&path), 0o600);
        let made = path.ancestors().skip(1).take_while(|folder| agent != "claude-code" && *folder != home.path(""));
        made.for_each(|folder| assert_eq!(mode(folder), 0o700, "{}", folder.display()));
    }
    let listed: Value = serde_json::from_str(&home.run(&["list", "--json"]).out).unwrap();
    assert_eq!((listed.as_array().unwrap().len(), &listed[0]["id"]), (4, &"parent".into()));
}

#[test]
fn a_fork_that_is_killed_while_it_writes_leaves_no_session() {
    let home = Home::new();
    let parent = home.claude("parent", &"A long prompt. ".repeat(100_000));
    let sidelog = home.command(&[]);
    // The system kills a process that writes past its limit on the size of a file.
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -c 0; ulimit -f 100; exec "$0" fork parent --as claude-code"#]);
    limited.arg(sidelog.get_program()).env_clear().env("HOME", home.path("")).current_dir(&home.project);
    assert_eq!(limited.output().unwrap().status.code(), None);
    let files = fs::read_dir(parent.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    assert_eq!(files.filter(|path| path.extension().is_some_and(|it| it == "jsonl")).collect::<Vec<_>>(), [parent]);
}

#[test]
fn the_printed_command_names_that_very_directory() {
    let home = Home::new();
    let agent = home.path("pi");
    fs::write(&agent, "#!/bin/sh\ntest -f \"$2\" && printf %s \"$PWD\"").unwrap();
    fs::set_permissions(&agent, fs::Permissions::from_mode(0o755)).unwrap();
    for name in ["two  spaces", "資料\u{3000}新", "9.41\u{202F}AM", "it's\t100%\\n", "\u{1b}[2J\u{202E}", "ends\n"] {
        let directory = home.project.join(name);
        fs::create_dir(&directory).unwrap();
        let log = home.write("log.jsonl", &[claude_prompt(&directory, "Hello.")]);
        let run = home.run(&["fork", log.to_str().unwrap(), "--as", "pi"]);
        assert!(run.status == 0 && !run.out.trim_end().contains(char::is_control), "{run:?}");
        let started = Command::new("/bin/sh").args(["-c", &run.out]).env("PATH", home.path("")).output().unwrap();
        assert_eq!(String::from_utf8(started.stdout).unwrap(), directory.to_str().unwrap(), "{}", run.out);
    }
}
