//! Wherever a log is cut, its seed is sound, and the handle forks it as the pure function does.

use std::fs;

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sidelog_testkit::{Context, Handle, assert_sound_seed, corpus, pure, root, seeded};

/// Returns the number of cuts.
fn check_every_cut(log: Handle<'_>, name: &str) -> usize {
    let all = log.call("log_events", "").text();
    let texts: Vec<_> = serde_json::from_str::<Vec<&RawValue>>(&all).unwrap().iter().map(|raw| raw.get()).collect();
    let events: Vec<Value> = serde_json::from_str(&all).unwrap();
    for at in 0..=events.len() {
        let (place, fork) = (format!("{name} at {at}"), log.call("log_fork", json!({"at": at})).text());
        let fork: std::collections::BTreeMap<&str, &RawValue> = serde_json::from_str(&fork).unwrap();
        let keep: usize = fork["keep"].get().parse().unwrap();
        let append: Vec<Value> = serde_json::from_str(fork["append"].get()).unwrap();
        assert_sound_seed(events[..keep].iter().chain(&append), &place);

        let append: Vec<&RawValue> = serde_json::from_str(fork["append"].get()).unwrap();
        let seed: Vec<_> = texts[..keep].iter().copied().chain(append.iter().map(|raw| raw.get())).collect();
        let inherited = pure("build_inheritance", format!(r#"{{"events":[{}]}}"#, texts[..at].join(","))).text();
        assert!(inherited == format!(r#"{{"seed":[{}],"snapshot":{}}}"#, seed.join(","), fork["snapshot"]), "{place}");
    }
    events.len() + 1
}

#[test]
fn every_cut_of_every_recorded_log_gives_a_sound_seed() {
    let Some(folder) = corpus("dsh") else { return };
    let manifest: Vec<Value> = serde_json::from_slice(&fs::read(folder.join("manifest.json")).unwrap()).unwrap();
    let cx = Context::default();
    let names = manifest.iter().map(|entry| entry["file"].as_str().unwrap());
    let cuts: usize =
        names.map(|name| check_every_cut(cx.open("log_open", json!({"path": folder.join(name)})), name)).sum();
    assert!(cuts > 10_000, "only {cuts} cuts");
}

#[test]
fn every_cut_of_the_sample_gives_a_sound_seed() {
    let cx = Context::default();
    check_every_cut(cx.open("log_open", json!({"path": root().join("examples/sample.jsonl")})), "the sample");
}

#[derive(Debug, Clone)]
struct Step {
    deltas: Vec<String>,
    calls: usize,
    parallel: bool,
    /// The inbox queue that a message joins while the step runs.
    queues: Option<&'static str>,
}

fn step() -> impl Strategy<Value = Step> {
    let queues = proptest::option::of(prop_oneof![Just("next-step"), Just("next-turn")]);
    (vec("\\PC{0,6}", 0..3), 0..3usize, any::<bool>(), queues).prop_map(|(deltas, calls, parallel, queues)| Step {
        deltas,
        calls,
        parallel,
        queues,
    })
}

fn lines_of(turns: &[Vec<Step>]) -> String {
    let mut events = Vec::new();
    let mut add =
        |kind: &str, data: Value| events.push(json!({"type": kind, "seq": events.len(), "time": 1, "data": data}));
    for (turn, steps) in (1..).zip(turns) {
        add("agent/inbox/spliced", json!({"target": "next-turn", "start": 0, "inserted": [{}]}));
        add("turn/start", json!({"turn": turn}));
        add("agent/inbox/spliced", json!({"target": "next-turn", "start": 0, "removedCount": 1, "inserted": []}));
        add("user/message", json!({"source": {"kind": "user"}, "content": [{"type": "text", "text": "go"}]}));
        for (step, Step { deltas, calls, parallel, queues }) in (1..).zip(steps) {
            add("step/start", json!({"turn": turn, "step": step}));
            for text in deltas {
                add(
                    "assistant/chunk",
                    json!({"turn": turn, "step": step, "chunk": {"type": "text-delta", "text": text}}),
                );
            }
            let ids: Vec<_> = (0..*calls).map(|call| format!("{turn}.{step}.{call}")).collect();
            let blocks: Vec<_> = ids.iter().map(|id| json!({"type": "tool-call", "id": id, "name": "t"})).collect();
            add("assistant/message", json!({"turn": turn, "step": step, "message": {"content": blocks}}));
            if let Some(target) = queues {
                add("agent/inbox/spliced", json!({"target": target, "start": 0, "inserted": [{}]}));
            }
            for batch in ids.chunks(if *parallel { 9 } else { 1 }) {
                batch.iter().for_each(|id| add("tool/call", json!({"callId": id, "name": "t"})));
                batch.iter().rev().for_each(|id| add("tool/result", json!({"message": {"source": {"callId": id}}})));
            }
            add("step/end", json!({"turn": turn, "step": step}));
        }
        add("turn/end", json!({"turn": turn, "reason": {"kind": "completed"}}));
    }
    events.iter().map(|event| format!("{event}\n")).collect()
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn every_cut_of_a_generated_log_gives_a_sound_seed(turns in vec(vec(step(), 0..4), 1..4)) {
        let cx = Context::default();
        let log = cx.open("log_open", "");
        log.call("log_append", lines_of(&turns)).bytes();
        check_every_cut(log, "a generated log");
    }
}
