//! Making the end of a transcript readable as a transcript of its own, so that a long file need not be read whole.
//!
//! The excerpt starts at a compaction, or at the first line that it keeps. A made-up root line stands for all before
//! it, and the earlier lines that a request still needs (the route, the shapes) are put in front.

use std::iter;

use super::line::{Line, SYNTHETIC};
use super::request;
use crate::builder::{Chaining, LEFT_OUT, Landmark, Link, context_start};
use crate::json::{Json, JsonBuf, OrNull, object};
use crate::log::{Excerpt, Extent, Format, LinesFromEnd, OpenLog, parse_line};

/// The `uuid` of the opening line, if no other hangs from it.
const OPENING_ID: &str = "00000000-0000-4000-8000-000000000000";

const ROUTE: &str = "api-request-route";

pub fn excerpt(format: &'static dyn Format, lines: &mut LinesFromEnd<'_>) -> Option<Excerpt> {
    let (mut logs_requests, mut route, mut session) = (false, None, JsonBuf::default());
    let start = context_start(lines, Chaining::Grouped, |line| {
        let line: Line = parse_line(line);
        logs_requests |= line.kind.is("api-request");
        route = route.take().or_else(|| route_on(&line));
        let link = link(&line)?;
        if !session.json().exists() {
            session = line.session.to_buf();
        }
        Some(link)
    })?;

    // The first line of the conversation has the directory that it was started in.
    let head = lines.head(start.offset);
    let head = || head.iter().map(|line| parse_line::<Line>(line));
    let first = head().find(|line| line.uuid.exists())?;
    let is_one_session = first.session == session.json();
    let mut excerpt = Excerpt::starting_at(start.offset);
    excerpt.open_with(object! {
        "parentUuid": OrNull(Json::ABSENT), "isSidechain": false, "type": "progress", "subtype": LEFT_OUT,
        "uuid": start.parent.as_deref().unwrap_or(OPENING_ID), "sessionId": first.session, "cwd": first.cwd,
        "timestamp": first.time,
    });
    if lines.extent == Extent::Tail {
        return Some(excerpt);
    }
    // The last route says which server has the conversation, however long ago it was logged.
    if route.is_none() && (!is_one_session || head().any(|line| line.kind.is(ROUTE))) {
        let mut earlier = lines.before(start.offset);
        route = iter::from_fn(|| Some(route_on(&parse_line(earlier.previous_with(&[ROUTE])?)))).flatten().next();
        if route.is_some() && !is_one_session {
            // The file has several sessions, and only the lines in between show which one this route belongs to.
            return None;
        }
    }
    route.into_iter().for_each(|route| excerpt.open_with(route));
    if !logs_requests {
        return Some(excerpt);
    }

    // After a compaction, Claude Code logs again all that its requests name. That is checked, not trusted.
    let rest = lines.text_from(start.offset)?;
    let is_enough = |opening: &[u8]| {
        let mut log = OpenLog::empty(format, None);
        [opening, &rest, b"\n"].into_iter().try_for_each(|text| log.append(text, usize::MAX).map(drop)).ok()?;
        let reader = log.reading.reader.as_a()?;
        (!request::lacks_lines(reader, log.reading.store.resolver(&log.source))).then_some(())
    };
    if is_enough(&excerpt.opening).is_none() {
        head().filter(|line| line.kind.is("api-request-shape")).for_each(|shape| excerpt.open_with(shape.json));
        is_enough(&excerpt.opening)?;
    }
    Some(excerpt)
}

fn route_on(line: &Line<'_>) -> Option<JsonBuf> {
    line.kind.is(ROUTE).then(|| line.to_buf())
}

/// What the search from the end needs to know of `line`. `None` if it is no part of the main conversation's tree.
fn link(line: &Line<'_>) -> Option<Link> {
    let owned = |id: Json<'_>| id.str().map(String::from);
    if let Some(leaf) = line.chosen_leaf() {
        let (id, calls) = Default::default();
        return Some(Link { id, parent: owned(leaf), is_root: leaf.is_nullish(), landmark: Landmark::Other, calls });
    }
    let (id, message) = (owned(line.uuid).filter(|_| !line.is_sub_agent())?, &line.message);
    let calls =
        message.content.iter().filter_map(|block| owned(if block.is_result() { block.call_id } else { block.id }));
    let calls: Vec<_> = calls.collect();
    let landmark = match line.kind.unquoted()? {
        // The client's own replies name no model.
        "assistant" if message.model.is(SYNTHETIC) => Landmark::Other,
        "assistant" => Landmark::Response(owned(message.id).unwrap_or_else(|| id.clone())),
        "user" if calls.is_empty() && !line.is_meta.is_true() && !line.is_summary.is_true() => Landmark::Prompt,
        "system" if line.subtype.is("compact_boundary") => match line.kept() {
            // It keeps the start of the context, and summarises only the end.
            (after, _) if after.exists() => Landmark::Other,
            (_, before) => Landmark::Compaction { kept_from: owned(before) },
        },
        _ => Landmark::Other,
    };
    let is_compaction = matches!(landmark, Landmark::Compaction { .. });
    let parent = if is_compaction { line.parent.or(line.logical_parent) } else { line.parent };
    let is_root = !parent.is_string() && !line.subtype.is("compact_boundary");
    Some(Link { id, parent: owned(parent), is_root, landmark, calls })
}
