//! The first choice of a Chat Completions stream.

use std::collections::BTreeMap;

use crate::json::{Json, JsonBuf};
use crate::model::{PartKind, PartialPart, PartialReply, Place, StreamEvent, Voice};
use crate::provider::answer::{Answer, Decoder, settled};
use crate::provider::tree::Node;

/// Servers put reasoning in one of these, or the same text in two. It goes back in the field it came in.
const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];
/// The places of a refusal and of the one call of the old `function_call` form. Other calls count from 0.
const REFUSAL: Place = -3;
const FUNCTION_CALL: Place = -4;

#[derive(Default)]
pub struct ChunkDecoder {
    reasoning_field: Option<&'static str>,
    reasoning_details: Vec<JsonBuf>,
    /// The tool index of the call at each place.
    indexes: Vec<Option<i64>>,
    /// The place of the call that each tool index is on, and of each id under each index.
    by_index: BTreeMap<i64, Place>,
    by_id: BTreeMap<(Option<i64>, String), Place>,
    finish_reason: Option<String>,
}

impl Decoder for ChunkDecoder {
    fn decode(&mut self, payload: Json<'_>, reply: &mut PartialReply) {
        for choice in payload.get("choices").items() {
            let [index, delta, finish_reason] = choice.pick(["index", "delta", "finish_reason"]);
            if index.int().unwrap_or(0) == 0 {
                self.add(delta, reply);
                self.finish_reason = non_empty(finish_reason).or(self.finish_reason.take());
            }
        }
    }

    fn answer<'r>(&'r self, reply: &'r PartialReply) -> Answer<'r> {
        let reason = self.finish_reason.as_deref();
        let complete = reason.is_some_and(|reason| reason != "error");
        let ended_freely = complete && !matches!(reason, Some("length" | "content_filter"));
        let mut places: Vec<_> = (0..).zip(&self.indexes).collect();
        places.sort_by_key(|(_, index)| index.unwrap_or(-1));
        let calls = places.into_iter().filter_map(|(place, _)| reply.part(place));
        let (calls, cut): (Vec<_>, Vec<_>) = calls.partition(|call| is_whole(call, ended_freely));
        let function_call = reply.part(FUNCTION_CALL).filter(|call| is_whole(call, ended_freely));
        let cut_calls = cut.iter().map(|call| call.name.json().str().unwrap_or_default().into()).collect();

        let text_at = |place| reply.part(place).map_or_else(|| "".into(), |part| settled(&part.text));
        let [content, refusal, reasoning] = [Voice::Text.place(), REFUSAL, Voice::Reasoning.place()].map(text_at);
        if content.is_blank() && refusal.is_blank() && calls.is_empty() && function_call.is_none() {
            return Answer { message: Node::default(), complete, cut_calls };
        }
        // DeepSeek, whose reasoning has to go back with its calls, refuses a null `content`.
        let content = if content.has_text() || reasoning.has_text() { content } else { Json::NULL.into() };
        let text = |text: Node<'r>| text.has_text().then_some(text).into();
        let message = Node::object([
            ("role", "assistant".into()),
            ("content", content),
            ("refusal", text(refusal)),
            (self.reasoning_field.unwrap_or(REASONING_FIELDS[0]), text(reasoning)),
            ("reasoning_details", Node::list(self.reasoning_details.iter().map(|it| it.json().into()))),
            ("tool_calls", Node::list(calls.iter().enumerate().map(|(nth, call)| tool_call(call, nth)))),
            ("function_call", function_call.map(function).into()),
        ]);
        Answer { message, complete, cut_calls }
    }
}

