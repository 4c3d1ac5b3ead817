//! Swapping over and over while threads use every kind of handle. `SIDELOG_SWAPS=1000` makes it a soak.
//!
//! It is alone in its process, so that the memory and the descriptors that it counts are its own.

mod common;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::{env, fs, thread};

use common::*;
use serde_json::{Value, json};
use sidelog_loader::{Bus, Options, Plugin, Reply, Result, Subscription};
use sidelog_testkit::library_path;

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

fn descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

fn resident_kb() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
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

    let swap_under_load = |swaps| {
        let done = AtomicBool::new(false);
        let outcomes: Vec<_> = thread::scope(|scope| {
            for caller in 0..3 {
                let (plugin, bus, done, history) =
                    (&plugin, &bus, &done, json!({"dir": folder.path().join(caller.to_string())}));
                scope.spawn(move || {
                    while !done.load(SeqCst) {
                        converse(plugin, bus, &history);
                    }
                });
            }
            let builds = [&shouting, library_path()].into_iter().cycle().take(swaps);
            let outcomes = builds.map(|build| swap(&plugin, build).map(|_| is_shouting(&log))).collect();
            done.store(true, SeqCst);
            outcomes
        });
        outcomes.into_iter().enumerate().for_each(|(nth, shouting)| assert_eq!(shouting.unwrap(), nth % 2 == 0));
        (descriptors(), resident_kb())
    };
    let (warm, after) = (swap_under_load(10), swap_under_load(swaps));

    let emitted = value(bus.info())["lastSeq"].as_u64().unwrap();
    println!("{swaps} swaps, {emitted} events; descriptors and resident KB went from {warm:?} to {after:?}");
    assert!(emitted > 0 && subscribers.iter().all(|(_, seen)| seen.load(SeqCst) == emitted));
    assert_eq!(mapped_copies(folder.path()), 1);
    assert_eq!(after.0, warm.0);
    assert!(after.1 < warm.1 + 8 * fs::metadata(library_path()).unwrap().len() / 1024, "memory has grown");
}
