//! The golden cases.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use sidelog_testkit::{Context, pure, vectors};

use crate::store::Store;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    session_id: String,
    text: String,
}

#[derive(Deserialize)]
struct Script {
    steps: Vec<Step>,
}

#[derive(Deserialize)]
struct Step {
    call: String,
    args: Vec<Box<RawValue>>,
}

fn run(store: &Store, Step { call, args }: &Step) -> Value {
    let (name, more) = match call.as_str() {
        "flush" => return store.call("flush", "").json(),
        "getHistory" => ("get", String::new()),
        "getFirstUserText" => ("first_user_text", String::new()),
        "clear" => ("clear", String::new()),
        "hasUserSourceId" => ("has_user_source_id", format!(r#","sourceId":{}"#, args[1])),
        "truncateFromTurn" => ("truncate_from_turn", format!(r#","turnIndex":{}"#, args[1])),
        append => {
            let (initial, rest) = append.strip_prefix("append").unwrap().split_at(1);
            ("append", format!(r#","record":"{}{rest}","opts":{}"#, initial.to_lowercase(), args[1]))
        }
    };
    store.call(name, format!(r#"{{"sessionId":{}{more}}}"#, args[0])).json()
}

fn check_all(between_steps: impl Fn(&mut Store)) {
    let cases = vectors("history");
    assert!(!cases.is_empty());
    for case in cases {
        let (mut store, input) = (Store::new(), case.input.get());
        let found = match case.op.as_str() {
            "toolSummary" => pure("summarize_tool_input", input).json(),
            "historyRead" => {
                let Stored { session_id, text } = serde_json::from_str(input).unwrap();
                store.write(&format!("{session_id}.jsonl"), text);
                store.on("get", &session_id).json()
            }
            "history" => {
                let Script { steps } = serde_json::from_str(input).unwrap();
                let results = steps.iter().map(|step| {
                    between_steps(&mut store);
                    run(&store, step)
                });
                results.collect()
            }
            op => panic!("unknown op {op}"),
        };
        assert_eq!(found, case.expected, "{}", case.name);
    }
}

#[test]
fn every_vector_passes() {
    check_all(|_| {});
}

#[test]
fn every_vector_passes_with_a_swap_before_each_call() {
    check_all(|store| store.cx = store.cx.swapped_into(Context::default()));
}
