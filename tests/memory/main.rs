//! Under a cap on the address space, a call that takes or gives much data is refused whole, and works once there is room.

#![cfg(target_os = "linux")]

mod cap;
mod inputs;

use std::fs;
use std::io::Write;

use cap::{alone, pure, squeeze};
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use sidelog_testkit::{Context, Handle, Out};

const PROVIDERS: [&str; 4] = ["anthropic", "openai", "openai-responses", "gemini"];

fn each_text(test: impl Fn(&str)) {
    alone(|| inputs::texts().iter().for_each(|text| test(text)));
}

fn each_log(test: impl Fn(&str, &str)) {
    each_text(|text| {
        for (format, log) in inputs::logs(text) {
            eprintln!("{format}, with texts of {} bytes:", text.len());
            test(format, &log);
        }
    });
}

fn squeeze_method(handle: Handle<'_>, name: &str, input: impl ToString) -> Out {
    let input = input.to_string();
    let what = format!("{name} {}", input.get(..80).unwrap_or(&input));
    squeeze(&what, handle.cx, || handle.call_bytes(name, input.as_bytes()))
}

fn squeeze_pure(name: &str, input: &str) {
    squeeze(&format!("{name} {}", &input[..40]), &Context::default(), || pure(name, input));
}

fn parsed(result: Out) -> Value {
    serde_json::from_slice(result.bytes()).unwrap()
}

fn list(key: &str, items: &[String]) -> String {
    format!(r#"{{"{key}":[{}]}}"#, items.join(","))
}

#[test]
fn opening_appending_and_refreshing_a_log() {
    each_log(|format, text| {
        let (cx, file) = (Context::default(), tempfile::NamedTempFile::new().unwrap());
        let appended = cx.open("log_open", json!({ "format": format }));
        let growth = parsed(squeeze_method(appended, "log_append", text));
        assert_eq!(appended.call("log_info", "").json()["warnings"], json!([]));

        let start = text.match_indices('\n').nth(1).unwrap().0 + 1;
        fs::write(&file, &text[..start]).unwrap();
        let (cx, options) = (Context::default(), json!({ "path": file.path() }));
        let followed = cx.open("log_open", &options);
        file.as_file().write_all(text.as_bytes()).unwrap();
        assert_eq!(parsed(squeeze_method(followed, "log_refresh", ""))["events"], growth["events"]);

        let cx = Context::default();
        squeeze("log_open", &cx, || cx.try_open("log_open", &options).1);
    });
}

#[test]
fn opening_a_compressed_or_recoded_copy() {
    each_text(|text| {
        let [(_, log), ..] = inputs::logs(text);
        let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::none());
        gzip.write_all(log.as_bytes()).unwrap();
        let utf16 = format!("\u{FEFF}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [gzip.finish().unwrap(), zstd::encode_all(log.as_bytes(), 1).unwrap(), utf16] {
            let (cx, file) = (Context::default(), tempfile::NamedTempFile::new().unwrap());
            fs::write(&file, bytes).unwrap();
            squeeze("log_open", &cx, || cx.try_open("log_open", json!({ "path": file.path() })).1);
        }
    });
}

#[test]
fn reading_a_log() {
    each_log(|format, text| {
        let cx = Context::default();
        let log = cx.open("log_open", json!({ "format": format }));
        log.call("log_append", text).bytes();
        for name in ["log_events", "log_messages", "log_child"] {
            squeeze_method(log, name, "");
        }
        // A format's own agent and provider take a way of their own, and the others share one.
        let (writer, provider) = match format {
            "claude-code" => (format, "anthropic"),
            "codex" => (format, "openai-responses"),
            "opencode" | "copilot" | "qwen-code" => (format, "openai"),
            "gemini-cli" => ("codex", "gemini"),
            "acp" => ("claude-code", "anthropic"),
            _ => ("pi", "openai"),
        };
        squeeze_method(log, "log_child", json!({ "as": writer }));
        squeeze_method(
            log,
            "log_side_request",
            json!({ "provider": provider, "question": "?", "base": {"model": "m"} }),
        );
    });
}

#[test]
fn viewing_a_log() {
    each_text(|text| {
        let (cx, [(_, text), ..]) = (Context::default(), inputs::logs(text));
        let log = cx.open("log_open", "");
        log.call("log_append", text).bytes();
        squeeze_method(log, "log_fork", "");
        for view in ["transcript", "web", "history", "ai-sdk", "ag-ui"] {
            squeeze_method(log, "log_view", json!({ "as": view }));
        }
        for view in ["web", "ai-sdk", "ag-ui"] {
            squeeze_method(log, "log_sse", json!({ "as": view }));
        }
    });
}

