//! The text of a block, which arrives in pieces that may be cut inside a character.

use std::mem;

use crate::json::{Encode, Json, JsonBuf, Text};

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
