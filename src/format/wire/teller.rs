//! Writing exchanges as events. A request repeats the conversation, so only what is new in it is told.

use std::sync::Arc;

use super::outline::{self, Print};
use super::session::{Exchange, SentMessage};
use crate::format::writer::{Author, Block, Call, Ending, Mark, Writer};
use crate::json::{Json, JsonBuf, Text, object};
use crate::model::{Ledger, Part, PartialReply, Role, Utterance, Voice};
use crate::provider::Stream;

pub const NAME: &str = "wire";
const NEW_CONVERSATION: &str = "A new conversation starts here.";

#[derive(Default)]
pub struct Teller {
    /// The conversation's prompts and replies, each with the point before it. A reply that came to nothing has no print.
    told: Vec<(Option<Print>, Mark)>,
    /// What the last request carried on at the server, and how much had been told before it.
    continued: Option<(String, usize)>,
    /// The open reply, how many of its payloads that has had, and what has been told of it.
    stream: Option<Stream>,
    decoded: usize,
    shown: PartialReply,
    /// The id that each open call of the last reply has in the events, under the one that it has on the wire.
    calls: Ledger<String>,
}

impl Teller {
    /// `continues` is what the request carries on at the server. Such a request has only new messages.
    pub fn request(&mut self, writer: &mut Writer<'_, '_>, exchange: &Exchange, continues: Option<&str>) {
        let (settings, history) = (exchange.settings(), exchange.history());
        let known = match (continues, self.continued.take()) {
            (Some(id), Some((before, told))) if before == id && self.told.last().is_some_and(|it| it.0.is_none()) => {
                Some((told, 0))
            }
            (Some(_), _) => Some((self.told.len(), 0)),
            (None, _) => self.last_known_reply(exchange, &history),
        };
        let (mut told, from) = known.unwrap_or_default();
        self.continued = continues.map(|id| (id.into(), told));
        let mut utterances = joined_replies(exchange, &history[from..]);
        if from == 0 {
            let opening = utterances.iter().take_while(|it| it.role == Role::Instructions).count();
            utterances.drain(..opening);
        }
        let is_told =
            |told: usize, it: &Utterance| self.told.get(told).is_some_and(|(print, _)| *print == Some(print_of(it)));
        let mut new = Vec::new();
        for utterance in &utterances {
            let is_result = matches!(utterance.role, Role::Result { .. });
            if !is_result
                && new.iter().all(|it: &&Utterance| matches!(it.role, Role::Result { .. }))
                && is_told(told, utterance)
            {
                told += 1;
                new.clear();
            } else {
                new.push(utterance);
            }
        }
        if told == 0 && known.is_none() && !self.told.is_empty() {
            writer.close_turn();
            writer.mark();
            writer.replace(0..writer.visible_len(), None, NAME, &[Block::text(NEW_CONVERSATION)]);
            self.told.clear();
        } else if let Some((_, mark)) = self.told.drain(told.min(self.told.len())..).next() {
            // A retry, an edit or a regenerated reply.
            writer.rewind(mark);
        }
        describe(writer, exchange, settings.json(), &history);
        new.into_iter().for_each(|utterance| self.tell(writer, utterance));
        if !writer.in_turn() {
            writer.start_turn();
        }
        self.told.push((None, writer.mark()));
        (self.stream, self.decoded, self.shown) = (Some(Stream::new(exchange.dialect)), 0, PartialReply::default());
    }

    /// Tells what the reply's new payloads have said.
    pub fn bytes(&mut self, writer: &mut Writer<'_, '_>, exchange: &Exchange) {
        let Some(stream) = &mut self.stream else { return };
        // A payload that is refused here ends the reply with an error.
        exchange.payloads.iter().skip(self.decoded).for_each(|payload| drop(stream.push(payload.json())));
        self.decoded = exchange.payloads.len();
        catch_up(writer, &mut self.shown, stream.reply());
    }

