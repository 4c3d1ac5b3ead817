//! The scripts that a new fixture is made from: every kind of handle, and every format appended and from a file.

use serde_json::{Value, json};
use sidelog_testkit::own_logs;

use crate::logs;
use crate::play::{DIR, Script, Step};

pub fn all() -> Vec<Script> {
    let formats =
        [("claude-code", logs::claude_code()), ("codex", logs::codex()), ("acp", logs::acp()), ("dsh", logs::dsh(0))];
    let mut scripts = vec![live(), display(false), display(true), history(false), history(true), thread()];
    scripts.extend([bus(json!({"maxQueued": 2})), bus(json!({"maxQueuedBytes": 90})), bus(json!({"epoch": "a"}))]);
    scripts.extend(formats.iter().map(|(format, log)| appended(format, format, lines(log))));
    scripts.extend([
        appended("claude-code, reused uuids", "claude-code", lines(&logs::claude_code_reused())),
        appended("codex, compacted", "codex", lines(&logs::codex_compacted())),
        appended("acp, loaded", "acp", lines(&logs::acp_loaded())),
        appended("dsh 3", "dsh", lines(&logs::dsh(3))),
        appended("dsh of a later release", "dsh", lines(&logs::dsh(99))),
        restless("codex", &logs::codex_restless()),
        restless("acp", &logs::acp_restless()),
        damaged("dsh", &logs::dsh(0), "damage"),
        damaged("dsh", &logs::dsh(0), &"x".repeat(900)),
        damaged("codex", &logs::codex()[..6], &"x".repeat(900)),
        many_warnings(),
        long_file("a long file", |line| vec![line]),
        long_file("a long compressed file", frame),
        followed("a file of another format", Some("acp"), lines(&logs::dsh(0)[..1])),
    ]);
    scripts.extend(formats.iter().map(|(format, log)| followed(&format!("{format}, from a file"), None, lines(log))));
    scripts
}

