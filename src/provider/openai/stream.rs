//! The first choice of a Chat Completions stream.

use std::collections::{BTreeMap, HashMap};

use super::streamed_calls::{StreamedCalls, add_fragment, function, is_whole, tool_call};
use crate::json::{Json, JsonBuf, Text};
use crate::model::{PartKind, PartialReply, Place, StreamEvent, Voice};
use crate::provider::answer::{Answer, Decoder, Heard, Progress, settled};
use crate::provider::tree::Node;

/// Servers put reasoning in one of these, or the same text in two. It goes back in the field it came in.
const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];
/// The families of event that the Python SDK's helper adds, each of which repeats a chunk.
const HELPER_EVENTS: [&str; 4] = ["content.", "refusal.", "tool_calls.", "logprobs."];
/// The places of a refusal and of the one call of the old `function_call` form.
const REFUSAL: Place = -3;
const FUNCTION_CALL: Place = -4;

#[derive(Default)]
pub struct ChunkDecoder {
    calls: StreamedCalls,
    reasoning_field: Option<&'static str>,
    /// The fragments of each entry of `reasoning_details`, and which entry the latest with each index went to.
    details: Vec<Vec<JsonBuf>>,
    detail_places: HashMap<(String, i64), usize>,
    audio_id: JsonBuf,
}

impl Decoder for ChunkDecoder {
    fn decode(&mut self, payload: Json<'_>, reply: &mut PartialReply, progress: &mut Progress) -> Heard {
        let [kind, inner] = payload.pick(["type", "chunk"]);
        let [choices, usage, error] =
            if kind.is("chunk") { inner } else { payload }.pick(["choices", "usage", "error"]);
        progress.has_failed |= !error.is_nullish() && choices.is_array();
        if usage.has("prompt_tokens") || (usage.is_object() && choices.is_array()) {
            (progress.input_tokens, progress.usage) = (usage.get("prompt_tokens").count(), usage.to_buf());
        }
        if !choices.is_array() {
            let is_repeat = kind.str().is_some_and(|kind| HELPER_EVENTS.iter().any(|family| kind.starts_with(family)));
            return if is_repeat || usage.has("prompt_tokens") { Heard::Nothing } else { Heard::Unknown };
        }
        for choice in choices.items() {
            let [index, delta, message, reason] = choice.pick(["index", "delta", "message", "finish_reason"]);
            if index.int().unwrap_or(0) != 0 {
                continue;
            }
            self.add(delta.or(message), !delta.is_object(), reply);
            // A stream of audio has no `finish_reason`, and ends with the time at which the audio expires.
            let ends_audio = !delta.get("audio").get("expires_at").is_nullish() && !progress.is_complete;
            let reason = if ends_audio { reason.or(Json::trusted(r#""stop""#)) } else { reason };
            if reason.unquoted().is_some_and(|reason| !reason.is_empty()) {
                (progress.stop_reason, progress.is_complete) = (reason.to_buf(), !reason.is("error"));
                progress.has_failed |= reason.is("error");
            }
        }
        Heard::Reply
    }

    fn answer<'r>(&'r self, reply: &'r PartialReply, progress: &Progress) -> Answer<'r> {
        let reason = progress.stop_reason.json();
        let ended_freely = progress.is_complete && !reason.is("length") && !reason.is("content_filter");
        let (calls, cut): (Vec<_>, Vec<_>) = self.calls.in_order(reply).partition(|call| is_whole(call, ended_freely));
        let (function_call, cut_function): (Vec<_>, Vec<_>) =
            reply.part(FUNCTION_CALL).into_iter().partition(|call| is_whole(call, ended_freely));
        let mut answer = Answer::default();
        cut.into_iter().chain(cut_function).for_each(|call| answer.unsent.add(call));

        let text_at = |place| reply.part(place).map_or_else(|| "".into(), |part| settled(&part.text));
        let [content, refusal, reasoning] = [Voice::Text.place(), REFUSAL, Voice::Reasoning.place()].map(text_at);
        let audio = self.audio_id.json().exists().then(|| Node::object([("id", self.audio_id.json().into())]));
        if content.is_blank() && refusal.is_blank() && calls.is_empty() && function_call.is_empty() && audio.is_none() {
            reply.part(Voice::Reasoning.place()).into_iter().for_each(|part| answer.unsent.add(part));
            return answer;
        }
        // DeepSeek, whose reasoning has to go back with its calls, refuses a null `content`.
        let content = if content.has_text() || reasoning.has_text() { content } else { Json::NULL.into() };
        let text = |text: Node<'r>| text.has_text().then_some(text).into();
        answer.messages.push(Node::object([
            ("role", "assistant".into()),
            ("content", content),
            ("refusal", text(refusal)),
            (self.reasoning_field.unwrap_or(REASONING_FIELDS[0]), text(reasoning)),
            ("reasoning_details", Node::list(self.details.iter().map(|fragments| joined_detail(fragments)))),
            ("tool_calls", Node::list(calls.iter().enumerate().map(|(nth, call)| tool_call(call, nth)))),
            ("function_call", function_call.first().map(|call| function(call)).into()),
            ("audio", audio.into()),
        ]));
        answer
    }
}

impl ChunkDecoder {
    /// Adds a delta, or a message that `is_whole`.
    fn add(&mut self, delta: Json<'_>, is_whole: bool, reply: &mut PartialReply) {
        let [content, refusal, calls, function_call, details, audio] =
            delta.pick(["content", "refusal", "tool_calls", "function_call", "reasoning_details", "audio"]);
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
        if audio.get("id").is_string() {
            self.audio_id = audio.get("id").to_buf();
        }
        details.items().into_iter().for_each(|fragment| self.add_detail(fragment, is_whole));
        for (nth, call) in calls.items().into_iter().enumerate() {
            if is_whole {
                self.calls.add(call.with(&[("index", &nth)]).json(), reply);
            } else {
                self.calls.add(call, reply);
            }
        }
        if function_call.is_object() {
            add_fragment(FUNCTION_CALL, Json::ABSENT, function_call, reply);
        }
    }

    /// Text and summaries come in fragments under one index. Encrypted entries come whole, and may share an index.
    fn add_detail(&mut self, fragment: Json<'_>, is_whole: bool) {
        let [kind, index, data] = fragment.pick(["type", "index", "data"]);
        let key = index.int().filter(|_| !is_whole && data.is_nullish()).map(|index| (kind.raw().to_owned(), index));
        let place = key.map_or(self.details.len(), |key| *self.detail_places.entry(key).or_insert(self.details.len()));
        self.details.resize_with(self.details.len().max(place + 1), Vec::new);
        self.details[place].push(JsonBuf::of(fragment));
    }
}

fn joined_detail(fragments: &[JsonBuf]) -> Node<'_> {
    if let [only] = fragments {
        return only.json().into();
    }
    let (mut entry, mut texts) = (Node::members_of(Json::EMPTY_OBJECT), BTreeMap::<_, Text>::new());
    for (key, value) in fragments.iter().flat_map(|fragment| fragment.json().entries()) {
        let key = key.str().unwrap_or_default();
        if let (Some(more), "text" | "summary") = (value.text(), &*key) {
            texts.entry(key.clone()).or_default().push(&more);
        }
        if !entry.get(&key).exists() || !(value.is_nullish() || value.is("")) {
            entry.set(key, value);
        }
    }
    texts.into_iter().for_each(|(key, text)| entry.set(key, settled(&text)));
    entry
}
