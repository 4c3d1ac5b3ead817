//! What is shown of a call and of injected context: the little that a transcript has room for, or all of it.
//!
//! The terminal's page and the Markdown document both choose by these rules, each with its own [`Room`].

use std::collections::BTreeMap;

use anstream::adapter::strip_str;
use serde_json::value::RawValue;

use super::block::{Tool, ToolResult};
use crate::terminal::count;

/// In characters. A line of a result can be megabytes long.
const LONGEST_LINE: usize = 240;
/// In words: how much names one of several pieces of context, and one that is alone.
const SHORT_NAME: usize = 4;
const LONG_NAME: usize = 40;
/// No row has room to name more pieces than this.
const MOST_NAMES: usize = 12;

/// How many lines are shown of each kind of result.
pub struct Room {
    pub output: usize,
    pub failure: usize,
    pub diff: usize,
}

/// Some lines of a call or of its result.
#[derive(Default)]
pub struct Excerpt {
    /// What they are, where a call has several excerpts and that is not plain.
    pub label: Option<&'static str>,
    pub lines: Vec<String>,
    /// How many lines are left out before them, and after them.
    pub earlier: usize,
    pub more: usize,
    pub is_diff: bool,
}

/// The start of an edit's diff, the end of a failure's output, where the error is, or else the start of the output.
pub fn of_result(result: &ToolResult, room: &Room) -> Excerpt {
    // How many lines to leave out. Never just one, since the "1 more line" row would take as much room.
    let beyond = |lines: usize, room: usize| Some(lines.saturating_sub(room)).filter(|&more| more > 1).unwrap_or(0);
    if let Some(diff) = result.diff.as_deref().filter(|diff| result.ok && !diff.trim().is_empty()) {
        let lines = if room.diff == usize::MAX { diff.lines().collect() } else { without_heading(diff) };
        let more = beyond(lines.len(), room.diff);
        let lines = lines[..lines.len() - more].iter().map(|line| without_colours(line)).collect();
        return Excerpt { lines, more, is_diff: true, ..Excerpt::default() };
    }
    let output = result.output.as_ref().unwrap_or(&result.content);
    let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
    let (earlier, more) =
        if result.ok { (0, beyond(lines.len(), room.output)) } else { (beyond(lines.len(), room.failure), 0) };
    let lines = lines[earlier..lines.len() - more].iter().map(|line| shortened(line)).collect();
    Excerpt { lines, earlier, more, ..Excerpt::default() }
}

/// A diff of one file is shown from its first hunk's lines, since the headline names the file.
fn without_heading(diff: &str) -> Vec<&str> {
    let lines: Vec<_> = diff.lines().collect();
    let files = lines.windows(2).filter(|pair| pair[0].starts_with("--- ") && pair[1].starts_with("+++ ")).count();
    let is_heading = |line: &&str| ["--- ", "+++ ", "@@", "Index: ", "==="].iter().any(|start| line.starts_with(start));
    if files > 1 { lines } else { lines.into_iter().skip_while(is_heading).collect() }
}

/// What a terminal would have left of `line`, without its middle if it is long.
fn shortened(line: &str) -> String {
    // A progress bar redraws itself after each CR, so keep the last. Colour codes are stripped: escaped, they would
    // bury the words.
    let line = strip_str(line.trim_end().rsplit('\r').next().unwrap_or_default()).to_string();
    if line.chars().nth(LONGEST_LINE).is_none() {
        return line;
    }
    let head = line.char_indices().nth(LONGEST_LINE / 2).map_or(0, |(at, _)| at);
    let tail = line.char_indices().nth_back(LONGEST_LINE / 2 - 2).map_or(0, |(at, _)| at);
    format!("{}…{}", &line[..head], &line[tail..])
}

