//! Reading the turn that a log ends in.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::is_context_injection;
use crate::json::{Json, Text, first, is_blank};
use crate::live::LiveChunk;
use crate::log::{self, Delta, Event, Events, Kind, ToolResult};

const MAX_RESULT_CHARS: usize = 2000;

/// What the model has said.
#[derive(Default)]
pub struct Said {
    pub text: Text<'static>,
    pub reasoning: Text<'static>,
}

impl Said {
    /// What the request in flight has produced so far: the chunks logged for it, then those of `live`.
    pub fn streaming(events: Events<'_, '_>, live: &[LiveChunk<'_>]) -> Self {
        use Kind::{AssistantAttempt, AssistantMessage, Retry, StepEnd, StepStart, TurnStart};
        let mut said = Self::default();
        let Some(start) = events.open_turn() else { return said };
        let since = events.last(&[TurnStart, StepStart, StepEnd, AssistantMessage, AssistantAttempt, Retry]);
        for event in events.select(since.map_or(0, |event| event.seq), |kind| kind == Kind::AssistantChunk) {
            match event.data().get("chunk") {
                chunk if log::is_failed_finish(chunk) => said = Self::default(),
                chunk => said.add_delta(chunk),
            }
        }
        if !live.is_empty() {
            // A step's live chunks linger for a moment after its message is logged.
            let messages = events.select(start.seq, |kind| kind == AssistantMessage);
            let settled: HashSet<_> = messages.map(|event| event.number("step")).collect();
            let turn = Some(start.number("turn"));
            let unsettled = |live: &&LiveChunk| !live.step.int().is_some_and(|step| settled.contains(&step));
            live.iter()
                .filter(|live| live.turn.int() == turn)
                .filter(unsettled)
                .for_each(|live| said.add_delta(live.chunk));
        }
        said
    }

    pub(super) fn add(&mut self, more: &Self) {
        self.text.push(&more.text);
        self.reasoning.push(&more.reasoning);
    }

    fn add_delta(&mut self, chunk: Json<'_>) {
        match Delta::of(chunk) {
            Some(Delta::Text(text)) => self.text.push(&text),
            Some(Delta::Reasoning(text)) => self.reasoning.push(&text),
            None => {}
        }
    }
}

pub struct Call {
    pub name: String,
    pub arguments: String,
    /// It has its `tool/call`, and is not only announced in a message.
    pub started: bool,
}

pub struct FinishedCall {
    /// `None` for a result that answers no open call.
    pub call: Option<Call>,
    pub failed: bool,
    pub result: String,
}

/// The logged part of an open turn.
#[derive(Default)]
pub struct OpenTurn {
    pub questions: Vec<String>,
    pub said: Said,
    pub finished: Vec<FinishedCall>,
    /// The calls of the current step in the order they came, with a hole where one has finished.
    calls: Vec<Option<Call>>,
    places: BTreeMap<Text<'static>, usize>,
}

impl OpenTurn {
    pub fn read(events: Events<'_, '_>, start: &Event<'_>) -> Self {
        let mut turn = Self::default();
        for event in events.select(start.seq, |kind| !matches!(kind, Kind::AssistantChunk | Kind::Other)) {
            let [data, op] = event.json().pick(["data", "surfaceOp"]);
            match event.kind {
                Kind::UserMessage if !is_context_injection(data) => turn.ask(data.get("content")),
                Kind::AssistantMessage => turn.settle(data.get("message").get("content")),
                Kind::AssistantAttempt => {
                    log::stream_chunks(data.get("stream")).for_each(|(_, chunk)| turn.said.add_delta(chunk.json()));
                }
                Kind::ToolCall => turn.open_call(data.pick(["callId", "name", "arguments"]), true),
                // A replacement is an earlier result, pruned.
                Kind::ToolResult if !op.get("op").is("replace") => turn.finish_call(&ToolResult::read(data)),
                Kind::StepEnd => (turn.calls, turn.places) = Default::default(),
                _ => {}
            }
        }
        turn
    }

    /// The calls that have no result, whether they have started or not.
    pub fn open_calls(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().flatten()
    }

    fn ask(&mut self, content: Json<'_>) {
        let question = content.text().unwrap_or_else(|| log::texts(content)).into_lossy();
        if !is_blank(&question) {
            self.questions.push(question);
        }
    }

    fn settle(&mut self, content: Json<'_>) {
        for block in content.items() {
            let [kind, text, id, name, arguments] = block.pick(["type", "text", "id", "name", "arguments"]);
            match kind.str().as_deref() {
                Some("text") => self.said.text.push(&text.text().unwrap_or_default()),
                Some("reasoning") => self.said.reasoning.push(&text.text().unwrap_or_default()),
                Some("tool-call") => self.open_call([id, name, arguments], false),
                _ => {}
            }
        }
    }

    fn open_call(&mut self, [id, name, arguments]: [Json<'_>; 3], started: bool) {
        let Some(id) = id.text() else { return };
        let place = *self.places.entry(id.into_owned()).or_insert_with(|| {
            self.calls.push(None);
            self.calls.len() - 1
        });
        let (name, arguments) = (name.str().unwrap_or("tool".into()), arguments.str().unwrap_or_default());
        self.calls[place] = Some(Call { name: name.into(), arguments: arguments.into(), started });
    }

    fn finish_call(&mut self, result: &ToolResult<'_>) {
        let place = result.call_id.text().and_then(|id| self.places.remove(&id.into_owned()));
        self.finished.push(FinishedCall {
            call: place.and_then(|place| self.calls[place].take()),
            failed: result.failed,
            result: first(&log::texts(result.blocks).lossy(), MAX_RESULT_CHARS).to_owned(),
        });
    }
}

/// Whether a call that started at or after the event `from` is still running. Calls that are only announced do not count.
pub fn has_dangling_tool_call(events: Events<'_, '_>, from: usize) -> bool {
    let from = events.last(&[Kind::StepEnd]).map_or(from, |end| end.seq.max(from));
    let mut running = BTreeSet::new();
    for event in events.select(from, |kind| matches!(kind, Kind::ToolCall | Kind::ToolResult)) {
        let data = event.stored().get("data");
        if event.kind == Kind::ToolCall {
            running.extend(data.get("callId").text());
        } else if let Some(id) = ToolResult::read(data).call_id.text() {
            running.remove(&id);
        }
    }
    !running.is_empty()
}
