//! The tree, and which of its branches is the live conversation.
//!
//! Its nodes are *spans*: a prompt, a response or a compaction, with the lines that follow until the next of these, in
//! the file's order. Within a span, parents do not matter. That is what keeps parallel calls together, whose results
//! each hang from their own call's line.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::sync::Arc;

use super::entry::{Entry, Response};
use crate::format::writer::Request;

/// Spans are named by their index. The first is an empty one, which stands above every root.
pub struct Tree {
    pub(super) spans: Vec<Span>,
    /// The end of the live branch.
    pub(super) tip: usize,
    pub(super) changes: Changes,
    places: HashMap<String, Place>,
    /// The span of each response since the last prompt, and of each unanswered call, by their ids.
    responses: HashMap<String, usize>,
    calls: HashMap<String, usize>,
    /// The first line to name each parent that has not come, by that parent's id.
    orphans: HashMap<String, Orphan>,
    /// Results that came before their call, by its id.
    early_results: HashMap<String, TreeLine>,
    /// That of the last response. Most have the same, and share this copy of it.
    request: Arc<Request>,
}

#[derive(Default)]
pub(super) struct Span {
    pub parent: usize,
    pub lines: Vec<TreeLine>,
    has_child: bool,
}

/// What has happened to spans since the script last looked.
#[derive(Default)]
pub(super) struct Changes {
    pub grown: HashSet<usize>,
    /// One of its lines, or its parent, is no longer the same.
    pub edited: HashSet<usize>,
}

pub struct TreeLine {
    pub number: u64,
    pub id: String,
    pub time: Option<i64>,
    /// Empty for a line that is only a link in the chain.
    pub entries: Vec<Entry>,
}

/// How a line is tied to the others.
pub struct Links<'a> {
    pub parent: Parent<'a>,
    /// The id that the lines of one response share.
    pub response: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub enum Parent<'a> {
    None,
    Line(&'a str),
    /// Whatever the conversation ends with.
    Latest,
}

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub span: usize,
    pub index: usize,
    /// The span that the line's children follow. It is a later one if the line was written again there.
    followed: usize,
}

struct Orphan {
    number: u64,
    /// The span that stands in for its parent, and the one that it starts, if it does.
    parent: usize,
    span: Option<usize>,
}

impl Default for Tree {
    fn default() -> Self {
        let (places, responses, calls, orphans, early_results, changes, request) = Default::default();
        Self {
            spans: vec![Span::default()],
            tip: 0,
            changes,
            places,
            responses,
            calls,
            orphans,
            early_results,
            request,
        }
    }
}

impl Tree {
    /// Adds a line. Returns false if it has a result that answers no call.
    pub fn add(&mut self, mut line: TreeLine, links: &Links<'_>) -> bool {
        let named = match links.parent {
            Parent::None => Some(0),
            Parent::Line(id) => self.places.get(id).map(|place| place.followed),
            Parent::Latest => Some(self.tip),
        };
        if let Some(place) = self.place(&line.id) {
            if line.entries.is_empty() || !self.spans[place.span].lines[place.index].entries.is_empty() {
                self.repeat(place, line, named);
                return true;
            }
            // It was only a link, so it has had no place in the conversation until now.
            self.changes.edited.insert(place.span);
        }
        // A line whose parent is lost most likely followed the one before it.
        let sibling = if let Parent::Line(id) = links.parent { self.orphans.get(id) } else { None };
        let parent = named.or(sibling.map(|orphan| orphan.parent)).unwrap_or(self.tip);
        let child = self.orphans.remove(&line.id).and_then(|orphan| orphan.span);
        let (owner, is_stray) = match line.entries.first() {
            Some(Entry::Response(_)) => (links.response.and_then(|id| self.responses.get(id)).copied(), false),
            Some(Entry::Result(outcome)) => {
                let (call_id, owner) = (outcome.call_id.clone(), self.calls.get(&outcome.call_id).copied());
                let is_early = owner.is_none() && (named.is_none() || !self.early_results.is_empty());
                if is_early {
                    let (id, entries) = (line.id.clone(), mem::take(&mut line.entries));
                    self.early_results.insert(call_id, TreeLine { id, entries, ..line });
                }
                (owner, owner.is_none() && !is_early)
            }
            _ => (None, false),
        };
        // A resumed conversation may start again, as a root, with a copy of the last response.
        let original = owner.filter(|_| named == Some(0)).and_then(|owner| self.spans[owner].lines.last());
        if original.is_some_and(|original| original.entries == line.entries) {
            line.entries.clear();
        }
        let span = self.span_for(&line, owner, parent, child);
        if let (Parent::Line(id), None) = (links.parent, named)
            && id != line.id
        {
            let span = Some(span).filter(|&span| self.spans[span].lines.is_empty());
            self.orphans.entry(id.into()).or_insert(Orphan { number: line.number, parent, span });
        }
        match (line.entries.first(), links.response) {
            (Some(Entry::Response(_)), Some(id)) => drop(self.responses.insert(id.into(), span)),
            // Some gateways give every response the same id.
            (Some(Entry::Prompt(_)), _) => self.responses.clear(),
            _ => {}
        }
        let early = line.entries.iter().flat_map(Entry::calls).filter_map(|call| self.early_results.remove(&call.id));
        let early: Vec<_> = early.collect();
        self.places.insert(line.id.clone(), Place { span, index: self.spans[span].lines.len(), followed: span });
        self.push(span, line);
        for result in early {
            self.places.entry(result.id.clone()).and_modify(|link| link.followed = span);
            self.push(span, result);
        }
        !is_stray
    }

