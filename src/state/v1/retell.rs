//! Telling today's builder what the events of version 1 say, so that it ends up where the writer of release 1.0 was.
//!
//! This uses only the calls that readers use, so the builder is free to change inside. If it comes to write other events
//! for them, the log's checksum no longer matches, and the host is told through `kept`.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::writer as stored;
use crate::builder::{Builder, BuilderState, Ending, Mark};
use crate::json::{Json, JsonCow};
use crate::log::{Draft, Event, Events, Outcome, Parts, Span, UsageId, parse_parts, parse_usage};
use crate::model::{Author, Body, Kind, PartOf, Voice};
use crate::state::ordered::ordered;

/// The builder of the log `old`, whose events it has put in `log`, and the point before each turn, by its seq in `old`.
pub fn retell(
    state: stored::WriterState,
    old: Events<'_>,
    log: &mut Draft<'_>,
) -> (BuilderState, HashMap<usize, Mark>) {
    let stored::WriterState { progress: stored::Progress { at, request, reply, waiting, ending_seq }, surface } = state;
    let events = old.until(ending_seq.unwrap_or(usize::MAX));
    let logged = events.select(0, |kind| kind == Kind::UserMessage).map(|event| event.dsh_data());
    let messages = logged.chain(waiting.iter().map(|message| message.json()));

    let mut state = BuilderState::default();
    let mut teller = Teller {
        builder: state.builder(log),
        events,
        untold: ordered(messages.map(|message| (number(message), message))),
        replacements: surface.replacements.iter().map(|it| (it.seq, it.place)).collect(),
        marks: HashMap::new(),
        step: None,
    };
    let [provider, model] = [request.provider, request.model].map(JsonCow::of);
    teller.builder.set_provider(provider.json());
    teller.builder.change_instructions(|log, it| {
        it.system = request.system.json().is_string().then(|| log.span(request.system.json())).into_iter().collect();
        it.tools = log.keep_tools(
            request.tools.json().items().into_iter().map(|it| it.pick(["name", "description", "parameters"])),
        );
    });
    events.since(0).for_each(|event| teller.tell(&event));

    teller.tell_held_messages(u64::MAX);
    let Teller { mut builder, marks, .. } = teller;
    builder.set_time(Some(at.time));
    let usage = builder.log.keep_usage(reply.late_usage.and_then(|usage| parse_usage(usage.json())));
    builder.set_usage(usage, false);
    for late in reply.late_calls.into_values() {
        let (id, name) = (builder.log.derive(late.id), builder.log.derive(late.name));
        let arguments = builder.log.span(late.arguments.json());
        builder.change_call(id, |call, _| (call.name, call.arguments) = (name, arguments));
    }
    let provisional = old.select(events.len(), |kind| kind == Kind::TurnEnd).next();
    // A model that no header names yet was chosen for the next reply. While a turn is ending, the builder only notes it.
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

struct Teller<'a, 'w, 'd> {
    builder: Builder<'w, 'd>,
    events: Events<'a>,
    /// The user messages that the builder has yet to be told, by their [`number`].
    untold: BTreeMap<u64, Json<'a>>,
    /// The place from which each replaces all the messages, by its seq.
    replacements: HashMap<usize, usize>,
    marks: HashMap<usize, Mark>,
    step: Option<Step>,
}

#[derive(Default)]
struct Step {
    /// How many of the message's first blocks have been told as chunks.
    streamed: usize,
    /// The blocks from the next call on. Each call is told at its own event, since results may come between them.
    unsaid: VecDeque<u32>,
    /// Told after the first block, since the builder takes none before it.
    usage: Option<UsageId>,
}

impl Teller<'_, '_, '_> {
    fn tell(&mut self, event: &Event<'_>) {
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
            Kind::ToolCall => self.say_next(),
            Kind::ToolResult => self.result(data),
            kind => self.builder.note(kind, data),
        }
    }

    fn end_step(&mut self, seq: usize) {
        self.step = None;
        // The last step of a turn ends with it, after the messages that were held back have been told.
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
            self.tell_held_messages(number(last));
        }
        let ending = ending(self.builder.log, end);
        self.builder.end_turn(ending);
    }

    fn user_message(&mut self, seq: usize, message: Json<'_>) {
        if self.untold.remove(&number(message)).is_none() {
            return;
        }
        let replaced = self.replacements.remove(&seq);
        // Only a compaction writes between the steps of a turn.
        if replaced.is_some() || (self.step.is_none() && self.builder.in_turn()) {
            let (end, parts) = (self.builder.visible_len(), keep(self.builder.log, message.get("content")));
            self.builder.replace(replaced.unwrap_or(end)..end, Span::default(), Author::Host, parts);
        } else {
            self.tell_message(message);
        }
    }

    /// A message that came while calls were open is logged after their results, but has its number from when it came.
    fn tell_held_messages(&mut self, up_to: u64) {
        while let Some(first) = self.untold.first_entry().filter(|first| *first.key() <= up_to) {
            let message = first.remove();
            self.tell_message(message);
        }
    }

    fn tell_message(&mut self, message: Json<'_>) {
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
        step.unsaid.extend(keep(self.builder.log, content).indexes().skip(if is_first { step.streamed } else { 0 }));
        step.usage = self.builder.log.keep_usage(parse_usage(usage));
        if !step.unsaid.front().is_some_and(|&part| is_call(self.builder.log, part)) {
            self.say_next();
        }
    }

    /// Tells the next block, and those after it up to the next call.
    fn say_next(&mut self) {
        let Some(Step { unsaid, usage, .. }) = &mut self.step else { return };
        let mut next = unsaid.pop_front();
        while let Some(part) = next {
            self.builder.say_part(Span::default(), part, Span::default());
            next = unsaid.pop_front_if(|part| !is_call(self.builder.log, *part));
        }
        self.builder.set_usage(usage.take(), false);
    }

    fn result(&mut self, data: Json<'_>) {
        // A result with an error stands in for one that never came. The builder adds those itself.
        let [message, error] = data.pick(["message", "error"]);
        let Some(result) = message.get("content").items().pop().filter(|_| !error.exists()) else { return };
        let [call, content, failed] = result.pick(["toolCallId", "content", "isError"]);
        self.tell_held_messages(number(message));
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
