//! The tree of a log's lines, and which of its branches is the live conversation.
//!
//! A branch is a chain of *segments*, each a run of lines in the file's order. Within a segment, parents do not matter.

use std::hash::BuildHasher;
use std::{iter, mem};

use hashbrown::{DefaultHashBuilder, HashTable};

use super::events::Ending;
use crate::json::Json;
use crate::log::{Draft, IdMap, Outcome, OutcomeId, Parts, RequestId, Resolver, Span, UsageId};
use crate::memory::push_tightly;
use crate::model::is_closing_note;

/// How many lines may stand between a call and its result for the result to be put back with the call.
const MAX_INTERPOSED: usize = 256;
const NO_TIME: i64 = i64::MIN;

/// What a line adds to the conversation.
#[derive(Clone, Copy, PartialEq)]
pub enum Entry {
    Prompt(Parts),
    /// A prompt that was typed while the agent worked.
    Queued(Parts),
    Context(Parts),
    /// Context that is about the host or its model, mostly sent in the system's role. Another agent must not get it.
    Instructions(Parts),
    /// What a command printed that the host ran without the model.
    CommandOutput(Parts),
    Response(Response),
    Result(OutcomeId),
    /// With no reason, the turn is completed if the model had answered, and otherwise interrupted.
    End(Option<Ending>),
    /// The person has left another branch for this one.
    Branch,
    /// The context that comes next is a summary of these messages.
    Compaction(Summarised),
    /// From here on, the model sees these parts in the message of an earlier line, or with `None` not that message.
    Rewrite {
        line: Span,
        parts: Option<Parts>,
    },
}

/// Some or all of the parts of one model response.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Response {
    pub request: RequestId,
    pub parts: Parts,
    pub usage: Option<UsageId>,
    /// Later lines of the response may have higher token counts.
    pub usage_may_rise: bool,
    /// No line of the response follows this one.
    pub is_whole: bool,
    /// How the turn ends, if it does with this response.
    pub ending: Option<Ending>,
}

/// The messages after one line and before another. A line that is not named, or not on the branch, sets no limit.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Summarised {
    pub after: Span,
    pub before: Span,
}

/// What a host means by a line's parent.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Chaining {
    /// A segment is a prompt, a response or a compaction, with the lines that follow until the next of these. That
    /// keeps parallel calls together, whose results each hang from their own call's line.
    #[default]
    Grouped,
    /// The conversation is the last line and its ancestors, so each line is a segment.
    Exact,
}

/// A line on its way into the tree. Its ids are [`name`](Draft::name)s.
pub struct NewLine<'a> {
    pub number: u64,
    /// All of it, if a request or a copy may need it.
    pub record: Span,
    pub id: Span,
    pub parent: Parent,
    /// The id that the lines of one response share.
    pub response: Span,
    pub time: Option<i64>,
    /// Empty for a line that is only a link in the chain.
    pub entries: &'a [Entry],
}

/// What a new line hangs from. `None` makes it a root.
#[derive(Clone, Copy, PartialEq)]
pub enum Parent {
    None,
    Line(Span),
    /// Whatever the conversation ends with.
    Latest,
}

/// Every line that a reader has added, grouped into segments. Ids and contents are spans of the log.
#[derive(Default)]
pub struct Tree {
    chaining: Chaining,
    /// In the order in which they first came.
    nodes: Vec<Node>,
    entries: Vec<Entry>,
    /// The first is an empty one, which stands above every root.
    pub(super) segments: Vec<Segment>,
    /// The segment at the end of the live branch.
    pub(super) tip: u32,
    /// The segments that have gained a line, and those of which a line or the parent has changed, since the branch
    /// writer looked.
    pub(super) grown: Vec<u32>,
    pub(super) edited: Vec<u32>,
    /// How many segments there were when it looked. It finds the later ones by itself.
    pub(super) known: u32,
    /// The hash of each id, and the index of its node.
    by_id: HashTable<(u32, u32)>,
    hasher: DefaultHashBuilder,
    /// The node that was added last, which is tried before `by_id`.
    last_named: usize,
    /// The newest segment that a prompt, a response, a compaction or a rewind has started.
    last_step: u32,
    /// The segment of each response since the last prompt, and of each unanswered call, by their ids.
    responses: IdMap<u32>,
    calls: IdMap<u32>,
    /// The first line to name each parent that has not come, by that parent's id.
    orphans: IdMap<Orphan>,
    /// Results that came before their call, by its id, each with the number of its line.
    early_results: IdMap<(u64, Node)>,
    reaches_back: usize,
}

