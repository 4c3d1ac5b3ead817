//! Moments as the transcript events that a display folds into blocks.

use super::items::{Items, Sink};
use super::moment::{ALLOWED, Block, Moment, Piece, REJECTED, image_count};
use super::recorded::Effect;
use crate::display::{
    Body, Choice, ChoiceKind, Event, Message, Mode, Policy, Request, Resolution, Role, ToolCall, ToolResult,
};
use crate::json::{Encode, Json, JsonCow, object};
use crate::model::{Part, Voice, headline, text_json_in};

pub fn render(moment: Moment<'_>, out: &mut Items) {
    if matches!(moment, Moment::Reset | Moment::Reply(_) | Moment::Usage(_) | Moment::Plan(_) | Moment::TurnEnd { .. })
    {
        return;
    }
    let Some(offset) = out.next_offset() else { return };
    let seq = out.origin.seq;
    let mut tell = |body: Body<'_>, parts: &[Part<'_>]| write(&mut out.sink, offset, body, parts);
    let mut whole = |role, prefix: &str, text: JsonCow<'_>, parts: &[Part<'_>]| {
        let (text, id, yes) = (text.json(), JsonCow::trusted(format!("\"{prefix}:{seq}\"").into()), Some(true));
        tell(
            Body::Message(Message { role, text, message_id: id.json(), mode: None, start: yes, is_final: yes }),
            parts,
        );
    };
    match moment {
        Moment::User { parts, .. } => whole(Role::User, "user", text_json_in(parts), parts),
        Moment::Context(parts) => whole(Role::System, "context", text_json_in(parts), &[]),
        Moment::Notice(_, text) => whole(Role::System, "notice", text.into(), &[]),
        Moment::TurnStart { turn } => tell(Body::Turn(JsonCow::of(turn - 1).json()), &[]),
        Moment::StepStart => tell(Body::Step(Json::ABSENT), &[]),
        Moment::Piece(Piece { block, text, .. }) => {
            let (id, text) = (JsonCow::of(MessageId(block)), JsonCow::of(text));
            tell(Body::Message(piece(block, id.json(), text.json())), &[]);
        }
        Moment::Close { block, wiped } => {
            let (id, mode) = (JsonCow::of(MessageId(block)), wiped.then_some(Mode::Snapshot));
            tell(
                Body::Message(Message { mode, is_final: Some(true), ..piece(block, id.json(), Json::EMPTY_STRING) }),
                &[],
            );
        }
        Moment::Call { call, title, replaces, .. } => {
            let (args, headline, is_update) = (call.input(), JsonCow::of(headline(call, title)), replaces.is_some());
            let (args, headline) = (args.json(), headline.json());
            tell(Body::ToolCall(ToolCall { name: call.name, call_id: call.id, args, headline, is_update }), &[]);
        }
        Moment::Result { outcome, .. } => {
            let (content, diff) = (outcome.content(), JsonCow::of(outcome.diff()));
            let output = outcome.output_besides(content.json()).unwrap_or_default();
            let [content, output, diff] = [&content, &output, &diff].map(JsonCow::json);
            tell(Body::ToolResult(ToolResult { ok: outcome.ok, call_id: outcome.call.id, content, output, diff }), &[]);
        }
        Moment::Ask { id, tool, reason, .. } => {
            let [allowed, rejected, allow, reject] = [ALLOWED, REJECTED, "Allow", "Reject"].map(JsonCow::of);
            let options = vec![
                Choice { option_id: allowed.json(), name: allow.json(), kind: ChoiceKind::AllowOnce },
                Choice { option_id: rejected.json(), name: reject.json(), kind: ChoiceKind::RejectOnce },
            ];
            let (policy, title) = (Policy::Escalate, Json::ABSENT);
            tell(Body::Request(Request { call_id: id, policy, options, tool_name: tool, title, reason }), &[]);
        }
        Moment::Decision { id, outcome } => {
            tell(
                Body::Resolution(Resolution {
                    call_id: id,
                    option_id: outcome,
                    allowed: outcome.is(ALLOWED),
                    by: None,
                }),
                &[],
            );
        }
        Moment::Reset | Moment::Reply(_) | Moment::Usage(_) | Moment::Plan(_) | Moment::TurnEnd { .. } => {}
    }
}

/// `parts` are those of a person's message, for its pictures.
fn write(sink: &mut Sink<'_>, offset: u64, body: Body<'_>, parts: &[Part<'_>]) {
    let event = Event { offset: offset.cast_signed(), body };
    match (sink, &event.body) {
        (Sink::Blocks(blocks), _) => blocks.apply(&event, parts),
        (sink, Body::Message(Message { role, text, message_id, mode, start, is_final })) => {
            let item = object! {
                "kind": "message", "offset": offset, "role": role, "messageId": message_id, "text": text, "mode": mode,
                "start": start, "final": is_final, "images": image_count(parts),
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
struct MessageId(Block);

impl Encode for MessageId {
    fn encode(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(match self.0.voice {
            Voice::Text => b"\"reply",
            Voice::Reasoning => b"\"reasoning",
        });
        for number in [self.0.step.turn, self.0.step.step] {
            out.push(b':');
            number.encode(out);
        }
        out.push(b'"');
    }
}
