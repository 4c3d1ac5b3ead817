//! Reading a transcript line by line into a tree.
//!
//! Lines with a `uuid` become its nodes. The others are kept beside it as notes, because rebuilding a request and
//! copying the session need them.

use std::ops::RangeInclusive;

use super::line::Line;
use super::results::Results;
use crate::builder::{BranchWriter, Chaining, Entry, NewLine, Parent, Summarised, Tree};
use crate::format::records::{UNREADABLE, each_record, epoch_ms};
use crate::json::{Json, Record};
use crate::log::{self, Draft, IdMap, InstructionsId, Reader, Resolver, Span, Warnings};
use crate::memory::push_tightly;

pub const NAME: &str = "claude-code";

pub const NODE_TYPES: [&str; 5] = ["user", "assistant", "system", "attachment", "progress"];
/// The types of line that are known to be no part of the conversation.
pub const METADATA_TYPES: [&str; 44] = [
    "agent-color",
    "agent-name",
    "agent-setting",
    "ai-title",
    "api-request",
    "api-request-blob",
    "api-request-resumed",
    "api-request-route",
    "api-request-shape",
    "artifact-autoreact-ledger",
    "artifact-comment-monitor",
    "atis-latch",
    "attribution-snapshot",
    "bridge-session",
    "call-started",
    "content-replacement",
    "continued-in",
    "cost-state",
    "custom-title",
    "data-flow-incomplete",
    "data-flow-records",
    "declined-call",
    "ended-by-model",
    "file-history-delta",
    "fork-request",
    "file-history-snapshot",
    "frame-link",
    "history-suppression",
    "host-row",
    "isolation-latch",
    "last-prompt",
    "memory-mode",
    "mode",
    "observer-ref",
    "permission-mode",
    "pr-link",
    "queue-operation",
    "relocated",
    "result",
    "started",
    "summary",
    "tag",
    "tools-used",
    "worktree-state",
];

pub struct ClaudeCodeReader {
    /// The lines of sub-agents are in it only as links, with no record.
    pub tree: Tree,
    /// The lines that are not in the tree.
    pub notes: Vec<Note>,
    /// The file has a main conversation. Until it does, the tree is a sub-agent's.
    pub has_main: bool,
    has_sub_agent: bool,
    /// A session has started in it that does not carry on the one before.
    pub is_joined: bool,
    /// How many lines the tree had when a `last-prompt` last chose its leaf.
    pub rewound_after: usize,
    /// How many `last-prompt` lines have named a leaf that is not in the tree, as happens when it lies before an
    /// excerpt.
    lost_leaves: usize,
    preserved: Option<Preserved>,
    results: Results,
    /// The session that the header names.
    session: Span,
    branch_writer: BranchWriter,
    /// The system prompt and the tools under each hash, and those of the last request.
    shapes: IdMap<InstructionsId>,
    instructions: InstructionsId,
    /// The entries of the line being read. The buffer is used again for each line.
    entries: Vec<Entry>,
}

/// The lines that the last compaction keeps after its summary. Claude Code moves them there when it loads a transcript,
/// so a later line that hangs from one of them has the summary before it, and not the history.
struct Preserved {
    /// Their indexes in the tree.
    lines: RangeInclusive<usize>,
    kept: Summarised,
    /// The `uuid` of the summary.
    anchor: Span,
}

/// A line that is no part of the conversation, such as an `api-request` or a title.
pub struct Note {
    pub record: Span,
    pub kind: NoteKind,
    /// What other lines name it by. For a route, it is the server's name.
    pub key: Span,
    /// How many lines the tree had when it came.
    pub after: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum NoteKind {
    Request,
    Blob,
    Shape,
    Route,
    Other,
}

impl Reader for ClaudeCodeReader {
    fn read(&mut self, line: log::Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let number = line.number;
        each_record(&line, r#"{"parentUuid""#, warnings, |line: &Line<'_>, warnings| match line.kind.str() {
            Some(kind) if NODE_TYPES.contains(&&*kind) => self.read_node(number, line, log, warnings),
            Some(kind) if line.shape_hash.exists() || METADATA_TYPES.contains(&&*kind) => {
                if kind == "content-replacement" && !self.results.replace(line, &mut self.tree, log) {
                    warnings.line(number, "it changes what the model sees in a way that is not known");
                }
                self.read_note(&kind, line, log)
            }
            Some(kind) => {
                warnings.unknown_type(&kind);
                // A later release may put it in the chain.
                if line.uuid.is_string() {
                    self.read_node(number, line, log, warnings)
                } else {
                    self.read_note(&kind, line, log)
                }
            }
            None => warnings.line(number, "skipped: it has no `type`"),
        });
    }

