//! Telling today's writer what the events of version 1 say, so that it ends up where that writer was.
//!
//! This uses only the calls that readers use, so the writer is free to change inside. If it comes to write other events
//! for them, the log's checksum no longer matches, and the host is told through `kept`.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::mem;

use super::writer as stored;
use crate::format::writer::{Author, Block, Call, Ending, Mark, Writer, WriterState};
use crate::json::{Json, JsonBuf};
use crate::log::{Draft, Event, Events, Kind, Store};
use crate::model::Voice;
use crate::state::ordered::ordered;

/// The writer of the log `old`, whose events it has put in `log`, and the point before each turn, by its seq in `old`.
/// `host` is the author of the messages that no person wrote.
pub fn retell(
    state: stored::WriterState,
    old: &Store,
    host: &'static str,
    log: &mut Draft<'_>,
) -> (WriterState, HashMap<usize, Mark>) {
    let stored::WriterState { progress: stored::Progress { at, request, reply, waiting, ending_seq }, surface } = state;
    let events = old.events().until(ending_seq.unwrap_or(usize::MAX));
    let logged = events.select(0, |kind| kind == Kind::UserMessage).map(|event| event.stored().get("data"));
    let messages = logged.chain(waiting.iter().map(|message| message.json()));

    log.set_header(old.header().to_buf());
    let mut state = WriterState::default();
    let mut teller = Teller {
        writer: state.writer(log),
        events,
        host,
        untold: ordered(messages.map(|message| (number(message), message))),
        replacements: surface.replacements.iter().map(|it| (it.seq, it.place)).collect(),
        marks: HashMap::new(),
        step: None,
    };
    teller.writer.set_provider(request.provider.as_deref().unwrap_or_default());
    teller.writer.set_instructions(request.system.json(), request.tools);
    events.from(0).for_each(|event| teller.tell(&event));

    teller.tell_held_messages(u64::MAX);
    let Teller { mut writer, marks, .. } = teller;
    writer.set_time(Some(at.time));
    writer.set_usage(&reply.late_usage.unwrap_or_default());
    reply.late_calls.into_values().for_each(|call| writer.amend(call.into()));
    let provisional = old.events().select(events.len(), |kind| kind == Kind::TurnEnd).next();
    // A model that no header names yet was chosen for the next reply. While a turn is ending, the writer only notes it.
    writer.expect_ending(Some(Ending::Completed));
    writer.set_provider(request.provider.as_deref().unwrap_or_default());
    writer.set_model(request.model.as_deref());
    writer.expect_ending(provisional.as_ref().map(|end| ending(end.data().get("reason"))));
    if provisional.is_some() && !writer.has_open_calls() {
        writer.close_turn();
    }
    writer.flush();
    (state, marks)
}

struct Teller<'a, 'w, 'd> {
    writer: Writer<'w, 'd>,
    events: Events<'a, 'a>,
    host: &'static str,
    /// The user messages that the writer has yet to be told, by their [`number`].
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
    unsaid: VecDeque<Block>,
    /// Told after the first block, since the writer takes none before it.
    usage: JsonBuf,
}

