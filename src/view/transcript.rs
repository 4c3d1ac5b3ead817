//! Updates as the transcript events that a display folds into blocks.
//!
//! The views `transcript` and `blocks` both come from here. For `blocks` the typed events go straight into a
//! projection, and are never encoded.

use super::emit::{Effect, Emitter, Extras, Sink};
use super::update::{ALLOWED, Block, Piece, REJECTED, Update, image_count};
use crate::display::{
    Body, Choice, ChoiceKind, Event, Id, Message, Mode, Policy, Request, Resolution, Role, ToolCall, ToolResult,
};
use crate::json::{Json, JsonCow, object};
use crate::model::{Voice, headline, text_in, text_json_in};

pub fn render(update: Update<'_>, out: &mut Emitter) {
    render_as(false, update, out);
}

/// The same with what a display usually has no use for: instructions, and the pictures of context and of results.
pub fn render_full(update: Update<'_>, out: &mut Emitter) {
    render_as(true, update, out);
}

#[inline]
fn render_as(is_full: bool, update: Update<'_>, out: &mut Emitter) {
    match update {
        Update::Reset | Update::Reply(_) | Update::Usage(_) | Update::Plan(_) | Update::TurnEnd { .. } => return,
        Update::Instructions(parts) if !is_full || text_in(parts).is_empty() => return,
        _ => {}
    }
    let Some(offset) = out.next_offset() else { return };
    let seq = out.seq;
    let extras = match update {
        Update::User { parts, .. } => Extras { parts, is_compaction: false },
        Update::Context { parts, is_compaction } => Extras { parts: if is_full { parts } else { &[] }, is_compaction },
        Update::Result { outcome, .. } if is_full => Extras { parts: outcome.parts, is_compaction: false },
        _ => Extras::default(),
    };
    let mut emit = |body: Body<'_>| write(&mut out.sink, offset, body, extras);
    let mut whole = |role, prefix, text: JsonCow<'_>| {
        let (text, id, yes) = (text.json(), JsonCow::of(Id(prefix, seq, None)), Some(true));
        let message = Message { role, text, message_id: id.json(), mode: None, start: yes, is_final: yes };
        emit(Body::Message(message));
    };
    match update {
        Update::User { parts, .. } => whole(Role::User, "user", text_json_in(parts)),
        Update::Context { parts, .. } => whole(Role::System, "context", text_json_in(parts)),
        Update::Instructions(parts) => whole(Role::System, "instructions", text_json_in(parts)),
        Update::Warning(text) | Update::Error(text) => whole(Role::System, "notice", text.into()),
        Update::TurnStart { turn } => emit(Body::Turn(JsonCow::of(turn - 1).json())),
        Update::StepStart => emit(Body::Step(Json::ABSENT)),
        Update::Piece(Piece { block, text, .. }) => {
            let (id, text) = (message_id(block), JsonCow::of(text));
            emit(Body::Message(piece(block, id.json(), text.json())));
        }
        Update::Close { block, wiped } => {
            let (id, mode) = (message_id(block), wiped.then_some(Mode::Snapshot));
            let last = piece(block, id.json(), Json::EMPTY_STRING);
            emit(Body::Message(Message { mode, is_final: Some(true), ..last }));
        }
        Update::Call { call, title, replaces, .. } => {
            let (args, headline, is_update) = (call.input(), JsonCow::of(headline(call, title)), replaces.is_some());
            let (args, headline) = (args.json(), headline.json());
            emit(Body::ToolCall(ToolCall { name: call.name, call_id: call.id, args, headline, is_update }));
        }
        Update::Result { outcome, .. } => {
            let (content, diff) = (outcome.content(), JsonCow::of(outcome.diff()));
            let output = outcome.output_besides(content.json()).unwrap_or_default();
            let [content, output, diff] = [&content, &output, &diff].map(JsonCow::json);
            let (ok, call_id, running) = (outcome.ok, outcome.call.id, outcome.is_running().then_some(true));
            emit(Body::ToolResult(ToolResult { ok, call_id, content, output, diff, running }));
        }
        Update::Ask { id, tool, reason, .. } => {
            let [allowed, rejected, allow, reject] = [ALLOWED, REJECTED, "Allow", "Reject"].map(JsonCow::of);
            let options = vec![
                Choice { option_id: allowed.json(), name: allow.json(), kind: ChoiceKind::AllowOnce },
                Choice { option_id: rejected.json(), name: reject.json(), kind: ChoiceKind::RejectOnce },
            ];
            let (policy, title) = (Policy::Escalate, Json::ABSENT);
            emit(Body::Request(Request { call_id: id, policy, options, tool_name: tool, title, reason }));
        }
        Update::Decision { id, outcome } => {
            let allowed = outcome.is(ALLOWED);
            emit(Body::Resolution(Resolution { call_id: id, option_id: outcome, allowed, by: None }));
        }
        Update::Reset | Update::Reply(_) | Update::Usage(_) | Update::Plan(_) | Update::TurnEnd { .. } => {}
    }
}

fn write(sink: &mut Sink<'_>, offset: u64, body: Body<'_>, extras: Extras<'_>) {
    let event = Event { offset: offset.cast_signed(), body };
    match (sink, &event.body) {
        (Sink::Blocks(blocks), _) => blocks.apply(&event, extras),
        (sink, Body::Message(Message { role, text, message_id, mode, start, is_final })) => {
            let item = object! {
                "kind": "message", "offset": offset, "role": role, "messageId": message_id, "text": text, "mode": mode,
                "start": start, "final": is_final, "images": image_count(extras.parts),
            };
            sink.write(offset, Effect::None, &item);
        }
        (sink, _) => sink.write(offset, Effect::None, &event),
    }
}

fn piece<'a>(block: Block, message_id: Json<'a>, text: Json<'a>) -> Message<'a> {
    let role = if block.voice == Voice::Text { Role::Assistant } else { Role::System };
    Message { role, text, message_id, mode: None, start: None, is_final: None }
}

/// The string `reply:<turn>:<step>` or `reasoning:<turn>:<step>`.
fn message_id(Block { voice, step }: Block) -> JsonCow<'static> {
    JsonCow::of(Id(if voice == Voice::Text { "reply" } else { "reasoning" }, step.turn, Some(step.step)))
}
