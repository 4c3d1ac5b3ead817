use std::fs;
use std::time::Instant;

use proptest::prelude::*;
use serde_json::{Value, json};
use sidelog_testkit::{Context, Handle, file_of, seeded};

use crate::support::*;

const FORMAT: &str = "gemini-cli";
const SHELL: &str = "run_shell_command";

fn user(id: &str, text: &str) -> Value {
    json!({ "id": id, "type": "user", "content": [{ "text": text }] })
}

fn reply(id: &str, text: &str) -> Value {
    let tokens = json!({ "input": 10, "output": 2, "cached": 4, "thoughts": 1 });
    json!({ "id": id, "type": "gemini", "content": text, "model": "m", "tokens": tokens })
}

fn response(id: &str, name: &str, output: &str) -> Value {
    json!({ "functionResponse": { "id": id, "name": name, "response": { "output": output } } })
}

fn set(key: &str) -> Value {
    json!({ "$set": { key: "s" } })
}

fn patch(key: &str, value: Value) -> Value {
    json!({ "$patch": { key: value } })
}

fn read<'a>(cx: &'a Context, lines: &[Value]) -> Handle<'a> {
    check_growth(FORMAT, lines.chunks(1).map(jsonl));
    open(cx, FORMAT, &jsonl(lines))
}

fn sample_lines() -> Vec<Value> {
    let working = with(reply("g1", "Looking."), json!({ "thoughts": [{ "subject": "Plan", "description": "Look." }] }));
    let calls = |calls: [Value; 2]| with(working.clone(), json!({ "toolCalls": calls }));
    let call = |id: &str, name: &str| json!({ "id": id, "name": name, "args": {}, "status": "scheduled" });
    let ended = |id, name, output, display: Value| {
        let result = [response(id, name, output)];
        with(call(id, name), json!({ "status": "success", "result": result, "resultDisplay": display }))
    };
    let diff = json!({ "fileDiff": "Index: a\n====\n--- a\n+++ a\n@@ -1 +1 @@\n-x\n+y\n" });
    vec![
        json!({ "sessionId": "s", "projectHash": "h", "startTime": "2026-01-02T03:04:05Z" }),
        user("c", "<session_context>x</session_context>"),
        user("u1", "héllo 👀"),
        set("lastUpdated"),
        working.clone(),
        calls([call("a", SHELL), call("b", "replace")]),
        calls([ended("a", SHELL, "Output: no\nExit Code: 3", json!("no")), ended("b", "replace", "ok", diff)]),
        json!({ "id": "r", "type": "user", "content": [response("a", SHELL, "Output: no\nExit Code: 3"), response("b", "replace", "ok")] }),
        reply("g2", "done"),
        set("sessionId"),
        json!({ "$patch": { "updates": [{ "id": "g2", "content": [{ "text": "done" }] }] } }),
        with(user("u2", "Audit it closely."), json!({ "displayContent": [{ "text": "/audit it" }] })),
        reply("g3", "fine"),
    ]
}

pub fn sample() -> String {
    jsonl(&sample_lines())
}

fn compaction() -> Vec<Value> {
    let removed = json!({ "$patch": { "removeIds": ["u1", "g1", "r", "g2", "u2", "g3"] } });
    vec![
        set("sessionId"),
        user("s", "summary"),
        reply("t", "Got it."),
        user("v", "Audit it closely."),
        reply("w", "fine"),
        removed,
    ]
}

#[test]
fn a_message_that_is_written_again_adds_only_what_is_new() {
    let cx = Context::default();
    let log = read(&cx, &sample_lines());
    let expected = [
        "plugin: <session_context>x</session_context>",
        "user: héllo 👀",
        "model: (**Plan** Look.) | Looking. | a=run_shell_command{} | b=replace{}",
        "tool: a!Output: no\nExit Code: 3",
        "tool: b>ok",
        "model: done",
        "user: /audit it",
        "plugin: Audit it closely.",
        "model: fine",
    ];
    assert_eq!(conversation(log), expected);
    let metas: Vec<_> = data_of(log, "tool/result").iter().map(|data| data["meta"].clone()).collect();
    assert_eq!(metas, [json!({ "output": "no" }), json!({ "diff": "--- a\n+++ a\n@@ -1 +1 @@\n-x\n+y\n" })]);
    assert_eq!(usages(log), vec![json!({ "inputTokens": 6, "outputTokens": 3, "cacheReadTokens": 4 }); 3]);
    assert_eq!(warnings(log), json!([]));
}

