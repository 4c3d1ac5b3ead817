//! What pi gives a model, before it is spelled for any API.

use std::collections::HashMap;

use super::entries::SessionEntry;
use crate::format::pi::entry::{branch_text, compaction_text, shell_text};
use crate::format::pi::prompt::SystemPrompt;
use crate::json::{Json, JsonBuf, is_blank, object};
use crate::model::Ledger;

pub struct Context<'a> {
    pub system: String,
    pub tools: Vec<JsonBuf>,
    pub turns: Vec<Turn<'a>>,
}

pub enum Turn<'a> {
    User(Blocks),
    /// `is_own` is whether the model that is being asked wrote it. Another's reasoning and item ids are not sent.
    Reply {
        blocks: Blocks,
        is_own: bool,
    },
    /// Those that follow one reply.
    Results(Vec<ToolResult<'a>>),
}

pub struct ToolResult<'a> {
    pub call_id: String,
    pub blocks: Blocks,
    pub is_error: Json<'a>,
}

/// A message's content, in pi's own blocks.
pub struct Blocks(JsonBuf);

impl Blocks {
    fn of(content: Json<'_>) -> Self {
        content.str().map_or_else(|| Self(Json::trusted(&content.well_formed()).to_buf()), |text| Self::text(&text))
    }

    fn text(text: &str) -> Self {
        Self(JsonBuf::of([object! { "type": "text", "text": text }]))
    }

    /// Each block with its type.
    pub fn all(&self) -> impl Iterator<Item = (&str, Json<'_>)> {
        self.0.json().items().into_iter().map(|block| (block.get("type").unquoted().unwrap_or_default(), block))
    }

    pub fn of_type(&self, kind: &str) -> impl Iterator<Item = Json<'_>> {
        self.all().filter(move |(found, _)| *found == kind).map(|(_, block)| block)
    }

    pub fn joined_text(&self, separator: &str) -> String {
        self.of_type("text").filter_map(|block| block.get("text").str()).collect::<Vec<_>>().join(separator)
    }

    /// A result's text, for the APIs that take no blank one.
    pub fn output_text(&self) -> String {
        match self.joined_text("\n") {
            text if !is_blank(&text) => text,
            _ if self.of_type("image").next().is_some() => "(see attached image)".into(),
            _ => "(no tool output)".into(),
        }
    }
}

pub fn has_words(text: Json<'_>) -> bool {
    text.str().is_some_and(|text| !is_blank(&text))
}

pub fn data_url(image: Json<'_>) -> String {
    let [media_type, data] = image.pick(["mimeType", "data"]).map(|member| member.str().unwrap_or_default());
    format!("data:{media_type};base64,{data}")
}

impl<'a> Context<'a> {
    /// `asked` is a reply of the model that is being asked. The calls of the last reply are left as they stand.
    pub fn read(entries: &[SessionEntry<'a>], asked: Json<'_>) -> Self {
        let edits = entries.iter().filter(|entry| entry.kind == "context_edit");
        let edits = edits.map(|edit| edit.json.pick(["targetId", "replacement"]));
        let edits: HashMap<_, _> = edits.map(|[target, replacement]| (target.unquoted(), replacement)).collect();

        let mut reading = Reading::default();
        for entry in entries {
            let replacement = edits.get(&entry.id).copied();
            if !replacement.is_some_and(Json::is_nullish) {
                reading.add(entry, replacement.unwrap_or_default().get("content"), asked);
            }
        }
        let tools = reading.prompt.tools().into_iter().map(Json::to_buf).collect();
        Self { system: reading.prompt.text(), tools, turns: reading.turns }
    }
}

#[derive(Default)]
struct Reading<'a> {
    prompt: SystemPrompt,
    turns: Vec<Turn<'a>>,
    unanswered: Ledger<String>,
}

impl<'a> Reading<'a> {
    /// `edited` is the content that a later entry has put in place of this one's, if any.
    fn add(&mut self, entry: &SessionEntry<'a>, edited: Json<'_>, asked: Json<'_>) {
        let [role, content] = entry.message.pick(["role", "content"]);
        match (entry.kind, role.unquoted()) {
            ("message", Some("system")) => self.prompt.patch(entry.message),
            ("message", Some("user" | "custom")) => self.add_user(Blocks::of(edited.or(content))),
            ("message", Some("assistant")) => self.add_reply(entry.message, Blocks::of(edited.or(content)), asked),
            ("message", Some("toolResult")) => {
                let [call_id, is_error] = entry.message.pick(["toolCallId", "isError"]);
                let call_id: String = call_id.str().unwrap_or_default().into();
                self.unanswered.take(&call_id.as_str().into());
                self.add_result(ToolResult { call_id, blocks: Blocks::of(edited.or(content)), is_error });
            }
            ("custom_message", _) => self.add_user(Blocks::of(edited.or(entry.json.get("content")))),
            _ => {
                if entry.kind == "compaction" {
                    self.prompt.patch(entry.json.get("systemMessage"));
                }
                if let Some(text) = text_for_model(entry) {
                    self.add_user(Blocks::text(&text));
                }
            }
        }
    }

    fn add_user(&mut self, blocks: Blocks) {
        self.fail_unanswered_calls();
        self.turns.push(Turn::User(blocks));
    }

    fn add_reply(&mut self, message: Json<'_>, blocks: Blocks, asked: Json<'_>) {
        self.fail_unanswered_calls();
        let stop_reason = message.get("stopReason");
        if stop_reason.is("error") || stop_reason.is("aborted") {
            return;
        }
        for id in blocks.of_type("toolCall").filter_map(|call| call.get("id").str()) {
            self.unanswered.open(&(*id).into(), id.to_string());
        }
        let model = ["provider", "api", "model"];
        self.turns.push(Turn::Reply { blocks, is_own: message.pick(model) == asked.pick(model) });
    }

    fn add_result(&mut self, result: ToolResult<'a>) {
        match self.turns.last_mut() {
            Some(Turn::Results(results)) => results.push(result),
            _ => self.turns.push(Turn::Results(vec![result])),
        }
    }

    fn fail_unanswered_calls(&mut self) {
        for call_id in std::mem::take(&mut self.unanswered).waiting().cloned() {
            let blocks = Blocks::text("No result provided");
            self.add_result(ToolResult { call_id, blocks, is_error: Json::trusted("true") });
        }
    }
}

/// The user message that stands for an entry which has no content of its own.
fn text_for_model(entry: &SessionEntry<'_>) -> Option<String> {
    let [role, is_private] = entry.message.pick(["role", "excludeFromContext"]);
    match entry.kind {
        "compaction" => Some(compaction_text(entry.json.get("summary"))),
        "branch_summary" => Some(branch_text(entry.json.get("summary"))),
        "message" if role.is("bashExecution") && !is_private.is_true() => Some(shell_text(entry.message)),
        _ => None,
    }
}
