//! The blocks of a display, and their text, which arrives in pieces that may be cut inside a character.

use std::mem;

use super::event::{Message, Mode, Role};
use super::record::{Mended, Record, RecordKind};
use crate::json::{Encode, Json, JsonBuf, Text, object};

/// The keys, the id and the offsets of a block.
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
                "kind": Json::trusted(r#""text""#), "id": Id("text", start_offset), "role": role,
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
                    "kind": kind, "id": Id(kind, start_offset), "tool": tool, "permission": permission,
                    "startOffset": start_offset, "endOffset": end_offset,
                }
                .encode(out);
            }
            Block::Gap { ordinal, before_offset } => {
                object! { "kind": "gap", "id": Id("gap", ordinal), "beforeOffset": before_offset }.encode(out);
            }
        }
    }
}

/// The string `<kind>:<number>`.
struct Id<N>(&'static str, N);

impl<N: Encode> Encode for Id<N> {
    fn encode(&self, out: &mut Vec<u8>) {
        out.push(b'"');
        out.extend_from_slice(self.0.as_bytes());
        out.push(b':');
        self.1.encode(out);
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
