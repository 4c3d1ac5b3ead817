//! Finding the words in what was said and done, and choosing the few lines that show them best.

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sidelog_loader::Log;

use super::words::{BOOKKEEPING, Word};

/// How many lines are kept of a session, unless it takes more to show each word.
const USUAL_LINES: usize = 3;
/// How much of a long line is kept before its first match, and from there on.
const CHARS_BEFORE: usize = 30;
const CHARS_AFTER: usize = 200;

#[derive(Clone, Serialize)]
pub struct Line {
    /// "prompt", "reply", "call" or "result".
    pub kind: &'static str,
    pub text: String,
    /// Its place among the matching lines of its session.
    #[serde(skip)]
    number: usize,
    /// The indices of the words that it has.
    #[serde(skip)]
    words: Vec<usize>,
}

/// What has been found in one session so far. It does not grow with the session.
#[derive(Clone)]
pub struct Matches<'w> {
    words: &'w [Word],
    is_in_title: Vec<bool>,
    /// For each word, the first line that has it.
    first: Vec<Option<Line>>,
    /// The earliest of the lines that have the most words.
    best: Vec<Line>,
    count: usize,
    /// How many lines have had every word, repeated ones too.
    complete: usize,
}

#[derive(Deserialize)]
struct Viewed<'a> {
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Block<'a> {
    message_id: Option<String>,
    text: Option<String>,
    #[serde(borrow)]
    tool: Option<Tool<'a>>,
}

#[derive(Deserialize)]
struct Tool<'a> {
    name: String,
    #[serde(borrow)]
    args: &'a RawValue,
    result: Option<ToolResult>,
}

#[derive(Deserialize)]
struct ToolResult {
    content: String,
    output: Option<String>,
}

impl<'w> Matches<'w> {
    /// A word in the `title` counts, though the name that a person gave a session may be in none of its lines.
    pub fn new(words: &'w [Word], title: Option<&str>) -> Self {
        let is_in_title = words.iter().map(|word| title.is_some_and(|title| word.in_text.is_match(title))).collect();
        Self { words, is_in_title, first: vec![None; words.len()], best: Vec::new(), count: 0, complete: 0 }
    }

    /// The words that have not been found yet.
    pub fn missing(&self) -> Vec<&'w Word> {
        let indices = (0..self.words.len()).filter(|&index| !self.is_in_title[index] && self.first[index].is_none());
        indices.map(|index| &self.words[index]).collect()
    }

    /// Whether `json` may have any of the words.
    pub fn may_be_in(&self, json: &[u8]) -> bool {
        self.words.iter().any(|word| word.may_be_in(json))
    }

    /// Whether enough lines have had every word, so that the rest need not be read.
    pub fn is_settled(&self) -> bool {
        self.complete >= USUAL_LINES
    }

    pub fn add_log(&mut self, log: &Log) -> Result<()> {
        let view = log.view(json!({"as": "blocks"}))?;
        if !self.may_be_in(view.as_bytes()) {
            return Ok(());
        }
        for block in view.parse::<Viewed>()?.items {
            if self.is_settled() {
                break;
            } else if self.may_be_in(block.get().as_bytes()) {
                self.add_block(serde_json::from_str(block.get())?);
            }
        }
        Ok(())
    }

    /// The lines to show, in their order. `None` unless every word was found.
    pub fn finish(self) -> Option<Vec<Line>> {
        if !self.missing().is_empty() {
            return None;
        }
        let mut lines = self.best;
        for (index, first) in self.first.into_iter().enumerate() {
            let is_shown = lines.iter().any(|line| line.words.contains(&index));
            lines.extend(first.filter(|_| !is_shown));
        }
        lines.sort_by_key(|line| line.number);
        Some(lines)
    }

    fn add_block(&mut self, Block { message_id, text, tool }: Block<'_>) {
        match (message_id.as_deref().and_then(|id| id.split(':').next()), text) {
            (Some("user"), Some(text)) => self.add_text("prompt", &text),
            (Some("reply"), Some(text)) => self.add_text("reply", &text),
            _ => {}
        }
        let Some(Tool { name, args, result }) = tool else { return };
        self.add_text("call", &name);
        match serde_json::from_str(args.get()) {
            Ok(args) => self.add_arguments(&args),
            // Half a surrogate pair, or nesting too deep for a `Value`.
            Err(_) => self.add_text("call", args.get()),
        }
        let Some(ToolResult { content, output }) = result else { return };
        self.add_text("result", &content);
        // It is usually `content` without the agent's remarks, and its lines would then count twice.
        output.iter().filter(|output| !content.contains(*output)).for_each(|output| self.add_text("result", output));
    }

    /// Their names are the tool's, and would match in every session.
    fn add_arguments(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add_text("call", text),
            Value::Number(number) => self.add_text("call", &number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_arguments(item)),
            Value::Object(members) => {
                let searched =
                    members.iter().filter(|(name, value)| !(value.is_string() && BOOKKEEPING.contains(&name.as_str())));
                searched.for_each(|(_, value)| self.add_arguments(value));
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    fn add_text(&mut self, kind: &'static str, text: &str) {
        for line in text.lines() {
            let words: Vec<_> = (0..self.words.len()).filter(|&it| self.words[it].in_text.is_match(line)).collect();
            self.complete += usize::from(words.len() == self.words.len());
            let is_better = words.len() > self.best.get(USUAL_LINES - 1).map_or(0, |worst| worst.words.len());
            if is_better || words.iter().any(|&index| self.first[index].is_none()) {
                self.add_line(kind, line.trim(), words);
            }
        }
    }

    fn add_line(&mut self, kind: &'static str, text: &str, words: Vec<usize>) {
        let start = occurrences(self.words, text).first().map_or(0, |found| found.start);
        let line = Line { kind, text: excerpt(text, start), number: self.count, words };
        self.count += 1;
        line.words.iter().for_each(|&index| _ = self.first[index].get_or_insert_with(|| line.clone()));
        // An agent runs the same command again and again.
        if self.best.iter().all(|other| other.text != line.text) {
            self.best.push(line);
            self.best.sort_by_key(|line| Reverse(line.words.len()));
            self.best.truncate(USUAL_LINES);
        }
    }
}

/// Where each of `words` first stands in `text`, in order. They may overlap.
pub fn occurrences(words: &[Word], text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<_> = words.iter().filter_map(|word| Some(word.in_text.find(text)?.range())).collect();
    found.sort_by_key(|range| range.start);
    found
}

/// The part of `line` around the byte `at`.
fn excerpt(line: &str, at: usize) -> String {
    let start = line[..at].char_indices().nth_back(CHARS_BEFORE - 1).map_or(0, |(start, _)| start);
    let end = line[at..].char_indices().nth(CHARS_AFTER).map_or(line.len(), |(len, _)| at + len);
    let mark = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{}{}", mark(start > 0), &line[start..end], mark(end < line.len()))
}
