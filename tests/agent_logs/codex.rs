//! Codex's last request.

use serde_json::{Value, json};
use sidelog_abi::INVALID_ARGUMENT;

use crate::support::{RUNNING, after_reply, ask, assert_in_order, has, kept, listed, try_ask};

const FORMAT: &str = "codex";

fn line(kind: &str, payload: Value) -> Value {
    json!({"timestamp": "2026-03-01T10:00:00.000Z", "type": kind, "payload": payload})
}

fn item(mut payload: Value) -> Value {
    payload["internal_chat_message_metadata_passthrough"] = json!({"create_time": 1});
    line("response_item", payload)
}

fn said(role: &str, text: &str) -> Value {
    let kind = if role == "assistant" { "output_text" } else { "input_text" };
    json!({"type": "message", "role": role, "content": [{"type": kind, "text": text}]})
}

fn exec(id: &str, call_id: &str) -> Value {
    json!({"type": "custom_tool_call", "id": id, "call_id": call_id, "name": "exec", "input": format!("run({call_id})")})
}

fn turn(id: &str, prompt: &str) -> [Value; 3] {
    [
        line("event_msg", json!({"type": "task_started", "turn_id": id})),
        line("turn_context", json!({"model": "gpt-x", "effort": "high"})),
        item(said("user", prompt)),
    ]
}

fn sent() -> [Value; 6] {
    let tools = json!([{"type": "namespace", "name": "functions", "tools": [{"type": "custom", "name": "exec"}]}]);
    [
        json!({"type": "additional_tools", "id": "at_1", "role": "developer", "tools": tools}),
        said("developer", "Be exact."),
        said("user", "Fix it."),
        json!({"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Secret plan."}],
               "encrypted_content": "sealed"}),
        exec("ctc_1", "c1"),
        json!({"type": "custom_tool_call_output", "call_id": "c1", "output": "total.py"}),
    ]
}

pub fn mid_tool() -> Vec<Value> {
    let meta = json!({"id": "thread", "session_id": "root", "cwd": "/gone", "history_mode": "paginated",
                      "base_instructions": {"text": "Be exact."}});
    let [started, context, _] = turn("t1", "");
    let items = sent().into_iter().chain([exec("ctc_c14b", "c2")]).map(item);
    let mut lines: Vec<_> = [line("session_meta", meta), started, context].into_iter().chain(items).collect();
    lines.iter_mut().enumerate().for_each(|(ordinal, line)| line["ordinal"] = ordinal.into());
    lines
}

fn after(more: impl IntoIterator<Item = Value>) -> Vec<Value> {
    mid_tool().into_iter().chain(more).collect()
}

#[test]
fn another_provider_gets_the_tools_that_are_among_the_items() {
    let asked = ask(FORMAT, &mid_tool(), json!({"provider": "openai"}));
    assert_eq!(asked["request"]["tools"][0]["function"]["name"], "exec");
}

#[test]
fn a_side_request_starts_with_the_last_one_that_was_sent() {
    let asked = ask(FORMAT, &mid_tool(), json!({}));
    assert_eq!(kept(&asked), sent());
    assert_eq!(listed(&asked)[6], exec("ctc_c14b", "c2"));
    assert_eq!(listed(&asked)[7], json!({"type": "custom_tool_call_output", "call_id": "c2", "output": RUNNING}));

    let request = &asked["request"];
    assert_eq!(
        [&request["model"], &request["prompt_cache_key"], &request["reasoning"]["effort"]],
        ["gpt-x", "root", "high"]
    );
    assert_eq!([&asked["provider"], &asked["missing"]], [&json!("openai-responses"), &json!([])]);
    assert_eq!(kept(&ask(FORMAT, &mid_tool(), json!({"at": after_reply(FORMAT, &mid_tool(), 0)}))), &sent()[..3]);
}

#[test]
fn a_call_that_a_kill_left_open_is_aborted_as_codex_does_it_and_images_lose_their_detail() {
    let mut lines = after(turn("t2", "Again."));
    lines[9]["payload"]["id"] = "ctc_b2510b8990bae446421a".into();
    let picture = |image| json!({"type": "message", "role": "user", "content": [image]});
    lines
        .push(item(picture(json!({"type": "input_image", "image_url": "data:image/png;base64,AA", "detail": "high"}))));
    lines.push(item(said("assistant", "Done.")));

    let asked = ask(FORMAT, &lines, json!({}));
    let id = "ctco_5b0acdbd-5fef-58b9-a873-eddad05015e5";
    assert_eq!(
        kept(&asked)[7],
        json!({"type": "custom_tool_call_output", "id": id, "call_id": "c2", "output": "aborted"})
    );
    assert_eq!(kept(&asked)[9], picture(json!({"type": "input_image", "image_url": "data:image/png;base64,AA"})));
}

