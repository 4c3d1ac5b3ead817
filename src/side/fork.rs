//! Where to cut a parent's log, what to add so that it ends cleanly, and the result as a file that DeepSeek Harness
//! loads.
//!
//! A host cannot load a log whose last turn is open, so that turn is either closed as interrupted, or cut off and
//! described in the snapshot.

use super::snapshot::{self, InFlight, OpenTurn};
use super::thread;
use crate::json::{Encode, Json, JsonBuf, OrNull, Output, object};
use crate::live::LiveChunk;
use crate::log::{Event, Events, INBOX_TARGETS, Parsed};
use crate::model::{Kind, Settings};
use crate::{clock, platform};

/// The seed is the parent's first `keep` events, then `append`. Working this out reads only the open turn.
pub struct Fork {
    pub keep: usize,
    pub append: Vec<JsonBuf>,
    /// What the seed lacks of the open turn.
    pub snapshot: Option<String>,
    /// The time of the last event kept, which those appended share.
    time: JsonBuf,
}

impl Fork {
    pub fn of(events: Events<'_>, live: &[LiveChunk<'_>]) -> Self {
        let mut fork = match events.open_turn() {
            None => Self::keeping(events, None),
            Some(start) => Self::of_open_turn(events, &start, &InFlight::read(events, live)),
        };
        fork.cancel_inbox(events.until(fork.keep));
        fork
    }

    /// `{seed, snapshot}`, with the kept events lent from the input.
    pub fn inheritance<'a>(&self, parent: &Parsed<'a>) -> Output<'a> {
        let mut out = Output::default();
        out.push_raw(r#"{"seed":["#);
        parent.copy_into(self.keep, &mut out);
        for event in &self.append {
            out.push_raw(",");
            out.push(event);
        }
        out.push_raw(r#"],"snapshot":"#);
        out.push(&self.snapshot);
        out.push_raw("}");
        out
    }

    /// The same fork of a log that has `omitted` more events before its open turn.
    pub fn after(mut self, omitted: usize) -> Self {
        self.keep = self.keep.saturating_add(omitted);
        for (nth, event) in self.append.iter_mut().enumerate() {
            *event = event.json().with(&[("seq", &self.keep.saturating_add(nth))]);
        }
        self
    }

    fn push(&mut self, kind: Kind, data: impl Encode) {
        let (seq, time) = (self.keep + self.append.len(), self.time.json().or(Json::trusted("0")));
        self.append.push(JsonBuf::of(object! { "type": kind.name(), "seq": seq, "time": time, "data": data }));
    }

    /// A fork that keeps all of `kept`, and appends nothing yet.
    fn keeping(kept: Events<'_>, snapshot: Option<String>) -> Self {
        let last = kept.len().checked_sub(1).and_then(|seq| kept.get(seq));
        let time = last.map(|event| event.written_time().json().to_buf()).unwrap_or_default();
        Self { keep: kept.len(), append: Vec::new(), snapshot, time }
    }

    /// A turn with an unanswered call cannot be closed without inventing a result, so it is cut off and described.
    /// Any other is kept and closed as interrupted.
    fn of_open_turn(events: Events<'_>, start: &Event<'_>, streaming: &InFlight) -> Self {
        let logged = OpenTurn::read(events, start);
        if !logged.open_calls.is_empty() {
            return Self::keeping(events.until(start.seq), snapshot::render(logged, streaming));
        }
        let mut fork = Self::keeping(events, snapshot::render(OpenTurn::default(), streaming));
        let (turn, last) = (start.read().step.turn, events.last(&[Kind::TurnStart, Kind::StepStart, Kind::StepEnd]));
        if let Some(step) = last.filter(|event| event.kind == Kind::StepStart) {
            fork.push(Kind::StepEnd, object! { "turn": turn, "step": step.read().step.step });
        }
        fork.push(Kind::TurnEnd, object! { "turn": turn, "reason": object! { "kind": "interrupted" } });
        fork
    }

    /// Cancels the messages still in the parent's inbox. Otherwise the child would start on the work that was queued
    /// for its parent.
    fn cancel_inbox(&mut self, kept: Events<'_>) {
        for (target, count) in INBOX_TARGETS.into_iter().zip(kept.pending_inbox()).filter(|(_, count)| *count > 0) {
            let data = object! {
                "target": target, "start": 0, "removedCount": count, "inserted": Json::EMPTY_ARRAY, "outcome": "canceled",
            };
            self.push(Kind::InboxSpliced, data);
        }
    }
}

impl Encode for Fork {
    fn encode(&self, out: &mut Vec<u8>) {
        object! { "keep": self.keep, "append": &self.append, "snapshot": OrNull(&self.snapshot) }.encode(out);
    }
}

/// The lines of the child's log: a header, the seed, the descriptor that makes it a side thread, and the fork marker.
pub fn child_log(header: Json<'_>, events: Events<'_>, id: Option<&str>, question: Option<&str>) -> Vec<u8> {
    let [version, parent, cwd, depth] = header.pick(["version", "id", "cwd", "delegationDepth"]);
    let version = version.count().unwrap_or_else(|| implied_version(events));

    let mut fork = Fork::of(events, &[]);
    let kept = events.until(fork.keep);
    fork.push(Kind::Descriptor, descriptor(events, question));
    let seed_length = fork.keep + fork.append.len();
    fork.push(Kind::EndSeed, object! { "inherited": (version >= 2).then_some(true) });

    let header = object! {
        "type": "session",
        "version": version,
        "id": id.map_or_else(new_id, str::to_owned),
        "createdAt": clock::now(),
        "cwd": cwd,
        "parentSession": parent,
        "seedLength": (version < 2).then_some(seed_length),
        "isSeeded": (version >= 2).then_some(true),
        "origin": "subagent",
        "delegationDepth": depth.count().unwrap_or(0) + 1,
        "agentPreset": thread::preset_id(header, events),
    };
    let mut file = Vec::new();
    let mut write_line = |line: &dyn Encode| {
        line.encode(&mut file);
        file.push(b'\n');
    };
    write_line(&header);
    kept.since(0).for_each(|event| write_line(&event));
    fork.append.iter().for_each(|event| write_line(event));
    file
}

fn new_id() -> String {
    format!("side-{:016x}", platform::random())
}

fn descriptor(events: Events<'_>, question: Option<&str>) -> JsonBuf {
    let earlier = events.last(&[Kind::Descriptor]).map(|event| event.dsh_data()).unwrap_or_default();
    let Settings { provider, model, .. } = events.settings();
    let own = JsonBuf::of(thread::descriptor(&question.map_or_else(|| thread::NEW_THREAD_TITLE.into(), thread::label)));
    // The version is the host's own, so follow a descriptor that it wrote if there is one.
    let version = earlier.get("version").count().or(own.json().get("version").count());
    own.json().with(&[("version", &version), ("agentProvider", &provider), ("agentModel", &model)])
}

/// The oldest format version that could have written the events of a log with no header.
fn implied_version(events: Events<'_>) -> u64 {
    let data_of = |kind| events.last(&[kind]).map(|event| event.dsh_data());
    let has_tool_role = data_of(Kind::ToolResult).is_some_and(|data| data.get("message").get("role").is("tool"));
    if has_tool_role || data_of(Kind::DeveloperMessage).is_some() {
        4
    } else if data_of(Kind::SystemMessage).is_some() {
        3
    } else if data_of(Kind::AssistantMessage).is_some_and(|data| data.has("stream")) {
        2
    } else {
        0
    }
}
