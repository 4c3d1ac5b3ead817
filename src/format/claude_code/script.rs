//! Writing the live branch as events, and writing again only the part of it that has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::entry::Entry;
use super::graph::{Graph, Node};
use crate::format::writer::{Author, Block, Ending, Mark, NO_SUMMARY, Writer, WriterState};
use crate::log::{Draft, Event, Kind};

pub const NAME: &str = "claude-code";

/// The live branch as it was last written.
#[derive(Default)]
pub struct Script {
    writer: WriterState,
    parts: Vec<Part>,
    /// The index in `parts` of each response.
    places: BTreeMap<usize, usize>,
    /// How many lines of the last part are written.
    lines_written: usize,
    is_sub_agent: bool,
    /// What has happened to responses since the last update.
    changed: BTreeSet<(usize, Change)>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    /// The response has a new line.
    Grown,
    /// One of its lines came again with other content.
    Edited,
}

/// The part at which an update starts writing.
enum Start {
    /// All before it is written, except for lines that the last response has gained.
    After(usize),
    /// The log goes back to this mark, and the parts from this one on are written again.
    Again(usize, Mark),
}

/// What is written in one go: a line of the branch or, if that line belongs to a response, all the lines of that response.
struct Part {
    node: usize,
    response: Option<usize>,
    depth: usize,
    /// The point to go back to in order to write it again. A part that came while calls were open has none: taking a
    /// mark ends the step, which would give up on their results.
    mark: Option<Mark>,
}

impl Script {
    pub fn response_changed(&mut self, response: usize, change: Change) {
        self.changed.insert((response, change));
    }

    pub fn update(&mut self, graph: &mut Graph, log: &mut Draft<'_>) {
        let from = match self.plan(graph) {
            Start::Again(from, mark) => {
                self.writer.writer(log).rewind(mark);
                from
            }
            Start::After(from) => {
                let last = from.checked_sub(1).and_then(|last| self.parts[last].response);
                let gained = last.and_then(|last| graph.members(last).get(self.lines_written..));
                write_lines(&mut self.writer.writer(log), graph, gained.unwrap_or_default());
                from
            }
        };
        let mut writer = self.writer.writer(log);
        for place in from..self.parts.len() {
            let before = place.checked_sub(1).and_then(|before| graph.node(self.parts[before].node));
            write_part(&mut writer, graph, &mut self.parts[place], before);
        }
        writer.flush();
        self.lines_written =
            self.parts.last().and_then(|part| part.response).map_or(0, |last| graph.members(last).len());
    }

    /// Brings `parts` up to date with the live branch.
    fn plan(&mut self, graph: &mut Graph) -> Start {
        let mut kept_nodes = graph.follow();
        if mem::replace(&mut self.is_sub_agent, graph.is_sub_agent()) != self.is_sub_agent {
            kept_nodes = 0;
        }
        let (written, kept) = (self.parts.len(), self.parts.partition_point(|part| part.depth < kept_nodes));
        // New lines of the last response are just appended. Any other change means writing again from that response.
        let changed = mem::take(&mut self.changed).into_iter().filter_map(|(response, change)| {
            let place = *self.places.get(&response).filter(|&&place| place < kept)?;
            (change == Change::Edited || place + 1 < written).then_some(place)
        });
        let changed = changed.min();

        let mark_after_kept = self.parts.get_mut(kept).and_then(|part| part.mark.take());
        for response in self.parts.drain(kept..).filter_map(|part| part.response) {
            self.places.remove(&response);
        }
        self.add_parts(graph, kept_nodes);

        // After a rewind, the first part that was dropped has a mark, and taking it ended the step before. If the part
        // that takes its place is a queued prompt or a result, that step should have stayed open, so go further back.
        let next_ends_step = self.parts.get(kept).and_then(|part| graph.node(part.node)).is_some_and(ends_step);
        let search_before = match (changed, mark_after_kept) {
            (None, _) if kept == written => return Start::After(kept),
            (None, Some(mark)) if next_ends_step => return Start::Again(kept, mark),
            _ => changed.map_or(kept, |place| place + 1),
        };
        let marked = self.parts[..search_before]
            .iter_mut()
            .enumerate()
            .rev()
            .find_map(|(at, part)| Some((at, part.mark.take()?)));
        let (from, mark) = marked.unwrap_or_default();
        Start::Again(from, mark)
    }

