//! Turning the parent's request, brought up to date, into one that asks the question.
//!
//! `from_request` and `from_log` each build a `Parent`. The rest is the same for both, and is here: adjust the
//! settings, add the boundary and the question, apply the rules, and fit the budget.

use std::borrow::Cow;

use super::budget::{self, Meter};
use crate::error::{Error, ErrorKind, Reason, Result};
use crate::json::{Args, Encode, Json, JsonBuf, Obj, Object, Output};
use crate::model::Ledger;
use crate::provider::answer::Unsent;
use crate::provider::calls::{Missing, Waiting};
use crate::provider::dialect::Dialect;
use crate::provider::profile::Profile;
use crate::provider::quirks::is_final_reply;
use crate::provider::repair::{apply_rules, take_body, write_result};
use crate::provider::report::Report;
use crate::provider::request::{Message, NO_REPLY, Origin, Purpose, Request, Role, last_step};
use crate::provider::rule::Rule;
use crate::provider::tree::{Node, open_part};
use crate::side::{boundary_message, describe_unsent};

/// What a caller may ask of a side request, whatever it is made from.
pub struct SideOptions<'a> {
    /// `None` if the request only goes on with an answer.
    question: Option<Cow<'a, str>>,
    /// The questions and answers that go between the boundary and the question.
    earlier: &'a [[String; 2]],
    /// `None` in a thread that already has its boundary.
    boundary: Option<String>,
    pub(super) profile: Option<&'static Profile>,
    /// The caller vouches that a server accepted the parent's request, though no stream shows it.
    pub(super) accepted: bool,
    /// Members that replace the request's own. A null removes one.
    pub(super) base: Json<'a>,
    max_tokens: Option<u64>,
    use_tools: bool,
    budget: Option<u64>,
    /// Why the parent's open calls have no result, and what else is known of it now.
    missing: Missing,
    account: Option<String>,
}

impl<'a> SideOptions<'a> {
    /// The options among a call's arguments.
    pub fn read(args: &Args<'a>) -> Result<Self> {
        let is_follow_up = args.optional("followUp")?.unwrap_or(false);
        let question: Cow<str> = args.required("question")?;
        let boundary = boundary_message(args.optional::<Cow<str>>("boundaryPrompt")?.as_deref(), None)?;
        if Node::of(&question).is_blank() {
            let blank = ErrorKind::InvalidArgument.because("`question` is blank; it must have some text");
            return Err(blank.with_reason(Reason::BlankQuestion));
        }
        Ok(Self {
            question: Some(question),
            earlier: &[],
            boundary: (!is_follow_up).then_some(boundary),
            profile: Profile::argument(args)?,
            accepted: args.optional("accepted")?.unwrap_or(false),
            base: args.optional("base")?.map_or(Json::EMPTY_OBJECT, |Object(base)| base),
            max_tokens: args.optional("maxTokens")?,
            use_tools: args.optional("useTools")?.unwrap_or(true),
            budget: args.optional("budget")?,
            missing: Missing::Running,
            account: None,
        })
    }

    pub fn set_parent_status(&mut self, missing: Missing, account: Option<String>) {
        (self.missing, self.account) = (missing, account);
    }

    pub fn set_earlier(&mut self, earlier: &'a [[String; 2]]) {
        self.earlier = earlier;
    }

    pub fn leave_out_question(&mut self) {
        self.question = None;
    }

    /// Whether `base` sends the request to another model than that of `body`, which may not take what this one took.
    pub(super) fn changes_model(&self, body: &Node<'_>) -> bool {
        self.base.get("model").str().is_some_and(|model| model != body.get("model").str())
    }

    /// Puts the members of `base` in `body`, and then the limit `maxTokens`. The conversation is not the caller's to
    /// replace.
    pub(super) fn apply_base(&self, dialect: &dyn Dialect, body: &mut Node<'a>) {
        let vocabulary = dialect.vocabulary();
        let takes_model = vocabulary.has_model || body.get("model").exists();
        for (key, value) in self.base.entries() {
            let key = key.str().unwrap_or_default();
            match &*key {
                "model" if value.is_nullish() || !takes_model => {}
                "stream" if !vocabulary.has_model => {}
                list if list == vocabulary.list || list == "messages" => {}
                _ if value.is_nullish() => drop(body.remove(&key)),
                _ => body.set(key, if value.is_array() { open_part(value) } else { value.into() }),
            }
        }
        if let Some(tokens) = self.max_tokens {
            dialect.limit_answer(body, tokens);
        }
    }
}

/// The parent's side of a side request, before the boundary and the question are added.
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

