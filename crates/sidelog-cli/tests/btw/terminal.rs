//! With a person at a terminal. The tests have no pseudo-console for Windows.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use rustix::pty;

use crate::server::{HANG, Server, answer, chat, status};
use crate::{ASK, home_for};

/// Reads until `wanted` has come.
fn read_until(from: &mut impl Read, wanted: &str) {
    let (mut printed, mut byte) = (Vec::new(), [0]);
    while !printed.ends_with(wanted.as_bytes()) {
        assert!(from.read_exact(&mut byte).is_ok(), "no {wanted:?} in {:?}", String::from_utf8_lossy(&printed));
        printed.extend(byte);
    }
}

#[test]
fn text_is_printed_as_it_comes_and_ctrl_c_says_a_word() {
    let home = home_for(&Server::new(&[chat("Half", None) + HANG]), "OPENAI_API_KEY");
    let mut child = home.command(&ASK).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    read_until(child.stdout.as_mut().unwrap(), "Half");
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let ended = child.wait_with_output().unwrap();
    assert_eq!(ended.status.signal(), Some(signal_hook::consts::SIGINT));
    assert!(ended.stderr.ends_with(b"Interrupted; the agent's own work is not affected.\n"));
}

#[test]
fn a_terminal_takes_follow_ups_and_forgets_one_that_failed() {
    for (provider, variable) in [
        ("anthropic", "ANTHROPIC_API_KEY"),
        ("openai", "OPENAI_API_KEY"),
        ("openai-responses", "OPENAI_API_KEY"),
        ("gemini", "GEMINI_API_KEY"),
    ] {
        let server = Server::new(&[answer(provider, "Tests."), status(429, "", ""), answer(provider, "Slow ones.")]);
        let terminal =
            pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY | pty::OpenptFlags::CLOEXEC).unwrap();
        pty::unlockpt(&terminal).unwrap();
        let name = pty::ptsname(&terminal, []).unwrap();
        let end = || File::options().read(true).write(true).open(name.to_str().unwrap()).unwrap();
        let (home, arguments) = (home_for(&server, variable), [&ASK[..5], &[provider]].concat());
        let mut child = home.command(&arguments).stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();

        let mut terminal = File::from(terminal);
        for (shown, typed) in [("Tests.", "Lost?\n"), ("rate limit", "Which?\n"), ("Slow ones.", "\n")] {
            read_until(&mut terminal, shown);
            read_until(&mut terminal, "\n> ");
            terminal.write_all(typed.as_bytes()).unwrap();
        }
        assert!(child.wait().unwrap().success());
        let last = server.requests.iter().last().unwrap().body.to_string();
        let places = ["What is left?", "Tests.", "Which?"].map(|text| last.find(text).unwrap());
        assert!(places.is_sorted() && !last.contains("Lost?"), "{last}");
        assert_eq!(last.matches("Side conversation boundary").count(), 1);
    }
}
