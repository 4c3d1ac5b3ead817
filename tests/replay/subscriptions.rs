//! Delivery on one thread: order, holding, closing, overflow and swaps.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use sidelog_abi::{BAD_HANDLE, BUSY, INVALID_ARGUMENT, OK};
use sidelog_testkit::{Context, Handle};

use crate::{NO_EPOCH, chunk, emit_chunks, reentrant, subscribe, without_callback};

/// The deliveries so far, each as its subscription and its `seq`, or the whole of a notice.
#[derive(Clone, Default)]
struct Inbox(Arc<Mutex<Vec<Value>>>);

impl Inbox {
    fn note(&self, subscription: u64, event: &Value) {
        self.0.lock().unwrap().push(json!([subscription, event.get("seq").unwrap_or(event)]));
    }

    fn context(&self) -> Context {
        let inbox = self.clone();
        Context::new("", move |subscription, json| inbox.note(subscription, &serde_json::from_str(json).unwrap()))
    }

    /// A context that runs `react` after each delivery.
    fn reacting(&self, react: impl Fn(Handle<'_>, &Value) + Send + Sync + 'static) -> Arc<Context> {
        let inbox = self.clone();
        reentrant(move |subscription, event| {
            inbox.note(subscription.id, &event);
            react(subscription, &event);
        })
    }

    fn take(&self) -> Value {
        self.0.lock().unwrap().drain(..).collect()
    }
}

/// The first id of a context, which these tests give to the bus. Subscriptions follow from 2.
const BUS: u64 = 1;

fn start(subscription: Handle<'_>) -> Handle<'_> {
    subscription.call("bus_start", "").bytes();
    subscription
}

fn watchers(bus: Handle<'_>) -> Value {
    bus.call("bus_info", "").json()["watchers"].take()
}

fn overflow(after: u64) -> Value {
    json!({ "overflow": true, "after": after })
}

#[test]
fn a_held_subscription_queues_even_what_the_bus_has_dropped() {
    let inbox = Inbox::default();
    let cx = inbox.context();
    let bus = cx.open("bus_open", r#"{"lastSeq":0,"capacity":1}"#);
    emit_chunks(bus, &["before"]);
    let subscription = subscribe(bus);
    emit_chunks(bus, &["a", "b"]);
    assert_eq!(inbox.take(), json!([]));
    start(start(subscription));
    emit_chunks(bus, &["c"]);
    assert_eq!(inbox.take(), json!([[2, 2], [2, 3], [2, 4]]));
}

#[test]
fn an_event_emitted_by_a_listener_waits_until_the_current_one_has_reached_everyone() {
    let inbox = Inbox::default();
    let cx = inbox.reacting(|subscription, event| {
        if subscription.id == 2 && event["seq"] == 1 {
            assert_eq!(subscription.cx.handle(BUS).call("bus_emit", chunk("echo")).json()["seq"], 2);
        }
    });
    let bus = cx.open("bus_open", NO_EPOCH);
    let (first, second) = (subscribe(bus), subscribe(bus));
    start(second);
    start(first);
    emit_chunks(bus, &["a"]);
    assert_eq!(inbox.take(), json!([[2, 1], [3, 1], [2, 2], [3, 2]]));
}

#[test]
fn closing_stops_delivery_at_once() {
    let inbox = Inbox::default();
    let cx = inbox.reacting(|subscription, event| {
        let closing = if event["seq"] == 1 { 3 } else { BUS };
        subscription.cx.handle(closing).call("close", "").bytes();
    });
    let bus = cx.open("bus_open", NO_EPOCH);
    let subscriptions = [(); 3].map(|()| start(subscribe(bus)));
    emit_chunks(bus, &["closes one subscription"]);
    assert_eq!((inbox.take(), watchers(bus)), (json!([[2, 1], [4, 1]]), json!(2)));
    emit_chunks(bus, &["closes the bus"]);
    assert_eq!(inbox.take(), json!([[2, 2]]));
    for subscription in subscriptions {
        subscription.call("bus_start", "").failure(BAD_HANDLE);
        subscription.call("close", "").bytes();
    }
}

#[test]
fn a_bus_and_a_subscription_are_not_mistaken_for_each_other() {
    let cx = Context::default();
    let bus = cx.open("bus_open", NO_EPOCH);
    assert_eq!(bus.call("bus_start", "").failure(BAD_HANDLE).message, "handle 1 is not an open subscription");
    let refused = subscribe(bus).call("bus_emit", chunk("a")).failure(BAD_HANDLE);
    assert_eq!(refused.message, "handle 2 is a subscription, not a bus");
    bus.call("bus_attach", r#"{"after":[]}"#).failure(INVALID_ARGUMENT);
    assert_eq!(watchers(bus), 1);
}

#[test]
fn a_held_subscription_that_overflows_is_told_where_to_resume() {
    let size = r#"{"at":1,"t":"chunk","text":"a","seq":1}"#.len();
    for mut limit in [json!({ "maxQueued": 3 }), json!({ "maxQueuedBytes": size * 3 })] {
        let inbox = Inbox::default();
        let cx = inbox.context();
        limit["lastSeq"] = 0.into();
        let bus = cx.open("bus_open", limit);
        emit_chunks(bus, &["a"]);
        let behind = subscribe(bus);
        emit_chunks(bus, &["b"]);
        let at_the_limit = subscribe(bus);
        emit_chunks(bus, &["c", "d", "e"]);
        assert_eq!(watchers(bus), 1);
        start(start(behind));
        start(at_the_limit);
        emit_chunks(bus, &["f"]);
        assert_eq!(inbox.take(), json!([[2, overflow(1)], [3, 3], [3, 4], [3, 5], [3, 6]]));
        assert_eq!(bus.call("bus_attach", overflow(1)).json()["events"][0]["text"], "bcdef");
    }
}

#[test]
fn a_listener_that_is_outrun_is_told_after_the_last_event_it_got() {
    let inbox = Inbox::default();
    let cx = inbox.reacting(|subscription, event| {
        if event["seq"] == 1 {
            emit_chunks(subscription.cx.handle(BUS), &["b", "c", "d"]);
        }
    });
    let bus = cx.open("bus_open", r#"{"lastSeq":0,"maxQueued":2}"#);
    start(subscribe(bus));
    emit_chunks(bus, &["a", "e"]);
    assert_eq!(inbox.take(), json!([[2, 1], [2, overflow(1)]]));
}

#[test]
fn one_event_always_fits_the_queue() {
    let inbox = Inbox::default();
    let cx = inbox.context();
    let bus = cx.open("bus_open", r#"{"lastSeq":0,"maxQueuedBytes":1}"#);
    start(subscribe(bus));
    emit_chunks(bus, &["a", "b"]);
    assert_eq!(inbox.take(), json!([[2, 1], [2, 2]]));
}

#[test]
fn a_subscription_that_overflowed_or_closed_keeps_no_events() {
    let cx = Context::default();
    let bus = cx.open("bus_open", r#"{"lastSeq":0,"capacity":1,"maxQueued":2}"#);
    let holds = |text: &str| String::from_utf8_lossy(cx.export().bytes()).contains(text);
    subscribe(bus);
    emit_chunks(bus, &["first", "-"]);
    assert!(holds("first"));
    let second = subscribe(bus);
    emit_chunks(bus, &["later", "-"]);
    assert!(!holds("first") && holds("later"));
    second.call("close", "").bytes();
    assert!(!holds("later"));
}

#[test]
fn subscriptions_in_every_state_survive_a_swap() {
    let inbox = Inbox::default();
    let old = Context::default();
    let bus = old.open("bus_open", r#"{"lastSeq":0,"capacity":1,"maxQueued":3}"#);
    let overflowed = subscribe(bus).id;
    emit_chunks(bus, &["a", "b"]);
    let held = subscribe(bus).id;
    start(subscribe(bus));
    emit_chunks(bus, &["c", "d"]);

    let new = old.swapped_into(inbox.context());
    assert_eq!(inbox.take(), json!([]));
    emit_chunks(new.handle(BUS), &["e"]);
    start(new.handle(held));
    start(new.handle(overflowed));
    assert_eq!(inbox.take(), json!([[4, 5], [3, 3], [3, 4], [3, 5], [2, overflow(0)]]));
    new.handle(BUS).call("close", "").bytes();
    new.handle(held).call("bus_start", "").failure(BAD_HANDLE);
}

#[test]
fn export_is_busy_during_a_delivery() {
    let inbox = Inbox::default();
    let cx = inbox.reacting(|subscription, _| assert_eq!(subscription.cx.export().status, BUSY));
    let bus = cx.open("bus_open", NO_EPOCH);
    start(subscribe(bus));
    emit_chunks(bus, &["a"]);
    assert_eq!((inbox.take(), cx.export().status), (json!([[2, 1]]), OK));
}

#[test]
fn subscribing_needs_a_callback() {
    let cx = without_callback("");
    let bus = cx.open("bus_open", NO_EPOCH);
    for method in ["bus_subscribe", "bus_attach"] {
        assert!(bus.call(method, "").failure(INVALID_ARGUMENT).message.contains("no `deliver` callback"));
    }
    emit_chunks(bus, &["a"]);
    assert_eq!(bus.call("bus_info", "").json(), json!({ "length": 1, "lastSeq": 1, "watchers": 0 }));
}