#[test]
fn a_command_that_only_prints_an_exit_code_has_not_failed() {
    let call = json!({ "functionCall": { "id": "a", "name": SHELL } });
    let output = "Output: log\nExit Code: 3\nend\nProcess Group PGID: 7";
    let lines = [
        json!({ "id": "g", "type": "gemini", "content": [call] }),
        json!({ "id": "r", "type": "user", "content": [response("a", SHELL, output)] }),
    ];
    assert_eq!(conversation(read(&Context::default(), &lines))[1], format!("tool: a>{output}"));
}

#[test]
fn a_compaction_repeats_no_message_and_takes_none_back() {
    let lines = [sample_lines(), compaction(), vec![user("u3", "next")]].concat();
    let cx = Context::default();
    let log = read(&cx, &lines);
    let expected = ["plugin: summary", "user: /audit it", "plugin: Audit it closely.", "model: fine", "user: next"];
    assert_eq!(conversation(log)[1..], expected);
    assert_eq!(data_of(log, "turn/start").len(), 3);
    assert!(takes_back(FORMAT, &jsonl(&lines)).is_empty());
}

#[test]
fn a_rewind_drops_its_message_and_all_after_it() {
    let cases = [
        (Vec::new(), "u2", 5, &["model: done", "user: other"][..]),
        (compaction(), "v", 1, &["plugin: summary", "user: other"]),
        (compaction(), "s", 1, &["user: other"]),
    ];
    for (more, id, from, expected) in cases {
        let lines = [sample_lines(), more, vec![json!({ "$rewindTo": id }), user("u3", "other")]].concat();
        assert_eq!(conversation(read(&Context::default(), &lines))[from..], *expected);
    }
}

#[test]
fn a_cancelled_prompt_takes_back_only_its_own_turn() {
    let notice = |id| json!({ "id": id, "type": "info", "content": "Request cancelled." });
    let lines = [notice("n1"), user("u1", "one"), reply("g1", "yes"), user("u2", "two"), notice("n2")];
    let cx = Context::default();
    let log = read(&cx, &lines);
    assert_eq!(endings(log), ["completed", "interrupted"]);
    let growth = log.call("log_append", jsonl(&[patch("removeIds", json!(["n1", "u2", "n2"]))])).json();
    assert_eq!(growth["kept"], growth["events"]);
    assert_eq!(conversation(log), ["user: one", "model: yes"]);
    assert_eq!(endings(log), ["completed"]);
}

#[test]
fn a_resume_that_only_respells_the_chat_takes_nothing_back() {
    let call = |id, name| json!({ "functionCall": { "id": id, "name": name, "args": {} } });
    let results = json!([response("a", SHELL, "Output: no\nExit Code: 3"), response("b", "replace", "ok")]);
    let content = json!([{ "text": "Look" }, { "text": "ing.\n" }, call("a", SHELL), call("b", "replace")]);
    let calls = ["a", "b"].map(|id| json!({ "id": id, "result": results }));
    let resume = vec![
        patch("removeIds", json!(["c", "r"])),
        set("sessionId"),
        user("c", "<session_context>x</session_context>"),
        json!({ "id": "g1_response", "type": "user", "content": results }),
        json!({ "$patch": {
            "updates": [{ "id": "g1", "content": content, "toolCalls": calls }],
            "orderIds": ["c", "u1", "g1", "g1_response", "g2", "u2", "g3"],
        } }),
    ];
    let (lines, cx) = ([sample_lines(), resume].concat(), Context::default());
    assert_eq!(takes_back(FORMAT, &jsonl(&lines)), [0; 0]);
    assert_eq!(list(read(&cx, &lines), "log_events"), list(read(&cx, &sample_lines()), "log_events"));
}

#[test]
fn a_patch_edits_words_and_results() {
    let results = [response("a", SHELL, "masked"), response("b", "replace", "ok")];
    let updates = json!([{ "id": "r", "content": results }, { "id": "g2", "content": [{ "text": "undone" }] }]);
    let cx = Context::default();
    let log = read(&cx, &[sample_lines(), vec![patch("updates", updates)]].concat());
    assert_eq!(conversation(log)[3..6], ["tool: a!masked", "tool: b>ok", "model: undone"]);
}

#[test]
fn steering_is_the_persons_and_an_editors_state_is_not() {
    let steering = "User steering update:\n<user_input>\nslower\n</user_input>";
    let lines = [
        user("e", "Here is the user's editor context as a JSON object."),
        json!({ "id": "u", "type": "user", "content": [{ "text": "\n<loaded_context>" }, { "text": "go" }] }),
        json!({ "id": "g", "type": "gemini", "toolCalls": [{ "id": "a", "name": "f" }] }),
        json!({ "id": "r", "type": "user", "content": [{ "text": steering }, response("a", "f", "ok")] }),
    ];
    let cx = Context::default();
    let log = read(&cx, &lines);
    let expected =
        ["plugin: \n<loaded_context>", "user: go", "model: a=f{}", "tool: a>ok", &format!("user: {steering}")];
    assert!(conversation(log)[0].starts_with("plugin: Here is"));
    assert_eq!(conversation(log)[1..], expected);
    assert_eq!(data_of(log, "turn/start").len(), 1);
}