/// One line in the tree.
#[derive(Clone, Copy)]
pub struct Node {
    pub record: Span,
    pub id: Span,
    time: i64,
    /// The start and the length of its entries in `Tree::entries`.
    entries: (u32, u32),
    pub segment: u32,
    /// Its place in the segment, and the node after it there.
    pub(super) place: u32,
    next: u32,
    /// The segment that its children follow. It is a later one if the line was written again there, or came late.
    followed: u32,
}

/// A run of lines that a branch has whole or not at all: a list from `first` to `last`, linked by `Node::next`.
#[derive(Clone, Copy, Default)]
pub(super) struct Segment {
    pub parent: u32,
    first: u32,
    last: u32,
    pub len: u32,
    has_child: bool,
    /// A result came for it after the conversation had gone on elsewhere.
    has_late_result: bool,
    open_calls: u16,
    /// It starts with something that ends the step before it, such as a prompt or a response, so the branch writer can
    /// restart here.
    pub starts_step: bool,
}

/// A line whose parent is not in the file, or not yet. `number` is its line number.
struct Orphan {
    number: u64,
    /// The segment that stands in for its parent, and its own, with whether it starts that.
    parent: u32,
    segment: u32,
    is_first: bool,
}

impl Entry {
    /// A message in the user's role: a person's, unless it is the boundary that a fork ends with.
    pub fn prompt(log: &Draft<'_>, parts: Parts) -> Self {
        if is_closing_note(log.resolver().lead(parts)) { Self::Context(parts) } else { Self::Prompt(parts) }
    }

    pub fn call_ids(&self, log: Resolver<'_>) -> impl Iterator<Item = Span> {
        log.call_ids(if let Self::Response(response) = self { response.parts } else { Parts::default() })
    }

    /// Whether two have the same content. Which lines they came from, and a response's `request` and `usage`, do not
    /// count.
    fn is_like(&self, other: &Self, log: Resolver<'_>) -> bool {
        let same = |one, other| log.parts(one).eq(log.parts(other));
        let same_values =
            |one: &[Span], other: &[Span]| iter::zip(one, other).all(|(a, b)| log.json(*a) == log.json(*b));
        let ending = |ending: Option<Ending>| ending.map(|it| it.map(|span| log.json(span)));
        match (*self, *other) {
            (Self::Prompt(a), Self::Prompt(b))
            | (Self::Queued(a), Self::Queued(b))
            | (Self::Context(a), Self::Context(b))
            | (Self::Instructions(a), Self::Instructions(b))
            | (Self::CommandOutput(a), Self::CommandOutput(b)) => same(a, b),
            (Self::Response(a), Self::Response(b)) => same(a.parts, b.parts) && ending(a.ending) == ending(b.ending),
            (Self::Result(a), Self::Result(b)) => {
                let (a, b) = (log.outcome(a), log.outcome(b));
                same(a.parts, b.parts)
                    && a.failed == b.failed
                    && same_values(&[a.call_id, a.output, a.diff], &[b.call_id, b.output, b.diff])
            }
            (Self::End(a), Self::End(b)) => ending(a) == ending(b),
            (Self::Compaction(a), Self::Compaction(b)) => same_values(&[a.after, a.before], &[b.after, b.before]),
            (Self::Rewrite { line, parts }, Self::Rewrite { line: other_line, parts: other_parts }) => {
                same_values(&[line], &[other_line])
                    && parts.zip(other_parts).map_or(parts == other_parts, |(a, b)| same(a, b))
            }
            (a, b) => a == b,
        }
    }
}

impl Node {
    pub(super) fn time(&self) -> Option<i64> {
        Some(self.time).filter(|&time| time != NO_TIME)
    }
}

