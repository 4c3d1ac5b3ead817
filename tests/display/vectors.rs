//! The golden cases.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sidelog_testkit::{Context, Vector, pure, vectors};

#[derive(Deserialize)]
struct Script {
    steps: Vec<Step>,
}

#[derive(Deserialize)]
struct Step {
    apply: Option<Box<RawValue>>,
}

fn display(input: &RawValue) -> Value {
    let cx = Context::default();
    let projection = cx.open("display_open", "");
    let run = |step: &Step| {
        let mut result = match &step.apply {
            Some(event) => projection.call("display_apply", event).json(),
            None => projection.call("display_note_gap", "").json(),
        };
        result.as_object_mut().unwrap().retain(|key, _| ["changed", "appended", "anchored"].contains(&key.as_str()));
        result
    };
    let results: Vec<_> = serde_json::from_str::<Script>(input.get()).unwrap().steps.iter().map(run).collect();
    json!({ "results": results, "blocks": projection.call("display_blocks", "").json() })
}

#[test]
fn every_vector_passes() {
    for Vector { name, op, input, expected } in vectors("display") {
        let actual = match op.as_str() {
            "display" => display(&input),
            "parseChunk" => pure("parse_chunk", &input).json(),
            "view" => pure("derive_view", &input).json(),
            _ => panic!("{name}: unknown op {op}"),
        };
        assert_eq!(actual, expected, "{name}");
    }
}

#[test]
fn derive_display_gives_the_blocks_of_every_vector_without_a_gap() {
    let mut checked = 0;
    for Vector { name, input, expected, .. } in vectors("display").into_iter().filter(|vector| vector.op == "display") {
        let steps = serde_json::from_str::<Script>(input.get()).unwrap().steps;
        if let Some(events) = steps.into_iter().map(|step| step.apply).collect::<Option<Vec<_>>>() {
            let input = format!(r#"{{"events":{}}}"#, serde_json::to_string(&events).unwrap());
            assert_eq!(pure("derive_display", input).json(), expected["blocks"], "{name}");
            checked += 1;
        }
    }
    assert!(checked > 10);
}
