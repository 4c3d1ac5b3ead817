//! A session that another agent takes over: what its model is told, and what is cut to fit.

use serde_json::{Value, json};
use sidelog_testkit::{Context, Handle};

const AGENTS: [&str; 6] = ["claude-code", "codex", "pi", "opencode", "copilot", "qwen-code"];

/// A log of Claude Code. Each turn is a prompt and the outputs of its steps, and an output of `None` has not come.
fn parent<'a>(cx: &'a Context, turns: &[(&str, &[Option<&str>])]) -> Handle<'a> {
    let mut messages = Vec::new();
    for (prompt, outputs) in turns {
        messages.push(json!({"role": "user", "content": prompt}));
        for output in *outputs {
            let id = format!("call_{}", messages.len());
            let call = json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": format!("run {id}")}});
            messages.push(json!({"role": "assistant", "id": id, "content": [call], "stop_reason": "tool_use"}));
            let result = |output| json!([{"type": "tool_result", "tool_use_id": id, "content": output}]);
            messages.extend(output.map(|output| json!({"role": "user", "content": result(output)})));
        }
    }
    let line = |(nth, message): (usize, &Value)| {
        let parent = nth.checked_sub(1).map(|before| format!("u{before}"));
        format!(
            "{}\n",
            json!({"type": message["role"], "uuid": format!("u{nth}"), "parentUuid": parent, "message": message})
        )
    };
    read(cx, "claude-code", &messages.iter().enumerate().map(line).collect::<String>())
}

fn read<'a>(cx: &'a Context, format: &str, text: &str) -> Handle<'a> {
    let log = cx.open("log_open", json!({"format": format}));
    log.call("log_append", text).bytes();
    log
}

fn hand_over<'a>(cx: &'a Context, log: Handle<'_>, agent: &str, budget: Option<u64>) -> Handle<'a> {
    read(cx, agent, &log.call("log_child", json!({"as": agent, "cwd": "/", "handOver": true, "budget": budget})).text())
}

fn seen(log: Handle<'_>) -> String {
    log.call("log_messages", "").text()
}

#[test]
fn the_model_is_told_that_it_takes_over_and_what_has_no_outcome() {
    let cx = Context::default();
    let log = parent(&cx, &[("Fix it.", &[Some("done"), None])]);
    let note = "Hand-over of this session from Claude Code.

The conversation above took place there, and you now take the work over. The user's requests and decisions in it still \
hold. Carry on from where it stopped, as the user's next message asks.

The calls above were made with the tools of Claude Code. Their names and arguments are not yours: call only the tools \
that you are offered now.

These calls have no known outcome. Check what each has done before you rely on it or repeat it:
- Bash: run call_3";
    for agent in AGENTS {
        let child = hand_over(&cx, log, agent, None);
        let seen = seen(child);
        assert_eq!(seen.contains(&json!(note).to_string()), agent != "claude-code", "{agent}: {seen}");
        assert!(seen.contains("- Bash: run call_3") && seen.contains("Its outcome is unknown"), "{agent}");
        assert!(!seen.contains("Side conversation") && !seen.contains("parent session"), "{agent}");
        let blocks = child.call("log_view", json!({"as": "blocks"})).json();
        let prompts = blocks["items"].as_array().unwrap().iter().filter(|block| block["role"] == "user");
        assert_eq!(prompts.count(), 1, "{agent} shows the note as the user's");
    }
}

#[test]
fn a_side_thread_is_handed_over_without_its_boundary() {
    let cx = Context::default();
    let fork = parent(&cx, &[("Fix it.", &[Some("done")])]).call("log_child", json!({"as": "pi", "cwd": "/"})).text();
    for agent in ["pi", "codex"] {
        let seen = seen(hand_over(&cx, read(&cx, "pi", &fork), agent, None));
        assert!(
            seen.contains("Fix it.") && seen.contains("from pi.") && !seen.contains("Side conversation"),
            "{agent}"
        );
    }
}

#[test]
fn a_budget_costs_old_results_then_old_turns_then_the_last_turns_steps() {
    let cx = Context::default();
    let long = |mark: &str| format!("{} {mark}", "7".repeat(3000));
    let [first, old, middle, last] = ["FIRST", "OLD", "MIDDLE", "LAST"].map(long);
    let log = parent(&cx, &[(&first, &[Some(&old)]), ("PROMPT", &[Some(&middle), Some(&last)])]);
    let kept = |budget| {
        let child = hand_over(&cx, log, "codex", Some(budget));
        let request = child
            .call("log_side_request", json!({"question": "Why?", "provider": "openai", "base": {"model": "m"}}))
            .json();
        assert_eq!(request["repairs"], json!([]));
        let marks = ["FIRST", "OLD", "MIDDLE", "LAST", "PROMPT", "run call_4", "left out to fit"];
        marks.into_iter().filter(|mark| seen(child).contains(mark)).collect::<Vec<_>>()
    };
    assert_eq!(kept(13_000), ["FIRST", "OLD", "MIDDLE", "LAST", "PROMPT", "run call_4"]);
    assert_eq!(kept(10_000), ["FIRST", "MIDDLE", "LAST", "PROMPT", "run call_4"]);
    assert_eq!(kept(7_000), ["FIRST", "LAST", "PROMPT", "run call_4"]);
    assert_eq!(kept(4_000), ["LAST", "PROMPT", "run call_4", "left out to fit"]);
    assert_eq!(kept(1_000), ["PROMPT", "run call_4", "left out to fit"]);
    assert_eq!(kept(400), ["PROMPT", "left out to fit"]);
    let refused = log.call("log_child", json!({"as": "codex", "handOver": true, "budget": 50})).either();
    assert!(refused.contains("over-budget"), "{refused}");
}

#[test]
fn an_agents_own_session_is_not_cut_unless_a_budget_is_given() {
    let cx = Context::default();
    let log = parent(&cx, &[("Count.", &[Some(&"7".repeat(400_000))])]);
    let is_cut = |agent, budget| seen(hand_over(&cx, log, agent, budget)).contains("shortened to fit");
    assert_eq!(
        [is_cut("claude-code", None), is_cut("claude-code", Some(9000)), is_cut("codex", None)],
        [false, true, true]
    );
}