    pub fn end(&mut self, writer: &mut Writer<'_, '_>, exchange: &Exchange, line: Json<'_>) {
        if self.stream.take().is_none() {
            return;
        }
        let [outcome, error, reasoning, input, output] =
            line.pick(["outcome", "error", "reasoning", "inputTokens", "outputTokens"]);
        let unsent = reasoning.is_string().then_some(Part::Reasoning { text: reasoning, signature: Json::ABSENT });
        let parts = unsent.into_iter().chain(exchange.reply_utterances().into_iter().flat_map(|it| it.parts));
        let reply = Utterance { role: Role::Assistant, parts: parts.collect() };
        let has_streamed = self.shown.parts().next().is_some();
        if has_streamed {
            let mut whole = PartialReply::default();
            reply.parts.iter().for_each(|part| whole.say_part(*part));
            catch_up(writer, &mut self.shown, &whole);
        }
        self.say(writer, reply.parts.iter().filter(|part| !has_streamed || matches!(part, Part::Call(_))));
        if let (Some(input), Some(output)) = (input.count(), output.count()) {
            writer.set_usage(&JsonBuf::of(object! { "inputTokens": input, "outputTokens": output }));
        }
        if let Some((print, _)) = self.told.last_mut().filter(|_| !reply.parts.iter().all(Part::is_reasoning)) {
            *print = Some(print_of(&reply));
        }
        match &*outcome.str().unwrap_or_default() {
            // A host may run whole calls, whatever the reason that came with them.
            "completed" | "cut-off" if writer.has_open_calls() => {}
            "paused" => {}
            "completed" => writer.end_turn(Ending::Completed),
            "max-tokens" => writer.end_turn(Ending::MaxTokens),
            "blocked" => writer.end_turn(Ending::Blocked),
            "error" => writer.end_turn(Ending::Error(error.str().unwrap_or_default().into())),
            _ => writer.end_turn(Ending::Interrupted),
        }
    }

    pub fn tell(&mut self, writer: &mut Writer<'_, '_>, utterance: &Utterance<'_>) {
        let blocks = || utterance.parts.iter().filter_map(block).collect::<Vec<_>>();
        if let Role::Result { call_id, failed } = utterance.role {
            // One that the host has reported is there already.
            if let Some(id) = self.calls.take(&call_id.text().unwrap_or_default()) {
                writer.result(&id, &blocks(), failed);
            }
            return;
        }
        self.told.push((Some(print_of(utterance)), writer.mark()));
        match utterance.role {
            Role::Assistant => self.say(writer, utterance.parts.iter()),
            Role::User => {
                writer.close_turn_if_answered();
                writer.user_message(None, Author::Person, &blocks());
            }
            _ => writer.user_message(None, Author::Host(NAME), &blocks()),
        }
    }

    fn say<'a: 'p, 'p>(&mut self, writer: &mut Writer<'_, '_>, parts: impl Iterator<Item = &'p Part<'a>>) {
        self.calls = Ledger::default();
        for mut block in parts.filter_map(block) {
            if let Block::Call(call) = &mut block {
                let written = call.id.clone();
                // A call that has only its tool's name for an id needs one of its own here.
                if written == call.name {
                    call.id = format!("{written}-{}-{}", self.told.len(), self.calls.len());
                }
                self.calls.open_another(&written.into(), call.id.clone());
            }
            writer.say(None, block);
        }
    }

    /// Finds the last reply in `history` that has been told. Returns how much was told up to its end, and the place
    /// in `history` after it.
    fn last_known_reply(&self, exchange: &Exchange, history: &[Arc<SentMessage>]) -> Option<(usize, usize)> {
        let mut end = history.len();
        for run in history.chunk_by(|a, b| a.is_reply == b.is_reply).rev().take_while(|_| !self.told.is_empty()) {
            let print = run[0].is_reply.then(|| joined_replies(exchange, run).first().map(print_of)).flatten();
            let start = end - run.len();
            let mut places = (0..self.told.len()).rev().filter(|&place| print.is_some() && self.told[place].0 == print);
            if let Some(latest) = places.clone().next() {
                // Several replies may have the same words, such as "Done.". The prompt before says which this is.
                let prompts = last_prompts(exchange, &history[..start]);
                let prompt_of =
                    |place: usize| prompts.iter().position(|it| place > 0 && self.told[place - 1].0 == Some(it.1));
                return Some(match places.find_map(|place| Some((place, prompt_of(place)?))) {
                    // The host has put more before the reply, such as what was typed while it streamed.
                    Some((place, nth @ 1..)) => (place, prompts[nth].0 + 1),
                    found => (found.map_or(latest, |(place, _)| place) + 1, end),
                });
            }
            end = start;
        }
        None
    }
}

