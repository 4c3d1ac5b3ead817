//! Forking, and the cost of an open log.

use std::fs;
use std::hint::black_box;

use serde_json::json;
use sidelog_testkit::bench::{Target, heading, median_ms, method_fn, node_ms, pure_fn, report};
use sidelog_testkit::{Context, Shape, file_of, synthetic_log};

use crate::logs::{self, CHUNKY, SETTLED};

pub fn run() {
    heading("Forking");
    inheritance("chunky", CHUNKY, 15.0);
    inheritance("settled", SETTLED, 25.0);
    let (long, short) = (fork_us(200_000), fork_us(2_000));
    report("`log_fork`, 200,000 events", "µs", long, ("2,000 events", short), Target::Within(2.0));
    memory("chunky", CHUNKY);
    memory("settled", SETTLED);
}

fn inheritance(name: &str, (shape, events): (Shape, usize), target: f64) {
    let input = format!(r#"{{"events":[{}]}}"#, synthetic_log(shape, events).join(","));
    let (file, mut build) = (file_of(&input), pure_fn("build_inheritance"));
    let measure = format!("`build_inheritance`, {name}, {} MB", input.len() / 1_000_000);
    let ours = median_ms(|| build(input.as_bytes()));
    report(
        &measure,
        "ms",
        ours,
        ("Node's parse and stringify", node_ms("round-trip.mjs", &file)),
        Target::Faster(target),
    );

    let mut copy = vec![0; input.len()];
    let floor = median_ms(|| {
        black_box(&mut copy)
            .copy_from_slice(simdutf8::basic::from_utf8(black_box(input.as_bytes())).unwrap().as_bytes());
    });
    report(&measure, "ms", ours, ("one UTF-8 check and one copy", floor), Target::None);
}

fn fork_us(events: usize) -> f64 {
    let cx = Context::default();
    let log = cx.open("log_open", "");
    log.call("log_append", logs::text((Shape::Chunky, events))).bytes();
    let mut fork = method_fn(log, "log_fork");
    median_ms(|| (0..1000).for_each(|_| fork(b"")))
}

fn memory(name: &str, log: (Shape, usize)) {
    let (file, cx) = (file_of(logs::text(log)), Context::default());
    let before = allocated_mb();
    cx.open("log_open", json!({"path": file.to_str()}));
    let size = fs::metadata(&file).unwrap().len() as f64 / 1e6;
    report(
        &format!("Memory of an open log, {name}"),
        "MB",
        allocated_mb() - before,
        ("its file", size),
        Target::Within(1.5),
    );
}

/// All that `malloc` has handed out, whether or not it has been touched.
fn allocated_mb() -> f64 {
    // SAFETY: this only reads the allocator's counters.
    let heap = unsafe { libc::mallinfo2() };
    (heap.uordblks + heap.hblkhd) as f64 / 1e6
}
