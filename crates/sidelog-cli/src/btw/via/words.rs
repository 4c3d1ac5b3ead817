//! An agent's replies, which may be several with tool calls between them, as one text.

use anyhow::Result;
use serde_json::Value;

/// Passes an agent's text to `emit`, with a blank line between its blocks.
pub struct AnswerText<'a> {
    emit: &'a mut dyn FnMut(&str) -> Result<()>,
    /// What goes before the next words.
    gap: &'static str,
    pub has_any: bool,
}

impl<'a> AnswerText<'a> {
    pub fn new(emit: &'a mut dyn FnMut(&str) -> Result<()>) -> Self {
        Self { emit, gap: "", has_any: false }
    }

    pub fn new_paragraph(&mut self) {
        self.gap = if self.has_any { "\n\n" } else { "" };
    }

    /// Passes `text` on, if it is a string.
    pub fn add(&mut self, text: &Value) -> Result<()> {
        let Some(text) = text.as_str().filter(|text| !text.is_empty()) else { return Ok(()) };
        self.has_any = true;
        (self.emit)(&format!("{}{text}", std::mem::take(&mut self.gap)))
    }
}
