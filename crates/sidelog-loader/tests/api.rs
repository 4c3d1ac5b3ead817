//! The loader as a safe face of the C ABI.

mod common;

use std::sync::{Arc, mpsc};

use common::*;
use serde_json::{Value, json};
use sidelog_loader::{Bus, Delivery, Display, Error, History, LiveBuffer, Log, Plugin, Reason, Reply, Subscription};
use sidelog_loader::{Fork, SideRequest, View};

fn chunk(text: &str) -> Value {
    json!({"t": "chunk", "text": text})
}

fn text_of(event: Delivery) -> String {
    event_in(event)["text"].as_str().unwrap().into()
}

const _: () = {
    const fn shareable<T: Send + Sync>() {}
    shareable::<(Plugin, Log, LiveBuffer, Display, Bus, Subscription, History, Reply, Error)>();
};

#[test]
fn every_slot_of_the_table_has_a_method() {
    let methods = concat!(
        include_str!("../src/handles.rs"),
        include_str!("../src/instance.rs"),
        include_str!("../src/subscription.rs"),
        include_str!("../src/thread.rs")
    );
    let slots = sidelog_testkit::slots_of(include_str!("../../../include/sidelog.h"));
    assert!(slots.len() > 60);
    for (_, slot) in slots {
        assert!(methods.contains(&format!(" {slot}(")) || methods.contains(&format!("slot!({slot})")), "{slot}");
    }
}

#[test]
fn a_failure_carries_its_reason_line_and_path() {
    let path = file_of("{\"type\":\"session\",\"version\":9}\n");
    let error = load().open_log(json!({"path": path.to_str()})).unwrap_err();
    assert_eq!((error.reason(), error.line(), error.path()), (Reason::Unsupported, Some(1), Some(&*path)));
    assert_eq!(error.reason_word(), Some("newer-version"));
    assert_eq!(load().side_label(()).unwrap_err().reason_word(), None);
}

#[test]
fn typed_results_take_new_keys_and_half_a_character() {
    let fork: Fork = serde_json::from_str(r#"{"keep":2,"append":[],"snapshot":"\ud83d 😀 \ud7ff","new":1}"#).unwrap();
    assert_eq!((fork.keep, fork.snapshot.unwrap().as_str()), (2, "\u{FFFD} 😀 \u{D7FF}"));
    assert_eq!(load().open_log(()).unwrap().fork(()).unwrap().parse::<Fork>().unwrap().snapshot, None);

    let asked = r#"{"request":{"b":"\ud83d","a":1},"repairs":[{"rule":"C1","index":null,"message":"","new":1}],
        "kept":0,"tokens":9,"profile":"default","skipped":0,"new":1}"#;
    let asked: SideRequest = serde_json::from_str(asked).unwrap();
    assert_eq!((asked.request.get(), asked.repairs[0].index), (r#"{"b":"\ud83d","a":1}"#, None));

    let view: View = serde_json::from_str(r#"{"items":[{"offset":7,"event":"\ud83d"}],"next":8,"new":1}"#).unwrap();
    assert_eq!((view.items[0].offset, view.items[0].json.get()), (7, r#"{"offset":7,"event":"\ud83d"}"#));
}

#[test]
fn a_reply_is_valid_input_and_outlives_its_plugin() {
    let plugin = load();
    let message = plugin.boundary_message(sample_log(&plugin).fork(()).unwrap()).unwrap();
    assert!(!plugin.boundary_delivered(json!({"events": []})).unwrap());
    drop(plugin);
    assert!(message.parse::<String>().unwrap().contains("`bash` (executing)"));
}

#[test]
fn a_subscription_takes_up_where_its_backlog_ends_and_stops_when_dropped() {
    let (bus, (sent, heard)) = (load().open_bus(()).unwrap(), mpsc::channel());
    bus.emit(chunk("a")).unwrap();
    let (backlog, subscription) = bus.attach((), move |event| sent.send(text_of(event)).unwrap()).unwrap();
    assert_eq!(backlog.parse::<Value>().unwrap()["events"][0]["text"], "a");
    bus.emit(chunk("b")).unwrap();
    assert!(heard.try_recv().is_err());
    subscription.start().unwrap();
    bus.emit(chunk("c")).unwrap();
    drop(subscription);
    bus.emit(chunk("d")).unwrap();
    assert_eq!(heard.iter().collect::<String>(), "bc");
    assert_eq!(bus.info().unwrap().parse::<Value>().unwrap()["watchers"], 0);
}

#[test]
fn a_listener_may_emit_and_one_that_panics_harms_no_other() {
    let (bus, (sent, heard)) = (Arc::new(load().open_bus(()).unwrap()), mpsc::channel());
    let inner = bus.clone();
    let _subscriptions = [
        bus.subscribe(|_| panic!("a listener's own bug")),
        bus.subscribe(move |event| drop((text_of(event) == "ping").then(|| inner.emit(chunk("pong")).unwrap()))),
        bus.subscribe(move |event| sent.send(text_of(event)).unwrap()),
    ];
    bus.emit(chunk("ping")).unwrap();
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), ["ping", "pong"]);
}

#[test]
fn an_overflow_is_told_apart_from_an_event_that_looks_like_one() {
    let (bus, (sent, heard)) = (load().open_bus(json!({"maxQueued": 1, "lastSeq": 7})).unwrap(), mpsc::channel());
    let after = |delivery: Delivery| if let Delivery::Overflow { after } = delivery { Some(after) } else { None };
    let late = sent.clone();
    let (_, held) = bus.attach((), move |delivery| late.send(after(delivery)).unwrap()).unwrap();
    let _prompt = bus.subscribe(move |delivery| sent.send(after(delivery)).unwrap()).unwrap();
    (0..2).for_each(|_| drop(bus.emit(json!({"overflow": true, "after": 1, "t": "ping"})).unwrap()));
    held.start().unwrap();
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), [None, None, Some(7)]);
}

#[test]
fn a_subscription_that_is_not_started_can_be_asked() {
    let bus = load().open_bus(()).unwrap();
    let (_, held) = bus.attach((), |_| ()).unwrap();
    let event: Value = bus.emit(chunk("a")).unwrap().parse().unwrap();
    let expected = json!({"deliveries": [{"subscription": held.id(), "event": event}], "more": false});
    assert_eq!(held.take(()).unwrap().parse::<Value>().unwrap(), expected);
}

#[test]
fn emitters_that_never_pause_do_not_overflow_a_listener() {
    let (bus, (sent, heard)) = (load().open_bus(json!({"maxQueued": 2})).unwrap(), mpsc::channel());
    let _listening = bus.subscribe(move |delivery| sent.send(event_in(delivery)["seq"].as_u64()).unwrap()).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..1000).for_each(|_| drop(bus.emit(chunk("a")).unwrap())));
        }
    });
    assert!(heard.try_iter().eq((1..=4000).map(Some)));
}

