//! Coalescing, as a client experiences it.

use proptest::prelude::*;
use proptest::{collection, sample};
use serde_json::{Value, json};
use sidelog_testkit::{Context, pure, seeded};

fn log() -> impl Strategy<Value = Vec<Value>> {
    let event = (0..9_usize, "[a\"\n😀]{0,3}", sample::select(&["a", "b"][..])).prop_map(|(which, text, path)| {
        json!([
            { "t": "chunk", "text": text },
            { "t": "chunk", "text": text, "extra": path },
            { "t": "thinking", "text": text, "chars": text.len() },
            { "t": "thinking", "text": text, "chars": 0.5 },
            { "t": "tool-args", "name": "write", "path": path, "content": text },
            { "t": "tool-args", "name": path, "path": "a", "content": text },
            { "t": "tool-output", "name": "run", "line": text },
            { "t": "reply-reset" },
            { "t": "ping" },
        ])[which]
            .take()
    });
    collection::vec(event, 0..30).prop_map(|mut events| {
        for (event, seq) in events.iter_mut().zip(1..) {
            (event["seq"], event["at"]) = (seq.into(), (seq * 10).into());
        }
        events
    })
}

/// The rows that a client draws for `events`, and the last `seq` that it saw.
fn client(events: &[Value]) -> (Vec<Value>, Option<Value>) {
    let (mut rows, mut last_seq) = (Vec::<Value>::new(), None);
    for mut event in events.iter().cloned() {
        last_seq = event.as_object_mut().unwrap().remove("seq");
        let same = |row: &&mut Value| ["t", "name", "path"].iter().all(|key| row[key] == event[key]);
        match (event["t"].as_str().unwrap(), rows.last_mut().filter(same)) {
            ("chunk" | "thinking", Some(row)) => {
                row["text"] = [&row["text"], &event["text"]].map(|text| text.as_str().unwrap()).concat().into();
                if let Some(chars) = event.get("chars") {
                    row["chars"] = chars.clone();
                }
            }
            ("tool-args", Some(row)) => row["content"] = event["content"].take(),
            ("ping", _) => {}
            (t, _) => {
                rows.pop_if(|row| t == "reply-reset" && row["t"] == "chunk");
                rows.push(event);
            }
        }
    }
    (rows, last_seq)
}

fn coalesce(events: &[Value]) -> Vec<Value> {
    serde_json::from_slice(pure("coalesce", json!({ "events": events })).bytes()).unwrap()
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn a_client_ends_in_the_same_state_from_any_resume_point(log in log()) {
        let cx = Context::default();
        let bus = cx.open("bus_open", crate::NO_EPOCH);
        for event in &log {
            bus.call("bus_emit", event).bytes();
        }
        for after in 0..=log.len() {
            let backlog = bus.call("bus_resume", json!({ "after": after })).json();
            let received = [&log[..after], backlog["events"].as_array().unwrap()].concat();
            prop_assert_eq!(client(&received), client(&log));
        }
    }

    #[test]
    fn a_backlog_that_is_cut_off_resumes_from_its_last_id(log in log()) {
        let backlog = coalesce(&log);
        for (at, event) in backlog.iter().enumerate() {
            let rest = coalesce(&log[event["seq"].as_u64().unwrap() as usize..]);
            prop_assert_eq!(&rest[..], &backlog[at + 1..]);
        }
    }

    #[test]
    fn coalescing_in_parts_equals_coalescing_at_once(log in log(), cut: sample::Index) {
        let (head, tail) = log.split_at(cut.index(log.len() + 1));
        prop_assert_eq!(coalesce(&[coalesce(head), coalesce(tail)].concat()), coalesce(&log));
    }
}
