//! Opening a log and forking it, the memory that it then takes, and asking about one that is mostly compacted away.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use sidelog_testkit::bench::{Target, heading, median_ms, method_fn, node_ms, report};
use sidelog_testkit::{AGENTS, AgentLog, Context, cargo, file_of, output_of, root};

use crate::import;
use crate::logs::{self, CHUNKY, SETTLED};
use crate::memory::{allocated_mb, peak_rise_mb};
use crate::session::{PROMPT, tool_output};

const SIZE: usize = 100_000_000;
const AGENT_SDK: &str = "@anthropic-ai/claude-agent-sdk@0.3.358";
const REPLY: &str = "The parser keeps the `\\r` that Windows adds — so \"done\" never matches. I will trim it.";
const QUESTION: &str = r#"{"question":"Why?","provider":"anthropic","base":{"model":"model"}}"#;

/// What fills a log: the size of each output of a step, and whether every tenth prompt has a picture.
struct Shape(&'static str, [usize; 2], bool);

const SHAPES: [Shape; 3] = [
    Shape("short lines", [400, 400], false),
    Shape("long output", [1000, 20_000], false),
    Shape("pictures", [400, 4000], true),
];

pub fn run() {
    heading("Opening a log");
    output_of(
        Command::new("npm")
            .args(["install", "--no-save", "--omit=optional", AGENT_SDK, "--prefix"])
            .arg(root().join("target/bench-node")),
    );
    for (name, log, faster) in [("chunky", CHUNKY, 6.0), ("settled", SETTLED, 8.0)] {
        measure(&format!("`dsh`, {name}"), &file_of(logs::text(log)), faster);
    }
    for (format, shape) in AGENTS.into_iter().flat_map(|format| SHAPES.each_ref().map(|shape| (format, shape))) {
        let (file, name) =
            (file_of(turns(&mut AgentLog::new(format), shape, SIZE)), format!("`{format}`, {}", shape.0));
        let ours = measure(&name, &file, 3.0);
        if format == "claude-code" {
            let sdk = ("the Agent SDK's `getSessionMessages`", node_ms("agent-sdk.mjs", &file));
            report(&format!("Open and fork {name}"), "ms", ours, sdk, Target::Faster(5.0));
        }
    }
}

fn measure(name: &str, file: &Path, faster: f64) -> f64 {
    let options = json!({ "path": file });
    let ours = median_ms(|| drop(Context::default().open("log_open", &options).call("log_fork", "").bytes().to_vec()));
    let node = ("Node parsing its lines", node_ms("parse-lines.mjs", file));
    report(&format!("Open and fork {name}"), "ms", ours, node, Target::Faster(faster));

    let cx = Context::default();
    let log = cx.open("log_open", &options);
    let result = log.call("log_side_request", QUESTION).bytes().len() as f64 / 1e6;
    let added = peak_rise_mb(|| method_fn(log, "log_side_request")(QUESTION.as_bytes()));
    report(&format!("A side request's peak, {name}"), "MB", added, ("its result", result), Target::Within(1.5));
    ours
}

/// What an open log holds, as a multiple of its file. Small logs are measured by the hundred.
pub fn memory() {
    heading("An open log's memory");
    for (size, copies, within) in [(SIZE, 1, 1.5), (50_000, 100, 2.0)] {
        let dsh = [("mostly deltas", CHUNKY.0, 185), ("whole messages", SETTLED.0, 750)];
        let dsh = dsh.map(|(name, shape, each)| (format!("`dsh`, {name}"), logs::text((shape, size / each))));
        let agents = AGENTS.into_iter().flat_map(|format| SHAPES.each_ref().map(|shape| (format, shape)));
        let agents = agents.filter(|(_, shape)| copies == 1 || shape.0 == SHAPES[0].0);
        let agents =
            agents.map(|(format, it)| (format!("`{format}`, {}", it.0), turns(&mut AgentLog::new(format), it, size)));
        let others =
            import::OTHERS.into_iter().map(|(format, step)| (format!("`{format}`"), import::log(step, size, 5)));
        for (name, text) in dsh.into_iter().chain(agents).chain(others) {
            let (file, cx) = (file_of(&text), Context::default());
            let (before, all) = (allocated_mb(), (copies * text.len()) as f64 / 1e6);
            (0..copies).for_each(|_| _ = cx.open("log_open", json!({ "path": *file })));
            let name = format!("{name}, {copies} of {} KB", text.len() / 1000);
            report(&name, "MB", allocated_mb() - before, ("the files", all), Target::Within(within));
        }
    }
}

/// Asking and showing, each with the opening of its log, against the opening alone.
pub fn outputs() {
    heading("Asking and showing 100 MB of short lines");
    for format in AGENTS {
        let file = file_of(turns(&mut AgentLog::new(format), &SHAPES[0], SIZE));
        let opening = ("opening it", open_and(&file, "log_info", ""));
        let asking = open_and(&file, "log_side_request", QUESTION);
        report(&format!("Open and ask `{format}`"), "ms", asking, opening, Target::Within(1.5));
        let showing = open_and(&file, "log_view", r#"{"as":"blocks"}"#);
        report(&format!("Open and show `{format}`"), "ms", showing, opening, Target::Within(2.0));
    }
}

pub fn rival() {
    heading("Claude Code, against txcript");
    for shape in &SHAPES[..2] {
        let file = file_of(turns(&mut AgentLog::new("claude-code"), shape, SIZE));
        // It declares a later Rust than it needs.
        let run = "run --quiet --release --locked --ignore-rust-version --target-dir=target/rival";
        let mut command = cargo();
        command.args(run.split(' ')).arg("--manifest-path=benches/rival/Cargo.toml").arg(&file);
        let times: Vec<f64> = output_of(&mut command).split_whitespace().map(|ms| ms.parse().unwrap()).collect();
        let ours = [open_and(&file, "log_info", ""), open_and(&file, "log_child", r#"{"as":"codex"}"#)];
        for ((work, ours), theirs) in ["Read", "Convert to Codex"].into_iter().zip(ours).zip(times) {
            report(&format!("{work}, {}", shape.0), "ms", ours, ("txcript", theirs), Target::Faster(3.0));
        }
    }
}

fn open_and(file: &Path, method: &str, input: &str) -> f64 {
    median_ms(|| method_fn(Context::default().open("log_open", json!({ "path": file })), method)(input.as_bytes()))
}

fn turns(log: &mut AgentLog, Shape(_, sizes, has_pictures): &Shape, size: usize) -> String {
    let outputs = sizes.map(|size| tool_output().chars().cycle().take(size).collect::<String>());
    let (picture, mut text) = ("iVBORw0KGgo+/0Az".repeat(40_000), String::new());
    for turn in 0.. {
        if text.len() >= size {
            break;
        }
        log.prompt(PROMPT, (*has_pictures && turn % 10 == 0).then_some(&picture));
        (0..4).for_each(|_| log.respond(REPLY, &[&outputs[0], &outputs[1]]));
        log.respond(REPLY, &[]);
        text += &log.take();
    }
    text
}

pub fn context() {
    heading("A side question on 2 GB, of which the model sees the last 10 MB");
    for format in AGENTS {
        let [(small, _), (large, peak)] = [2, 200].map(|parts| {
            let (path, mut log) = (file_of(""), AgentLog::new(format));
            let mut file = File::create(&path).unwrap();
            for part in 0..parts {
                if part > 0 {
                    log.compact("A summary.", false);
                }
                file.write_all(turns(&mut log, &SHAPES[1], 10_000_000).as_bytes()).unwrap();
            }
            let options = json!({"path": *path, "from": "context"});
            let ask =
                || method_fn(Context::default().open("log_open", &options), "log_side_request")(QUESTION.as_bytes());
            (median_ms(ask), peak_rise_mb(ask))
        });
        report(&format!("`{format}`"), "ms", large, ("on 20 MB", small), Target::Within(3.0));
        report(&format!("`{format}`, peak memory"), "MB", peak, ("the limit", 300.0), Target::Within(1.0));
    }
}