impl Tree {
    pub fn new(chaining: Chaining) -> Self {
        Self { chaining, segments: vec![Segment::default()], ..Self::default() }
    }

    /// Every line, in the order in which they first came. A line that repeats an id has taken the place of the first.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The indexes of the lines of the live branch, in the order of the conversation.
    pub fn live(&self) -> Vec<usize> {
        let segments: Vec<_> = self.ancestry(self.tip).collect();
        segments.into_iter().rev().flat_map(|segment| self.lines_after(segment, None)).collect()
    }

    /// The index of the line `id`.
    #[inline]
    pub fn find(&self, log: Resolver<'_>, id: Span) -> Option<usize> {
        self.find_named(log, log.json(id))
    }

    #[inline]
    pub fn find_named(&self, log: Resolver<'_>, id: Json<'_>) -> Option<usize> {
        // Most lines name the one before them.
        if self.nodes.get(self.last_named).is_some_and(|last| log.json(last.id) == id) {
            return Some(self.last_named);
        }
        self.look_up(log, id, self.hash(id))
    }

    /// What a line adds.
    #[inline]
    pub fn entries(&self, node: usize) -> &[Entry] {
        let (start, len) = self.nodes[node].entries;
        &self.entries[start as usize..][..len as usize]
    }

    /// See [`Reader::reaches_back`](crate::log::Reader::reaches_back).
    pub fn reaches_back(&self) -> usize {
        self.reaches_back
    }

    /// `None` if every line of the live branch has its parent. `Some(true)` if a parent is missing after other lines,
    /// so the chain is broken, and `Some(false)` if only the branch's first line lacks one.
    pub fn gap(&self) -> Option<bool> {
        let mut live: Vec<_> = self.ancestry(self.tip).take_while(|_| !self.orphans.is_empty()).collect();
        live.sort_unstable();
        let orphans = self.orphans.iter().filter(|(_, orphan)| live.binary_search(&orphan.segment).is_ok());
        orphans.map(|(_, orphan)| orphan.parent != 0).max()
    }

    /// A warning of the first line whose parent or call has not come.
    pub fn caveat(&self) -> Option<String> {
        let results = self.early_results.iter().map(|(_, line)| (line.0, "a tool result answers no call in the file"));
        let lost = "its parent is not in the file, so it is read as following the lines before it";
        let (number, what) = results.chain(self.orphans.iter().map(|(_, orphan)| (orphan.number, lost))).min()?;
        Some(format!("line {number}: {what}"))
    }