#[test]
fn a_compaction_replaces_the_items_until_a_rollback_undoes_it() {
    let sealed = json!({"type": "compaction", "encrypted_content": "summary"});
    let [started, context, prompt] = turn("t2", "Go on.");
    let compacted = line("compacted", json!({"message": "", "replacement_history": [sent()[0], sealed]}));
    let mut lines = after([started, compacted, context, prompt, item(said("assistant", "Done."))]);

    let expected = [sent()[0].clone(), sealed, said("user", "Go on.")];
    assert_eq!(kept(&ask(FORMAT, &lines, json!({}))), expected);
    assert_eq!(listed(&ask(FORMAT, &lines, json!({"base": {"model": "gpt-y"}})))[..3], expected);
    assert!(has(&ask(FORMAT, &lines, json!({"provider": "openai"}))["missing"], "encrypted"));

    lines.push(line("event_msg", json!({"type": "thread_rolled_back", "num_turns": 1})));
    let asked = ask(FORMAT, &lines, json!({}));
    assert_eq!(kept(&asked), sent());
    assert!(!has(&asked, "Go on."));
}

#[test]
fn an_encrypted_summary_under_its_other_name_is_reported_too() {
    let sealed = json!({"type": "context_compaction", "encrypted_content": "summary"});
    let [started, context, prompt] = turn("t2", "Go on.");
    let compacted = line("compacted", json!({"message": "", "replacement_history": [sent()[0], sealed]}));
    let lines = after([started, compacted, context, prompt, item(said("assistant", "Done."))]);
    assert!(has(&ask(FORMAT, &lines, json!({"provider": "openai"}))["missing"], "encrypted"));
}

#[test]
fn a_model_whose_tools_are_not_logged_gets_the_base_instructions_and_says_what_is_missing() {
    let mut lines = mid_tool();
    lines.drain(3..5);
    let asked = ask(FORMAT, &lines, json!({}));
    assert_eq!(kept(&asked), &sent()[1..]);
    assert!(has(&asked["missing"], "tool definitions"));
}

#[test]
fn a_history_that_starts_in_a_file_which_is_not_there_is_said_to() {
    let mut lines = mid_tool();
    lines[0]["payload"]["history_base"] = json!({"thread_id": "elder", "end_byte_offset": 10});
    assert!(has(&ask(FORMAT, &lines, json!({}))["missing"][0], "another file"));
}

#[test]
fn the_models_name_goes_only_to_its_own_maker() {
    let asked = ask(FORMAT, &mid_tool(), json!({"provider": "openai"}));
    assert_eq!(asked["request"]["model"], "gpt-x");
    assert_in_order(&asked["request"]["messages"], &["Be exact.", "Fix it.", "run(c1)", "total.py", RUNNING]);
    try_ask(FORMAT, &mid_tool(), json!({"provider": "anthropic"})).failure(INVALID_ARGUMENT);
}

#[test]
fn an_output_that_codex_cuts_is_said_to_differ() {
    let missing = |bytes| {
        let mut output = item(json!({"type": "custom_tool_call_output", "call_id": "c2", "output": "x".repeat(bytes)}));
        output["metadata"] = json!({"fallback_token_limit_override": 10});
        has(&ask(FORMAT, &after([output]), json!({}))["missing"], "cuts a long tool output")
    };
    assert_eq!([missing(40), missing(41)], [false, true]);
}

#[test]
fn what_codex_keeps_from_its_model_is_not_sent() {
    let (mut told, mut prompt) = (item(said("assistant", "Told.")), item(said("user", "More.")));
    told["metadata"] = json!({"delivered_assistant_message": "codex:code-mode-delivery:v1:complete"});
    prompt["payload"]["id_allocation"] = json!({});
    let asked = ask(FORMAT, &after([told, prompt]), json!({}));
    assert_eq!(["More.", "Told.", "id_allocation"].map(|word| has(&asked["request"], word)), [true, false, false]);
}

#[test]
fn a_request_that_ended_in_an_error_is_repaired() {
    let stray = item(json!({"type": "function_call_output", "call_id": "gone", "output": "x"}));
    let lines = [&mid_tool()[..6], &[stray]].concat();
    let error = json!({"type": "task_complete", "error": {"message": "No.", "codex_error_info": "bad_request"}});
    let refused = [lines.clone(), vec![line("event_msg", error)]].concat();
    let has_stray = |lines| listed(&ask(FORMAT, lines, json!({}))).iter().any(|item| item["call_id"] == "gone");
    assert_eq!([has_stray(&lines), has_stray(&refused)], [true, false]);
}
