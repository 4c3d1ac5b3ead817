//! Delivery while several threads use the bus.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, Barrier, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use sidelog_testkit::Context;

use crate::{NO_EPOCH, emit_chunks, reentrant, subscribe};

#[test]
fn each_subscriber_gets_each_event_once_and_in_order() {
    const EMITTERS: u64 = 4;
    const EACH: u64 = 1000;
    let received = Arc::new(Mutex::new(BTreeMap::<u64, Vec<u64>>::new()));
    let inbox = Arc::clone(&received);
    let cx = reentrant(move |subscription, event| {
        let (bus, seq) = (subscription.cx.handle(1), event["seq"].as_u64().unwrap());
        inbox.lock().unwrap().entry(subscription.id).or_default().push(seq);
        if subscription.id == 2 && event["echo"] == true {
            bus.call("bus_emit", r#"{"t":"ping"}"#).bytes();
            subscribe(bus).call("close", "").bytes();
        }
    });
    let bus = cx.open("bus_open", NO_EPOCH);
    subscribe(bus).call("bus_start", "").bytes();

    // Each subscription, the `seq` that its backlog ended at, and whether it stayed to the end.
    let attached = Mutex::new(vec![(2, 0, true)]);
    thread::scope(|scope| {
        for _ in 0..EMITTERS {
            scope.spawn(|| {
                let mut leaving = Vec::new();
                for round in 0..EACH {
                    bus.call("bus_emit", json!({ "t": "ping", "echo": round % 10 == 0 })).bytes();
                    if round % 100 == 0 {
                        let backlog = bus.call("bus_attach", "").json();
                        let [id, last_seq] = ["subscription", "lastSeq"].map(|key| backlog[key].as_u64().unwrap());
                        assert_eq!(backlog["events"].as_array().unwrap().len() as u64, last_seq);
                        cx.handle(id).call("bus_start", "").bytes();
                        let stays = round % 300 == 0;
                        attached.lock().unwrap().push((id, last_seq, stays));
                        leaving.extend((!stays).then_some(id));
                    } else if let Some(id) = leaving.pop_if(|_| round % 100 == 50) {
                        cx.handle(id).call("close", "").bytes();
                    }
                }
            });
        }
    });

    let total = EMITTERS * (EACH + EACH / 10);
    assert_eq!(bus.call("bus_info", "").json()["lastSeq"], total);
    for (id, after, stayed) in attached.into_inner().unwrap() {
        let seqs = received.lock().unwrap().remove(&id).unwrap_or_default();
        let end = if stayed { total } else { after + seqs.len() as u64 };
        assert!(seqs.into_iter().eq(after + 1..=end), "subscription {id}");
    }
}

#[test]
fn emitters_that_never_pause_neither_capture_one_another_nor_overflow_a_listener() {
    thread_local!(static DELIVERED: Cell<usize> = const { Cell::new(0) });
    for options in ["", r#"{"maxQueued":1}"#, r#"{"maxQueuedBytes":100}"#] {
        let cx = Context::new("", |_, _| {
            DELIVERED.set(DELIVERED.get() + 1);
            thread::sleep(Duration::from_micros(100));
        });
        let bus = cx.open("bus_open", options);
        subscribe(bus).call("bus_start", "").bytes();
        let delivered_by_one_emit = |_| {
            emit_chunks(bus, &["a"]);
            DELIVERED.take()
        };
        let counts: Vec<usize> = thread::scope(|scope| {
            let emitters = [(); 3].map(|()| scope.spawn(|| (0..300).map(delivered_by_one_emit).collect::<Vec<_>>()));
            emitters.into_iter().flat_map(|emitter| emitter.join().unwrap()).collect()
        });
        assert!(counts.iter().all(|&count| count <= 33), "{options}: {counts:?}");
        assert_eq!((counts.iter().sum::<usize>(), &bus.call("bus_info", "").json()["watchers"]), (900, &json!(1)));
    }
}

#[test]
fn a_stuck_listener_blocks_neither_emit_nor_close() {
    let (meeting, received) = (Arc::new(Barrier::new(2)), Arc::new(Mutex::new(Vec::<Value>::new())));
    let (stuck, inbox) = (Arc::clone(&meeting), Arc::clone(&received));
    let cx = Context::new("", move |_, json| {
        inbox.lock().unwrap().push(serde_json::from_str(json).unwrap());
        stuck.wait();
        stuck.wait();
    });
    let bus = cx.open("bus_open", NO_EPOCH);
    let subscription = subscribe(bus);
    subscription.call("bus_start", "").bytes();
    thread::scope(|scope| {
        scope.spawn(|| emit_chunks(bus, &["a"]));
        meeting.wait();
        // More than may be left to a listener that is making progress.
        emit_chunks(bus, &["b"; 1000]);
        subscription.call("close", "").bytes();
        meeting.wait();
    });
    assert_eq!(*received.lock().unwrap(), [json!({ "t": "chunk", "text": "a", "at": 1, "seq": 1 })]);
}
