//! The first choice of a Chat Completions stream.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::json::{Json, Text};
use crate::provider::stream::{append, settled};
use crate::provider::{Answer, Node};

/// Servers put reasoning in one of these, or the same text in two. It goes back in the field it came in.
const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];

#[derive(Default)]
struct Choice<'a> {
    content: Text<'a>,
    refusal: Text<'a>,
    reasoning: Text<'a>,
    reasoning_field: Option<&'static str>,
    reasoning_details: Vec<Node<'a>>,
    calls: Vec<Call<'a>>,
    /// The place in `calls` of the call that each tool index is on, and of each id under each index.
    by_index: BTreeMap<i64, usize>,
    by_id: BTreeMap<(Option<i64>, Cow<'a, str>), usize>,
    /// The one call of the old `function_call` form.
    function_call: Option<Call<'a>>,
    finish_reason: Option<Cow<'a, str>>,
}

#[derive(Default)]
struct Call<'a> {
    index: Option<i64>,
    id: Option<Cow<'a, str>>,
    is_custom: bool,
    name: Cow<'a, str>,
    arguments: Text<'a>,
    /// Holds Gemini's thought signature.
    extra_content: Json<'a>,
}

pub fn accumulate<'a>(chunks: &[Json<'a>]) -> Answer<'a> {
    let mut first = Choice::default();
    for choice in chunks.iter().flat_map(|chunk| chunk.get("choices").items()) {
        let [index, delta, finish_reason] = choice.pick(["index", "delta", "finish_reason"]);
        if index.int().unwrap_or(0) == 0 {
            first.add(delta);
            first.finish_reason = non_empty(finish_reason).or(first.finish_reason);
        }
    }
    first.finish()
}

impl<'a> Choice<'a> {
    fn add(&mut self, delta: Json<'a>) {
        let [content, refusal, calls, function_call, details] =
            delta.pick(["content", "refusal", "tool_calls", "function_call", "reasoning_details"]);
        append(&mut self.content, content);
        for [kind, text, thinking] in content.items().into_iter().map(|part| part.pick(["type", "text", "thinking"])) {
            if kind.is("text") {
                append(&mut self.content, text);
            }
            thinking.items().into_iter().for_each(|part| append(&mut self.reasoning, part.get("text")));
        }
        append(&mut self.refusal, refusal);
        let mut reasoning = REASONING_FIELDS.into_iter().zip(delta.pick(REASONING_FIELDS));
        if let Some((field, text)) = reasoning.find(|(_, text)| text.unquoted().is_some_and(|text| !text.is_empty())) {
            self.reasoning_field.get_or_insert(field);
            append(&mut self.reasoning, text);
        }
        self.reasoning_details.extend(details.items().into_iter().map(Node::from));
        calls.items().into_iter().for_each(|fragment| self.add_to_call(fragment));
        if function_call.is_object() {
            self.function_call.get_or_insert_default().add(function_call);
        }
    }

    /// Some servers send no index, and some send 0 for every call. There, it is a new id that starts a call.
    fn add_to_call(&mut self, fragment: Json<'a>) {
        let [index, id, function, custom, extra_content] =
            fragment.pick(["index", "id", "function", "custom", "extra_content"]);
        let (index, id) = (index.int(), non_empty(id));
        let current = index.map_or(self.calls.len().checked_sub(1), |index| self.by_index.get(&index).copied());
        let known = id.clone().and_then(|id| self.by_id.get(&(index, id)).copied());
        let continued = current.filter(|&place| id.is_none() || self.calls[place].id.is_none());
        let place = known.or(continued).unwrap_or_else(|| {
            self.calls.push(Call { index, ..Call::default() });
            self.calls.len() - 1
        });
        self.by_index.extend(index.map(|index| (index, place)));
        let call = &mut self.calls[place];
        if let Some(id) = id {
            self.by_id.insert((index, id.clone()), place);
            call.id = Some(id);
        }
        call.is_custom |= custom.is_object();
        call.extra_content = extra_content.or(call.extra_content);
        call.add(function.or(custom));
    }

    fn finish(mut self) -> Answer<'a> {
        let reason = self.finish_reason.as_deref();
        let complete = reason.is_some_and(|reason| reason != "error");
        let ended_freely = complete && !matches!(reason, Some("length" | "content_filter"));
        self.calls.sort_by_cached_key(|call| call.index.and_then(|index| usize::try_from(index + 1).ok()).unwrap_or(0));
        let (calls, cut): (Vec<_>, Vec<_>) = self.calls.into_iter().partition(|call| call.is_whole(ended_freely));
        let function_call = self.function_call.filter(|call| call.is_whole(ended_freely));
        let cut_calls = cut.into_iter().map(|call| call.name).collect();

        let [content, refusal, reasoning] = [&self.content, &self.refusal, &self.reasoning].map(settled);
        if content.is_blank() && refusal.is_blank() && calls.is_empty() && function_call.is_none() {
            return Answer { message: Node::default(), complete, cut_calls };
        }
        // DeepSeek, whose reasoning has to go back with its calls, refuses a null `content`.
        let content = if content.has_text() || reasoning.has_text() { content } else { Json::NULL.into() };
        let text = |text: Node<'a>| text.has_text().then_some(text).into();
        let list = |items: Vec<Node<'a>>| (!items.is_empty()).then(|| Node::from(items)).into();
        let message = Node::object([
            ("role", "assistant".into()),
            ("content", content),
            ("refusal", text(refusal)),
            (self.reasoning_field.unwrap_or(REASONING_FIELDS[0]), text(reasoning)),
            ("reasoning_details", list(self.reasoning_details)),
            ("tool_calls", list(calls.iter().enumerate().map(|(nth, call)| call.to_node(nth)).collect())),
            ("function_call", function_call.map(|call| call.function()).into()),
        ]);
        Answer { message, complete, cut_calls }
    }
}

impl<'a> Call<'a> {
    fn add(&mut self, fragment: Json<'a>) {
        let [name, arguments, input] = fragment.pick(["name", "arguments", "input"]);
        if let Some(name) = non_empty(name) {
            self.name = name;
        }
        if arguments.is_object() {
            self.arguments = arguments.raw().into();
        }
        append(&mut self.arguments, arguments.or(input));
    }

    /// Calls have no end marker. In a stream that was cut, only arguments that close their brace show the end of one.
    fn is_whole(&self, ended_freely: bool) -> bool {
        !self.name.is_empty() && (ended_freely || Json::parse(&self.arguments.lossy()).is_ok_and(Json::is_object))
    }

    fn to_node(&self, nth: usize) -> Node<'a> {
        let kind = if self.is_custom { "custom" } else { "function" };
        let id = self.id.as_ref().map_or_else(|| Node::of(format!("call_{nth}")), Node::of);
        let extra_content = self.extra_content.into();
        Node::object([("id", id), ("type", kind.into()), (kind, self.function()), ("extra_content", extra_content)])
    }

    fn function(&self) -> Node<'a> {
        let arguments = match Node::of(self.arguments.lossy()) {
            input if self.is_custom => ("input", input),
            arguments => ("arguments", if arguments.is_blank() { "{}".into() } else { arguments }),
        };
        Node::object([("name", Node::of(&self.name)), arguments])
    }
}

fn non_empty(string: Json<'_>) -> Option<Cow<'_, str>> {
    string.str().filter(|text| !text.is_empty())
}
