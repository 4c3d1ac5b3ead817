//! Running the rules over a request, and writing the result.
//!
//! `check`, `repair` and side requests all go through `apply_rules`, so they cannot disagree about what is valid. A
//! request that needs no repair is returned byte for byte.

use super::dialect::Dialect;
use super::profile::Profile;
use super::recognise::read_request;
use super::report::Report;
use super::request::{Purpose, Request};
use super::rule::Rule;
use super::tools;
use super::tree::Node;
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Encode, Output, object};

/// A broken rule that no repair can mend.
pub struct Fatal(Rule, ErrorKind, String);

impl From<Fatal> for Error {
    fn from(Fatal(rule, kind, fault): Fatal) -> Self {
        kind.because(format_args!("rule {}: {fault}", rule.code()))
    }
}

/// `{problems}`.
pub fn check<'a>(
    dialect: &'static dyn Dialect,
    body: Node<'a>,
    profile: Option<&'static Profile>,
) -> Result<Output<'a>> {
    let mut request = read_request(dialect, body, profile, false)?;
    if let Err(Fatal(rule, _, fault)) = apply_rules(dialect, &mut request, Purpose::Check) {
        request.report.add(rule, None, fault, "");
    }
    Ok(Output::of(object! { "problems": request.report.problems() }))
}

/// `{request, repairs}`.
pub fn repair<'a>(
    dialect: &'static dyn Dialect,
    body: Node<'a>,
    profile: Option<&'static Profile>,
) -> Result<Output<'a>> {
    let original = body.span();
    let mut request = read_request(dialect, body, profile, false)?;
    apply_rules(dialect, &mut request, Purpose::Repair)?;
    let body = if request.report.is_empty() { original.into() } else { take_body(dialect, &mut request) };
    Ok(write_result(body, &request.report, &[]))
}

/// `{request, repairs}`, and the members `more`. What is intact of `body` is lent, not copied.
pub fn write_result<'a>(body: Node<'a>, report: &Report, more: &[(&'static str, &dyn Encode)]) -> Output<'a> {
    let mut result = Node::object([("request", body), ("repairs", Node::of(report.repairs()))]);
    more.iter().filter(|(_, value)| !value.is_absent()).for_each(|&(key, value)| result.set(key, Node::of(value)));
    let mut out = Output::default();
    result.write(&mut out);
    out
}

/// Runs every rule: those for the body and the tools, the dialect's own, and then the limits.
pub fn apply_rules(
    dialect: &'static dyn Dialect,
    request: &mut Request<'_>,
    purpose: Purpose,
) -> std::result::Result<(), Fatal> {
    let vocabulary = dialect.vocabulary();
    request.mend_body(vocabulary.list);
    // A change to the tools voids signatures, which the dialect's rules see to. Those rules may declare more tools.
    tools::repair(dialect, request);
    dialect.apply_rules(request, purpose);
    tools::limit(dialect, request);
    match (request.answered.len() + request.messages.len(), vocabulary.max_messages) {
        (0, _) if !dialect.is_continuation(&request.body) => Err(Fatal(
            Rule::HasMessage,
            ErrorKind::BadInput,
            "the request needs at least one message with content".into(),
        )),
        (count, max) if count > max => Err(Fatal(
            Rule::MessagesLimits,
            ErrorKind::TooLarge,
            format!("the request has {count} messages; the limit is {max}"),
        )),
        _ => Ok(()),
    }
}

/// The body, with the messages back in their place.
pub fn take_body<'a>(dialect: &dyn Dialect, request: &mut Request<'a>) -> Node<'a> {
    request.close_intact_messages();
    let messages = request.answered.drain(..).chain(request.messages.drain(..));
    let messages: Vec<_> = messages.map(|message| message.node).collect();
    request.body.set(dialect.vocabulary().list, messages);
    std::mem::take(&mut request.body)
}
