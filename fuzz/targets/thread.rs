//! A side thread: its calls, on a file that is also cut and gains lines of any kind.

#![no_main]

use std::fs;

use sidelog_fuzz::host::Host;
use sidelog_fuzz::script::{Session, append, empty_scratch, lines, thread_file};
use sidelog_fuzz::{json_target, logs, seeds};

json_target!(seeds::thread, run);

const GO_ON: [&str; 3] = [
    r#"thread_ask {"question":"And?","provider":"openai","base":{"model":"m"}}"#,
    r#"thread_ask {"question":"Now?","catchUp":true}"#,
    "thread_list",
];

fn run(script: &[u8]) {
    empty_scratch();
    let mut session = Session { host: Host::new(), handle: 0 };
    for line in lines(script).filter(|line| !line.is_empty()) {
        if !session.call(line) {
            edit(&session, line);
        }
    }
    let events = |session: &Session| session.host.call(session.handle, "log_events", "");
    let before = events(&session);
    session.host.swap();
    assert_eq!(events(&session), before, "a swap changed the events");
    GO_ON.iter().for_each(|call| assert!(session.call(call.as_bytes())));
    logs::survey(&session.host, session.handle, script.len());
}

/// `cut 9` takes so many bytes off the thread's file. Any other line is added to it, or to a thread that has none.
fn edit(session: &Session, line: &[u8]) {
    let count = line.strip_prefix(b"cut ").and_then(|count| serde_json::from_slice::<usize>(count).ok());
    match (thread_file(), count) {
        (Some(path), Some(count)) => {
            let bytes = fs::read(&path).unwrap();
            fs::write(path, &bytes[..bytes.len().saturating_sub(count)]).unwrap();
        }
        (Some(path), None) => append(&path, &[line, b"\n"].concat()),
        (None, _) => _ = session.host.call(session.handle, "log_append", [line, b"\n"].concat()),
    }
}
