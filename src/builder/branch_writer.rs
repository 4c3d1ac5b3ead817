//! Keeping the events up to date with the live branch of a tree, by writing again only the part that has changed.
//!
//! When one session is resumed in two terminals, their turns alternate, and each changes which branch is live. So a
//! branch that the conversation has come back from is set aside with its events, to be exchanged for the other.

use std::collections::BTreeSet;
use std::mem;
use std::ops::Range;

use super::events::{Builder, BuilderState, Mark, NO_SUMMARY};
use super::tree::{Entry, Response, Summarised, Tree};
use crate::log::{Draft, Span, Timeline};
use crate::memory::push_tightly;
use crate::model::{Author, PartOf};

/// How many branches may be set aside. Each holds the records of a whole conversation, so with more terminals than
/// this, branches are written again instead.
const MAX_SET_ASIDE: usize = 3;

/// Emits the live branch of a [`Tree`] as events, and remembers what it emitted so that the next batch costs less.
#[derive(Default)]
pub struct BranchWriter {
    live: WrittenBranch,
    set_aside: Vec<SetAside>,
}

/// A branch that is not live now, with the events that it had when it last was.
#[derive(Default)]
struct SetAside {
    branch: WrittenBranch,
    timeline: Timeline,
    /// The segments that have gained a line since it was set aside.
    grown: BTreeSet<u32>,
}

/// A branch as it was last written.
#[derive(Default)]
struct WrittenBranch {
    builder: BuilderState,
    branch: Branch,
}

/// Which segments and lines have been written, from the root down, and where writing can start again.
#[derive(Default)]
struct Branch {
    /// Each segment, with the index in `lines` of its first line.
    segments: Vec<(u32, u32)>,
    /// By a segment's index in the tree: one more than its index in `segments`, or 0.
    depths: Vec<u32>,
    lines: Vec<WrittenLine>,
    restarts: Vec<Restart>,
    /// A compaction that waits for its summary.
    compaction: Option<Box<Summarised>>,
}

/// A line's index in the tree, and the seqs of the events that it gave.
struct WrittenLine {
    node: u32,
    seqs: Range<u32>,
}

/// The point to go back to in order to write the segment at `depth` again, and the compaction that waited there.
struct Restart {
    depth: u32,
    mark: Mark,
    compaction: Option<Box<Summarised>>,
}

impl BranchWriter {
    /// Empties the log, for a tree that starts afresh.
    pub fn clear(&mut self, log: &mut Draft<'_>) {
        self.live.branch.truncate(0, &mut self.live.builder.builder(log));
        self.set_aside.clear();
    }

    /// Brings the events up to date with the live branch of `tree`. A reader calls this once for each batch of lines.
    pub fn update(&mut self, tree: &mut Tree, log: &mut Draft<'_>) {
        let (grown, edited) = (mem::take(&mut tree.grown), mem::take(&mut tree.edited));
        if !edited.is_empty() {
            self.set_aside.clear();
        }
        let returns_to = if edited.is_empty() { self.branch_to_return_to(tree) } else { None };
        tree.known = tree.segments.len() as u32;
        self.set_aside.iter_mut().for_each(|other| other.grown.extend(&grown));
        let Some(other) = returns_to.map(|index| &mut self.set_aside[index]) else {
            return self.live.update(tree, &grown, &edited, log);
        };

        mem::swap(&mut self.live, &mut other.branch);
        let grown = Vec::from_iter(mem::replace(&mut other.grown, grown.into_iter().collect()));
        log.exchange(&mut other.timeline, |log| {
            self.live.update(tree, &grown, &[], log);
            self.live.branch.events_shared_with(&other.branch.branch)
        });
    }

    /// The index in `set_aside` of the branch that the tip continues. If the tip continues an old branch that is not
    /// among them, an empty one is added while there is room.
    fn branch_to_return_to(&mut self, tree: &Tree) -> Option<usize> {
        let mut is_return = false;
        for segment in tree.ancestry(tree.tip).take_while(|&segment| self.live.branch.depth(segment).is_none()) {
            if let Some(index) = self.set_aside.iter().position(|other| other.branch.branch.depth(segment).is_some()) {
                return Some(index);
            }
            is_return |= segment < tree.known;
        }
        (is_return && self.set_aside.len() < MAX_SET_ASIDE).then(|| {
            self.set_aside.push(SetAside::default());
            self.set_aside.len() - 1
        })
    }
}

