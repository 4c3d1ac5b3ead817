//! Scripts to start from, made of the golden vectors, the examples and, where there is one, the corpus.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::mutate::{replaced, spans};
use crate::script::{items, member};

/// How much of a log goes into one seed. Short inputs make for many runs.
const LOG_BYTES: usize = 3000;

const THREAD: &str = "fuzz/seeds/thread.jsonl";

const LIVE: &str =
    r#"[{"attemptId":"a","turn":1,"step":1,"index":0,"time":1,"chunk":{"type":"text-delta","text":"x"}}]"#;

pub fn dsh() -> Vec<Vec<u8>> {
    let mut logs = [vec![read("examples/sample.jsonl")], corpus("dsh", ".jsonl")].concat();
    let events = vectors("side").into_iter().filter_map(|(_, input)| Some(items(member(&input, "events")?).join("\n")));
    logs.extend(events);
    logs.iter().flat_map(|log| log_scripts("dsh", log)).collect()
}

pub fn formats() -> Vec<Vec<u8>> {
    other_logs().iter().flat_map(|(format, log)| log_scripts(format, log)).collect()
}

/// The first lines of logs of every format.
pub fn files() -> Vec<Vec<u8>> {
    let dsh = [vec![read("examples/sample.jsonl")], corpus("dsh", ".jsonl")].concat();
    let logs = dsh.into_iter().chain(other_logs().into_iter().map(|(_, log)| log));
    logs.filter_map(|log| pieces(&log).first().map(|lines| script(lines))).collect()
}

/// The format and the text of each log that is not DeepSeek Harness's.
fn other_logs() -> Vec<(&'static str, String)> {
    let mut logs = vec![("acp", read("tests/import/acp/traffic.jsonl")), ("wire", read("tests/wire/v1.jsonl"))];
    for format in ["claude-code", "codex", "pi", "gemini-cli", "opencode", "copilot", "qwen-code"] {
        let composed = ["tools", "rewritten"].map(|topic| read(format!("tests/logs/{format}.{topic}.jsonl")));
        logs.extend(composed.map(|log| (format, log)));
    }
    logs.push(("thread", read(THREAD)));
    for format in ["claude-code", "codex"] {
        logs.extend(corpus(format, ".jsonl").into_iter().map(|log| (format, log)));
    }
    logs
}