/// Each of the project's own logs, line by line, with its fork and a view among the probes.
pub fn every_format() -> Vec<Script> {
    let more = [("log_fork", String::new()), ("log_view", r#"{"as":"transcript"}"#.into())];
    let script = |(nth, (format, text)): (usize, (String, String))| {
        let lines = text.split_inclusive('\n').map(Vec::from).collect();
        let mut script = appended(&format!("{format}, log {nth}"), &format, lines);
        script.probes.splice(..0, more.clone().map(|(name, input)| (name.into(), input)));
        script
    };
    own_logs().into_iter().enumerate().map(script).chain([thread()]).collect()
}

fn script(name: &str, steps: Vec<Step>, probes: &[(&str, &str)]) -> Script {
    let probes = probes.iter().map(|&(name, input)| (name.into(), input.into())).collect();
    Script { name: name.into(), options: String::new(), steps, probes }
}

fn open(name: &str, input: Value) -> Step {
    Step::Open(name.into(), input.to_string())
}

fn call(id: u64, name: &str, input: impl ToString) -> Step {
    Step::Call(id, name.into(), input.to_string().into_bytes().into())
}

fn lines(log: &[Value]) -> Vec<Vec<u8>> {
    log.iter().map(|line| format!("{line}\n").into()).collect()
}

const LOG_PROBES: [(&str, &str); 3] = [("log_info", ""), ("log_events", ""), ("log_messages", "")];

fn appended(name: &str, format: &str, pieces: Vec<Vec<u8>>) -> Script {
    let appends = pieces.into_iter().map(|piece| Step::Call(1, "log_append".into(), piece.into()));
    script(name, [open("log_open", json!({"format": format}))].into_iter().chain(appends).collect(), &LOG_PROBES)
}

/// Only its last lines come one by one.
fn restless(format: &str, log: &[Value]) -> Script {
    let mut pieces = lines(log);
    let first = pieces.drain(..log.len() - 5).collect::<Vec<_>>().concat();
    pieces.insert(0, first);
    appended(&format!("{format}, restless"), format, pieces)
}

/// The line `damage` comes after the third, and all of it comes in pieces that end inside lines.
fn damaged(format: &str, log: &[Value], damage: &str) -> Script {
    let mut lines = lines(log);
    lines.insert(3, [damage.as_bytes(), b"\n\n\xFF\n"].concat());
    let pieces = lines.concat().chunks(150).map(Vec::from).collect();
    let name = format!("{format}, with {} bytes of damage", damage.len());
    Script { options: json!({"maxBytes": 500}).to_string(), ..appended(&name, format, pieces) }
}

fn many_warnings() -> Script {
    appended("many warnings", "codex", vec!["[]\n".repeat(102).into(), "[]\n".into()])
}

/// The file is empty when it is opened, and is refreshed after each piece.
fn followed(name: &str, format: Option<&str>, pieces: Vec<Vec<u8>>) -> Script {
    let start =
        [Step::Write(Vec::new().into()), open("log_open", json!({"path": format!("{DIR}/log"), "format": format}))];
    let growth = pieces.into_iter().flat_map(|piece| [Step::Write(piece.into()), call(1, "log_refresh", "")]);
    script(name, start.into_iter().chain(growth).collect(), &LOG_PROBES)
}

/// Long enough that its middle is not part of its fingerprint. `write` gives the pieces that a line is written in.
fn long_file(name: &str, write: fn(Vec<u8>) -> Vec<Vec<u8>>) -> Script {
    let mut lines = lines(&logs::dsh(0));
    [1, 3].into_iter().for_each(|at| drop(lines[at].splice(..0, [b' '; 4200])));
    let mut script = followed(name, None, lines.into_iter().flat_map(write).collect());
    let before_last_piece = script.steps.len() - 2;
    script.steps.splice(before_last_piece..before_last_piece, [Step::Scribble, call(1, "log_refresh", "")]);
    script
}

/// A Zstandard frame of one block that is not compressed, cut inside that block.
fn frame(line: Vec<u8>) -> Vec<Vec<u8>> {
    let (start, end) = line.split_at(line.len() / 2);
    let last_raw_block = (line.len() << 3 | 1).to_le_bytes();
    vec![[&[0x28, 0xB5, 0x2F, 0xFD, 0, 0x38], &last_raw_block[..3], start].concat(), end.into()]
}

/// The thread 2 is refused, tries again, has a tool run, answers, and is asked on.
pub fn thread() -> Script {
    let request = json!({"model": "m", "messages": [{"role": "user", "content": "#parent"}]});
    let read = |line: Value, bytes: &str| call(2, "thread_read", format!("{line}\n{bytes}"));
    let chunk = |delta: Value, stop: &str| {
        format!("data: {}\n\n", json!({"choices": [{"index": 0, "delta": delta, "finish_reason": stop}]}))
    };
    let tool_call = json!({"index": 0, "id": "abcdefghi", "function": {"name": "f", "arguments": "{}"}});
    let calling = chunk(json!({"content": "#first", "tool_calls": [tool_call]}), "tool_calls");
    let steps = vec![
        open("log_open", json!({"format": "wire"})),
        call(1, "wire_request", json!({"provider": "openai", "request": request})),
        open("thread_open", json!({"parent": 1})),
        call(2, "thread_ask", json!({"question": "Why?", "tools": ["f"]})),
        read(json!({"exchange": 2, "status": 400}), "Ref"),
        read(json!({"exchange": 2, "end": true}), "used"),
        call(2, "thread_next", json!({"exchange": 2})),
        read(json!({"exchange": 3, "status": 200}), &calling[..40]),
        read(json!({"exchange": 3}), &calling[40..]),
        read(json!({"exchange": 3, "end": true}), ""),
        call(2, "thread_next", json!({"exchange": 3, "results": [{"content": "#result"}]})),
        read(json!({"exchange": 4, "end": true}), &chunk(json!({"content": "#second"}), "stop")),
        call(2, "thread_next", json!({"exchange": 4})),
        call(2, "thread_ask", json!({"question": "And?", "catchUp": true, "dryRun": true})),
        call(1, "close", ""),
        call(2, "thread_ask", json!({"question": "And?"})),
    ];
    script("thread", steps, &[("log_messages", "")])
}

fn live() -> Script {
    let push = |frame| call(1, "live_push", json!({"sessionId": "s", "frame": frame}));
    let chunk = |index: u64| {
        push(json!({"type": "chunk", "attemptId": "a", "index": index, "time": 5, "chunk": {"text": "#delta"}}))
    };
    let start = push(json!({"type": "start", "attemptId": "a", "turn": 2, "step": 3}));
    let steps = vec![open("live_open", json!({"cap": 2})), start, chunk(0), chunk(1), chunk(2)];
    script("live", steps, &[("live_chunks", r#"{"sessionId":"s"}"#)])
}

fn display(lean: bool) -> Script {
    let events = [
        r#""kind":"message","role":"user","text":"Hello","final":true"#,
        r#""kind":"message","role":"system","text":"Note""#,
        r#""kind":"message","role":"tool","text":"Output""#,
        r#""kind":"tool-call","name":"sh","callId":"c""#,
        r#""kind":"permission","phase":"request","callId":"c","policy":"escalate","options":[{"optionId":"y","name":"Yes","kind":"allow-once"}]"#,
        r#""kind":"message","role":"assistant","messageId":"m","text":"Hi \ud83d""#,
        r#""kind":"message","role":"assistant","messageId":"m","text":"\ude00""#,
        r#""kind":"permission","phase":"resolution","callId":"c","optionId":"y","allowed":true"#,
        r#""kind":"tool-result","ok":true,"callId":"c""#,
    ];
    let apply = |at: usize| call(1, "display_apply", format!(r#"{{"offset":{},{}}}"#, at + 1, events[at]));
    let gap = || call(1, "display_note_gap", "");
    let mut steps = vec![open("display_open", json!({"lean": lean})), gap(), apply(0), gap(), apply(0)];
    steps.extend((1..events.len()).map(apply));
    script(&format!("display, lean: {lean}"), steps, &[("display_blocks", "")])
}

/// Of its three subscriptions, 2 is started, 3 is started only after it has overflowed, and 4 before it does.
fn bus(mut options: Value) -> Script {
    (options["capacity"], options["lastSeq"]) = (2.into(), 40.into());
    let name = format!("bus, {options}");
    let (emit, subscribe) =
        (|| call(1, "bus_emit", r#"{"t":"ping","at":1,"text":"x"}"#), || call(1, "bus_subscribe", ""));
    let start = |id| call(id, "bus_start", "");
    let steps = [
        vec![open("bus_open", options), subscribe(), start(2), subscribe(), emit(), emit()],
        vec![subscribe(), emit(), emit(), start(4), start(3), emit()],
    ];
    script(&name, steps.into_iter().flatten().collect(), &[("bus_info", ""), ("bus_since", "")])
}

fn history(sync: bool) -> Script {
    let steps = vec![
        open("history_open", json!({"dir": format!("{DIR}/history"), "sync": sync})),
        call(1, "history_append", json!({"sessionId": "s", "record": "user", "opts": {"text": "Hello"}})),
        Step::Obstruct,
        call(1, "history_flush", ""),
    ];
    script(&format!("history, sync: {sync}"), steps, &[("history_first_user_text", r#"{"sessionId":"unused"}"#)])
}