    fn flush(&mut self, log: &mut Draft<'_>) {
        self.branch_writer.update(&mut self.tree, log);
    }

    fn reaches_back(&self) -> usize {
        self.tree.reaches_back() + self.lost_leaves
    }

    fn caveat(&self) -> Option<String> {
        self.tree.caveat()
    }
}

impl ClaudeCodeReader {
    pub fn new() -> Self {
        let (notes, session, branch_writer, shapes, instructions, entries) = Default::default();
        let (tree, has_main, has_sub_agent, is_joined) = (Tree::new(Chaining::Grouped), false, false, false);
        let (rewound_after, lost_leaves, preserved, results) = Default::default();
        Self {
            tree,
            notes,
            has_main,
            has_sub_agent,
            is_joined,
            rewound_after,
            lost_leaves,
            preserved,
            results,
            session,
            branch_writer,
            shapes,
            instructions,
            entries,
        }
    }

    /// The line at `index` in the tree. Its members are absent if it is a sub-agent's.
    pub fn line<'a>(&self, log: Resolver<'a>, index: usize) -> Line<'a> {
        Line::of(log.json(self.tree.nodes()[index].record))
    }

    /// Of the `live` lines, the one that the next would follow: the latest message, or the last note that hangs from
    /// it.
    pub fn leaf(&self, log: Resolver<'_>, live: &[usize]) -> Option<usize> {
        let mut in_file_order = live.to_vec();
        in_file_order.sort_unstable();
        let last_message = in_file_order.iter().rposition(|&index| self.line(log, index).is_message())?;
        let hangs_from =
            |leaf: usize, index: usize| self.line(log, index).parent == log.json(self.tree.nodes()[leaf].id);
        in_file_order[last_message..]
            .iter()
            .copied()
            .reduce(|leaf, index| if hangs_from(leaf, index) { index } else { leaf })
    }

    /// The notes of the session that has the `live` lines. Those of a session before it in the file come before them
    /// all.
    pub fn own_notes(&self, live: &[usize]) -> &[Note] {
        let first = live.iter().min().filter(|_| self.is_joined);
        &self.notes[self.notes.partition_point(|note| first.is_some_and(|&first| note.after as usize <= first))..]
    }

    fn read_note(&mut self, kind: &str, line: &Line<'_>, log: &mut Draft<'_>) {
        if line.is_sub_agent() && self.has_main {
            return;
        }
        self.results.follow_tasks(line, &mut self.tree, log);
        if let Some(leaf) = line.chosen_leaf() {
            self.choose_leaf(leaf, log);
        }
        let hash = log.name(line.shape_hash);
        if hash.exists() && line.shape.is_object() && self.shapes.get(log.texts(), hash).is_none() {
            let instructions = line.instructions(log);
            let kept = log.keep_instructions(instructions);
            self.shapes.insert(log.texts(), hash, kept);
        }
        self.instructions = self.shapes.get(log.texts(), hash).copied().unwrap_or(self.instructions);
        let (kind, key) = match kind {
            "api-request" => (NoteKind::Request, line.id),
            "api-request-blob" => (NoteKind::Blob, line.hash),
            "api-request-shape" => (NoteKind::Shape, line.shape_hash),
            "api-request-route" => (NoteKind::Route, line.provider),
            _ => (NoteKind::Other, Json::ABSENT),
        };
        let after = self.tree.nodes().len() as u32;
        push_tightly(&mut self.notes, Note { record: log.span(line.json), kind, key: log.name(key), after });
    }

    /// Rewinds to the `leafUuid` of a `last-prompt` line. A null one empties the conversation.
    fn choose_leaf(&mut self, leaf: Json<'_>, log: &mut Draft<'_>) {
        let id = log.name(leaf);
        let index = self.tree.find(log.resolver(), self.in_place_of(id, log.resolver()));
        if index.is_some() || leaf.is_nullish() {
            self.tree.rewind_to(index);
            self.rewound_after = self.tree.nodes().len();
        } else {
            self.lost_leaves += 1;
        }
    }

    fn read_node(&mut self, number: u64, line: &Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        if !line.uuid.has_text() {
            return warnings.line(number, "skipped: it has no `uuid`");
        }
        let (id, time, is_sub_agent) = (log.name(line.uuid), epoch_ms(line.time), line.is_sub_agent());
        let (record, response) = Default::default();
        let link = NewLine { number, record, id, parent: Parent::Latest, response, time, entries: &[] };
        if is_sub_agent && self.has_main {
            // It stays as a link, in case a line of the main conversation names it as its parent.
            self.tree.add(log.resolver(), &link);
            return;
        }
        if line.is_unreadable() {
            warnings.line(number, UNREADABLE);
        }
        self.entries.clear();
        line.entries(log, self.instructions, &mut self.entries);
        if !is_sub_agent && !self.has_main && !self.entries.is_empty() {
            self.has_main = true;
            if self.has_sub_agent {
                self.tree = Tree::new(Chaining::Grouped);
                self.notes.retain(|note| !Line::of(log.json(note.record)).is_sub_agent());
                self.notes.iter_mut().for_each(|note| note.after = 0);
                (self.rewound_after, self.preserved, self.results) = Default::default();
                self.branch_writer.clear(log);
            }
        }
        self.has_sub_agent |= is_sub_agent;

        let parent = self.parent_of(line, log);
        // A resumed file may start with lines of the session that it came from.
        if !self.session.exists()
            || (!is_sub_agent && line.session.is_string() && !line.session.same_text(log.json(self.session)))
        {
            if self.session.exists() && parent == Parent::None && self.tree.find(log.resolver(), id).is_none() {
                warnings.another_session(number);
                (self.is_joined, self.instructions) = (true, InstructionsId::default());
            }
            let session = line.session.str().unwrap_or(NAME.into());
            self.session = log.derive(&session);
            log.set_header(&session, time.unwrap_or(0), line.cwd);
        }
        self.follow_preserved(line, parent, log);
        let (record, response) = (log.span(line.json), log.name(line.message.id));
        if !self.tree.add(log.resolver(), &NewLine { record, parent, response, entries: &self.entries, ..link }) {
            warnings.line(number, "a tool result answers no call that is open before it");
        }
        self.results.follow_tasks(line, &mut self.tree, log);
    }

    /// Notes what a compaction preserves. A prompt that is rewound into the midst of that repeats the compaction.
    fn follow_preserved(&mut self, line: &Line<'_>, parent: Parent, log: &mut Draft<'_>) {
        let find = |id| self.tree.find_named(log.resolver(), id);
        match (self.entries.first(), &self.preserved, parent) {
            (Some(&Entry::Compaction(kept)), ..) => {
                let [anchor, head, tail] = line.preserved();
                let lines = find(head).zip(find(tail)).filter(|_| kept.before.exists());
                self.preserved =
                    lines.map(|(head, tail)| Preserved { lines: head..=tail, kept, anchor: log.name(anchor) });
            }
            (
                Some(Entry::Prompt(_) | Entry::Context(_)),
                Some(Preserved { lines, kept, anchor }),
                Parent::Line(parent),
            ) if line.is_message()
                && find(log.json(parent)).is_some_and(|parent| lines.contains(&parent))
                && find(line.uuid).is_none() =>
            {
                if let Some(&[summary @ Entry::Context(_)]) = find(log.json(*anchor)).map(|it| self.tree.entries(it)) {
                    self.entries.splice(..0, [Entry::Compaction(*kept), summary]);
                }
            }
            _ => {}
        }
    }

    /// The summary if `id` is the last of the lines that are preserved after it, and else `id`.
    fn in_place_of(&self, id: Span, log: Resolver<'_>) -> Span {
        let is_last = |it: &&Preserved| {
            log.json(self.tree.nodes()[*it.lines.end()].id) == log.json(id) && self.tree.find(log, it.anchor).is_some()
        };
        self.preserved.as_ref().filter(is_last).map_or(id, |it| it.anchor)
    }

    /// The history before a compaction stays in the log, where the summary replaces it for the model. With messages
    /// preserved before the summary, the logical parent is the last of those, and not the last of the history.
    fn parent_of(&self, line: &Line<'_>, log: &mut Draft<'_>) -> Parent {
        let [named, logical] = [line.parent, line.logical_parent].map(|id| log.name(id));
        match self.entries.first() {
            _ if named.exists() => Parent::Line(self.in_place_of(named, log.resolver())),
            Some(&Entry::Compaction(kept)) if kept.after.exists() => Parent::Latest,
            // Straight after a rewind, only `logicalParentUuid` and the last preserved line show which branch was
            // compacted.
            Some(Entry::Compaction(_)) => {
                let [.., tail] = line.preserved();
                let known = [log.json(logical), tail].map(|id| self.tree.find_named(log.resolver(), id));
                known
                    .into_iter()
                    .max()
                    .flatten()
                    .map_or(Parent::Latest, |last| Parent::Line(self.tree.nodes()[last].id))
            }
            _ => Parent::None,
        }
    }
}