#[test]
fn a_terminals_cells_are_the_commands_output() {
    let screen =
        json!([[{ "text": "a " }, { "text": "b   " }], [{ "text": "  " }], [{ "text": " c " }], [{ "text": " " }]]);
    let call = json!({ "id": "a", "name": SHELL, "status": "success", "result": "x", "resultDisplay": screen });
    let cx = Context::default();
    let log = read(&cx, &[json!({ "id": "g", "type": "gemini", "toolCalls": [call] })]);
    assert_eq!(data_of(log, "tool/result")[0]["meta"], json!({ "output": "a b\n\n c" }));
}

#[test]
fn a_patch_in_every_turn_takes_linear_time() {
    let time = |turns: usize| {
        let turn = |n: usize| {
            let [u, g, x] = ["u", "g", "x"].map(|kind| format!("{kind}{n}"));
            let updates = [json!({ "id": "g0", "content": [{ "text": "yes" }] })];
            let patch = json!({ "$patch": { "updates": updates, "removeIds": [x], "orderIds": [u, g] } });
            jsonl(&[user(&u, "go"), reply(&g, "yes"), user(&x, "no"), patch])
        };
        let (turns, cx): (Vec<_>, _) = ((0..turns).map(turn).collect(), Context::default());
        let (start, followed) = (Instant::now(), open(&cx, FORMAT, ""));
        open(&cx, FORMAT, &turns.concat());
        turns.iter().for_each(|turn| _ = followed.call("log_append", turn.as_str()).bytes());
        start.elapsed()
    };
    let (short, long) = (time(300), time(6000));
    assert!(long < 100 * short, "{short:?} and {long:?}");
}

#[test]
fn an_earlier_releases_document_is_read_followed_and_swapped() {
    let (header, messages) = (&sample_lines()[0], [user("u1", "one"), reply("g1", "yes"), user("u2", "two")]);
    let document = |len: usize| format!("{:#}", with(header.clone(), json!({ "messages": messages[..len] })));
    let (mut cx, file) = (Context::default(), file_of(document(2)));
    let id = cx.open("log_open", json!({ "path": *file })).id;
    let before = list(cx.handle(id), "log_events").len();
    for text in [&document(2), &document(3)[..200], &document(3)] {
        cx = cx.swapped_into(Context::default());
        fs::write(&file, text).unwrap();
        assert_eq!(cx.handle(id).call("log_refresh", "").json()["kept"], before);
    }
    let lines = jsonl(&[std::slice::from_ref(header), &messages].concat());
    assert_eq!(everything(cx.handle(id)), everything(open(&cx, FORMAT, &lines)));
}

#[test]
fn a_prompt_that_directly_follows_a_resume_is_read() {
    let lines = [set("sessionId"), user("u", "go"), set("lastUpdated")];
    assert_eq!(conversation(read(&Context::default(), &lines)), ["user: go"]);
}

fn changes() -> Vec<Value> {
    vec![
        json!({ "$rewindTo": "g1" }),
        json!({ "$rewindTo": "v" }),
        json!({ "id": "e", "type": "error", "content": "quota" }),
        json!({ "id": "u1", "type": "info", "content": "Request cancelled." }),
        user("k", "<state_snapshot>all</state_snapshot>"),
        patch("removeIds", json!(["u1", "g1"])),
        patch("removeIds", json!(["s", "r", "c"])),
        patch("orderIds", json!(["g3", "s", "r", "u1"])),
        patch("updates", json!([{ "id": "g1", "content": [{ "text": "no", "thought": true }] }])),
        patch("updates", json!([{ "id": "s", "content": "" }, { "id": "c", "content": "" }])),
        json!({ "$set": { "messages": [user("k", "<state_snapshot>"), user("u2", "more"), reply("g3", "fine")] } }),
    ]
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn lines_in_any_order_read_the_same_in_any_batches(
        start in 0..20usize,
        lines in prop::collection::vec(
            prop::sample::select([sample_lines(), compaction(), changes()].concat()),
            1..24,
        ),
        batch in 1..4usize,
    ) {
        let start = jsonl(&[sample_lines(), compaction()].concat()[..start]);
        check_growth(FORMAT, [start].into_iter().chain(lines.chunks(batch).map(jsonl)));
    }
}
