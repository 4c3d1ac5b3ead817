//! Recognising the format, and reading it line by line.

use super::entry::Entry;
use super::find;
use super::graph::{Content, Graph, Links};
use super::record::Record;
use super::request;
use super::script::{Change, NAME, Script};

use crate::format::records::{each_record, epoch_ms, warn};
use crate::format::writer::{MAX_NAME_CHARS, set_header};
use crate::json::{Json, first};
use crate::log::{Draft, Format, LastRequest, Line, Reader, Search, Session, Warnings};

const NODE_TYPES: [&str; 5] = ["user", "assistant", "system", "attachment", "progress"];
/// The types of line that are known to be no part of the conversation.
const METADATA_TYPES: [&str; 18] = [
    "agent-name",
    "ai-title",
    "atis-latch",
    "bridge-session",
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
    "worktree-state",
];
#[derive(Default)]
struct ClaudeCodeReader {
    graph: Graph,
    script: Script,
    /// The session that the header names.
    session: Option<String>,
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
    }

    fn last_request(&self, lines: Vec<Line<'_>>) -> LastRequest {
        request::last_request(lines)
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(ClaudeCodeReader::default())
    }

    fn sessions(&self, search: &mut Search<'_>) -> Vec<Session> {
        find::sessions(search)
    }
}

impl Reader for ClaudeCodeReader {
    fn read(&mut self, line: Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let number = line.number;
        each_record(line, r#"{"parentUuid""#, &Record::KEYS, warnings, |row, warnings| {
            let record = Record::new(row.fields);
            match record.kind.str() {
                Some(kind) if NODE_TYPES.contains(&&*kind) => self.read_node(&kind, number, &record, log, warnings),
                Some(kind) if METADATA_TYPES.contains(&&*kind) => {}
                Some(kind) => {
                    warnings.unknown_type(&kind);
                    // A later release may put it in the chain.
                    if record.uuid.is_string() {
                        self.read_node(&kind, number, &record, log, warnings);
                    }
                }
                None => warn(warnings, number, "skipped: it has no `type`"),
            }
        });
    }

    fn flush(&mut self, log: &mut Draft<'_>) {
        self.script.update(&mut self.graph, log);
    }

    fn caveat(&self) -> Option<String> {
        let &[root, child, ..] = self.graph.branch() else { return None };
        let line = self.graph.node(root)?.line.is_none().then_some(self.graph.node(child)?.line?)?;
        Some(format!("line {line}: its parent is not in the file, so the conversation starts here"))
    }
}

impl ClaudeCodeReader {
    fn read_node(
        &mut self,
        kind: &str,
        number: u64,
        record: &Record<'_>,
        log: &mut Draft<'_>,
        warnings: &mut Warnings,
    ) {
        let Some(uuid) = record.uuid.str().filter(|uuid| !uuid.is_empty()) else {
            return warn(warnings, number, "skipped: it has no `uuid`");
        };
        let [message_id, body @ ..] = record.message.pick(["id", "model", "content", "usage", "stop_reason"]);
        let entry = match kind {
            "user" => Entry::user(body[1], record.is_meta.is_true() || record.is_summary.is_true()),
            "assistant" => Entry::assistant(body, record.is_api_error.is_true()),
            "system" => Entry::system(record.subtype, record.compaction),
            "attachment" => Entry::attachment(record.attachment),
            _ => Entry::Nothing,
        };
        let is_sub_agent = record.is_sidechain.is_true() || record.team.unquoted().is_some_and(|name| !name.is_empty());
        let agent = is_sub_agent.then(|| first(&record.agent.str().unwrap_or_default(), MAX_NAME_CHARS).into());
        let time = epoch_ms(record.time);

        // A resumed file may start with lines of the session that it came from.
        let session = record.session.str();
        if self.session.is_none()
            || (!is_sub_agent && session.is_some() && session.as_deref() != self.session.as_deref())
        {
            set_header(
                log,
                self.session.insert(session.map_or(NAME.into(), String::from)),
                time.unwrap_or(0),
                record.cwd,
            );
        }

        // The history before a compaction stays in the log, where the summary replaces it for the model.
        let parent = if matches!(entry, Entry::Compaction { .. }) {
            record.parent.or(record.logical_parent)
        } else {
            record.parent
        }
        .str();
        let (message_id, is_message) =
            (message_id.str(), matches!(kind, "user" | "assistant") && !record.is_meta.is_true());
        let links = Links { uuid: &uuid, parent: parent.as_deref(), message_id: message_id.as_deref(), is_message };
        let Some((node, is_repeat)) = self.graph.add(number, &links, Content { entry, time, agent }) else { return };
        match (node.response, &node.content.entry) {
            (Some(response), _) => {
                self.script.response_changed(response, if is_repeat { Change::Edited } else { Change::Grown });
            }
            (None, Entry::Results(..)) => {
                warn(warnings, number, "a tool result answers no call that is open before it")
            }
            (None, _) => {}
        }
    }
}
