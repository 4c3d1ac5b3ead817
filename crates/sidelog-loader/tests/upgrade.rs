//! A host that runs the real 1.0 library swaps to this one under load, and loses nothing.

mod common;

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;
use std::thread;

use common::*;
use serde_json::{Value, json};
use sidelog_loader::{Plugin, Reason, Reply, Result};
use sidelog_testkit::{first_release, library_path, root};

const FORMATS: [&str; 4] = ["dsh", "claude-code", "codex", "acp"];
/// How many pieces each conversation comes in.
const STEPS: usize = 12;

fn text(reply: Result<Reply>) -> String {
    reply.unwrap().to_string()
}

/// One conversation through every kind of handle, calling `between` before each step. Returns all that it is told.
fn converse(plugin: &Plugin, format: &str, mut between: impl FnMut(usize)) -> Vec<String> {
    let lines = fs::read(root().join(format!("tests/abi/v1/{format}.jsonl"))).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log");
    let mut file = File::create(&path).unwrap();

    let fed = plugin.open_log(json!({"format": format})).unwrap();
    let followed = plugin.open_log(json!({"format": format, "path": path})).unwrap();
    let (live, display) = (plugin.open_live(()).unwrap(), plugin.open_display(()).unwrap());
    let store = plugin.open_history(json!({"dir": folder.path().join("history")})).unwrap();
    let bus = plugin.open_bus(json!({"capacity": 5})).unwrap();
    let (sent, heard) = mpsc::channel();
    let listener = || {
        let sent = sent.clone();
        move |event: sidelog_loader::Delivery| sent.send(event_in(event).to_string()).unwrap()
    };
    let (_started, (_, held)) = (bus.subscribe(listener()).unwrap(), bus.attach((), listener()).unwrap());
    live.push(json!({"sessionId": "s", "frame": {"type": "start", "attemptId": "a", "turn": 1, "step": 1}})).unwrap();

    for (step, piece) in lines.chunks(lines.len().div_ceil(STEPS)).enumerate() {
        between(step);
        fed.append(piece).unwrap();
        file.write_all(piece).unwrap();
        followed.refresh().unwrap();
        let chunk = json!({"type": "text-delta", "index": 0, "text": step.to_string()});
        let frame = json!({"type": "chunk", "attemptId": "a", "index": step, "time": 0, "chunk": chunk});
        live.push(json!({"sessionId": "s", "frame": frame})).unwrap();
        let half = ["\\ud83d", "\\ude00"][step % 2];
        display.apply(format!(r#"{{"kind":"message","offset":{step},"role":"assistant","text":"{half}"}}"#)).unwrap();
        let opts = json!({"text": step.to_string(), "ts": "2026-01-01T00:00:00.000Z"});
        store.append(json!({"sessionId": "s", "record": "user", "opts": opts})).unwrap();
        bus.emit(json!({"t": "chunk", "text": step.to_string(), "at": step})).unwrap();
    }
    held.start().unwrap();

    let session = json!({"sessionId": "s"});
    let mut told = vec![text(live.chunks(&session)), text(display.blocks()), text(store.get(&session))];
    told.extend([text(bus.info()), text(bus.since(()))]);
    told.extend(heard.try_iter());
    for log in [fed, followed] {
        // A later reader may make other events of the lines, so those are held only to what the DSH host wrote itself.
        told.push(if format == "dsh" { text(log.events(())) } else { words_in(&text(log.messages(()))) });
    }
    told
}

/// The text that the user and the model wrote.
fn words_in(messages: &str) -> String {
    let messages: Vec<Value> = serde_json::from_str(messages).unwrap();
    let spoken =
        messages.iter().filter(|message| ["user", "model"].iter().any(|kind| message["source"]["kind"] == *kind));
    let blocks = spoken.flat_map(|message| message["content"].as_array().unwrap());
    let words: String = blocks.filter_map(|block| block["text"].as_str()).collect();
    assert!(!words.is_empty());
    words
}

fn start_on(library: &Path) -> Plugin {
    // SAFETY: the library is our own.
    let plugin = unsafe { Plugin::load(library) }.unwrap();
    assert_eq!(plugin.version(), "1.0.0");
    plugin
}

#[test]
fn every_handle_and_format_carries_on_from_any_point_while_other_threads_call() {
    let Some(library) = first_release() else { return };
    let expected = FORMATS.map(|format| converse(&load(), format, |_| ()));
    assert!(expected.iter().all(|told| told.concat().contains(&"😀".repeat(STEPS / 2))));

    // Each of these threads stops at another point of another format, and goes on once the swap is over.
    let stops: Vec<_> = (0..FORMATS.len()).flat_map(|format| (0..STEPS).map(move |step| (format, step))).collect();
    let (plugin, swapped, ready) = (start_on(&library), AtomicBool::new(false), AtomicUsize::new(0));
    let gate = std::sync::RwLock::new(());
    let (plugin, swapped, ready, gate, expected) = (&plugin, &swapped, &ready, &gate, &expected);
    let outcome = thread::scope(|scope| {
        let closed = gate.write().unwrap();
        let mut threads = Vec::new();
        for &(format, stop) in &stops {
            threads.push(scope.spawn(move || {
                let told = converse(plugin, FORMATS[format], |step| {
                    if step == stop {
                        ready.fetch_add(1, SeqCst);
                        drop(gate.read());
                    }
                });
                assert_eq!(told, expected[format], "{} swapped at step {stop}", FORMATS[format]);
            }));
        }
        // And these never stop.
        for (format, expected) in FORMATS.iter().zip(expected) {
            threads.push(scope.spawn(move || {
                ready.fetch_add(1, SeqCst);
                while !swapped.load(SeqCst) {
                    let mut on_new_build = false;
                    let told = converse(plugin, format, |_| on_new_build = plugin.version() != "1.0.0");
                    assert!(!on_new_build || told == *expected, "{format}: {told:?}");
                }
            }));
        }
        while ready.load(SeqCst) < threads.len() && !threads.iter().any(|thread| thread.is_finished()) {
            thread::yield_now();
        }
        let outcome = swap(plugin, library_path());
        swapped.store(true, SeqCst);
        drop(closed);
        outcome
    });
    assert_eq!(outcome.unwrap().to, env!("CARGO_PKG_VERSION"));
}

#[test]
fn a_slot_that_1_0_lacks_answers_after_the_swap() {
    let Some(library) = first_release() else { return };
    let plugin = start_on(&library);
    assert_eq!(plugin.capabilities().unwrap_err().reason(), Reason::Unsupported);
    swap(&plugin, library_path()).unwrap();
    assert_eq!(plugin.capabilities().unwrap(), load().capabilities().unwrap());
}
