//! One short line that stands for a tool call's input, or for a conversation.
//!
//! `summarize_tool_input` takes the first string among `command`, `file_path`, `path`, `pattern`, `url`, `prompt`,
//! `description` and `query`. If there is none, or it is empty, it takes the input as `JSON.stringify` writes it. White
//! space is collapsed, and text past 120 UTF-16 units is cut to 117, never inside a character, and ends in `…`. An
//! input that is neither an object nor an array gives `""`.

use crate::json::{Encode, Json, collapse_whitespace};

/// In UTF-16 units: the longest summary that is kept whole, and how much stays of a longer one.
const LONGEST: usize = 120;
const KEPT: usize = 117;

/// The members that best describe a call, best first.
const SUBJECT_KEYS: [&str; 8] = ["command", "file_path", "path", "pattern", "url", "prompt", "description", "query"];

/// The first of `SUBJECT_KEYS` that is a string in a tool call's `input`, or else its JSON text, on one short line.
pub fn summarize_tool_input(input: Json<'_>) -> String {
    if !input.is_object() && !input.is_array() {
        return String::new();
    }
    if let Some(text) = input.pick(SUBJECT_KEYS).into_iter().find_map(Json::str).filter(|text| !text.is_empty()) {
        return short_line(&text);
    }
    let mut start = Stringify { text: Vec::new(), values_left: LONGEST + 1 };
    start.value(input);
    short_line(&String::from_utf8_lossy(&start.text))
}

/// `text` with its white space collapsed, cut between two characters if it is long.
pub fn short_line(text: &str) -> String {
    let (mut line, mut units, mut kept) = (String::new(), 0, 0);
    for c in collapse_whitespace(text) {
        line.push(c);
        units += c.len_utf16();
        if units <= KEPT {
            kept = line.len();
        } else if units > LONGEST {
            line.replace_range(kept.., "…");
            break;
        }
    }
    line
}

/// The start of what JavaScript's `JSON.stringify` writes.
///
/// Each value adds a visible character, so a summary is full after [`LONGEST`] of them. That also bounds the recursion.
struct Stringify {
    text: Vec<u8>,
    values_left: usize,
}

impl Stringify {
    /// `None` once there is enough text.
    fn value(&mut self, json: Json<'_>) -> Option<()> {
        self.values_left = self.values_left.checked_sub(1)?;
        if json.is_object() {
            let mut entries = json.entries();
            entries.sort_by_cached_key(|&(key, _)| array_index(key).unwrap_or(u32::MAX) as usize);
            return self.list(*b"{}", entries);
        } else if json.is_array() {
            return self.list(*b"[]", json.items().into_iter().map(|item| (Json::ABSENT, item)));
        } else if let Some(text) = json.text() {
            text.encode(&mut self.text);
        } else if let Some(number) = json.number() {
            number.encode(&mut self.text);
        } else {
            json.encode(&mut self.text);
        }
        Some(())
    }

    fn list<'a>(&mut self, [open, close]: [u8; 2], all: impl IntoIterator<Item = (Json<'a>, Json<'a>)>) -> Option<()> {
        self.text.push(open);
        for (index, (key, value)) in all.into_iter().enumerate() {
            self.text.extend((index > 0).then_some(b','));
            if let Some(key) = key.text() {
                key.encode(&mut self.text);
                self.text.push(b':');
            }
            self.value(value)?;
        }
        self.text.push(close);
        Some(())
    }
}

/// JavaScript puts these keys first, in ascending order. `u32::MAX` is not one of them, and so sorts with the rest.
fn array_index(key: Json<'_>) -> Option<u32> {
    let key = key.str()?;
    key.parse().ok().filter(|index: &u32| index.to_string() == key)
}
