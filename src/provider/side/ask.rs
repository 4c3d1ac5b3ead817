//! Turning the parent's request, brought up to date, into one that asks the question.

use super::budget;
use super::budget::Meter;
use super::options::SideOptions;
use crate::error::{Error, Reason, Result};
use crate::json::{Encode, Output};
use crate::model::Ledger;
use crate::provider::answer::Unsent;
use crate::provider::calls::{Missing, Waiting};
use crate::provider::dialect::Dialect;
use crate::provider::quirks::is_final_reply;
use crate::provider::repair::{apply_rules, take_body};
use crate::provider::report::{Report, Rule};
use crate::provider::request::{Message, NO_REPLY, Origin, Purpose, Request, Role, last_step};
use crate::provider::tree::Node;
use crate::side::describe_unsent;

pub struct Parent<'a> {
    /// Its request, and the messages since.
    pub request: Request<'a>,
    /// The index from which a call without a result is still running.
    pub open_step: Option<usize>,
    pub unsent: Unsent,
    /// What the server counted for the answered messages and the body.
    pub input_tokens: Option<u64>,
    /// The server is known to take a tool's result as such.
    pub has_shown_results: bool,
}

pub struct SideRequest<'a> {
    body: Node<'a>,
    report: Report,
    kept: usize,
    tokens: u64,
    profile: &'static str,
}

pub fn ask<'a>(
    dialect: &'static dyn Dialect,
    parent: Parent<'a>,
    options: &SideOptions<'a>,
) -> Result<SideRequest<'a>> {
    let Parent { mut request, open_step, unsent, input_tokens, has_shown_results } = parent;
    let reason = if options.boundary.is_some() { Missing::Running } else { Missing::NotRun };
    request.waiting = open_step.map(|from| Waiting { from, reason });
    request.base = options.base;
    request.has_own_limit = options.max_tokens.is_some() || options.base.has("max_tokens");
    adjust_settings(dialect, &mut request, options)?;
    set_aside_answered(dialect, &mut request);
    let meter = Meter::new(&request, input_tokens);

    let description = describe_unsent(&unsent.reasoning, &unsent.calls);
    let closing = request.next_index();
    end_with_question(dialect, &mut request, options, description.as_deref(), closing);
    let calls_as_text = request.profile.has(Rule::P7) && !has_shown_results;
    let finish = |request: &mut Request<'a>| {
        // Results are shortened before they are told in words, while they can still be told from the user's own.
        for as_text in [false].into_iter().chain(calls_as_text.then_some(true)) {
            request.calls_as_text = as_text;
            apply_rules(dialect, request, Purpose::Repair)?;
            options.budget.map_or(Ok(()), |budget| budget::fit(dialect, request, closing, &meter, budget))?;
        }
        Ok::<(), Error>(())
    };
    match finish(&mut request) {
        Err(error) if error.reason() == Some(Reason::OverBudget) && description.is_some() => {
            request.messages.retain(|message| message.index < closing);
            request.report.note(Rule::S4, Some(closing), "the work in flight is over the budget", "left it out");
            end_with_question(dialect, &mut request, options, None, closing);
            finish(&mut request)?;
        }
        finished => finished?,
    }

    request.close_intact_messages();
    let is_kept = |(index, it): &(usize, &Message)| {
        it.index == *index && matches!(it.origin, Origin::Answered | Origin::Given) && it.node.is_intact()
    };
    let (kept, tokens) = (request.all().enumerate().take_while(is_kept).count(), meter.tokens(&request));
    let body = take_body(dialect, &mut request);
    Ok(SideRequest { body, report: request.report, kept, tokens, profile: request.profile.name })
}

impl<'a> SideRequest<'a> {
    /// `{request, repairs, kept, tokens, profile}`, and the members `more`.
    pub fn write(self, more: &[(&str, &dyn Encode)]) -> Output<'a> {
        let mut out = Output::default();
        out.push_raw(r#"{"request":"#);
        self.body.write(&mut out);
        let repairs = self.report.repairs();
        let own: [(&str, &dyn Encode); 4] =
            [("repairs", &repairs), ("kept", &self.kept), ("tokens", &self.tokens), ("profile", &self.profile)];
        for (key, value) in own.iter().chain(more).filter(|(_, value)| !value.is_absent()) {
            out.push_raw(",");
            out.push(key);
            out.push_raw(":");
            out.push(value);
        }
        out.push_raw("}");
        out
    }
}

fn adjust_settings(dialect: &dyn Dialect, request: &mut Request<'_>, options: &SideOptions<'_>) -> Result<()> {
    dialect.detach(request)?;
    dialect.allow_words(request);
    if !options.use_tools {
        dialect.require_words(request);
    }
    if options.base.has("stream") && !request.body.get("stream").json().is_true() {
        request.remove_setting(Rule::S7, &["stream_options"], "is refused without `stream`");
    }
    Ok(())
}

/// Puts the answered messages out of the rules' reach. If their last step lacks results, the host has added it since,
/// and it stays within reach so that it can be given them.
fn set_aside_answered(dialect: &dyn Dialect, request: &mut Request<'_>) {
    let answered = &request.messages[..request.messages.iter().take_while(|message| message.is_answered()).count()];
    let last_reply = answered.iter().rposition(|message| message.role == Role::Assistant);
    let step = last_reply.map_or(answered.len(), |last| last_step(&answered[..=last]));
    let mut open = Ledger::default();
    for message in &answered[step..] {
        dialect.calls(&message.node).iter().filter_map(|call| call.id.text()).for_each(|id| open.open_another(&id, ()));
        dialect.results(&message.node).iter().for_each(|id| _ = open.take(&(**id).into()));
    }
    let later = request.messages.split_off(if open.is_empty() { answered.len() } else { step });
    request.answered = std::mem::replace(&mut request.messages, later);
}

/// Adds the boundary, which also carries the `description`, and the question, numbered from `index`.
fn end_with_question(
    dialect: &'static dyn Dialect,
    request: &mut Request<'_>,
    options: &SideOptions<'_>,
    description: Option<&str>,
    index: usize,
) {
    let alternates = request.profile.has(Rule::P1);
    let last = request.all().next_back();
    let rule = match last {
        Some(last) if dialect.needs_reply(last) => Some(Rule::S8),
        Some(last) if alternates && last.role != Role::System && !is_final_reply(dialect, last) => Some(Rule::P1),
        _ => None,
    };
    if let Some(rule) = rule {
        request.report.note(
            rule,
            Some(index),
            "the user cannot speak before the assistant has",
            "added a short answer",
        );
        request.messages.push(Message { origin: Origin::Reply, ..dialect.added(index, Role::Assistant, NO_REPLY) });
    }
    let boundary = options
        .boundary
        .as_deref()
        .map(|prompt| [Some(prompt), description].into_iter().flatten().collect::<Vec<_>>().join("\n\n"));
    let texts: Vec<_> = boundary.into_iter().chain([options.question.to_string()]).collect();
    for text in if alternates { vec![texts.join("\n\n")] } else { texts } {
        request.messages.push(dialect.added(request.next_index().max(index), Role::User, &text));
    }
}
