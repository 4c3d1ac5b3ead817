//! Moments as the records that a history store appends.

use super::items::Items;
use super::moment::{ALLOWED, Moment, REJECTED, Severity, string_or_empty, summary};
use crate::clock;
use crate::json::{Json, object};

pub fn render(moment: Moment<'_>, out: &mut Items) {
    let time = out.origin.time;
    let ts = || clock::iso(time);
    macro_rules! record {
        ($record:literal $(, $key:literal: $value:expr)*) => {
            out.push(|offset| {
                let opts = object! { $($key: $value,)* "ts": ts() };
                object! { "offset": offset, "record": $record, "opts": opts }
            })
        };
    }
    match moment {
        Moment::User { id, content } => record!("user", "text": content.text(), "sourceId": id),
        // With `attachments`, a reply is never collapsed into the one before it.
        Moment::Reply(text) => record!("assistant", "text": text, "attachments": Json::EMPTY_ARRAY),
        Moment::Notice(Severity::Warning, text) => record!("assistant", "text": text, "noticeLevel": "warning"),
        Moment::Notice(Severity::Error, text) => record!("assistant", "text": text, "noticeLevel": "error"),
        Moment::Call(call) => record!(
            "tool", "toolName": call.name, "toolInput": summary(call), "toolUseId": call.id,
            "fullInput": call.input()
        ),
        Moment::Result { call, ok, content, .. } => {
            record!("toolResult", "toolUseId": call.id, "content": content.text(), "isError": !ok);
        }
        Moment::Ask { id, tool, reason, .. } => record!(
            "interactionCreated", "id": id, "kind": "ask-user", "payload": Json::EMPTY_OBJECT,
            "text": reason.or(string_or_empty(tool))
        ),
        Moment::Decision { id, outcome } => {
            record!("interactionResolved", "id": id, "status": status(outcome), "resolvedVia": "command", "text": "");
        }
        Moment::TurnStart { .. }
        | Moment::StepStart
        | Moment::Context(_)
        | Moment::Piece(_)
        | Moment::Close { .. }
        | Moment::Reset
        | Moment::Usage(_)
        | Moment::Plan(_)
        | Moment::TurnEnd { .. } => {}
    }
}

fn status(outcome: Json<'_>) -> &'static str {
    match outcome.str().as_deref() {
        Some(ALLOWED) => "approved",
        Some(REJECTED) => "rejected",
        _ => "cancelled",
    }
}
