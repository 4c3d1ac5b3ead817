//! Which events each exported function reads, so that a host which holds an array of them need not send it all.
//!
//! The bindings get this table from `events_needed`, and filter their events by it. It must cover all that the
//! functions in this folder read, or they would silently miss events.

use crate::json::{Encode, Obj, object};
use crate::model::Kind::{self, *};

/// A function reads back to the last event of a kind in `since`, and the one before that.
struct Needs {
    since: &'static [Kind],
    /// The kinds that it reads of those events. `None` is all of them.
    kinds: Option<&'static [Kind]>,
    /// The kinds that it reads of the events before those.
    earlier: &'static [Kind],
}

const fn back_to(since: &'static [Kind], kinds: Option<&'static [Kind]>) -> Needs {
    Needs { since, kinds, earlier: &[] }
}

const fn last_of(kinds: &'static [Kind]) -> Needs {
    back_to(kinds, Some(kinds))
}

const OPEN_TURN: Needs = back_to(&[TurnStart, TurnEnd], None);

const RULES: [(&str, Needs); 10] = [
    ("fork_events", Needs { earlier: &[InboxSpliced], ..OPEN_TURN }),
    ("open_turn_snapshot", OPEN_TURN),
    ("has_dangling_tool_call", back_to(&[StepEnd], Some(&[StepEnd, ToolCall, ToolResult]))),
    ("boundary_delivered", back_to(&[Descriptor], Some(&[Descriptor, EndSeed, UserMessage]))),
    ("thread_own_log_events", back_to(&[EndSeed], None)),
    ("thread_own_events", back_to(&[EndSeed], None)),
    ("thread_history", back_to(&[Descriptor], None)),
    ("thread_has_completed_turn", last_of(&[EndSeed, TurnEnd])),
    ("thread_trailing_pending", last_of(&[EndSeed, TurnEnd, UserMessage])),
    ("resolve_preset_id", back_to(&[], Some(&[PresetSelected]))),
];

/// `{since, types?, earlier}` by the name of each function.
pub fn events_needed() -> impl Encode {
    let names = |kinds: &[Kind]| kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>();
    let rule = |(name, Needs { since, kinds, earlier })| {
        (name, object! { "since": names(since), "types": kinds.map(names), "earlier": names(earlier) })
    };
    Obj(Vec::from(RULES.map(rule)))
}
