//! A rollout's lines as Codex wrote them, and the items that it holds in its context after them.

use super::item::is_prompt;
use crate::format::native;
use crate::json::Json;
use crate::log::Line;

pub struct RolloutLine<'a> {
    pub json: Json<'a>,
    pub kind: &'a str,
    pub payload: Json<'a>,
}

pub struct History<'a> {
    pub lines: Vec<RolloutLine<'a>>,
    /// The payload of the session's own `session_meta`. Those of its ancestors may stand before or after it.
    pub meta: Json<'a>,
}

impl<'a> History<'a> {
    /// `Err` is a clause that says why the lines are not all that Codex would resume from.
    pub fn read(lines: Vec<Line<'a>>) -> Result<Self, &'static str> {
        let records = native::records(lines, r#"{"timestamp""#, &["type", "payload"]).into_iter();
        let lines: Vec<_> = records
            .map(|record| {
                let [kind, payload] = record.fields;
                RolloutLine { json: record.json, kind: kind.unquoted().unwrap_or_default(), payload }
            })
            .collect();

        let metas: Vec<_> = lines.iter().filter(|line| line.kind == "session_meta").map(|line| line.payload).collect();
        let first = *metas.first().ok_or("the log has no record of a request up to this point")?;
        let has_base = |meta: &Json| meta.get("history_base").is_object();
        if has_base(&first) {
            return Err("the start of its history is in another file, which was not found");
        }
        Ok(Self { lines, meta: metas.into_iter().rfind(has_base).unwrap_or(first) })
    }

    pub fn last_payload(&self, kind: &str) -> Option<Json<'a>> {
        self.lines.iter().rfind(|line| line.kind == kind).map(|line| line.payload)
    }

    /// `None` after a compaction of an early release, which does not record what it left.
    pub fn items(&self) -> Option<Vec<Json<'a>>> {
        let standing = self.without_rollbacks();
        let compaction = standing.iter().rposition(|line| line.kind == "compacted");
        let mut items = match compaction.map(|index| standing[index].payload.get("replacement_history")) {
            Some(replacement) => replacement.is_array().then(|| replacement.items())?,
            None => Vec::new(),
        };
        items.extend(standing[compaction.map_or(0, |index| index + 1)..].iter().map(|line| line.payload));
        Some(items)
    }

    /// The `response_item` and `compacted` lines of the turns that were not taken back.
    fn without_rollbacks(&self) -> Vec<&RolloutLine<'a>> {
        let mut standing = Vec::new();
        // Where each prompt's turn starts in `standing`. Codex puts the turn's context before the prompt.
        let (mut turns, mut turn_start) = (Vec::new(), None);
        for line in &self.lines {
            match line.kind {
                "response_item" | "compacted" => {
                    if is_prompt(line.payload.into()) {
                        turns.push(turn_start.take().unwrap_or(standing.len()));
                    }
                    standing.push(line);
                }
                "event_msg" => match line.payload.pick(["type", "num_turns"]) {
                    [kind, _] if kind.is("task_started") => turn_start = Some(standing.len()),
                    [kind, count] if kind.is("thread_rolled_back") => {
                        let count = count.count().and_then(|count| count.try_into().ok()).unwrap_or(0);
                        let undone = turns.split_off(turns.len().saturating_sub(count));
                        standing.truncate(undone.first().copied().unwrap_or(standing.len()));
                        turn_start = None;
                    }
                    _ => {}
                },
                _ => {}
            }
        }
        standing
    }
}

/// The type of the item that answers a call of the type `kind`, and the prefix of its id.
pub fn output_of(kind: Json<'_>) -> Option<(&'static str, &'static str)> {
    match kind.unquoted()? {
        "function_call" | "local_shell_call" => Some(("function_call_output", "fco")),
        "custom_tool_call" => Some(("custom_tool_call_output", "ctco")),
        _ => None,
    }
}