/// Strips only colour codes. Any other escape sequence may hold words, as a title does, and is escaped when written.
fn without_colours(line: &str) -> String {
    let mut pieces = line.split("\x1b[");
    let mut plain = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m') {
            Some(rest) => plain += rest,
            None => plain.extend(["\x1b[", piece]),
        }
    }
    plain
}

fn whole(label: &'static str, text: &str) -> Excerpt {
    Excerpt { label: Some(label), lines: text.lines().map(without_colours).collect(), ..Excerpt::default() }
}

/// All the arguments of `tool`, in their order, but for one that its headline has whole.
pub fn whole_input(tool: &Tool<'_>) -> Excerpt {
    let text = |value: &RawValue| serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().to_owned());
    let is_new = |text: &String| tool.headline.as_ref() != Some(text);
    let Ok(members) = serde_json::from_str::<BTreeMap<String, &RawValue>>(tool.args.get()) else {
        return whole("Input", &Some(text(tool.args)).filter(is_new).unwrap_or_default());
    };
    let mut members: Vec<_> = members.into_iter().collect();
    // The values are spans of the arguments' text, so their addresses are in the order that the model wrote them in.
    members.sort_by_key(|(_, value)| value.get().as_ptr());
    let mut input = String::new();
    for (name, value) in members.into_iter().map(|(name, value)| (name, text(value))).filter(|it| is_new(&it.1)) {
        let lead = if value.contains('\n') { "\n  " } else { " " };
        input += &format!("{name}:{lead}{}\n", value.replace('\n', "\n  "));
    }
    whole("Input", &input)
}

/// The whole diff and output of `result`, and what the model was sent, unless one of the two texts holds the other.
pub fn whole_result(result: &ToolResult) -> Vec<Excerpt> {
    let diff = result.diff.as_deref().map(|diff| Excerpt { is_diff: true, ..whole("Diff", diff) });
    let texts = match result.output.as_deref().filter(|output| !result.content.contains(output.trim_end())) {
        None => vec![whole("Output", &result.content)],
        Some(output) if output.contains(result.content.trim_end()) => vec![whole("Output", output)],
        Some(output) => vec![whole("Output", output), whole("Sent to the model", &result.content)],
    };
    diff.into_iter().chain(texts).collect()
}

/// Pieces of context that came in a row, for the one line that stands for them.
#[derive(Default)]
pub struct Folded {
    /// The first words of the first few.
    starts: Vec<Vec<String>>,
    pieces: u64,
    lines: u64,
}

impl Folded {
    pub fn add(&mut self, text: &str) {
        if self.starts.len() < MOST_NAMES {
            self.starts.push(subject(text).split_whitespace().take(LONG_NAME).map(String::from).collect());
        }
        self.pieces += 1;
        self.lines += text.trim().lines().count() as u64;
    }

    pub fn what(&self) -> String {
        let most = if self.pieces > 1 { SHORT_NAME } else { LONG_NAME };
        let name = |words: &Vec<String>| match words.split_at(most.min(words.len())) {
            (all, []) => all.join(" "),
            (first, _) => first.join(" ") + "…",
        };
        self.starts.iter().map(name).collect::<Vec<_>>().join("; ")
    }

    pub fn how_much(&self) -> String {
        match self.pieces {
            1 => count(self.lines, "line"),
            pieces => format!("{pieces} pieces, {}", count(self.lines, "line")),
        }
    }
}

/// The words that name a piece of context. Agents wrap it in a tag: for `<system-reminder>` and prose, that is the
/// prose; for nested tags, as in `<environment_context><cwd>`, it is the outer tag's name.
fn subject(text: &str) -> &str {
    let text = text.trim_start();
    match text.strip_prefix('<').and_then(|rest| rest.split_once('>')) {
        Some((tag, inside)) if inside.trim_start().starts_with('<') || inside.trim().is_empty() => tag,
        Some((_, inside)) => inside.split("</").next().unwrap_or(inside),
        None => text,
    }
    .trim_start_matches(['#', ' ', '\n'])
}
