//! Unified diffs of what a tool changed, for the hosts that log none.
//!
//! They are made from the call's arguments alone, and no file is read. Agents name those arguments differently, so each
//! is looked up under several names.

use imara_diff::{Algorithm, Diff, InternedInput};

use crate::json::Json;

/// How many unchanged lines are kept on each side of a change.
const CONTEXT_LINES: u32 = 3;

/// The lines that name a file in the patches that OpenAI's models write.
const FILE_MARKS: [&str; 3] = ["*** Update File: ", "*** Add File: ", "*** Delete File: "];

/// The file that a call's `input` names.
pub fn path(input: Json<'_>) -> Option<String> {
    let names = input.pick(["file_path", "filePath", "path", "absolute_path", "notebook_path", "dir_path"]);
    names.into_iter().filter_map(Json::str).find(|path| !path.is_empty()).map(String::from)
}

/// The diff that a call of `tool` makes. `None` unless the call replaces text, writes a file or applies a patch.
pub fn of_call(tool: &str, input: Json<'_>) -> Option<String> {
    let [command, patch, patch_text, patch_input, edits, content, file_text] =
        input.pick(["command", "patch", "patchText", "input", "edits", "content", "file_text"]);
    let mut texts = [input, patch, patch_text, patch_input].into_iter().chain(command.items()).filter_map(Json::str);
    if let Some(patch) = texts.find(|text| is_patch(text)) {
        return Some(of_patch(&patch));
    }
    let path = path(input)?;
    let written = file_text.or(if tool.to_lowercase().contains("write") { content } else { Json::ABSENT });
    let hunks = match written.str() {
        Some(text) => unnumbered_hunks("", &text),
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
    Some(unnumbered_hunks(&old, &new))
}

/// A call's arguments do not say where in the file its text is, so each of these hunks starts with a bare `@@`.
fn unnumbered_hunks(old: &str, new: &str) -> String {
    hunks(old, new, CONTEXT_LINES)
        .lines()
        .flat_map(|line| [if line.starts_with("@@") { "@@" } else { line }, "\n"])
        .collect()
}

/// The hunks that make `new` of `old`, with `context` unchanged lines on each side. A difference only in line endings
/// is ignored.
pub fn hunks(old: &str, new: &str, context: u32) -> String {
    let mut input = InternedInput::default();
    input.update_before(old.lines());
    input.update_after(new.lines());
    // This settles for a longer diff where the shortest would take long to find, so no input makes it hang.
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);

    let (changes, mut text) = (diff.hunks().collect::<Vec<_>>(), String::new());
    for near in changes.chunk_by(|change, next| next.before.start - change.before.end <= 2 * context) {
        let (first, last) = (&near[0], &near[near.len() - 1]);
        let (head, tail) = (context.min(first.before.start), context.min(input.before.len() as u32 - last.before.end));
        let [old, new] = [first.before.start..last.before.end, first.after.start..last.after.end].map(|lines| {
            let (start, len) = (lines.start - head, lines.end - lines.start + head + tail);
            format!("{},{len}", start + u32::from(len > 0))
        });
        text += &format!("@@ -{old} +{new} @@\n");
        let mut write = |sign, lines: std::ops::Range<u32>| {
            let side = if sign == "+" { &input.after } else { &input.before };
            text.extend(lines.flat_map(|line| [sign, input.interner[side[line as usize]], "\n"]));
        };
        let mut unchanged = first.before.start - head;
        for change in near {
            write(" ", unchanged..change.before.start);
            write("-", change.before.clone());
            write("+", change.after.clone());
            unchanged = change.before.end;
        }
        write(" ", unchanged..unchanged + tail);
    }
    text
}

/// One file's part of a unified diff.
pub fn file_diff(old_path: &str, new_path: &str, hunks: &str) -> String {
    format!("--- {old_path}\n+++ {new_path}\n{}\n", hunks.trim_end_matches('\n'))
}
