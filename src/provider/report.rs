//! The rules by name, and what was found against them.

use std::fmt::Display;

use crate::json::{Array, Encode, OrNull, clip, object};

/// `docs/requests.md` states each. C is for every provider, and T for its tools; O, A, R and G are for Chat Completions,
/// Messages, Responses and Gemini; P is for the servers of a profile; and S is what only a side request changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Rule {
    C1, C2, C3, C4,
    T1, T2, T3, T4,
    O1, O2, O3, O4, O5, O6, O7, O8, O9, O10,
    A1, A2, A3, A4, A5, A6, A7, A8, A9, A10, A11, A12, A13, A14, A15, A16, A17, A18, A19, A20, A21, A22, A23,
    R1, R2, R4, R5, R6, R8, R11, R12, R13,
    G1, G2, G3, G4, G5, G6, G7, G10,
    P1, P2, P3, P4, P5, P6, P7,
    S1, S2, S3, S4, S5, S6, S7, S8,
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
    /// Reports an edit of what the model reads: of the message `index`, or else of what comes before every message.
    pub fn add(&mut self, rule: Rule, index: impl Into<Option<usize>>, fault: impl Display, repair: &'static str) {
        let index = index.into();
        self.note_edit_before(index.map_or(0, |index| index + 1));
        self.note(rule, index, fault, repair);
    }

    /// Reports a change that no signature covers, such as one of a setting.
    pub fn note(&mut self, rule: Rule, index: Option<usize>, fault: impl Display, repair: &'static str) {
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
