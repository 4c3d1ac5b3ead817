//! The diff of an edit, made from its arguments alone. They give no line numbers, so a hunk starts with a bare `@@`.

use crate::json::Json;

/// How many unchanged lines are kept on each side of a change.
const CONTEXT_LINES: usize = 3;

/// The lines that name a file in the patches that OpenAI's models write.
const FILE_MARKS: [&str; 3] = ["*** Update File: ", "*** Add File: ", "*** Delete File: "];

/// The file that a call's `input` names.
pub fn path(input: Json<'_>) -> Option<String> {
    let names = input.pick(["file_path", "filePath", "path", "absolute_path", "notebook_path", "dir_path"]);
    names.into_iter().filter_map(Json::str).find(|path| !path.is_empty()).map(String::from)
}

/// `None` unless the call replaces text, writes a file or applies a patch.
pub fn of_call(tool: &str, input: Json<'_>) -> Option<String> {
    let [command, patch, patch_input, edits, content, file_text] =
        input.pick(["command", "patch", "input", "edits", "content", "file_text"]);
    let mut texts = [input, patch, patch_input].into_iter().chain(command.items()).filter_map(Json::str);
    if let Some(patch) = texts.find(|text| is_patch(text)) {
        return Some(of_patch(&patch));
    }
    let path = path(input)?;
    let written = file_text.or(if tool.to_lowercase().contains("write") { content } else { Json::ABSENT });
    let hunks = match written.str() {
        Some(text) => hunk("", &text),
        None => [input].into_iter().chain(edits.items()).filter_map(replacement).collect(),
    };
    (!hunks.is_empty()).then(|| format!("--- {path}\n+++ {path}\n{hunks}"))
}

/// The files that `text` changes, if it is a patch.
pub fn files_of_patch(text: &str) -> Vec<&str> {
    if is_patch(text) { text.lines().filter_map(named_file).collect() } else { Vec::new() }
}

/// A patch may stand alone, or be the input of the command `apply_patch`.
fn is_patch(text: &str) -> bool {
    ["*** Begin Patch", "apply_patch "].iter().any(|start| text.trim_start().starts_with(start))
        && text.contains("*** Begin Patch")
}

fn named_file(line: &str) -> Option<&str> {
    FILE_MARKS.iter().find_map(|mark| line.strip_prefix(mark))
}

fn of_patch(patch: &str) -> String {
    let mut diff = String::new();
    for line in patch.lines() {
        if let Some(file) = named_file(line) {
            let before = if line.starts_with("*** Add") { "/dev/null" } else { file };
            let after = if line.starts_with("*** Delete") { "/dev/null" } else { file };
            diff += &format!("--- {before}\n+++ {after}\n");
        } else if !diff.is_empty() && line.starts_with(['@', '+', '-', ' ']) {
            diff.extend([line, "\n"]);
        }
    }
    diff
}

fn replacement(edit: Json<'_>) -> Option<String> {
    let first_string = |keys: [&str; 4]| edit.pick(keys).into_iter().find_map(Json::str);
    let old = first_string(["old_string", "oldString", "oldText", "old_str"])?;
    let new = first_string(["new_string", "newString", "newText", "new_str"])?;
    Some(hunk(&old, &new))
}

/// All that lies between the lines that both texts start with, and those that both end with, counts as changed.
fn hunk(old: &str, new: &str) -> String {
    let (old, new): (Vec<&str>, Vec<&str>) = (old.lines().collect(), new.lines().collect());
    if old == new {
        return String::new();
    }
    let head = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(old, new)| old == new).count();
    let (old_end, new_end) = (old.len() - tail, new.len() - tail);
    let mut hunk = String::from("@@\n");
    for (sign, lines) in [
        (" ", &old[head.saturating_sub(CONTEXT_LINES)..head]),
        ("-", &old[head..old_end]),
        ("+", &new[head..new_end]),
        (" ", &old[old_end..old_end + tail.min(CONTEXT_LINES)]),
    ] {
        hunk.extend(lines.iter().flat_map(|line| [sign, line, "\n"]));
    }
    hunk
}
