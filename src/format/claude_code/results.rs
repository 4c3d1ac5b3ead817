//! What later lines change about a result: that its background task has ended, or that the model gets a preview of it.
//!
//! The change is made to the result's own entry in the tree, so the events are the same however the lines were batched.
//! The shapes are those of the Agent SDK's `sdk-tools.d.ts`, and of sessions of release 2.1.358.

use super::line::{Details, Line, NOTIFICATION, parts};
use crate::builder::{Entry, Tree};
use crate::json::{JsonBuf, List, Record};
use crate::log::{Draft, IdMap, Outcome, Span};
use crate::model::{Part, PartOf, Progress};

#[derive(Default)]
pub struct Results {
    /// The `uuid` of the result that started each task that is still running, by the task's id.
    tasks: IdMap<Span>,
    /// The index in the tree of each result among its first `indexed` lines, by its call's id. Most logs never need it.
    by_call: IdMap<usize>,
    indexed: usize,
}

impl Results {
    /// Notes the task that `line` starts, and ends those that it reports as over.
    pub fn follow_tasks(&mut self, line: &Line<'_>, tree: &mut Tree, log: &mut Draft<'_>) {
        if !self.tasks.is_empty() {
            for (task, progress) in endings(line) {
                let task = log.name(task.json());
                let result = self.tasks.remove(log.texts(), task).and_then(|id| tree.find(log.resolver(), id));
                let Some(result) = result else { continue };
                tree.edit_results(log, result, |_, was| {
                    (was.progress == Progress::Running).then_some(Outcome { progress, ..was })
                });
            }
        }
        if let Some(task) = line.details.task() {
            let (task, result) = (log.name(task), log.name(line.uuid));
            self.tasks.insert(log.texts(), task, result);
        }
    }

    /// Applies a `content-replacement` line. Returns false if it has a replacement of a kind that is not known.
    pub fn replace(&mut self, line: &Line<'_>, tree: &mut Tree, log: &mut Draft<'_>) -> bool {
        for index in std::mem::replace(&mut self.indexed, tree.nodes().len())..self.indexed {
            for entry in tree.entries(index) {
                if let Entry::Result(outcome) = *entry {
                    self.by_call.insert(log.texts(), log.resolver().outcome(outcome).call_id, index);
                }
            }
        }
        let mut is_known = true;
        for [call_id, text] in
            line.get("replacements").items().into_iter().map(|it| it.pick(["toolUseId", "replacement"]))
        {
            is_known &= call_id.is_string() && text.is_string();
            let call = log.call_id(call_id);
            let Some(&index) = self.by_call.get(log.texts(), call).filter(|_| text.is_string()) else { continue };
            let parts = log.keep_parts(Part::text(text));
            tree.edit_results(log, index, |log, was| {
                // A person is still shown all that the tool printed.
                let output = match log.stored(was.parts) {
                    &[PartOf::Text(whole)] if !was.output.exists() => whole,
                    _ => was.output,
                };
                (log.json(was.call_id) == log.json(call)).then_some(Outcome { parts, output, ..was })
            });
        }
        is_known
    }
}

/// The id of each task that `line` reports as over, and how it ended.
fn endings(line: &Line<'_>) -> Vec<(JsonBuf, Progress)> {
    if line.details.is_object() {
        return reported_by_tool(&line.details).into_iter().collect();
    }
    let content = match line.queued() {
        Some((prompt, _)) => prompt,
        None if line.kind.is("user") => line.message.content.json,
        None if line.kind.is("queue-operation") => line.content,
        None => return Vec::new(),
    };
    if !content.raw().contains(NOTIFICATION) {
        return Vec::new();
    }
    parts(&List::of(content)).filter_map(|part| notified(&part.words()?.str()?)).flatten().collect()
}

/// One notification may close several tasks. A monitor's events come as notifications without a `status`.
fn notified(text: &str) -> Option<Vec<(JsonBuf, Progress)>> {
    let (head, rest) = text.trim_start().strip_prefix(NOTIFICATION)?.split_once("<status>")?;
    let progress = progress_of(rest.split_once("</status>")?.0)?;
    let ids = head.split("<task-id>").skip(1).filter_map(|rest| rest.split_once("</task-id>"));
    Some(ids.map(|(id, _)| (JsonBuf::of(id), progress)).collect())
}

/// From the `toolUseResult` of `TaskStop`, or in earlier releases of `KillShell`, `TaskOutput` or `BashOutput`.
fn reported_by_tool(details: &Details<'_>) -> Option<(JsonBuf, Progress)> {
    let task = if details.read_task.is_object() { &Details::of(details.read_task) } else { details };
    let id = Some(task.task_id.or(task.shell_id).or(task.read_shell_id)).filter(|id| id.is_string())?;
    let was_stopped = task.get("message").str().is_some_and(|message| message.starts_with("Successfully "));
    let progress = if was_stopped { Progress::Failed } else { progress_of(task.status.unquoted()?)? };
    Some((id.to_buf(), if task.exit_code.int().is_some_and(|code| code != 0) { Progress::Failed } else { progress }))
}

fn progress_of(status: &str) -> Option<Progress> {
    match status {
        "completed" => Some(Progress::Ended),
        "failed" | "killed" | "stopped" => Some(Progress::Failed),
        _ => None,
    }
}
