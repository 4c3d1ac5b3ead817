//! Delivery without a callback.

use serde_json::{Value, json};
use sidelog_abi::{BAD_HANDLE, INVALID_ARGUMENT};
use sidelog_testkit::{Context, Handle};

use crate::{NO_EPOCH, emit_chunks, subscribe, without_callback};

fn context() -> Context {
    without_callback(r#"{"take":true}"#)
}

/// Each delivery as its subscription and its `seq`, and whether there are more.
fn take(handle: Handle<'_>, input: &str) -> Value {
    let batch = handle.call("bus_take", input).json();
    let brief = |delivery: &Value| json!([delivery["subscription"], delivery["event"]["seq"]]);
    json!([batch["deliveries"].as_array().unwrap().iter().map(brief).collect::<Value>(), batch["more"]])
}

#[test]
fn a_subscription_gives_each_of_its_events_once() {
    for cx in [context(), Context::default()] {
        let bus = cx.open("bus_open", r#"{"lastSeq":0,"capacity":1}"#);
        let (first, second) = (subscribe(bus), subscribe(bus));
        emit_chunks(bus, &["a", "b", "c"]);
        assert_eq!(
            first.call("bus_take", r#"{"limit":1}"#).text(),
            r#"{"deliveries":[{"subscription":2,"event":{"at":1,"t":"chunk","text":"a","seq":1}}],"more":true}"#
        );
        assert_eq!(take(first, ""), json!([[[2, 2], [2, 3]], false]));
        assert_eq!(take(first, ""), json!([[], false]));
        assert_eq!(take(second, r#"{"limit":3}"#), json!([[[3, 1], [3, 2], [3, 3]], false]));
    }
}

#[test]
fn a_bus_gives_those_of_its_started_subscriptions_in_order_across_a_swap() {
    let old = context();
    let bus = old.open("bus_open", NO_EPOCH);
    let [first, held, last] = [(); 3].map(|()| subscribe(bus));
    for subscription in [last, first] {
        subscription.call("bus_start", "").bytes();
    }
    emit_chunks(bus, &["a", "b"]);
    assert_eq!(take(bus, r#"{"limit":1}"#), json!([[[2, 1]], true]));
    let new = old.swapped_into(context());
    assert_eq!(take(new.handle(bus.id), ""), json!([[[4, 1], [2, 2], [4, 2]], false]));
    assert_eq!(take(new.handle(held.id), ""), json!([[[3, 1], [3, 2]], false]));
}

#[test]
fn a_batch_is_bounded_and_one_event_always_fits() {
    let cx = context();
    let bus = cx.open("bus_open", NO_EPOCH);
    let subscription = subscribe(bus);
    emit_chunks(bus, &[&"x".repeat(1 << 20), "b"]);
    assert_eq!(take(subscription, ""), json!([[[2, 1]], true]));
}

#[test]
fn an_overflow_is_the_last_delivery() {
    let cx = context();
    let bus = cx.open("bus_open", r#"{"lastSeq":0,"maxQueued":1}"#);
    let subscription = subscribe(bus);
    emit_chunks(bus, &["a"]);
    take(subscription, "");
    emit_chunks(bus, &["b", "c"]);
    let notice = json!({ "subscription": 2, "overflow": true, "after": 1 });
    assert_eq!(subscription.call("bus_take", "").json(), json!({ "deliveries": [notice], "more": false }));
    emit_chunks(bus, &["d"]);
    assert_eq!(take(subscription, ""), json!([[], false]));
}

#[test]
fn a_refused_call_takes_nothing() {
    let cx = context();
    let bus = cx.open("bus_open", NO_EPOCH);
    let subscription = subscribe(bus);
    emit_chunks(bus, &["a"]);
    subscription.call("bus_take", r#"{"limit":0}"#).failure(INVALID_ARGUMENT);
    cx.open("live_open", "").call("bus_take", "").failure(BAD_HANDLE);
    assert_eq!(take(subscription, ""), json!([[[2, 1]], false]));
    subscription.call("close", "").bytes();
    subscription.call("bus_take", "").failure(BAD_HANDLE);
}
