//! Decoding a Responses stream, or a whole response, into its output items.
//!
//! A finished item goes back as the server gave it at its end, and is not rebuilt from deltas. Deltas serve only for
//! what is still in flight.

use std::collections::HashMap;

use super::conversation::{Item, decode_item};
use super::rules;
use crate::json::{Json, Record, Text};
use crate::model::{Call, Part, PartKind, PartialPart, PartialReply, Place, StreamEvent, Voice};
use crate::provider::answer::{Answer, Decoded, Decoder, Progress, settled};
use crate::provider::request::Role;
use crate::provider::tree::{Node, open_part};

/// The detail that holds an item as it was when it was done. Its opening may have only part of its encrypted content.
const DONE: &str = "done";

#[derive(Default)]
pub struct ItemDecoder {
    /// The place of each item by its id, for servers that send no `output_index`.
    places: HashMap<String, Place>,
}

impl Decoder for ItemDecoder {
    fn decode(&mut self, payload: Json<'_>, reply: &mut PartialReply, progress: &mut Progress) -> Decoded {
        let [kind, index, id, item, delta, response, object] =
            payload.pick(["type", "output_index", "item_id", "item", "delta", "response", "object"]);
        if object.is("response") {
            return self.end(payload, reply, progress);
        }
        let kind = kind.str().unwrap_or_default();
        let Some(event) = kind.strip_prefix("response.") else { return Decoded::Unknown };
        let mut add = |kind, text: Text<'_>| {
            let place = self.place(index, id, reply);
            reply.apply(&StreamEvent::Delta { place, kind, text });
        };
        let more = delta.text().unwrap_or_default();
        match event {
            "created" => {
                (*self, *progress) = Default::default();
                reply.apply(&StreamEvent::Restart);
            }
            "output_text.delta" | "refusal.delta" => add(PartKind::Words(Voice::Text), more),
            "reasoning_text.delta" | "reasoning_summary_text.delta" => add(PartKind::Words(Voice::Reasoning), more),
            "reasoning_summary_part.added" if payload.get("summary_index").int() > Some(0) => {
                add(PartKind::Words(Voice::Reasoning), "\n\n".into());
            }
            "function_call_arguments.delta"
            | "custom_tool_call_input.delta"
            | "mcp_call_arguments.delta"
            | "code_interpreter_call_code.delta" => add(PartKind::Call, more),
            "output_item.added" if item.is_object() => start(self.place(index, item.get("id"), reply), item, reply),
            "output_item.done" if item.is_object() => finish(self.place(index, item.get("id"), reply), item, reply),
            "completed" | "incomplete" | "failed" => return self.end(response, reply, progress),
            // The rest report progress, or repeat what an item holds when it is done.
            _ => {}
        }
        Decoded::Reply
    }

    fn answer<'r>(&'r self, reply: &'r PartialReply, _: &Progress) -> Answer<'r> {
        let mut items: Vec<_> = reply.parts().map(|part| (part, item_of(part))).collect();
        // Reasoning can be sent back only with the very item that followed it.
        let mut is_followed = false;
        for (part, item) in items.iter_mut().rev() {
            if part.kind == PartKind::Words(Voice::Reasoning) {
                item.take_if(|_| !is_followed);
            }
            is_followed = item.is_some() && part.is_whole;
        }
        let mut answer = Answer::default();
        for (part, item) in items {
            match item {
                Some(item) => answer.messages.push(item),
                None => answer.unsent.add(part),
            }
        }
        answer
    }
}

impl ItemDecoder {
    fn place(&mut self, index: Json<'_>, id: Json<'_>, reply: &PartialReply) -> Place {
        let Some(id) = id.str() else { return index.int().unwrap_or((reply.next_place() - 1).max(0)) };
        let place = index.int().or(self.places.get(&*id).copied()).unwrap_or(reply.next_place());
        if index.int().is_none() || !self.places.contains_key(&*id) {
            self.places.insert(id.into_owned(), place);
        }
        place
    }

    /// Takes in the response as it ended. Some servers leave its output out.
    fn end(&mut self, response: Json<'_>, reply: &mut PartialReply, progress: &mut Progress) -> Decoded {
        let [output, status, details, usage] = response.pick(["output", "status", "incomplete_details", "usage"]);
        let items = output.items();
        if !items.iter().all(|item| item.is_object()) {
            return Decoded::Unknown;
        }
        let streamed = reply.places();
        let is_same_list = streamed.len() == items.len();
        for (nth, item) in items.into_iter().enumerate() {
            let known = item.get("id").str().and_then(|id| self.places.get(&*id).copied());
            let place = if is_same_list { streamed[nth] } else { known.unwrap_or(nth as Place) };
            if item.get("status").is("in_progress") { start(place, item, reply) } else { finish(place, item, reply) }
        }
        progress.has_failed = status.is("failed") || status.is("cancelled");
        progress.is_complete = !progress.has_failed && !status.is("in_progress") && !status.is("queued");
        progress.stop_reason = details.get("reason").or(status).to_buf();
        if usage.is_object() {
            (progress.input_tokens, progress.usage) = (usage.get("input_tokens").count(), usage.to_buf());
        }
        Decoded::Reply
    }
}

fn start(place: Place, item: Json<'_>, reply: &mut PartialReply) {
    let [kind, id, name] = item.pick(["type", "call_id", "name"]);
    let part_kind = match &*kind.str().unwrap_or_default() {
        "message" => PartKind::Words(Voice::Text),
        "reasoning" => PartKind::Words(Voice::Reasoning),
        other if other.ends_with("_call") => PartKind::Call,
        _ => PartKind::Other,
    };
    reply.apply(&StreamEvent::Start { place, kind: part_kind, span: item });
    if part_kind == PartKind::Call {
        reply.apply(&StreamEvent::Call { place, id, name: name.or(kind), arguments: Text::default() });
    }
}

fn finish(place: Place, item: Json<'_>, reply: &mut PartialReply) {
    if reply.part(place).is_none_or(|part| part.text.is_empty()) {
        // It came whole, so no delta has carried its text.
        start(place, item, reply);
        for part in decode_item(&Item::of(item)).into_iter().flat_map(|message| message.parts) {
            let (Part::Text(text) | Part::Reasoning { text, .. } | Part::Call(Call { arguments: text, .. })) = part
            else {
                continue;
            };
            let text = text.text().unwrap_or(text.raw().into());
            reply.apply(&StreamEvent::Delta { place, kind: PartKind::Other, text });
        }
    }
    reply.apply(&StreamEvent::Detail { place, key: DONE, value: item });
    reply.apply(&StreamEvent::Stop { place });
}

/// The item, if a request could hold it. Text that is not done becomes a message without an id.
fn item_of(part: &PartialPart) -> Option<Node<'_>> {
    if !part.is_whole {
        let text =
            Some(settled(&part.text)).filter(|text| part.kind == PartKind::Words(Voice::Text) && !text.is_blank())?;
        let mut message = rules::text_message(Role::Assistant, text);
        if let Some(phase) = Some(part.span.json().get("phase")).filter(|phase| phase.is_string()) {
            message.set("phase", phase);
        }
        return Some(message);
    }
    let mut item = open_part(part.detail(DONE));
    // The SDKs add these, and write null for what an item lacks. The API refuses both.
    let is_the_servers = |key: &str, value: &Node| !matches!(key, "parsed" | "parsed_arguments") && !value.is_nullish();
    item.retain(is_the_servers);
    item.items_mut("content").iter_mut().for_each(|part| part.retain(is_the_servers));
    (part.kind != PartKind::Call || !item.get("status").is("incomplete")).then_some(item)
}
