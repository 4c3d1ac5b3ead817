//! What holds for every reader.

use std::fs;

use serde_json::{Value, json};
use sidelog_abi::BAD_INPUT;
use sidelog_testkit::{Context, Handle};

use crate::support::*;
use crate::{acp, claude_code, codex, copilot, gemini_cli, pi};

fn samples() -> [(&'static str, String); 8] {
    [
        ("claude-code", claude_code::sample()),
        ("codex", codex::sample()),
        ("acp", acp::TRAFFIC.into()),
        ("pi", pi::sample()),
        ("gemini-cli", gemini_cli::sample()),
        ("copilot", copilot::TOOLS.into()),
        ("opencode", include_str!("../logs/opencode.tools.jsonl").into()),
        ("qwen-code", include_str!("../logs/qwen-code.tools.jsonl").into()),
    ]
}

fn samples_and_recordings() -> impl Iterator<Item = (&'static str, String)> {
    let recorded = |format| recordings(format).into_iter().map(move |(_, text)| (format, text));
    samples().into_iter().chain(["claude-code", "codex"].into_iter().flat_map(recorded))
}

fn open_file(cx: &Context, bytes: impl AsRef<[u8]>) -> Handle<'_> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    cx.open("log_open", json!({ "path": file.path() }))
}

#[test]
fn the_fork_at_every_event_is_a_valid_seed() {
    for (format, text) in samples_and_recordings() {
        let cx = Context::default();
        let log = open(&cx, format, &text);
        let events = list(log, "log_events");
        (0..=events.len()).for_each(|at| check_fork(log, &events, at));
    }
}

#[test]
fn a_log_that_grows_line_by_line_equals_one_read_at_once_and_always_forks() {
    samples().iter().for_each(|(format, text)| check_growth(format, text.split_inclusive('\n')));
}

#[test]
fn a_host_that_redraws_from_kept_has_the_log_and_a_valid_fork_after_every_line() {
    for (format, text) in samples_and_recordings() {
        let cx = Context::default();
        let (log, mut drawn) = (open(&cx, format, ""), Vec::new());
        for line in text.split_inclusive('\n') {
            drawn.truncate(log.call("log_append", line).json()["kept"].as_u64().unwrap() as usize);
            drawn.extend(values(&log.call("log_events", json!({ "from": drawn.len() }))));
            check_fork(log, &drawn, drawn.len());
        }
        assert_eq!(drawn, list(open(&cx, format, &text), "log_events"));
    }
}

#[test]
fn only_a_rewind_takes_events_back() {
    let load = acp::TRAFFIC.lines().position(|line| line.contains("session/load")).unwrap() + 1;
    // Copilot CLI's line is the end of a command that outlived its call, whose result then changes. OpenCode's
    // are parts of a message that has events already.
    let rewinds =
        [vec![10], vec![codex::sample().lines().count()], vec![load], vec![], vec![], vec![20], vec![4, 9, 13], vec![]];
    for ((format, text), rewinds) in samples().into_iter().zip(rewinds) {
        assert_eq!(takes_back(format, &text), rewinds, "{format}");
    }
    for format in ["claude-code", "codex"] {
        for (name, text) in recordings(format).into_iter().filter(|(name, _)| name != "line-catalogue") {
            assert_eq!(takes_back(format, &text), [0; 0], "{name}");
        }
    }
}

