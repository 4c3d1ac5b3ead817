//! A context's table, to and from bytes.

use std::io::Write;

use super::envelope::{self, damaged};
use super::ordered::ordered;
use super::{v1, v2};
use crate::context::{Context, Handle, Slot, Table};
use crate::error::{ErrorKind, Reason, Result};
use crate::json::MAX_SAFE_INTEGER;
use crate::memory;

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
        envelope::write(&state, out).map_err(memory::exhausted)
    })
}

pub fn import(context: &Context, bytes: &[u8]) -> Result<()> {
    context.while_idle(|table| {
        if table.last_id > 0 {
            return Err(ErrorKind::InvalidArgument.because("this context has had handles; import into a new one"));
        }
        let (version, body) = envelope::read(bytes)?;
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
