//! What the checkers share.

use serde_json::Value;

/// The first rule that is broken.
pub type Verdict = Result<(), &'static str>;

pub fn require(holds: bool, rule: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(rule) }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

/// Whether `value` has 1 to `max` letters, digits, underscores and hyphens.
pub fn is_word(value: &Value, max: usize) -> bool {
    let word = string(value);
    !word.is_empty() && word.len() <= max && word.bytes().all(|c| c.is_ascii_alphanumeric() || b"_-".contains(&c))
}

pub fn is_blank(value: &Value) -> bool {
    string(value).replace('\u{200B}', "").trim().is_empty()
}
