//! Folding a session's lines into its events: turns, collapsed replies, merged interactions and debug details.
//!
//! The file is append-only, so a reply that grew, a resolution or a tool's result is a later line. Joining each to the
//! earlier event is left to this reader.
//!
//! # Events
//!
//! Every event has `type`, its line's `ts`, and `turnIndex`. Each user message after the first starts the next turn.
//!
//! | `type` | Other members |
//! | --- | --- |
//! | `user` | `text, attachments?, debug?: {agentMessage}, edited?: {originalText, originalTs}` |
//! | `assistant` | `text, attachments?, noticeLevel?, noticeAction?` |
//! | `tool` | `toolName, toolInput, debug?: {toolInput?, toolResult?: {content, isError}}` |
//! | `interaction` | `id, kind?, status, text, payload?, result?, resolvedVia?, resolvedAt?`; or, from a line without an `id`, `text, subtype?` |
//!
//! - **Replies collapse.** When an assistant line follows an assistant event and one text starts with the other, they
//!   are one event, with the longer text and its `ts` (the later, if they are equal). So a host can store a reply each
//!   time it grows, but a message that is sent twice also shows once. `attachments` or `noticeLevel` on either keeps
//!   them apart: `attachments: []` is enough.
//! - **Interactions merge.** A resolution updates the latest interaction with its `id`, where that stands, and its `ts`
//!   becomes `resolvedAt`. Empty `text` keeps the earlier text. With nothing to update, it is an event of its own.
//! - **Debug records attach.** A `toolResult` goes to the latest earlier call with its `toolUseId`, and a `userPrompt`
//!   to the latest user message.
//!
//! `committedSourceIds` holds each non-empty `sourceId` once, in order.

use std::collections::{HashMap, HashSet};
use std::hash::{Hash, Hasher};

use super::line::{Line, LineType, is_set, string, texts_between_nuls};
use crate::error::Result;
use crate::json::{Encode, Json, Text, object};
use crate::memory;

/// The most that one record adds to the lists and maps of a conversation, with their room to grow.
const BYTES_PER_RECORD: usize = 768;
/// The most by which an event's JSON is longer than its lines.
const GROWTH_PER_EVENT: usize = 96;

#[derive(Default)]
pub struct Conversation<'a> {
    pub events: Vec<Event<'a>>,
    /// Distinct, in the order of their first appearance.
    pub source_ids: Vec<Json<'a>>,
    seen_source_ids: HashSet<Id<'a>>,
    turns: usize,
    records: usize,
    file_len: usize,
    /// Places in `events`: of the latest user event, and of the latest tool call and interaction with each id.
    last_user: Option<usize>,
    tools: HashMap<Id<'a>, usize>,
    interactions: HashMap<Id<'a>, usize>,
    /// The edit marker that waits for the next user line.
    edited: Option<Box<Edited<'a>>>,
    /// The text of the last event, once it has been decoded to be compared with a later reply.
    reply: Option<Text<'a>>,
}

