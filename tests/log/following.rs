//! Files that are still being written.

use std::io::Write;

use sidelog_abi::{BAD_INPUT, INVALID_ARGUMENT, IO};

use super::*;

impl File {
    fn append(&self, bytes: impl AsRef<[u8]>) {
        fs::File::options().append(true).open(&self.path).unwrap().write_all(bytes.as_ref()).unwrap();
    }
}

#[test]
fn following_a_growing_file_equals_reading_it_once() {
    let plain = sample();
    let frames: Vec<_> = plain.split_inclusive('\n').flat_map(compress).collect();
    for bytes in [plain.as_bytes(), &frames] {
        let (file, mut cx) = (File::new(""), Context::default());
        let (id, mut events) = (cx.open("log_open", file.options()).id, json!(0));
        for piece in bytes.chunks(37) {
            file.append(piece);
            cx = cx.swapped_into(Context::default());
            let growth = cx.handle(id).call("log_refresh", "").json();
            assert_eq!(growth["kept"], events);
            events = growth["events"].clone();
        }
        for name in ["log_events", "log_info"] {
            assert!(cx.handle(id).call(name, "").text() == ask(&plain, name).text());
        }
    }
}

#[test]
fn one_long_frame_is_followed_with_or_without_swaps() {
    let plain = sample();
    let mut encoder = zstd::Encoder::new(Vec::new(), 3).unwrap();
    plain
        .split_inclusive('\n')
        .for_each(|line| encoder.write_all(line.as_bytes()).and_then(|()| encoder.flush()).unwrap());
    let bytes = [encoder.finish().unwrap(), compress("\n")].concat();
    for swap_every in [5, usize::MAX] {
        let (file, mut cx) = (File::new(""), Context::default());
        let id = cx.open("log_open", file.options()).id;
        for (nth, piece) in bytes.chunks(37).enumerate() {
            file.append(piece);
            if (nth + 1) % swap_every == 0 {
                cx = cx.swapped_into(Context::default());
            }
            (0..2).for_each(|_| drop(cx.handle(id).call("log_refresh", "").bytes().to_vec()));
            assert_eq!(
                cx.handle(id).call("log_info", "").json(),
                ask(fs::read(&file.path).unwrap(), "log_info").json()
            );
        }
        assert!(cx.handle(id).call("log_events", "").text() == ask(&plain, "log_events").text());
    }
}

#[test]
fn a_file_that_was_cut_or_replaced_is_read_again() {
    let first = line(0, "turn/start") + &line(1, "turn/end") + &line(2, "turn/start");
    let (file, cx) = (File::new(first.clone() + &line(3, "a")), Context::default());
    let log = cx.open("log_open", file.options());
    fs::write(&file.path, first + &line(3, "b") + &line(4, "c")).unwrap();
    assert_eq!(log.call("log_refresh", "").json(), json!({"events": 5, "kept": 2}));
    fs::write(&file.path, line(0, "other")).unwrap();
    assert_eq!(log.call("log_refresh", "").json(), json!({"events": 1, "kept": 0}));
}

#[test]
fn a_refresh_that_fails_changes_nothing() {
    let (file, cx) = (File::new(line(0, "turn/start")), Context::default());
    let log = cx.open("log_open", file.options());
    let before = cx.export();
    file.append(line(1, "a") + "{oops\n" + &line(3, "turn/end"));
    assert_eq!(log.call("log_refresh", "").failure(BAD_INPUT).line, Some(3));
    fs::remove_file(&file.path).unwrap();
    log.call("log_refresh", "").failure(IO);
    assert!(cx.export().bytes() == before.bytes());
}

