//! Exporting a context's handles and importing them into another, perhaps of a later release.
//!
//! The bytes are a magic string, a version, CBOR with named fields, and a CRC-32 of all that. Names make the
//! format tolerant: a later release reads earlier state by giving each new field a default. State holds only ordered
//! maps, so equal contexts export equal bytes.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::{Context, Handle, Table};
use crate::error::{Error, ErrorKind, Reason, Result};
use crate::json::MAX_SAFE_INTEGER;
use crate::replay::Roster;

/// Rises whenever a handle's state gains, loses or changes a field.
pub const STATE_VERSION: u32 = 1;

const MAGIC: &[u8] = b"sidelog state\n";

#[derive(Serialize, Deserialize)]
struct State<H> {
    last_id: u64,
    handles: BTreeMap<u64, H>,
    subscriptions: Roster,
}

impl Context {
    pub fn export(&self, out: impl Write) -> Result<()> {
        let _idle = self.exclusive()?;
        let table = self.table();
        let locked: Vec<_> = table.handles.iter().map(|(&id, handle)| (id, handle.lock())).collect();
        let mut handles = BTreeMap::new();
        handles.extend(locked.iter().map(|(id, handle)| (*id, handle.as_deref().unwrap_or(&Handle::Poisoned))));
        write(&State { last_id: table.last_id, handles, subscriptions: table.subscriptions.clone() }, out)
            .map_err(|error| ErrorKind::TooLarge.because(format_args!("cannot export the state: {error}")))
    }

    pub fn import(&self, bytes: &[u8]) -> Result<()> {
        let _idle = self.exclusive()?;
        let mut table = self.table_mut();
        if table.last_id > 0 {
            return Err(ErrorKind::InvalidArgument.because("this context has had handles; import into a new one"));
        }
        let State { last_id, handles, subscriptions } = read(bytes)?;
        *table = Table { last_id, handles: BTreeMap::new(), subscriptions };
        table.handles.extend(handles.into_iter().map(|(id, handle)| (id, Arc::new(Mutex::new(handle)))));
        Ok(())
    }
}

fn write(state: &State<&Handle>, out: impl Write) -> io::Result<()> {
    let mut summed = io::BufWriter::new(Summed { out, sum: crc32fast::Hasher::new() });
    summed.write_all(MAGIC)?;
    summed.write_all(&STATE_VERSION.to_le_bytes())?;
    let mut encoder = minicbor_serde::Serializer::new(minicbor::encode::write::Writer::new(&mut summed));
    state.serialize(&mut encoder).map_err(|error| io::Error::other(error.to_string()))?;
    let Summed { mut out, sum } = summed.into_inner()?;
    out.write_all(&sum.finalize().to_le_bytes())
}

fn read(bytes: &[u8]) -> Result<State<Handle>> {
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
    let state: State<Handle> = minicbor_serde::from_slice(body).map_err(damaged)?;
    let issued = 1..=state.last_id;
    if state.last_id > MAX_SAFE_INTEGER as u64 || !state.handles.keys().all(|id| issued.contains(id)) {
        return Err(damaged("it holds a handle that was never issued"));
    }
    Ok(state)
}

fn damaged(why: impl std::fmt::Display) -> Error {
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
