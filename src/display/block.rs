//! The blocks of a display: text, which arrives in pieces that may be cut inside a character, and records of tools and
//! permissions, which one event opens and a later one completes. Both folds pair records this way.

use std::mem;

use super::event::{Message, Mode, Request, Resolution, Role, ToolCall, ToolResult};
use crate::json::{Encode, Json, JsonBuf, Text, object};

/// About how many bytes the keys, the id and the offsets of a block take as JSON.
pub const WEIGHT_OF_FIELDS: usize = 160;

pub enum Block {
    Text(TextBlock),
    Record { record: Record, start_offset: i64, end_offset: i64 },
    Gap { ordinal: u64, before_offset: Option<i64> },
}

#[derive(Clone)]
pub struct TextBlock {
    pub role: Role,
    pub message_id: JsonBuf,
    pub text: StreamedText,
    pub start_offset: i64,
    pub end_offset: i64,
    pub complete: bool,
}

impl TextBlock {
    pub fn open(message: &Message<'_>, offset: i64) -> Self {
        let mut block = Self {
            role: message.role,
            message_id: message.message_id.to_buf(),
            text: StreamedText::default(),
            start_offset: offset,
            end_offset: offset,
            complete: false,
        };
        block.take_in(message, offset);
        block
    }

    #[inline]
    pub fn is_continued_by(&self, message: &Message<'_>) -> bool {
        message.start != Some(true) && message.role == self.role && message.message_id.same_text(self.message_id.json())
    }

    /// Adds `message`, and returns the position in the text at which its delta starts. A snapshot has none.
    #[inline(always)]
    pub fn take_in(&mut self, message: &Message<'_>, offset: i64) -> Option<usize> {
        let delta_from = (message.mode != Some(Mode::Snapshot)).then_some(self.text.len());
        if delta_from.is_none() {
            self.text = StreamedText::default();
        }
        self.text.push(message.text);
        self.end_offset = offset;
        if message.is_final == Some(true) {
            self.close();
        }
        delta_from
    }

    pub fn close(&mut self) {
        self.text.finish();
        self.complete = true;
    }
}

impl Block {
    /// About how many bytes it is written in.
    pub fn weight(&self) -> usize {
        let content = match self {
            Self::Text(block) => block.text.len(),
            Self::Record { record: Record { opening, outcome, .. }, .. } => {
                outcome.iter().chain([opening]).map(|part| part.json().raw().len()).sum()
            }
            Self::Gap { .. } => 0,
        };
        content + WEIGHT_OF_FIELDS
    }

    pub fn text(&self) -> Option<&StreamedText> {
        if let Self::Text(block) = self { Some(&block.text) } else { None }
    }
}

/// A block as it is written, perhaps without its text.
pub struct Shown<'a> {
    pub block: &'a Block,
    pub with_text: bool,
}

impl Encode for Block {
    fn encode(&self, out: &mut Vec<u8>) {
        Shown { block: self, with_text: true }.encode(out);
    }
}

impl Encode for Shown<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        match self.block {
            Block::Text(TextBlock { role, message_id, text, start_offset, end_offset, complete }) => object! {
                "kind": Json::trusted(r#""text""#), "id": Id("text", start_offset, None), "role": role,
                "messageId": Mended(message_id.json()), "text": self.with_text.then(|| text.since(0)),
                "startOffset": start_offset, "endOffset": end_offset, "complete": complete,
            }
            .encode(out),
            Block::Record { record, start_offset, end_offset } => {
                let (kind, tool, permission) = match record.kind {
                    RecordKind::Tool => ("tool", Some(record), None),
                    RecordKind::Permission => ("permission", None, Some(record)),
                };
                object! {
                    "kind": kind, "id": Id(kind, start_offset, None), "tool": tool, "permission": permission,
                    "startOffset": start_offset, "endOffset": end_offset,
                }
                .encode(out);
            }
            Block::Gap { ordinal, before_offset } => {
                object! { "kind": "gap", "id": Id("gap", ordinal, None), "beforeOffset": before_offset }.encode(out);
            }
        }
    }
}

/// The string `<kind>:<number>`, or `<kind>:<number>:<number>`, written without the cost of `format!`.
pub struct Id<N>(pub &'static str, pub N, pub Option<N>);

impl<N: Encode> Encode for Id<N> {
    fn encode(&self, out: &mut Vec<u8>) {
        out.push(b'"');
        out.extend_from_slice(self.0.as_bytes());
        out.push(b':');
        self.1.encode(out);
        if let Some(second) = &self.2 {
            out.push(b':');
            second.encode(out);
        }
        out.push(b'"');
    }
}

/// Text that is always valid Unicode to the reader, and grows at a cost that follows the piece.
#[derive(Clone, Default)]
pub struct StreamedText {
    /// The inside of a JSON string. Pieces are joined as written, so they are neither decoded nor escaped again.
    pub shown: String,
    /// A high surrogate that waits for its other half, or nothing.
    pub held: Text<'static>,
}

/// The inside of a JSON string.
pub struct Escaped<'a>(&'a str);

