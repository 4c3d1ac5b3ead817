//! The history store: its calls, on a file that also gains lines of any kind.

#![no_main]

use sidelog_fuzz::host::Host;
use sidelog_fuzz::script::{FILE, Session, append, empty_scratch};
use sidelog_fuzz::{json_target, seeds};

json_target!(seeds::history, run);

const READ_BACK: [&str; 5] = [
    r#"history_get {"sessionId":"s/1"}"#,
    r#"history_skipped {"sessionId":"s/1"}"#,
    r#"history_has_user_source_id {"sessionId":"s/1","sourceId":"a"}"#,
    "history_list",
    r#"history_truncate_from_turn {"sessionId":"s/1","turnIndex":1}"#,
];

fn run(script: &[u8]) {
    empty_scratch();
    let mut session = Session { host: Host::new(), handle: 0 };
    for line in script.split_inclusive(|&byte| byte == b'\n') {
        if !session.call(line.trim_ascii_end()) {
            append(&FILE, line);
        }
    }
    session.host.swap();
    READ_BACK.iter().for_each(|call| assert!(session.call(call.as_bytes())));
}
