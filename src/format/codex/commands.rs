//! What the commands and patches of a call really did.
//!
//! An output has no error flag, and that of a script says "completed" even when a command in it failed. The truth is
//! in `event_msg` lines that come before the output. Those of a script's commands do not name the script's call, so
//! they are matched to it by the command's text.

use std::collections::{HashMap, VecDeque};

use serde_json::Deserializer;

use crate::format::writer::{Block, Call, Outcome, file_diff, replacing_hunk};
use crate::json::{Indexed, Json, Row, SharedJson};

/// The tool whose input is JavaScript that calls the others.
pub const SCRIPT: &str = "exec";
const PATCH: &str = "apply_patch";
const PATCH_HEADINGS: [&str; 3] = ["*** Add File: ", "*** Update File: ", "*** Delete File: "];

#[derive(Default)]
pub struct Commands {
    /// What has been heard of each open call, by its id.
    heard: HashMap<String, Heard>,
    /// The ids of the scripts that are to do each thing, oldest first.
    expected: HashMap<Work, VecDeque<String>>,
}

#[derive(Default)]
struct Heard {
    failed: bool,
    /// What each command printed.
    outputs: Vec<SharedJson>,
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
    /// Notes a new call, and gives it a title if it is a script or a patch.
    pub fn start(&mut self, call: &mut Call) {
        self.heard.insert(call.id.clone(), Heard::default());
        if call.name != SCRIPT && call.name != PATCH {
            return;
        }
        let input = call.arguments.str().unwrap_or_default();
        let (commands, files) = (if call.name == SCRIPT { commands_in(&input) } else { Vec::new() }, files_in(&input));
        if call.name == SCRIPT {
            let unnamed = (input.matches("exec_command").count() > commands.len()).then_some(Work::AnyCommand);
            let patches = input.matches(PATCH).map(|_| Work::Patch);
            for work in commands.iter().cloned().map(Work::Command).chain(unnamed).chain(patches) {
                self.expected.entry(work).or_default().push_back(call.id.clone());
            }
        }
        let lines: Vec<_> = commands.iter().map(String::as_str).chain(files).collect();
        call.title = (!lines.is_empty()).then(|| lines.join("\n"));
    }

    /// Takes in the end of a command or a patch: an `item_completed`'s item, or the event that earlier releases wrote.
    pub fn hear(&mut self, end: Indexed<'_>) {
        let [id, call_id, command, code, status, success, output, stdout, changes] = end.pick([
            "id",
            "call_id",
            "command",
            "exit_code",
            "status",
            "success",
            "aggregated_output",
            "stdout",
            "changes",
        ]);
        let work = match command.items().pop().unwrap_or(command).str() {
            Some(command) => Work::Command(command.into()),
            None if changes.is_object() => Work::Patch,
            None => return,
        };
        let named = call_id.or(id).str().filter(|id| self.heard.contains_key(&**id)).map(String::from);
        let Some(heard) = named.or_else(|| self.script_of(&work)).and_then(|id| self.heard.get_mut(&id)) else {
            return;
        };
        let failed = code.int().is_some_and(|code| code != 0)
            || success.bool() == Some(false)
            || status.is("failed")
            || status.is("declined");
        heard.failed |= failed;
        let output = output.or(stdout);
        if output.unquoted().is_some_and(|output| !output.is_empty() || code.int().is_some()) {
            heard.outputs.push(output.into());
        }
        for (path, change) in changes.entries().into_iter().filter(|_| !failed) {
            heard.diff.get_or_insert_default().push_str(&diff(&path.str().unwrap_or_default(), change));
        }
    }

    /// The outcome of a call whose output is `blocks`.
    pub fn finish(&mut self, call_id: String, blocks: Vec<Block>) -> Outcome {
        let Heard { failed, mut outputs, diff } = self.heard.remove(&call_id).unwrap_or_default();
        let output = match outputs.len() {
            0 | 1 => outputs.pop(),
            _ => Some(outputs.iter().filter_map(SharedJson::str).collect::<String>().into()),
        };
        let (says_failed, printed) =
            if let Some(Block::Text(text)) = blocks.first() { unwrap(text) } else { (false, None) };
        // A script that threw has its error only in what the model saw.
        let output = output.filter(|_| failed || !says_failed).or(printed.filter(|_| blocks.len() == 1));
        Outcome { call_id, blocks, failed: failed || says_failed, output, diff: diff.map(Into::into) }
    }

    /// The oldest open script that was to do `work`.
    fn script_of(&mut self, work: &Work) -> Option<String> {
        let is_open = |id: &String| self.heard.contains_key(id);
        let named = self.expected.get_mut(work).and_then(|ids| std::iter::from_fn(|| ids.pop_front()).find(is_open));
        if named.is_some() || *work == Work::Patch {
            return named;
        }
        let ids = self.expected.get_mut(&Work::AnyCommand)?;
        while ids.pop_front_if(|id| !is_open(id)).is_some() {}
        ids.front().cloned()
    }
}

/// The values of `cmd` that a script spells out as a string in double quotes.
fn commands_in(script: &str) -> Vec<String> {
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
    let [kind, hunks, content, moved] = change.pick(["type", "unified_diff", "content", "move_path"]);
    let [hunks, content] = [hunks, content].map(|text| text.str().unwrap_or_default());
    match &*kind.str().unwrap_or_default() {
        "add" => file_diff("/dev/null", path, &replacing_hunk("", &content)),
        "delete" => file_diff(path, "/dev/null", &replacing_hunk(&content, "")),
        _ => file_diff(path, moved.str().as_deref().unwrap_or(path), &hunks),
    }
}

/// Whether Codex's wrapping of an output tells of a failure, and what is inside it. Early releases wrap it in JSON, and
/// later ones put a few lines before it.
fn unwrap(output: &SharedJson) -> (bool, Option<SharedJson>) {
    const LEADS: [&str; 4] = ["Chunk ID: ", "Exit code: ", "Wall time", "Script "];
    const DIVIDER: &str = r"\nOutput:\n";
    // Codex escapes only what it must, so the wrapping is found without decoding the output, which is most of a log.
    let written = output.indexed().json.unquoted().unwrap_or_default();
    if written.starts_with('{') {
        let text = output.str().unwrap_or_default();
        let [output, metadata] = Row::parse(&text, &["output", "metadata"]).map(|row| row.fields).unwrap_or_default();
        let code = metadata.get("exit_code").int();
        return (code.is_some_and(|code| code != 0), (code.is_some() && output.is_string()).then(|| output.into()));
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
        Some(output.without_start(head.len() + DIVIDER.len())),
    )
}