/// The place and the print of each prompt after the last reply in `history`, the last first.
fn last_prompts(exchange: &Exchange, history: &[Arc<SentMessage>]) -> Vec<(usize, Print)> {
    let since_reply = history.iter().enumerate().rev().take_while(|(_, message)| !message.is_reply);
    let prompt = |message: &SentMessage| {
        exchange.dialect.decode_message(message.json.json()).iter().rfind(|it| it.role == Role::User).map(print_of)
    };
    since_reply.filter_map(|(place, message)| Some((place, prompt(message)?))).collect()
}

/// The messages as utterances, with one for each reply however many items that has.
fn joined_replies<'a>(exchange: &Exchange, messages: &'a [Arc<SentMessage>]) -> Vec<Utterance<'a>> {
    let mut joined: Vec<Utterance> = Vec::new();
    for mut utterance in messages.iter().flat_map(|message| exchange.dialect.decode_message(message.json.json())) {
        match joined.last_mut() {
            Some(last) if last.role == Role::Assistant && utterance.role == last.role => {
                last.parts.append(&mut utterance.parts)
            }
            _ => joined.push(utterance),
        }
    }
    joined
}

/// A reply with calls is known by those, since a host may send it back without its text.
fn print_of(utterance: &Utterance<'_>) -> Print {
    let landmarks = outline::of_history(std::slice::from_ref(utterance));
    let words = landmarks.is_empty().then(|| outline::of_words(&utterance.parts));
    outline::print(object! { "reply": utterance.role == Role::Assistant, "landmarks": landmarks, "words": words })
}

/// Names the provider, the model, the instructions and the tools of the events that follow.
fn describe(writer: &mut Writer<'_, '_>, exchange: &Exchange, settings: Json<'_>, history: &[Arc<SentMessage>]) {
    let decoded = exchange.dialect.decode_body(settings);
    let opening = history.iter().flat_map(|message| exchange.dialect.decode_message(message.json.json()));
    let instructions = decoded.messages.into_iter().chain(opening).take_while(|it| it.role == Role::Instructions);
    let texts = instructions
        .flat_map(|it| it.parts)
        .filter_map(|part| if let Part::Text(text) = part { text.str() } else { None });
    let system = Some(texts.collect::<Vec<_>>().join("\n\n"))
        .filter(|text| !text.is_empty())
        .map(JsonBuf::of)
        .unwrap_or_default();
    let tools = decoded
        .tools
        .iter()
        .map(|it| object! { "name": &it.name, "description": it.description, "parameters": it.parameters });
    let tools = if decoded.tools.is_empty() { JsonBuf::default() } else { JsonBuf::of(tools.collect::<Vec<_>>()) };
    writer.set_provider(exchange.dialect.name());
    writer.set_instructions(system.json(), tools);
    writer.set_model(decoded.model.and_then(Json::str).as_deref());
}

/// Tells what `reply` has said beyond what is `shown`.
fn catch_up(writer: &mut Writer<'_, '_>, shown: &mut PartialReply, reply: &PartialReply) {
    for voice in [Voice::Reasoning, Voice::Text] {
        let said = reply.said(voice);
        let more = said.strip_prefix(&shown.said(voice)).map(Text::into_owned);
        if let Some(more) = more.filter(|more| !more.is_empty()) {
            writer.stream(voice, &more);
            shown.say(voice, &more);
        }
    }
}

fn block(part: &Part<'_>) -> Option<Block> {
    Some(match *part {
        Part::Text(text) => Block::text(text.is_string().then_some(text)?),
        Part::Data(value) => Block::text(value.compact()),
        Part::Reasoning { text, signature } => Block::reasoning(text.is_string().then_some(text)?, signature),
        Part::RedactedReasoning { data } => Block::of(object! { "type": "redacted-reasoning", "data": data }),
        Part::Call(call) => Block::Call(Call::new(call.id, &call.name.str().unwrap_or("tool".into()), call.arguments)),
        Part::Image(image) => {
            Block::image_at(image.url).unwrap_or_else(|| Block::image(image.media_type, image.base64))
        }
        Part::Other { kind } => Block::of(object! { "type": kind }),
    })
}
