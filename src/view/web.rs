//! Updates as the web events that a bus numbers and sends to browsers.
//!
//! The vocabulary is flat, with no starts or ends around text, so each update is at most one event and nothing is
//! remembered here. `replay/event.rs` lists the events and their fields.

use super::emit::{Effect, Emitter, Scope};
use super::update::{ALLOWED, Piece, Update, image_count, plan_steps, string_or_empty, summary};
use crate::json::{Json, object};
use crate::model::{Ending, Outcome, Voice, headline, text_json_in};

pub fn render(update: Update<'_>, out: &mut Emitter) {
    let at = out.time;
    let ms_since = |start: i64| (at - start).max(0);
    macro_rules! event {
        ($t:literal $(, $key:literal: $value:expr)*) => {
            |offset| object! { "t": $t, "offset": offset, "at": at $(, $key: $value)* }
        };
    }
    match update {
        Update::User { parts, .. } => {
            out.push(event!("user", "text": text_json_in(parts), "images": image_count(parts)))
        }
        Update::Piece(Piece { block, text, reasoning_units }) => match block.voice {
            Voice::Text => out.push_as(Effect::Delta(Voice::Text, "text"), event!("chunk", "text": text)),
            Voice::Reasoning => out.push_as(
                Effect::Delta(Voice::Reasoning, "text"),
                event!("thinking", "text": text, "chars": reasoning_units),
            ),
        },
        Update::Reset => out.push(event!("reply-reset")),
        Update::Usage(usage) => {
            let (prompt, completion) = (usage.whole_input(), usage.output);
            out.push(
                event!("tokens", "prompt": prompt, "completion": completion, "total": prompt + completion, "cost": 0),
            );
        }
        // A second `tool` would be a second row. `tool-done` has the call as it was in the end.
        Update::Call { replaces: Some(_), .. } => {}
        Update::Call { call, title, .. } => out.push(event!(
            "tool", "callId": call.id, "name": call.name, "detail": summary(call), "args": call.arguments_string(),
            "headline": headline(call, title)
        )),
        Update::Result { outcome: outcome @ Outcome { call, ok, .. }, title, started, .. } => out.push(event!(
            "tool-done", "callId": call.id, "name": call.name, "detail": summary(call), "args": call.arguments_string(),
            "ok": ok, "ms": ms_since(started), "headline": headline(call, title), "output": outcome.output(),
            "diff": outcome.diff(), "running": outcome.is_running().then_some(true)
        )),
        Update::Ask { id, tool, call, waiting, .. } => {
            let args = call.map_or(Json::EMPTY_STRING.into(), |(call, _)| call.arguments_string());
            let args = args.json();
            let ask = event!("ask", "askId": id, "tool": string_or_empty(tool), "args": args, "waiting": waiting);
            out.push_repeating(args.raw().len(), ask);
        }
        Update::Decision { id, outcome } => out.push(event!("ask-done", "askId": id, "allowed": outcome.is(ALLOWED))),
        Update::Plan(todos) => out.push(event!("plan", "steps": plan_steps(todos))),
        Update::Warning(text) => out.push(event!("notice", "level": "warn", "text": text)),
        Update::Error(text) => out.push(event!("error", "text": text)),
        Update::TurnEnd { started, ending } => {
            let completed = matches!(ending, Ending::Completed);
            out.push_as(
                Effect::Closes(Scope::Turn),
                event!("turn-end", "ms": ms_since(started), "completed": completed),
            );
        }
        Update::TurnStart { .. }
        | Update::StepStart
        | Update::Context { .. }
        | Update::Instructions(_)
        | Update::Close { .. }
        | Update::Reply(_) => {}
    }
}
