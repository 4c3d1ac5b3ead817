//! Feeding a log, and then using it in every way that a host can.

use std::fs;
use std::path::PathBuf;

use sidelog_abi::{TOO_LARGE, UNSUPPORTED};

use crate::host::{Host, pure, status};
use crate::requests;
use crate::script::{SCRATCH, Session, assert_frames, confined, empty_scratch, lines, member};

const VIEWS: [&str; 5] = ["transcript", "web", "history", "ai-sdk", "ag-ui"];
const STREAMS: [&str; 3] = ["web", "ai-sdk", "ag-ui"];
const WRITERS: [&str; 6] = ["claude-code", "codex", "pi", "opencode", "copilot", "qwen-code"];
/// As JSON. Null stands for the one that the log's agent speaks.
const PROVIDERS: [&str; 5] = [r#""anthropic""#, r#""openai""#, r#""openai-responses""#, r#""gemini""#, "null"];

/// Runs a script that starts with `log_open`. Its other lines are calls, or lines of that log.
///
/// The log that it builds line by line, through its calls and swaps, must equal one that is given the same bytes at
/// once.
pub fn follow(script: &[u8]) {
    let (mut session, mut script) = (Session { host: Host::new(), handle: 0 }, lines(script));
    let Some(options) = script.next().and_then(|line| line.strip_prefix(b"log_open ")) else { return };
    let format = str::from_utf8(options).ok().and_then(|options| member(options, "format")).unwrap_or("null");
    let options = format!(r#"{{"format":{format}}}"#);
    let Ok(log) = session.host.open("log_open", &options) else { return };

    let (mut whole, mut events) = (Vec::new(), 0);
    for line in script {
        session.handle = log;
        let would_change_it =
            ["log_append", "wire_", "thread_", "close"].iter().any(|name| line.starts_with(name.as_bytes()));
        if would_change_it || session.call(line) {
            continue;
        }
        let line = renumbered(line, events);
        if let Ok(growth) = session.host.call(log, "log_append", &line) {
            events = member(&growth, "events").unwrap().parse().unwrap();
        }
        whole.extend(line);
    }

    let other = Host::new();
    let at_once = other.open("log_open", &options).unwrap();
    _ = other.call(at_once, "log_append", &whole);
    let view = format!(r#"{{"as":"{}","from":{}}}"#, VIEWS[whole.len() % VIEWS.len()], (events / 2) << 24);
    for (name, input) in [("log_events", ""), ("log_info", ""), ("log_view", &view)] {
        assert_eq!(session.host.call(log, name, input), other.call(at_once, name, input), "{name} depends on the cuts");
    }
    session.host.swap();
    survey(&session.host, log, whole.len());
}

/// `line` and an LF, with the seq that comes next. Without that, few mutations would get past the check for gaps.
fn renumbered(line: &[u8], seq: u64) -> Vec<u8> {
    let after = |key: &[u8]| line.windows(key.len()).position(|window| window == key).map(|at| at + key.len());
    let Some(start) = after(br#""seq":"#).or_else(|| after(br#""seq0":"#)) else { return [line, b"\n"].concat() };
    let digits = line[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    [&line[..start], seq.to_string().as_bytes(), &line[start + digits..], b"\n"].concat()
}

/// Forks, views or asks `log`, and hands each result to what is meant to take it. `choice` picks one of these, which
/// makes for more runs than doing them all.
pub fn survey(host: &Host, log: u64, choice: usize) {
    let items = |view| {
        let view = host.call(log, "log_view", format!(r#"{{"as":"{view}"}}"#)).ok()?;
        Some(format!(r#"{{"events":{}}}"#, member(&view, "items").unwrap()))
    };
    let (choice, variant) = (choice % 8, choice / 8);
    match choice {
        0 => {
            _ = host.call(log, "log_fork", "");
            _ = host
                .call(log, "log_child", "")
                .inspect(|child| assert_eq!(warnings_on_reading("dsh", child), None, "{child}"));
        }
        1 => {
            items("transcript").inspect(|events| _ = pure("derive_display", events).unwrap());
            items("web").inspect(|events| _ = pure("coalesce", events).unwrap());
            items("history");
        }
        2 => {
            let input = format!(r#"{{"as":"{}","after":"0"}}"#, STREAMS[variant % STREAMS.len()]);
            _ = host.call(log, "log_sse", input).inspect(|sent| assert_frames(sent));
        }
        3 | 4 => write_session(host, log, WRITERS[variant % WRITERS.len()], choice == 4),
        _ => {
            _ = host.call(log, "log_messages", "");
            let provider = PROVIDERS[variant % PROVIDERS.len()];
            let input = format!(r#"{{"provider":{provider},"question":"Why?","base":{{"model":"m"}}}}"#);
            _ = host.call(log, "log_side_request", input).inspect(|result| requests::assert_valid_from_log(result));
        }
    }
}

/// Writes a session for the agent `format`, which must then be readable, and be found if it was saved.
fn write_session(host: &Host, log: u64, format: &str, is_saved: bool) {
    let input = confined(format!(r#"{{"as":"{format}","cwd":"/"}}"#).as_bytes());
    // A child for the agent that wrote the log has that log's own lines, and so their faults.
    let inherits_faults = host.call(log, "log_info", "").is_ok_and(|info| {
        member(&info, "format") == Some(&format!("{format:?}")) && member(&info, "warnings") != Some("[]")
    });
    let check = |child: &str| {
        let warnings = warnings_on_reading(format, child);
        assert!(inherits_faults || warnings.is_none(), "{warnings:?} in {child}");
    };
    if !is_saved {
        _ = host.call(log, "log_child", input).inspect(|child| check(child));
        return;
    }
    empty_scratch();
    let Ok(saved) = host.call(log, "log_save_child", input) else { return };
    let written_path = member(&saved, "path").unwrap();
    let path: PathBuf = serde_json::from_str(written_path).unwrap();
    assert!(path.starts_with(&*SCRATCH), "{saved}");
    check(&fs::read_to_string(path).unwrap());
    let listed = pure("list_sessions", confined(b"")).unwrap();
    // One that its agent has yet to import is not among that agent's sessions.
    assert!(member(&saved, "import").is_some() || listed.contains(written_path), "{saved} is not in {listed}");
}

fn warnings_on_reading(format: &str, child: &str) -> Option<String> {
    let host = Host::new();
    let log = host.open("log_open", &format!(r#"{{"format":"{format}"}}"#)).unwrap();
    // Its parent may have grown past the limit, or have been imported with a version from the future.
    if host.call(log, "log_append", child).is_err_and(|error| matches!(status(&error), TOO_LARGE | UNSUPPORTED)) {
        return None;
    }
    let info = host.call(log, "log_info", "").unwrap();
    Some(member(&info, "warnings").unwrap().to_owned()).filter(|warnings| warnings != "[]")
}