/// A finished side request, with its repairs and the other members of its result.
pub struct Asked<'a> {
    body: Node<'a>,
    report: Report,
    /// `kept`, `tokens`, `profile`, and whatever the caller of [`ask`] adds.
    more: Vec<(&'static str, JsonBuf)>,
}

impl<'a> Asked<'a> {
    /// `{request, repairs, kept, tokens, profile, ...}`.
    pub fn result(self) -> Output<'a> {
        write_result(self.body, &self.report, &Vec::from_iter(self.more.iter().map(|(key, value)| (*key, value as _))))
    }

    /// The request, and the other members of the result.
    pub fn apart(mut self) -> (JsonBuf, JsonBuf) {
        self.more.push(("repairs", JsonBuf::of(self.report.repairs())));
        (JsonBuf::of(&self.body), JsonBuf::of(Obj(self.more)))
    }
}

/// Makes the side request. `more` is further members for its result.
pub fn ask<'a>(
    dialect: &'static dyn Dialect,
    parent: Parent<'a>,
    options: &SideOptions<'a>,
    more: &[(&'static str, &dyn Encode)],
) -> Result<Asked<'a>> {
    let Parent { mut request, open_step, unsent, input_tokens, has_shown_results } = parent;
    let reason = if options.boundary.is_some() { options.missing } else { Missing::NotRun };
    request.waiting = open_step.map(|from| Waiting { from, reason });
    request.base = options.base;
    request.has_own_limit = options.max_tokens.is_some() || options.base.has("max_tokens");
    adjust_settings(dialect, &mut request, options)?;
    set_aside_answered(dialect, &mut request);
    let meter = Meter::new(&request, input_tokens);

    let description = describe_unsent(&unsent.reasoning, &unsent.calls).into_iter().chain(options.account.clone());
    let description = description.reduce(|unsent, account| format!("{unsent}\n\n{account}"));
    let closing = request.next_index();
    end_with_question(dialect, &mut request, options, description.as_deref(), closing);
    let calls_as_text = request.profile.has(Rule::CallsAsText) && !has_shown_results;
    let finish = |request: &mut Request<'a>| {
        // Results are shortened before they are rendered as text, while they still differ from the user's own.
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
            request.report.note(
                Rule::MessagesLeftOut,
                Some(closing),
                "the work in flight is over the budget",
                "left it out",
            );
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
    let own: [(&str, &dyn Encode); 3] = [("kept", &kept), ("tokens", &tokens), ("profile", &request.profile.name)];
    let more = own.iter().chain(more).filter(|(_, value)| !value.is_absent());
    let more = more.map(|&(key, value)| (key, JsonBuf::of(value))).collect();
    Ok(Asked { body: take_body(dialect, &mut request), report: request.report, more })
}

fn adjust_settings(dialect: &dyn Dialect, request: &mut Request<'_>, options: &SideOptions<'_>) -> Result<()> {
    dialect.detach(request)?;
    dialect.remove_answer_constraints(request);
    if !options.use_tools {
        dialect.forbid_tool_calls(request);
    }
    if options.base.has("stream") && !request.body.get("stream").json().is_true() {
        request.remove_setting(Rule::StreamOptionsRemoved, &["stream_options"], "is refused without `stream`");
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
    let Some(question) = &options.question else { return };
    let alternates = request.profile.has(Rule::AlternateRoles);
    let last = request.all().next_back();
    let rule = match last {
        Some(last) if dialect.needs_reply(last) => Some(Rule::AssistantAfterSystem),
        Some(last) if alternates && last.role != Role::System && !is_final_reply(dialect, last) => {
            Some(Rule::AlternateRoles)
        }
        _ => None,
    };
    if let Some(rule) = rule {
        let fault = "the user cannot speak before the assistant has";
        request.report.note(rule, Some(index), fault, "added a short answer");
        request.messages.push(Message { origin: Origin::Reply, ..dialect.added(index, Role::Assistant, NO_REPLY) });
    }
    let described = |prompt: &String| description.map_or_else(|| prompt.clone(), |more| format!("{prompt}\n\n{more}"));
    let mut turns = options.earlier.iter().flatten().map(String::as_str).chain([&**question]);
    let texts: Vec<_> = options.boundary.iter().map(described).chain(turns.next().map(String::from)).collect();
    for text in if alternates { vec![texts.join("\n\n")] } else { texts } {
        request.messages.push(dialect.added(request.next_index().max(index), Role::User, &text));
    }
    for (text, role) in turns.zip([Role::Assistant, Role::User].into_iter().cycle()) {
        request.messages.push(dialect.added(request.next_index(), role, text));
    }
}