impl WrittenBranch {
    /// Makes it the branch that ends at the tip of `tree`.
    fn update(&mut self, tree: &Tree, grown: &[u32], edited: &[u32], log: &mut Draft<'_>) {
        let (branch, builder) = (&mut self.branch, &mut self.builder.builder(log));
        // New lines of the last segment are just appended. Any other change means writing again from that segment.
        let depth = |&segment: &u32| branch.depth(segment);
        let grown = grown.iter().filter_map(depth).filter(|depth| depth + 1 < branch.segments.len());
        let changed = edited.iter().filter_map(depth).chain(grown).min();
        let is_sound = |depth: &usize| changed.is_none_or(|changed| *depth < changed);
        let (mut kept, mut next) = (0, None);
        for segment in tree.ancestry(tree.tip) {
            if let Some(depth) = branch.depth(segment).filter(is_sound) {
                kept = depth + 1;
                break;
            }
            next = Some(segment);
        }
        if kept < branch.segments.len() {
            // A restart has ended the step before it, so it serves only a segment that starts another.
            let starts_step = next.is_some_and(|next| tree.segments[next as usize].starts_step);
            branch.truncate(if starts_step { kept } else { kept.saturating_sub(1) }, builder);
        }

        let unwritten: Vec<_> =
            tree.ancestry(tree.tip).take_while(|&segment| branch.depth(segment).is_none()).collect();
        branch.write_new_lines(tree, builder);
        while branch.depths.len() < tree.segments.len() {
            push_tightly(&mut branch.depths, 0);
        }
        for segment in unwritten.into_iter().rev() {
            let depth = branch.segments.len() as u32;
            if depth == 0 || tree.segments[segment as usize].starts_step {
                let (mark, compaction) = (builder.mark(), branch.compaction.clone());
                push_tightly(&mut branch.restarts, Restart { depth, mark, compaction });
            }
            branch.depths[segment as usize] = depth + 1;
            push_tightly(&mut branch.segments, (segment, branch.lines.len() as u32));
            branch.write_new_lines(tree, builder);
        }
    }
}

impl Branch {
    /// The index of `segment` in `segments`, if it is on this branch.
    fn depth(&self, segment: u32) -> Option<usize> {
        (*self.depths.get(segment as usize)? as usize).checked_sub(1)
    }

    /// How many of its first events are sure to be those of `other` too.
    fn events_shared_with(&self, other: &Self) -> usize {
        let shared = self.segments.partition_point(|&(segment, _)| other.depth(segment).is_some());
        let end = |of: &Self| {
            let lines = of.segments.get(shared).map_or(of.lines.len(), |&(_, first)| first as usize);
            of.lines[..lines].last().map_or(0, |line| line.seqs.end)
        };
        end(self).min(end(other)) as usize
    }

    /// Goes back to the last restart that leaves at most `len` segments.
    fn truncate(&mut self, len: usize, builder: &mut Builder<'_, '_>) {
        if len >= self.segments.len() {
            return;
        }
        self.restarts.truncate(self.restarts.partition_point(|restart| restart.depth as usize <= len));
        let Some(Restart { depth, mark, compaction }) = self.restarts.pop() else { return };
        self.lines.truncate(self.segments[depth as usize].1 as usize);
        self.segments.drain(depth as usize..).for_each(|(segment, _)| self.depths[segment as usize] = 0);
        self.compaction = compaction;
        builder.rewind(mark);
    }

    /// Writes the lines that the last segment has gained.
    fn write_new_lines(&mut self, tree: &Tree, builder: &mut Builder<'_, '_>) {
        let Some(&(segment, first)) = self.segments.last() else { return };
        let last_written = self.lines[first as usize..].last().map(|line| line.node as usize);
        for index in tree.lines_after(segment, last_written) {
            let (node, start) = (&tree.nodes()[index], builder.next_seq() as u32);
            builder.set_time(node.time());
            for (nth, entry) in tree.entries(index).iter().enumerate() {
                self.write(tree, builder, if nth == 0 { node.id } else { Span::default() }, entry);
            }
            builder.flush();
            push_tightly(&mut self.lines, WrittenLine { node: index as u32, seqs: start..builder.next_seq() as u32 });
        }
    }

