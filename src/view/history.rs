//! Moments as the records that a history store appends.

use super::items::Items;
use super::moment::{ALLOWED, Moment, REJECTED, Severity, string_or_empty, summary};
use crate::clock;
use crate::json::{Json, object};
use crate::model::{Call, headline, text_json_in};

/// What follows the semicolon stands beside `opts`, because the store has no place for it.
macro_rules! record {
    ($out:ident, $record:literal $(, $key:literal: $value:expr)* $(; $($beside:literal: $other:expr),*)?) => {{
        let time = $out.origin.time;
        $out.push(|offset| {
            let opts = object! { $($key: $value,)* "ts": clock::iso(time) };
            object! { "offset": offset, "record": $record, "opts": opts $($(, $beside: $other)*)? }
        })
    }};
}

pub fn render(moment: Moment<'_>, out: &mut Items) {
    match moment {
        Moment::User { id, parts } => record!(out, "user", "text": text_json_in(parts), "sourceId": id),
        // With `attachments`, a reply is never collapsed into the one before it.
        Moment::Reply(text) => record!(out, "assistant", "text": text, "attachments": Json::EMPTY_ARRAY),
        Moment::Notice(Severity::Warning, text) => record!(out, "assistant", "text": text, "noticeLevel": "warning"),
        Moment::Notice(Severity::Error, text) => record!(out, "assistant", "text": text, "noticeLevel": "error"),
        Moment::Call { call, title, replaces, .. } => {
            if !awaits_input(call, title) && replaces.is_none_or(|earlier| awaits_input(earlier, title)) {
                call_record(call, title, out);
            }
        }
        Moment::Result { outcome, title, .. } => {
            if awaits_input(outcome.call, title) {
                call_record(outcome.call, title, out);
            }
            let content = outcome.content();
            record!(
                out, "toolResult", "toolUseId": outcome.call.id, "content": &content, "isError": !outcome.ok;
                "output": outcome.output_besides(content.json()), "diff": outcome.diff()
            );
        }
        Moment::Ask { id, tool, reason, .. } => record!(
            out, "interactionCreated", "id": id, "kind": "ask-user", "payload": Json::EMPTY_OBJECT,
            "text": reason.or(string_or_empty(tool))
        ),
        Moment::Decision { id, outcome } => {
            record!(out, "interactionResolved", "id": id, "status": status(outcome), "resolvedVia": "command", "text": "");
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

fn call_record(call: Call<'_>, title: Json<'_>, out: &mut Items) {
    record!(
        out, "tool", "toolName": call.name, "toolInput": summary(call), "toolUseId": call.id,
        "fullInput": call.input(); "headline": headline(call, title)
    );
}

/// ACP may announce a call by its title alone. A record cannot be amended, so it waits for the input or the result.
fn awaits_input(call: Call<'_>, title: Json<'_>) -> bool {
    title.exists() && matches!(&*call.arguments_text(), "{}" | "")
}

fn status(outcome: Json<'_>) -> &'static str {
    match outcome.str().as_deref() {
        Some(ALLOWED) => "approved",
        Some(REJECTED) => "rejected",
        _ => "cancelled",
    }
}
