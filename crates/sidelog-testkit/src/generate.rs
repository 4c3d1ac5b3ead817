//! Large synthetic logs, the same on every run.

use serde_json::{Value, json};

const WORDS: &str =
    "the of and to in is that it for on with as fn let match struct impl return error file test build naïve 数据 ✓";

/// How a synthetic log records the model's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// An event for every delta: 200,000 events take 37 MB.
    Chunky,
    /// Whole messages only: 40,000 events take 31 MB.
    Settled,
}

struct Writer {
    lines: Vec<String>,
    words: Vec<&'static str>,
    random: fastrand::Rng,
}

/// The lines of a log with about `events` events. Each turn has four steps with a tool call each; the last is open.
pub fn synthetic_log(shape: Shape, events: usize) -> Vec<String> {
    let mut log = Writer { lines: Vec::new(), words: WORDS.split(' ').collect(), random: fastrand::Rng::with_seed(7) };
    for turn in 1.. {
        log.add("turn/start", json!({"turn": turn}));
        let question = log.text(30);
        log.add(
            "user/message",
            log.message("user", json!({"kind": "user"}), json!([{"type": "text", "text": question}])),
        );
        (1..=4).for_each(|step| log.step(shape, turn, step));
        log.add("turn/end", json!({"turn": turn, "reason": {"kind": "completed"}}));
        if log.lines.len() >= events {
            break;
        }
    }
    log.lines.truncate(log.lines.len() - 2);
    log.lines
}

impl Writer {
    fn step(&mut self, shape: Shape, turn: u32, step: u32) {
        self.add("step/start", json!({"turn": turn, "step": step}));
        let deltas: Vec<_> = (0..80).map(|_| format!(" {}", self.text(1))).collect();
        for delta in deltas.iter().filter(|_| shape == Shape::Chunky) {
            let chunk = json!({"type": "text-delta", "index": 0, "text": delta});
            self.add("assistant/chunk", json!({"turn": turn, "step": step, "chunk": chunk}));
        }
        let (id, arguments) = (format!("call_{turn}_{step}"), json!({"command": self.text(12)}).to_string());
        let content = json!([
            {"type": "text", "text": deltas.concat()},
            {"type": "tool-call", "id": id, "name": "bash", "arguments": arguments},
        ]);
        let reply = self.message("assistant", json!({"kind": "model", "provider": "p", "model": "m"}), content);
        self.add("assistant/message", json!({"turn": turn, "step": step, "message": reply}));
        self.add(
            "tool/call",
            json!({"turn": turn, "step": step, "callId": id, "name": "bash", "arguments": arguments}),
        );
        let output = (0..60).map(|_| self.text(10)).collect::<Vec<_>>().join("\n");
        let content = json!([{"type": "tool-result", "toolCallId": id, "content": [{"type": "text", "text": output}]}]);
        let result = self.message("user", json!({"kind": "tool", "callId": id}), content);
        self.add("tool/result", json!({"turn": turn, "step": step, "message": result}));
        self.add("step/end", json!({"turn": turn, "step": step}));
    }

    fn text(&mut self, words: usize) -> String {
        (0..words).map(|_| self.words[self.random.usize(..self.words.len())]).collect::<Vec<_>>().join(" ")
    }

    fn message(&self, role: &str, source: Value, content: Value) -> Value {
        json!({"role": role, "id": format!("m{}", self.lines.len()), "source": source, "content": content})
    }

    fn add(&mut self, kind: &str, data: Value) {
        let seq = self.lines.len();
        let time = 1_785_403_668_101 + 15 * seq;
        let on_surface = kind.ends_with("/message") || kind == "tool/result";
        let op = if on_surface { r#","surfaceOp":"append""# } else { "" };
        self.lines.push(format!(r#"{{"type":"{kind}","seq":{seq},"time":{time},"data":{data}{op}}}"#));
    }
}