    /// Adds a line. Returns false if it has a result that answers no call.
    pub fn add(&mut self, log: Resolver<'_>, line: &NewLine<'_>) -> bool {
        let (texts, id) = (log.texts(), log.json(line.id));
        let (named, hash) = (self.segment_of(log, line.parent), self.hash(id));
        let entries = (self.entries.len() as u32, line.entries.len() as u32);
        line.entries.iter().for_each(|&entry| push_tightly(&mut self.entries, entry));
        let (record, time) = (line.record, line.time.unwrap_or(NO_TIME));
        let mut node = Node { record, id: line.id, time, entries, segment: 0, place: 0, next: 0, followed: 0 };
        let earlier = self.look_up(log, id, hash);
        if let Some(earlier) = earlier {
            if line.entries.is_empty() || !self.entries(earlier).is_empty() {
                self.repeat(log, earlier, node, named);
                return true;
            }
            // The earlier line with this id had no entries, and so no place in the conversation. This one is added as a
            // new line.
            self.edited.push(self.nodes[earlier].segment);
            self.nodes[earlier].record = Span::default();
        }

        // A line whose parent is lost most likely followed the one before it.
        let lost = if let (Parent::Line(parent), None) = (line.parent, named) { Some(parent) } else { None };
        let sibling = lost.and_then(|parent| self.orphans.get(texts, parent));
        let parent = named.or(sibling.map(|orphan| orphan.parent)).unwrap_or(self.tip);
        let child = self.orphans.remove(texts, line.id).filter(|orphan| orphan.is_first).map(|orphan| orphan.segment);
        let (mut owner, mut is_stray) = (None, false);
        match line.entries.first() {
            Some(Entry::Response(_)) if line.response.exists() => {
                owner = self.responses.get(texts, line.response).copied()
            }
            Some(&Entry::Result(outcome)) => {
                let call_id = log.outcome(outcome).call_id;
                owner = self.calls.get(texts, call_id).copied();
                if owner.is_none() && (named.is_none() || !self.early_results.is_empty()) {
                    self.early_results.insert(texts, call_id, (line.number, node));
                    (node.entries.1, node.record) = (0, Span::default());
                } else if self.chaining == Chaining::Exact {
                    (owner, is_stray) = self.place_of_result(log, call_id, owner, parent);
                } else {
                    is_stray = owner.is_none();
                }
            }
            Some(Entry::Compaction(Summarised { after, before })) => {
                self.reaches_back +=
                    [*after, *before].into_iter().filter(|&id| id.exists() && self.find(log, id).is_none()).count();
            }
            _ => {}
        }
        // A resumed conversation may start again, as a root, with a copy of the last response.
        let original = owner.filter(|_| named == Some(0)).map(|owner| self.segments[owner as usize].last as usize);
        if original.is_some_and(|original| are_alike(self.entries(original), line.entries, log)) {
            node.entries.1 = 0;
        }

        let first = line.entries.first().filter(|_| node.entries.1 > 0);
        let segment = self.segment_for(first, owner, parent, child);
        if let Some(lost) = lost.filter(|&lost| log.json(lost) != id && self.orphans.get(texts, lost).is_none()) {
            let is_first = self.segments[segment as usize].len == 0;
            self.orphans.insert(texts, lost, Orphan { number: line.number, parent, segment, is_first });
        }
        self.reaches_back += usize::from(lost.is_some() || is_stray);
        match first {
            Some(Entry::Response(_)) if line.response.exists() => self.responses.insert(texts, line.response, segment),
            // Some gateways give every response the same id. Without this, the next turn's response would join an
            // earlier one.
            Some(Entry::Prompt(_)) => self.responses.clear(),
            _ => {}
        }
        // What came between a call and its late result, such as a compaction, stays on the branch.
        let is_late =
            owner.is_some() && named > owner && self.ancestry(parent).take(MAX_INTERPOSED).any(|it| it == segment);
        node.followed = if is_late { parent } else { segment };
        let index = self.push(log, segment, node);
        self.name(hash, earlier, index);
        for call_id in line.entries.iter().flat_map(|entry| entry.call_ids(log)) {
            if let Some((_, result)) = self.early_results.remove(texts, call_id) {
                self.find(log, result.id).into_iter().for_each(|link| self.nodes[link].followed = segment);
                self.push(log, segment, result);
            }
        }
        !is_stray
    }

    /// Makes the live branch end with the segment of the line at `index`, or with `None` empties it.
    pub fn rewind_to(&mut self, index: Option<usize>) {
        let segment = index.map_or(0, |index| self.nodes[index].followed);
        if segment != self.tip {
            self.last_step = self.new_segment(segment, true);
            self.move_tip(self.last_step);
        }
    }

