//! Damaged, foreign and oversized files.

use sidelog_abi::{BAD_INPUT, IO, TOO_LARGE, UNSUPPORTED};

use super::*;

#[test]
fn a_torn_tail_is_dropped_with_a_warning() {
    let info = ask(line(0, "a") + &line(1, "b")[..20], "log_info").json();
    assert_eq!(info["events"], 1);
    assert_eq!(info["warnings"], json!(["line 2: the last line is torn or still being written, and is left out"]));
}

#[test]
fn damage_in_the_last_turn_ends_the_log_before_it() {
    let info = ask(line(0, "turn/start") + "{oops\n" + &line(1, "b"), "log_info").json();
    assert_eq!(info["events"], 1);
    assert!(info["warnings"][0].as_str().unwrap().contains("line 2: not JSON"), "{info}");
}

#[test]
fn damage_before_a_finished_turn_is_refused_by_line() {
    let row =
        r#"{"type":"text-chunks","seq0":1,"time0":0,"data":{"turn":1,"step":1,"index":0,"dt":[],"texts":["a","b"]}}"#;
    let range = r#"{"type":"x","seq":1,"time":0,"data":{},"sourceEventSeqs":[[0,9007199254740990]]}"#;
    let faults: [(&[u8], &str); 6] = [
        (b"{oops", "not JSON"),
        (b"{\"type\":\"\xff\"}", "not UTF-8"),
        (b"[1]", "must be an object"),
        (br#"{"type":"x","seq":2}"#, "seq 2 follows seq 0; the log has a gap"),
        (row.as_bytes(), "bad packed row"),
        (range.as_bytes(), "cites 9007199254740991 events"),
    ];
    for (damaged, cause) in faults {
        let bytes = [line(0, "turn/start").as_bytes(), damaged, b"\n", line(2, "turn/end").as_bytes()].concat();
        let failure = try_open(bytes).failure(BAD_INPUT);
        assert!(failure.message.starts_with("line 2: ") && failure.message.contains(cause), "{failure:?}");
        assert!(failure.line == Some(2) && failure.path.is_some(), "{failure:?}");
    }
}

#[test]
fn a_file_that_is_no_log_says_what_it_is_and_what_would_do() {
    let utf16: Vec<_> = sample().encode_utf16().flat_map(u16::to_le_bytes).collect();
    let old_mac = sample().replace('\n', "\r");
    for (bytes, cause) in [
        (&utf16[..], "save it as UTF-8"),
        (old_mac.as_bytes(), "end in CR alone"),
        (b"hello", "not JSON"),
        (b"[\n]\n", "a JSON array"),
        (b"{\"a\":1}", "not a record"),
    ] {
        let message = try_open(bytes).failure(BAD_INPUT).message;
        assert!(message.contains("not a log of a known format (dsh") && message.contains(cause), "{message}");
    }
}

#[test]
fn a_missing_file_or_a_folder_is_an_io_error_with_its_path() {
    let (cx, folder) = (Context::default(), TempDir::new().unwrap());
    for path in [folder.path().join("missing"), folder.path().into()] {
        let (log, reply) = cx.try_open("log_open", json!({"path": path}));
        assert_eq!((log.id, reply.failure(IO).path.as_deref()), (0, path.to_str()));
    }
}

#[test]
fn a_newer_format_is_unsupported() {
    let message = try_open(r#"{"type":"session","version":5}"#).failure(UNSUPPORTED).message;
    assert_eq!(message, "line 1: the log has format version 5; this release reads 0 to 4");
    let message = Context::default().try_open("log_open", json!({"format": "csv"})).1.failure(UNSUPPORTED).message;
    assert!(message.starts_with("no log format is called `csv`; there are dsh"), "{message}");
}

#[test]
fn a_bad_checksum_is_refused() {
    let mut bytes = compress(sample());
    *bytes.last_mut().unwrap() ^= 1;
    assert!(try_open(bytes).failure(BAD_INPUT).message.contains("damaged Zstandard frame"));
}

#[test]
fn a_decompression_bomb_is_refused() {
    let bomb = compress(vec![b'\n'; 64 << 20]).repeat(1000);
    let message = try_open(bomb).failure(TOO_LARGE).message;
    assert_eq!(message, "the file decompresses past the limit of 1073741824 bytes (`maxBytes`)");
}

#[test]
fn a_row_that_expands_past_the_limit_is_refused() {
    let data =
        json!({"turn": 1, "step": 1, "index": 0, "id": "c".repeat(1000), "dt": vec![0; 999], "args": vec![""; 1000]});
    let file = File::new(json!({"type": "tool-call-chunks", "seq0": 0, "time0": 0, "data": data}).to_string());
    let cx = Context::new(json!({"maxBytes": 100_000}), |_, _| {});
    assert!(cx.try_open("log_open", file.options()).1.failure(TOO_LARGE).message.contains("expand past the limit"));
}

#[test]
fn appending_reports_damage_once_a_turn_ends_after_it_and_keeps_the_sound_part() {
    let cx = Context::default();
    let log = cx.open("log_open", "");
    assert_eq!(log.call("log_append", line(0, "turn/start") + "{oops\n").json(), json!({"events": 1, "kept": 0}));
    assert_eq!(log.call("log_append", line(2, "turn/end")).failure(BAD_INPUT).line, Some(2));
    assert_eq!(log.call("log_info", "").json()["events"], 1);
}
