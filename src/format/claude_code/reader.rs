//! Reading a log line by line.

use super::line::Line;
use crate::builder::{Chaining, Entry, NewLine, Parent, Script, Summarised, Tree};
use crate::format::records::{each_record, epoch_ms};
use crate::json::{Json, Record};
use crate::log::{self, Draft, IdMap, InstructionsId, Reader, Resolver, Span, Warnings};
use crate::memory::push_tightly;

pub const NAME: &str = "claude-code";

pub const NODE_TYPES: [&str; 5] = ["user", "assistant", "system", "attachment", "progress"];
/// The types of line that are known to be no part of the conversation.
pub const METADATA_TYPES: [&str; 25] = [
    "agent-name",
    "ai-title",
    "api-request",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "atis-latch",
    "bridge-session",
    "call-started",
    "cost-state",
    "custom-title",
    "file-history-snapshot",
    "frame-link",
    "last-prompt",
    "mode",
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
    /// The session that the header names.
    session: Span,
    script: Script,
    /// The system prompt and the tools under each hash, and those of the last request.
    shapes: IdMap<InstructionsId>,
    instructions: InstructionsId,
    /// Those of the line being read.
    entries: Vec<Entry>,
}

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
        self.script.update(&mut self.tree, log);
    }

    fn reaches_back(&self) -> usize {
        self.tree.reaches_back()
    }

    fn caveat(&self) -> Option<String> {
        self.tree.caveat()
    }
}

impl ClaudeCodeReader {
    pub fn new() -> Self {
        let (notes, session, script, shapes, instructions, entries) = Default::default();
        let (tree, has_main, has_sub_agent, is_joined) = (Tree::new(Chaining::Grouped), false, false, false);
        Self { tree, notes, has_main, has_sub_agent, is_joined, session, script, shapes, instructions, entries }
    }

    /// The line at `index` in the tree. Its members are absent if it is a sub-agent's.
    pub fn line<'a>(&self, log: Resolver<'a>, index: usize) -> Line<'a> {
        Line::of(log.json(self.tree.nodes()[index].record))
    }

    /// Of the `live` lines, the one that the next would follow: the latest message, or the last note that hangs from it.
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

    /// The notes of the session that has the `live` lines. Those of a session before it in the file come before them all.
    pub fn own_notes(&self, live: &[usize]) -> &[Note] {
        let first = live.iter().min().filter(|_| self.is_joined);
        &self.notes[self.notes.partition_point(|note| first.is_some_and(|&first| note.after as usize <= first))..]
    }

    fn read_note(&mut self, kind: &str, line: &Line<'_>, log: &mut Draft<'_>) {
        if line.is_sub_agent() && self.has_main {
            return;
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
        self.entries.clear();
        line.entries(log, self.instructions, &mut self.entries);
        if !is_sub_agent && !self.has_main && !self.entries.is_empty() {
            self.has_main = true;
            if self.has_sub_agent {
                self.tree = Tree::new(Chaining::Grouped);
                self.notes.retain(|note| !Line::of(log.json(note.record)).is_sub_agent());
                self.notes.iter_mut().for_each(|note| note.after = 0);
                self.script.clear(log);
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
        let (record, response) = (log.span(line.json), log.name(line.message.id));
        if !self.tree.add(log.resolver(), &NewLine { record, parent, response, entries: &self.entries, ..link }) {
            warnings.line(number, "a tool result answers no call that is open before it");
        }
    }

    /// The history before a compaction stays in the log, where the summary replaces it for the model. With messages
    /// preserved, the logical parent may be the last of those, and not the last of the history.
    fn parent_of(&self, line: &Line<'_>, log: &mut Draft<'_>) -> Parent {
        let [named, logical] = [line.parent, line.logical_parent].map(|id| log.name(id));
        match self.entries.first() {
            _ if named.exists() => Parent::Line(named),
            Some(&Entry::Compaction(kept)) => {
                let is_known = kept == Summarised::default() && self.tree.find(log.resolver(), logical).is_some();
                if is_known { Parent::Line(logical) } else { Parent::Latest }
            }
            _ => Parent::None,
        }
    }
}
