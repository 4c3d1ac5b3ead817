//! The end of a transcript as a transcript of its own.

use std::iter;

use memchr::memmem;

use super::entry::{SYNTHETIC, summarised};
use super::record::Record;
use super::request;
use crate::format::records::record_on;
use crate::format::tree::{LEFT_OUT, Node, Role, Summarised, context_start};
use crate::json::{Json, JsonBuf, OrNull, object};
use crate::log::{Excerpt, Extent, Line, LinesFromEnd};

/// The `uuid` of the opening line, if no other hangs from it.
const OPENING_ID: &str = "00000000-0000-4000-8000-000000000000";

const ROUTE: &str = "api-request-route";

pub fn excerpt(lines: &mut LinesFromEnd<'_>) -> Option<Excerpt> {
    let (mut logs_requests, mut route) = (false, None);
    let start = context_start(lines, &["message", "content"], &mut |line| {
        logs_requests |= line.get("type").is("api-request");
        route = route.take().or_else(|| line.get("type").is(ROUTE).then(|| line.to_buf()));
        node(&Record::of(line))
    })?;

    // The first line of the conversation has the directory that it was started in.
    let head = lines.head(start.offset);
    let first = head.iter().map(|line| record_on(line)).find(|line| line.has("uuid"))?;
    let [session, cwd, time] = first.pick(["sessionId", "cwd", "timestamp"]);
    let mut excerpt = Excerpt::starting_at(start.offset);
    excerpt.open_with(object! {
        "parentUuid": OrNull(Json::ABSENT), "isSidechain": false, "type": "progress", "subtype": LEFT_OUT,
        "uuid": start.parent.as_deref().unwrap_or(OPENING_ID), "sessionId": session, "cwd": cwd, "timestamp": time,
    });
    // The last route says which server has the conversation, however long ago it was logged.
    if lines.extent == Extent::Context && head.iter().any(|line| route_on(line).is_some()) {
        let earlier = || iter::from_fn(|| lines.previous().map(route_on)).flatten().next();
        route.or_else(earlier).into_iter().for_each(|route| excerpt.open_with(route));
    }
    if lines.extent == Extent::Tail || !logs_requests {
        return Some(excerpt);
    }

    // After a compaction, Claude Code logs again all that its requests name. That is checked, not trusted.
    let rest = lines.text_from(start.offset)?;
    let lacks_lines = |opening: &[u8]| {
        let all = [opening, &rest].into_iter().flat_map(|text| text.split(|&byte| byte == b'\n'));
        request::lacks_lines(all.map(Line::trimmed).collect())
    };
    if !lacks_lines(&excerpt.opening) {
        return Some(excerpt);
    }
    let shapes = head.iter().map(|line| record_on(line)).filter(|line| line.get("type").is("api-request-shape"));
    shapes.for_each(|shape| excerpt.open_with(shape));
    (!lacks_lines(&excerpt.opening)).then_some(excerpt)
}

fn route_on(line: &[u8]) -> Option<JsonBuf> {
    memmem::find(line, ROUTE.as_bytes())?;
    Some(record_on(line)).filter(|record| record.get("type").is(ROUTE)).map(Json::to_buf)
}

fn node(line: &Record<'_>) -> Option<Node> {
    let id = line.uuid.str().filter(|_| !line.is_sub_agent())?.into_owned();
    let [response, model, content] = line.message.pick(["id", "model", "content"]);
    let role = match line.kind.unquoted()? {
        // The client's own replies name no model.
        "assistant" if model.is(SYNTHETIC) => Role::Other,
        "assistant" => Role::Response(response.str().map_or_else(|| id.clone(), String::from)),
        "user" if content.items().iter().any(|block| block.get("type").is("tool_result")) => Role::Other,
        "user" if !line.is_meta.is_true() && !line.is_summary.is_true() => Role::Prompt,
        "system" if line.subtype.is("compact_boundary") => match summarised(line) {
            Summarised { after: None, before } => Role::Compaction { kept_from: before },
            // It keeps the start of the context, and summarises only the end.
            Summarised { after: Some(_), .. } => Role::Other,
        },
        _ => Role::Other,
    };
    let is_whole_summary = matches!(role, Role::Compaction { kept_from: None });
    let parent = if is_whole_summary { line.parent.or(line.logical_parent) } else { line.parent };
    Some(Node { id, parent: parent.str().map(String::from), role })
}