impl<'a> Conversation<'a> {
    pub fn of(file: &'a str) -> Result<Self> {
        let mut conversation = Self { file_len: file.len(), ..Self::default() };
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', file.as_bytes()).chain([file.len()]) {
            let text = &file[start..end];
            if let Ok(line) = &Line::parse(text) {
                conversation.take(line)?;
            } else if text.contains('\0') {
                texts_between_nuls(text).flat_map(Line::parse).try_for_each(|line| conversation.take(&line))?;
            }
            start = end + 1;
        }
        Ok(conversation)
    }

    /// A bound on the length of `events` and `source_ids` as JSON.
    pub fn encoded_len(&self) -> usize {
        let source_ids: usize = self.source_ids.iter().map(|id| id.raw().len() + 1).sum();
        self.file_len + self.events.len() * GROWTH_PER_EVENT + source_ids
    }

    /// Folds in `line`. Now and then checks the room for as many records again, and for the texts that are
    /// decoded to be compared.
    fn take(&mut self, line: &Line<'a>) -> Result<()> {
        self.records += 1;
        if self.records == 1 || (self.records >= 1024 && self.records.is_power_of_two()) {
            memory::room_for(2, self.file_len.saturating_add(self.records.saturating_mul(BYTES_PER_RECORD / 2)))?;
        }
        match line.line_type() {
            Some(LineType::User) => self.user(line),
            Some(LineType::UserPrompt) => self.user_prompt(line),
            Some(LineType::Assistant) => self.assistant(line),
            Some(LineType::Tool) => self.tool(line),
            Some(LineType::ToolResult) => self.tool_result(line),
            Some(LineType::Interaction) => self.interaction(line),
            Some(LineType::EditMarker) => {
                self.edited = Some(Box::new(Edited { text: string(line.original_text), ts: string(line.original_ts) }));
            }
            None => {}
        }
        Ok(())
    }

    fn add(&mut self, line: &Line<'a>, body: Body<'a>) {
        self.reply = None;
        self.events.push(Event { ts: line.ts, turn_index: self.turns.saturating_sub(1), body });
    }

    fn body(&mut self, place: Option<usize>) -> Option<&mut Body<'a>> {
        Some(&mut self.events[place?].body)
    }

    fn user(&mut self, line: &Line<'a>) {
        if Id::of(line.source_id).is_some_and(|id| self.seen_source_ids.insert(id)) {
            self.source_ids.push(line.source_id);
        }
        self.turns += 1;
        self.last_user = Some(self.events.len());
        let (attachments, agent_message, edited) = (line.attachments, line.agent_message, self.edited.take());
        self.add(line, Body::User { text: string(line.text), attachments, agent_message, edited });
    }

    fn user_prompt(&mut self, line: &Line<'a>) {
        if let Some(Body::User { agent_message, .. }) = self.body(self.last_user) {
            copy(agent_message, line.agent_message);
        }
    }

    fn assistant(&mut self, line: &Line<'a>) {
        if !self.collapse(line) {
            let if_set = |json| if is_set(json) { json } else { Json::ABSENT };
            let (notice_level, notice_action) = (if_set(line.notice_level), if_set(line.notice_action));
            let (text, attachments) = (string(line.text), line.attachments);
            self.add(line, Body::Assistant { text, attachments, notice_level, notice_action });
        }
    }

    /// Whether `line` only repeats the last reply, as a host that saves while it streams will. The longer text stays.
    fn collapse(&mut self, line: &Line<'a>) -> bool {
        let Some(Event { ts, body: Body::Assistant { text, attachments, notice_level, .. }, .. }) =
            self.events.last_mut()
        else {
            return false;
        };
        if [*attachments, *notice_level, line.attachments, line.notice_level].into_iter().any(Json::exists) {
            return false;
        }
        let newer = string(line.text);
        // A repeat is nearly always escaped the same way, and then neither text needs decoding.
        let grew = newer.unquoted().zip(text.unquoted()).is_some_and(|(newer, older)| newer.starts_with(older));
        if !grew {
            let older = self.reply.get_or_insert_with(|| text.text().unwrap_or_default());
            let newer = newer.text().unwrap_or_default();
            if !starts_with(&newer, older) {
                return starts_with(older, &newer);
            }
        }
        (*text, *ts, self.reply) = (newer, line.ts, None);
        true
    }

    fn tool(&mut self, line: &Line<'a>) {
        if let Some(id) = Id::of(line.tool_use_id) {
            self.tools.insert(id, self.events.len());
        }
        let (name, summary) = (string(line.tool_name), string(line.tool_input));
        self.add(line, Body::Tool { name, summary, full_input: line.full_input, result: None });
    }

    fn tool_result(&mut self, line: &Line<'a>) {
        let call = Id::of(line.tool_use_id).and_then(|id| self.tools.get(&id).copied());
        if let Some(Body::Tool { result, .. }) = self.body(call) {
            *result = Some(ToolResult { content: string(line.text), is_error: line.is_error.is_true() });
        }
    }

    fn interaction(&mut self, line: &Line<'a>) {
        let &Line { id, kind, status, payload, result, resolved_via, subtype, .. } = line;
        let bare = Interaction { text: string(line.text), ..Interaction::default() };
        let Some(key) = Id::of(id) else {
            return self.add(line, Body::Interaction(Box::new(Interaction { subtype, ..bare })));
        };
        let resolved = self.interactions.get(&key).copied().filter(|_| is_set(status) && !status.is("pending"));
        if let Some(Body::Interaction(earlier)) = self.body(resolved) {
            (earlier.status, earlier.resolved_at) = (status, line.ts);
            copy(&mut earlier.result, result);
            copy(&mut earlier.resolved_via, resolved_via);
            if is_set(bare.text) {
                earlier.text = bare.text;
            }
            return;
        }
        self.interactions.insert(key, self.events.len());
        let status = status.or(Json::trusted(r#""pending""#));
        let interaction = Interaction { id, kind, status, payload, result, resolved_via, ..bare };
        self.add(line, Body::Interaction(Box::new(interaction)));
    }
}

/// Overwrites `target` unless `value` is absent.
fn copy<'a>(target: &mut Json<'a>, value: Json<'a>) {
    if value.exists() {
        *target = value;
    }
}

