//! Copilot CLI's sessions: what its model is sent for their lines, and the copies that it resumes.

use serde_json::{Value, json};
use sidelog_testkit::{Context, Handle};

use crate::support::*;

pub const TOOLS: &str = include_str!("../logs/copilot.tools.jsonl");
const REWRITTEN: &str = include_str!("../logs/copilot.rewritten.jsonl");

fn event(kind: &str, data: Value) -> Value {
    json!({"type": kind, "data": data, "id": "e", "parentId": null, "timestamp": "2026-03-01T10:00:00.000Z"})
}

fn first_lines(text: &str, count: usize) -> String {
    text.split_inclusive('\n').take(count).collect()
}

fn tool_blocks(log: Handle<'_>) -> Vec<Value> {
    let blocks = log.call("log_view", json!({"as": "blocks"})).json();
    blocks["items"].as_array().unwrap().iter().filter_map(|block| block.get("tool")).cloned().collect()
}

#[test]
fn the_model_sees_what_copilot_adds_and_nothing_of_a_sub_agent_but_its_answer() {
    let cx = Context::default();
    let log = open(&cx, "copilot", TOOLS);
    let expected = [
        "plugin: <current_datetime>10:00</current_datetime>",
        "user: Fix @a.py | <image>",
        "plugin: <tagged_files>\n* /a.py (2 lines)\n</tagged_files>",
        r#"model: (Edit first.) | On it. | c1=edit{"path":"/a.py","old_str":"1","new_str":"2"} | c2=bash{"command":"make"} | c3=task{"prompt":"Count."}"#,
        "tool: c2!no rule\n<shellId: 0 completed with exit code 2>",
        "tool: c1>Updated.",
        "tool: c3>Five.",
        "user: Test too.",
        r#"model: c4=bash{"command":"make test"}"#,
        "tool: c4><command with shellId: 1 is still running after 30 seconds.>",
        "model: It runs.",
        "plugin: It has ended.",
        r#"model: c5=bash{"command":"rm a.py"}"#,
        "tool: c5!The execution of this tool, or a previous tool was interrupted.",
        "plugin: <user_shell_command_output>\nThe user executed a shell command directly in their terminal (exit code 0).\n\n\
         Command:\nls\n\nOutput:\na.py\n</user_shell_command_output>",
        "user: Again.",
    ];
    assert_eq!(conversation(log), expected);
    assert_eq!(endings(log), ["completed", "aborted", "error"]);
    assert_eq!(
        usages(log),
        [json!({"inputTokens": 30, "outputTokens": 9, "cacheReadTokens": 60, "cacheWriteTokens": 10})]
    );
    assert_eq!(warnings(log), json!([]));
}

#[test]
fn a_short_prompt_is_not_found_inside_the_time() {
    let prompt =
        event("user.message", json!({"content": "2", "transformedContent": "<time>2026</time>\n\n2\n\n<a>2</a>"}));
    let expected = ["plugin: <time>2026</time>", "user: 2", "plugin: <a>2</a>"];
    assert_eq!(conversation(open(&Context::default(), "copilot", &jsonl(&[prompt]))), expected);
}

