//! Forks as sessions that an agent resumes.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use sidelog_abi::{INVALID_ARGUMENT, IO, UNSUPPORTED};
use sidelog_testkit::{WRITERS, sample};

use crate::support::{RUNNING, after_reply, ask, assert_in_order, call, fork, has, kept};
use crate::{claude_code, codex, pi};

const AGENTS: [&str; 3] = ["claude-code", "codex", "pi"];
const BOUNDARY: &str = "Side conversation boundary";
const ID: &str = "11111111-2222-4333-8444-555555555555";

fn parents() -> [(&'static str, Vec<Value>); 3] {
    [("claude-code", claude_code::mid_tool()), ("codex", codex::mid_tool()), ("pi", pi::mid_tool())]
}

fn harness_log() -> Vec<Value> {
    sample().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn messages(format: &str, lines: &[Value]) -> Value {
    call(format, lines, "log_messages", json!({})).json()
}

#[test]
fn any_log_forks_into_a_session_of_any_agent_that_reads_back_clean() {
    for (from, parent) in parents() {
        for to in WRITERS {
            let child = fork(from, &parent, json!({"as": to, "id": ID}));
            assert_in_order(&messages(to, &child), &["Fix it.", "total.py", RUNNING, BOUNDARY]);
            let info = call(to, &child, "log_info", json!({})).json();
            let id = if to == "opencode" { format!("ses_{}", ID.replace('-', "")) } else { ID.into() };
            assert_eq!([&info["header"]["id"], &info["warnings"]], [&json!(id), &json!([])], "{from} as {to}");
        }
    }
}

#[test]
fn a_fork_into_the_same_agent_keeps_the_parents_request() {
    for (format, parent) in parents() {
        let child = fork(format, &parent, json!({"as": format}));
        let [of_parent, of_child] = [parent, child].map(|lines| ask(format, &lines, json!({})));
        assert!(has(&json!(kept(&of_child)), "Secret plan."));
        assert_eq!(kept(&of_child), kept(&of_parent), "{format}");
    }
}

#[test]
fn another_agent_gets_neither_the_reasoning_nor_the_instructions_nor_the_models_name() {
    for (from, parent) in parents() {
        for to in WRITERS.into_iter().filter(|to| *to != from) {
            let child = json!(fork(from, &parent, json!({"as": to})));
            for private in ["Secret plan.", "Be exact.", "claude-x", "gpt-x", r#""m""#] {
                assert!(!has(&child, private), "{from} as {to} has {private}");
            }
        }
    }
}

#[test]
fn at_leaves_out_what_came_later() {
    for (from, parent) in parents() {
        for to in WRITERS {
            let child = fork(from, &parent, json!({"as": to, "at": after_reply(from, &parent, 0)}));
            assert_in_order(&messages(to, &child), &["Fix it.", RUNNING, BOUNDARY]);
            assert!(!has(&json!(child), "total.py"), "{from} as {to}");
        }
    }
}

#[test]
fn every_cut_of_a_harness_log_gives_a_session_whose_request_needs_no_repair() {
    let parent = harness_log();
    let events = call("dsh", &parent, "log_info", json!({})).json()["events"].as_u64().unwrap();
    for at in 0..=events {
        for to in WRITERS {
            let child = fork("dsh", &parent, json!({"as": to, "at": at}));
            let asked = ask(to, &child, json!({"provider": "openai", "base": {"model": "m"}}));
            assert_eq!(asked["repairs"], json!([]), "{to} at {at}");
        }
    }
}

#[test]
fn a_codex_copy_is_numbered_without_a_gap_and_ends_its_turn() {
    let child = fork("codex", &codex::mid_tool(), json!({"as": "codex", "id": ID}));
    assert!(child.iter().enumerate().all(|(index, line)| line["ordinal"] == index));
    let meta = &child[0]["payload"];
    assert_eq!([&meta["id"], &meta["session_id"], &meta["forked_from_id"]], [ID, ID, "thread"]);
    assert_eq!(child.last().unwrap()["payload"]["type"], "task_complete");
}

#[test]
fn a_claude_code_copy_has_its_own_title_and_none_of_the_parents_queue() {
    let mut parent = claude_code::mid_tool();
    parent.push(json!({"type": "custom-title", "customTitle": "Parent's", "sessionId": "s"}));
    parent
        .push(json!({"type": "queue-operation", "operation": "enqueue", "content": "Then deploy.", "sessionId": "s"}));
    let child = json!(fork("claude-code", &parent, json!({"as": "claude-code", "question": "Why?"})));
    assert!(has(&child, "Side: Why?") && !has(&child, "Parent's") && !has(&child, "Then deploy."));
}

#[test]
fn a_claude_code_log_with_a_broken_chain_is_retold_so_that_the_child_has_all_of_it() {
    let mut parent = claude_code::mid_tool();
    parent.push(json!({"type": "user", "uuid": "u9", "parentUuid": "lost", "message": {"content": "Go on."}}));
    let child = fork("claude-code", &parent, json!({"as": "claude-code"}));
    assert_in_order(&json!(child), &["Fix it.", "Go on.", BOUNDARY]);
    assert!(!has(&json!(child), r#""lost""#));
}

#[test]
fn ids_and_names_that_a_provider_would_refuse_are_replaced() {
    let mut parent = codex::mid_tool();
    for index in [7, 8, 9] {
        parent[index]["payload"]["call_id"] = "used twice".into();
        parent[index]["payload"]["name"] = "mcp.run".into();
    }
    let child = fork("codex", &parent, json!({"as": "claude-code"}));
    let request = json!({"model": "m", "max_tokens": 1, "messages": child.iter().filter_map(|line| line.get("message"))
        .map(|message| json!({"role": message["role"], "content": message["content"]})).collect::<Vec<_>>()});
    let checked = sidelog_testkit::pure("check_request", json!({"provider": "anthropic", "request": request}));
    assert_eq!(checked.json()["problems"], json!([]));
    assert_in_order(&request, &["mcp_run", "total.py", "mcp_run", RUNNING]);
}

#[test]
fn a_saved_session_is_where_its_agent_looks_and_replaces_nothing() {
    let home = tempfile::tempdir().unwrap();
    let places = [".claude/projects/-my-project/", ".codex/sessions/", ".pi/agent/sessions/--my project--/"];
    let save = |to| {
        let options = json!({"as": to, "id": ID, "cwd": "/my project", "env": {"HOME": home.path()}});
        call("dsh", &harness_log(), "log_save_child", options)
    };
    for (to, place) in AGENTS.into_iter().zip(places) {
        let saved = save(to).json();
        let path = saved["path"].as_str().unwrap();
        assert!(
            Path::new(path).starts_with(home.path().join(place)) && path.ends_with(&format!("{ID}.jsonl")),
            "{path}"
        );
        assert_eq!([&saved["id"], &saved["cwd"]], [ID, "/my project"]);
        assert!(has(&saved["command"][2], ID));
        assert_in_order(&fs::read_to_string(path).unwrap(), &["npm test", RUNNING, BOUNDARY]);
    }
    save("claude-code").failure(IO);
}

#[test]
fn an_agent_that_cannot_resume_and_an_id_that_none_would_find_are_refused() {
    let child = |options| call("dsh", &harness_log(), "log_child", options);
    assert!(child(json!({"as": "gemini-cli"})).failure(UNSUPPORTED).message.contains("claude-code, codex, pi"));
    assert!(child(json!({"as": "pi", "id": "../parent"})).failure(INVALID_ARGUMENT).message.contains("UUID"));
    assert!(child(json!({"as": "dsh", "id": "side-1"})).text().contains(r#""parentSession":"sample""#));
}
