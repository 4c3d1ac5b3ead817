//! A transcript's lines as Claude Code wrote them, and the branch that it would resume.

use std::collections::HashMap;
use std::iter;

use crate::format::native;
use crate::json::{Json, JsonBuf, object};
use crate::log::Line;

pub struct Transcript<'a> {
    /// In the file's order. A line that repeats a `uuid` has taken the place of the first.
    pub lines: Vec<TranscriptLine<'a>>,
    /// Whether it is a sub-agent's. If not, the lines of sub-agents are left out.
    pub is_sub_agent: bool,
    by_uuid: HashMap<&'a str, usize>,
}

#[derive(Clone, Copy)]
pub struct TranscriptLine<'a> {
    pub json: Json<'a>,
    pub kind: &'a str,
    pub uuid: Option<&'a str>,
    pub parent: Option<&'a str>,
    pub message: Json<'a>,
    /// The `id` of the `api-request` line that a response answers.
    pub request_ref: Option<&'a str>,
    pub is_compaction: bool,
}

impl TranscriptLine<'_> {
    pub fn is_message(&self) -> bool {
        self.uuid.is_some() && matches!(self.kind, "user" | "assistant")
    }
}

impl<'a> Transcript<'a> {
    pub fn read(lines: Vec<Line<'a>>) -> Self {
        let keys = ["isSidechain", "type", "subtype", "uuid", "parentUuid", "message", "requestRef"];
        let records = native::records(lines, r#"{"parentUuid""#, &keys);
        let is_sub_agent = records.iter().all(|record| {
            let [is_sidechain, _, _, uuid, ..] = record.fields;
            is_sidechain.is_true() || !uuid.exists()
        });

        let mut transcript = Self { lines: Vec::new(), is_sub_agent, by_uuid: HashMap::new() };
        for record in records {
            let [is_sidechain, kind, subtype, uuid, parent, message, request_ref] = record.fields;
            if is_sub_agent || !is_sidechain.is_true() {
                transcript.add(TranscriptLine {
                    json: record.json,
                    kind: kind.unquoted().unwrap_or_default(),
                    uuid: uuid.unquoted(),
                    parent: parent.unquoted(),
                    message,
                    request_ref: request_ref.unquoted(),
                    is_compaction: subtype.is("compact_boundary"),
                });
            }
        }
        transcript
    }

    /// The index of the line that the next one would follow: the latest message, or the last note that hangs from it.
    pub fn leaf(&self) -> Option<usize> {
        let mut leaf = self.lines.iter().rposition(TranscriptLine::is_message)?;
        for (index, line) in self.lines.iter().enumerate().skip(leaf + 1) {
            if line.uuid.is_some() && line.parent == self.lines[leaf].uuid {
                leaf = index;
            }
        }
        Some(leaf)
    }

    /// The indexes of the line `from` and its ancestors. Parents that form a circle end it too.
    pub fn ancestry(&self, from: usize) -> impl Iterator<Item = usize> {
        let parent_of = |&index: &usize| self.by_uuid.get(self.lines[index].parent?).copied();
        iter::successors(Some(from), parent_of).take(self.lines.len())
    }

    /// Whether a parent that is not in the file parts the line `index` from earlier messages.
    pub fn is_cut_off(&self, index: usize) -> bool {
        let root = self.ancestry(index).last().unwrap_or(index);
        self.lines[root].parent.is_some() && self.lines[..root].iter().any(TranscriptLine::is_message)
    }

    pub fn of_kind(&self, kind: &str) -> impl DoubleEndedIterator<Item = (usize, &TranscriptLine<'a>)> {
        self.lines.iter().enumerate().filter(move |(_, line)| line.kind == kind)
    }

    fn add(&mut self, line: TranscriptLine<'a>) {
        let end = self.lines.len();
        match line.uuid.map_or(end, |uuid| *self.by_uuid.entry(uuid).or_insert(end)) {
            first if first < end => self.lines[first] = line,
            _ => self.lines.push(line),
        }
    }
}

/// A message's content as a list, in which a string is one text block.
pub fn blocks_of(message: Json<'_>) -> Vec<JsonBuf> {
    let content = message.get("content");
    if content.is_string() {
        return vec![JsonBuf::of(object! { "type": "text", "text": content })];
    }
    content.items().into_iter().map(Json::to_buf).collect()
}
