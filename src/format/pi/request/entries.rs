//! The entries of a session that pi's model can still see, in the order in which it sees them.

use std::collections::HashMap;
use std::iter;

use crate::format::native;
use crate::json::Json;
use crate::log::Line;

#[derive(Clone, Copy)]
pub struct SessionEntry<'a> {
    pub json: Json<'a>,
    pub kind: &'a str,
    pub id: Option<&'a str>,
    pub parent: Option<&'a str>,
    pub message: Json<'a>,
}

/// The session's id, and the path from the root to its last entry.
pub fn live_branch(lines: Vec<Line<'_>>) -> (Option<&str>, Vec<SessionEntry<'_>>) {
    let records = native::records(lines, r#"{"type""#, &["type", "id", "parentId", "message"]).into_iter();
    let (headers, entries): (Vec<_>, Vec<_>) = records
        .map(|record| {
            let [kind, id, parent, message] = record.fields;
            let kind = kind.unquoted().unwrap_or_default();
            SessionEntry { json: record.json, kind, id: id.unquoted(), parent: parent.unquoted(), message }
        })
        .partition(|entry| entry.kind == "session");

    let leaf = entries.iter().rfind(|entry| entry.id.is_some()).copied();
    // Each parent is taken out as it is visited, so that parents which form a circle end the path.
    let mut unvisited: HashMap<_, _> = entries.iter().filter_map(|entry| Some((entry.id?, *entry))).collect();
    let mut branch: Vec<_> = iter::successors(leaf, |entry| unvisited.remove(entry.parent?)).collect();
    branch.reverse();
    (headers.first().and_then(|header| header.id), branch)
}

/// The last compaction, then the entries that it kept, then those after it.
pub fn after_compaction(branch: Vec<SessionEntry<'_>>) -> Vec<SessionEntry<'_>> {
    let Some(at) = branch.iter().rposition(|entry| entry.kind == "compaction") else { return branch };
    let first_kept = branch[at].json.get("firstKeptEntryId").unquoted();
    let kept = branch[..at].iter().skip_while(|entry| entry.id != first_kept);
    // The compaction has the system prompt as it stood.
    let kept = kept.filter(|entry| entry.kind != "compaction" && !entry.message.get("role").is("system"));
    iter::once(&branch[at]).chain(kept).chain(&branch[at + 1..]).copied().collect()
}
