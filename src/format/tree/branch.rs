//! Writing one branch as events, and writing again only the part of it that has changed.

use std::collections::HashMap;
use std::ops::Range;

use super::entry::{Entry, Response, Summarised};
use super::spans::{Changes, Tree, TreeLine};
use crate::format::writer::{Author, Block, Mark, NO_SUMMARY, Writer, WriterState};
use crate::log::Draft;

/// A branch as it was last written.
pub struct WrittenBranch {
    writer: WriterState,
    branch: Branch,
}

struct Branch {
    /// The author of the messages that no person wrote.
    host: &'static str,
    spans: Vec<WrittenSpan>,
    /// The index in `spans` of each of them.
    depths: HashMap<usize, usize>,
    /// A compaction that waits for its summary.
    compaction: Option<Summarised>,
}

struct WrittenSpan {
    span: usize,
    /// The point to go back to in order to write it again, and the compaction that waited there.
    mark: Mark,
    compaction: Option<Summarised>,
    /// The seq at which it started, and then the one at which each line that is written ended.
    seqs: Vec<usize>,
}

impl WrittenBranch {
    pub fn new(host: &'static str) -> Self {
        let branch = Branch { host, spans: Vec::new(), depths: HashMap::new(), compaction: None };
        Self { writer: WriterState::default(), branch }
    }

    /// Empties the log, for a tree that starts afresh.
    pub fn clear(&mut self, log: &mut Draft<'_>) {
        self.branch.truncate(0, &mut self.writer.writer(log));
    }

    pub fn has(&self, span: usize) -> bool {
        self.branch.depths.contains_key(&span)
    }

    /// How many of its first events are sure to be those of `other` too.
    pub fn events_shared_with(&self, other: &Self) -> usize {
        let shared = self.branch.spans.partition_point(|written| other.has(written.span));
        let end = |of: &Self| of.branch.spans.get(shared.checked_sub(1)?)?.seqs.last().copied();
        end(self).min(end(other)).unwrap_or(0)
    }

    /// Makes it the branch that ends at the tip of `tree`, which has had these `changes` since the last time.
    pub fn update(&mut self, tree: &Tree, Changes { grown, edited }: Changes, log: &mut Draft<'_>) {
        let (branch, writer) = (&mut self.branch, &mut self.writer.writer(log));
        // New lines of the last span are just appended. Any other change means writing again from that span.
        let depth = |span| branch.depths.get(&span).copied();
        let grown = grown.into_iter().filter_map(depth).filter(|depth| depth + 1 < branch.spans.len());
        let changed = edited.into_iter().filter_map(depth).chain(grown).min();
        branch.truncate(changed.unwrap_or(usize::MAX), writer);

        let (mut span, mut unwritten) = (tree.tip, Vec::new());
        while span != 0 && !branch.depths.contains_key(&span) {
            unwritten.push(span);
            span = tree.spans[span].parent;
        }
        let kept = branch.depths.get(&span).map_or(0, |depth| depth + 1);
        // A span that is followed by a mark has all its lines written, so this adds only to one that is still open.
        branch.truncate(kept, writer);
        branch.write_new_lines(tree, writer);
        for span in unwritten.into_iter().rev() {
            let (mark, compaction) = (writer.mark(), branch.compaction.clone());
            branch.depths.insert(span, branch.spans.len());
            branch.spans.push(WrittenSpan { span, mark, compaction, seqs: vec![writer.next_seq()] });
            branch.write_new_lines(tree, writer);
        }
    }
}

impl Branch {
    fn truncate(&mut self, len: usize, writer: &mut Writer<'_, '_>) {
        for dropped in self.spans.drain(len.min(self.spans.len())..).rev() {
            self.depths.remove(&dropped.span);
            self.compaction = dropped.compaction;
            writer.rewind(dropped.mark);
        }
    }

