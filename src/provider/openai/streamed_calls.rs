//! Putting together the tool calls of a stream. Compatible servers cut them up in many ways, and mark no call's end.

use std::collections::HashMap;

use crate::json::{Json, JsonBuf, Text};
use crate::model::{PartialPart, PartialReply, Place, StreamEvent};
use crate::provider::tree::Node;

/// The detail of a call that keeps the arguments which a new start replaced.
const REPLACED: &str = "replaced";

/// Which call each fragment belongs to. Calls have the places from 0, in the order they began.
#[derive(Default)]
pub struct StreamedCalls {
    /// The tool index that each call began under.
    indexes: Vec<Option<i64>>,
    by_index: HashMap<i64, Place>,
    by_id: HashMap<String, Place>,
}

impl StreamedCalls {
    pub fn add(&mut self, fragment: Json<'_>, reply: &mut PartialReply) {
        let [index, id, function, custom, extra] =
            fragment.pick(["index", "id", "function", "custom", "extra_content"]);
        let (index, body, next) = (index.int(), function.or(custom), self.indexes.len() as Place);
        let key = id.str().filter(|id| !id.is_empty());
        let continued = self.find(index, key.as_deref(), body.get("name"), reply);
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
        // It holds Gemini's thought signature.
        if !extra.is_nullish() {
            reply.apply(&StreamEvent::Detail { place, key: "extra_content", value: extra });
        }
    }

    /// The calls in the order of their tool indexes.
    pub fn in_order<'r>(&self, reply: &'r PartialReply) -> impl Iterator<Item = &'r PartialPart> {
        let mut places: Vec<_> = (0..).zip(&self.indexes).collect();
        places.sort_by_key(|(_, index)| index.unwrap_or(-1));
        places.into_iter().filter_map(|(place, _)| reply.part(place))
    }

    /// The call that a fragment continues. Neither its index nor its id can be trusted alone: some servers send no index
    /// or always 0, some move a call to another index, some use one id for every call, and some a new id for every
    /// fragment. But a call always begins with its name.
    fn find(&self, index: Option<i64>, id: Option<&str>, name: Json<'_>, reply: &PartialReply) -> Option<Place> {
        let at = |place: Option<Place>| place.and_then(|place| Some((place, reply.part(place)?)));
        let latest = at((!self.indexes.is_empty()).then(|| self.indexes.len() as Place - 1));
        let current = index.map_or(latest, |index| at(self.by_index.get(&index).copied()));
        let known = at(id.and_then(|id| self.by_id.get(id).copied()));
        let is_named = name.unquoted().is_some_and(|name| !name.is_empty());
        let goes_on = |call: &PartialPart| !is_closed(&call.text) && (!is_named || call.name.json().same_text(name));
        match (current, known) {
            (Some((place, call)), _)
                if id.is_none() || !call.id.json().exists() || call.id.json().str().as_deref() == id =>
            {
                Some(place)
            }
            // The same id under a new index: a call that has moved, unless a name begins another.
            (None, Some((place, call))) => (!is_named || goes_on(call)).then_some(place),
            (Some(_), Some((place, _))) => Some(place),
            // A new id. With a name it begins a call, unless the one before is in the middle of its arguments.
            (Some((place, call)), None) => (goes_on(call) && (!is_named || !call.text.is_empty())).then_some(place),
            (None, None) => {
                latest.filter(|(_, call)| id.is_none() && !is_named && goes_on(call)).map(|(place, _)| place)
            }
        }
    }
}

/// Whether `body` begins a call after `call`, though neither its index nor its id says so: `call` is whole, and `body`
/// has another name, or the same name with other arguments.
fn begins_another(call: &PartialPart, body: Json<'_>) -> bool {
    let [name, arguments] = body.pick(["name", "arguments"]);
    if name.unquoted().is_none_or(str::is_empty) || !call.name.json().exists() || !is_closed(&call.text) {
        return false;
    }
    let object = |text: &str| serde_json::from_str::<serde_json::Map<_, _>>(text).ok();
    let (before, now) = (object(&call.text.lossy()), arguments.str().unwrap_or(arguments.raw().into()));
    let has_others = now.starts_with('{') && before.is_some_and(|it| !it.is_empty() && object(&now) != Some(it));
    has_others || !call.name.json().same_text(name)
}

/// Adds the name and the arguments in `body`. Some servers send the arguments from their start each time.
pub fn add_fragment(place: Place, id: Json<'_>, body: Json<'_>, reply: &mut PartialReply) {
    let [name, arguments, input] = body.pick(["name", "arguments", "input"]);
    let more =
        if arguments.is_object() { arguments.raw().into() } else { arguments.or(input).text().unwrap_or_default() };
    let so_far = reply.part(place).map(|call| call.text.borrowed()).unwrap_or_default();
    let both_open_an_object = [&so_far, &more].iter().all(|text| text.as_bytes().starts_with(b"{")) && !input.exists();
    // Whole arguments may also come again written in another way, or in place of an empty object that stood in for them.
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
pub fn is_whole(call: &PartialPart, ended_freely: bool) -> bool {
    call.name.json().exists() && (ended_freely || is_closed(&arguments_of(call)))
}

fn is_closed(arguments: &Text<'_>) -> bool {
    arguments.as_bytes().trim_ascii_end().ends_with(b"}") && Json::parse(&arguments.lossy()).is_ok_and(Json::is_object)
}

/// The `nth` call of a message.
pub fn tool_call(call: &PartialPart, nth: usize) -> Node<'_> {
    let kind = if call.detail("custom").exists() { "custom" } else { "function" };
    let id = if call.id.json().exists() { call.id.json().into() } else { Node::of(format!("call_{nth}")) };
    let extra_content = call.detail("extra_content").into();
    Node::object([("id", id), ("type", kind.into()), (kind, function(call)), ("extra_content", extra_content)])
}

pub fn function(call: &PartialPart) -> Node<'_> {
    let arguments = match Node::of(arguments_of(call).lossy()) {
        input if call.detail("custom").exists() => ("input", input),
        arguments => ("arguments", if arguments.is_blank() { "{}".into() } else { arguments }),
    };
    Node::object([("name", call.name.json().into()), arguments])
}
