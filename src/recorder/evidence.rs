//! Gathering the facts that decide whether a new request continues the recorded conversation.
//!
//! One process may also send requests for titles, guardrails, sub-agents and other users, and prompts alone do not
//! distinguish those: two people may both begin with "hi". So the request is compared with the current exchange's reply
//! and calls too. The verdict itself is in `format::wire::follow`.

use super::credentials::collect_strings;
use super::end_line::end_so_far;
use crate::format::wire::follow::{Activity, Evidence};
use crate::format::wire::outline::{self, Outline};
use crate::format::wire::session::{Exchange, Session};
use crate::log::Source;
use crate::model::{Message, Part, Role};

/// `outline` is that of `next`. A host that waits for a reply, or for its calls, either sends the same request again or
/// sends one that includes that reply.
pub fn gather(session: &Session, source: &Source, next: &Exchange, outline: &Outline) -> Evidence {
    let (Some(current), Some(before)) = (&session.exchange, &session.followed.current) else {
        return Evidence::default();
    };
    let end = end_so_far(current);
    let reply = current.dialect.decode(end.json().get("messages").items()).messages;
    let is_at_odds = if session.followed.activity == Activity::Idle {
        false
    } else if outline.history == before.history {
        outline.instructions != before.instructions || !has_same_messages(source, current, next)
    } else {
        has_another_reply(source, next, current, &words(&reply))
    };
    let has_distinct_call = reply.iter().flat_map(|it| &it.parts).any(outline::is_distinct_call);
    // The first request may not have been the agent's. A guardrail runs beside the agent, so it is still unanswered.
    // Or, like a request for a title, it ran first and quotes the same prompt.
    let is_unanswered = current.end.is_none() && reply.is_empty();
    let was_preamble =
        session.number == 1 && before.replies.is_empty() && (is_unanswered || quotes(source, current, next));
    let calls = outline::of_history(&reply);
    // An agent's next step has the calls, and is nearly every request, so its history is not read again.
    let is_unrelated = !calls.is_empty() && !calls.iter().any(|call| outline.history.contains(call));
    let (is_task_of_call, quotes_call) =
        if is_unrelated { ties_to_calls(source, next, &reply) } else { (false, false) };
    let is_transfer = reply.iter().flat_map(|it| &it.parts).any(
        |part| matches!(part, Part::Call(call) if call.name.str().is_some_and(|name| name.starts_with("transfer"))),
    );
    Evidence { calls, has_distinct_call, is_at_odds, was_preamble, is_task_of_call, quotes_call, is_transfer }
}

/// Whether the last prompt of `next` is in the arguments of a call in `reply`, and whether a reply in `next` has the id
/// of one in its text.
fn ties_to_calls(source: &Source, next: &Exchange, reply: &[Message<'_>]) -> (bool, bool) {
    let history = next.history();
    let messages = next.decode(source, &history);
    let words_of = |role| messages.iter().filter(move |it| it.role == role).map(|it| outline::words(&it.parts));
    let task = words_of(Role::User).next_back().filter(|task| !task.is_empty());
    let (mut is_task, mut is_quoted) = (false, false);
    for part in reply.iter().flat_map(|message| &message.parts) {
        let Part::Call(call) = part else { continue };
        let mut arguments = Vec::new();
        collect_strings(call.arguments, &mut arguments);
        let has_task = |argument: &String| {
            task.as_ref().is_some_and(|task| argument.split_whitespace().collect::<String>().contains(task))
        };
        is_task |= arguments.iter().any(has_task);
        let id = call.id.str().filter(|id| !id.is_empty() && call.id != call.name).map(|id| format!("\"{id}\""));
        is_quoted |= id.is_some_and(|id| words_of(Role::Assistant).any(|words| words.contains(&id)));
    }
    (is_task, is_quoted)
}

/// Whether a message of `first` holds the words of the last prompt of `second`.
fn quotes(source: &Source, first: &Exchange, second: &Exchange) -> bool {
    let texts = |exchange: &Exchange, role: Option<Role>| -> Vec<String> {
        let history = exchange.history();
        let messages = exchange.decode(source, &history).into_iter();
        messages.filter(|it| role.is_none_or(|role| it.role == role)).map(|it| outline::words(&it.parts)).collect()
    };
    let prompt = texts(second, Some(Role::User)).pop().filter(|prompt| !prompt.is_empty());
    prompt.is_some_and(|prompt| texts(first, None).iter().any(|words| words.contains(&prompt)))
}

fn has_same_messages(source: &Source, first: &Exchange, second: &Exchange) -> bool {
    let (first, second) = (first.history(), second.history());
    first.iter().map(|it| it.json(source).raw()).eq(second.iter().map(|it| it.json(source).raw()))
}

/// Whether the last reply in `next` is neither the one that has this `text` so far, nor the last one in `current`.
fn has_another_reply(source: &Source, next: &Exchange, current: &Exchange, text: &str) -> bool {
    let claimed = last_reply(source, next);
    // A host may keep less of a reply than has arrived, or add a remark that it was interrupted.
    let is_this_reply = text.starts_with(&claimed) || (!text.is_empty() && claimed.starts_with(text));
    !is_this_reply && claimed != last_reply(source, current)
}

fn last_reply(source: &Source, exchange: &Exchange) -> String {
    let history = exchange.history();
    let run = history.chunk_by(|a, b| a.is_reply == b.is_reply).rfind(|run| run[0].is_reply).unwrap_or_default();
    words(&exchange.decode(source, run))
}

fn words(messages: &[Message<'_>]) -> String {
    messages.iter().map(|message| outline::words(&message.parts)).collect()
}