impl Teller<'_, '_, '_> {
    fn tell(&mut self, event: &Event<'_>) {
        let [time, data] = event.json().pick(["time", "data"]);
        self.writer.set_time(time.int());
        match event.kind {
            Kind::TurnStart => {
                self.marks.insert(event.seq, self.writer.mark());
                self.writer.start_turn();
            }
            Kind::TurnEnd => self.end_turn(event.seq, data),
            Kind::StepStart => self.step = Some(Step::default()),
            Kind::StepEnd => self.end_step(event.seq),
            Kind::RequestHeader => {
                let [provider, model] = data.get("header").get("config").pick(["provider", "model"]).map(Json::str);
                self.writer.touch();
                self.writer.set_provider(&provider.unwrap_or_default());
                self.writer.set_model(model.as_deref());
            }
            Kind::UserMessage => self.user_message(event.seq, data),
            Kind::AssistantChunk => self.chunk(data.get("chunk")),
            Kind::AssistantMessage => self.assistant_message(data),
            Kind::ToolCall => self.say_next(),
            Kind::ToolResult => self.result(data),
            kind => self.writer.note(kind, data),
        }
    }

    fn end_step(&mut self, seq: usize) {
        self.step = None;
        // The last step of a turn ends with it, after the messages that were held back have been told.
        if self.events.get(seq + 1).is_none_or(|next| next.kind != Kind::TurnEnd) {
            self.writer.touch();
            self.writer.end_step();
        }
    }

    fn end_turn(&mut self, seq: usize, data: Json<'_>) {
        // A person's message opens a turn, so one that stands right after a turn was held back until that ended.
        let after = self.events.from(seq + 1).take_while(|event| event.kind == Kind::UserMessage);
        let held = after.map(|event| event.stored().get("data")).filter(|&message| is_by_person(message)).last();
        if let Some(last) = held {
            self.tell_held_messages(number(last));
        }
        self.writer.end_turn(ending(data.get("reason")));
    }

    fn user_message(&mut self, seq: usize, message: Json<'_>) {
        if self.untold.remove(&number(message)).is_none() {
            return;
        }
        let replaced = self.replacements.remove(&seq);
        // Only a compaction writes between the steps of a turn.
        if replaced.is_some() || (self.step.is_none() && self.writer.in_turn()) {
            let end = self.writer.visible_len();
            self.writer.replace(replaced.unwrap_or(end)..end, None, self.host, &blocks(message.get("content")));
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
        let author = if is_by_person(message) { Author::Person } else { Author::Host(self.host) };
        self.writer.user_message(None, author, &blocks(message.get("content")));
    }

    fn chunk(&mut self, chunk: Json<'_>) {
        let [kind, index, text] = chunk.pick(["type", "index", "text"]);
        self.step.get_or_insert_default().streamed = index.count().map_or(0, |index| index as usize + 1);
        let voice = if kind.is("text-delta") { Voice::Text } else { Voice::Reasoning };
        self.writer.stream(voice, &text.text().unwrap_or_default());
    }

    fn assistant_message(&mut self, data: Json<'_>) {
        let [message, usage] = data.pick(["message", "usage"]);
        let [id, content] = message.pick(["id", "content"]);
        let step = self.step.get_or_insert_default();
        // A reply that had changed too often got one more message for each new block, with an id like `message-3-257`.
        let is_first = id.str().is_some_and(|id| id.matches('-').count() == 1);
        step.unsaid.extend(blocks(content).into_iter().skip(if is_first { step.streamed } else { 0 }));
        step.usage = usage.to_buf();
        if !matches!(step.unsaid.front(), Some(Block::Call(_))) {
            self.say_next();
        }
    }

    /// Tells the next block, and those after it up to the next call.
    fn say_next(&mut self) {
        let Some(Step { unsaid, usage, .. }) = &mut self.step else { return };
        let mut next = unsaid.pop_front();
        while let Some(block) = next {
            self.writer.say(None, block);
            next = unsaid.pop_front_if(|block| !matches!(block, Block::Call(_)));
        }
        self.writer.set_usage(&mem::take(usage));
    }

    fn result(&mut self, data: Json<'_>) {
        // A result with an error stands in for one that never came. The writer adds those itself.
        let [message, error] = data.pick(["message", "error"]);
        let Some(result) = message.get("content").items().pop().filter(|_| !error.exists()) else { return };
        let [call, content, failed] = result.pick(["toolCallId", "content", "isError"]);
        self.tell_held_messages(number(message));
        self.writer.result(&call.str().unwrap_or_default(), &blocks(content), failed.is_true());
    }
}

/// Messages were numbered in the order in which they came: `message-7`.
fn number(message: Json<'_>) -> u64 {
    message.get("id").str().and_then(|id| id.strip_prefix("message-")?.parse().ok()).unwrap_or(0)
}

fn is_by_person(message: Json<'_>) -> bool {
    message.get("source").get("kind").is("user")
}

fn blocks(content: Json<'_>) -> Vec<Block> {
    let block = |block: Json<'_>| match block.pick(["type", "id", "name", "arguments"]) {
        [kind, id, name, arguments] if kind.is("tool-call") => {
            Block::Call(Call::new(id, &name.str().unwrap_or_default(), arguments))
        }
        _ => Block::of(block),
    };
    content.items().into_iter().map(block).collect()
}

fn ending(reason: Json<'_>) -> Ending {
    match &*reason.get("kind").str().unwrap_or_default() {
        "completed" => Ending::Completed,
        "aborted" => Ending::Cancelled,
        "max-tokens" => Ending::MaxTokens,
        "blocked" => Ending::Blocked,
        "error" => Ending::Error(reason.get("error").get("message").str().unwrap_or_default().into()),
        _ => Ending::Interrupted,
    }
}
