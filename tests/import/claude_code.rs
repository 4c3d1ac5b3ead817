use std::collections::BTreeSet;

use proptest::prelude::*;
use serde_json::{Value, json};
use sidelog_testkit::{Context, Handle, seeded};

use crate::support::*;

pub const FORMAT: &str = "claude-code";

/// A line whose parent is `parent`, or nothing if that is empty.
pub fn node(kind: &str, uuid: &str, parent: &str, fields: Value) -> Value {
    let parent = (!parent.is_empty()).then_some(parent);
    with(json!({ "type": kind, "uuid": uuid, "parentUuid": parent, "sessionId": "s", "cwd": "/app" }), fields)
}

pub fn user(uuid: &str, parent: &str, content: impl Into<Value>) -> Value {
    node("user", uuid, parent, json!({ "message": { "role": "user", "content": content.into() } }))
}

pub fn assistant(uuid: &str, parent: &str, id: &str, block: Value, stop_reason: Option<&str>) -> Value {
    let message = json!({ "id": id, "model": "m", "content": [block], "stop_reason": stop_reason });
    node("assistant", uuid, parent, json!({ "message": message }))
}

pub fn answer(uuid: &str, parent: &str, text: &str) -> Value {
    assistant(uuid, parent, uuid, json!({ "type": "text", "text": text }), Some("end_turn"))
}

pub fn call(uuid: &str, parent: &str, id: &str, call: &str) -> Value {
    assistant(uuid, parent, id, json!({ "type": "tool_use", "id": call, "name": "ls", "input": {} }), None)
}

pub fn result(uuid: &str, parent: &str, call: &str) -> Value {
    user(uuid, parent, json!([{ "type": "tool_result", "tool_use_id": call, "content": "ok" }]))
}

fn queued(uuid: &str, parent: &str, prompt: &str) -> Value {
    node("attachment", uuid, parent, json!({ "attachment": { "type": "queued_command", "prompt": prompt } }))
}

pub fn boundary(uuid: &str, after: &str, metadata: Value) -> Value {
    node(
        "system",
        uuid,
        "",
        json!({ "subtype": "compact_boundary", "logicalParentUuid": after, "compactMetadata": metadata }),
    )
}

pub fn summary(uuid: &str, parent: &str) -> Value {
    with(user(uuid, parent, "summary"), json!({ "isCompactSummary": true }))
}

pub fn read<'a>(cx: &'a Context, lines: &[Value]) -> Handle<'a> {
    open(cx, FORMAT, &jsonl(lines))
}

pub fn conversation_of(lines: &[Value]) -> Vec<String> {
    check_growth(FORMAT, lines.chunks(1).map(jsonl));
    conversation(read(&Context::default(), lines))
}

pub fn sample() -> String {
    jsonl(&[
        json!({ "type": "summary", "summary": "Earlier", "leafUuid": "x" }),
        with(user("u1", "", "héllo 👀"), json!({ "timestamp": "2026-01-02T03:04:05.678Z" })),
        call("a1", "u1", "m1", "c1"),
        call("a2", "a1", "m1", "c2"),
        result("r2", "a2", "c2"),
        queued("q", "r2", "also"),
        result("r1", "q", "c1"),
        answer("a3", "r1", "done"),
        user("u2", "a3", "oops"),
        boundary("b", "a3", json!({})),
        summary("s", "b"),
        user("u3", "s", "again"),
        call("a4", "u3", "m2", "c3"),
    ])
}

#[test]
fn recordings_keep_the_lines_that_the_agent_sdk_shows() {
    let shown = [
        ("compaction-synthetic", 3),
        ("continue-tool", 6),
        ("inline-sidechain", 5),
        ("interrupted", 5),
        ("meta-and-snapshots", 34),
        ("parallel-tools", 49),
        ("thinking", 7),
        ("two-roots", 4),
    ];
    for (name, text) in recordings(FORMAT).into_iter().filter(|(name, _)| name != "line-catalogue") {
        let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        // The SDK hides these from a person, but the model sees them.
        let notes: BTreeSet<_> =
            lines.filter(|line| line["isMeta"] == true).map(|line| line["uuid"].to_string()).collect();
        let cx = Context::default();
        let log = open(&cx, FORMAT, &text);
        let messages =
            list(log, "log_messages").into_iter().filter(|message| !notes.contains(&message["id"].to_string()));
        // Each block of a response had a line of its own.
        let lines = messages
            .map(|message| if message["role"] == "user" { 1 } else { message["content"].as_array().unwrap().len() });
        assert_eq!(Some(lines.sum()), shown.iter().find(|(file, _)| *file == name).map(|(_, count)| *count), "{name}");
        assert_eq!(warnings(log), json!([]), "{name}");
    }
}

