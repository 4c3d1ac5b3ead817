//! The golden cases.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sidelog_testkit::{Context, Vector, pure, vectors};

#[derive(Deserialize)]
struct Script {
    capacity: Option<u64>,
    steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Step {
    Emit(Box<RawValue>),
    Since(i64),
    Length(serde::de::IgnoredAny),
    LastSeq(serde::de::IgnoredAny),
}

fn bus(input: &RawValue) -> Value {
    let Script { capacity, steps } = serde_json::from_str(input.get()).unwrap();
    let cx = Context::default();
    let bus = cx.open("bus_open", json!({ "capacity": capacity, "lastSeq": 0 }));
    let run = |step| match step {
        Step::Emit(event) => bus.call("bus_emit", event).json(),
        Step::Since(after) => bus.call("bus_since", json!({ "after": after })).json(),
        Step::Length(_) => bus.call("bus_info", "").json()["length"].take(),
        Step::LastSeq(_) => bus.call("bus_info", "").json()["lastSeq"].take(),
    };
    steps.into_iter().map(run).collect()
}

#[test]
fn every_vector_passes() {
    for Vector { name, op, input, expected } in vectors("replay") {
        let actual = match op.as_str() {
            "coalesce" => pure("coalesce", &input).json(),
            "bus" => bus(&input),
            _ => panic!("{name}: unknown op {op}"),
        };
        assert_eq!(actual, expected, "{name}");
    }
}