impl ChunkDecoder {
    fn add(&mut self, delta: Json<'_>, reply: &mut PartialReply) {
        let [content, refusal, calls, function_call, details] =
            delta.pick(["content", "refusal", "tool_calls", "function_call", "reasoning_details"]);
        let mut say = |voice, text: Json| text.text().into_iter().for_each(|text| reply.say(voice, &text));
        say(Voice::Text, content);
        for [kind, text, thinking] in content.items().into_iter().map(|part| part.pick(["type", "text", "thinking"])) {
            if kind.is("text") {
                say(Voice::Text, text);
            }
            thinking.items().into_iter().for_each(|part| say(Voice::Reasoning, part.get("text")));
        }
        let mut reasoning = REASONING_FIELDS.into_iter().zip(delta.pick(REASONING_FIELDS));
        if let Some((field, text)) = reasoning.find(|(_, text)| text.unquoted().is_some_and(|text| !text.is_empty())) {
            self.reasoning_field.get_or_insert(field);
            say(Voice::Reasoning, text);
        }
        if let Some(text) = refusal.text() {
            reply.apply(&StreamEvent::Delta { place: REFUSAL, kind: PartKind::Said(Voice::Text), text });
        }
        self.reasoning_details.extend(details.items().into_iter().map(JsonBuf::of));
        calls.items().into_iter().for_each(|fragment| self.add_to_call(fragment, reply));
        if function_call.is_object() {
            add_function(FUNCTION_CALL, Json::ABSENT, function_call, reply);
        }
    }

    /// Some servers send no index, and some send 0 for every call. There, it is a new id that starts a call.
    fn add_to_call(&mut self, fragment: Json<'_>, reply: &mut PartialReply) {
        let [index, id, function, custom, extra] =
            fragment.pick(["index", "id", "function", "custom", "extra_content"]);
        let (index, key, next) = (index.int(), non_empty(id), self.indexes.len() as Place);
        let current = index.map_or((next > 0).then_some(next - 1), |index| self.by_index.get(&index).copied());
        let known = key.clone().and_then(|key| self.by_id.get(&(index, key)).copied());
        let has_id = |place| reply.part(place).is_some_and(|call| call.id.json().exists());
        let place = known.or(current.filter(|&place| key.is_none() || !has_id(place))).unwrap_or(next);
        if place == next {
            self.indexes.push(index);
        }
        self.by_index.extend(index.map(|index| (index, place)));
        self.by_id.extend(key.map(|key| ((index, key), place)));
        add_function(place, id, function.or(custom), reply);
        if custom.is_object() {
            reply.apply(&StreamEvent::Detail { place, key: "custom", value: Json::EMPTY_OBJECT });
        }
        // It holds Gemini's thought signature.
        if !extra.is_nullish() {
            reply.apply(&StreamEvent::Detail { place, key: "extra_content", value: extra });
        }
    }
}

fn add_function(place: Place, id: Json<'_>, fragment: Json<'_>, reply: &mut PartialReply) {
    let [name, arguments, input] = fragment.pick(["name", "arguments", "input"]);
    reply.apply(&StreamEvent::Name { place, id, name });
    let text = if arguments.is_object() { Some(arguments.raw().into()) } else { arguments.or(input).text() };
    reply.apply(&StreamEvent::Delta { place, kind: PartKind::Call, text: text.unwrap_or_default() });
}

/// Calls have no end marker. In a stream that was cut, only arguments that close their brace show the end of one.
fn is_whole(call: &PartialPart, ended_freely: bool) -> bool {
    call.name.json().exists() && (ended_freely || Json::parse(&call.text.lossy()).is_ok_and(Json::is_object))
}

fn tool_call(call: &PartialPart, nth: usize) -> Node<'_> {
    let kind = if call.detail("custom").exists() { "custom" } else { "function" };
    let id = if call.id.json().exists() { call.id.json().into() } else { Node::of(format!("call_{nth}")) };
    let extra_content = call.detail("extra_content").into();
    Node::object([("id", id), ("type", kind.into()), (kind, function(call)), ("extra_content", extra_content)])
}

fn function(call: &PartialPart) -> Node<'_> {
    let arguments = match Node::of(call.text.lossy()) {
        input if call.detail("custom").exists() => ("input", input),
        arguments => ("arguments", if arguments.is_blank() { "{}".into() } else { arguments }),
    };
    Node::object([("name", call.name.json().into()), arguments])
}

fn non_empty(string: Json<'_>) -> Option<String> {
    string.str().filter(|text| !text.is_empty()).map(String::from)
}
