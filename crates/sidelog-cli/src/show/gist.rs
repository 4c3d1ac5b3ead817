//! The little of a tool's result that a transcript has room for.

use anstream::adapter::strip_str;

use super::block::ToolResult;

const OUTPUT_LINES: usize = 4;
const DIFF_LINES: usize = 12;

pub struct Gist {
    pub lines: Vec<String>,
    /// How many lines are left out.
    pub more: usize,
    pub is_diff: bool,
}

/// The start of an edit's diff, or else the first lines of the output that are not blank.
pub fn of_result(result: &ToolResult) -> Gist {
    let diff = result.diff.as_deref().filter(|_| result.ok).map(diff_lines).filter(|lines| !lines.is_empty());
    let (is_diff, room) = (diff.is_some(), if diff.is_some() { DIFF_LINES } else { OUTPUT_LINES });
    let output = result.output.as_ref().unwrap_or(&result.content);
    let lines = diff.unwrap_or_else(|| output.lines().filter(|line| !line.trim().is_empty()).collect());
    // A row that stands for one line might as well be that line.
    let (shown, more) = lines.split_at(if lines.len() > room + 1 { room } else { lines.len() });
    // Programs colour their output, and spelling that out would bury the words.
    let lines = shown.iter().map(|line| strip_str(line.trim_end()).to_string()).collect();
    Gist { lines, more: more.len(), is_diff }
}

/// A diff of one file is shown from its first hunk's lines, since the headline names the file.
fn diff_lines(diff: &str) -> Vec<&str> {
    let lines: Vec<_> = diff.lines().collect();
    let files = lines.windows(2).filter(|pair| pair[0].starts_with("--- ") && pair[1].starts_with("+++ ")).count();
    let is_heading = |line: &&str| ["--- ", "+++ ", "@@", "Index: ", "==="].iter().any(|start| line.starts_with(start));
    if files > 1 { lines } else { lines.into_iter().skip_while(is_heading).collect() }
}
