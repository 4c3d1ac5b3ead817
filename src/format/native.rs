//! A log's own lines, for the jobs that need more than its events keep: rebuilding a request, and copying a session.

use super::records::salvage;
use crate::json::Row;
use crate::log::{
    Draft, Environment, Event, Events, Kind, LastRequest, Line, OpenLog, Server, Source, Store, Warnings,
};
use crate::model::Content;

/// The agent's last request, as if `log` had only `events`, which are its first.
pub fn last_request(log: &OpenLog, events: Events<'_, '_>) -> LastRequest {
    let format = log.format();
    let Some(source) = log.source() else { return format.last_request(Vec::new()) };
    if let Some(lines) = lines_behind(log, events) {
        return format.last_request(lines);
    }
    let own = format.last_request(source.lines().collect()).provider;
    let cause = "`at` falls between two messages that one line of the log holds";
    own.map_or_else(LastRequest::default, |own| LastRequest::lost(Some(own), cause))
}

/// Takes back that `server` is the maker's, if the settings of the agent of `log` send it elsewhere.
pub fn check_settings(log: &OpenLog, server: &mut Server, env: Environment<'_>) {
    if let Some(file) = server.is_makers.then(|| log.format().redirecting_settings(&server.name, env)).flatten() {
        *server = Server { name: format!("{}, at the URL in {}", server.name, file.display()), is_makers: false };
    }
}

/// The lines that made `events`, which are the first of `log`'s. `None` if the log keeps no lines, or if `events` end
/// between two messages that one line holds.
pub fn lines_behind<'a>(log: &'a OpenLog, events: Events<'_, '_>) -> Option<Vec<Line<'a>>> {
    let source = log.source()?;
    let count = if events.len() == log.events().len() {
        usize::MAX
    } else {
        lines_that_hold(log, source, messages(events, 0).count())?
    };
    Some(source.lines().take(count).collect())
}

/// The whole records on `lines`, with their members `keys`. The reader has already reported any damage.
pub fn records<'a, const N: usize>(lines: Vec<Line<'a>>, opener: &str, keys: &[&str; N]) -> Vec<Row<'a, N>> {
    let mut records = Vec::with_capacity(lines.len());
    for text in lines.into_iter().filter_map(|line| line.text.ok()) {
        match Row::parse(text, keys) {
            Ok(record) if record.json.is_object() => records.push(record),
            _ => records.extend(salvage(text, opener).into_iter().map(|record| Row::of(record, keys))),
        }
    }
    records
}

/// Reads the log again, a line at a time, to find the last moment at which it had `wanted` messages. An earlier moment
/// could be on a branch that a rewind has since dropped.
fn lines_that_hold(log: &OpenLog, source: &Source, wanted: usize) -> Option<usize> {
    let (mut reader, mut store, mut reported) = (log.format().reader(), Store::default(), Warnings::default());
    let mut message_seqs: Vec<usize> = Vec::new();
    let mut found = None;
    for (index, line) in source.lines().enumerate() {
        let mut draft = Draft::new(&mut store, usize::MAX);
        reader.read(line, &mut draft, &mut reported);
        reader.flush(&mut draft);
        let kept = draft.kept();
        message_seqs.truncate(message_seqs.partition_point(|&seq| seq < kept));
        message_seqs.extend(messages(store.events(), kept));
        if message_seqs.len() <= wanted {
            found = (message_seqs.len() == wanted).then_some(index + 1);
        }
    }
    found
}

/// The seq of each message from the event `from` on. Those that only join a reply's pieces or carry its token counts
/// are no line's own, and do not count.
fn messages(events: Events<'_, '_>, from: usize) -> impl Iterator<Item = usize> {
    let is_message = |kind| matches!(kind, Kind::UserMessage | Kind::AssistantMessage | Kind::ToolResult);
    let is_own = |event: &Event<'_>| {
        event.kind != Kind::AssistantMessage || {
            let [op, data] = event.outline().pick(["surfaceOp", "data"]);
            !op.is_object() && Content(data.get("message").get("content")).has_blocks()
        }
    };
    events.select(from, is_message).filter(is_own).map(|event| event.seq)
}