    /// Writes the lines that the last span has gained.
    fn write_new_lines(&mut self, tree: &Tree, writer: &mut Writer<'_, '_>) {
        let Some(depth) = self.spans.len().checked_sub(1) else { return };
        let WrittenSpan { span, seqs, .. } = &self.spans[depth];
        for line in &tree.spans[*span].lines[seqs.len() - 1..] {
            writer.set_time(line.time);
            line.entries.iter().enumerate().for_each(|(nth, entry)| self.write(tree, writer, line, nth, entry));
            writer.flush();
            self.spans[depth].seqs.push(writer.next_seq());
        }
    }

    fn write(&mut self, tree: &Tree, writer: &mut Writer<'_, '_>, line: &TreeLine, nth: usize, entry: &Entry) {
        let (id, host) = ((nth == 0).then_some(&*line.id), self.host);
        if let Some(Summarised { after, before }) = self.compaction.take() {
            let seqs = |line: Option<String>| self.seqs_of(tree, &line?);
            let start = seqs(after).map_or(0, |seqs| writer.cut_at(seqs.end));
            let end = seqs(before).map_or(writer.visible_len(), |seqs| writer.cut_at(seqs.start));
            match entry {
                Entry::Context(summary) => return writer.replace(start..end, id, host, summary),
                _ => writer.replace(start..end, None, host, &[Block::text(NO_SUMMARY)]),
            }
        }
        match entry {
            Entry::Prompt(blocks) => {
                writer.close_turn();
                writer.user_message(id, Author::Person, blocks);
            }
            Entry::Queued(blocks) => writer.user_message(id, Author::Person, blocks),
            Entry::Context(blocks) | Entry::Instructions(blocks) => {
                let author = if matches!(entry, Entry::Context(_)) { Author::Host } else { Author::System };
                writer.close_turn_if_answered();
                writer.user_message(id, author(host), blocks);
            }
            Entry::CommandOutput(blocks) => {
                writer.user_message(id, Author::Host(host), blocks);
                writer.end_turn_if_unasked();
            }
            Entry::Response(response) => write_response(writer, id, response),
            Entry::Result(outcome) => drop(writer.outcome(outcome)),
            Entry::End(Some(ending)) => writer.end_turn(ending.clone()),
            Entry::End(None) | Entry::Branch => writer.close_turn(),
            Entry::Compaction(summarised) => {
                writer.close_turn_if_answered();
                writer.mark();
                self.compaction = Some(summarised.clone());
            }
            Entry::Rewrite { line, blocks } => {
                writer.mark();
                let places = self.seqs_of(tree, line).map(|seqs| writer.cut_at(seqs.start)..writer.cut_at(seqs.end));
                if let Some(places) = places.filter(|places| !places.is_empty()) {
                    writer.replace(places, id, host, blocks);
                }
            }
        }
    }

    /// The events of the line `id`, if it is on the branch. For part of a response, they start with its first.
    fn seqs_of(&self, tree: &Tree, id: &str) -> Option<Range<usize>> {
        let place = tree.place(id)?;
        let seqs = &self.spans[*self.depths.get(&place.span)?].seqs;
        let entries = &tree.spans[place.span].lines[place.index].entries;
        let is_reply = matches!(entries.first(), Some(Entry::Response(_) | Entry::Result(_)));
        Some(*seqs.get(if is_reply { 0 } else { place.index })?..*seqs.get(place.index + 1)?)
    }
}

fn write_response(writer: &mut Writer<'_, '_>, id: Option<&str>, response: &Response) {
    let Response { request, blocks, usage, usage_may_rise, is_whole, ending } = response;
    writer.expect_ending(None);
    writer.set_request(request);
    if !blocks.is_empty() {
        // Each span starts with a mark, so any reply before this is of the same response.
        writer.continue_reply();
    }
    blocks.iter().for_each(|block| writer.say(id, block.clone()));
    if *usage_may_rise {
        writer.set_usage_so_far(usage);
    } else {
        writer.set_usage(usage);
    }
    match ending.clone().filter(|_| !writer.has_open_calls()) {
        // Every line of a response may have its stop reason, and the answer is yet to follow its reasoning.
        Some(ending) if !is_whole && blocks.last().is_some_and(Block::is_reasoning) => {
            writer.expect_ending(Some(ending))
        }
        Some(ending) => writer.end_turn(ending),
        None => {}
    }
}
