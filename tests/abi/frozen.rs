//! Release 1.0 still works: `v1/` has its header and state that it exported. Never change those files.
//!
//! Each check is also run on a deliberate break, to show that it can fail.

use std::fs;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use sidelog_testkit::{Context, output_of, root};

use crate::c_programs::bad_calls;
use crate::symbols::missing;

const HEADER: &str = include_str!("v1/sidelog.h");

#[test]
fn every_symbol_is_still_exported() {
    assert_eq!(missing(HEADER), [""; 0]);
    assert_eq!(missing(&HEADER.replace("v1_log_fork(", "v1_log_split(")), ["sidelog_v1_log_split"]);
}

#[test]
fn a_program_built_against_the_header_finds_every_slot_at_its_offset() {
    output_of(&mut bad_calls(HEADER).command());

    let (first, second) = ("    sidelog_method log_info;\n", "    sidelog_method log_events;\n");
    let moved = HEADER.replace(&format!("{first}{second}"), &format!("{second}{first}"));
    let run = bad_calls(&moved).command().output().unwrap();
    assert!(!run.status.success() && run.stderr.starts_with(b"log_events: "), "{run:?}");
}

/// Short logs of every format.
fn logs() -> [(&'static str, String); 4] {
    let read = |name: &str| fs::read_to_string(root().join("tests/abi/v1").join(name)).unwrap();
    ["dsh", "claude-code", "codex", "acp"].map(|format| (format, read(&format!("{format}.jsonl"))))
}

/// Where the state was taken: in the middle of a line.
fn halves(log: &str) -> (&[u8], &[u8]) {
    log.as_bytes().split_at(log.len() * 3 / 4)
}

/// Opens a handle of every kind, and leaves each with something half done. Their ids count from 1.
fn begin(cx: &Context) {
    for (format, log) in logs() {
        cx.open("log_open", json!({"format": format})).call_bytes("log_append", halves(&log).0).bytes();
    }
    let live = cx.open("live_open", "");
    let start = json!({"type": "start", "attemptId": "a", "turn": 1, "step": 1});
    let chunk = json!({"type": "chunk", "attemptId": "a", "index": 0, "time": 5, "chunk": {"type": "text-delta"}});
    [start, chunk]
        .iter()
        .for_each(|frame| drop(live.call("live_push", json!({"sessionId": "s", "frame": frame})).text()));

    let display = cx.open("display_open", "");
    display.call("display_apply", json!({"kind": "tool-call", "offset": 0, "name": "sh", "callId": "c"})).bytes();
    display.call("display_note_gap", "").bytes();
    display.call("display_apply", r#"{"kind":"message","offset":1,"role":"assistant","text":"Hi \ud83d"}"#).bytes();

    cx.open("history_open", json!({"dir": "/nonexistent/history"}));
    let bus = cx.open("bus_open", json!({"capacity": 2, "lastSeq": 40}));
    bus.call("bus_subscribe", "").bytes();
    (1..=3).for_each(|at| drop(bus.call("bus_emit", json!({"t": "chunk", "text": "x", "at": at})).text()));
}

/// Finishes what [`begin`] began in the context that `prepare` fills, and returns all that the host would see.
fn finish(prepare: impl FnOnce(&Context)) -> Vec<String> {
    let delivered = Arc::new(Mutex::new(Vec::new()));
    let sink = delivered.clone();
    let cx = Context::new("", move |_, event| sink.lock().unwrap().push(event.to_owned()));
    prepare(&cx);

    let mut seen = Vec::new();
    for (id, (format, log)) in (1..).zip(logs()) {
        // Where today's reader writes other events than 1.0 did, the host is told so through `kept`.
        let growth = cx.handle(id).call_bytes("log_append", halves(&log).1).json();
        seen.push(if format == "dsh" { &growth } else { &growth["events"] }.to_string());
        // 1.0 kept no title of an ACP call.
        let untitled = |text: String| text.replace(r#","title":"Read""#, "").replace(r#","title":"Search""#, "");
        let answer = |name| untitled(cx.handle(id).call(name, "").text());
        seen.extend(["log_info", "log_events"].map(answer));
    }
    let calls = [
        (5, "live_chunks", r#"{"sessionId":"s"}"#),
        (6, "display_apply", r#"{"kind":"message","offset":2,"role":"assistant","text":"\ude00"}"#),
        (6, "display_apply", r#"{"kind":"tool-result","offset":3,"ok":true,"callId":"c"}"#),
        (6, "display_blocks", ""),
        (7, "history_list", ""),
        (8, "bus_emit", r#"{"t":"ping","at":4}"#),
        (8, "bus_resume", ""),
        (9, "bus_start", ""),
    ];
    seen.extend(calls.map(|(id, name, input)| cx.handle(id).call(name, input).text()));
    seen.append(&mut delivered.lock().unwrap());
    seen
}

#[test]
#[cfg_attr(windows, ignore = "the state names a folder of Linux")]
fn exported_state_carries_on_as_if_it_had_never_left() {
    let (state, expected) = (fs::read(root().join("tests/abi/v1/state.bin")).unwrap(), finish(begin));
    assert_eq!(finish(|cx| drop(cx.import(&state).text())), expected);
    assert!(expected.concat().contains("Hi 😀"));
    assert_eq!(serde_json::from_str::<Value>(expected.last().unwrap()).unwrap()["seq"], 44);

    // This is how the state would look to a release that had renamed a field.
    let mut renamed = state[..state.len() - 4].to_vec();
    let at = memchr::memmem::find(&renamed, b"unfinished").unwrap();
    renamed[at] = b'U';
    renamed.extend(crc32fast::hash(&renamed).to_le_bytes());
    assert!(Context::default().import(&renamed).failure(sidelog_abi::BAD_INPUT).message.contains("`unfinished`"));
}