impl StreamedText {
    /// Appends the string `piece`.
    #[inline]
    pub fn push(&mut self, piece: Json<'_>) {
        let written = piece.unquoted().unwrap_or_default();
        if self.held.is_empty() && !may_hold_half(written) {
            self.shown.push_str(written);
        } else {
            self.push_decoded(&piece.text().unwrap_or_default());
        }
    }

    #[cold]
    fn push_decoded(&mut self, piece: &Text<'_>) {
        let mut text = mem::take(&mut self.held);
        text.push(piece);
        let whole = text.without_trailing_half();
        self.shown.push_str(JsonBuf::of(whole.lossy()).json().unquoted().unwrap_or_default());
        self.held = text.strip_prefix(&whole).unwrap_or_default().into_owned();
    }

    /// Gives up on a half that was waiting.
    pub fn finish(&mut self) {
        if !mem::take(&mut self.held).is_empty() {
            self.shown.push(char::REPLACEMENT_CHARACTER);
        }
    }

    /// Its size when written, which is also a position for [`since`](Self::since).
    pub fn len(&self) -> usize {
        self.shown.len()
    }

    pub fn since(&self, position: usize) -> Escaped<'_> {
        Escaped(&self.shown[position..])
    }
}

/// Every surrogate's escape starts with `\ud`. A false alarm only costs a decoding.
#[inline]
fn may_hold_half(written: &str) -> bool {
    written.as_bytes().windows(3).any(|start| matches!(start, [b'\\', b'u', b'd' | b'D']))
}

impl Encode for Escaped<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        out.push(b'"');
        out.extend_from_slice(self.0.as_bytes());
        out.push(b'"');
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RecordKind {
    Tool,
    Permission,
}

/// The key under which an open record waits for its outcome: its kind and its `callId`. Calls without an id share one
/// slot, and a later call takes a slot over.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot(pub RecordKind, pub Option<Text<'static>>);

/// No rule looks inside a record, so its two parts are kept as the objects that they are written as.
pub struct Record {
    pub kind: RecordKind,
    pub opening: JsonBuf,
    pub outcome: Option<JsonBuf>,
}

impl Slot {
    fn new(kind: RecordKind, call_id: Json<'_>) -> Self {
        Self(kind, call_id.text().map(Text::into_owned))
    }
}

impl Record {
    /// Takes in what is now known of its call. Its offset stays.
    pub fn update(&mut self, call: &ToolCall<'_>) {
        let offset = self.opening.json().get("offset").int().unwrap_or(0);
        self.opening = call.record(offset).1.opening;
    }

    fn open(kind: RecordKind, call_id: Json<'_>, opening: impl Encode) -> (Slot, Self) {
        (Slot::new(kind, call_id), Self { kind, opening: JsonBuf::of(opening), outcome: None })
    }
}

impl ToolCall<'_> {
    pub fn slot(&self) -> Slot {
        Slot::new(RecordKind::Tool, self.call_id)
    }

    pub fn record(&self, offset: i64) -> (Slot, Record) {
        let (name, call_id, args) = (Mended(self.name), Mended(self.call_id), self.args.one_line());
        let args = Mended(Json::trusted(&args));
        let headline = Mended(self.headline);
        let opening = object! { "name": name, "offset": offset, "callId": call_id, "args": args, "headline": headline };
        Record::open(RecordKind::Tool, self.call_id, opening)
    }
}

impl ToolResult<'_> {
    pub fn outcome(&self, offset: i64) -> (Slot, JsonBuf) {
        let [content, output, diff] = [self.content, self.output, self.diff].map(Mended);
        let outcome = object! {
            "ok": self.ok, "offset": offset, "content": content, "output": output, "diff": diff, "running": self.running,
        };
        (Slot::new(RecordKind::Tool, self.call_id), JsonBuf::of(outcome))
    }
}

impl Request<'_> {
    pub fn record(&self, offset: i64) -> (Slot, Record) {
        let Self { call_id, policy, options, tool_name, title, reason } = self;
        let opening = JsonBuf::of(object! {
            "callId": call_id, "policy": policy, "options": options, "offset": offset, "toolName": tool_name,
            "title": title, "reason": reason,
        });
        Record::open(RecordKind::Permission, *call_id, Mended(opening.json()))
    }
}

impl Resolution<'_> {
    pub fn outcome(&self, offset: i64) -> (Slot, JsonBuf) {
        let outcome =
            object! { "allowed": self.allowed, "optionId": Mended(self.option_id), "offset": offset, "by": self.by };
        (Slot::new(RecordKind::Permission, self.call_id), JsonBuf::of(outcome))
    }
}

impl Encode for Record {
    fn encode(&self, out: &mut Vec<u8>) {
        self.opening.encode(out);
        if let Some(outcome) = &self.outcome {
            out.pop();
            out.extend_from_slice(match self.kind {
                RecordKind::Tool => br#","result":"#,
                RecordKind::Permission => br#","resolved":"#,
            });
            outcome.encode(out);
            out.push(b'}');
        }
    }
}

/// A value that is written with U+FFFD for each unpaired half.
pub struct Mended<'a>(pub Json<'a>);

impl Encode for Mended<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        Json::trusted(&self.0.well_formed()).encode(out);
    }

    fn is_absent(&self) -> bool {
        self.0.is_absent()
    }
}
