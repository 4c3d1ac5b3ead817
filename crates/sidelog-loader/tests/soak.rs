//! Swapping over and over while threads use every kind of handle. `SIDELOG_SWAPS=1000` makes it a soak.
//!
//! It is alone in its process, so that the memory and the descriptors that it counts are its own.

mod common;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::{env, fs, thread};

use common::*;
use serde::Deserialize;
use serde_json::{Value, json};
use sidelog_loader::{Bus, Options, Plugin, Reply, Result, Subscription};
use sidelog_testkit::{library_path, own_logs};

fn value(reply: Result<Reply>) -> Value {
    reply.unwrap().parse().unwrap()
}

/// Counts up to the last seq for as long as each event is the next one.
fn count_in_order(bus: &Bus) -> (Subscription, Arc<AtomicU64>) {
    let seen = Arc::new(AtomicU64::new(0));
    let counter = seen.clone();
    let subscription = bus.subscribe(move |event| {
        let seq = event_in(event)["seq"].as_u64().unwrap();
        if counter.compare_exchange(seq - 1, seq, SeqCst, SeqCst).is_err() {
            counter.store(u64::MAX, SeqCst);
        }
    });
    (subscription.unwrap(), seen)
}

/// One short conversation, through handles whose state is half-finished between any two calls.
fn converse(plugin: &Plugin, bus: &Bus, history: &Value) {
    let (log, display) = (plugin.open_log(()).unwrap(), plugin.open_display(()).unwrap());
    let (live, store) = (plugin.open_live(()).unwrap(), plugin.open_history(history).unwrap());
    live.push(json!({"sessionId": "s", "frame": {"type": "start", "attemptId": "a", "turn": 1, "step": 1}})).unwrap();
    for seq in 0..8 {
        let line = format!("{}\n", json!({"type": "x", "seq": seq, "time": 0, "data": "😀😀😀😀"}));
        line.as_bytes().chunks(11).for_each(|piece| drop(log.append(piece).unwrap()));
        let half = ["\\ud83d", "\\ude00"][seq % 2];
        display.apply(format!(r#"{{"kind":"message","offset":{seq},"role":"assistant","text":"{half}"}}"#)).unwrap();
        let frame = json!({"type": "chunk", "attemptId": "a", "index": seq, "time": 0, "chunk": {"type": "usage"}});
        live.push(json!({"sessionId": "s", "frame": frame})).unwrap();
        store.append(json!({"sessionId": "s", "record": "user", "opts": {"text": "hi"}})).unwrap();
        bus.emit(json!({"t": "chunk", "text": "x"})).unwrap();
    }
    let session = json!({"sessionId": "s"});
    assert_eq!(value(log.info())["events"], 8);
    assert_eq!(value(display.blocks())[0]["text"], "😀😀😀😀");
    assert_eq!(value(live.chunks(&session)).as_array().unwrap().len(), 8);
    assert_eq!(value(store.get(&session))["events"].as_array().unwrap().len(), 8);
    store.clear(&session).unwrap();
}

/// Feeds a log in pieces that end in mid-line, follows it with every view and a stream, and returns all its answers.
/// They stay text, because some hold half a surrogate pair.
fn follow(plugin: &Plugin, (format, text): &(String, String)) -> Vec<String> {
    let (log, views) = (plugin.open_log(json!({"format": format})).unwrap(), plugin.capabilities().unwrap().views);
    let (mut answers, mut places, mut place_in_stream) = (Vec::new(), vec![json!(0); views.len()], Value::Null);
    for piece in text.as_bytes().chunks(text.len() / 5) {
        answers.push(log.append(piece).unwrap());
        for (view, place) in views.iter().zip(&mut places) {
            answers.push(log.view(json!({"as": view, "from": place})).unwrap());
            *place = next_in(answers.last().unwrap());
        }
        answers.push(log.sse(json!({"as": "web", "from": place_in_stream})).unwrap());
        place_in_stream = next_in(answers.last().unwrap());
    }
    let question = json!({"provider": "openai", "question": "Why?", "base": {"model": "m"}});
    answers.extend([log.info(), log.events(()), log.side_request(question)].map(Result::unwrap));
    answers.iter().map(|answer| str::from_utf8(answer.as_bytes()).unwrap().into()).collect()
}

fn next_in(answer: &Reply) -> Value {
    #[derive(Deserialize)]
    struct Followed {
        next: Value,
    }
    answer.parse::<Followed>().unwrap().next
}

/// Records a reply that arrives in pieces, some ending in mid-character, and then a result for its call.
fn record(plugin: &Plugin, options: Value) {
    let log = plugin.open_log(options).unwrap();
    let request = json!({"model": "m", "stream": true, "messages": [{"role": "user", "content": "Go."}]});
    let exchange = value(log.wire_request(json!({"provider": "openai", "request": request})))["exchange"].take();
    let call = json!({"index": 0, "id": "c", "type": "function", "function": {"name": "run", "arguments": "{}"}});
    let choice =
        json!({"index": 0, "delta": {"content": "😀😀😀😀", "tool_calls": [call]}, "finish_reason": "tool_calls"});
    for piece in format!("data: {}\n\n", json!({"choices": [choice]})).as_bytes().chunks(13) {
        log.wire_reply([format!("{}\n", json!({"exchange": exchange})).as_bytes(), piece].concat()).unwrap();
    }
    log.wire_reply(format!("{}\n", json!({"exchange": exchange, "end": true}))).unwrap();
    log.wire_result(json!({"callId": "c", "content": "done"})).unwrap();
    let messages = &value(log.side_request(json!({"question": "Why?"})))["request"]["messages"];
    assert_eq!([&messages[1]["content"], &messages[2]["content"]], ["😀😀😀😀", "done"]);
}

/// A bus with an epoch, whose deliveries stay queued until they are taken, or until they overflow.
fn queue(plugin: &Plugin) {
    let bus = plugin.open_bus(json!({"epoch": "run", "capacity": 1, "maxQueued": 3})).unwrap();
    let [(_, prompt), (_, late)] = [(); 2].map(|()| bus.attach((), |_| ()).unwrap());
    let emit = || value(bus.emit(json!({"t": "ping"})));
    let mut queued = VecDeque::from([emit(), emit()]);
    for _ in 0..4 {
        queued.push_back(emit());
        assert_eq!(value(prompt.take(json!({"limit": 1})))["deliveries"][0]["event"], queued.pop_front().unwrap());
    }
    assert_eq!(value(late.take(()))["deliveries"], json!([{"subscription": late.id(), "overflow": true, "after": 0}]));
    let is_stale = |id| value(bus.resume(json!({"after": id})))["stale"].take();
    assert_eq!([is_stale("run:6"), is_stale("earlier:6")], [false, true]);
}

/// The descriptors and the resident kilobytes of this process. Only Linux tells.
fn resources() -> Option<(usize, u64)> {
    cfg!(target_os = "linux").then(|| {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let resident = status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap();
        (fs::read_dir("/proc/self/fd").unwrap().count(), resident.parse().unwrap())
    })
}

#[test]
fn no_call_fails_and_no_event_is_lost_while_builds_are_swapped() {
    let swaps: usize = env::var("SIDELOG_SWAPS").map_or(30, |swaps| swaps.parse().unwrap());
    let (folder, mut options) = (tempfile::tempdir().unwrap(), Options::default());
    options.copy_dir = folder.path().into();
    // SAFETY: the library is our own.
    let plugin = unsafe { Plugin::load_with(library_path(), options) }.unwrap();
    let (log, bus, shouting) =
        (sample_log(&plugin), plugin.open_bus(json!({"capacity": 100})).unwrap(), file_of(shouting_build()));
    let subscribers = [count_in_order(&bus), count_in_order(&bus)];
    let without_swaps: Vec<_> = own_logs().into_iter().map(|log| (follow(&plugin, &log), log)).collect();
    let rounds = AtomicU64::new(0);

    let swap_under_load = |swaps| {
        let done = AtomicBool::new(false);
        let outcomes: Vec<_> = thread::scope(|scope| {
            for caller in 0..3 {
                let (plugin, bus, done, rounds, logs) = (&plugin, &bus, &done, &rounds, &without_swaps);
                let history = json!({"dir": folder.path().join(caller.to_string())});
                let traffic = folder.path().join(format!("{caller}.jsonl"));
                scope.spawn(move || {
                    while !done.load(SeqCst) {
                        let (expected, log) = &logs[rounds.fetch_add(1, SeqCst) as usize % logs.len()];
                        assert_eq!(&follow(plugin, log), expected, "{}", log.0);
                        converse(plugin, bus, &history);
                        queue(plugin);
                        record(plugin, json!({"format": "wire"}));
                        record(plugin, json!({"format": "wire", "path": traffic, "create": true}));
                        fs::remove_file(&traffic).unwrap();
                    }
                });
            }
            let builds = [&shouting, library_path()].into_iter().cycle().take(swaps);
            let swapper = scope.spawn(|| builds.map(|build| swap(&plugin, build).map(|_| is_shouting(&log))).collect());
            // The callers are told to stop even if that panics, or the scope would wait for them for ever.
            let outcomes = swapper.join();
            done.store(true, SeqCst);
            outcomes.unwrap()
        });
        outcomes.into_iter().enumerate().for_each(|(nth, shouting)| assert_eq!(shouting.unwrap(), nth % 2 == 0));
        resources()
    };
    let (warm, after) = (swap_under_load(10), swap_under_load(swaps));

    let emitted = value(bus.info())["lastSeq"].as_u64().unwrap();
    println!(
        "{swaps} swaps, {rounds:?} rounds, {emitted} events; descriptors and resident KB went from {warm:?} to {after:?}"
    );
    assert!(emitted > 0 && subscribers.iter().all(|(_, seen)| seen.load(SeqCst) == emitted));
    let unloads = Options::default().unload;
    assert!(!unloads || mapped_copies(folder.path()) == 1);
    if let (Some(warm), Some(after)) = (warm, after) {
        assert_eq!(after.0, warm.0);
        let allowance = 8 * fs::metadata(library_path()).unwrap().len() / 1024;
        assert!(!unloads || after.1 < warm.1 + allowance, "memory has grown");
    }
}
