//! Running a dialect's rules over a request, and writing the result.

use super::dialect::Dialect;
use super::report::Rule;
use super::request::{Purpose, Request};
use crate::error::{ErrorKind, Result};
use crate::json::{Json, Output, object};

/// `{problems}`.
pub fn check<'a>(dialect: &dyn Dialect, mut request: Request<'a>) -> Output<'a> {
    if let Some((rule, _, fault)) = apply_rules(dialect, &mut request, Purpose::Check) {
        request.report.add(rule, None, fault, "");
    }
    Output::of(object! { "problems": request.report.problems() })
}

/// `{request, repairs}`.
pub fn repair<'a>(dialect: &dyn Dialect, request: Request<'a>) -> Result<Output<'a>> {
    let original = request.body.span();
    repair_or_keep(dialect, request, original)
}

/// `original` is what to return if no rule is broken. It is absent for a request that was made or added to.
pub fn repair_or_keep<'a>(dialect: &dyn Dialect, mut request: Request<'a>, original: Json<'a>) -> Result<Output<'a>> {
    if let Some((rule, kind, fault)) = apply_rules(dialect, &mut request, Purpose::Repair) {
        return Err(kind.because(format_args!("rule {rule:?}: {fault}")));
    }
    let mut out = Output::default();
    out.push_raw(r#"{"request":"#);
    if request.report.is_empty() && original.exists() {
        out.lend(original.raw());
    } else {
        let messages: Vec<_> = request.messages.into_iter().map(|message| message.node.close_if_intact()).collect();
        request.body.set("messages", messages);
        request.body.write(&mut out);
    }
    out.push_raw(r#","repairs":"#);
    out.push(request.report.repairs());
    out.push_raw("}");
    Ok(out)
}

/// Returns what is beyond repair, if anything.
fn apply_rules(
    dialect: &dyn Dialect,
    request: &mut Request<'_>,
    purpose: Purpose,
) -> Option<(Rule, ErrorKind, String)> {
    request.mend_body();
    dialect.apply_rules(request, purpose);
    match (request.messages.len(), dialect.max_messages()) {
        (0, _) => Some((Rule::C2, ErrorKind::BadInput, "the request needs at least one message with content".into())),
        (count, max) if count > max => {
            Some((Rule::A20, ErrorKind::TooLarge, format!("the request has {count} messages; the limit is {max}")))
        }
        _ => None,
    }
}