#[test]
fn a_response_is_one_message_with_its_signature_and_last_usage() {
    let mut thinking =
        assistant("a1", "u", "m1", json!({ "type": "thinking", "thinking": "hm", "signature": "sig" }), None);
    let mut hidden =
        assistant("a2", "a1", "m1", json!({ "type": "redacted_thinking", "data": "xyz" }), Some("end_turn"));
    thinking["message"]["usage"] = json!({ "input_tokens": 5, "output_tokens": 1 });
    hidden["message"]["usage"] = json!({ "input_tokens": 5, "output_tokens": 9, "cache_read_input_tokens": 7 });
    let images = json!([
        { "type": "image", "source": { "type": "base64", "media_type": "image/png", "data": "AAAA" } },
        { "type": "image", "source": { "type": "url", "url": "https://example.com/a.png" } },
    ]);
    let cx = Context::default();
    let log =
        read(&cx, &[with(user("u", "", images), json!({ "timestamp": "1970-01-01T00:00:01Z" })), thinking, hidden]);

    let header =
        json!({ "type": "session", "version": 0, "id": "s", "createdAt": 1000, "cwd": "/app", "delegationDepth": 0 });
    assert_eq!(log.call("log_info", "").json()["header"], header);
    assert_eq!(
        data_of(log, "request/header")[0]["header"],
        json!({ "config": { "provider": "anthropic", "model": "m" } })
    );
    let images = json!([
        { "type": "image", "mediaType": "image/png", "data": "AAAA" },
        { "type": "image", "url": "https://example.com/a.png" },
    ]);
    assert_eq!(data_of(log, "user/message")[0]["content"], images);
    let [_, reply] = &list(log, "log_messages")[..] else { panic!("not one reply") };
    let blocks = json!([{ "type": "reasoning", "text": "hm", "signature": "sig" }, { "type": "redacted-reasoning", "data": "xyz" }]);
    assert_eq!(reply["content"], blocks);
    assert_eq!(usages(log), [json!({ "inputTokens": 5, "outputTokens": 9, "cacheReadTokens": 7 })]);
}

#[test]
fn parallel_calls_are_restored_from_other_branches() {
    let lines = [
        user("u", "", "go"),
        call("a1", "u", "m", "c1"),
        call("a2", "a1", "m", "c2"),
        result("r2", "a2", "c2"),
        call("a3", "r2", "m", "c3"),
        result("r3", "a3", "c3"),
        result("r1", "a1", "c1"),
        answer("a4", "r1", "done"),
    ];
    let calls = "model: c1=ls{} | c2=ls{} | c3=ls{}";
    assert_eq!(
        conversation_of(&lines),
        ["user: go", calls, "tool: c2>ok", "tool: c3>ok", "tool: c1>ok", "model: done"]
    );
}

#[test]
fn a_call_id_may_be_used_again_by_a_later_response() {
    let lines = [
        user("u", "", "go"),
        call("a", "u", "m1", "c"),
        result("r", "a", "c"),
        call("b", "r", "m2", "c"),
        result("s", "b", "c"),
    ];
    assert_eq!(conversation_of(&lines), ["user: go", "model: c=ls{}", "tool: c>ok", "model: c=ls{}", "tool: c>ok"]);
}

#[test]
fn a_rewind_keeps_the_turns_before_it() {
    let cx = Context::default();
    let log =
        read(&cx, &[user("u1", "", "one"), answer("a1", "u1", "1"), user("u2", "a1", "two"), answer("a2", "u2", "2")]);
    let second_turn = list(log, "log_events").iter().rposition(|event| event["type"] == "turn/start").unwrap();
    assert_eq!(log.call("log_append", jsonl(&[user("u3", "a1", "three")])).json()["kept"], second_turn);
    assert_eq!(conversation(log), ["user: one", "model: 1", "user: three"]);
}

#[test]
fn a_prompt_typed_during_a_call_follows_its_result_in_the_same_turn() {
    let lines = [user("u", "", "go"), call("a", "u", "m", "c"), queued("q", "a", "also"), result("r", "q", "c")];
    assert_eq!(conversation_of(&lines), ["user: go", "model: c=ls{}", "tool: c>ok", "user: also"]);
    assert_eq!(read(&Context::default(), &lines).call("log_info", "").json()["openTurn"], 1);
}

