//! `sidelog btw`, against servers on loopback. Every run names one of them.

mod destination;
#[path = "../home/mod.rs"]
mod home;
mod server;
#[cfg(unix)]
mod terminal;
mod threads;

use home::{Home, Run};
use serde_json::json;
use server::{HANG, STREAM, Server, answer, chat, status, stream};

const KEY: &str = "made-up-key-1234";
const ASK: [&str; 6] = ["btw", "What is left?", "--model", "m", "--to", "openai"];

/// A home with one session, in which every provider's base URL is `server`'s.
fn home_for(server: &Server, key_variable: &str) -> Home {
    let mut home = Home::new();
    home.claude("abc", "Fix the total.");
    for variable in ["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"] {
        home.set(variable, &server.url);
    }
    home.set(key_variable, KEY);
    home
}

fn asked(reply: String, flags: &[&str]) -> Run {
    // A refusal is tried once more, and a call is answered twice.
    home_for(&Server::new(&vec![reply; 3]), "OPENAI_API_KEY").run(&[&ASK, flags].concat())
}

fn calling() -> String {
    let call = json!({"index": 0, "id": "c", "type": "function", "function": {"name": "bash", "arguments": "{}"}});
    stream(&[json!({"choices": [{"index": 0, "delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]})])
}

#[test]
fn each_provider_is_asked_at_its_path_with_its_key() {
    let (bearer, gemini) = (format!("Bearer {KEY}"), "/v1beta/models/m:streamGenerateContent?alt=sse");
    for (provider, variable, path, header, value) in [
        ("anthropic", "ANTHROPIC_API_KEY", "/v1/messages", "x-api-key", KEY),
        ("anthropic", "ANTHROPIC_AUTH_TOKEN", "/v1/messages", "authorization", &bearer),
        ("openai", "OPENAI_API_KEY", "/chat/completions", "authorization", &bearer),
        ("openai-responses", "OPENAI_API_KEY", "/responses", "authorization", &bearer),
        ("gemini", "GEMINI_API_KEY", gemini, "x-goog-api-key", KEY),
        ("gemini", "GOOGLE_API_KEY", gemini, "x-goog-api-key", KEY),
    ] {
        let server = Server::new(&[answer(provider, "The tests ☕\n\u{1b}[2J")]);
        let run = home_for(&server, variable).run(&["btw", "What is left?", "ab", "--model", "m", "--to", provider]);
        assert_eq!((run.status, &*run.out), (0, "The tests ☕\n\\u{1b}[2J\n"), "{run:?}");
        let destination = format!("asking: m at {}{}\n", server.url, path.trim_end_matches("?alt=sse"));
        assert!(run.err.contains(&destination) && !run.err.contains(KEY), "{run:?}");

        let request = server.requests.recv().unwrap();
        assert_eq!((request.line, &*request.headers[header]), (format!("POST {path} HTTP/1.1"), value));
        assert_eq!(request.body["stream"] == true, provider != "gemini");
        assert!(["Fix the total.", "What is left?"].iter().all(|text| request.body.to_string().contains(text)));
    }
}

#[test]
fn the_agents_own_provider_is_the_default() {
    let server = Server::new(&[answer("anthropic", "Nothing.")]);
    let run = home_for(&server, "ANTHROPIC_API_KEY").run(&["btw", "Why?", "--model", "m", "--max-tokens", "9"]);
    assert!(run.out == "Nothing.\n" && run.err.starts_with("session: claude-code abc"), "{run:?}");
    let request = server.requests.recv().unwrap();
    assert_eq!((&request.body["max_tokens"], &*request.headers["anthropic-version"]), (&json!(9), "2023-06-01"));
}

#[test]
fn a_key_is_required_unless_an_endpoint_is_given_and_no_other_providers_is_sent() {
    let server = Server::new(&[answer("openai", "Local.")]);
    let mut home = home_for(&server, "ANTHROPIC_API_KEY");
    let run = home.run(&ASK);
    assert!(run.status == 1 && run.err.contains("there is no key for openai; set OPENAI_API_KEY"), "{run:?}");

    let endpoint = format!("{}/local?secret=hidden", server.url);
    let run = home.run(&[&ASK[..], &["--endpoint", &endpoint]].concat());
    assert!(run.out == "Local.\n" && !run.err.contains("hidden"), "{run:?}");
    let request = server.requests.recv().unwrap();
    assert_eq!(request.line, "POST /local/chat/completions?secret=hidden HTTP/1.1");
    assert!(!format!("{request:?}").contains(KEY));

    home.set("OPENAI_API_KEY", "two\nlines");
    assert!(home.run(&ASK).err.ends_with("error: OPENAI_API_KEY has a character that no key has\n"));
}

#[test]
fn each_way_of_failing_has_its_sentence_after_what_did_come() {
    let error = |message: &str| json!({"error": {"message": message}}).to_string();
    let short = chat("Half", None).replacen("connection: close", "content-length: 9999", 1);
    for (reply, out, sentence) in [
        (status(401, "", &error(&format!("Bad {KEY}"))), "", "key in OPENAI_API_KEY (HTTP 401: Bad [credential])"),
        (
            status(429, "retry-after: 7\r\n", &error("Slow")),
            "",
            "limit was reached; try again in 7 seconds (HTTP 429: Slow)",
        ),
        (status(400, "", &error("No\n\u{1b}[2J")), "", r"rejected the request (HTTP 400: No \u{1b}[2J)"),
        (status(502, "", "<h1>Down</h1>"), "", "the server failed; try again later (HTTP 502: <h1>Down</h1>)"),
        (status(200, "", "<h1>Welcome</h1>"), "", "the stream ended before the answer was whole"),
        (chat("", Some("content_filter")), "", "declined to answer"),
        (chat("", Some("stop")), "", "the model's answer has no text"),
        (chat("Half", Some("length")), "Half\n", "limit of tokens; raise that with --max-tokens"),
        (chat("Half", Some("overloaded")), "Half\n", "early, for the reason `overloaded`"),
        (chat("Half", None), "Half\n", "before the answer was whole"),
        (short, "Half\n", "the answer was cut off"),
        (chat("Half", None) + &format!("data: {}\n\n", error("Busy")), "Half\n", "gave up on the answer: Busy"),
        (calling(), "", "the model went on calling tools"),
        (String::new(), "", "no answer from http://127.0.0.1"),
    ] {
        let run = asked(reply, &[]);
        let last = run.err.lines().last().unwrap();
        assert!(run.status == 1 && run.out == out && last.starts_with("error: ") && last.contains(sentence), "{run:?}");
    }
}

#[test]
fn a_request_whose_shape_is_refused_is_tried_once_as_portable() {
    let refusal = status(500, "", r#"{"error":{"message":"Conversation roles must alternate"}}"#);
    let server = Server::new(&[refusal.clone(), answer("openai", "Tests."), refusal]);
    let home = home_for(&server, "OPENAI_API_KEY");
    let run = home.run(&ASK);
    assert_eq!((run.status, &*run.out), (0, "Tests.\n"), "{run:?}");
    let [refused, accepted] = [(); 2].map(|()| server.requests.recv().unwrap().body["messages"].clone());
    let alternates = |messages: &serde_json::Value| {
        messages.as_array().unwrap().windows(2).all(|pair| pair[0]["role"] != pair[1]["role"])
    };
    assert!(!alternates(&refused) && alternates(&accepted), "{refused}\n{accepted}");

    let run = home.run(&[&ASK[..], &["--profile", "standard"]].concat());
    assert!(run.status == 1 && run.err.contains("HTTP 500: Conversation roles must alternate"), "{run:?}");
}

#[test]
fn a_call_is_answered_as_not_run_and_the_model_is_asked_on() {
    let server = Server::new(&[calling(), answer("openai", "Tests.")]);
    let run = home_for(&server, "OPENAI_API_KEY").run(&ASK);
    assert_eq!((run.status, &*run.out), (0, "Tests.\n"), "{run:?}");
    let second = server.requests.iter().last().unwrap().body;
    assert_eq!(second["messages"].as_array().unwrap().last().unwrap()["tool_call_id"], "c");
}

#[test]
fn a_server_that_hangs_is_given_up_on() {
    for (reply, out) in [(String::new(), ""), (STREAM.into(), ""), (chat("Half", None), "Half\n")] {
        let run = asked(reply + HANG, &["--timeout", "1"]);
        assert!(run.status == 1 && run.out == out && run.err.contains("the server was silent for 1 second"), "{run:?}");
    }
}

#[test]
fn a_whole_reply_and_a_character_cut_in_two_are_read() {
    let whole =
        json!({"choices": [{"index": 0, "message": {"role": "assistant", "content": "😀"}, "finish_reason": "stop"}]});
    let halves = chat("A", None).replace("\"A\"", r#""\ud83d""#)
        + &chat("B", Some("stop"))[STREAM.len()..].replace("\"B\"", r#""\ude00""#);
    for reply in [status(200, "", &whole.to_string()), halves] {
        let run = asked(reply, &[]);
        assert_eq!((run.status, &*run.out), (0, "😀\n"), "{run:?}");
    }
}

#[test]
fn json_gives_the_thread_and_then_the_answer() {
    let run = asked(answer("openai", "Two tests."), &["--json"]);
    let lines: Vec<serde_json::Value> = run.out.lines().map(|line| line.parse().unwrap()).collect();
    assert!(run.status == 0 && lines[0]["thread"].is_string(), "{run:?}");
    assert_eq!(lines[1..].iter().map(|line| line["text"].as_str().unwrap()).collect::<String>(), "Two tests.");
}

#[test]
fn a_redirect_is_not_followed() {
    let other = Server::new(&[answer("openai", "Followed.")]);
    for code in [302, 307] {
        let run = asked(status(code, &format!("location: {}/there\r\n", other.url), ""), &[]);
        assert!(run.status == 1 && run.err.contains(&format!("redirects to {}/there", other.url)), "{run:?}");
    }
    assert!(other.requests.try_recv().is_err());
}
