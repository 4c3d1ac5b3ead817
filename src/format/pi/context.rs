//! The end of a session as a session of its own.

use crate::format::records::record_on;
use crate::format::tree::{LEFT_OUT, Node, Role, context_start};
use crate::json::{Indexed, Json, OrNull, object};
use crate::log::{Excerpt, LinesFromEnd};

pub fn excerpt(lines: &mut LinesFromEnd<'_>) -> Option<Excerpt> {
    let head = lines.head(u64::MAX);
    let mut records = head.iter().map(|line| record_on(line));
    let header = records.next().filter(|header| header.get("type").is("session"))?;
    let has_prompt = records.any(|entry| entry.get("message").get("role").is("system"));

    let start = context_start(lines, &["message"], &mut |entry| node(entry, has_prompt))?;
    let mut excerpt = Excerpt::starting_at(start.offset);
    excerpt.open_with(header);
    excerpt.open_with(object! {
        "type": "custom", "customType": LEFT_OUT, "id": start.parent?, "parentId": OrNull(Json::ABSENT),
        "timestamp": header.get("timestamp"),
    });
    Some(excerpt)
}

/// `has_prompt` is whether the session logs its system prompt, which a compaction must then have too.
fn node(entry: Indexed<'_>, has_prompt: bool) -> Option<Node> {
    let [kind, id, parent, message, kept_from, prompt] =
        entry.pick(["type", "id", "parentId", "message", "firstKeptEntryId", "systemMessage"]);
    let id = id.str().filter(|_| parent.exists())?.into_owned();
    let role = match message.get("role").unquoted() {
        Some("user") => Role::Prompt,
        Some("assistant") => Role::Response(id.clone()),
        _ if kind.is("compaction") && (prompt.is_object() || !has_prompt) => {
            Role::Compaction { kept_from: kept_from.str().map(String::from) }
        }
        _ => Role::Other,
    };
    Some(Node { id, parent: parent.str().map(String::from), role })
}
