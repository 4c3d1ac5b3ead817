//! Files as people save them, and files that are no log.

mod common;

use std::fs;
use std::io::Write;

use common::sidelog;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

const REQUEST: &str = r#"{"model":"m","messages":[{"role":"user","content":"café 😀"}]}"#;

fn sample() -> String {
    fs::read_to_string(sidelog_testkit::root().join("examples/sample.jsonl")).unwrap().replace("Fix it", "Fix 😀")
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

fn copies(text: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{FEFF}{}\r\n", text.replace('\n', "\r\n"));
    let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect::<Vec<_>>();
    let (start, rest) = text.as_bytes().split_at(20);
    let (little, big) = (utf16(u16::to_le_bytes), utf16(u16::to_be_bytes));
    vec![gzip(text.as_bytes()), [gzip(start), gzip(rest)].concat(), gzip(&little), little, big, marked.into()]
}

fn pretty(lines: &str) -> Vec<u8> {
    lines.lines().flat_map(|line| format!("{:#}\n", line.parse::<Value>().unwrap()).into_bytes()).collect()
}

#[test]
fn a_saved_log_or_request_reads_like_the_original() {
    let check = ["check", "-", "--provider", "openai", "--repair"];
    for (command, text) in [(&["show", "-"][..], sample()), (&check, REQUEST.into())] {
        for copy in copies(&text) {
            let run = sidelog(command, copy);
            assert_eq!((run.status, &*run.err), (0, ""));
            assert!(run.out == sidelog(command, &text).out && run.out.contains('😀'), "{run:?}");
        }
        assert_eq!(sidelog(command, "\n").err, "error: standard input is empty\n");
        let whole = gzip(text.as_bytes());
        let cut = sidelog(command, &whole[..whole.len() - 12]);
        assert!(cut.status == 1 && cut.err.contains("damaged gzip file"), "{cut:?}");
    }
}

#[test]
fn a_file_that_is_no_log_is_refused_with_the_cause_whatever_format_is_named() {
    let records = sample().lines().collect::<Vec<_>>().join(",\n");
    let cases: [(Vec<u8>, &str); 11] = [
        (pretty(&sample()), "pretty-printed"),
        (format!("[\n{records}\n]").into(), "a JSON array"),
        (REQUEST.into(), "the body of a request"),
        (pretty(REQUEST), "the body of a request"),
        ([b"SQLite format 3\0\x10\0\n", sample().as_bytes()].concat(), "SQLite database"),
        (b"\x89PNG\0\0\x01".into(), "binary"),
        (sample().encode_utf16().flat_map(u16::to_le_bytes).collect(), "no byte-order mark"),
        (format!("{}\n", json!({"type": "diary", "version": 1})).into(), "its type `diary` is unknown"),
        (Vec::new(), "is empty"),
        ("\u{FEFF}\r\n".into(), "is empty"),
        (gzip(b""), "is empty"),
    ];
    for (bytes, cause) in cases {
        for format in [&[][..], &["--format", "dsh"], &["--format", "claude-code"], &["--format", "codex"]] {
            let run = sidelog(&[&["show", "-"], format].concat(), &bytes);
            assert!(run.status == 1 && run.out.is_empty() && run.err.contains(cause), "{cause} {format:?}: {run:?}");
        }
    }
}

#[test]
fn a_log_that_has_only_just_begun_opens_but_one_with_nothing_readable_does_not() {
    let sample = sample();
    let header = sample.split_inclusive('\n').next().unwrap();
    for begun in [&header[..1], &header[..20], header, r#"{"type":"queue-operation","sessionId":"s"}"#] {
        let run = sidelog(&["show", "-"], begun);
        assert_eq!((run.status, &*run.out), (0, "No messages.\n"), "{run:?}");
    }
    let run = sidelog(&["show", "-"], format!("{header}{REQUEST}\n"));
    assert!(run.status == 1 && run.err.contains("nothing in it could be read"), "{run:?}");
}