#[test]
fn a_refused_first_read_of_an_empty_file_keeps_not_even_its_header() {
    let (file, cx) = (File::new(""), Context::default());
    let log = cx.open("log_open", json!({"path": file.path, "format": "dsh"}));
    file.append(r#"{"type":"session","version":0}"#.to_owned() + "\n{oops\n" + &line(1, "turn/end"));
    log.call("log_refresh", "").failure(BAD_INPUT);
    assert_eq!(log.call("log_info", "").json()["header"], Value::Null);
}

#[test]
fn only_a_log_with_a_file_can_be_refreshed() {
    let message = Context::default().open("log_open", "").call("log_refresh", "").failure(INVALID_ARGUMENT).message;
    assert!(message.contains("feed it with log_append"), "{message}");
}

#[test]
fn a_gzipped_or_utf16_file_is_followed_through_swaps() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for encode in [gzip, utf16] as [fn(&str) -> Vec<u8>; 2] {
        let (file, mut cx) = (File::new(encode(&format!("\u{FEFF}{}", line(0, "a")))), Context::default());
        let id = cx.open("log_open", file.options()).id;
        for (more, growth) in [(encode(&line(1, "b")), (2, 1)), (Vec::new(), (2, 2)), (encode(&line(2, "c")), (3, 2))] {
            file.append(more);
            cx = cx.swapped_into(Context::default());
            assert_eq!(cx.handle(id).call("log_refresh", "").json(), json!({"events": growth.0, "kept": growth.1}));
        }
    }
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish()).unwrap()
}

#[test]
fn nothing_is_recorded_in_a_file_that_plain_lines_would_spoil() {
    let header = "{\"type\":\"wire\",\"version\":1,\"time\":0}\n";
    let utf16 = format!("\u{FEFF}{header}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [gzip(header), compress(header), utf16] {
        let (file, cx) = (File::new(&bytes), Context::default());
        let request = json!({"provider": "openai", "request": {"messages": [{"role": "user", "content": "Hi"}]}});
        let failure = cx.open("log_open", file.options()).call("wire_request", request).failure(IO);
        assert!(failure.message.contains("not plain UTF-8") && fs::read(&file.path).unwrap() == bytes);
    }
}

/// Opens `first` in a home of its own, lets `change` do what the agent does there, and gives the events after a refresh.
fn followed_after(first: &str, line: Value, change: impl FnOnce(&dyn Fn(&str) -> PathBuf)) -> String {
    let (home, cx) = (TempDir::new().unwrap(), Context::default());
    let at = |name: &str| {
        let path = home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    };
    fs::write(at(first), format!("{line}\n")).unwrap();
    let log = cx.open("log_open", json!({ "path": at(first) }));
    change(&at);
    log.call("log_refresh", "").bytes();
    log.call("log_events", "").text()
}

#[test]
fn a_session_is_followed_into_a_worktrees_folder() {
    let prompt = |text| json!({"type": "user", "uuid": text, "parentUuid": null, "message": {"content": text}});
    let events = followed_after("projects/-shop/a.jsonl", prompt("Before"), |at| {
        fs::remove_file(at("projects/-shop/a.jsonl")).unwrap();
        fs::write(at("projects/-shop-tree/a.jsonl"), format!("{}\n", prompt("After"))).unwrap();
    });
    assert!(events.contains("After"), "{events}");
}

#[test]
fn a_thread_is_followed_into_its_next_file_its_compressed_one_and_the_archive() {
    const FIRST: &str = "sessions/2026/01/02/rollout-2026-01-02T10-00-00-a.jsonl";
    let prompt =
        |text| json!({"type": "response_item", "payload": {"type": "message", "role": "user", "content": text}});
    let cases = [
        ("sessions/2999/01/01/rollout-2999-01-01T00-00-00-a_b.jsonl", false, true),
        ("sessions/2999/01/01/rollout-2999-01-01T00-00-00-other_b.jsonl", false, false),
        ("sessions/2026/01/02/rollout-2026-01-02T10-00-00-a.jsonl.zst", true, true),
        ("archived_sessions/rollout-2026-01-02T10-00-00-a.jsonl", true, true),
    ];
    for (next, removes_first, is_followed) in cases {
        let events = followed_after(FIRST, prompt("Before"), |at| {
            let text = format!("{}\n", prompt("After"));
            fs::write(at(next), if next.ends_with(".zst") { compress(text) } else { text.into() }).unwrap();
            if removes_first {
                fs::remove_file(at(FIRST)).unwrap();
            }
        });
        assert_eq!(events.contains("After"), is_followed, "{next}");
    }
}
