//! Moving the state to a new build, and checking that it arrived.
//!
//! # Across state formats
//!
//! Each handle that the host holds has to be in the new build, and of the same kind. Beyond that:
//!
//! | Handle | Has to keep |
//! | --- | --- |
//! | `Display` | Its blocks. They may gain keys |
//! | `Bus` | Its events, its last seq and its number of subscriptions |
//! | `Log` | Its format. A DSH log loses no event. A corrected reader may make other events of another host's lines, so such a log fails only if it had a model's reply and is now empty |
//!
//! The chunks of a `LiveBuffer` are not compared, because it cannot list its sessions; a `History` has its records on
//! disk.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use sidelog_abi::Method;

use crate::instance::{Instance, Slot, slot};
use crate::{Reason, Reply, Result};

/// The type of an open handle, which decides how it is checked after a swap.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Log,
    LiveBuffer,
    Display,
    Bus,
    History,
}

/// The handles that the host holds, by id.
pub type OpenHandles = Mutex<BTreeMap<u64, Kind>>;

/// Imports `state`, which `old` exported, into `next`.
///
/// If both builds write the same format, `next` has to export the very same bytes. Those are returned, so that they
/// can be freed after the pause. Otherwise each handle has to answer as it did.
pub fn hand_over(state: &Reply, old: &Instance, next: &Instance, handles: &OpenHandles) -> Result<Option<Reply>> {
    let (format, newest) = (old.api.state_version, next.api.state_version);
    if format > newest {
        return Err(Reason::StateRefused.because(format_args!("it reads state up to format {newest}, not {format}")));
    }
    let refused = |error| Reason::StateRefused.because(format_args!("it could not take over the state: {error}"));
    next.import(state.as_bytes()).map_err(refused)?;

    if format < newest {
        for (&id, &kind) in handles.lock().iter() {
            let lost =
                |error| Reason::StateLost.because(format_args!("it did not keep handle {id} ({kind:?}): {error}"));
            Moved { old, next, id }.check(kind).map_err(lost)?;
        }
        return Ok(None);
    }
    let echo = next.export().map_err(refused)?;
    if echo.as_bytes() != state.as_bytes() {
        return Err(Reason::StateLost.because("the state that it imported is not the state that it was given"));
    }
    Ok(Some(echo))
}

/// One handle, in both builds.
struct Moved<'a> {
    old: &'a Instance,
    next: &'a Instance,
    id: u64,
}

impl Moved<'_> {
    fn check(&self, kind: Kind) -> Result<()> {
        // A live buffer cannot list its sessions, and a store's are on disk, so these two only have to be there.
        let any_session = br#"{"sessionId":"swap"}"#;
        match kind {
            Kind::Log => self.check_log(),
            Kind::Display => self.check_answer(slot!(display_blocks)),
            Kind::Bus => self.check_answer(slot!(bus_info)).and_then(|()| self.check_answer(slot!(bus_since))),
            Kind::LiveBuffer => self.ask_both(slot!(live_chunks), any_session).map(drop),
            Kind::History => self.ask_both(slot!(history_first_user_text), any_session).map(drop),
        }
    }

    /// Makes the same call on both builds. `None` if it fails in the old one, as for a handle that a panic has
    /// poisoned.
    fn ask_both(&self, slot: Slot<Method>, input: &[u8]) -> Result<Option<(Reply, Reply)>> {
        let Ok(before) = self.old.method(slot, self.id, input) else { return Ok(None) };
        Ok(Some((before, self.next.method(slot, self.id, input)?)))
    }

    fn check_answer(&self, slot: Slot<Method>) -> Result<()> {
        let Some((before, after)) = self.ask_both(slot, &[])? else { return Ok(()) };
        if before.as_bytes() == after.as_bytes() || only_gained_keys(before.parse()?, after.parse()?, MAX_DEPTH) {
            return Ok(());
        }
        Err(Reason::StateLost.because(format_args!("`{}` has another answer", slot.0)))
    }

    /// A later release may read another host's lines better, and make more events of them, fewer or different ones.
    /// So this asks only for what no such correction changes.
    fn check_log(&self) -> Result<()> {
        #[derive(Deserialize)]
        struct Info {
            format: String,
            events: u64,
        }
        let Some((before, after)) = self.ask_both(slot!(log_info), &[])? else { return Ok(()) };
        let (before, after): (Info, Info) = (before.parse()?, after.parse()?);
        if after.format != before.format {
            return Err(
                Reason::StateLost.because(format_args!("its format is {}, not {}", after.format, before.format))
            );
        }
        // The events of a DSH log are its host's own, and no reader's work.
        let may_shrink = || before.format != "dsh" && (after.events > 0 || !self.had_a_reply());
        if after.events < before.events && !may_shrink() {
            return Err(
                Reason::StateLost.because(format_args!("it has {} events, not {}", after.events, before.events))
            );
        }
        Ok(())
    }

    /// Without a model's reply, all of a log may be lines that a better reader skips.
    fn had_a_reply(&self) -> bool {
        #[derive(Deserialize)]
        struct Message {
            role: Option<String>,
        }
        let messages =
            self.old.method(slot!(log_messages), self.id, &[]).and_then(|reply| reply.parse::<Vec<Message>>());
        messages.is_ok_and(|messages| messages.iter().any(|message| message.role.as_deref() == Some("assistant")))
    }
}

/// How deep `only_gained_keys` looks. The plugin's own objects nest less deeply; the host's values inside them may nest
/// without limit, and must be byte for byte the same.
const MAX_DEPTH: usize = 8;

/// Whether `after` is `before`, but for members that its objects have gained.
fn only_gained_keys(before: &RawValue, after: &RawValue, depth: usize) -> bool {
    fn both<'a, T: Deserialize<'a>>(before: &'a RawValue, after: &'a RawValue) -> Option<(T, T)> {
        serde_json::from_str(before.get()).ok().zip(serde_json::from_str(after.get()).ok())
    }
    if before.get() == after.get() {
        return true;
    }
    let holds = |before, after| depth > 0 && only_gained_keys(before, after, depth - 1);
    if let Some((before, after)) = both::<BTreeMap<String, &RawValue>>(before, after) {
        before.iter().all(|(key, before)| after.get(key).is_some_and(|after| holds(before, after)))
    } else if let Some((before, after)) = both::<Vec<&RawValue>>(before, after) {
        before.len() == after.len() && before.iter().zip(after).all(|(before, after)| holds(before, after))
    } else {
        false
    }
}
