//! A side request from the parent's own request and its stream so far.
//!
//! The host may or may not have added the streamed reply, and results for its calls, to the request already. Most of
//! this file works out which, so that the reply appears once and in its place.

use std::borrow::Cow;
use std::collections::HashSet;

use super::ask::{Asked, Parent, SideOptions, ask};
use crate::error::Result;
use crate::json::{Json, JsonBuf, Output};
use crate::model::{Call, Ledger, Part};
use crate::provider::answer::Answer;
use crate::provider::dialect::Dialect;
use crate::provider::recognise::read_request;
use crate::provider::report::quoted;
use crate::provider::request::{Message, Origin, Role, last_step};
use crate::provider::rule::Rule;
use crate::provider::stream::{Payloads, Stream};
use crate::provider::tree::Node;

/// `partial` is the stream that answers `body`, as far as it has come.
pub fn side_request<'a>(
    dialect: &'static dyn Dialect,
    mut body: Node<'a>,
    partial: &Payloads<'_>,
    options: &SideOptions<'a>,
) -> Result<Output<'a>> {
    let stream = Stream::of(dialect, partial)?;
    let is_answered = (stream.has_begun || options.accepted) && !options.changes_model(&body);
    options.apply_base(dialect, &mut body);
    let mut request = read_request(dialect, body, options.profile, is_answered)?;
    let Answer { messages: answer, unsent } = stream.sendable()?;

    let messages = &mut request.messages;
    let results = messages.iter().rev().take_while(|message| !dialect.results(&message.node).is_empty()).count();
    let (step_start, results_start) = (last_step(&messages[..messages.len() - results]), messages.len() - results);
    let (step, results) = messages[step_start..].split_at(results_start - step_start);
    let is_added = !answer.is_empty() && is_added(dialect, &answer, step);
    let at = if is_added { messages.len() } else { results_start + answer_place(dialect, &answer, step, results) };
    if is_answered {
        messages[..at].iter_mut().for_each(|message| message.origin = Origin::Answered);
    }
    // A model that replied to a result was shown it.
    let shown = if is_answered && !is_added { at } else { step_start };
    let has_shown_results = has_shown_calls_like(dialect, &messages[..shown], &answer);
    if !is_added {
        messages[at..].iter_mut().for_each(|message| message.index += answer.len());
        messages.splice(at..at, (at..).zip(answer).map(|(index, node)| dialect.reply(index, node)));
    }

    if stream.progress.has_failed {
        request.report.note(Rule::FailedReplyLeftOut, Some(at), "the stream ends in an error", "left its reply out");
    }
    for (name, _) in &unsent.calls {
        request.report.note(
            Rule::WholeCall,
            Some(at),
            format_args!("a call of {} is cut off", quoted(name)),
            "left it out",
        );
    }
    let input_tokens = stream.progress.input_tokens.filter(|_| is_answered);
    let parent = Parent { request, open_step: Some(step_start), unsent, input_tokens, has_shown_results };
    ask(dialect, parent, options, &[("skipped", &stream.skipped)]).map(Asked::result)
}

/// Whether the server took results in `shown`, for calls like those of `answer`. Some templates take only one call at a
/// time, and some only ids of one length, which the host gives a call when it stores it.
fn has_shown_calls_like(dialect: &dyn Dialect, shown: &[Message<'_>], answer: &[Node<'_>]) -> bool {
    let new: Vec<_> = answer.iter().flat_map(|node| dialect.calls(node)).collect();
    let is_alike = |message: &Message| {
        let old = dialect.calls(&message.node);
        let has_same_length = |call: &Call| old.first().is_some_and(|it| it.id.raw().len() == call.id.raw().len());
        (old.len() > 1 || new.len() == 1) && new.iter().all(has_same_length)
    };
    shown.iter().any(|message| !dialect.results(&message.node).is_empty())
        && (new.is_empty() || shown.iter().any(is_alike))
}

/// How many of the `results` that end the request come before `answer`. The rest have arrived for its own calls.
fn answer_place(dialect: &dyn Dialect, answer: &[Node<'_>], step: &[Message<'_>], results: &[Message<'_>]) -> usize {
    let own: HashSet<_> = answer.iter().flat_map(|node| dialect.calls(node)).filter_map(|call| call.id.str()).collect();
    // Some servers use an id again in the next step, and some have only the tool's name for one.
    let mut earlier = Ledger::default();
    for id in step.iter().flat_map(|message| dialect.calls(&message.node)).filter_map(|call| call.id.text()) {
        earlier.open_another(&id, ());
    }
    let mut is_own = |id: &Cow<str>| earlier.take(&(**id).into()).is_none() && own.contains(&**id);
    results.iter().position(|message| dialect.results(&message.node).iter().any(&mut is_own)).unwrap_or(results.len())
}

/// Whether the host has already added `answer` to the request, as its last `step`. Ids alone do not show it: some
/// servers reuse them. Nor do bytes, since a host writes the message in its own way.
fn is_added(dialect: &dyn Dialect, answer: &[Node<'_>], step: &[Message<'_>]) -> bool {
    let (own, logged) = (Gist::of(dialect, answer.iter()), Gist::of(dialect, step.iter().map(|message| &message.node)));
    if own.calls.is_empty() {
        // With calls in it, the step that ends the request is an earlier one that happens to start alike.
        logged.calls.is_empty() && !own.text.is_empty() && logged.text.ends_with(&own.text)
    } else {
        // Without ids, only different text distinguishes a call that the model repeats from the earlier one.
        let has_ids = own.calls.iter().any(|[id, name, _]| id != name);
        own.calls == logged.calls && (has_ids || logged.text.is_empty() || logged.text.ends_with(&own.text))
    }
}

/// A reply in a form that can be compared: its text without white space, and each call's id, name and arguments.
#[derive(Default)]
struct Gist {
    text: String,
    calls: Vec<[String; 3]>,
}

impl Gist {
    fn of<'n, 'a: 'n>(dialect: &dyn Dialect, nodes: impl Iterator<Item = &'n Node<'a>>) -> Self {
        let mut gist = Self::default();
        for node in nodes.filter(|node| dialect.role(node) == Role::Assistant) {
            let written = JsonBuf::of(node);
            let parts = dialect.decode([written.json()]).messages.into_iter().flat_map(|message| message.parts);
            for text in parts.filter_map(|part| if let Part::Text(text) = part { text.str() } else { None }) {
                gist.text.extend(text.split_whitespace());
            }
            let identity = dialect.calls(node).into_iter().map(|call| [call.id, call.name, call.arguments].map(normal));
            gist.calls.extend(identity);
        }
        gist
    }
}

/// A value, or the JSON that a string holds, written in one way.
fn normal(value: Json<'_>) -> String {
    let text = value.str().unwrap_or(value.raw().into());
    serde_json::from_str::<serde_json::Value>(&text).map_or_else(|_| text.to_string(), |value| value.to_string())
}
