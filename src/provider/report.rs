//! What a check has found against the [`Rule`]s, as the `problems` or `repairs` of a result.
//!
//! A check and a repair run the same code, and differ only in which sentence they report. `docs/request-rules.md` is
//! the page that explains a finding's code to a user.

use std::fmt::Display;

use super::rule::Rule;
use crate::json::{Array, Encode, OrNull, clip, object};

struct Finding {
    rule: Rule,
    /// The message's position, or `None` for the rest of the request.
    index: Option<usize>,
    fault: String,
    repair: &'static str,
}

#[derive(Default)]
pub struct Report {
    findings: Vec<Finding>,
    /// The first message that has an edit somewhere before it.
    after_edit: Option<usize>,
}

impl Report {
    /// Reports an edit of what the model reads: of the message `index`, or else of what comes before every message.
    /// Unlike `note`, it voids the signatures of later thinking (`SignedPrefixUnchanged`).
    pub fn add(&mut self, rule: Rule, index: impl Into<Option<usize>>, fault: impl Display, repair: &'static str) {
        let index = index.into();
        self.note_edit_before(index.map_or(0, |index| index + 1));
        self.note(rule, index, fault, repair);
    }

    /// Reports a change that no signature covers, such as one of a setting.
    pub fn note(&mut self, rule: Rule, index: Option<usize>, fault: impl Display, repair: &'static str) {
        self.findings.push(Finding { rule, index, fault: fault.to_string(), repair });
    }

    /// Records that something before the message `index` has changed.
    pub fn note_edit_before(&mut self, index: usize) {
        self.after_edit = Some(self.after_edit.map_or(index, |first| first.min(index)));
    }

    pub fn has_edit_before(&self, index: usize) -> bool {
        self.after_edit.is_some_and(|first| first <= index)
    }

    pub fn is_empty(&self) -> bool {
        self.findings.is_empty()
    }

    pub fn problems(&self) -> impl Encode {
        self.list(|finding| finding.fault.clone())
    }

    pub fn repairs(&self) -> impl Encode {
        self.list(|finding| format!("{}; {}", finding.fault, finding.repair))
    }

    fn list(&self, message: fn(&Finding) -> String) -> impl Encode {
        let mut findings: Vec<_> = self.findings.iter().collect();
        findings.sort_by_cached_key(|finding| finding.index.map_or(0, |index| index + 1));
        Array(findings.into_iter().map(move |finding| {
            object! { "rule": finding.rule.code(), "index": OrNull(finding.index), "message": message(finding) }
        }))
    }
}

/// An id or a name from the request, short and without control characters.
pub fn quoted(text: &str) -> String {
    format!("{:?}", clip(text, 64))
}
