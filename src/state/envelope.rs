//! A context's table, to and from bytes. Every version has the same envelope: a magic string, the version, CBOR, and a
//! CRC-32 of all that.
//!
//! The version and the checksum are checked before any CBOR is decoded, so state from a later release is reported as
//! unsupported, and not as damaged.

use std::io::{self, Write};

use serde::Serialize;

use super::v1;
use super::v2::{self, ordered};
use crate::context::{Context, Handle, Slot, Table};
use crate::error::{Error, ErrorKind, Reason, Result};
use crate::json::MAX_SAFE_INTEGER;
use crate::memory;

/// The version that this release writes.
pub const STATE_VERSION: u32 = 2;

const MAGIC: &[u8] = b"sidelog state\n";

pub fn export(context: &Context, out: impl Write) -> Result<()> {
    context.while_idle(|Table { last_id, handles, subscriptions }| {
        let locked: Vec<_> = handles.iter().map(|(&id, slot)| (id, slot.state.lock())).collect();
        let handles = locked
            .iter()
            .map(|(id, handle)| Ok((*id, v2::Handle::of(handle.as_deref().unwrap_or(&Handle::Poisoned))?)));
        let handles = handles.collect::<Result<Vec<_>>>()?;
        let state =
            v2::State { last_id: *last_id, handles: ordered(handles), subscriptions: subscriptions.numbers().clone() };
        // The host's buffer is all that can fail.
        seal(&state, out).map_err(memory::exhausted)
    })
}

pub fn import(context: &Context, bytes: &[u8]) -> Result<()> {
    context.while_idle(|table| {
        if table.last_id > 0 {
            return Err(ErrorKind::InvalidArgument.because("this context has had handles; import into a new one"));
        }
        let (version, body) = unseal(bytes)?;
        *table = restore(version, body).map_err(|error| {
            // Sound state can fail too: a later release may have a log format that this one lacks.
            let is_sound = error.kind() == ErrorKind::Unsupported || error.reason() == Some(Reason::OutOfMemory);
            if is_sound { error } else { damaged(error) }
        })?;
        Ok(())
    })
}

fn restore(version: u32, body: &[u8]) -> Result<Table> {
    let v2::State { last_id, handles, subscriptions } =
        if version == 1 { v1::upgrade(body)? } else { v2::decode(body)? };
    if last_id > MAX_SAFE_INTEGER as u64 || !handles.keys().all(|id| (1..=last_id).contains(id)) {
        return Err(ErrorKind::BadInput.because("it holds a handle that was never issued"));
    }
    let mut table = Table { last_id, subscriptions: subscriptions.into(), ..Table::default() };
    for (id, handle) in handles {
        table.handles.insert(id, Slot::new(handle.restore(v1::resume)?));
    }
    Ok(table)
}

fn seal(state: &impl Serialize, out: impl Write) -> io::Result<()> {
    let mut summed = io::BufWriter::new(Summed { out, sum: crc32fast::Hasher::new() });
    summed.write_all(MAGIC)?;
    summed.write_all(&STATE_VERSION.to_le_bytes())?;
    let mut encoder = minicbor_serde::Serializer::new(minicbor::encode::write::Writer::new(&mut summed));
    state.serialize(&mut encoder).map_err(|error| io::Error::other(error.to_string()))?;
    let Summed { mut out, sum } = summed.into_inner()?;
    out.write_all(&sum.finalize().to_le_bytes())
}

/// The version and the CBOR.
fn unseal(bytes: &[u8]) -> Result<(u32, &[u8])> {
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

fn damaged(why: impl std::fmt::Display) -> Error {
    ErrorKind::BadInput.because(format_args!("the state is damaged: {why}"))
}

/// A writer that keeps the CRC of what passes through it, so that the state is written only once.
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
