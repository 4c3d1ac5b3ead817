//! Decoding the first choice of a Chat Completions stream into its assistant message.
//!
//! These habits of OpenAI-compatible servers are understood:
//!
//! | Habit | Handling |
//! | --- | --- |
//! | Reasoning in `reasoning_content`, `reasoning` or `reasoning_text`, or in two at once | Kept once, in the field it came in |
//! | `content` as an array of `text` and `thinking` parts | Text goes to `content`, thinking to `reasoning_content` |
//! | A call's `index` absent, always 0, starting at 1 or changing; a new or empty `id` on later fragments | A call starts with a name and a new id. Without a new id or index, it must follow a whole call, and its first fragment must have another name or other arguments |
//! | One id under two indexes | Two calls, unless the second repeats the name and the arguments |
//! | No id at all | The call gets `call_0`, `call_1`, … |
//! | Arguments sent again whole, or from the start each time | Kept once |
//! | `finish_reason` `stop` despite calls | The calls count |
//! | `reasoning_details` in fragments; `extra_content` | Joined by `index`; kept as it came |

use std::collections::{BTreeMap, HashMap};

use crate::json::{Json, JsonBuf, Text};
use crate::model::{PartKind, PartialPart, PartialReply, Place, StreamEvent, Voice};
use crate::provider::answer::{Answer, Decoded, Decoder, Progress, settled};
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
    fn decode(&mut self, payload: Json<'_>, reply: &mut PartialReply, progress: &mut Progress) -> Decoded {
        let [kind, inner] = payload.pick(["type", "chunk"]);
        let [choices, usage, error] =
            if kind.is("chunk") { inner } else { payload }.pick(["choices", "usage", "error"]);
        progress.has_failed |= !error.is_nullish() && choices.is_array();
        if usage.has("prompt_tokens") || (usage.is_object() && choices.is_array()) {
            (progress.input_tokens, progress.usage) = (usage.get("prompt_tokens").count(), usage.to_buf());
        }
        if !choices.is_array() {
            let is_repeat = kind.str().is_some_and(|kind| HELPER_EVENTS.iter().any(|family| kind.starts_with(family)));
            return if is_repeat || usage.has("prompt_tokens") { Decoded::Ignored } else { Decoded::Unknown };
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
            if reason.has_text() {
                (progress.stop_reason, progress.is_complete) = (reason.to_buf(), !reason.is("error"));
                progress.has_failed |= reason.is("error");
            }
        }
        Decoded::Reply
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
        let mut append = |voice, text: Json| text.text().into_iter().for_each(|text| reply.append_text(voice, &text));
        append(Voice::Text, content);
        for [kind, text, thinking] in content.items().into_iter().map(|part| part.pick(["type", "text", "thinking"])) {
            if kind.is("text") {
                append(Voice::Text, text);
            }
            thinking.items().into_iter().for_each(|part| append(Voice::Reasoning, part.get("text")));
        }
        let mut reasoning = REASONING_FIELDS.into_iter().zip(delta.pick(REASONING_FIELDS));
        if let Some((field, text)) = reasoning.find(|(_, text)| text.has_text()) {
            self.reasoning_field.get_or_insert(field);
            append(Voice::Reasoning, text);
        }
        if let Some(text) = refusal.text() {
            reply.apply(&StreamEvent::Delta { place: REFUSAL, kind: PartKind::Words(Voice::Text), text });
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

/// The detail of a call that keeps the arguments which a new start replaced.
const REPLACED: &str = "replaced";

/// Which call each fragment belongs to. Calls have the places from 0, in the order they began.
#[derive(Default)]
struct StreamedCalls {
    /// The tool index that each call began under.
    indexes: Vec<Option<i64>>,
    by_index: HashMap<i64, Place>,
    by_id: HashMap<String, Place>,
}

impl StreamedCalls {
    fn add(&mut self, fragment: Json<'_>, reply: &mut PartialReply) {
        let [index, id, function, custom, extra] =
            fragment.pick(["index", "id", "function", "custom", "extra_content"]);
        let (index, body, next) = (index.int(), function.or(custom), self.indexes.len() as Place);
        let key = id.str().filter(|id| !id.is_empty());
        let continued = self.find(index, key.as_deref(), body, reply);
        let place = continued.filter(|&place| !reply.part(place).is_some_and(|call| begins_another(call, body)));
        let place = place.unwrap_or(next);
        if place == next {
            self.indexes.push(index);
        }
        self.by_index.extend(index.map(|index| (index, place)));
        self.by_id.extend(key.map(|key| (key.into_owned(), place)));
        let has_id = reply.part(place).is_some_and(|call| call.id.json().exists());
        add_fragment(place, if has_id { Json::ABSENT } else { id }, body, reply);
        if custom.is_object() {
            reply.apply(&StreamEvent::Detail { place, key: "custom", value: Json::EMPTY_OBJECT });
        }
        // `extra_content` holds Gemini's thought signature.
        if !extra.is_nullish() {
            reply.apply(&StreamEvent::Detail { place, key: "extra_content", value: extra });
        }
    }

    /// The calls in the order of their tool indexes. Some servers send a call again under another index: of two with
    /// one id and one name, whose arguments are the same as far as both go, only the longer counts.
    fn in_order<'r>(&self, reply: &'r PartialReply) -> impl Iterator<Item = &'r PartialPart> {
        let mut places: Vec<_> = (0..).zip(&self.indexes).collect();
        places.sort_by_key(|(_, index)| index.unwrap_or(-1));
        let (mut calls, mut latest) = (Vec::<&PartialPart>::new(), HashMap::<_, usize>::new());
        for call in places.into_iter().filter_map(|(place, _)| reply.part(place)) {
            let key = (call.id.json().raw(), call.name.json().raw());
            let begins =
                |whole: &PartialPart, start: &PartialPart| whole.text.as_bytes().starts_with(start.text.as_bytes());
            match latest.get(&key).filter(|_| call.id.json().has_text()) {
                Some(&earlier) if begins(calls[earlier], call) => {}
                Some(&earlier) if begins(call, calls[earlier]) => calls[earlier] = call,
                _ => {
                    latest.insert(key, calls.len());
                    calls.push(call);
                }
            }
        }
        calls.into_iter()
    }

    /// The call that a fragment continues. Neither its index nor its id can be trusted alone: some servers send no
    /// index or always 0, some move a call to another index, some use one id for every call, and some a new id for
    /// every fragment. But a call always begins with its name.
    fn find(&self, index: Option<i64>, id: Option<&str>, body: Json<'_>, reply: &PartialReply) -> Option<Place> {
        let [name, arguments] = body.pick(["name", "arguments"]);
        let at = |place: Option<Place>| place.and_then(|place| Some((place, reply.part(place)?)));
        let latest = at((!self.indexes.is_empty()).then(|| self.indexes.len() as Place - 1));
        let current = index.map_or(latest, |index| at(self.by_index.get(&index).copied()));
        let known = at(id.and_then(|id| self.by_id.get(id).copied()));
        let is_named = name.has_text();
        let goes_on = |call: &PartialPart| !is_closed(&call.text) && (!is_named || call.name.json().same_text(name));
        match (current, known) {
            (Some((place, call)), _)
                if id.is_none() || !call.id.json().exists() || call.id.json().str().as_deref() == id =>
            {
                Some(place)
            }
            // The same id under a new index: a call that has moved, unless a name and new arguments begin another.
            (None, Some((place, call))) => {
                let is_midway = arguments.has_text() && !arguments.head(1).starts_with('{');
                (!is_named || (goes_on(call) && is_midway)).then_some(place)
            }
            (Some(_), Some((place, _))) => Some(place),
            // A new id. With a name it begins a call, unless the one before is in the middle of its arguments.
            (Some((place, call)), None) => (goes_on(call) && (!is_named || !call.text.is_empty())).then_some(place),
            (None, None) => {
                latest.filter(|(_, call)| id.is_none() && !is_named && goes_on(call)).map(|(place, _)| place)
            }
        }
    }
}

