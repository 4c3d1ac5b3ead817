//! What the loader adds to a call, and how long a swap pauses.

use std::hint::black_box;

use serde_json::json;
use sidelog_loader::Plugin;
use sidelog_testkit::bench::{RUNS, Target, heading, median, method_fn, report, time_ms};
use sidelog_testkit::{Context, file_of, library_path, root};

use crate::logs::{self, SETTLED};

pub fn run() {
    heading("Loader");
    // SAFETY: the library is our own.
    let plugin = unsafe { Plugin::load(library_path()) }.unwrap();
    calls(&plugin);
    pause(&plugin);
}

fn calls(plugin: &Plugin) {
    let (cx, sample) = (Context::default(), json!({"path": root().join("examples/sample.jsonl")}));
    let (log, bus) = (plugin.open_log(&sample).unwrap(), plugin.open_bus(()).unwrap());
    let (bare_log, bare_bus) = (cx.open("log_open", &sample), cx.open("bus_open", ""));
    let event = br#"{"t":"chunk","text":"a few words"}"#;
    compare("`log_fork`", b"", |input| drop(black_box(log.fork(input).unwrap())), method_fn(bare_log, "log_fork"));
    compare("`bus_emit`", event, |input| drop(black_box(bus.emit(input).unwrap())), method_fn(bare_bus, "bus_emit"));
    compare(
        "`bus_info`, the cheapest call",
        b"",
        |_| drop(black_box(bus.info().unwrap())),
        method_fn(bare_bus, "bus_info"),
    );
}

/// The two sides take turns, so that both see the same machine.
fn compare(call: &str, input: &[u8], mut loaded: impl FnMut(&[u8]), mut bare: impl FnMut(&[u8])) {
    const CALLS: usize = 20_000;
    let nanoseconds =
        |call: &mut dyn FnMut(&[u8])| time_ms(|| (0..CALLS).for_each(|_| call(input))) * 1e6 / CALLS as f64;
    let (ours, table) = (0..=RUNS).map(|_| (nanoseconds(&mut loaded), nanoseconds(&mut bare))).skip(1).unzip();
    report(
        &format!("{call} through the loader"),
        "ns",
        median(ours),
        ("a bare call", median(table)),
        Target::Within(1.2),
    );
}

fn pause(plugin: &Plugin) {
    let file = file_of(logs::text(SETTLED));
    let read_then_swap = |_| {
        let mut log = None;
        let read = time_ms(|| log = Some(plugin.open_log(json!({"path": file.to_str()})).unwrap()));
        // SAFETY: the library is our own.
        (unsafe { plugin.swap(library_path()) }.unwrap().pause.as_secs_f64() * 1e3, read)
    };
    let (pauses, reads) = (0..=RUNS).map(read_then_swap).skip(1).unzip();
    report(
        "A swap's pause with the settled log open",
        "ms",
        median(pauses),
        ("reading that log", median(reads)),
        Target::Within(1.5),
    );
}