    /// Gives each result of the line at `index` the outcome that `edit` returns for it, if any.
    pub fn edit_results(
        &mut self,
        log: &mut Draft<'_>,
        index: usize,
        edit: impl Fn(Resolver<'_>, Outcome) -> Option<Outcome>,
    ) {
        let Node { segment, entries: (start, len), .. } = self.nodes[index];
        for entry in &mut self.entries[start as usize..][..len as usize] {
            if let Entry::Result(outcome) = entry
                && let Some(edited) = edit(log.resolver(), *log.resolver().outcome(*outcome))
            {
                *outcome = log.keep_outcome(edited);
                self.edited.push(segment);
            }
        }
    }

    /// `segment` and those above it.
    pub(super) fn ancestry(&self, segment: u32) -> impl Iterator<Item = u32> {
        iter::successors(Some(segment), |&it| Some(self.segments[it as usize].parent)).take_while(|&it| it != 0)
    }

    /// The lines of `segment` that follow the line `after`, or all of them.
    pub(super) fn lines_after(&self, segment: u32, after: Option<usize>) -> impl Iterator<Item = usize> {
        let Segment { first, len, .. } = self.segments[segment as usize];
        let (start, passed) = after.map_or((first, 0), |node| (self.nodes[node].next, self.nodes[node].place + 1));
        let mut next = start as usize;
        (passed..len).map(move |_| {
            let after = self.nodes[next].next as usize;
            mem::replace(&mut next, after)
        })
    }

    #[inline]
    fn hash(&self, id: Json<'_>) -> u32 {
        self.hasher.hash_one(id.raw()) as u32
    }

    #[inline]
    fn look_up(&self, log: Resolver<'_>, id: Json<'_>, hash: u32) -> Option<usize> {
        let is_it = |&(other, node): &(u32, u32)| other == hash && log.json(self.nodes[node as usize].id) == id;
        self.by_id.find(spread(hash), is_it).map(|&(_, node)| node as usize)
    }

    /// Makes `node` the one that its id means, in place of an `earlier` one.
    fn name(&mut self, hash: u32, earlier: Option<usize>, node: u32) {
        self.last_named = node as usize;
        match earlier.and_then(|earlier| self.by_id.find_mut(spread(hash), |it| it.1 as usize == earlier)) {
            Some(entry) => entry.1 = node,
            None => _ = self.by_id.insert_unique(spread(hash), (hash, node), |it| spread(it.0)),
        }
    }

    fn segment_of(&self, log: Resolver<'_>, parent: Parent) -> Option<u32> {
        match parent {
            Parent::None => Some(0),
            Parent::Line(id) => self.find(log, id).map(|node| self.nodes[node].followed),
            Parent::Latest => Some(self.tip),
        }
    }

    /// For `Chaining::Exact`. If something such as a compaction was logged between a call and this result, returns the
    /// segment before that, for the result to join. The flag is set if the call is not among the ancestors. `caller` is
    /// the call's segment if it is unanswered.
    fn place_of_result(
        &self,
        log: Resolver<'_>,
        call_id: Span,
        caller: Option<u32>,
        parent: u32,
    ) -> (Option<u32>, bool) {
        let makes_call = |segment: u32| {
            let entries = self.lines_after(segment, None).take(1).flat_map(|node| self.entries(node));
            entries.flat_map(|entry| entry.call_ids(log)).any(|id| log.json(id) == log.json(call_id))
        };
        let mut before_interposed = None;
        for segment in self.ancestry(parent).take(MAX_INTERPOSED) {
            let Segment { parent, starts_step, .. } = self.segments[segment as usize];
            if Some(segment) == caller || (caller.is_none() && starts_step && makes_call(segment)) {
                return (before_interposed.filter(|_| caller.is_some()), false);
            }
            before_interposed = if starts_step { Some(parent) } else { before_interposed };
        }
        (None, caller.is_none())
    }

    /// Finds or makes the segment of a new line, and moves the tip there if the line carries the conversation on.
    /// `owner` is the response that the line is part of, and `child` a segment that has been waiting for it as its
    /// parent.
    fn segment_for(&mut self, first: Option<&Entry>, owner: Option<u32>, parent: u32, child: Option<u32>) -> u32 {
        let starts_step = matches!(
            first,
            Some(Entry::Prompt(_) | Entry::Response(_) | Entry::Compaction(_) | Entry::Branch | Entry::Rewrite { .. })
        );
        let (is_exact, above) = (self.chaining == Chaining::Exact, self.segments[parent as usize]);
        let child = child.filter(|&child| self.segments[child as usize].parent == parent);
        let is_open_ended = !is_exact && parent != 0 && (parent == self.tip || !above.has_child || child.is_some());
        let segment = match owner {
            Some(owner) => owner,
            // A queued prompt gets its own segment, because a rewind may go back to just before it.
            None if is_open_ended && matches!(first, Some(Entry::Queued(_))) && above.open_calls == 0 => {
                self.new_segment(parent, false)
            }
            None if is_open_ended && !starts_step => parent,
            None => self.new_segment(parent, starts_step || !is_exact),
        };
        if let (Some(child), None, true) = (child, owner, segment != parent) {
            (self.segments[child as usize].parent, self.segments[segment as usize].has_child) = (segment, true);
            self.edited.push(child);
        }
        if starts_step && owner.is_none() {
            self.last_step = segment;
        }
        // A tool that was running at a rewind may still log its result. Neither that nor the notes after it revive its
        // branch. Nor does a note that hangs from the middle of the conversation, as a slow hook's may, cut it short.
        let lines = &mut self.segments[segment as usize];
        lines.has_late_result |= matches!(first, Some(Entry::Result(_))) && segment < self.last_step;
        let carries_on = match first {
            _ if is_exact || starts_step => true,
            Some(Entry::Queued(_)) => true,
            Some(_) => (owner.is_some() || segment == parent) && !lines.has_late_result,
            None => false,
        };
        if !lines.has_child && (carries_on || self.tip == 0) {
            self.move_tip(segment);
        }
        segment
    }

    fn move_tip(&mut self, to: u32) {
        self.reaches_back += usize::from(to != self.tip && self.segments[to as usize].parent != self.tip);
        self.tip = to;
    }

    fn new_segment(&mut self, parent: u32, starts_step: bool) -> u32 {
        self.segments[parent as usize].has_child = true;
        push_tightly(&mut self.segments, Segment { parent, starts_step, ..Segment::default() });
        self.segments.len() as u32 - 1
    }

    fn push(&mut self, log: Resolver<'_>, segment: u32, node: Node) -> u32 {
        let (index, lines) = (self.nodes.len() as u32, &mut self.segments[segment as usize]);
        *if lines.len == 0 { &mut lines.first } else { &mut self.nodes[lines.last as usize].next } = index;
        push_tightly(&mut self.nodes, Node { segment, place: lines.len, ..node });
        (lines.last, lines.len) = (index, lines.len + 1);
        self.note_calls(log, index as usize);
        if segment < self.known && self.grown.last() != Some(&segment) {
            self.grown.push(segment);
        }
        index
    }

    /// Updates `calls` and the segment's `open_calls` with the calls and the results on the line `node`.
    fn note_calls(&mut self, log: Resolver<'_>, node: usize) {
        let Node { segment, entries: (start, len), .. } = self.nodes[node];
        for entry in &self.entries[start as usize..][..len as usize] {
            let open = &mut self.segments[segment as usize].open_calls;
            for id in entry.call_ids(log) {
                self.calls.insert(log.texts(), id, segment);
                *open = open.saturating_add(1);
            }
            if let Entry::Result(outcome) = entry {
                self.calls.remove(log.texts(), log.outcome(*outcome).call_id);
                *open = open.saturating_sub(1);
            }
        }
    }

    /// A host may write a line `again` under the id of the one at `index`. Keeps the first line's position and the last
    /// line's content.
    fn repeat(&mut self, log: Resolver<'_>, index: usize, again: Node, parent: Option<u32>) {
        let Node { segment, place, .. } = self.nodes[index];
        let Segment { len, has_child, .. } = self.segments[segment as usize];
        if !has_child && place + 1 == len && again.entries.1 > 0 {
            self.move_tip(segment);
        } else if parent == Some(self.tip) && segment < self.tip {
            // Messages that a compaction keeps may be written again after it. Their children do not undo it.
            self.nodes[index].followed = self.tip;
        }
        self.nodes[index].record = again.record;
        if are_alike(self.entries(index), &self.entries[again.entries.0 as usize..], log) {
            return self.entries.truncate(again.entries.0 as usize);
        }
        (self.nodes[index].entries, self.nodes[index].time) = (again.entries, again.time);
        self.note_calls(log, index);
        self.edited.push(segment);
    }
}

fn are_alike(one: &[Entry], other: &[Entry], log: Resolver<'_>) -> bool {
    one.len() == other.len() && iter::zip(one, other).all(|(one, other)| one.is_like(other, log))
}

/// The table takes the high bits of a hash as well as the low ones.
#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
