//! What the commands and patches of a call really did.
//!
//! An output has no error flag, and that of a script says "completed" even when a command in it failed. The truth is
//! in `event_msg` lines that come before the output. Those of a script's commands do not name the script's call, so
//! they are matched to it by the command's text.

use std::collections::{HashMap, VecDeque};

use serde_json::Deserializer;

use super::line::{SCRIPT, WorkEnd};
use crate::builder::Builder;
use crate::json::{Json, Row};
use crate::log::{Draft, IdMap, Outcome, Parts, Span};
use crate::model::{Call, PartOf, file_diff, hunks};

const PATCH: &str = "apply_patch";
const PATCH_HEADINGS: [&str; 3] = ["*** Add File: ", "*** Update File: ", "*** Delete File: "];

#[derive(Default)]
pub struct Commands {
    /// What has been heard of each open call, by its id.
    heard: IdMap<Heard>,
    /// The ids of the scripts that are to do each thing, oldest first.
    expected: HashMap<Work, VecDeque<Span>>,
}

#[derive(Default)]
struct Heard {
    failed: bool,
    /// What each command printed.
    outputs: Vec<Span>,
    diff: Option<String>,
}

#[derive(PartialEq, Eq, Hash)]
enum Work {
    Command(String),
    /// Commands that the script works out as it runs.
    AnyCommand,
    Patch,
}

impl Commands {
    /// Notes a new call, and returns its title if it is a script or a patch.
    pub fn start(&mut self, log: &mut Draft<'_>, call: Call<'_>) -> Span {
        let is_script = call.name.is(SCRIPT);
        if !is_script && !call.name.is(PATCH) {
            return Span::default();
        }
        let (id, input) = (log.call_id(call.id), call.arguments_text());
        let (commands, files) = (if is_script { commands_in(&input) } else { Vec::new() }, files_in(&input));
        if is_script {
            let unnamed = (input.matches("exec_command").count() > commands.len()).then_some(Work::AnyCommand);
            let patches = input.matches(PATCH).map(|_| Work::Patch);
            for work in commands.iter().cloned().map(Work::Command).chain(unnamed).chain(patches) {
                self.expected.entry(work).or_default().push_back(id);
            }
        }
        let lines: Vec<_> = commands.iter().map(String::as_str).chain(files).collect();
        log.derive((!lines.is_empty()).then(|| lines.join("\n")))
    }

    pub fn hear(&mut self, builder: &mut Builder<'_, '_>, end: &WorkEnd<'_>) {
        if !end.command.exists() && !end.changes.is_object() {
            return;
        }
        let work = match end.command.items().pop().unwrap_or(end.command).str() {
            Some(command) => Work::Command(command.into()),
            None if end.changes.is_object() => Work::Patch,
            None => return,
        };
        let named = Some(builder.log.name(end.call_id.or(end.id))).filter(|&id| builder.is_open(id));
        let Some(id) = named.or_else(|| self.script_of(builder, &work)) else { return };
        let mut heard = self.heard.remove(builder.log.texts(), id).unwrap_or_default();
        let failed = end.code.int().is_some_and(|code| code != 0)
            || end.success.bool() == Some(false)
            || end.status.is("failed")
            || end.status.is("declined");
        heard.failed |= failed;
        let output = end.output.or(end.stdout);
        if output.has_text() || (output.is_string() && end.code.int().is_some()) {
            heard.outputs.push(builder.log.span(output));
        }
        for (path, change) in end.changes.entries().into_iter().filter(|_| !failed) {
            heard.diff.get_or_insert_default().push_str(&diff(&path.str().unwrap_or_default(), change));
        }
        self.heard.insert(builder.log.texts(), id, heard);
    }

    /// The outcome of a call whose output is `parts`.
    pub fn finish(&mut self, log: &mut Draft<'_>, call_id: Span, parts: Parts) -> Outcome {
        let Heard { failed, outputs, diff } = self.heard.remove(log.texts(), call_id).unwrap_or_default();
        let seen = log
            .resolver()
            .stored(parts)
            .first()
            .and_then(|it| if let PartOf::Text(text) = it { Some(*text) } else { None });
        let (says_failed, printed) = seen.map_or((false, None), |seen| unwrap(log, seen));
        let (output, output_start) = match outputs[..] {
            // A script that threw has its error only in what the model saw.
            _ if outputs.is_empty() || (says_failed && !failed) => {
                printed.filter(|_| parts.len() == 1).unwrap_or_default()
            }
            [only] => (only, 0),
            _ => (log.derive(outputs.iter().filter_map(|&output| log.json(output).str()).collect::<String>()), 0),
        };
        Outcome {
            call_id,
            parts,
            failed: failed || says_failed,
            output,
            output_start,
            diff: log.derive(diff),
            ..Outcome::default()
        }
    }

