//! A tool call as a person wants to read it: what it does in one line, what came out, and what it changed.
//!
//! Each agent names its tools and their arguments differently, so this goes by the members that are common, such as
//! `command` and `pattern`, and falls back on the first string.

use std::borrow::Cow;

use super::diff;
use super::message::{Call, Part, text_in, text_json_in};
use crate::json::{Json, JsonCow, Text, clip, collapse_whitespace, is_blank};

/// In code points.
const LONGEST_HEADLINE: usize = 200;

/// What a log records of a result besides its message. It is for display, and no model is sent it.
#[derive(Clone, Copy, Default)]
pub struct ResultNotes<'a> {
    /// What the tool printed, where the model was sent that inside some wrapping. A string, or absent.
    pub output: Json<'a>,
    /// The offset, in the raw bytes between the quotes of `output`, at which the wrapping ends and the tool's own
    /// output starts. It never falls inside an escape.
    pub output_start: usize,
    /// The changes to files, as a unified diff. A string, or absent.
    pub diff: Json<'a>,
    pub progress: Progress,
}

/// What became of a call's work, where its result does not show that. A host may answer the model while a command runs
/// on, or without an error flag for one that failed.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Progress {
    /// It is over, and the result's own flag says how it went.
    #[default]
    Ended,
    Running,
    Failed,
}

impl Progress {
    /// Its word in a result's `meta`.
    pub fn word(self) -> Option<&'static str> {
        match self {
            Self::Ended => None,
            Self::Running => Some("running"),
            Self::Failed => Some("failed"),
        }
    }

    pub fn named(word: Json<'_>) -> Self {
        [Self::Running, Self::Failed]
            .into_iter()
            .find(|it| it.word().is_some_and(|its| word.is(its)))
            .unwrap_or_default()
    }
}

/// How a call ended.
#[derive(Clone, Copy)]
pub struct Outcome<'a> {
    pub call: Call<'a>,
    pub ok: bool,
    /// What the model was sent.
    pub parts: &'a [Part<'a>],
    pub notes: ResultNotes<'a>,
}

impl<'a> ResultNotes<'a> {
    /// `output` from `output_start` on, as a JSON string.
    pub fn printed(&self) -> JsonCow<'a> {
        match self.output.unquoted().filter(|_| self.output_start > 0) {
            Some(written) => JsonCow::trusted(["\"", &written[self.output_start..], "\""].concat().into()),
            None => self.output.into(),
        }
    }
}

impl<'a> Outcome<'a> {
    /// Whether the work goes on although the model has a result.
    pub fn is_running(&self) -> bool {
        self.notes.progress == Progress::Running
    }

    /// The text that the model was sent.
    pub fn content(&self) -> JsonCow<'a> {
        text_json_in(self.parts)
    }

    /// What the tool printed.
    pub fn output(&self) -> JsonCow<'a> {
        let content = self.content();
        self.output_besides(content.json()).unwrap_or(content)
    }

    /// The same, unless it is just the [`content`](Self::content).
    pub fn output_besides(&self, content: Json<'_>) -> Option<JsonCow<'a>> {
        let output = match self.notes.output.is_string() {
            true => self.notes.printed().into_canonical(),
            false if content.raw().starts_with("\"{") => JsonCow::of(wrapped_output(&text_in(self.parts))?),
            false => return None,
        };
        (output.json() != content).then_some(output)
    }

    /// What an edit changed: the log's own diff, or else one made from the arguments of a call that succeeded.
    pub fn diff(&self) -> Option<Cow<'a, str>> {
        let made = || diff::of_call(&self.call.name.str()?, self.call.input().json()).map(Cow::Owned);
        self.notes.diff.str().filter(|diff| !diff.is_empty()).or_else(|| self.ok.then(made)?)
    }
}

