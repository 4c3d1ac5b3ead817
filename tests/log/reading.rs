//! Sound logs, in every form that they are stored in.

use proptest::prelude::*;
use sidelog_abi::{BAD_INPUT, INVALID_ARGUMENT};
use sidelog_testkit::{corpus, seeded};

use super::*;

#[test]
fn recorded_logs_give_the_hosts_own_counts_and_messages() {
    let Some(folder) = corpus("dsh") else { return };
    let manifest: Vec<Value> = serde_json::from_slice(&fs::read(folder.join("manifest.json")).unwrap()).unwrap();
    let cx = Context::default();
    for entry in manifest {
        let name = entry["file"].as_str().unwrap();
        let log = cx.open("log_open", json!({"path": folder.join(name)}));
        let (info, events) = (log.call("log_info", "").json(), log.call("log_events", "").json());
        assert_eq!((&info["events"], &info["header"]["version"]), (&entry["events"], &entry["version"]), "{name}");
        assert_eq!(info["warnings"] != json!([]), entry["torn"] == true, "{name}: {}", info["warnings"]);
        let messages = log.call("log_messages", "").json();
        if let Some(seqs) = entry["messageSeqs"].as_array() {
            let data = seqs.iter().map(|seq| &events[seq.as_u64().unwrap() as usize]["data"]);
            let expected: Value = data.map(|data| data.get("message").unwrap_or(data).clone()).collect();
            assert_eq!(messages, expected, "{name}");
        }
        assert!(messages.as_array().unwrap().iter().all(|it| it["id"].is_string() && it["role"].is_string()), "{name}");
    }
}

#[test]
fn a_file_as_people_save_it_reads_as_the_clean_one() {
    let clean = sample();
    let (header, body) = clean.split_at(clean.find('\n').unwrap() + 1);
    let saved: [(&str, Vec<u8>); 7] = [
        ("a byte-order mark", format!("\u{FEFF}{clean}").into()),
        ("CRLF", clean.replace('\n', "\r\n").into()),
        ("blank lines", format!("\n{}", clean.replace('\n', "\n \n")).into()),
        ("no header", body.into()),
        ("no last LF", clean.trim_end().into()),
        ("one frame", compress(&clean)),
        ("a frame a line", header.split_inclusive('\n').chain(body.split_inclusive('\n')).flat_map(compress).collect()),
    ];
    let expected = ask(&clean, "log_events").text();
    for (how, bytes) in saved {
        assert!(ask(&bytes, "log_events").text() == expected, "{how}");
        assert_eq!(ask(&bytes, "log_info").json()["warnings"], json!([]), "{how}");
    }
}

#[test]
fn packed_rows_and_seq_ranges_expand() {
    let row = r#"{"type":"tool-call-chunks","seq0":0,"time0":10,"data":{"turn":1,"step":2,"index":0,"dt":[5,-1],"id":"c","args":["a","b","c"]}}"#;
    let citing = r#"{"type":"x","seq":3,"time":0,"data":{},"sourceEventSeqs":[[0,1],2]}"#;
    let events = ask(format!("{row}\n{citing}\n"), "log_events").json();
    let chunk = json!({"type": "tool-call-delta", "index": 0, "id": "c", "argumentsDelta": "c"});
    let data = json!({"turn": 1, "step": 2, "chunk": chunk});
    assert_eq!(events[2], json!({"type": "assistant/chunk", "seq": 2, "time": 14, "data": data}));
    assert_eq!(events[3]["sourceEventSeqs"], json!([0, 1, 2]));
}

#[test]
fn unknown_events_pass_through_byte_for_byte() {
    let event = r#"{"type":"acme/x","seq":0,"time":1,"data":{"z":"\ud83d","a":123456789012345678901234567890}}"#;
    assert_eq!(ask(event, "log_events").text(), format!("[{event}]"));
}

#[test]
fn early_shapes_are_upgraded() {
    let early = [
        json!({"type": "session", "version": 0, "id": "s"}),
        json!({"type": "turn/start", "seq": 0, "time": 0, "data": {"turn": 1, "trigger": {}}}),
        json!({"type": "steering/message", "seq": 1, "time": 0, "data": {"turn": 1, "content": [], "source": {}}}),
        json!({"type": "turn/end", "seq": 2, "time": 0, "data": {"turn": 1, "reason": {"kind": "disposed"}}}),
    ];
    let events = ask(early.map(|line| format!("{line}\n")).concat(), "log_events").json();
    assert_eq!(events[0]["data"], json!({"turn": 1}));
    assert_eq!(events[1]["type"], "user/message");
    assert_eq!(events[1]["data"], json!({"id": "legacy-message:s:1", "role": "user", "content": [], "source": {}}));
    assert_eq!(events[2]["data"]["reason"], json!({"kind": "aborted", "reason": {"kind": "disposed"}}));
}

#[test]
fn a_replacement_takes_the_place_of_its_span() {
    let message = |seq: usize, op: Value| {
        format!("{}\n", json!({"type": "user/message", "seq": seq, "time": 0, "data": {"id": seq}, "surfaceOp": op}))
    };
    let replace = |start: usize, end: usize| json!({"op": "replace", "startSeq": start, "endSeq": end});
    let log = (0..4).map(|seq| message(seq, json!("append"))).collect::<String>() + &message(4, replace(0, 1));
    // A span goes by place in the list, so it may start at a higher seq than it ends.
    assert_eq!(ask(log.clone() + &message(5, replace(4, 2)), "log_messages").json(), json!([{"id": 5}, {"id": 3}]));
    let failure = ask(log + &message(5, replace(0, 2)), "log_messages").failure(BAD_INPUT);
    assert_eq!(failure.message, "event 5 replaces a span that the model does not see");
}

#[test]
fn a_range_of_events_is_clamped_but_a_fork_past_the_end_is_refused() {
    let cx = Context::default();
    let log = cx.open("log_open", "");
    log.call("log_append", line(0, "a") + &line(1, "b") + &line(2, "c")).bytes();
    let count = |range: Value| log.call("log_events", range).json().as_array().unwrap().len();
    assert_eq!([json!({"from": 1, "to": 2}), json!({"from": 1, "to": 9}), json!({"from": 9})].map(count), [1, 2, 0]);
    let failure = log.call("log_fork", json!({"at": 4})).failure(INVALID_ARGUMENT);
    assert_eq!(failure.message, "`at` is 4, but the log has only 3 events");
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn appending_gives_the_same_log_wherever_the_bytes_are_cut_or_the_library_is_swapped(
        sizes in proptest::collection::vec(1..2000usize, 1..12),
    ) {
        let bytes = format!("\u{FEFF}{}", sample().replace("the", &"😀".repeat(40)));
        let read = |sizes: &[usize]| {
            let (mut cx, mut rest) = (Context::default(), bytes.as_bytes());
            let id = cx.open("log_open", "").id;
            for size in sizes.iter().copied().chain([usize::MAX]) {
                let piece = rest.split_off(..size.min(rest.len())).unwrap();
                cx.handle(id).call_bytes("log_append", piece).bytes();
                cx = cx.swapped_into(Context::default());
            }
            ["log_info", "log_events", "log_fork"].map(|name| cx.handle(id).call(name, "").text())
        };
        prop_assert!(read(&sizes) == read(&[]));
    }
}
