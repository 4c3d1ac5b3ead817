//! Decoding the first candidate of a Gemini stream into one content.
//!
//! Parts have no index. Neighbouring plain texts are joined, but a part with any other member, such as a signature,
//! stays apart so that it goes back as it came.

use serde_json::{Map, Value};

use super::part::{self, CALL, SIGNATURE, either};
use crate::json::{Json, JsonBuf, Text};
use crate::model::{PartKind, PartialPart, PartialReply, Place, StreamEvent, Voice};
use crate::provider::answer::{Answer, Decoded, Decoder, Progress, settled};
use crate::provider::request::Role;
use crate::provider::tree::Node;

const WILL_CONTINUE: part::Names = ["willContinue", "will_continue"];
const PARTIAL_ARGS: part::Names = ["partialArgs", "partial_args"];

#[derive(Default)]
pub struct PartDecoder {
    /// The call whose arguments are still arriving.
    open_call: Option<Place>,
}

impl Decoder for PartDecoder {
    fn decode(&mut self, payload: Json<'_>, reply: &mut PartialReply, progress: &mut Progress) -> Decoded {
        let candidates = payload.get("candidates");
        let usage = either(payload, ["usageMetadata", "usage_metadata"]);
        let feedback = either(payload, ["promptFeedback", "prompt_feedback"]);
        if usage.is_object() {
            progress.input_tokens = either(usage, ["promptTokenCount", "prompt_token_count"]).count();
            progress.usage = usage.to_buf();
        }
        let mut reason = either(feedback, ["blockReason", "block_reason"]);
        for candidate in candidates.items().into_iter().filter(|it| it.get("index").int().unwrap_or(0) == 0) {
            candidate.get("content").get("parts").items().into_iter().for_each(|part| self.add(part, reply));
            reason = either(candidate, ["finishReason", "finish_reason"]).or(reason);
        }
        if reason.is_string() {
            (progress.is_complete, progress.stop_reason) = (true, reason.to_buf());
        }
        if candidates.is_array() || usage.exists() || feedback.exists() { Decoded::Reply } else { Decoded::Unknown }
    }

    fn answer<'r>(&'r self, reply: &'r PartialReply, _: &Progress) -> Answer<'r> {
        let is_sendable = |part: &PartialPart| match part.kind {
            PartKind::Words(Voice::Text) => !settled(&part.text).is_blank(),
            PartKind::Words(Voice::Reasoning) => false,
            PartKind::Call | PartKind::Other => part.is_whole,
        };
        let (mut answer, mut parts) = (Answer::default(), Vec::new());
        // Thoughts and signatures alone are no reply.
        let is_reply = reply.parts().any(is_sendable);
        for part in reply.parts() {
            match part.kind {
                PartKind::Call if !part.is_whole => {
                    let so_far = JsonBuf::of(assemble(part.details(PARTIAL_ARGS[0])));
                    answer.unsent.calls.push((part.name.json().str().unwrap_or_default().into(), so_far.into()));
                }
                _ if is_reply => parts.extend(part_of(part)),
                _ => answer.unsent.add(part),
            }
        }
        answer.messages.extend(is_reply.then(|| part::content(Role::Assistant, parts)));
        answer
    }
}

impl PartDecoder {
    fn add(&mut self, span: Json<'_>, reply: &mut PartialReply) {
        let ([text, thought], call) = (span.pick(["text", "thought"]), either(span, CALL));
        let place = reply.next_place();
        if call.is_object() {
            return self.add_call(span, call, reply);
        }
        let Some(text) = text.text() else {
            if span.members().iter().any(|(_, value)| !value.is_nullish()) {
                let is_only_signature = span.members().iter().all(|(_, value)| !value.is_object());
                let kind = if is_only_signature { PartKind::Words(Voice::Reasoning) } else { PartKind::Other };
                reply.apply(&StreamEvent::Start { place, kind, span });
                reply.apply(&StreamEvent::Stop { place });
            }
            return;
        };
        let kind = PartKind::Words(if thought.is_true() { Voice::Reasoning } else { Voice::Text });
        if is_plain_text(span) && reply.part(place - 1).is_some_and(|last| last.kind == kind && !last.is_whole) {
            return reply.apply(&StreamEvent::Delta { place: place - 1, kind, text });
        }
        reply.apply(&StreamEvent::Start { place, kind, span });
        reply.apply(&StreamEvent::Delta { place, kind, text });
        if !is_plain_text(span) {
            reply.apply(&StreamEvent::Stop { place });
        }
    }