#[test]
fn an_interruption_ends_the_turn_and_answers_its_calls() {
    let lines = [user("u", "", "go"), call("a", "u", "m", "c"), user("i", "a", "[Request interrupted by user]")];
    assert_eq!(
        conversation_of(&lines)[2..],
        [format!("tool: c!{NO_RESULT}"), "plugin: [Request interrupted by user]".into()]
    );
    assert_eq!(endings(read(&Context::default(), &lines)), ["interrupted"]);
}

#[test]
fn what_the_client_wrote_is_neither_prompt_nor_reply() {
    let mut error = with(answer("e", "p", "Overloaded"), json!({ "isApiErrorMessage": true }));
    error["message"]["model"] = json!("<synthetic>");
    let selection = json!({ "type": "text", "text": "<ide_selection>x</ide_selection>" });
    let lines = [
        with(user("m", "", "caveat"), json!({ "isMeta": true })),
        user("c", "m", "<command-name>/model</command-name>"),
        user("s", "c", json!([selection])),
        user("p", "s", json!([selection, { "type": "text", "text": "why?" }])),
        error,
    ];
    let sources: Vec<_> =
        conversation_of(&lines).iter().map(|line| line.split(':').next().unwrap().to_owned()).collect();
    assert_eq!(sources, ["plugin", "user", "plugin", "user"]);
    assert_eq!(data_of(read(&Context::default(), &lines), "turn/end")[1]["reason"]["error"]["message"], "Overloaded");
}

#[test]
fn compaction_replaces_what_the_model_sees_except_the_preserved_messages() {
    let compacted = |metadata| {
        let earlier =
            [user("u1", "", "one"), answer("a1", "u1", "1"), user("u2", "a1", "two"), answer("a2", "u2", "2")];
        [&earlier[..], &[boundary("b", "a2", metadata), summary("s", "b"), user("u3", "s", "three")]].concat()
    };
    assert_eq!(conversation_of(&compacted(json!({}))), ["plugin: summary", "user: three"]);
    assert_eq!(data_of(read(&Context::default(), &compacted(json!({}))), "turn/start").len(), 3);
    let preserved = json!({ "preservedMessages": { "anchorUuid": "s", "uuids": ["u2", "a2"] } });
    assert_eq!(conversation_of(&compacted(preserved)), ["plugin: summary", "user: two", "model: 2", "user: three"]);
}

#[test]
fn a_sub_agent_is_read_only_from_a_file_of_its_own() {
    let side =
        [user("s1", "", "task"), answer("s2", "s1", "report")].map(|line| with(line, json!({ "isSidechain": true })));
    assert_eq!(conversation_of(&side), ["user: task", "model: report"]);
    assert_eq!(conversation_of(&[&[user("u", "", "go")], &side[..]].concat()), ["user: go"]);
}

#[test]
fn a_missing_parent_hides_nothing_and_is_reported_until_it_arrives() {
    let cx = Context::default();
    let log = read(&cx, &[user("u1", "", "one"), user("u2", "a1", "two")]);
    assert_eq!(conversation(log), ["user: one", "user: two"]);
    let warning = "line 2: its parent is not in the file, so it is read as following the lines before it";
    assert_eq!(warnings(log), json!([warning]));
    log.call("log_append", jsonl(&[answer("a1", "u1", "1")])).bytes();
    assert_eq!(conversation(log), ["user: one", "model: 1", "user: two"]);
    assert_eq!(warnings(log), json!([]));
}

#[test]
fn the_last_line_with_a_uuid_counts_and_a_cycle_is_read_once() {
    assert_eq!(
        conversation_of(&[user("u", "", "old"), answer("a", "u", "1"), user("u", "", "new")]),
        ["user: new", "model: 1"]
    );
    assert_eq!(conversation_of(&[answer("a", "u", "1"), user("u", "a", "one")]), ["model: 1", "user: one"]);
}

#[test]
fn a_long_chain_with_many_rewinds_is_read_line_by_line() {
    const TURNS: usize = 20_000;
    let cx = Context::default();
    let log = read(&cx, &[]);
    for turn in 1..=TURNS {
        let parent = (turn - 1).to_string();
        log.call("log_append", jsonl(&[user(&format!("undone-{turn}"), &parent, "oops")])).bytes();
        log.call("log_append", jsonl(&[user(&turn.to_string(), &parent, "go")])).bytes();
    }
    assert_eq!(log.call("log_info", "").json()["openTurn"], TURNS);
}

