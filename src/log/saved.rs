//! Copies of a log as people save them: gzipped, or in UTF-16 with its byte-order mark.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;

use crate::error::{ErrorKind, Result};
use crate::memory;

const GZIP: [u8; 2] = [0x1F, 0x8B];

/// Whether a file that starts with `head` is such a copy.
pub fn is_encoded(head: &[u8]) -> bool {
    head.starts_with(&GZIP) || byte_order(head).is_some()
}

/// The text in `bytes` as UTF-8. `None` if there is more of it than `max_bytes`.
pub fn decode(mut bytes: Vec<u8>, max_bytes: usize) -> Result<Option<Vec<u8>>> {
    if bytes.starts_with(&GZIP) {
        let Some(plain) = gunzip(&bytes, max_bytes as u64)? else { return Ok(None) };
        bytes = plain;
    }
    if let Some(unit) = byte_order(&bytes) {
        let damaged = |error| ErrorKind::BadInput.because(format_args!("damaged UTF-16: {error}"));
        memory::room_for(2, bytes.len())?;
        let units = bytes.as_chunks().0.iter().copied().map(unit);
        bytes = char::decode_utf16(units).map(|c| c.map_err(damaged)).collect::<Result<String>>()?.into();
    }
    Ok((bytes.len() <= max_bytes).then_some(bytes))
}

/// It is measured before any of it is kept, so that a bomb costs no memory.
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

fn byte_order(text: &[u8]) -> Option<fn([u8; 2]) -> u16> {
    match text {
        [0xFF, 0xFE, ..] => Some(u16::from_le_bytes),
        [0xFE, 0xFF, ..] => Some(u16::from_be_bytes),
        _ => None,
    }
}
