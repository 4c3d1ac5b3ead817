//! The bus, coalescing, subscriptions and SSE frames, through the exported C functions.

mod bus;
mod laws;
mod sse;
mod subscriptions;
mod threads;
mod vectors;

use std::sync::{Arc, Weak};

use serde_json::{Value, json};
use sidelog_testkit::{Context, Handle};

fn chunk(text: &str) -> Value {
    json!({ "t": "chunk", "text": text, "at": 1 })
}

fn emit_chunks(bus: Handle<'_>, texts: &[&str]) {
    for text in texts {
        bus.call("bus_emit", chunk(text)).bytes();
    }
}

fn subscribe(bus: Handle<'_>) -> Handle<'_> {
    bus.cx.handle(bus.call("bus_subscribe", "").json()["subscription"].as_u64().unwrap())
}

/// A context whose callback can call back in.
fn reentrant(on_delivery: impl Fn(Handle<'_>, Value) + Send + Sync + 'static) -> Arc<Context> {
    Arc::new_cyclic(|cx: &Weak<Context>| {
        let cx = cx.clone();
        Context::new("", move |subscription, json| {
            on_delivery(cx.upgrade().unwrap().handle(subscription), serde_json::from_str(json).unwrap());
        })
    })
}