/// Whether `body` begins a call after `call`, though neither its index nor its id shows that: `call` is whole, and
/// `body` has another name, or the same name with other arguments.
fn begins_another(call: &PartialPart, body: Json<'_>) -> bool {
    let [name, arguments] = body.pick(["name", "arguments"]);
    if !name.has_text() || !call.name.json().exists() || !is_closed(&call.text) {
        return false;
    }
    let object = |text: &str| serde_json::from_str::<serde_json::Map<_, _>>(text).ok();
    let (before, now) = (object(&call.text.lossy()), arguments.str().unwrap_or(arguments.raw().into()));
    let has_others = now.starts_with('{') && before.is_some_and(|it| !it.is_empty() && object(&now) != Some(it));
    has_others || !call.name.json().same_text(name)
}

/// Adds the name and the arguments in `body`. Some servers send the arguments from their start each time.
fn add_fragment(place: Place, id: Json<'_>, body: Json<'_>, reply: &mut PartialReply) {
    let [name, arguments, input] = body.pick(["name", "arguments", "input"]);
    let more =
        if arguments.is_object() { arguments.raw().into() } else { arguments.or(input).text().unwrap_or_default() };
    let so_far = reply.part(place).map(|call| call.text.borrowed()).unwrap_or_default();
    let both_open_an_object = [&so_far, &more].iter().all(|text| text.as_bytes().starts_with(b"{")) && !input.exists();
    // Whole arguments may also come again written in another way, or in place of an empty object that stood in for
    // them.
    if both_open_an_object && (more.as_bytes().starts_with(so_far.as_bytes()) || is_closed(&so_far)) {
        let replaced = JsonBuf::of(&so_far);
        reply.apply(&StreamEvent::Rewrite { place });
        reply.apply(&StreamEvent::Detail { place, key: REPLACED, value: replaced.json() });
    }
    reply.apply(&StreamEvent::Call { place, id, name, arguments: more });
}

