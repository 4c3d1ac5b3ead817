//! `sidelog ask` and `sidelog check`.

mod common;

use std::io;
use std::process::Command;

use common::sidelog;
use serde_json::{Value, json};
use sidelog_testkit::{SAMPLE, file_of};

const DANGLING: &str = r#"{"model":"m","messages":[{"role":"user","content":"Go."},
  {"role":"assistant","tool_calls":[{"id":"c","type":"function","function":{"name":"sh","arguments":"{}"}}]}]}"#;

#[test]
fn an_asked_request_passes_the_check_and_ends_with_the_question() {
    let lists =
        [("openai", "messages"), ("anthropic", "messages"), ("openai-responses", "input"), ("gemini", "contents")];
    for (provider, list) in lists {
        let asked = sidelog(&["ask", SAMPLE, "what is left?", "--to", provider], "");
        let request: Value = serde_json::from_str(&asked.out).unwrap();
        assert_eq!(request["model"].as_str(), (provider != "gemini").then_some("example-model"));
        assert!(request[list].as_array().unwrap().last().unwrap().to_string().contains("what is left?"));
        let checked = sidelog(&["check", "-", "--provider", provider], &asked.out);
        assert_eq!((checked.status, checked.out.as_str()), (0, "No problems found.\n"));
    }
}

#[test]
fn flags_supply_what_the_log_lacks() {
    let log = r#"{"type":"user","uuid":"u","parentUuid":null,"message":{"content":"Hello"}}"#;
    let bare = sidelog(&["ask", "-", "why?", "--to", "anthropic"], log);
    assert!(bare.status == 1 && bare.err.contains("--model"), "{bare:?}");
    let flags = ["--model", "big", "--max-tokens", "9", "--set", "stream=true"];
    let request: Value =
        serde_json::from_str(&sidelog(&[&["ask", "-", "why?", "--to", "anthropic"][..], &flags].concat(), log).out)
            .unwrap();
    assert_eq!(
        [&request["model"], &request["max_tokens"], &request["stream"]],
        [&json!("big"), &json!(9), &json!(true)]
    );
    assert_eq!(sidelog(&["ask", "-", "why?", "--to", "anthropic", "--set", "user=me"], log).status, 2);
}

#[test]
fn the_limit_on_the_answer_has_each_providers_name() {
    for (provider, pointer) in
        [("openai-responses", "/max_output_tokens"), ("gemini", "/generationConfig/maxOutputTokens")]
    {
        let request: Value =
            sidelog(&["ask", SAMPLE, "why?", "--to", provider, "--max-tokens", "9"], "").out.parse().unwrap();
        assert_eq!(request.pointer(pointer), Some(&json!(9)));
    }
}

#[test]
fn a_request_for_a_strict_server_passes_that_servers_check() {
    let ask = |flags: &[&str]| sidelog(&[&["ask", SAMPLE, "why?", "--to", "openai"], flags].concat(), "").out;
    let check = |request| sidelog(&["check", "-", "--provider", "openai", "--profile", "mistral"], request).status;
    assert_eq!([check(ask(&[])), check(ask(&["--profile", "mistral"]))], [1, 0]);
    assert_eq!(sidelog(&["check", "-", "--provider", "openai", "--profile", "strict"], DANGLING).status, 2);
}

#[test]
fn tools_can_be_turned_off_and_a_budget_set() {
    let ask = |flags: &[&str]| sidelog(&[&["ask", SAMPLE, "why?", "--to", "openai"], flags].concat(), "");
    let tools = r#"tools=[{"type":"function","function":{"name":"bash"}}]"#;
    assert_eq!(ask(&["--no-tools", "--set", tools]).out.parse::<Value>().unwrap()["tool_choice"], "none");
    let tight = ask(&["--budget", "10"]);
    assert!(tight.status == 1 && tight.err.contains("budget"), "{tight:?}");
}

#[test]
fn a_problem_is_placed_in_the_providers_own_list() {
    let checked =
        sidelog(&["check", "-", "--provider", "gemini"], r#"{"contents":[{"parts":[]},{"parts":[{"text":"a"}]}]}"#);
    assert!(checked.out.starts_with("contents[0]: "), "{checked:?}");
}

#[test]
fn problems_are_listed_and_can_be_repaired() {
    let checked = sidelog(&["check", "-", "--provider", "openai"], DANGLING);
    assert!(
        checked.status == 1 && checked.out.starts_with("messages[1]: ") && checked.out.ends_with("(O1)\n"),
        "{checked:?}"
    );
    let repaired = sidelog(&["check", "-", "--provider", "openai", "--repair"], DANGLING);
    assert!(repaired.status == 0 && repaired.err.starts_with("repaired: messages[1]: "), "{repaired:?}");
    assert_eq!(sidelog(&["check", "-", "--provider", "openai"], repaired.out).status, 0);
}

#[test]
fn the_other_providers_request_says_so() {
    let run = sidelog(&["check", "-", "--provider", "anthropic"], DANGLING);
    assert!(run.status == 1 && run.err.to_lowercase().contains("openai"), "{run:?}");
}

#[test]
fn problems_fail_the_check_even_if_nobody_reads_them() {
    let (request, (reader, unread)) = (file_of(r#"{"messages":[]}"#), io::pipe().unwrap());
    drop(reader);
    let mut check = Command::new(env!("CARGO_BIN_EXE_sidelog"));
    let run = check.args(["check", "--provider", "openai"]).arg(&request).stdout(unread).output().unwrap();
    assert_eq!((run.status.code(), &*run.stderr), (Some(1), &b""[..]));
}
