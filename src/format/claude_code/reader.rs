//! Recognising the format, and reading it line by line.

use super::entry::entries;
use super::record::{OPENED, Record};
use super::shapes::Shapes;
use super::{context, find, request};
use crate::format::records::{each_record, epoch_ms, warn, warn_of_another_session};
use crate::format::tree::{Entry, Links, Parent, Script, Summarised, Tree, TreeLine};
use crate::format::writer::set_header;
use crate::json::Json;
use crate::log::{Draft, Excerpt, Format, LastRequest, Line, LinesFromEnd, Reader, Search, Session, Warnings};

pub const NAME: &str = "claude-code";

const NODE_TYPES: [&str; 5] = ["user", "assistant", "system", "attachment", "progress"];
/// The types of line that are known to be no part of the conversation.
const METADATA_TYPES: [&str; 25] = [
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

struct ClaudeCodeReader {
    tree: Tree,
    script: Script,
    shapes: Shapes,
    /// The session that the header names.
    session: Option<String>,
    /// The file has a main conversation. Until it does, the tree is a sub-agent's.
    has_main: bool,
    has_sub_agent: bool,
}

pub struct ClaudeCode;

impl Format for ClaudeCode {
    fn name(&self) -> &'static str {
        NAME
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        let [kind, uuid, session, leaf, snapshot] = line.pick(["type", "uuid", "sessionId", "leafUuid", "snapshot"]);
        let is_one_of = |types: &[&str]| types.iter().any(|name| kind.is(name));
        (is_one_of(&NODE_TYPES) && uuid.is_string() && (line.has("parentUuid") || session.exists()))
            || (is_one_of(&METADATA_TYPES) && session.or(leaf).or(snapshot).exists())
            || kind.is("api-request-route")
    }

    fn last_request(&self, lines: Vec<Line<'_>>) -> LastRequest {
        request::last_request(lines)
    }

    fn excerpt(&self, lines: &mut LinesFromEnd<'_>) -> Option<Excerpt> {
        context::excerpt(lines)
    }

    fn reader(&self) -> Box<dyn Reader> {
        let (tree, script, shapes) = (Tree::default(), Script::new(NAME), Shapes::default());
        Box::new(ClaudeCodeReader { tree, script, shapes, session: None, has_main: false, has_sub_agent: false })
    }

    fn sessions(&self, search: &mut Search<'_>) -> Vec<Session> {
        find::sessions(search)
    }
}

impl Reader for ClaudeCodeReader {
    fn read(&mut self, line: Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let number = line.number;
        each_record(line, r#"{"parentUuid""#, OPENED, warnings, &mut |record, warnings| {
            let record = Record::of(record);
            match record.kind.str() {
                Some(kind) if NODE_TYPES.contains(&&*kind) => self.read_node(number, &record, log, warnings),
                Some(_) if record.shape_hash.exists() => self.shapes.read(*record.shape_hash, *record.shape),
                Some(kind) if METADATA_TYPES.contains(&&*kind) => {}
                Some(kind) => {
                    warnings.unknown_type(&kind);
                    // A later release may put it in the chain.
                    if record.uuid.is_string() {
                        self.read_node(number, &record, log, warnings);
                    }
                }
                None => warn(warnings, number, "skipped: it has no `type`"),
            }
        });
    }

    fn flush(&mut self, log: &mut Draft<'_>) {
        self.script.update(&mut self.tree, log);
    }

    fn reaches_back(&self) -> usize {
        self.tree.missing_parents()
    }

    fn caveat(&self) -> Option<String> {
        self.tree.caveat()
    }
}

impl ClaudeCodeReader {
    fn read_node(&mut self, number: u64, record: &Record<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let Some(uuid) = record.uuid.str().filter(|uuid| !uuid.is_empty()) else {
            return warn(warnings, number, "skipped: it has no `uuid`");
        };
        let [response, message @ ..] = record.message.pick(["id", "model", "content", "usage", "stop_reason"]);
        let entries = entries(record, message, &self.shapes.current);
        let mut line = TreeLine { number, id: uuid.into(), time: epoch_ms(*record.time), entries };

        let is_sub_agent = record.is_sub_agent();
        if is_sub_agent && self.has_main {
            // It stays as a link, in case a line of the main conversation names it as its parent.
            line.entries.clear();
            self.tree.add(line, &Links { parent: Parent::Latest, response: None });
            return;
        }
        if !is_sub_agent && !self.has_main && !line.entries.is_empty() {
            self.has_main = true;
            if self.has_sub_agent {
                self.tree = Tree::default();
                self.script.clear(log);
            }
        }
        self.has_sub_agent |= is_sub_agent;

        let (named, logical) = (record.parent.str(), record.logical_parent.str());
        // The history before a compaction stays in the log, where the summary replaces it for the model. With messages
        // preserved, the logical parent may be the last of those, and not the last of the history.
        let parent = match (line.entries.first(), named.as_deref(), logical.as_deref()) {
            (_, Some(named), _) => Parent::Line(named),
            (Some(Entry::Compaction(Summarised { after: None, before: None })), _, Some(logical))
                if self.tree.entries(logical).is_some() =>
            {
                Parent::Line(logical)
            }
            (Some(Entry::Compaction(_)), ..) => Parent::Latest,
            _ => Parent::None,
        };

        // A resumed file may start with lines of the session that it came from.
        let session = record.session.str();
        if self.session.is_none()
            || (!is_sub_agent && session.is_some() && session.as_deref() != self.session.as_deref())
        {
            if self.session.is_some() && matches!(parent, Parent::None) && self.tree.entries(&line.id).is_none() {
                warn_of_another_session(warnings, number);
            }
            let session = self.session.insert(session.map_or(NAME.into(), String::from));
            set_header(log, session, line.time.unwrap_or(0), *record.cwd);
        }
        if !self.tree.add(line, &Links { parent, response: response.str().as_deref() }) {
            warn(warnings, number, "a tool result answers no call that is open before it");
        }
    }
}