#[test]
fn a_log_that_has_only_just_begun_is_recognised() {
    let begun = [("claude-code", r#"{"type":"api-request-route","provider":"x"}"#.to_owned())];
    for (format, text) in samples().into_iter().chain(begun) {
        let info = open_file(&Context::default(), text.lines().next().unwrap()).call("log_info", "").json();
        assert_eq!([&info["format"], &info["warnings"]], [&json!(format), &json!([])]);
    }
}

#[test]
fn reading_survives_a_swap_at_every_byte() {
    for (format, text) in samples() {
        let mut cx = Context::default();
        let id = open(&cx, format, "").id;
        for byte in text.bytes() {
            cx.handle(id).call_bytes("log_append", &[byte]).bytes();
            cx = cx.swapped_into(Context::default());
        }
        assert_eq!(everything(cx.handle(id)), everything(open(&cx, format, &text)));
    }
}

#[test]
fn a_file_is_recognised_and_no_line_of_a_recording_is_unknown() {
    for (format, text) in samples_and_recordings() {
        let cx = Context::default();
        let log = open_file(&cx, &text);
        assert_eq!(everything(log), everything(open(&cx, format, &text)));
        assert!(!warnings(log).to_string().contains("unknown"), "{}", warnings(log));
    }
}

#[test]
fn a_followed_file_equals_one_opened_afterwards() {
    for (format, text) in samples() {
        let (cx, file) = (Context::default(), tempfile::NamedTempFile::new().unwrap());
        let log = cx.open("log_open", json!({ "path": file.path() }));
        for piece in text.as_bytes().chunks(61) {
            std::io::Write::write_all(&mut file.as_file(), piece).unwrap();
            log.call("log_refresh", "").bytes();
        }
        assert_eq!(everything(log), everything(open(&cx, format, &text)));
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    for (_, text) in samples() {
        let cx = Context::default();
        let variants = [
            format!("\u{FEFF}{text}").into_bytes(),
            text.replace('\n', "\r\n").into(),
            text.replace('\n', " \n\n\t").into(),
            text.trim_end().into(),
            zstd::encode_all(text.as_bytes(), 0).unwrap(),
        ];
        for variant in variants {
            assert_eq!(everything(open_file(&cx, variant)), everything(open_file(&cx, &text)));
        }
    }
}

#[test]
fn a_file_in_another_encoding_or_format_is_refused_with_the_cause() {
    let utf16: Vec<_> = codex::sample().encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mcp = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}"#;
    let cases = [
        (utf16, json!("codex"), "save it as UTF-8"),
        (
            mcp.into(),
            Value::Null,
            "not a log of a known format (dsh, qwen-code, copilot, opencode, claude-code, codex, acp, pi, gemini-cli, wire, thread)",
        ),
        (codex::sample().into(), json!("acp"), "this log has the format codex, not acp"),
    ];
    for (bytes, format, cause) in cases {
        let (cx, file) = (Context::default(), tempfile::NamedTempFile::new().unwrap());
        fs::write(&file, bytes).unwrap();
        let failure = cx.try_open("log_open", json!({ "path": file.path(), "format": format })).1.failure(BAD_INPUT);
        assert!(failure.message.contains(cause), "{}", failure.message);
    }
}

#[test]
fn unknown_and_damaged_lines_are_only_warnings() {
    for (format, text) in samples() {
        let cx = Context::default();
        let unknown = match format {
            "opencode" => "{\"table\":\"new\",\"id\":\"new\"}\n",
            _ => "{\"type\":\"new\",\"method\":\"new\"}\n",
        };
        let log = open(&cx, format, &format!("[]\n{unknown}{text}{unknown}"));
        assert_eq!(list(log, "log_events"), list(open(&cx, format, &text), "log_events"));
        let expected =
            ["line 1: skipped: `record` must be an object, not an array", "skipped 2 lines of unknown type `new`"];
        assert_eq!(warnings(log), json!(expected));
    }
}

#[test]
fn whole_records_are_saved_from_a_line_that_a_crash_damaged() {
    for ((format, text), torn) in
        samples().into_iter().zip([r#"{"parentUuid":"a"#, r#"{"timestamp":"20"#, r#"{"jsonrpc":"2."#])
    {
        let cx = Context::default();
        // Each record starts as its host writes it.
        let opener = torn.split(':').next().unwrap();
        let records = || text.lines().map(|line| format!("{opener}:null,{}", &line[1..]));
        let glued = records().collect::<Vec<_>>().join("\0\0") + "\n";
        let after_torn = records().map(|record| format!("{torn}{record}\n")).collect();
        for damaged in [glued, after_torn] {
            let log = open(&cx, format, &damaged);
            assert_eq!(conversation(log), conversation(open(&cx, format, &text)));
            assert!(warnings(log)[0].as_str().unwrap().starts_with("line 1: read only its whole records: not JSON"));
        }
    }
}

#[test]
fn the_child_of_any_log_opens_as_a_dsh_log() {
    for (format, text) in samples_and_recordings() {
        let cx = Context::default();
        let parent = open(&cx, format, &text);
        let child = open_file(&cx, parent.call("log_child", "").bytes());
        let info = child.call("log_info", "").json();
        assert_eq!(
            [&info["format"], &info["header"]["version"], &info["warnings"]],
            [&json!("dsh"), &json!(0), &json!([])]
        );
        assert_eq!(info["header"]["parentSession"], parent.call("log_info", "").json()["header"]["id"]);
        let keep = parent.call("log_fork", "").json()["keep"].take();
        assert_eq!(child.call("log_messages", "").text(), parent.call("log_messages", json!({ "at": keep })).text());
    }
}

#[test]
fn a_note_of_a_change_to_the_tools_is_not_sent_as_words() {
    let content = json!([{ "type": "tool-addition", "toolName": "ping" }, { "type": "text", "text": "Use it." }]);
    let data = json!({ "message": { "id": "d", "role": "developer", "content": content } });
    let note = json!({ "type": "developer/message", "seq": 0, "time": 1, "data": data, "surfaceOp": "append" });
    let question = json!({ "provider": "openai", "question": "?", "base": { "model": "m" } });
    let asked = open(&Context::default(), "dsh", &jsonl(&[note])).call("log_side_request", question).text();
    assert!(asked.contains("Use it.") && !asked.contains("tool-addition"), "{asked}");
}

#[test]
fn a_header_with_no_time_leaves_the_format_to_the_next_line() {
    let header = json!({ "type": "session", "version": 3, "id": "s" });
    let entry =
        json!({ "type": "message", "id": "1", "parentId": null, "message": { "role": "user", "content": "Hi" } });
    let event = json!({ "type": "turn/start", "seq": 0, "time": 1, "data": { "turn": 1 } });
    for (next, format) in [(entry, "pi"), (event, "dsh")] {
        let info = open_file(&Context::default(), jsonl(&[header.clone(), next])).call("log_info", "").json();
        assert_eq!([&info["format"], &info["header"]["id"]], [format, "s"]);
    }
}
