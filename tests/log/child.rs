//! The log file of a new side thread.

use sidelog_testkit::assert_sound_seed;

use super::*;

fn child_of(parent: &str) -> (Value, Vec<Value>) {
    let cx = Context::default();
    let log = cx.open("log_open", File::new(parent).options());
    let child = log.call("log_child", json!({"id": "kid", "question": "What\nnow?"})).text();
    (ask(&child, "log_info").json(), serde_json::from_str(&ask(&child, "log_events").text()).unwrap())
}

#[test]
fn a_child_is_its_seed_a_descriptor_and_a_marker() {
    let (info, events) = child_of(&sample());
    assert_sound_seed(&events, "the child");
    let [.., descriptor, marker] = &events[..] else { panic!("too few events") };
    assert_eq!((&descriptor["type"], &marker["type"]), (&json!("subagent/descriptor"), &json!("session/end-seed")));
    assert_eq!(descriptor["data"]["label"], "Side: What now?");
    let header = json!({
        "type": "session", "version": 0, "id": "kid", "createdAt": info["header"]["createdAt"], "cwd": "/home/user/shop",
        "parentSession": "sample", "seedLength": events.len() - 1, "origin": "subagent", "delegationDepth": 1,
    });
    assert_eq!((&info["header"], &info["ownFrom"]), (&header, &json!(events.len())));
}

#[test]
fn a_child_keeps_its_parents_format_version() {
    let (info, events) = child_of(&sample().replacen(r#""version":0"#, r#""version":3"#, 1));
    assert_eq!((&info["header"]["version"], &info["header"]["isSeeded"]), (&json!(3), &json!(true)));
    assert_eq!(events.last().unwrap()["data"], json!({"inherited": true}));
}
