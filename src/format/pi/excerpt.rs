//! Making the end of a session readable as a session of its own, so that a long file need not be read whole.
//!
//! The excerpt starts at a compaction, or at the first entry that it keeps. The header, the last thinking level and a
//! made-up entry that stands for all before it are put in front.

use super::line::Line;
use crate::builder::{Chaining, LEFT_OUT, Landmark, Link, context_start};
use crate::json::{Json, JsonBuf, OrNull, object};
use crate::log::{Excerpt, Extent, LinesFromEnd, parse_line};

const THINKING: &str = "thinking_level_change";

pub fn excerpt(lines: &mut LinesFromEnd<'_>) -> Option<Excerpt> {
    let head = lines.head(u64::MAX);
    let mut records = head.iter().map(|line| parse_line::<Line>(line));
    let header = records.next().filter(|header| header.kind.is("session"))?;
    let has_prompt = records.any(|entry| entry.message.role.is("system"));
    let start = context_start(lines, Chaining::Exact, |line| link(&parse_line(line), has_prompt))?;

    // A fork carries on at the last thinking level, however long ago that was set.
    let (mut earlier, mut thinking) = (lines.before(start.offset), None::<JsonBuf>);
    let words = [r#""session""#, THINKING];
    while lines.extent == Extent::Context
        && let Some(line) = earlier.previous_with(&words[..1 + usize::from(thinking.is_none())]).map(parse_line::<Line>)
    {
        if line.kind.is("session") && line.id != header.id {
            return None;
        }
        thinking = thinking.or_else(|| line.kind.is(THINKING).then(|| line.to_buf()));
    }
    let mut excerpt = Excerpt::starting_at(start.offset);
    excerpt.open_with(header.json);
    let root = thinking.map(|line| line.json().with(&[("id", &LEFT_OUT), ("parentId", &Json::NULL)]));
    root.iter().for_each(|root| excerpt.open_with(root));
    excerpt.open_with(object! {
        "type": "custom", "customType": LEFT_OUT, "id": start.parent?, "parentId": OrNull(root.map(|_| LEFT_OUT)),
        "timestamp": header.time,
    });
    Some(excerpt)
}

/// `has_prompt` is whether the session logs its system prompt, which a compaction must then have too.
fn link(line: &Line<'_>, has_prompt: bool) -> Option<Link> {
    let owned = |id: Json<'_>| id.str().map(String::from);
    let (id, message) = (owned(line.id).filter(|_| line.parent.exists())?, &line.message);
    let landmark = match message.role.unquoted() {
        Some("user") => Landmark::Prompt,
        Some("assistant") => Landmark::Response(id.clone()),
        _ if line.kind.is("compaction") && (line.checkpoint.is_object() || !has_prompt) => {
            Landmark::Compaction { kept_from: owned(line.first_kept) }
        }
        _ => Landmark::Other,
    };
    let calls = message.content.iter().map(|block| block.id).chain([message.call_id]).filter_map(owned).collect();
    Some(Link { id, parent: owned(line.parent), is_root: !line.parent.is_string(), landmark, calls })
}