/// Compares by UTF-16 units, so `prefix` may end inside a character. The cost follows `prefix` alone.
fn starts_with(text: &Text<'_>, prefix: &Text<'_>) -> bool {
    let whole = prefix.without_trailing_half();
    let ends_inside_next = || {
        let next = text.as_bytes().strip_prefix(whole.as_bytes())?.get(..4)?;
        Text::from(str::from_utf8(next).ok()?).strip_prefix(&prefix.strip_prefix(&whole)?).map(drop)
    };
    text.as_bytes().starts_with(prefix.as_bytes()) || ends_inside_next().is_some()
}

/// A value that links lines, equal to another as in a JavaScript `Map`. An append stores only strings.
#[derive(PartialEq, Eq)]
enum Id<'a> {
    String(Text<'a>),
    Number(u64),
    True,
    /// An object or an array equals only itself, so its address in the file stands for it.
    Unique(usize),
}

impl<'a> Id<'a> {
    fn of(json: Json<'a>) -> Option<Self> {
        let other = || if json.is_true() { Self::True } else { Self::Unique(json.raw().as_ptr().addr()) };
        let number = || json.number().map(|number| Self::Number(number.to_bits()));
        is_set(json).then(|| json.text().map(Self::String).or_else(number).unwrap_or_else(other))
    }
}

impl Hash for Id<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::String(text) => state.write(text.as_bytes()),
            Self::Number(bits) => state.write_u64(*bits),
            Self::Unique(address) => state.write_usize(*address),
            Self::True => {}
        }
    }
}

pub struct Event<'a> {
    ts: Json<'a>,
    turn_index: usize,
    body: Body<'a>,
}

enum Body<'a> {
    User { text: Json<'a>, attachments: Json<'a>, agent_message: Json<'a>, edited: Option<Box<Edited<'a>>> },
    Assistant { text: Json<'a>, attachments: Json<'a>, notice_level: Json<'a>, notice_action: Json<'a> },
    Tool { name: Json<'a>, summary: Json<'a>, full_input: Json<'a>, result: Option<ToolResult<'a>> },
    Interaction(Box<Interaction<'a>>),
}

/// The message that a user's message replaced.
struct Edited<'a> {
    text: Json<'a>,
    ts: Json<'a>,
}

#[derive(Clone, Copy)]
struct ToolResult<'a> {
    content: Json<'a>,
    is_error: bool,
}

/// A question or an approval. The old form has only `text` and `subtype`.
#[derive(Default)]
struct Interaction<'a> {
    text: Json<'a>,
    subtype: Json<'a>,
    id: Json<'a>,
    kind: Json<'a>,
    status: Json<'a>,
    payload: Json<'a>,
    result: Json<'a>,
    resolved_via: Json<'a>,
    resolved_at: Json<'a>,
}

impl Encode for Event<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        macro_rules! event {
            ($type:literal, $($key:literal: $value:expr),* $(,)?) => {{
                let name = Json::trusted(concat!("\"", $type, "\""));
                object! { "type": name, $($key: $value,)* "ts": self.ts, "turnIndex": self.turn_index }.encode(out)
            }};
        }
        match &self.body {
            Body::User { text, attachments, agent_message, edited } => event! {
                "user",
                "text": text,
                "attachments": attachments,
                "debug": agent_message.exists().then_some(object! { "agentMessage": agent_message }),
                "edited": edited.as_ref().map(|old| object! { "originalText": old.text, "originalTs": old.ts }),
            },
            Body::Assistant { text, attachments, notice_level, notice_action } => event! {
                "assistant",
                "text": text,
                "attachments": attachments,
                "noticeLevel": notice_level,
                "noticeAction": notice_action,
            },
            Body::Tool { name, summary, full_input, result } => event! {
                "tool",
                "toolName": name,
                "toolInput": summary,
                "debug": (full_input.exists() || result.is_some()).then_some(object! {
                    "toolInput": full_input,
                    "toolResult": result.map(|it| object! { "content": it.content, "isError": it.is_error }),
                }),
            },
            Body::Interaction(interaction) => event! {
                "interaction",
                "id": interaction.id,
                "kind": interaction.kind,
                "subtype": interaction.subtype,
                "status": interaction.status,
                "text": interaction.text,
                "payload": interaction.payload,
                "result": interaction.result,
                "resolvedVia": interaction.resolved_via,
                "resolvedAt": interaction.resolved_at,
            },
        }
    }
}
