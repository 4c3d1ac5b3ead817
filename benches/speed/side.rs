//! Forking.

use std::hint::black_box;
use std::path::Path;
use std::process::Command;

use sidelog_testkit::bench::{Target, heading, median_ms, method_fn, node_ms, pure_fn, pure_fn_of, report};
use sidelog_testkit::{Context, Shape, file_of, output_of, root, synthetic_log};

use crate::logs::{self, CHUNKY, SETTLED};

pub fn run() {
    heading("Forking");
    inheritance("chunky", CHUNKY, 20.0);
    inheritance("settled", SETTLED, 20.0);
    let (long, short) = (fork_us(200_000), fork_us(2_000));
    report("`log_fork`, 200,000 events", "µs", long, ("2,000 events", short), Target::Within(2.0));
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

    let first_release = output_of(Command::new(root().join(".ci/first-release")).current_dir(root()));
    let mut build = pure_fn_of(Path::new(first_release.trim_end()), "build_inheritance");
    report(&measure, "ms", ours, ("release 1.0", median_ms(|| build(input.as_bytes()))), Target::Within(1.0));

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