    fn add_parts(&mut self, graph: &Graph, from_depth: usize) {
        for (depth, &index) in graph.branch().iter().enumerate().skip(from_depth) {
            let Some(Node { content, response, .. }) = graph.node(index) else { continue };
            let is_shown = content.entry != Entry::Nothing && (content.agent.is_none() || self.is_sub_agent);
            if is_shown && response.is_none_or(|response| !self.places.contains_key(&response)) {
                self.places.extend(response.map(|response| (response, self.parts.len())));
                self.parts.push(Part { node: index, response: *response, depth, mark: None });
            }
        }
    }
}

/// Whether `node` ends the step before it even if that has unanswered calls.
fn ends_step(node: &Node) -> bool {
    node.response.is_some() || !matches!(node.content.entry, Entry::Queued(_) | Entry::Context(_) | Entry::Results(..))
}

fn write_part(writer: &mut Writer<'_, '_>, graph: &Graph, part: &mut Part, before: Option<&Node>) {
    let Some(node) = graph.node(part.node) else { return };
    part.mark = (ends_step(node) || !writer.has_open_calls()).then(|| writer.mark());
    if let Some(Entry::Compaction { anchor, kept_from }) = before.map(|node| &node.content.entry) {
        writer.set_time(node.content.time);
        let kept_from = kept_from.as_ref().filter(|_| anchor.as_ref() == Some(&node.uuid));
        let kept = kept_from.and_then(|uuid| writer.visible(0).position(|event| starts_with_line(&event, uuid)));
        let replaced = 0..kept.unwrap_or(writer.visible_len());
        match &node.content.entry {
            Entry::Context(summary) => return writer.replace(replaced, Some(&node.uuid), NAME, summary),
            _ => writer.replace(replaced, None, NAME, &[Block::text(NO_SUMMARY)]),
        }
    }
    write_lines(writer, graph, part.response.map_or(&[part.node], |response| graph.members(response)));
}

fn starts_with_line(event: &Event<'_>, uuid: &str) -> bool {
    let message = if event.kind == Kind::UserMessage { event.data() } else { event.data().get("message") };
    message.get("id").str().is_some_and(|id| id == uuid)
}

fn write_lines(writer: &mut Writer<'_, '_>, graph: &Graph, lines: &[usize]) {
    for Node { uuid, content, .. } in lines.iter().filter_map(|&index| graph.node(index)) {
        writer.set_time(content.time);
        write_entry(writer, Some(uuid), &content.entry);
    }
}

fn write_entry(writer: &mut Writer<'_, '_>, id: Option<&str>, entry: &Entry) {
    match entry {
        Entry::Nothing => {}
        Entry::Prompt(blocks) => {
            writer.close_turn();
            writer.user_message(id, Author::Person, blocks);
        }
        Entry::Queued(blocks) => writer.user_message(id, Author::Person, blocks),
        Entry::Context(blocks) => {
            writer.close_turn_if_answered();
            writer.user_message(id, Author::Host(NAME), blocks);
        }
        Entry::Interruption(blocks) => {
            writer.end_turn(Ending::Interrupted);
            writer.user_message(id, Author::Host(NAME), blocks);
        }
        Entry::Response { model, blocks, usage, ending } => {
            writer.end_turn_for_now(None);
            writer.set_provider("anthropic");
            writer.set_model(model.as_deref());
            blocks.iter().for_each(|block| writer.say(id, block.clone()));
            writer.set_usage(usage);
            writer.end_turn_for_now(ending.clone().filter(|_| !writer.has_open_calls()));
        }
        Entry::Results(results, others) => {
            for result in results {
                writer.result(&result.call_id, &result.blocks, result.failed);
            }
            if !others.is_empty() {
                writer.user_message(id, Author::Host(NAME), others);
            }
        }
        Entry::End(ending) => writer.end_turn(ending.clone()),
        Entry::Compaction { .. } => writer.close_turn_if_answered(),
    }
}