    /// Emits one entry. A compaction takes two: `Entry::Compaction` names the range, and the next entry is its summary.
    fn write(&mut self, tree: &Tree, builder: &mut Builder<'_, '_>, id: Span, entry: &Entry) {
        if let Some(summarised) = self.compaction.take() {
            let [after, before] = [summarised.after, summarised.before].map(|line| self.places_of(tree, builder, line));
            let places = after.map_or(0, |it| it.end)..before.map_or(builder.visible_len(), |it| it.start);
            if let Entry::Context(summary) = *entry {
                return builder.replace(places, id, Author::Host, summary);
            }
            let summary = builder.log.keep_text(NO_SUMMARY);
            builder.replace(places, Span::default(), Author::Host, summary);
        }
        match *entry {
            Entry::Prompt(parts) => {
                builder.close_turn();
                builder.user_message(id, Author::Person, parts);
            }
            Entry::Queued(parts) => builder.user_message(id, Author::Person, parts),
            Entry::Context(parts) | Entry::Instructions(parts) => {
                let author = if matches!(entry, Entry::Context(_)) { Author::Host } else { Author::HostInstructions };
                builder.close_turn_if_answered();
                builder.user_message(id, author, parts);
            }
            Entry::CommandOutput(parts) => {
                builder.user_message(id, Author::Host, parts);
                builder.end_turn_if_unasked();
            }
            Entry::Response(ref response) => write_response(builder, id, response),
            Entry::Result(outcome) => _ = builder.result(outcome),
            Entry::End(Some(ending)) => builder.end_turn(ending),
            Entry::End(None) | Entry::Branch => builder.close_turn(),
            Entry::Compaction(summarised) => {
                builder.close_turn_if_answered();
                builder.mark();
                self.compaction = Some(Box::new(summarised));
            }
            Entry::Rewrite { line, parts } => {
                if let Some((_, _, seqs)) = self.find(tree, builder, line) {
                    builder.rewrite(seqs, id, parts);
                }
            }
        }
    }

    /// The index in the tree of the line `id`, the depth of its segment and the seqs of its events, if it is on the
    /// branch.
    fn find(&self, tree: &Tree, builder: &Builder<'_, '_>, id: Span) -> Option<(usize, usize, Range<usize>)> {
        let index = id.exists().then(|| tree.find(builder.log.resolver(), id))??;
        let node = &tree.nodes()[index];
        let depth = self.depth(node.segment)?;
        let seqs = &self.lines.get((self.segments[depth].1 + node.place) as usize)?.seqs;
        Some((index, depth, seqs.start as usize..seqs.end as usize))
    }

    /// The places among the visible messages of the line `id`, if it is on the branch. For part of a response or for a
    /// result, they start with the response.
    fn places_of(&self, tree: &Tree, builder: &Builder<'_, '_>, id: Span) -> Option<Range<usize>> {
        let (index, depth, own) = self.find(tree, builder, id)?;
        let start = match tree.entries(index).first() {
            Some(Entry::Response(_) | Entry::Result(_)) => {
                self.restarts[self.restarts.partition_point(|it| it.depth as usize <= depth) - 1].mark.seq()
            }
            _ => own.start,
        };
        Some(builder.cut_at(start)..builder.cut_at(own.end))
    }
}

fn write_response(builder: &mut Builder<'_, '_>, id: Span, response: &Response) {
    let Response { request, parts, usage, usage_may_rise, is_whole, ending } = *response;
    builder.expect_ending(None);
    builder.set_request(request);
    if !parts.is_empty() {
        // Each new response starts with `Builder::mark`, which forgets the last reply. So a reply that the builder
        // still remembers is an earlier part of this response.
        builder.continue_reply();
    }
    builder.add_parts(id, parts);
    builder.set_usage(usage, usage_may_rise);
    match ending.filter(|_| !builder.has_open_calls()) {
        // Every line of a response may repeat its stop reason. If this one ends in reasoning, the answer's text is
        // still to come, so the turn has to stay open.
        Some(ending) if !is_whole && builder.log.resolver().stored(parts).last().is_some_and(PartOf::is_reasoning) => {
            builder.expect_ending(Some(ending));
        }
        Some(ending) => builder.end_turn(ending),
        None => {}
    }
}