#[test]
fn exported_handles_and_subscriptions_carry_on_in_another_plugin() {
    let (old, new, (sent, heard)) = (load(), load(), mpsc::channel());
    let (log, bus) = (sample_log(&old), old.open_bus(()).unwrap());
    let (_, held) = bus.attach((), |_| ()).unwrap();
    bus.emit(chunk("a")).unwrap();

    let state = old.export_state().unwrap();
    assert_eq!(old.import_state(state.as_bytes()).unwrap_err().reason(), Reason::InvalidArgument);
    new.import_state(state.as_bytes()).unwrap();
    assert_eq!(Log::adopt(&new, log.id()).fork(()).unwrap().as_bytes(), log.fork(()).unwrap().as_bytes());
    let bus = Bus::adopt(&new, bus.id());
    let subscription = bus.adopt_subscription(held.id(), move |event| sent.send(text_of(event)).unwrap());
    subscription.start().unwrap();
    bus.emit(chunk("b")).unwrap();
    assert_eq!(heard.try_iter().collect::<String>(), "ab");
}

#[test]
fn a_named_conversation_is_recorded_in_turns_and_copied_by_its_lines() {
    let (plugin, folder) = (load(), tempfile::tempdir().unwrap());
    let place = plugin.conversation_place(json!({"id": "../any name", "dir": folder.path()})).unwrap();
    let place: Value = place.parse().unwrap();
    let open = || plugin.open_log(json!({"format": "wire", "path": place["path"], "create": "on-write"})).unwrap();
    let (worker, other) = (open(), open());
    worker.wire_begin().unwrap();
    assert_eq!(other.wire_begin().unwrap_err().reason_word(), Some("conversation-busy"));
    let request = json!({"model": "m", "messages": [{"role": "user", "content": "List."}]});
    worker.wire_request(json!({"provider": "openai", "request": request})).unwrap();
    let first = worker.lines(json!({"from": 0})).unwrap();
    worker.wire_end(json!({"outcome": "interrupted"})).unwrap();
    let rest = worker.lines(json!({"from": first.total})).unwrap();
    assert!(rest.total > first.total);

    let copy = plugin.open_log(json!({"format": "wire"})).unwrap();
    copy.append([first.as_bytes(), rest.as_bytes()].concat()).unwrap();
    assert_eq!(copy.events(()).unwrap().as_bytes(), worker.events(()).unwrap().as_bytes());
}
