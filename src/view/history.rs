//! Updates as the records that a history store appends.
//!
//! Each item has the `record` and `opts` of `history_append`. A stored line is never edited, so deltas are left out and
//! a reply is emitted only once it is whole.

use super::emit::Emitter;
use super::update::{ALLOWED, REJECTED, Update, string_or_empty, summary};
use crate::clock;
use crate::json::{Json, object};
use crate::model::{Call, headline, text_json_in};

/// Emits one record. Members after the semicolon go beside `opts`, not in it, because the store has no place for them.
macro_rules! record {
    ($out:ident, $record:literal $(, $key:literal: $value:expr)* $(; $($beside:literal: $other:expr),*)?) => {{
        let time = $out.time;
        $out.push(|offset| {
            let opts = object! { $($key: $value,)* "ts": clock::iso(time) };
            object! { "offset": offset, "record": $record, "opts": opts $($(, $beside: $other)*)? }
        })
    }};
}

pub fn render(update: Update<'_>, out: &mut Emitter) {
    match update {
        Update::User { id, parts } => record!(out, "user", "text": text_json_in(parts), "sourceId": id),
        // With `attachments`, a reply is never collapsed into the one before it.
        Update::Reply(text) => record!(out, "assistant", "text": text, "attachments": Json::EMPTY_ARRAY),
        Update::Warning(text) => record!(out, "assistant", "text": text, "noticeLevel": "warning"),
        Update::Error(text) => record!(out, "assistant", "text": text, "noticeLevel": "error"),
        Update::Call { call, title, replaces, .. } => {
            if !awaits_input(call, title) && replaces.is_none_or(|earlier| awaits_input(earlier, title)) {
                call_record(call, title, out);
            }
        }
        Update::Result { outcome, title, .. } => {
            if awaits_input(outcome.call, title) {
                call_record(outcome.call, title, out);
            }
            let content = outcome.content();
            record!(
                out, "toolResult", "toolUseId": outcome.call.id, "content": &content, "isError": !outcome.ok;
                "output": outcome.output_besides(content.json()), "diff": outcome.diff()
            );
        }
        Update::Ask { id, tool, reason, .. } => record!(
            out, "interactionCreated", "id": id, "kind": "ask-user", "payload": Json::EMPTY_OBJECT,
            "text": reason.or(string_or_empty(tool))
        ),
        Update::Decision { id, outcome } => {
            record!(out, "interactionResolved", "id": id, "status": status(outcome), "resolvedVia": "command", "text": "");
        }
        Update::TurnStart { .. }
        | Update::StepStart
        | Update::Context { .. }
        | Update::Instructions(_)
        | Update::Piece(_)
        | Update::Close { .. }
        | Update::Reset
        | Update::Usage(_)
        | Update::Plan(_)
        | Update::TurnEnd { .. } => {}
    }
}

fn call_record(call: Call<'_>, title: Json<'_>, out: &mut Emitter) {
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