#[test]
fn thousands_of_calls_are_all_running_and_then_all_in_one_message() {
    let uuid = |nth: usize| nth.to_string();
    let calls: Vec<_> = (1..=2000).map(|nth| call(&uuid(nth), &uuid(nth - 1), "m", &uuid(nth))).collect();
    let results: Vec<_> = (1..=2000).map(|nth| result(&uuid(2000 + nth), &uuid(nth), &uuid(nth))).collect();
    let cx = Context::default();
    let [grown, at_once] = [(); 2].map(|()| read(&cx, &[user("0", "", "go")]));
    for lines in [calls, results] {
        lines.chunks(1).for_each(|line| drop(grown.call("log_append", jsonl(line)).json()));
        at_once.call("log_append", jsonl(&lines)).bytes();
        assert!(everything(grown) == everything(at_once));
        assert_eq!(data_of(grown, "tool/call").len(), 2000);
    }
    let events = list(grown, "log_events");
    check_fork(grown, &events, events.len());
    assert_eq!(conversation(grown).len(), 1 + 1 + 2000);
}

/// The line at `place` in a tangled transcript. It is usually a new child of the line before.
fn tangled_line(place: usize, (kind, back, repeat, name): (u8, i8, u8, u8)) -> Value {
    let uuid = if repeat < 3 { place.saturating_sub(repeat.into()) } else { place }.to_string();
    let parent = place.checked_add_signed(if back > 3 { -1 } else { back.into() }).map(|parent| parent.to_string());
    let (uuid, parent, id) = (&uuid, &parent.unwrap_or_default(), &format!("m{}", place / 4));
    let line = match kind {
        0 | 1 => user(uuid, parent, format!("prompt {place}")),
        2 => answer(uuid, parent, "text"),
        3 => assistant(uuid, parent, id, json!({ "type": "text", "text": "part" }), (name == 0).then_some("end_turn")),
        4..=6 => call(uuid, parent, id, &format!("c{name}")),
        7..=9 => result(uuid, parent, &format!("c{name}")),
        10 => queued(uuid, parent, "queued"),
        11 => with(user(uuid, parent, "note"), json!({ "isMeta": true })),
        12 => user(uuid, parent, "[Request interrupted by user]"),
        13 => node("progress", uuid, parent, json!({})),
        14 => {
            let segment =
                json!({ "anchorUuid": (place + 1).to_string(), "headUuid": place.saturating_sub(2).to_string() });
            boundary(uuid, parent, json!({ "preservedSegment": segment }))
        }
        15 => summary(uuid, parent),
        _ => with(call(uuid, parent, id, "c0"), json!({ "isSidechain": true })),
    };
    with(line, json!({ "timestamp": (name > 0).then(|| format!("2026-01-01T00:00:{place:02}Z")) }))
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_tangled_transcript_reads_the_same_in_any_batches(
        choices in prop::collection::vec((0..17u8, -5..20i8, 0..30u8, 0..3u8), 1..24),
        batch in 1..4usize,
    ) {
        let lines: Vec<_> = choices.into_iter().enumerate().map(|(place, choice)| tangled_line(place, choice)).collect();
        check_growth(FORMAT, lines.chunks(batch).map(jsonl));
    }
}

#[test]
fn terminals_that_take_turns_each_get_their_own_branch() {
    for terminals in [2, 3, 5] {
        let mut lines = vec![user("r", "", "Hello."), answer("s", "r", "Hello to you.")];
        let mut leaves = vec!["s".to_owned(); terminals];
        for turn in 0..4 * terminals {
            let [prompt, used, result_id, reply] = ["p", "c", "t", "a"].map(|name| format!("{name}{turn}"));
            let leaf = &mut leaves[turn % terminals];
            lines.push(user(&prompt, leaf, format!("Question {turn}. ").repeat(20)));
            lines.extend([call(&used, &prompt, &used, &used), result(&result_id, &used, &used)]);
            lines.push(answer(&reply, &result_id, "Done."));
            *leaf = reply;
        }
        check_growth(FORMAT, jsonl(&lines).split_inclusive('\n'));
        let prompts = conversation_of(&lines).iter().filter(|message| message.contains("Question")).count();
        assert_eq!(prompts, 4);
    }
}

#[test]
fn a_line_that_is_its_own_parent_follows_the_line_before() {
    let (cx, lines) = (Context::default(), [user("a", "", "One."), answer("b", "b", "Two.")]);
    assert_eq!((conversation_of(&lines).len(), warnings(read(&cx, &lines))), (2, json!([])));
}
