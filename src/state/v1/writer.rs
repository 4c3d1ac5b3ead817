//! The writer that the Codex and ACP readers shared: what it stored beyond its events, and a replay of both that brings
//! today's builder to the same point.
//!
//! The replay uses only the calls that readers use, so the builder is free to change inside. If it comes to write other
//! events for them, the log's checksum no longer matches, and the host learns that through `kept`.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;

use serde::Deserialize;

use crate::builder::{self, Builder, BuilderState, Ending};
use crate::json::{Json, JsonBuf, JsonCow, object};
use crate::log::{Draft, Event, Events, Outcome, Parts, Span, UsageId, parse_parts, parse_usage};
use crate::model::{Author, Body, Kind, PartOf, Voice};
use crate::state::v2::ordered;

#[derive(Deserialize)]
pub struct WriterState {
    progress: Progress,
    surface: Surface,
}

#[derive(Deserialize)]
struct Progress {
    at: Position,
    request: Request,
    reply: Reply,
    /// The data of user messages that were held back until the step's calls were answered.
    waiting: Vec<JsonBuf>,
    /// The seq from which the events are the end of a turn that later lines may take back.
    ending_seq: Option<usize>,
}

#[derive(Deserialize)]
struct Position {
    time: i64,
}

#[derive(Deserialize)]
struct Request {
    provider: Option<String>,
    model: Option<String>,
    system: JsonBuf,
    tools: JsonBuf,
}

/// Changes to the last message that had not reached the log.
#[derive(Deserialize)]
struct Reply {
    late_usage: Option<JsonBuf>,
    late_calls: BTreeMap<usize, Call>,
}

#[derive(Deserialize)]
struct Surface {
    replacements: Vec<Replacement>,
}

/// The event `seq` took the place of the messages that a model saw from `place` on.
#[derive(Deserialize)]
struct Replacement {
    seq: usize,
    place: usize,
}

/// The point at which the log had `len` events.
#[derive(Deserialize)]
pub struct Mark {
    pub len: usize,
}

#[derive(Deserialize)]
pub enum Block {
    Call(Call),
    Other(JsonBuf),
}

#[derive(Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// A JSON string.
    pub arguments: JsonBuf,
}

impl Block {
    /// The indexes of its parts in `log`.
    pub fn keep(&self, log: &mut Draft<'_>) -> Range<u32> {
        let block = match self {
            Self::Call(it) => &JsonBuf::of(
                object! { "type": "tool-call", "id": &it.id, "name": &it.name, "arguments": &it.arguments },
            ),
            Self::Other(block) => block,
        };
        log.keep_parts(parse_parts(JsonBuf::of([block]).json())).indexes()
    }
}

/// Replays the events `old` into `log`. Returns the builder's state after them, and its mark before each turn, by the
/// seq of that `turn/start` in `old`.
pub fn replay(
    state: WriterState,
    old: Events<'_>,
    log: &mut Draft<'_>,
) -> (BuilderState, HashMap<usize, builder::Mark>) {
    let WriterState { progress: Progress { at, request, reply, waiting, ending_seq }, surface } = state;
    let events = old.until(ending_seq.unwrap_or(usize::MAX));
    let logged = events.select(0, |kind| kind == Kind::UserMessage).map(|event| event.dsh_data());
    let messages = logged.chain(waiting.iter().map(|message| message.json()));

    let mut state = BuilderState::default();
    let mut replayer = Replayer {
        builder: state.builder(log),
        events,
        pending: ordered(messages.map(|message| (number(message), message))),
        replacements: surface.replacements.iter().map(|it| (it.seq, it.place)).collect(),
        marks: HashMap::new(),
        step: None,
    };
    let [provider, model] = [request.provider, request.model].map(JsonCow::of);
    replayer.builder.set_provider(provider.json());
    replayer.builder.change_instructions(|log, it| {
        it.system = request.system.json().is_string().then(|| log.span(request.system.json())).into_iter().collect();
        it.tools = log.keep_tools(
            request.tools.json().items().into_iter().map(|it| it.pick(["name", "description", "parameters"])),
        );
    });
    events.since(0).for_each(|event| replayer.event(&event));

    replayer.add_held_messages(u64::MAX);
    let Replayer { mut builder, marks, .. } = replayer;
    builder.set_time(Some(at.time));
    let usage = builder.log.keep_usage(reply.late_usage.and_then(|usage| parse_usage(usage.json())));
    builder.set_usage(usage, false);
    for late in reply.late_calls.into_values() {
        let (id, name) = (builder.log.derive(late.id), builder.log.derive(late.name));
        let arguments = builder.log.span(late.arguments.json());
        builder.change_call(id, |call, _| (call.name, call.arguments) = (name, arguments));
    }
    let provisional = old.select(events.len(), |kind| kind == Kind::TurnEnd).next();
    // A model that no header names yet was chosen for the next reply. While a turn is ending, the builder only notes
    // it.
    builder.expect_ending(Some(Ending::Completed));
    builder.set_provider(provider.json());
    builder.set_model(model.json());
    let expected = provisional.as_ref().map(|end| ending(builder.log, end));
    builder.expect_ending(expected);
    if provisional.is_some() && !builder.has_open_calls() {
        builder.close_turn();
    }
    builder.flush();
    (state, marks)
}

