//! `examples/c/btw.c` against a server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::{env, thread};

use serde_json::{Value, json};
use sidelog_testkit::{Context, Program};

const QUESTION: &str = "why \"this\",\n\\ and é?";

/// The example, if the libraries that it needs are installed. With `CI` set, they must be.
fn example() -> Option<Program> {
    let found = Command::new("pkg-config").args(["--cflags", "--libs", "libcurl", "jansson"]).output();
    let Some(found) = found.ok().filter(|found| found.status.success()) else {
        assert!(env::var_os("CI").is_none(), "pkg-config does not find libcurl and jansson");
        // `eprintln!` would be captured, and a test that passes would not show it.
        std::io::stderr().write_all(b"skipped: examples/c/btw.c needs pkg-config, libcurl and Jansson\n").unwrap();
        return None;
    };
    let flags: Vec<_> = str::from_utf8(&found.stdout).unwrap().split_whitespace().collect();
    Some(Program::build_with("c99", "examples/c/btw.c", &["include".as_ref()], &flags))
}

fn response(status: u16, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status} -\r\n{headers}connection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

fn stream(delta: Value, finish_reason: Option<&str>) -> String {
    let chunk = json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]});
    response(200, "content-type: text/event-stream\r\n", &format!("data: {chunk}\n\n"))
}

/// The head and the body of a request, or nothing for a connection that sends none.
fn read_request(connection: &TcpStream) -> Option<(String, Value)> {
    let mut reader = BufReader::new(connection);
    let lines: Vec<_> = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let mut body = vec![0; lines.iter().find_map(|line| line.strip_prefix("Content-Length: "))?.parse().unwrap()];
    reader.read_exact(&mut body).unwrap();
    Some((lines.join("\n"), serde_json::from_slice(&body).unwrap()))
}

struct Run {
    code: Option<i32>,
    stdout: String,
    stderr: String,
    requests: Vec<(String, Value)>,
}

/// Asks about an agent that is running its tool `ls`. The server gives `responses` in order, and then only hangs up.
fn ask(example: &Program, scheme: &str, responses: &[String]) -> Run {
    let (folder, cx) = (tempfile::tempdir().unwrap(), Context::default());
    let path = folder.path().join("log");
    let log = cx.open("log_open", json!({"format": "wire", "path": path, "create": true}));
    let tools = json!([{"type": "function", "function": {"name": "ls", "parameters": {"type": "object"}}}]);
    let request = json!({"model": "m", "tools": tools, "messages": [{"role": "user", "content": "List."}]});
    log.call("wire_request", json!({"provider": "openai", "request": request})).bytes();
    let reply = json!({"choices": [{"message": calling("parent"), "finish_reason": "tool_calls"}]});
    log.call("wire_reply", format!("{}\n{reply}", json!({"exchange": 1, "status": 200, "end": true}))).bytes();

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let mut responses = Vec::from(responses).into_iter();
    let server = thread::spawn(move || {
        let serve = |mut connection: TcpStream| {
            let request = read_request(&connection)?;
            connection.write_all(responses.next().unwrap_or_default().as_bytes()).unwrap();
            Some(request)
        };
        listener.incoming().map(Result::unwrap).map_while(serve).collect()
    });
    let mut command = example.command();
    command.arg(path).arg(format!("{scheme}{address}/v1")).arg(QUESTION);
    let output = command.env("BTW_API_KEY", "made-up").env("no_proxy", "*").output().unwrap();
    drop(TcpStream::connect(address).unwrap());
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run { code: output.status.code(), stdout, stderr, requests: server.join().unwrap() }
}

fn calling(id: &str) -> Value {
    let call = json!({"index": 0, "id": id, "type": "function", "function": {"name": "ls", "arguments": "{}"}});
    json!({"role": "assistant", "tool_calls": [call]})
}

fn last_message(body: &Value) -> &Value {
    body["messages"].as_array().unwrap().last().unwrap()
}

#[test]
#[cfg_attr(not(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu")), ignore = "needs libcurl")]
fn a_refusal_is_retried_and_a_call_is_not_run_until_words_come() {
    let Some(example) = example() else { return };
    let refusal = json!({"error": {"message": "Conversation roles must alternate user/assistant/user/assistant/..."}});
    let responses = [
        response(400, "", &refusal.to_string()),
        stream(calling("abcdefghi"), Some("tool_calls")),
        stream(json!({"content": "Two\0 \u{1b}[2J\u{9b}files, é."}), Some("stop")),
    ];
    let Run { code, stdout, stderr, requests } = ask(&example, "http://", &responses);
    assert_eq!((code, &*stdout, &*stderr), (Some(0), "Two [2Jfiles, é.\n", ""));

    let [(head, first), (_, retry), (_, answered)] = &requests[..] else { panic!("{requests:?}") };
    assert!(head.starts_with("POST /v1/chat/completions "), "{head}");
    for header in ["\nauthorization: bearer made-up", "\ncontent-type: application/json"] {
        assert!(head.to_lowercase().contains(header), "{head}");
    }
    assert!(first["stream"] == true && retry["messages"] != first["messages"], "{retry}");
    for body in [first, retry] {
        assert!(last_message(body)["content"].as_str().unwrap().ends_with(QUESTION), "{body}");
    }
    assert!(last_message(answered)["content"].as_str().unwrap().contains("not run"), "{answered}");
}

#[test]
#[cfg_attr(not(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu")), ignore = "needs libcurl")]
fn no_answer_is_a_failure_and_nothing_is_sent_elsewhere() {
    let Some(example) = example() else { return };
    let cases = [
        (response(307, "location: /elsewhere\r\n", ""), "\n", "server-error: "),
        (response(401, "", r#"{"error":{"message":"Bad key"}}"#), "\n", "server-error: Bad key"),
        (stream(json!({"content": "So far"}), None), "So far\n", "interrupted: "),
        (String::new(), "\n", "interrupted: "),
    ];
    for (response, words, complaint) in cases {
        let Run { code, stdout, stderr, requests } = ask(&example, "http://", &[response]);
        assert_eq!((code, &*stdout, requests.len()), (Some(1), words, 1), "{stderr}");
        assert!(stderr.contains(complaint), "{stderr}");
    }
    let Run { code, stderr, requests, .. } = ask(&example, "", &[]);
    assert!(code == Some(2) && stderr.starts_with("usage: ") && requests.is_empty(), "{stderr}");
}
