//! What every version of the state has around it: a magic string, the version, CBOR, and a CRC-32 of all that.

use std::io::{self, Write};

use serde::Serialize;

use crate::error::{Error, ErrorKind, Reason, Result};

/// The version that this release writes.
pub const STATE_VERSION: u32 = 2;

const MAGIC: &[u8] = b"sidelog state\n";

pub fn write(state: &impl Serialize, out: impl Write) -> io::Result<()> {
    let mut summed = io::BufWriter::new(Summed { out, sum: crc32fast::Hasher::new() });
    summed.write_all(MAGIC)?;
    summed.write_all(&STATE_VERSION.to_le_bytes())?;
    let mut encoder = minicbor_serde::Serializer::new(minicbor::encode::write::Writer::new(&mut summed));
    state.serialize(&mut encoder).map_err(|error| io::Error::other(error.to_string()))?;
    let Summed { mut out, sum } = summed.into_inner()?;
    out.write_all(&sum.finalize().to_le_bytes())
}

/// The version and the CBOR.
pub fn read(bytes: &[u8]) -> Result<(u32, &[u8])> {
    let (version, rest) = (bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk))
        .ok_or_else(|| ErrorKind::BadInput.because("these bytes are not state that sidelog exported"))?;
    let version = u32::from_le_bytes(*version);
    if version > STATE_VERSION {
        let newer = format_args!("the state has format {version}; this release reads formats up to {STATE_VERSION}");
        return Err(ErrorKind::Unsupported.because(newer).with_reason(Reason::NewerVersion));
    }
    let (body, sum) = rest.split_last_chunk().ok_or_else(|| damaged("it is cut short"))?;
    if crc32fast::hash(&bytes[..bytes.len() - sum.len()]) != u32::from_le_bytes(*sum) {
        return Err(damaged("its checksum does not match"));
    }
    Ok((version, body))
}

pub fn damaged(why: impl std::fmt::Display) -> Error {
    ErrorKind::BadInput.because(format_args!("the state is damaged: {why}"))
}

struct Summed<W> {
    out: W,
    sum: crc32fast::Hasher,
}

impl<W: Write> Write for Summed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes)?;
        self.sum.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
