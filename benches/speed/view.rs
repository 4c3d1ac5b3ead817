//! Benchmarks of following a log: what one more event costs, in a short log and in long ones.

use serde_json::{Value, json};
use sidelog_testkit::bench::{RUNS, Target, heading, median_ms, method_fn, report};
use sidelog_testkit::{Context, Handle, Shape, synthetic_log};

const SHORT: usize = 1_000;
const LONG: usize = 200_000;
/// How many events are added, and viewed one by one, in a timed run.
const ADDED: usize = 1_000;

fn delta(seq: usize) -> String {
    let data = json!({"turn": 1, "step": 1, "chunk": {"type": "text-delta", "index": 0, "text": " word"}});
    json!({"type": "assistant/chunk", "seq": seq, "time": 0, "data": data}).to_string()
}

fn open<'a>(cx: &'a Context, lines: &[String]) -> Handle<'a> {
    let log = cx.open("log_open", "");
    log.call("log_append", lines.join("\n") + "\n").bytes();
    log
}

/// The offset of the first item of the event `seq`.
fn offset(seq: usize) -> usize {
    seq << 24
}

/// Microseconds to append a delta to a log of `lines` and view it, for a caller who has kept up.
fn follow_us(lines: &[String], view: &str) -> f64 {
    let cx = Context::default();
    let log = open(&cx, lines);
    log.call("log_view", json!({"as": view})).bytes();
    let step = |seq| (delta(seq) + "\n", json!({"as": view, "from": offset(seq)}).to_string());
    let steps: Vec<_> = (lines.len()..).take(ADDED * (RUNS + 1)).map(step).collect();
    let (mut runs, mut append, mut view) =
        (steps.chunks(ADDED), method_fn(log, "log_append"), method_fn(log, "log_view"));
    let ms = median_ms(|| {
        for (line, input) in runs.next().unwrap() {
            append(line.as_bytes());
            view(input.as_bytes());
        }
    });
    ms * 1e3 / ADDED as f64
}

/// Milliseconds to view a log of `lines` with `input`, for a caller who is behind the last one.
fn view_ms(lines: &[String], input: Value) -> f64 {
    let (cx, input) = (Context::default(), input.to_string());
    let mut view = method_fn(open(&cx, lines), "log_view");
    median_ms(|| view(input.as_bytes()))
}

pub fn run() {
    let [short, long] = [SHORT, LONG].map(|events| synthetic_log(Shape::Chunky, events));
    let one_reply: Vec<_> = short.iter().cloned().chain((short.len()..LONG).map(delta)).collect();
    heading("Views");

    let flat = Target::Within(1.5);
    for view in ["transcript", "web"] {
        let baseline = ("the same after 1,000 events", follow_us(&short, view));
        for (place, lines) in [("200,000 events", &long), ("200,000 events in one open turn", &one_reply)] {
            report(
                &format!("Append and view a delta as `{view}`, after {place}"),
                "µs",
                follow_us(lines, view),
                baseline,
                flat,
            );
        }
    }

    let tail_ms = |lines: &[String]| view_ms(lines, json!({"as": "transcript", "from": offset(lines.len() - 100)}));
    let measure = "View the last 100 of 200,000 events, for a new follower";
    report(measure, "ms", tail_ms(&long), ("the same of 1,000", tail_ms(&short)), flat);

    let text = long.join("\n") + "\n";
    let read = median_ms(|| method_fn(Context::default().open("log_open", ""), "log_append")(text.as_bytes()));
    for view in ["transcript", "web", "history"] {
        let measure = format!("View all of 200,000 events as `{view}`");
        report(&measure, "ms", view_ms(&long, json!({"as": view})), ("reading them", read), Target::None);
    }
}