    /// Drops the span of the line `id`, and all after it, from the live branch.
    pub fn rewind_before(&mut self, id: &str) {
        if let Some(place) = self.place(id) {
            self.tip = self.new_span(self.spans[place.span].parent);
            (self.responses, self.calls) = Default::default();
        }
    }

    /// What the line `id` adds, if there is one.
    pub fn entries(&self, id: &str) -> Option<&[Entry]> {
        self.place(id).map(|place| &self.spans[place.span].lines[place.index].entries[..])
    }

    pub fn is_open(&self, call_id: &str) -> bool {
        self.calls.contains_key(call_id)
    }

    /// How many parents have been named that have not come.
    pub fn missing_parents(&self) -> usize {
        self.orphans.len()
    }

    /// A warning of the first line whose parent or call has not come.
    pub fn caveat(&self) -> Option<String> {
        let results =
            self.early_results.values().map(|line| (line.number, "a tool result answers no call in the file"));
        let lost = "its parent is not in the file, so it is read as following the lines before it";
        let (number, what) = results.chain(self.orphans.values().map(|orphan| (orphan.number, lost))).min()?;
        Some(format!("line {number}: {what}"))
    }

    pub(super) fn place(&self, id: &str) -> Option<Place> {
        self.places.get(id).copied()
    }

    /// Finds or makes the span of a new line, and moves the tip there if the line carries the conversation on. `owner`
    /// is the response that the line is part of, and `child` a span that has been waiting for it as its parent.
    fn span_for(&mut self, line: &TreeLine, owner: Option<usize>, parent: usize, child: Option<usize>) -> usize {
        let first = line.entries.first();
        let starts_span =
            matches!(first, Some(Entry::Prompt(_) | Entry::Response(_) | Entry::Compaction(_) | Entry::Branch));
        let child = child.filter(|&child| self.spans[child].parent == parent);
        let is_open_ended = parent != 0 && (parent == self.tip || !self.spans[parent].has_child || child.is_some());
        let span = match owner {
            Some(owner) => owner,
            None if is_open_ended && !starts_span => parent,
            None => self.new_span(parent),
        };
        if let (Some(child), None, true) = (child, owner, span != parent) {
            (self.spans[child].parent, self.spans[span].has_child) = (span, true);
            self.changes.edited.insert(child);
        }
        // A note that is added to an abandoned branch does not revive it.
        let is_said = starts_span || owner.is_some() || matches!(first, Some(Entry::Queued(_)));
        if !self.spans[span].has_child && (is_said || self.tip == 0) {
            self.tip = span;
        }
        span
    }

    fn new_span(&mut self, parent: usize) -> usize {
        if !mem::replace(&mut self.spans[parent].has_child, true) {
            self.spans[parent].lines.shrink_to_fit();
        }
        self.spans.push(Span { parent, ..Span::default() });
        self.spans.len() - 1
    }

    fn push(&mut self, span: usize, mut line: TreeLine) {
        self.note_calls(span, &line.entries);
        line.entries.shrink_to_fit();
        line.entries.iter_mut().filter_map(Entry::blocks_mut).for_each(Vec::shrink_to_fit);
        if let Some(Entry::Response(Response { request, .. })) = line.entries.first_mut() {
            if *request == self.request { request.clone_from(&self.request) } else { self.request.clone_from(request) }
        }
        self.spans[span].lines.push(line);
        self.changes.grown.insert(span);
    }

    fn note_calls(&mut self, span: usize, entries: &[Entry]) {
        for entry in entries {
            self.calls.extend(entry.calls().map(|call| (call.id.clone(), span)));
            if let Entry::Result(outcome) = entry {
                self.calls.remove(&outcome.call_id);
            }
        }
    }

    /// Of lines with the same id, the last says what the first one's place holds.
    fn repeat(&mut self, place: Place, line: TreeLine, parent: Option<usize>) {
        let Span { lines, has_child, .. } = &self.spans[place.span];
        if !has_child && place.index + 1 == lines.len() && !line.entries.is_empty() {
            self.tip = place.span;
        } else if parent == Some(self.tip) && place.span < self.tip {
            // Messages that a compaction keeps may be written again after it. Their children do not undo it.
            self.places.insert(line.id.clone(), Place { followed: self.tip, ..place });
        }
        if lines[place.index].entries != line.entries {
            self.note_calls(place.span, &line.entries);
            self.spans[place.span].lines[place.index] = line;
            self.changes.edited.insert(place.span);
        }
    }
}