/// After `{"a":`, the fragment `{"a":1}` looks like a new start, but may be a value that opens the same way. It was one
/// if the plain sum of the fragments turns out to be JSON.
fn arguments_of(call: &PartialPart) -> Text<'_> {
    if call.detail(REPLACED).exists() && !is_closed(&call.text) {
        let mut sum = Text::default();
        call.details(REPLACED).filter_map(Json::text).for_each(|replaced| sum.push(&replaced));
        sum.push(&call.text);
        if is_closed(&sum) {
            return sum;
        }
    }
    call.text.borrowed()
}

/// In a stream that was cut, only arguments that close their brace show the end of a call.
fn is_whole(call: &PartialPart, ended_freely: bool) -> bool {
    call.name.json().exists() && (ended_freely || is_closed(&arguments_of(call)))
}

fn is_closed(arguments: &Text<'_>) -> bool {
    arguments.as_bytes().trim_ascii_end().ends_with(b"}") && Json::parse(&arguments.lossy()).is_ok_and(Json::is_object)
}

/// The `nth` call of a message.
fn tool_call(call: &PartialPart, nth: usize) -> Node<'_> {
    let kind = if call.detail("custom").exists() { "custom" } else { "function" };
    let id = if call.id.json().exists() { call.id.json().into() } else { Node::of(format!("call_{nth}")) };
    let extra_content = call.detail("extra_content").into();
    Node::object([("id", id), ("type", kind.into()), (kind, function(call)), ("extra_content", extra_content)])
}

fn function(call: &PartialPart) -> Node<'_> {
    let arguments = match Node::of(arguments_of(call).lossy()) {
        input if call.detail("custom").exists() => ("input", input),
        arguments => ("arguments", if arguments.is_blank() { "{}".into() } else { arguments }),
    };
    Node::object([("name", call.name.json().into()), arguments])
}
