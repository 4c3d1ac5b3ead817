//! Which server a question goes to, by which way, and with whose key. A maker's URL is only ever named in a dry run.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use serde_json::json;

use crate::home::{Home, Run};
use crate::server::{Server, answer, status};
use crate::{ASK, KEY, home_for};

const OTHER_KEY: &str = "made-up-other-key";

/// A dry run on a session of Codex whose server is called `provider`.
fn plan(provider: Option<&str>, variables: &[(&str, &str)], flags: &[&str]) -> Run {
    let mut home = Home::new();
    let log = home.write(
        "rollout.jsonl",
        &[
            json!({"type": "session_meta", "payload": {"id": "s", "model_provider": provider}}),
            json!({"type": "turn_context", "payload": {"model": "m"}}),
            json!({"type": "response_item", "payload": {"type": "message", "role": "user", "content": "Private."}}),
        ],
    );
    [("OPENAI_API_KEY", KEY)].iter().chain(variables).for_each(|(name, value)| home.set(name, value));
    home.run(&[&["btw", "Why?", log.to_str().unwrap(), "--dry-run"], flags].concat())
}

#[test]
fn the_maker_is_asked_only_if_the_conversation_has_been_there_or_the_user_chose_it() {
    const MAKER: &str = "To      https://api.openai.com/v1/responses\nModel   m\nKey     OPENAI_API_KEY\nSize    ";
    for run in [plan(Some("openai"), &[], &[]), plan(Some("azure"), &[], &["--to", "openai-responses"])] {
        assert!(run.status == 0 && run.out.starts_with(MAKER) && !format!("{run:?}").contains(KEY), "{run:?}");
    }
    for (provider, cause) in [(Some("azure"), "used another server (azure)"), (None, "does not say which server")] {
        let run = plan(provider, &[], &[]);
        let says_how =
            ["--endpoint", "OPENAI_BASE_URL", "--to openai-responses"].iter().all(|way| run.err.contains(way));
        assert!(run.status == 1 && run.out.is_empty() && run.err.contains(cause) && says_how, "{run:?}");
    }
}

#[test]
fn a_dry_run_sends_nothing_to_a_server_that_was_chosen() {
    let server = Server::new(&[answer("openai-responses", "Sent.")]);
    let by_variable = plan(Some("azure"), &[("OPENAI_BASE_URL", &server.url), ("OPENAI_ORG_ID", "org-secret")], &[]);
    let by_flag = plan(Some("azure"), &[], &["--endpoint", &server.url]);
    for (run, key) in [(&by_variable, "OPENAI_API_KEY"), (&by_flag, "none")] {
        let start = format!("To      {}/responses\nModel   m\nKey     {key}\n", server.url);
        assert!(run.status == 0 && run.out.starts_with(&start) && run.out.ends_with(" tokens\n"), "{run:?}");
    }
    assert!(by_variable.out.contains("openai-organization, from OPENAI_ORG_ID") && !by_variable.out.contains("secret"));
    assert!(server.requests.try_recv().is_err());
}

/// The headers with which `provider` is asked, of those that are not always there.
fn headers(provider: &str, variables: &[(&str, &str)], is_named: bool, flags: &[&str]) -> Vec<String> {
    let server = Server::new(&[answer(provider, "Yes.")]);
    let mut home = home_for(&server, "UNUSED");
    variables.iter().for_each(|(name, value)| home.set(name, value));
    let endpoint = if is_named { vec!["--endpoint", &server.url] } else { Vec::new() };
    let run = home.run(&[&ASK[..5], &[provider], &endpoint, flags].concat());
    assert_eq!(run.out, "Yes.\n", "{run:?}");
    let usual = ["accept", "anthropic-version", "connection", "content-length", "content-type", "host", "user-agent"];
    let sent = server.requests.recv().unwrap().headers.into_iter().filter(|(name, _)| !usual.contains(&&**name));
    sent.map(|(name, value)| format!("{name}: {value}")).collect()
}

#[test]
fn an_endpoint_gets_only_the_key_that_is_named_for_it() {
    let set = [
        ("OPENAI_API_KEY", KEY),
        ("OPENAI_ORG_ID", "org"),
        ("ANTHROPIC_AUTH_TOKEN", KEY),
        ("ANTHROPIC_CUSTOM_HEADERS", "x-gate: secret"),
        ("GEMINI_API_KEY", KEY),
        ("LOCAL", OTHER_KEY),
    ];
    for (provider, header) in
        [("openai", "authorization: Bearer"), ("anthropic", "x-api-key:"), ("gemini", "x-goog-api-key:")]
    {
        assert_eq!(headers(provider, &set, true, &[]), [""; 0]);
        assert_eq!(headers(provider, &set, true, &["--key-env", "LOCAL"]), [format!("{header} {OTHER_KEY}")]);
    }
    let token = headers("anthropic", &set, true, &["--key-env", "ANTHROPIC_AUTH_TOKEN"]);
    assert_eq!(token, [format!("authorization: Bearer {KEY}")]);

    let run = plan(Some("openai"), &[], &["--key-env", OTHER_KEY]);
    assert!(run.status == 1 && run.err.contains("is not set") && !run.err.contains(OTHER_KEY), "{run:?}");
}