struct Replayer<'a, 'w, 'd> {
    builder: Builder<'w, 'd>,
    events: Events<'a>,
    /// The user messages that the builder has yet to be given, by their [`number`].
    pending: BTreeMap<u64, Json<'a>>,
    /// The place from which each replaces all the messages, by its seq.
    replacements: HashMap<usize, usize>,
    marks: HashMap<usize, builder::Mark>,
    step: Option<Step>,
}

#[derive(Default)]
struct Step {
    /// How many of the message's first blocks have been replayed as chunks.
    streamed: usize,
    /// The blocks from the next call on. Each call is replayed at its own event, since results may come between them.
    remaining: VecDeque<u32>,
    /// Replayed after the first block, since the builder takes none before it.
    usage: Option<UsageId>,
}

impl Replayer<'_, '_, '_> {
    fn event(&mut self, event: &Event<'_>) {
        let data = event.dsh_data();
        self.builder.set_time(event.written_time().json().int());
        match event.kind {
            Kind::TurnStart => {
                self.marks.insert(event.seq, self.builder.mark());
                self.builder.start_turn();
            }
            Kind::TurnEnd => self.end_turn(event),
            Kind::StepStart => self.step = Some(Step::default()),
            Kind::StepEnd => self.end_step(event.seq),
            Kind::RequestHeader => {
                let [provider, model] = data.get("header").get("config").pick(["provider", "model"]);
                self.builder.touch();
                self.builder.set_provider(provider);
                self.builder.set_model(model);
            }
            Kind::UserMessage => self.user_message(event.seq, data),
            Kind::AssistantChunk => self.chunk(data.get("chunk")),
            Kind::AssistantMessage => self.assistant_message(data),
            Kind::ToolCall => self.next_block(),
            Kind::ToolResult => self.result(data),
            kind => self.builder.note(kind, data),
        }
    }

    fn end_step(&mut self, seq: usize) {
        self.step = None;
        // The last step of a turn ends with it, after the messages that were held back have been replayed.
        if self.events.get(seq + 1).is_none_or(|next| next.kind != Kind::TurnEnd) {
            self.builder.touch();
            self.builder.end_step();
        }
    }

    fn end_turn(&mut self, end: &Event<'_>) {
        // A person's message opens a turn, so one that stands right after a turn was held back until that ended.
        let after = self.events.since(end.seq + 1).take_while(|event| event.kind == Kind::UserMessage);
        let held = after.map(|event| event.dsh_data()).filter(|&message| is_by_person(message)).last();
        if let Some(last) = held {
            self.add_held_messages(number(last));
        }
        let ending = ending(self.builder.log, end);
        self.builder.end_turn(ending);
    }

    fn user_message(&mut self, seq: usize, message: Json<'_>) {
        if self.pending.remove(&number(message)).is_none() {
            return;
        }
        let replaced = self.replacements.remove(&seq);
        // Only a compaction writes between the steps of a turn.
        if replaced.is_some() || (self.step.is_none() && self.builder.in_turn()) {
            let (end, parts) = (self.builder.visible_len(), keep(self.builder.log, message.get("content")));
            self.builder.replace(replaced.unwrap_or(end)..end, Span::default(), Author::Host, parts);
        } else {
            self.add_message(message);
        }
    }

    /// A message that came while calls were open is logged after their results, but has its number from when it came.
    fn add_held_messages(&mut self, up_to: u64) {
        while let Some(first) = self.pending.first_entry().filter(|first| *first.key() <= up_to) {
            let message = first.remove();
            self.add_message(message);
        }
    }

    fn add_message(&mut self, message: Json<'_>) {
        let author = if is_by_person(message) { Author::Person } else { Author::Host };
        let parts = keep(self.builder.log, message.get("content"));
        self.builder.user_message(Span::default(), author, parts);
    }

    fn chunk(&mut self, chunk: Json<'_>) {
        let [kind, index, text] = chunk.pick(["type", "index", "text"]);
        self.step.get_or_insert_default().streamed = index.count().map_or(0, |index| index as usize + 1);
        let voice = if kind.is("text-delta") { Voice::Text } else { Voice::Reasoning };
        self.builder.stream(voice, text.if_string().or(Json::EMPTY_STRING));
    }

    fn assistant_message(&mut self, data: Json<'_>) {
        let [message, usage] = data.pick(["message", "usage"]);
        let [id, content] = message.pick(["id", "content"]);
        let step = self.step.get_or_insert_default();
        // A reply that had changed too often got one more message for each new block, with an id like `message-3-257`.
        let is_first = id.str().is_some_and(|id| id.matches('-').count() == 1);
        step.remaining.extend(keep(self.builder.log, content).indexes().skip(if is_first { step.streamed } else { 0 }));
        step.usage = self.builder.log.keep_usage(parse_usage(usage));
        if !step.remaining.front().is_some_and(|&part| is_call(self.builder.log, part)) {
            self.next_block();
        }
    }

    /// Replays the next block, and those after it up to the next call.
    fn next_block(&mut self) {
        let Some(Step { remaining, usage, .. }) = &mut self.step else { return };
        let mut next = remaining.pop_front();
        while let Some(part) = next {
            self.builder.add_part(Span::default(), part, Span::default());
            next = remaining.pop_front_if(|part| !is_call(self.builder.log, *part));
        }
        self.builder.set_usage(usage.take(), false);
    }

    fn result(&mut self, data: Json<'_>) {
        // A result with an error stands in for one that never came. The builder adds those itself.
        let [message, error] = data.pick(["message", "error"]);
        let Some(result) = message.get("content").items().pop().filter(|_| !error.exists()) else { return };
        let [call, content, failed] = result.pick(["toolCallId", "content", "isError"]);
        self.add_held_messages(number(message));
        let log = &mut *self.builder.log;
        let (call_id, parts) = (log.call_id(call), keep(log, content));
        let outcome = log.keep_outcome(Outcome { call_id, parts, failed: failed.is_true(), ..Outcome::default() });
        self.builder.result(outcome);
    }
}

/// Messages were numbered in the order in which they came: `message-7`.
fn number(message: Json<'_>) -> u64 {
    message.get("id").str().and_then(|id| id.strip_prefix("message-")?.parse().ok()).unwrap_or(0)
}

fn is_by_person(message: Json<'_>) -> bool {
    message.get("source").get("kind").is("user")
}

fn keep(log: &mut Draft<'_>, content: Json<'_>) -> Parts {
    log.keep_parts(parse_parts(content))
}

fn is_call(log: &Draft<'_>, part: u32) -> bool {
    matches!(log.resolver().stored_part(part), PartOf::Call(_))
}

fn ending(log: &mut Draft<'_>, end: &Event<'_>) -> Ending {
    let Body::TurnEnd(ending) = end.read().body else { return Ending::Interrupted };
    ending.map(|text| log.span(text))
}
