//! Decoding concatenated Zstandard frames, the last of which may still be being written.

use std::io;
use std::ops::ControlFlow;

use crate::error::{Error, ErrorKind, Result};
use crate::memory;
use crate::platform::zstandard::{Decoder, Operation};

const MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];

/// Whether a file that starts with `head` is compressed, even if only a byte of it is there yet.
pub fn is_compressed(head: &[u8]) -> bool {
    // Parallel compressors start with a skippable frame.
    matches!(head, [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..])
        || (!head.is_empty() && head.iter().zip(MAGIC).all(|(a, b)| *a == b))
}

/// How far the whole frames reach.
#[derive(Clone, Copy)]
pub struct Whole {
    pub compressed: usize,
    pub decoded: usize,
}

/// It can be kept in the middle of a frame, so that a file which is one long frame is not decoded again as it grows.
pub struct FrameDecoder {
    decoder: Decoder<'static>,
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
            let step = self.decoder.run_on_buffers(&bytes[read..], scratch).map_err(failed)?;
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

/// The decoder allocates the window that a frame asks for, and only its message tells when that failed.
fn failed(error: io::Error) -> Error {
    if error.to_string().starts_with("Allocation error") {
        return memory::exhausted(error);
    }
    ErrorKind::BadInput.because(format_args!("damaged Zstandard frame: {error}"))
}
