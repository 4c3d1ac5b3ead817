//! A host that streams a conversation without end, and swaps the plugin whenever it is built again.
//!
//! ```sh
//! cargo plugin && cargo run --example hot_swap
//! ```
//!
//! Then, in another terminal, change `HEADING` in `src/side/snapshot.rs` and run `cargo plugin`. The log, the bus and
//! the listener carry on, and the next snapshot has the new heading.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::error::Error;
use std::io::{self, Write};
use std::time::Duration;
use std::{env, thread};

use serde_json::{Value, json};
use sidelog_loader::{Bus, Delivery, Log, Plugin};

const REPLY: &str = "Every word of this reply goes through the log, a view of it, the bus and a listener.";

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args().nth(1).unwrap_or(format!("target/plugin/release/{DLL_PREFIX}sidelog{DLL_SUFFIX}"));
    // SAFETY: whoever runs this example vouches for the file, and for what is built there later.
    let (plugin, _watcher) = unsafe {
        let plugin = Plugin::load(&path)?;
        let watcher = plugin.watch(&path, |outcome| match outcome {
            Ok(swap) => eprintln!("\n[swapped {} for {}, pausing {:.1?}]", swap.from, swap.to, swap.pause),
            Err(refusal) => eprintln!("\n[{refusal}; the old build carries on]"),
        })?;
        (plugin, watcher)
    };

    let mut session = Session { log: plugin.open_log(())?, bus: plugin.open_bus(())?, events: 0, viewed: 0 };
    let _subscription = session.bus.subscribe(|delivery| {
        let Delivery::Event(event) = delivery else { return };
        let event: Value = serde_json::from_str(event).unwrap_or_default();
        let _ = write!(io::stdout(), "{}", event["text"].as_str().unwrap_or_default()).and(io::stdout().flush());
    })?;

    for turn in 1.. {
        session.record("turn/start", json!({"turn": turn}))?;
        session.record("step/start", json!({"turn": turn, "step": 1}))?;
        for word in REPLY.split_inclusive(' ') {
            let chunk = json!({"type": "text-delta", "index": 0, "text": word});
            session.record("assistant/chunk", json!({"turn": turn, "step": 1, "chunk": chunk}))?;
            thread::sleep(Duration::from_millis(120));
        }
        let fork: Value = session.log.fork(())?.parse()?;
        let heading = fork["snapshot"].as_str().and_then(|snapshot| snapshot.lines().next());
        writeln!(
            io::stdout(),
            "\n  a side thread would keep {} events and read: {}",
            fork["keep"],
            heading.unwrap_or("")
        )?;
        session.record("step/end", json!({"turn": turn, "step": 1}))?;
        session.record("turn/end", json!({"turn": turn, "reason": {"kind": "completed"}}))?;
    }
    Ok(())
}

struct Session {
    log: Log,
    bus: Bus,
    events: u64,
    /// Where the next view of the log starts.
    viewed: u64,
}

impl Session {
    /// Logs an event, and emits what a browser would be sent for it.
    fn record(&mut self, kind: &str, data: Value) -> sidelog_loader::Result<()> {
        self.log.append(format!("{}\n", json!({"type": kind, "seq": self.events, "time": 0, "data": data})))?;
        self.events += 1;
        let view: Value = self.log.view(json!({"as": "web", "from": self.viewed}))?.parse()?;
        self.viewed = view["next"].as_u64().unwrap_or(self.viewed);
        view["items"].as_array().into_iter().flatten().try_for_each(|item| self.bus.emit(item).map(drop))
    }
}