#[test]
fn exporting_and_importing() {
    each_log(|format, text| {
        let (cx, fresh) = (Context::default(), Context::default());
        cx.open("log_open", json!({ "format": format })).call("log_append", text).bytes();
        let state = squeeze("context_export", &cx, || cx.export());
        squeeze("context_import", &fresh, || fresh.import(state.bytes()));
        assert!(fresh.export().bytes() == state.bytes());
    });
}

#[test]
fn requests_and_streams() {
    each_text(|text| {
        for provider in PROVIDERS {
            let request = inputs::request(provider, text);
            let input = format!(r#"{{"provider":"{provider}","question":"?","request":{request}}}"#);
            for name in ["side_request", "check_request", "repair_request"] {
                squeeze_pure(name, &input);
            }
        }
        squeeze_pure(
            "accumulate_stream",
            &format!(r#"{{"provider":"openai","chunks":[{}]}}"#, inputs::chunks(text).join(",")),
        );
    });
}

#[test]
fn recording_traffic() {
    each_text(|text| {
        let cx = Context::default();
        let log = cx.open("log_open", json!({ "format": "wire" }));
        let request = format!(r#"{{"provider":"openai","request":{}}}"#, inputs::request("openai", text));
        let exchange = parsed(squeeze_method(log, "wire_request", request))["exchange"].clone();
        let frames: String = inputs::chunks(text).iter().map(|chunk| format!("data: {chunk}\n\n")).collect();
        squeeze_method(log, "wire_reply", format!("{}\n{frames}", json!({ "exchange": exchange, "status": 200 })));
        squeeze_method(log, "log_side_request", json!({ "question": "?" }));
    });
}

#[test]
fn arrays_of_events() {
    each_text(|text| {
        let events = list("events", &inputs::events(text));
        for name in ["build_inheritance", "open_turn_snapshot", "boundary_delivered", "thread_history"] {
            squeeze_pure(name, &events);
        }
        for name in ["derive_display", "derive_view"] {
            squeeze_pure(name, &list("events", &inputs::transcript(text)));
        }
        for name in ["coalesce", "sse_frames"] {
            squeeze_pure(name, &list("events", &inputs::web_events(text)));
        }
    });
}

#[test]
fn displays_buses_and_live_chunks() {
    each_text(|text| {
        let cx = Context::default();
        let display = cx.open("display_open", "");
        squeeze_method(display, "display_apply_all", list("events", &inputs::transcript(text)));
        squeeze_method(display, "display_blocks", "");

        let cx = Context::default();
        let bus = cx.open("bus_open", json!({ "capacity": 1 << 20 }));
        inputs::web_events(text).iter().for_each(|event| _ = bus.call("bus_emit", event).bytes());
        for name in ["bus_since", "bus_resume", "bus_attach"] {
            squeeze_method(bus, name, "");
        }

        let cx = Context::default();
        let live = cx.open("live_open", "");
        let push = |frame: &str| _ = live.call("live_push", format!(r#"{{"sessionId":"s","frame":{frame}}}"#)).bytes();
        push(r#"{"type":"start","attemptId":"a","turn":1,"step":1}"#);
        let chunk = |n| format!(r#"{{"type":"chunk","attemptId":"a","index":{n},"chunk":{{"text":"{text}"}}}}"#);
        inputs::items(chunk).iter().for_each(|frame| push(frame));
        squeeze_method(live, "live_chunks", json!({ "sessionId": "s" }));
    });
}

#[test]
fn a_history() {
    each_text(|text| {
        let (cx, dir) = (Context::default(), tempfile::tempdir().unwrap());
        let records = inputs::items(|_| format!("{{\"type\":\"user\",\"text\":\"{text}\",\"ts\":\"t\"}}\n"));
        fs::write(dir.path().join("s.jsonl"), records.concat()).unwrap();
        let (history, session) = (cx.open("history_open", json!({ "dir": dir.path() })), json!({ "sessionId": "s" }));
        assert_eq!(
            parsed(squeeze_method(history, "history_get", &session))["events"].as_array().unwrap().len(),
            records.len()
        );
        let record = json!({ "sessionId": "s", "record": "user", "opts": { "text": records.concat() } });
        squeeze_method(history, "history_append", record);
        // A rewind holds one line at a time, so it has to reach that long one.
        let rewind = json!({ "sessionId": "s", "turnIndex": records.len() });
        squeeze_method(history, "history_truncate_from_turn", rewind);
    });
}
