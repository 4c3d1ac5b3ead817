//! The credentials in a request's body stay in the memory of the process that recorded it.

use std::fs;

use serde_json::{Value, json};
use sidelog_testkit::Context;

use crate::files::saving;
use crate::support::Said::{Text, User};
use crate::support::*;

const SECRET: &str = "THE-MADE-UP-SECRET";

fn body(provider: &str, members: &Value) -> Value {
    let mut body = request(provider, "Help.", &[User("Hello.")]);
    body.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    body
}

fn mcp() -> Value {
    json!({"type": "mcp", "server_label": "KEPT", "authorization": SECRET, "headers": {"x-key": SECRET}})
}

#[test]
fn no_credential_reaches_a_file_or_exported_state_and_the_side_request_has_them_all() {
    let policy = json!({"network_policy": {"type": "KEPT", "domain_secrets": [{"name": "n", "value": SECRET}]}});
    let added = json!({"type": "additional_tools", "role": "developer", "tools": [mcp()]});
    let transport = json!({"url": "KEPT", "headers": {"authorization": SECRET}});
    let search = json!({"endpoint": "KEPT", "authentication": {"type": "api_key", "key": SECRET}});
    for (provider, members) in [
        ("anthropic", json!({"mcp_servers": [{"name": "KEPT", "authorization_token": SECRET}]})),
        ("openai-responses", json!({"tools": [mcp()]})),
        ("openai-responses", json!({"tools": [{"type": "shell", "environment": policy}]})),
        ("openai-responses", json!({"tools": [{"type": "code_interpreter", "container": policy}]})),
        ("openai-responses", json!({"input": [added, {"role": "user", "content": "Hello."}]})),
        ("openai", json!({"data_sources": [{"parameters": search}], "api_key": SECRET})),
        ("gemini", json!({"tools": [{"mcpServers": [{"streamableHttpTransport": transport}]}]})),
        ("gemini", json!({"tools": [{"mcp_servers": [{"streamable_http_transport": transport}]}]})),
        ("gemini", json!({"tools": [{"exaAiSearch": {"apiKey": SECRET, "customConfigs": "KEPT"}}]})),
    ] {
        let (cx, folder) = (Context::default(), tempfile::tempdir().unwrap());
        let (path, body) = (folder.path().join("chat.jsonl"), body(provider, &members));
        let tap = saving(&cx, provider, &path);
        // The second is a retry, whose line only refers to what the first has.
        for _ in 0..2 {
            tap.bytes(json!({"exchange": tap.send(&body), "end": true}), stream(provider, Text("Hi.")).as_bytes());
        }
        let asked = tap.try_ask().json();
        assert_eq!(asked.to_string().matches(SECRET).count(), body.to_string().matches(SECRET).count(), "{members}");
        assert_eq!(asked["missing"], json!([]));
        for stored in [fs::read_to_string(&path).unwrap(), String::from_utf8_lossy(cx.export().bytes()).into()] {
            assert!(stored.contains("KEPT") && !stored.contains(SECRET), "{members}");
        }

        let elsewhere = Tap { log: cx.open("log_open", json!({"path": path})), provider }.try_ask().json();
        assert!(elsewhere["missing"][0].as_str().unwrap().contains("credentials"), "{elsewhere}");
    }
}

#[test]
fn a_member_of_the_same_name_elsewhere_is_the_users_own() {
    let (cx, folder) = (Context::default(), tempfile::tempdir().unwrap());
    let path = folder.path().join("chat.jsonl");
    let tool = json!({"type": "function", "name": "get", "parameters": {"properties": {"headers": {"title": "KEPT"}}}});
    saving(&cx, "openai-responses", &path).send(&body("openai-responses", &json!({"tools": [tool]})));
    let stored = fs::read_to_string(path).unwrap();
    assert!(stored.contains("KEPT") && !stored.contains("withheld"), "{stored}");
}

#[test]
fn a_reply_that_quotes_a_credential_does_not_store_it_wherever_it_is_cut() {
    let item = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hi."}]});
    let response = json!({"id": "r", "object": "response", "status": "completed", "tools": [mcp()], "output": [item]});
    let event = format!("data: {}\n\n", json!({"type": "response.completed", "response": response}));
    let refusal = json!({"detail": [{"msg": "Hi.", "input": mcp()}]}).to_string();
    for (status, reply) in [(200, event), (200, response.to_string()), (422, refusal)] {
        let (cx, folder) = (Context::default(), tempfile::tempdir().unwrap());
        let path = folder.path().join("chat.jsonl");
        let tap = saving(&cx, "openai-responses", &path);
        let exchange = tap.send(&body(tap.provider, &json!({"tools": [mcp()]})));
        reply
            .as_bytes()
            .chunks(5)
            .for_each(|piece| _ = tap.bytes(json!({"exchange": exchange, "status": status}), piece));
        tap.bytes(json!({"exchange": exchange, "end": true}), b"");
        let stored = fs::read_to_string(path).unwrap();
        assert!(stored.contains("Hi.") && !stored.contains("UP-") && !stored.contains("SEC"), "{stored}");
    }
}

#[test]
fn an_error_that_quotes_the_key_in_a_header_does_not_store_it() {
    let (cx, folder) = (Context::default(), tempfile::tempdir().unwrap());
    let path = folder.path().join("chat.jsonl");
    let tap = saving(&cx, "openai", &path);
    let error = json!({"error": {"message": format!("application/json came with the wrong key {SECRET}")}}).to_string();
    let headers = json!({"Authorization": format!("Bearer {SECRET}"), "content-type": "application/json"});
    let head = |exchange: u64, end| json!({"exchange": exchange, "status": 401, "headers": headers, "end": end});
    tap.request("Help.", &[User("Hello.")]);
    tap.bytes(head(1, false), error.as_bytes());
    tap.bytes(head(1, true), b"");
    let thread = cx.open("thread_open", json!({"parent": tap.log.id}));
    let post = thread.call("thread_ask", json!({"question": "Why?"})).text();
    let exchange = post.lines().next().unwrap().parse::<Value>().unwrap()["exchange"].as_u64().unwrap();
    thread.call("thread_read", format!("{}\n{error}", head(exchange, true))).json();
    for stored in [fs::read_to_string(&path).unwrap(), thread.call("log_lines", "").text()] {
        assert!(!stored.contains(SECRET) && stored.contains("application/json came with the wrong key [credential]"));
    }
}
