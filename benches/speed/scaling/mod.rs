//! Every operation at one size and at ten times that, to show that time and memory are linear.
//!
//! Each shape of log goes through the whole product: its views feed the display, the bus and the history, and its side
//! requests feed the checker. A row names the operation that grew most; `SIDELOG_EVERY_ROW=1` prints them all.

mod shapes;

use std::env;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sidelog_testkit::bench::{Target, heading, method_fn, report, time_ms};
use sidelog_testkit::{Context, Handle, Reply, pure};

use crate::memory::peak_rise_mb;

/// Linear is 10 and quadratic 100. The margin is for caches, and for the depth of ordered maps.
const LINEAR: f64 = 20.0;
/// A figure below this at the smaller size is mostly noise, and counts as this.
const FLOOR: f64 = 1.0;

/// An operation's name, its milliseconds and its megabytes.
type Cost = (String, [f64; 2]);

pub fn run() {
    heading("Ten times the size");
    for (shape, make) in shapes::ALL {
        let [small, large] = [1, 10].map(|scale| least_of_three(&make(scale)));
        for (which, unit) in ["ms", "MB"].into_iter().enumerate() {
            let pairs = small.iter().zip(&large);
            let mut rows: Vec<_> =
                pairs.map(|((name, small), (_, large))| (name, small[which].max(FLOOR), large[which])).collect();
            rows.sort_by(|a, b| (b.2 / b.1).total_cmp(&(a.2 / a.1)));
            for (name, small, large) in
                rows.into_iter().take(if env::var_os("SIDELOG_EVERY_ROW").is_some() { usize::MAX } else { 1 })
            {
                report(&format!("{shape}: {name}"), unit, large, ("a tenth", small), Target::Within(LINEAR));
            }
        }
    }
}

fn least_of_three(log: &str) -> Vec<Cost> {
    let least = |(name, a): Cost, (_, b): Cost| (name, [a[0].min(b[0]), a[1].min(b[1])]);
    (0..3).map(|_| Run::of(log)).reduce(|a, b| a.into_iter().zip(b).map(|(a, b)| least(a, b)).collect()).unwrap()
}

#[derive(Default)]
struct Run(Vec<Cost>);

impl Run {
    fn of(text: &str) -> Vec<Cost> {
        let (mut run, cx, folder) = (Self::default(), Context::default(), tempfile::tempdir().unwrap());
        let log = cx.open("log_open", "");
        run.each(log, "log_append", text.split_inclusive('\n'));
        run.fork(log);
        run.ask(log);

        let transcript = run.view(log, "transcript");
        for name in ["derive_display", "derive_view"] {
            run.pure(name, &format!(r#"{{"events":[{}]}}"#, transcript.join(",")));
        }
        let display = cx.open("display_open", json!({"lean": true}));
        run.each(display, "display_apply", &transcript);
        run.method(display, "display_blocks", "");

        let (web, bus) = (run.view(log, "web"), cx.open("bus_open", json!({"capacity": 10_000_000})));
        run.each(bus, "bus_emit", &web);
        run.method(bus, "bus_resume", "");
        let events = format!(r#"{{"events":{}}}"#, run.method(bus, "bus_since", ""));
        for name in ["coalesce", "sse_frames"] {
            run.pure(name, &events);
        }

        let (records, store) = (run.view(log, "history"), cx.open("history_open", json!({"dir": folder.path()})));
        let records: Vec<_> = records.iter().map(|item| format!(r#"{{"sessionId":"s",{}"#, &item[1..])).collect();
        run.each(store, "history_append", &records);
        for name in ["get", "skipped", "has_user_source_id", "first_user_text", "list", "truncate_from_turn"] {
            run.method(store, &format!("history_{name}"), r#"{"sessionId":"s","sourceId":"none","turnIndex":1}"#);
        }

        let state = run.measure("`context_export`", || cx.export());
        run.measure("`context_import`", || Context::default().import(state.bytes())).bytes();
        run.0
    }

    fn fork(&mut self, log: Handle<'_>) {
        for name in ["log_info", "log_messages", "log_fork", "log_child"] {
            self.method(log, name, "");
        }
        let events = format!(r#"{{"turnStart":-1,"events":{}}}"#, self.method(log, "log_events", ""));
        let helpers = ["has_dangling_tool_call", "boundary_delivered", "thread_history", "resolve_preset_id"];
        for name in ["build_inheritance", "open_turn_snapshot"].into_iter().chain(helpers) {
            self.pure(name, &events);
        }
    }

    fn ask(&mut self, log: Handle<'_>) {
        for provider in ["openai", "anthropic"] {
            let input = json!({"provider": provider, "question": "Why?", "base": {"model": "m"}});
            let asked = self.method(log, "log_side_request", &input.to_string());
            let input = format!(r#"{{"provider":"{provider}","question":"Why?",{}"#, &asked[1..]);
            for name in ["check_request", "repair_request", "side_request"] {
                self.pure(name, &input);
            }
        }
        let texts = log.call("log_view", json!({"as": "web"})).json()["items"].take();
        let chunk = |item: &Value| json!({"choices": [{"index": 0, "delta": {"content": item["text"]}}]});
        let chunks: Value = texts.as_array().unwrap().iter().map(chunk).collect();
        self.pure("accumulate_stream", &json!({"provider": "openai", "chunks": chunks}).to_string());
    }

    fn view(&mut self, log: Handle<'_>, view: &str) -> Vec<String> {
        #[derive(Deserialize)]
        struct View {
            items: Vec<Box<RawValue>>,
        }
        let reply = self.measure(&format!("`log_view` as {view}"), || log.call("log_view", json!({"as": view})));
        serde_json::from_slice::<View>(reply.bytes()).unwrap().items.iter().map(|item| item.get().into()).collect()
    }

    fn pure(&mut self, name: &str, input: &str) {
        self.measure(&format!("`{name}`"), || pure(name, input)).bytes();
    }

    fn method(&mut self, handle: Handle<'_>, name: &str, input: &str) -> String {
        self.measure::<Reply>(&format!("`{name}`"), || handle.call(name, input)).text()
    }

    fn each(&mut self, handle: Handle<'_>, name: &str, inputs: impl IntoIterator<Item: AsRef<[u8]>>) {
        let mut call = method_fn(handle, name);
        self.measure(&format!("`{name}` of each"), || inputs.into_iter().for_each(|input| call(input.as_ref())));
    }

    fn measure<T>(&mut self, name: &str, work: impl FnOnce() -> T) -> T {
        let (mut ms, mut result) = (0.0, None);
        let mb = peak_rise_mb(|| ms = time_ms(|| result = Some(work())));
        self.0.push((name.into(), [ms, mb]));
        result.unwrap()
    }
}
