//! Claude Code transcripts.
//!
//! File order is not conversation order: each line names its parent, and a rewind leaves the old branch in the file.
//! Reading a line only adds it to the tree. The events are those of the live branch, brought up to date once a batch.

mod entry;
mod graph;
mod script;

use entry::Entry;
use graph::{Content, Graph, Links};
use script::{Change, Script};
use serde::{Deserialize, Serialize};

use super::reader::Reader;
use super::records::{each_record, epoch_ms, warn};
use super::writer::{MAX_NAME_CHARS, set_header};
use crate::json::{Json, first};
use crate::log::{Draft, Line, Warnings};

const NAME: &str = "claude-code";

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
const KEYS: [&str; 17] = [
    "type",
    "uuid",
    "parentUuid",
    "logicalParentUuid",
    "timestamp",
    "sessionId",
    "cwd",
    "isSidechain",
    "teamName",
    "agentId",
    "isMeta",
    "isCompactSummary",
    "isApiErrorMessage",
    "message",
    "subtype",
    "compactMetadata",
    "attachment",
];

#[derive(Default, Serialize, Deserialize)]
pub struct ClaudeCodeReader {
    graph: Graph,
    script: Script,
    /// The session that the header names.
    session: Option<String>,
}

impl Reader for ClaudeCodeReader {
    fn recognises(line: Json<'_>) -> bool {
        let [kind, uuid, session, leaf, snapshot] = line.pick(["type", "uuid", "sessionId", "leafUuid", "snapshot"]);
        let is_one_of = |types: &[&str]| types.iter().any(|name| kind.is(name));
        (is_one_of(&NODE_TYPES) && uuid.is_string() && (line.has("parentUuid") || session.exists()))
            || (is_one_of(&METADATA_TYPES) && session.or(leaf).or(snapshot).exists())
    }

    fn read(&mut self, line: Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let number = line.number;
        each_record(line, r#"{"parentUuid""#, &KEYS, warnings, |row, warnings| match row.fields[0].str() {
            Some(kind) if NODE_TYPES.contains(&&*kind) => self.read_node(&kind, number, row.fields, log, warnings),
            Some(kind) if METADATA_TYPES.contains(&&*kind) => {}
            Some(kind) => {
                warnings.unknown_type(&kind);
                // A later release may put it in the chain.
                if row.fields[1].is_string() {
                    self.read_node(&kind, number, row.fields, log, warnings);
                }
            }
            None => warn(warnings, number, "skipped: it has no `type`"),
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
        fields: [Json<'_>; 17],
        log: &mut Draft<'_>,
        warnings: &mut Warnings,
    ) {
        let [_, uuid, parent, logical_parent, time, session, cwd, sidechain, team, agent, rest @ ..] = fields;
        let [is_meta, is_summary, is_api_error, message, subtype, compaction, attachment] = rest;
        let Some(uuid) = uuid.str().filter(|uuid| !uuid.is_empty()) else {
            return warn(warnings, number, "skipped: it has no `uuid`");
        };
        let [message_id, body @ ..] = message.pick(["id", "model", "content", "usage", "stop_reason"]);
        let entry = match kind {
            "user" => Entry::user(body[1], is_meta.is_true() || is_summary.is_true()),
            "assistant" => Entry::assistant(body, is_api_error.is_true()),
            "system" => Entry::system(subtype, compaction),
            "attachment" => Entry::attachment(attachment),
            _ => Entry::Nothing,
        };
        let is_sub_agent = sidechain.is_true() || team.unquoted().is_some_and(|name| !name.is_empty());
        let agent = is_sub_agent.then(|| first(&agent.str().unwrap_or_default(), MAX_NAME_CHARS).into());
        let time = epoch_ms(time);

        // A resumed file may start with lines of the session that it came from.
        let session = session.str();
        if self.session.is_none()
            || (!is_sub_agent && session.is_some() && session.as_deref() != self.session.as_deref())
        {
            set_header(log, self.session.insert(session.map_or(NAME.into(), String::from)), time.unwrap_or(0), cwd);
        }

        // The history before a compaction stays in the log, where the summary replaces it for the model.
        let parent = if matches!(entry, Entry::Compaction { .. }) { parent.or(logical_parent) } else { parent }.str();
        let (message_id, is_message) = (message_id.str(), matches!(kind, "user" | "assistant") && !is_meta.is_true());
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
