//! With a person at a terminal. The tests have no pseudo-console for Windows.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use rustix::pty;

use crate::server::{HANG, Server, answer, chat, status};
use crate::threads::latest;
use crate::{ASK, home_for};

/// Reads until `wanted` has come.
fn read_until(from: &mut impl Read, wanted: &str) {
    let (mut printed, mut byte) = (Vec::new(), [0]);
    while !printed.ends_with(wanted.as_bytes()) {
        assert!(from.read_exact(&mut byte).is_ok(), "no {wanted:?} in {:?}", String::from_utf8_lossy(&printed));
        printed.extend(byte);
    }
}

fn on_a_terminal(mut command: Command) -> (Child, File) {
    let terminal = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY | pty::OpenptFlags::CLOEXEC).unwrap();
    pty::unlockpt(&terminal).unwrap();
    let name = pty::ptsname(&terminal, []).unwrap();
    let end = || File::options().read(true).write(true).open(name.to_str().unwrap()).unwrap();
    (command.env("TERM", "xterm").stdin(end()).stdout(end()).stderr(end()).spawn().unwrap(), terminal.into())
}

#[test]
fn markdown_is_rendered_while_it_streams_and_only_for_a_terminal_with_colour() {
    let server =
        Server::new(&[answer("openai", "A **b**"), chat("A **b** ", None) + HANG, chat("A **b**", None) + HANG]);
    let home = home_for(&server, "OPENAI_API_KEY");
    assert_eq!(home.run(&ASK).out, "A **b**\n");
    for (no_colour, shown) in [("1", "A **b**"), ("", "A \x1b[1mb\x1b[0m")] {
        let mut command = home.command(&ASK);
        command.env("NO_COLOR", no_colour);
        let (mut child, mut terminal) = on_a_terminal(command);
        read_until(&mut terminal, shown);
        child.kill().and_then(|()| child.wait()).unwrap();
    }
}

#[test]
fn text_is_printed_as_it_comes_and_ctrl_c_keeps_it() {
    let home = home_for(&Server::new(&[chat("Half", None) + HANG]), "OPENAI_API_KEY");
    let mut child = home.command(&ASK).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    read_until(child.stdout.as_mut().unwrap(), "Half");
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let ended = child.wait_with_output().unwrap();
    assert_eq!(ended.status.signal(), Some(signal_hook::consts::SIGINT));
    assert!(ended.stderr.ends_with(b"Interrupted; the agent's own work is not affected.\n"));
    let id = latest(&home);
    assert!(String::from_utf8_lossy(&ended.stderr).contains(&id) && home.run(&["show", &id]).out.contains("Half"));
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
        let home = home_for(&server, variable);
        let (mut child, mut terminal) = on_a_terminal(home.command(&[&ASK[..5], &[provider]].concat()));
        // Ctrl-A goes to the start of the line.
        let typing = [("Tests.", "Lost?\r"), ("rate limit", "hich?\x01W\r"), ("Slow ones.", "\r")];
        for (shown, typed) in typing {
            read_until(&mut terminal, shown);
            read_until(&mut terminal, "> ");
            terminal.write_all(typed.as_bytes()).unwrap();
        }
        assert!(child.wait().unwrap().success());
        let last = server.requests.iter().last().unwrap().body.to_string();
        let places = ["What is left?", "Tests.", "Which?"].map(|text| last.find(text).unwrap());
        assert!(places.is_sorted() && !last.contains("Lost?"), "{last}");
        assert_eq!(last.matches("Side conversation boundary").count(), 1);
    }
}
