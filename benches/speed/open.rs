//! Opening a log and forking it, the memory that it then takes, and asking about one that is mostly compacted away.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use sidelog_testkit::bench::{Target, heading, median_ms, method_fn, node_ms, report};
use sidelog_testkit::{AGENTS, AgentLog, Context, file_of, output_of, root};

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
    for (name, log) in [("chunky", CHUNKY), ("settled", SETTLED)] {
        measure(&format!("`dsh`, {name}"), &file_of(logs::text(log)), 8.0);
    }
    for (format, shape) in AGENTS.into_iter().flat_map(|format| SHAPES.each_ref().map(|shape| (format, shape))) {
        let (file, name) =
            (file_of(turns(&mut AgentLog::new(format), shape, SIZE)), format!("`{format}`, {}", shape.0));
        let ours = measure(&name, &file, 2.0);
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

    let (cx, before, size) = (Context::default(), allocated_mb(), fs::metadata(file).unwrap().len() as f64 / 1e6);
    let log = cx.open("log_open", &options);
    report(&format!("Memory of {name}"), "MB", allocated_mb() - before, ("its file", size), Target::Within(1.3));
    let result = log.call("log_side_request", QUESTION).bytes().len() as f64 / 1e6;
    let added = peak_rise_mb(|| method_fn(log, "log_side_request")(QUESTION.as_bytes()));
    report(&format!("A side request's peak, {name}"), "MB", added, ("its result", result), Target::Within(1.5));
    ours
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
