//! The rules by name, and what was found against them.

use std::fmt::Display;

use crate::json::{Array, Encode, OrNull, clip, object};

/// `docs/requests.md` states each. C is for both providers, O for OpenAI and A for Anthropic.
#[derive(Clone, Copy, Debug)]
#[rustfmt::skip]
pub enum Rule {
    C1, C2, C3, C4,
    O1, O2, O3, O4, O5, O6, O7, O8, O9, O10,
    A1, A2, A3, A4, A5, A6, A7, A8, A9, A10, A11, A12, A13, A14, A15, A16, A17, A18, A19, A20, A21,
}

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
    pub fn add(&mut self, rule: Rule, index: impl Into<Option<usize>>, fault: impl Display, repair: &'static str) {
        let index = index.into();
        self.note_edit_before(index.map_or(0, |index| index + 1));
        self.findings.push(Finding { rule, index, fault: fault.to_string(), repair });
    }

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
            object! { "rule": format!("{:?}", finding.rule), "index": OrNull(finding.index), "message": message(finding) }
        }))
    }
}

/// An id or a name from the request, short and without control characters.
pub fn quoted(text: &str) -> String {
    format!("{:?}", clip(text, 64))
}
