//! The bus, coalescing, subscriptions and SSE frames, through the exported C functions.

mod bus;
mod laws;
mod sse;
mod subscriptions;
mod take;
mod threads;
mod vectors;

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, Weak};

use serde_json::{Value, json};
use sidelog_abi::{Buf, Deliver, OK};
use sidelog_testkit::{Context, Handle, Out, symbol};

/// The options of a bus whose events and ids have bare numbers.
const NO_EPOCH: &str = r#"{"lastSeq":0}"#;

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

fn without_callback(options: &str) -> Context {
    type New =
        unsafe extern "C" fn(*const u8, usize, Deliver, *mut c_void, *mut *mut sidelog_abi::Context, *mut Buf) -> i32;
    let (mut cx, mut out) = (Context::default(), Out::default());
    // SAFETY: these are the functions' types, and the freed context is replaced before it is used again.
    let status = unsafe {
        symbol::<unsafe extern "C" fn(*mut sidelog_abi::Context)>("v1_context_free")(cx.raw);
        let new = symbol::<New>("v1_context_new");
        new(options.as_ptr(), options.len(), Deliver(None), ptr::null_mut(), &mut cx.raw, &mut out.0)
    };
    assert_eq!(status, OK);
    cx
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