/// Each provider's streams as the traffic of a client, which sometimes asks again.
pub fn wire() -> Vec<Vec<u8>> {
    let traffic = |(provider, payloads): (&str, Vec<String>)| {
        let request = format!(r#"wire_request {{"provider":"{provider}","request":{}}}"#, first_request(provider));
        let mut lines = vec![r#"log_open {"format":"wire"}"#.into(), request.clone()];
        // In a script, a tab stands for an LF.
        lines.extend(payloads.iter().map(|payload| format!("wire_reply {{\"exchange\":1}}\tdata: {payload}\t\t")));
        lines.insert(lines.len() / 2 + 1, "swap".into());
        lines.push("wire_reply {\"exchange\":1,\"status\":200,\"end\":true}\t".into());
        let reply = payloads.concat();
        let calls = reply.split('"').filter(|text| text.starts_with("call_") || text.starts_with("toolu_")).take(2);
        lines.extend(calls.map(|id| format!(r#"wire_result {{"callId":"{id}","content":"ok"}}"#)));
        lines.extend(reply.len().is_multiple_of(3).then_some(request));
        script(&lines)
    };
    streams().into_iter().map(traffic).chain(committed("wire")).collect()
}

/// Each provider's streams as the answer to a thread's question, and then a follow-up from its file.
pub fn thread() -> Vec<Vec<u8>> {
    let asked = |(provider, payloads): (&str, Vec<String>)| {
        let mut lines = vec![
            r#"log_open {"format":"wire","path":"","create":true}"#.into(),
            format!(r#"wire_request {{"provider":"{provider}","request":{}}}"#, first_request(provider)),
            r#"thread_open {"parent":1}"#.into(),
            r#"thread_ask {"question":"Why?","base":{"model":"m"}}"#.into(),
        ];
        lines.extend(payloads.iter().map(|payload| format!("thread_read {{\"exchange\":2}}\tdata: {payload}\t\t")));
        lines.insert(lines.len() / 2 + 2, "swap".into());
        let rest = [
            r#"thread_read {"exchange":2,"status":200,"end":true}"#,
            r#"thread_next {"exchange":2}"#,
            r#"thread_open {"id":"saved"}"#,
            r#"thread_ask {"question":"And?"}"#,
        ];
        lines.extend(rest.map(String::from));
        script(&lines)
    };
    let edited = format!("log_open {{\"format\":\"wire\"}}\nthread_open {{\"parent\":1}}\n{}", read(THREAD));
    streams().into_iter().map(asked).chain([edited.into()]).chain(committed("thread")).collect()
}

fn first_request(provider: &str) -> &'static str {
    match provider {
        "openai-responses" => r#"{"model":"m","stream":true,"input":[{"role":"user","content":"Hi"}]}"#,
        "gemini" => r#"{"contents":[{"role":"user","parts":[{"text":"Hi"}]}]}"#,
        _ => r#"{"model":"m","stream":true,"max_tokens":2000,"messages":[{"role":"user","content":"Hi"}]}"#,
    }
}

/// The provider and the first payloads of each stream.
fn streams() -> Vec<(&'static str, Vec<String>)> {
    let mut streams = Vec::new();
    for provider in ["openai", "anthropic", "openai-responses", "gemini"] {
        let own = texts_in(&root().join("tests/provider/recordings").join(provider), ".jsonl");
        streams.extend(own.into_iter().map(|stream| (provider, stream)));
    }
    for provider in ["openai", "anthropic"] {
        let recorded = [corpus(provider, ".sse"), corpus(provider, ".chunks.jsonl")].concat();
        streams.extend(recorded.into_iter().map(|stream| (provider, stream)));
    }
    let payloads = |stream: &str| {
        let lines = stream.lines().map(|line| line.trim_start_matches("data: "));
        lines.filter(|line| line.starts_with('{')).take(20).map(abridged).collect()
    };
    streams.into_iter().map(|(provider, stream)| (provider, payloads(&stream))).collect()
}

pub fn side() -> Vec<Vec<u8>> {
    let calls = |(op, input): (String, String)| {
        let names: &[&str] = match &*op {
            "inheritance" => &["build_inheritance", "fork_events"],
            "snapshot" => &["open_turn_snapshot"],
            "dangling" => &["has_dangling_tool_call"],
            "liveEvents" => &["live_events_of"],
            "label" => &["side_label"],
            "threadRows" => &["side_thread_rows"],
            "boundaryDelivered" => &["boundary_delivered"],
            "isContextInjection" => &["is_context_injection"],
            "ownEvents" => &["thread_own_log_events", "thread_history"],
            "hasCompletedTurn" => &["thread_has_completed_turn"],
            "trailingPending" => &["thread_trailing_pending", "thread_own_events"],
            "presetId" => &["resolve_preset_id"],
            _ => {
                return vec![stepped("live_open", &input, |step| match member(step, "chunksFor") {
                    Some(session) => format!(r#"live_chunks {{"sessionId":{session}}}"#),
                    None => format!("live_push {step}"),
                })];
            }
        };
        names.iter().map(|name| script(&[format!("{name} {input}")])).collect()
    };
    vectors("side").into_iter().flat_map(calls).chain(committed("side")).collect()
}

pub fn display() -> Vec<Vec<u8>> {
    let calls = |(op, input): (String, String)| match &*op {
        "parseChunk" => script(&[format!("parse_chunk {input}")]),
        "view" => script(&["derive_view", "derive_display"].map(|name| format!("{name} {input}"))),
        _ => stepped("display_open", &input, |step| match member(step, "apply") {
            Some(event) => format!("display_apply {event}"),
            None => "display_note_gap".into(),
        }),
    };
    vectors("display").into_iter().map(calls).chain(committed("display")).collect()
}

pub fn replay() -> Vec<Vec<u8>> {
    let calls = |(op, input): (String, String)| match &*op {
        "coalesce" => script(&["coalesce", "sse_frames"].map(|name| format!("{name} {input}"))),
        _ => stepped("bus_open", &input, |step| match (member(step, "emit"), member(step, "since")) {
            (Some(event), _) => format!("bus_emit {event}"),
            (_, Some(after)) => format!(r#"bus_attach {{"after":{after}}}"#),
            _ => "bus_info".into(),
        }),
    };
    vectors("replay").into_iter().map(calls).chain(committed("replay")).collect()
}

pub fn history() -> Vec<Vec<u8>> {
    let stored = |text: &str| script(&["history_open".into(), text.into()]);
    let calls = |(op, input): (String, String)| match &*op {
        "toolSummary" => script(&[format!("summarize_tool_input {input}")]),
        "historyRead" => stored(&serde_json::from_str::<String>(member(&input, "text").unwrap()).unwrap()),
        _ => stepped("history_open", &input, history_call),
    };
    let every_record = stored(&read("tests/history/v1/every-record.jsonl"));
    vectors("history").into_iter().map(calls).chain([every_record]).chain(committed("history")).collect()
}

fn history_call(step: &str) -> String {
    let argument = items(member(step, "args").unwrap()).get(1).copied().unwrap_or("null");
    let (name, more) = match member(step, "call").unwrap().trim_matches('"') {
        "flush" => ("flush", String::new()),
        "clear" => ("clear", String::new()),
        "getHistory" => ("get", String::new()),
        "getFirstUserText" => ("first_user_text", String::new()),
        "hasUserSourceId" => ("has_user_source_id", format!(r#","sourceId":{argument}"#)),
        "truncateFromTurn" => ("truncate_from_turn", format!(r#","turnIndex":{argument}"#)),
        append => {
            let (initial, rest) = append.strip_prefix("append").unwrap().split_at(1);
            ("append", format!(r#","record":"{}{rest}","opts":{argument}"#, initial.to_lowercase()))
        }
    };
    format!(r#"history_{name} {{"sessionId":"s/1"{more}}}"#)
}

pub fn provider() -> Vec<Vec<u8>> {
    let call = |name: &str, provider: &str, members: String| format!(r#"{name} {{"provider":"{provider}",{members}}}"#);
    let mut calls = Vec::new();
    for request in corpus("anthropic", ".request.json") {
        calls.push(call("repair_request", "anthropic", format!(r#""request":{}"#, request.trim())));
    }
    for (provider, payloads) in streams() {
        let (request, chunks) = (first_request(provider), payloads.join(","));
        calls.push(call("accumulate_stream", provider, format!(r#""chunks":[{chunks}]"#)));
        let members = format!(r#""question":"Why?","request":{request},"partial":[{chunks}]"#);
        calls.push(call("side_request", provider, members));
    }
    calls.into_iter().map(|call| script(&[abridged(&call)])).chain(committed("provider")).collect()
}

/// The scripts in `fuzz/seeds/<target>.txt`, which cover what the vectors do not. A blank line ends each.
fn committed(target: &str) -> Vec<Vec<u8>> {
    read(format!("fuzz/seeds/{target}.txt")).split("\n\n").map(|lines| script(&[lines.trim_end().into()])).collect()
}

/// A script that opens a handle with the options in `vector`, then makes a call for each of its steps.
fn stepped(open: &str, vector: &str, call: impl Fn(&str) -> String) -> Vec<u8> {
    let steps = member(vector, "steps").unwrap();
    let open = format!("{open} {}", vector.replace(steps, "0"));
    script(&[open].into_iter().chain(items(steps).into_iter().take(24).map(call)).collect::<Vec<_>>())
}

/// A script for each piece of `log`, with a call in its middle.
fn log_scripts(format: &str, log: &str) -> Vec<Vec<u8>> {
    let calls = [
        "swap".into(),
        format!(r#"log_view {{"as":"transcript","from":0,"live":{LIVE}}}"#),
        format!(r#"log_view {{"as":"web","from":16777216,"live":{LIVE}}}"#),
        format!(r#"log_fork {{"at":2,"live":{LIVE}}}"#),
        format!(
            r#"log_side_request {{"provider":"anthropic","question":"Why?","base":{{"model":"m"}},"live":{LIVE}}}"#
        ),
        r#"log_child {"at":2,"id":"c","question":"Why?"}"#.into(),
        r#"log_child {"as":"codex","at":4,"cwd":"/","question":"Why?"}"#.into(),
        format!(r#"log_view {{"as":"ag-ui","from":33554432,"live":{LIVE}}}"#),
        format!(r#"log_sse {{"as":"ai-sdk","after":"0","keepAlive":true,"live":{LIVE}}}"#),
        r#"log_side_request {"question":"Why?","budget":900,"useTools":false,"profile":"portable"}"#.into(),
        r#"log_events {"from":1,"to":3}"#.into(),
    ];
    let with_calls = |mut lines: Vec<String>| {
        lines.insert(lines.len() / 2, calls[lines.concat().len() % calls.len()].clone());
        lines.insert(0, format!(r#"log_open {{"format":"{format}"}}"#));
        script(&lines)
    };
    pieces(log).into_iter().map(with_calls).collect()
}

fn pieces(log: &str) -> Vec<Vec<String>> {
    let (mut pieces, mut size) = (Vec::<Vec<String>>::new(), LOG_BYTES);
    for line in log.lines().map(abridged).filter(|line| line.len() < LOG_BYTES) {
        if size >= LOG_BYTES {
            size = 0;
            pieces.push(Vec::new());
        }
        size += line.len();
        pieces.last_mut().unwrap().push(line);
    }
    pieces
}

/// `line` with its long strings cut short.
fn abridged(line: &str) -> String {
    let mut bytes = line.as_bytes().to_vec();
    for span in spans(line.as_bytes()).into_iter().rev().filter(|span| span.value.len() > 80) {
        if let Ok(text) = serde_json::from_slice::<String>(&line.as_bytes()[span.value.clone()]) {
            bytes = replaced(&bytes, span.value, &serde_json::to_vec(&text[..text.floor_char_boundary(32)]).unwrap());
        }
    }
    String::from_utf8(bytes).unwrap()
}

fn script(lines: &[String]) -> Vec<u8> {
    (lines.join("\n") + "\n").into()
}

/// The `op` and the `input` of each golden case.
fn vectors(area: &str) -> Vec<(String, String)> {
    let case = |line| (member(line, "op").unwrap().trim_matches('"').into(), abridged_input(line));
    read(format!("tests/vectors/{area}.jsonl")).lines().map(case).collect()
}

fn abridged_input(case: &str) -> String {
    let input = member(case, "input").unwrap();
    if input.len() > LOG_BYTES { abridged(input) } else { input.into() }
}

/// The files in a folder of the corpus whose names end in `suffix`.
fn corpus(folder: &str, suffix: &str) -> Vec<String> {
    let corpus = env::var_os("SIDELOG_CORPUS").map_or_else(|| root().join("../shared/corpus"), PathBuf::from);
    if !corpus.join(folder).is_dir() {
        eprintln!("no `{folder}` corpus to seed from (set SIDELOG_CORPUS)");
        return Vec::new();
    }
    texts_in(&corpus.join(folder), suffix)
}

fn texts_in(folder: &Path, suffix: &str) -> Vec<String> {
    let paths = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
    paths.filter(|path| path.to_string_lossy().ends_with(suffix)).map(read).collect()
}

fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(root().join(path)).unwrap()).into()
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}
