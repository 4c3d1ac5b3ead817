//! Turning a file's bytes into UTF-8 text.
//!
//! Hosts write Zstandard frames, the last of which may still be growing. People also save copies of a log gzipped, or
//! in UTF-16, and those are decoded whole. So is a chat that an earlier Gemini CLI wrote as one indented object, or a
//! session that OpenCode exported as one, which becomes one line.

use std::io::{self, Read};
use std::ops::ControlFlow;

use encoding_rs::{Encoding, UTF_8};
use flate2::read::MultiGzDecoder;

use crate::error::{Error, ErrorKind, Result};
use crate::json::{Json, utf8};
use crate::memory;
use crate::platform::zstandard::Decoder;

const GZIP: [u8; 2] = [0x1F, 0x8B];

/// Whether a file that starts with `head` is gzipped, or in UTF-16.
pub fn is_encoded(head: &[u8]) -> bool {
    head.starts_with(&GZIP) || utf16_of(head).is_some()
}

/// Whether the first line of a file that starts with `head` is a brace alone.
pub fn is_indented(head: &[u8]) -> bool {
    matches!(without_mark(head), [b'{', b'\n' | b'\r', ..])
}

/// Whether `bytes` are the start of an indented object, whose end is still to be written.
pub fn is_torn(bytes: &[u8]) -> bool {
    is_indented(bytes) && !bytes.trim_ascii_end().ends_with(b"\n}") && document(bytes).is_none()
}

fn document(bytes: &[u8]) -> Option<Json<'_>> {
    utf8(without_mark(bytes)).and_then(Json::parse).ok()
}

/// `bytes` without a UTF-8 byte-order mark.
fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes)
}

/// The text in `bytes` as UTF-8. `None` if there is more of it than `max_bytes`.
pub fn decode(mut bytes: Vec<u8>, max_bytes: usize) -> Result<Option<Vec<u8>>> {
    if bytes.starts_with(&GZIP) {
        let Some(plain) = gunzip(&bytes, max_bytes as u64)? else { return Ok(None) };
        bytes = plain;
    }
    if let Some(utf16) = utf16_of(&bytes) {
        memory::room_for(2, bytes.len())?;
        // A copy that is still being written may end inside a unit.
        let text = utf16.decode_without_bom_handling_and_without_replacement(&bytes[..bytes.len() & !1]);
        bytes =
            text.ok_or_else(|| ErrorKind::BadInput.because("damaged UTF-16: unpaired surrogate"))?.into_owned().into();
    }
    let is_chat = |json: &Json<'_>| {
        let [session, project, info, messages] = json.pick(["sessionId", "projectHash", "info", "messages"]);
        messages.exists() && ((session.exists() && project.exists()) || info.has("id"))
    };
    if let Some(chat) = is_indented(&bytes).then(|| document(&bytes)).flatten().filter(is_chat) {
        memory::room_for(2, bytes.len())?;
        bytes = (chat.compact().into_owned() + "\n").into();
    }
    Ok((bytes.len() <= max_bytes).then_some(bytes))
}

/// Decompresses `bytes`, or returns `None` if they expand past `limit`. A first pass only counts the output, so that a
/// gzip bomb costs no memory.
fn gunzip(bytes: &[u8], limit: u64) -> Result<Option<Vec<u8>>> {
    let damaged = |error| ErrorKind::BadInput.because(format_args!("damaged gzip file: {error}"));
    let size =
        io::copy(&mut MultiGzDecoder::new(bytes).take(limit.saturating_add(1)), &mut io::sink()).map_err(damaged)?;
    if size > limit {
        return Ok(None);
    }
    let mut plain = memory::buffer(size as usize)?;
    MultiGzDecoder::new(bytes).read_to_end(&mut plain).map_err(damaged)?;
    Ok(Some(plain))
}

/// The encoding that the byte-order mark of `text` names, unless that is UTF-8.
fn utf16_of(text: &[u8]) -> Option<&'static Encoding> {
    Encoding::for_bom(text).map(|(encoding, _)| encoding).filter(|&encoding| encoding != UTF_8)
}

const MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];

/// Whether a file that starts with `head` is compressed, even if only a byte of it is there yet.
pub fn is_compressed(head: &[u8]) -> bool {
    // Parallel compressors start with a skippable frame.
    matches!(head, [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..])
        || (!head.is_empty() && head.iter().zip(MAGIC).all(|(a, b)| *a == b))
}

/// The end of the last complete Zstandard frame, as an offset in the `compressed` input and in the `decoded` text.
#[derive(Clone, Copy)]
pub struct Whole {
    pub compressed: usize,
    pub decoded: usize,
}

/// A Zstandard decoder that can be kept in the middle of a frame, so that a file which is one long frame is not decoded
/// again as it grows.
pub struct FrameDecoder {
    decoder: Decoder,
    is_in_frame: bool,
}

impl FrameDecoder {
    pub fn new() -> Result<Self> {
        Ok(Self { decoder: Decoder::new().map_err(failed)?, is_in_frame: false })
    }

    pub fn is_in_frame(&self) -> bool {
        self.is_in_frame
    }

    /// Hands `each` all that can be decoded of `bytes`, piece by piece, until it breaks. `None` if no frame ends there.
    pub fn decode(
        &mut self,
        bytes: &[u8],
        scratch: &mut [u8],
        each: &mut dyn FnMut(&[u8]) -> ControlFlow<()>,
    ) -> Result<Option<Whole>> {
        let (mut whole, mut read, mut decoded) = (None, 0, 0);
        // After a crash, a file can end in zeros where its last write should have been.
        while self.is_in_frame || bytes[read..].iter().any(|&byte| byte != 0) {
            let step = self.decoder.run(&bytes[read..], scratch).map_err(failed)?;
            (read, decoded) = (read + step.bytes_read, decoded + step.bytes_written);
            self.is_in_frame = step.remaining > 0;
            if !self.is_in_frame {
                whole = Some(Whole { compressed: read, decoded });
            }
            if each(&scratch[..step.bytes_written]).is_break() || step.bytes_read + step.bytes_written == 0 {
                break;
            }
        }
        Ok(whole)
    }
}

fn failed(error: io::Error) -> Error {
    // The decoder allocates the window that a frame asks for.
    if error.kind() == io::ErrorKind::OutOfMemory {
        return memory::exhausted(error);
    }
    ErrorKind::BadInput.because(format_args!("damaged Zstandard frame: {error}"))
}
