//! Moments as the web events that a bus numbers and sends to browsers.

use super::items::Items;
use super::moment::{ALLOWED, Moment, Piece, Severity, string_or_empty, summary};
use crate::json::{Encode, Json, object};
use crate::model::{Part, Voice};

pub fn render(moment: Moment<'_>, out: &mut Items) {
    let at = out.origin.time;
    let ms_since = |start: i64| (at - start).max(0);
    macro_rules! event {
        ($t:literal $(, $key:literal: $value:expr)*) => {
            |offset| object! { "t": $t, "offset": offset, "at": at $(, $key: $value)* }
        };
    }
    match moment {
        Moment::User { content, .. } => {
            let images = || content.parts().filter(|part| matches!(part, Part::Image(_))).count();
            out.push(event!("user", "text": content.text(), "images": Some(images()).filter(|&count| count > 0)));
        }
        Moment::Piece(Piece { block, text, reasoning_units }) => match block.voice {
            Voice::Text => out.push(event!("chunk", "text": text)),
            Voice::Reasoning => out.push(event!("thinking", "text": text, "chars": reasoning_units)),
        },
        Moment::Reset => out.push(event!("reply-reset")),
        Moment::Usage(usage) => {
            let (prompt, completion) = usage.tokens();
            out.push(
                event!("tokens", "prompt": prompt, "completion": completion, "total": prompt + completion, "cost": 0),
            );
        }
        Moment::Call(call) => out.push(event!(
            "tool", "callId": call.id, "name": call.name, "detail": summary(call), "args": call.arguments
        )),
        Moment::Result { call, started, ok, .. } => out.push(event!(
            "tool-done", "callId": call.id, "name": call.name, "detail": summary(call), "args": call.arguments,
            "ok": ok, "ms": ms_since(started)
        )),
        Moment::Ask { id, tool, call, waiting, .. } => {
            let args = string_or_empty(call.map_or(Json::ABSENT, |call| call.arguments));
            let ask = event!("ask", "askId": id, "tool": string_or_empty(tool), "args": args, "waiting": waiting);
            out.push_repeating(args.raw().len(), ask);
        }
        Moment::Decision { id, outcome } => out.push(event!("ask-done", "askId": id, "allowed": outcome.is(ALLOWED))),
        Moment::Plan(todos) => {
            out.push(event!("plan", "steps": todos.items().into_iter().map(step).collect::<Vec<_>>()))
        }
        Moment::Notice(Severity::Warning, text) => out.push(event!("notice", "level": "warn", "text": text)),
        Moment::Notice(Severity::Error, text) => out.push(event!("error", "text": text)),
        Moment::TurnEnd { started, completed } => {
            out.push(event!("turn-end", "ms": ms_since(started), "completed": completed));
        }
        Moment::TurnStart { .. } | Moment::StepStart | Moment::Context(_) | Moment::Close { .. } | Moment::Reply(_) => {
        }
    }
}

fn step(todo: Json<'_>) -> impl Encode {
    let [text, state] = todo.pick(["content", "status"]).map(string_or_empty);
    object! { "text": text, "state": state }
}