    /// A call comes whole, except on Vertex: there its name comes first, and then its arguments value by value.
    fn add_call(&mut self, span: Json<'_>, call: Json<'_>, reply: &mut PartialReply) {
        let [id, name, args] = call.pick(["id", "name", "args"]);
        let place = self.open_call.filter(|_| name.is_nullish()).unwrap_or(reply.next_place());
        if !name.is_nullish() {
            let arguments = if args.is_object() { args.raw().into() } else { Text::default() };
            reply.apply(&StreamEvent::Start { place, kind: PartKind::Call, span });
            reply.apply(&StreamEvent::Call { place, id, name, arguments });
        } else if self.open_call.is_none() {
            return;
        }
        for value in either(call, PARTIAL_ARGS).items() {
            reply.apply(&StreamEvent::Detail { place, key: PARTIAL_ARGS[0], value });
        }
        if name.is_nullish() && either(span, SIGNATURE).exists() {
            reply.apply(&StreamEvent::Detail { place, key: SIGNATURE[0], value: either(span, SIGNATURE) });
        }
        self.open_call = either(call, WILL_CONTINUE).is_true().then_some(place);
        if self.open_call.is_none() {
            reply.apply(&StreamEvent::Stop { place });
        }
    }
}

/// Whether a part has nothing but its text, and so can be joined to its neighbour.
fn is_plain_text(part: Json<'_>) -> bool {
    part.members().iter().all(|(key, value)| key.is("text") || key.is("thought") || value.is_nullish())
}

fn part_of(part: &PartialPart) -> Option<Node<'_>> {
    let is_set = |_: &str, value: &Node| !value.is_nullish();
    let mut node = Node::members_of(part.span.json());
    node.retain(is_set);
    if node.get("text").exists() {
        node.set("text", settled(&part.text));
        return (node.get("text").has_text() || !is_plain_text(part.span.json())).then_some(node);
    }
    if part.detail(SIGNATURE[0]).exists() {
        node.set(SIGNATURE[0], part.detail(SIGNATURE[0]));
    }
    if let Some(call) = part::name_in(&node, CALL).and_then(|name| node.open_mut(name)) {
        let is_in_pieces = part::has(call, WILL_CONTINUE) || part::has(call, PARTIAL_ARGS);
        call.retain(|key, value| is_set(key, value) && !WILL_CONTINUE.contains(&key) && !PARTIAL_ARGS.contains(&key));
        if is_in_pieces && !call.get("args").exists() || part.detail(PARTIAL_ARGS[0]).exists() {
            call.set("args", assemble(part.details(PARTIAL_ARGS[0])));
        }
    }
    Some(node)
}

/// A path with more steps is passed over, so that writing the value cannot overflow the stack.
const MAX_DEPTH: usize = 100;

/// The object that `pieces` make up. Strings at one path are joined.
fn assemble<'a>(pieces: impl Iterator<Item = Json<'a>>) -> Node<'static> {
    let mut args = Value::Object(Map::new());
    for piece in pieces {
        let path = either(piece, ["jsonPath", "json_path"]).str().unwrap_or_default();
        let Some(slot) = steps(&path).and_then(|steps| steps.into_iter().try_fold(&mut args, enter)) else { continue };
        let other = either(piece, ["numberValue", "number_value"]).or(either(piece, ["boolValue", "bool_value"]));
        match (either(piece, ["stringValue", "string_value"]).str(), slot) {
            (Some(more), Value::String(text)) => text.push_str(&more),
            (Some(text), slot) => *slot = text.into(),
            (None, slot) if other.exists() => *slot = other.raw().parse().unwrap_or_default(),
            (None, _) => {}
        }
    }
    Node::of(Json::trusted(&args.to_string()))
}

enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

fn steps(path: &str) -> Option<Vec<Step<'_>>> {
    let (mut rest, mut steps) = (path.strip_prefix('$')?, Vec::new());
    while !rest.is_empty() && steps.len() < MAX_DEPTH {
        let (step, after) = if let Some(dotted) = rest.strip_prefix('.') {
            let (key, after) = dotted.split_at(dotted.find(['.', '[']).unwrap_or(dotted.len()));
            (Step::Key(key), after)
        } else if let Some(quoted) = rest.strip_prefix("['") {
            quoted.split_once("']").map(|(key, after)| (Step::Key(key), after))?
        } else {
            let (index, after) = rest.strip_prefix('[')?.split_once(']')?;
            (Step::Index(index.parse().ok()?), after)
        };
        steps.push(step);
        rest = after;
    }
    (rest.is_empty() && !steps.is_empty()).then_some(steps)
}

/// The value at `step` in `holder`, made if need be. An array grows by one item at a time.
fn enter<'v>(holder: &'v mut Value, step: Step<'_>) -> Option<&'v mut Value> {
    if holder.is_null() {
        *holder = if matches!(step, Step::Key(_)) { Value::Object(Map::new()) } else { Value::Array(Vec::new()) };
    }
    match (holder, step) {
        (Value::Object(members), Step::Key(key)) => Some(members.entry(key).or_insert(Value::Null)),
        (Value::Array(items), Step::Index(index)) => {
            items.resize(items.len() + usize::from(index == items.len()), Value::Null);
            items.get_mut(index)
        }
        _ => None,
    }
}