/// Early versions of Codex send the model `{output, metadata}` as text.
fn wrapped_output(content: &Text<'_>) -> Option<Text<'static>> {
    let text = content.lossy();
    let [output, metadata] = Json::parse(&text).ok()?.pick(["output", "metadata"]);
    output.text().filter(|_| metadata.is_object()).map(Text::into_owned)
}

/// What `call` does, on one line. `title` is the host's own wording, if it gave one.
pub fn headline(call: Call<'_>, title: Json<'_>) -> Option<String> {
    let input = call.input();
    let input = input.json();
    let title = words(title).map(|title| title.lines().collect::<Vec<_>>().join("; "));
    // An input that is one string may be a script, which its title sums up.
    let (first, second) = if input.is_string() { (title, subject(input)) } else { (subject(input), title) };
    let pieces = first.or(second).or_else(|| first_words(input))?;
    let line: String = collapse_whitespace(&pieces).take(LONGEST_HEADLINE + 1).collect();
    Some(clip(&line, LONGEST_HEADLINE).into_owned())
}

/// The command, the file or whatever else `input` is plainly about.
fn subject(input: Json<'_>) -> Option<String> {
    if let Some(text) = words(input) {
        return Some(patched_files(&text).unwrap_or(text));
    }
    let named = |keys: [&str; 5]| input.pick(keys).into_iter().find_map(words);
    let [command, cmd, pattern, paths, todos, patch, patch_text, patch_input] =
        input.pick(["command", "cmd", "pattern", "paths", "todos", "patch", "patchText", "input"]);
    let path = diff::path(input).or_else(|| words(paths));
    let command = command_line(command.or(cmd)).map(|line| patched_files(&line).unwrap_or(line));
    match (command, words(pattern), path) {
        // An editor with a `command` such as "view".
        (Some(verb), _, Some(path)) if !verb.contains(' ') => Some(format!("{verb} {path}")),
        (Some(command), ..) => Some(command),
        (None, Some(pattern), Some(path)) => Some(format!("{pattern} in {path}")),
        (None, pattern, path) => pattern
            .or(path)
            .or_else(|| patched_files(&patch.or(patch_text).or(patch_input).str()?))
            .or_else(|| progress_of(todos))
            .or_else(|| named(["url", "query", "description", "prompt", "question"])),
    }
}

/// A command that is a string or a list of words. `bash -lc LINE` is shown as its line.
fn command_line(command: Json<'_>) -> Option<String> {
    let list: Vec<String> = command.items().into_iter().filter_map(words).collect();
    match list.as_slice() {
        [] => words(command),
        [shell, flag, line] if shell.ends_with("sh") && ["-c", "-lc"].contains(&flag.as_str()) => Some(line.clone()),
        _ => Some(list.join(" ")),
    }
}

/// How far a list of things to do has come, and which of them is in hand.
fn progress_of(todos: Json<'_>) -> Option<String> {
    let todos = todos.items();
    let with_status = |status: &'static str| todos.iter().filter(move |todo| todo.get("status").is(status));
    let in_hand = with_status("in_progress").chain(with_status("pending")).find_map(|todo| words(todo.get("content")));
    let in_hand = in_hand.map(|content| format!(": {content}")).unwrap_or_default();
    (!todos.is_empty()).then(|| format!("{} of {} done{in_hand}", with_status("completed").count(), todos.len()))
}

fn patched_files(patch: &str) -> Option<String> {
    let files = diff::files_of_patch(patch);
    (!files.is_empty()).then(|| files.join(", "))
}

/// For a tool that no rule knows: its first string, or else its arguments as they are.
fn first_words(input: Json<'_>) -> Option<String> {
    let members = input.members();
    let has_arguments = !members.is_empty() || !input.items().is_empty();
    members.into_iter().find_map(|(_, value)| words(value)).or_else(|| has_arguments.then(|| input.raw().to_owned()))
}

/// A string that is not blank.
fn words(json: Json<'_>) -> Option<String> {
    json.str().filter(|text| !is_blank(text)).map(Cow::into_owned)
}