#[test]
fn a_summary_replaces_what_was_before_its_start_and_quotes_prompts_and_skills() {
    let cx = Context::default();
    let before = conversation(open(&cx, "copilot", &first_lines(REWRITTEN, 11)));
    assert_eq!([&before[0], &before[3]], ["user: Ship it.", "plugin: <skill-context>Tag first.</skill-context>"]);

    let summary = "plugin: Some of the conversation history has been summarized to free up context.\n\n\
        You were originally given instructions from a user over one or more turns. Here were the user messages:\n\
        <user_message>\nShip it.\n</user_message>\n\nHere is a summary of the prior context:\n<summary>\nA release.\n</summary>\n\n\n\
        <invoked_skills>\n## Most recent skill: ship\nPath: /SKILL.md\n\nContinue to follow these instructions:\n\nTag first.\n</invoked_skills>";
    let expected =
        [summary, r#"model: Tagging. | c2=bash{"command":"git tag"}"#, "tool: c2>v1", "model: Shipped | as v1."];
    assert_eq!(conversation(open(&cx, "copilot", REWRITTEN)), expected);
    check_growth("copilot", REWRITTEN.split_inclusive('\n'));
}

#[test]
fn of_many_prompts_a_summary_quotes_the_first_and_the_latest() {
    let prompt = |nth| event("user.message", json!({"content": format!("u{nth} {}", "x".repeat(3000))}));
    let compaction = event("session.compaction_complete", json!({"success": true, "summaryContent": "All."}));
    let lines: Vec<_> = (0..60).map(prompt).chain([compaction]).collect();
    let [summary] = &conversation(open(&Context::default(), "copilot", &jsonl(&lines)))[..] else { panic!() };
    let gap = "u0 \n</user_message>\n... 52 messages omitted ...\n<user_message>\nu53 ";
    assert!(summary.replace('x', "").contains(gap), "{summary}");
}

#[test]
fn a_command_runs_on_until_a_notification_says_how_it_ended() {
    let cx = Context::default();
    let result = |text: &str| tool_blocks(open(&cx, "copilot", text)).remove(3)["result"].take();
    let (before, after) = (result(&first_lines(TOOLS, 19)), result(TOOLS));
    assert_eq!([&before["ok"], &before["running"]], [true, true]);
    assert_eq!([&after["ok"], &after["running"]], [&json!(false), &Value::Null]);
}

#[test]
fn an_edit_has_the_diff_that_copilot_logged() {
    let cx = Context::default();
    assert_eq!(
        tool_blocks(open(&cx, "copilot", TOOLS))[0]["result"]["diff"],
        "--- a/a.py\n+++ b/a.py\n@@ -1,1 +1,1 @@\n-x = 1\n+x = 2\n"
    );
}

#[test]
fn a_server_is_never_taken_for_the_makers() {
    let cx = Context::default();
    let through_github = TOOLS.replace(r#""isByok":true"#, r#""isByok":false"#);
    for (text, server) in [(TOOLS, "the URL in COPILOT_PROVIDER_BASE_URL"), (&through_github, "GitHub Copilot")] {
        let asked = open(&cx, "copilot", text).call("log_side_request", json!({"question": "Why?"})).json();
        assert_eq!(
            [&asked["provider"], &asked["server"], &asked["atMaker"]],
            [&json!("anthropic"), &json!(server), &json!(false)]
        );
        assert!(asked["request"]["system"].to_string().contains("You are a coding agent."));
    }
}

#[test]
fn a_copy_is_one_chain_without_the_parents_permissions_and_answers_the_open_calls() {
    let cx = Context::default();
    let parent = open(&cx, "copilot", &first_lines(TOOLS, 9));
    let text = parent.call("log_child", json!({"as": "copilot", "cwd": "/"})).text();
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.windows(2).all(|pair| pair[1]["parentId"] == pair[0]["id"]));
    assert!(!text.contains("allowAllPermissions") && !text.contains("c0911070"));

    let (before, child) = (conversation(parent), conversation(open(&cx, "copilot", &text)));
    let [kept @ .., result, boundary] = &child[..] else { panic!() };
    assert_eq!(kept, before);
    assert!(result.starts_with("tool: c3>This call is still running"), "{result}");
    assert!(boundary.starts_with("plugin: Side conversation boundary"), "{boundary}");
}

#[test]
fn the_calls_of_other_agents_have_a_headline_and_a_diff() {
    let todos =
        json!({"todos": [{"content": "Read", "status": "completed"}, {"content": "Fix", "status": "in_progress"}]});
    let (changed, made) = (Some("--- /a\n+++ /a\n@@\n-1\n+2\n"), Some("--- /a\n+++ /a\n@@\n+2\n"));
    let cases = [
        ("create", json!({"path": "/a", "file_text": "2"}), "/a", made),
        ("grep", json!({"pattern": "x", "paths": "src"}), "x in src", None),
        ("edit", json!({"filePath": "/a", "oldString": "1", "newString": "2"}), "/a", changed),
        ("write", json!({"content": "2", "filePath": "/a"}), "/a", made),
        ("apply_patch", json!({"patchText": "*** Begin Patch\n*** Update File: /a\n@@\n-1\n+2\n"}), "/a", changed),
        ("todowrite", todos, "1 of 2 done: Fix", None),
        ("run_shell_command", json!({"description": "List", "command": "ls"}), "ls", None),
        ("edit", json!({"file_path": "/a", "old_string": "1", "new_string": "2"}), "/a", changed),
        ("write_file", json!({"file_path": "/a", "content": "2"}), "/a", made),
    ];
    for (name, arguments, headline, diff) in cases {
        let call = json!({"toolCallId": "c", "name": name, "arguments": arguments});
        let lines = [
            event("assistant.message", json!({"content": "", "toolRequests": [call]})),
            event("tool.execution_complete", json!({"toolCallId": "c", "success": true})),
        ];
        let block = tool_blocks(open(&Context::default(), "copilot", &jsonl(&lines))).remove(0);
        assert_eq!((block["headline"].as_str(), block["result"]["diff"].as_str()), (Some(headline), diff), "{name}");
    }
}