    /// The oldest open script that was to do `work`.
    fn script_of(&mut self, builder: &Builder<'_, '_>, work: &Work) -> Option<Span> {
        let is_open = |id: &Span| builder.is_open(*id);
        let named = self.expected.get_mut(work).and_then(|ids| std::iter::from_fn(|| ids.pop_front()).find(is_open));
        if named.is_some() || *work == Work::Patch {
            return named;
        }
        let ids = self.expected.get_mut(&Work::AnyCommand)?;
        while ids.pop_front_if(|id| !is_open(id)).is_some() {}
        ids.front().copied()
    }
}

/// The values of `cmd` that a script spells out as a string in double quotes.
pub fn commands_in(script: &str) -> Vec<String> {
    let (mut commands, mut rest) = (Vec::new(), script);
    while let Some((_, after)) = rest.split_once("cmd") {
        rest = after;
        let value = after.strip_prefix('"').unwrap_or(after).trim_start().strip_prefix(':').unwrap_or_default();
        if value.trim_start().starts_with('"') {
            let mut strings = Deserializer::from_str(value).into_iter::<String>();
            if let Some(Ok(command)) = strings.next() {
                commands.push(command);
                rest = &value[strings.byte_offset()..];
            }
        }
    }
    commands
}

/// The files that a patch names, whether it stands alone or in a string of a script.
fn files_in(text: &str) -> Vec<&str> {
    let is_escaped = text.contains("Begin Patch\\n");
    let lines = text.split(if is_escaped { "\\n" } else { "\n" });
    lines.filter_map(|line| PATCH_HEADINGS.iter().find_map(|heading| line.strip_prefix(heading))).collect()
}

fn diff(path: &str, change: Json<'_>) -> String {
    let [kind, changes, content, moved] = change.pick(["type", "unified_diff", "content", "move_path"]);
    let [changes, content] = [changes, content].map(|text| text.str().unwrap_or_default());
    match &*kind.str().unwrap_or_default() {
        "add" => file_diff("/dev/null", path, &hunks("", &content, 0)),
        "delete" => file_diff(path, "/dev/null", &hunks(&content, "", 0)),
        _ => file_diff(path, moved.str().as_deref().unwrap_or(path), &changes),
    }
}

/// Whether Codex's wrapping of an output tells of a failure, and the string inside it with the offset of its start. Early releases wrap it in JSON, and
/// later ones put a few lines before it.
fn unwrap(log: &mut Draft<'_>, output: Span) -> (bool, Option<(Span, u32)>) {
    const LEADS: [&str; 4] = ["Chunk ID: ", "Exit code: ", "Wall time", "Script "];
    const DIVIDER: &str = r"\nOutput:\n";
    // Codex escapes only what it must, so the wrapping is found without decoding the output, which is most of a log.
    let written = log.json(output).unquoted().unwrap_or_default();
    if written.starts_with('{') {
        let text = log.json(output).str().unwrap_or_default().into_owned();
        let [output, metadata] = Row::parse(&text, &["output", "metadata"]).map(|row| row.fields).unwrap_or_default();
        let code = metadata.get("exit_code").int();
        return (
            code.is_some_and(|code| code != 0),
            (code.is_some() && output.is_string()).then(|| (log.span(output), 0)),
        );
    }
    let is_wrapped = LEADS.iter().any(|lead| written.starts_with(lead));
    let head = is_wrapped.then(|| written.split_once(DIVIDER)).flatten().map(|(head, _)| head);
    let Some(head) = head.filter(|head| !head.ends_with('\\')) else {
        return (written == "aborted" || written.starts_with("aborted by user"), None);
    };
    let code =
        |line: &str| line.strip_prefix("Exit code: ").or(line.strip_prefix("Process exited with code "))?.parse().ok();
    (
        head.starts_with("Script failed") || head.split(r"\n").filter_map(code).any(|code: i64| code != 0),
        Some((output, (head.len() + DIVIDER.len()) as u32)),
    )
}