#[test]
fn variables_have_the_agents_precedence_and_bring_their_headers() {
    let gateway = [
        ("ANTHROPIC_API_KEY", KEY),
        ("ANTHROPIC_AUTH_TOKEN", "token"),
        ("ANTHROPIC_CUSTOM_HEADERS", "X-Gate: a: b\r\nx-team: one, two\n"),
    ];
    let expected = ["authorization: Bearer token", "x-gate: a: b", "x-team: one, two"];
    assert_eq!(headers("anthropic", &gateway, false, &[]), expected);

    let account = [("OPENAI_API_KEY", "k"), ("OPENAI_ORGANIZATION", "o"), ("OPENAI_PROJECT_ID", "p")];
    let expected = ["authorization: Bearer k", "openai-organization: o", "openai-project: p"];
    assert_eq!(headers("openai", &account, false, &[]), expected);

    let gemini = [
        ("GEMINI_API_KEY", "k"),
        ("GEMINI_API_KEY_AUTH_MECHANISM", "bearer"),
        ("GEMINI_CLI_CUSTOM_HEADERS", "x-a: 1,2, x-b:3"),
    ];
    assert_eq!(headers("gemini", &gemini, false, &[]), ["authorization: Bearer k", "x-a: 1,2", "x-b: 3"]);
}

#[test]
fn the_proxy_is_the_one_that_curl_would_use() {
    let (one, two) = ("http://127.0.0.1:1", "socks5h://user:secret@127.0.0.1:2");
    let cases: [(&str, &[_], Option<u16>); 10] = [
        ("http://a.test", &[("HTTPS_PROXY", one)], None),
        ("https://a.test", &[("HTTP_PROXY", one)], None),
        ("https://a.test", &[("HTTPS_PROXY", one), ("ALL_PROXY", two)], Some(1)),
        ("http://a.test", &[("HTTPS_PROXY", one), ("all_proxy", two)], Some(2)),
        ("http://a.test", &[("http_proxy", "127.0.0.1:1")], Some(1)),
        ("https://api.a.test", &[("ALL_PROXY", two), ("NO_PROXY", "b.test, a.test")], None),
        ("https://a.test", &[("ALL_PROXY", two), ("no_proxy", ".a.test")], None),
        ("https://aa.test", &[("ALL_PROXY", two), ("NO_PROXY", "a.test")], Some(2)),
        ("http://127.0.0.9", &[("ALL_PROXY", two), ("NO_PROXY", "127.0.0.0/8")], None),
        ("http://a.test", &[("ALL_PROXY", two), ("NO_PROXY", "*")], None),
    ];
    for (url, variables, port) in cases {
        let run = plan(None, variables, &["--endpoint", url]);
        let through = port.map(|port| format!(", through the proxy 127.0.0.1:{port}")).unwrap_or_default();
        assert!(run.out.starts_with(&format!("To      {url}/responses{through}\n")), "{variables:?}: {run:?}");
    }
    let run = plan(None, &[("ALL_PROXY", "ftp://user:secret@127.0.0.1")], &["--endpoint", "http://a.test"]);
    assert!(run.status == 1 && run.err.contains("is not the URL of") && !run.err.contains("secret"), "{run:?}");
}

#[test]
fn an_http_proxy_is_asked_for_the_server() {
    let (server, proxy) = (Server::new(&[answer("openai", "Direct.")]), Server::new(&[status(403, "", "")]));
    let mut home = home_for(&server, "OPENAI_API_KEY");
    home.set("HTTP_PROXY", &proxy.url);
    assert_eq!(home.run(&ASK).status, 1);
    assert!(proxy.requests.recv().unwrap().line.contains(&server.url.replace("http://", "")));
    assert!(server.requests.try_recv().is_err());
}

#[test]
fn a_socks_proxy_carries_the_question() {
    let (server, proxy) = (Server::new(&[answer("openai", "Relayed.")]), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut home = home_for(&server, "OPENAI_API_KEY");
    // Nothing listens on this port, so only the proxy can reach the server.
    home.set("OPENAI_BASE_URL", "http://127.0.0.1:1");
    home.set("ALL_PROXY", &format!("socks5://{}", proxy.local_addr().unwrap()));
    let address = server.url.replace("http://", "");
    thread::spawn(move || -> io::Result<u64> {
        let mut client = proxy.accept()?.0;
        let (mut greeting, mut connect) = ([0; 3], [0; 10]);
        client.read_exact(&mut greeting).and_then(|()| client.write_all(&[5, 0]))?;
        client.read_exact(&mut connect).and_then(|()| client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]))?;
        assert_eq!(connect, [5, 1, 0, 1, 127, 0, 0, 1, 0, 1]);
        let mut upstream = TcpStream::connect(address)?;
        let (mut from, mut to) = (client.try_clone()?, upstream.try_clone()?);
        thread::spawn(move || io::copy(&mut from, &mut to));
        io::copy(&mut upstream, &mut client).and_then(|len| client.shutdown(std::net::Shutdown::Both).map(|()| len))
    });
    let run = home.run(&ASK);
    assert_eq!(run.out, "Relayed.\n", "{run:?}");
}
