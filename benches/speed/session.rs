//! A made-up agent session, from which the display and replay benchmarks take their events.

use std::fs;

use serde_json::{Value, json};
use sidelog_testkit::bench::{Target, median_ms, node_ms, pure_fn, report};
use sidelog_testkit::pure;

const EVENTS: usize = 100_000;

/// What happens in a session. A turn has three steps, each with reasoning, a reply and a tool call.
pub enum Happening {
    Prompt,
    Reasoning { step: usize, text: &'static str },
    Reply { step: usize, text: &'static str },
    Ask { step: usize },
    Allow { step: usize },
    Call { step: usize },
    Result { step: usize },
    TurnEnd,
}

pub const PROMPT: &str = "The parser test fails on Windows. Find out why, and fix it without changing the public API.";

/// Pieces the size of a model's tokens, some with escapes and some beyond ASCII.
const TOKENS: [&str; 23] = [
    "The",
    " parser",
    " reads",
    " each",
    " line",
    ",",
    " but",
    " it",
    " keeps",
    " the",
    " `\\r`",
    " that",
    " Windows",
    " adds",
    " —",
    " so",
    " \"done\"",
    " never",
    " matches",
    ".\n\n",
    "I",
    " will",
    " trim it. ",
];

pub fn tool_output() -> String {
    "    let word = line.split(\"\\n\").next().unwrap_or_default();\n".repeat(6)
}

/// An endless session.
fn happenings() -> impl Iterator<Item = Happening> {
    (0..).flat_map(|step: usize| {
        let tokens = |count| TOKENS.into_iter().cycle().skip(step % TOKENS.len()).take(count);
        let mut all = Vec::from_iter(step.is_multiple_of(3).then_some(Happening::Prompt));
        all.extend(tokens(10 + step * 7 % 41).map(|text| Happening::Reasoning { step, text }));
        all.extend(tokens(20 + step * 13 % 81).map(|text| Happening::Reply { step, text }));
        if step.is_multiple_of(10) {
            all.extend([Happening::Ask { step }, Happening::Allow { step }]);
        }
        all.extend([Happening::Call { step }, Happening::Result { step }]);
        all.extend((step % 3 == 2).then_some(Happening::TurnEnd));
        all
    })
}

pub fn input(events: impl Iterator<Item = Value>) -> String {
    json!({ "events": events.collect::<Vec<_>>() }).to_string()
}

/// Reports the pure function `name` beside the Node `script`, which checks that its result is the same.
///
/// The session is measured whole, and then without its deltas: the worst case, where no event is like the one before.
pub fn against_node(name: &str, script: &str, input: impl Fn(Vec<Happening>) -> String) {
    let is_delta = |happening: &Happening| matches!(happening, Happening::Reasoning { .. } | Happening::Reply { .. });
    let no_deltas = happenings().filter(|happening| !is_delta(happening)).take(EVENTS / 5).collect();
    let dir = tempfile::tempdir().unwrap();
    let (file, mut call) = (dir.path().join("events"), pure_fn(name));
    for (events, shape, target) in [
        (happenings().take(EVENTS).collect::<Vec<_>>(), "events", Target::Faster(10.0)),
        (no_deltas, "events with no deltas", Target::None),
    ] {
        let (count, input) = (events.len(), input(events));
        fs::write(&file, &input).unwrap();
        fs::write(file.with_extension("expected"), pure(name, &input).bytes()).unwrap();
        let (ours, node) = (median_ms(|| call(input.as_bytes())), node_ms(script, &file));
        let measure = format!("`{name}`, {count} {shape}, {:.1} MB", input.len() as f64 / 1e6);
        report(&measure, "ms", ours, ("Node", node), target);
    }
}

/// Reports how the time of the pure function `name` grows from `input(size)` to ten times that size.
pub fn scaling(name: &str, shape: &str, size: usize, input: impl Fn(usize) -> String) {
    let mut call = pure_fn(name);
    let [small, large] = [size, size * 10].map(input).map(|input| median_ms(|| call(input.as_bytes())));
    let measure = format!("`{name}`, {} {shape}", size * 10);
    report(&measure, "ms", large, ("ten times a tenth of that", small * 10.0), Target::Within(2.0));
}
