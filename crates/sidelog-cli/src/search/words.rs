//! The words of a search, as they stand in text and as they may stand in a log's JSON.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use regex::{Regex, RegexBuilder, bytes};

/// The most that one character takes: two escapes, in JSON that is nested four deep.
const MAX_ENCODED_CHAR: usize = 32;

/// The members whose values agents repeat on every line. They are never searched, among a call's arguments either, or
/// a project's name or "claude" would have every log read in full.
pub const BOOKKEEPING: [&str; 5] = ["type", "role", "model", "cwd", "gitBranch"];
/// How far before a match the start of such a value is looked for.
pub const MAX_BOOKKEEPING_BYTES: usize = 256;

/// Each thread has a copy, because those that share a regex contend for its cache.
#[derive(Clone)]
pub struct Word {
    pub in_text: Regex,
    /// It matches wherever the decoded text has the word, and perhaps elsewhere.
    in_json: bytes::Regex,
    /// The longest that such a match can be.
    pub max_bytes: usize,
}

/// The words in `arguments`, whether the shell or a space inside one has parted them.
pub fn parse(arguments: &[String]) -> Result<Vec<Word>> {
    let words = arguments.iter().flat_map(|argument| argument.split_whitespace()).map(Word::new);
    let words = words.collect::<Result<Vec<_>, _>>().context("a word is too long to search for")?;
    ensure!(!words.is_empty(), "there is nothing to search for; give at least one word");
    Ok(words)
}

impl Word {
    /// False only if no text that is searched in `json` has the word.
    pub fn may_be_in(&self, json: &[u8]) -> bool {
        self.may_be_from(json, 0)
    }

    /// The same for the text from `start` on. What comes before only tells which member a match is in.
    pub fn may_be_from(&self, json: &[u8], start: usize) -> bool {
        self.in_json.find_iter(&json[start..]).any(|found| !is_bookkeeping(&json[..start + found.start()]))
    }

    fn new(word: &str) -> Result<Self, regex::Error> {
        Ok(Self {
            in_text: RegexBuilder::new(&regex::escape(word)).case_insensitive(true).build()?,
            in_json: bytes::RegexBuilder::new(&json_pattern(word)).case_insensitive(true).build()?,
            max_bytes: (word.chars().count() + 1) * MAX_ENCODED_CHAR,
        })
    }
}

/// Whether the JSON text `before` ends inside the string of a [`BOOKKEEPING`] member.
fn is_bookkeeping(before: &[u8]) -> bool {
    let near = &before[before.len().saturating_sub(MAX_BOOKKEEPING_BYTES)..];
    // Inside another string, these quotes would have backslashes before them.
    let name = memchr::memrchr(b'"', near).and_then(|quote| near[..quote].strip_suffix(b"\":"));
    let is_named =
        |key: &&str| name?.strip_suffix(key.as_bytes())?.strip_suffix(b"\"")?.last().filter(|it| b"{,".contains(it));
    BOOKKEEPING.iter().any(|key| is_named(key).is_some())
}

/// A call's arguments are often JSON inside a JSON string, so an escape may have any number of backslashes. No agent
/// escapes an ASCII letter or digit, and to allow for that would cost the regex its fast search for literals.
fn json_pattern(word: &str) -> String {
    let mut pattern = String::new();
    for (index, c) in word.chars().enumerate() {
        let literal = regex::escape(c.encode_utf8(&mut [0; 4]));
        // At the start the last backslash is enough, and leaves a literal to search for.
        let slashes = if index == 0 { r"\\" } else { r"\\+" };
        let _ = match c {
            _ if c.is_ascii_alphanumeric() => write!(pattern, "{c}"),
            '\\' => write!(pattern, r"\\+(?:u005c)*"),
            '"' | '/' => write!(pattern, "(?:{c}|{slashes}(?:{c}|u{:04x}))", c as u32),
            '\u{8}' => write!(pattern, "{slashes}(?:b|u0008)"),
            _ if c.is_ascii() => write!(pattern, "(?:{literal}|{slashes}u{:04x})", c as u32),
            // Its other cases have other numbers, so any escape will do.
            _ if c.len_utf16() == 1 => write!(pattern, "(?:{literal}|{slashes}u[0-9a-f]{{4}})"),
            _ => write!(pattern, r"(?:{literal}|{slashes}ud[0-9a-f]{{3}}\\+ud[0-9a-f]{{3}})"),
        };
    }
    // Before a bare quote and a colon it ends a key.
    pattern + r#"(?-u:[^"]|"[^:])"#
}
