//! The view `blocks`, against a display that is given the view `transcript`.

use serde_json::{Value, json};
use sidelog_testkit::{AgentLog, Context, Handle, own_logs};

fn folded(log: Handle<'_>) -> Vec<Value> {
    // As text, because an item may hold half of a character.
    let (display, view) = (log.cx.open("display_open", ""), log.call("log_view", json!({"as": "transcript"})).text());
    display.call("display_apply_all", view.replacen(r#""items""#, r#""results":false,"events""#, 1)).bytes();
    serde_json::from_value(display.call("display_blocks", "").json()).unwrap()
}

/// Takes the result of a view in, as a host does, and returns its `next`.
fn store(blocks: &mut Vec<Value>, view: &Value) -> u64 {
    blocks.retain(|block| view["from"].as_u64().is_none_or(|from| block["startOffset"].as_u64() < Some(from)));
    for mut block in view["items"].as_array().unwrap().iter().cloned() {
        block.as_object_mut().unwrap().retain(|key, _| key != "images" && key != "compaction");
        match blocks.iter_mut().find(|stored| stored["id"] == block["id"]) {
            Some(stored) => *stored = block,
            None => blocks.push(block),
        }
    }
    view["next"].as_u64().unwrap()
}

#[test]
fn a_follower_has_a_displays_blocks_after_every_line_even_with_another_viewer() {
    for (format, text) in own_logs() {
        let cx = Context::default();
        let (log, mut blocks, mut next, mut events) =
            (cx.open("log_open", json!({ "format": format })), Vec::new(), 0, 0);
        for (nth, line) in text.split_inclusive('\n').enumerate() {
            let growth = log.call("log_append", line).json();
            if nth % 3 == 0 {
                log.call("log_view", json!({"as": "blocks"})).bytes();
            }
            let kept = growth["kept"].as_u64().filter(|&kept| kept < events);
            next =
                store(&mut blocks, &log.call("log_view", json!({"as": "blocks", "from": next, "kept": kept})).json());
            events = growth["events"].as_u64().unwrap();
            assert_eq!(blocks, folded(log), "{format}, line {nth}");
            assert_eq!(log.call("log_view", json!({"as": "blocks", "from": next})).json()["items"], json!([]));
        }
    }
}

#[test]
fn a_prompt_has_its_pictures() {
    for format in sidelog_testkit::AGENTS {
        let (mut written, cx) = (AgentLog::new(format), Context::default());
        written.prompt("See this.", Some("AAAA"));
        let log = cx.open("log_open", json!({ "format": format }));
        log.call("log_append", written.take()).bytes();
        let blocks = log.call("log_view", json!({"as": "blocks"})).json();
        assert_eq!(blocks["items"][0]["images"], json!([{"mediaType": "image/png", "data": "AAAA"}]), "{format}");
    }
}

#[test]
fn a_compaction_is_marked_once() {
    for format in sidelog_testkit::AGENTS {
        let (mut written, cx) = (AgentLog::new(format), Context::default());
        written.prompt("Before.", None);
        written.respond("Answered.", &[]);
        written.compact("The summary.", false);
        written.prompt("After.", None);
        let log = cx.open("log_open", json!({ "format": format }));
        log.call("log_append", written.take()).bytes();
        let blocks = log.call("log_view", json!({"as": "blocks"})).json();
        let blocks = blocks["items"].as_array().unwrap();
        let marked: Vec<_> = blocks.iter().filter(|block| block["compaction"] == true).collect();
        assert!(matches!(marked[..], [only] if only["text"].to_string().contains("The summary.")), "{blocks:?}");
    }
}

#[test]
fn only_full_blocks_have_the_instructions_and_the_pictures_of_a_result() {
    let picture = json!([{"type": "image", "mediaType": "image/png", "data": "AAAA"}]);
    let events = [
        ("request/header", json!({"header": {"system": "Be brief."}})),
        ("tool/call", json!({"callId": "c", "name": "look", "arguments": "{}"})),
        ("tool/result", json!({"message": {"source": {"callId": "c"}, "content": picture}})),
    ];
    let cx = Context::default();
    let log = cx.open("log_open", json!({"format": "dsh"}));
    for (seq, (kind, data)) in events.iter().enumerate() {
        log.call("log_append", format!("{}\n", json!({"type": kind, "seq": seq, "time": 0, "data": data}))).bytes();
    }
    let [usual, full] = [false, true].map(|full| log.call("log_view", json!({"as": "blocks", "full": full})).json());
    assert_eq!((&usual["items"][0]["kind"], &usual["items"][0]["images"]), (&json!("tool"), &Value::Null));
    assert_eq!(
        (&full["items"][0]["messageId"], &full["items"][0]["text"]),
        (&json!("instructions:0"), &json!("Be brief."))
    );
    assert_eq!(full["items"][1]["images"], json!([{"mediaType": "image/png", "data": "AAAA"}]));
}

#[test]
fn two_distant_edits_are_two_hunks() {
    let text = |first: &str, last: &str| {
        format!("{first}\n{}{last}\n", (0..20).map(|nth| format!("same {nth}\n")).collect::<String>())
    };
    let shown = json!([{"type": "diff", "path": "f", "oldText": text("a", "y"), "newText": text("b", "z")}]);
    let update = json!({"sessionUpdate": "tool_call", "toolCallId": "c", "status": "completed", "content": shown});
    let cx = Context::default();
    let log = cx.open("log_open", json!({"format": "acp"}));
    log.call("log_append", format!("{}\n", json!({"method": "session/update", "params": {"update": update}}))).bytes();
    let diff = &log.call("log_view", json!({"as": "blocks"})).json()["items"][0]["tool"]["result"]["diff"];
    assert_eq!(diff, "--- f\n+++ f\n@@ -1,1 +1,1 @@\n-a\n+b\n@@ -22,1 +22,1 @@\n-y\n+z\n");
}
