//! Moments as the transcript events that a display folds into blocks.

use super::items::Items;
use super::moment::{ALLOWED, Block, Moment, Piece, REJECTED};
use crate::json::{Encode, object};
use crate::model::{Voice, headline};

pub fn render(moment: Moment<'_>, out: &mut Items) {
    let seq = out.origin.seq;
    macro_rules! event {
        ($kind:literal $(, $key:literal: $value:expr)*) => {
            out.push(|offset| object! { "kind": $kind, "offset": offset $(, $key: $value)* })
        };
    }
    macro_rules! whole {
        ($role:literal, $prefix:literal, $text:expr $(, $key:literal: $value:expr)*) => {
            event!("message", "role": $role, "messageId": format!("{}:{seq}", $prefix), "text": $text, "start": true,
                "final": true $(, $key: $value)*)
        };
    }
    match moment {
        Moment::TurnStart { turn } => event!("turn", "index": turn - 1),
        Moment::StepStart => event!("step"),
        Moment::User { content, .. } => whole!("user", "user", content.text(), "images": content.images()),
        Moment::Context(content) => whole!("system", "context", content.text()),
        Moment::Notice(_, text) => whole!("system", "notice", text),
        Moment::Piece(Piece { block, text, .. }) => {
            event!("message", "role": role(block), "messageId": MessageId(block), "text": text);
        }
        Moment::Close { block, wiped } => event!(
            "message", "role": role(block), "messageId": MessageId(block), "text": "",
            "mode": wiped.then_some("snapshot"), "final": true
        ),
        Moment::Call { call, title, replaces, .. } => event!(
            "tool-call", "name": call.name, "callId": call.id, "args": call.input(), "headline": headline(call, title),
            "update": replaces.map(|_| true)
        ),
        Moment::Result { outcome, .. } => {
            let content = outcome.content.text();
            event!(
                "tool-result", "ok": outcome.ok, "callId": outcome.call.id, "content": &content,
                "output": outcome.output_besides(&content), "diff": outcome.diff()
            );
        }
        Moment::Ask { id, tool, reason, .. } => event!(
            "permission", "phase": "request", "callId": id, "policy": "escalate",
            "options": [option(ALLOWED, "Allow", "allow-once"), option(REJECTED, "Reject", "reject-once")],
            "toolName": tool, "reason": reason
        ),
        Moment::Decision { id, outcome } => event!(
            "permission", "phase": "resolution", "callId": id, "optionId": outcome, "allowed": outcome.is(ALLOWED)
        ),
        Moment::Reset | Moment::Reply(_) | Moment::Usage(_) | Moment::Plan(_) | Moment::TurnEnd { .. } => {}
    }
}

fn role(block: Block) -> &'static str {
    match block.voice {
        Voice::Text => "assistant",
        Voice::Reasoning => "system",
    }
}

fn option(id: &'static str, name: &'static str, kind: &'static str) -> impl Encode {
    object! { "optionId": id, "name": name, "kind": kind }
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
