//! Entry points for side threads, on events that the host passes in.

use std::borrow::Cow;

use super::boundary::{Reply, reply};
use crate::json::{Array, Input, Object, object};
use crate::live::LiveChunk;
use crate::log::Parsed;
use crate::replay;
use crate::side::{self, Fork, thread};

/// # Side threads
///
/// The library's constants, by name: SIDE_LABEL_PREFIX, SIDE_NEW_THREAD_TITLE, LABEL_MAX_CHARS,
/// SIDE_BOUNDARY_PREFIX, SIDE_INJECTION_PLUGIN, SIDE_BOUNDARY_PROMPT and MAX_BUFFERED.
pub fn constants(input: Input<'_>) -> Reply<'_> {
    input.args()?;
    reply(object! {
        "SIDE_LABEL_PREFIX": thread::LABEL_PREFIX,
        "SIDE_NEW_THREAD_TITLE": thread::NEW_THREAD_TITLE,
        "LABEL_MAX_CHARS": thread::LABEL_MAX_CHARS,
        "SIDE_BOUNDARY_PREFIX": side::BOUNDARY_PREFIX,
        "SIDE_INJECTION_PLUGIN": side::INJECTION_PLUGIN,
        "SIDE_BOUNDARY_PROMPT": side::BOUNDARY_PROMPT,
        "MAX_BUFFERED": replay::MAX_BUFFERED,
    })
}

/// What a side thread inherits from a parent with these events. The seed ends outside any turn, has no unanswered
/// call and leaves nothing queued. The snapshot describes what the seed lacks of the open turn, or is null.
///
/// Input:  {events, live?}
/// Result: {seed, snapshot}
pub fn build_inheritance(input: Input<'_>) -> Reply<'_> {
    let (parent, args) = Parsed::events_of(input)?;
    Ok(Fork::of(parent.events(), &LiveChunk::argument(&args)?).inheritance(&parent))
}

/// `sidelog_v1_log_fork` for events that the host holds: the seed is the first `keep` of them, then `append`. `omitted`
/// counts the events that were left out as `sidelog_v1_events_needed` allows.
///
/// Input:  {events, live?, omitted?}
/// Result: {keep, append, snapshot}
pub fn fork_events(input: Input<'_>) -> Reply<'_> {
    let (parent, args) = Parsed::events_of(input)?;
    let fork = Fork::of(parent.events(), &LiveChunk::argument(&args)?);
    reply(fork.after(args.optional("omitted")?.unwrap_or(0)))
}

/// Which events each function of this section reads, by its name, so that the others need not be sent. Find the last
/// event whose type is in `since`, and start at the one before it, or else at the first. From there, send those whose
/// type is in `types`, or all if that is left out. Before there, send those whose type is in `earlier`.
///
/// Result: {NAME: {since, types?, earlier}}
pub fn events_needed(input: Input<'_>) -> Reply<'_> {
    input.args()?;
    reply(side::events_needed())
}

/// The open turn as text: its question, the output so far and its tool calls.
///
/// Input:  {events, live?}
/// Result: a string, or null if no turn is open or it has nothing to show
pub fn open_turn_snapshot(input: Input<'_>) -> Reply<'_> {
    let (log, args) = Parsed::events_of(input)?;
    reply(side::open_turn_snapshot(log.events(), &LiveChunk::argument(&args)?))
}

/// Whether a `tool/call` after the index `turnStart` (-1 for all) is still waiting for its result.
///
/// Input:  {events, turnStart}
/// Result: true or false
pub fn has_dangling_tool_call(input: Input<'_>) -> Reply<'_> {
    let (log, args) = Parsed::events_of(input)?;
    let from = usize::try_from(args.required::<i64>("turnStart")? + 1).unwrap_or(0);
    reply(side::has_dangling_tool_call(log.events(), from))
}

/// Whether a thread's log holds a boundary message of its own.
///
/// Input:  {events}
/// Result: true or false
pub fn boundary_delivered(input: Input<'_>) -> Reply<'_> {
    reply(side::boundary_delivered(Parsed::events_of(input)?.0.events()))
}

/// Whether the data of a `user/message` is injected context, not a person's words.
///
/// Input:  {data}
/// Result: true or false
pub fn is_context_injection(input: Input<'_>) -> Reply<'_> {
    reply(side::is_context_injection(input.args()?.required("data")?))
}

/// The text to inject before a thread's first question: the boundary prompt, then the snapshot. A prompt of your own
/// must start with SIDE_BOUNDARY_PREFIX.
///
/// Input:  {snapshot?, boundaryPrompt?}
/// Result: a string
pub fn boundary_message(input: Input<'_>) -> Reply<'_> {
    let args = input.args()?;
    let (prompt, snapshot): (Option<Cow<str>>, Option<Cow<str>>) =
        (args.optional("boundaryPrompt")?, args.optional("snapshot")?);
    reply(side::boundary_message(prompt.as_deref(), snapshot.as_deref())?)
}

/// A thread's title: "Side: " and the question on one line, in at most 48 code points.
///
/// Input:  {question}
/// Result: a string
pub fn side_label(input: Input<'_>) -> Reply<'_> {
    reply(thread::label(&input.args()?.required::<Cow<str>>("question")?))
}

/// The side threads of one session, among the host's session summaries.
///
/// Input:  {byId, sessionId}
/// Result: [{id, title, running}]
pub fn side_thread_rows(input: Input<'_>) -> Reply<'_> {
    let args = input.args()?;
    reply(thread::rows(args.required::<Object>("byId")?.0, &args.required("sessionId")?))
}

/// What follows the newest `session/end-seed`. A resume moves that marker; see `sidelog_v1_thread_history`.
///
/// Input:  {events}
/// Result: [event]
pub fn thread_own_log_events(input: Input<'_>) -> Reply<'_> {
    reply(Array(thread::own_events(Parsed::events_of(input)?.0.events())))
}

/// All the events that a thread logged itself, however often it was resumed, without markers.
///
/// Input:  {events}
/// Result: [event]
pub fn thread_history(input: Input<'_>) -> Reply<'_> {
    reply(Array(thread::history(Parsed::events_of(input)?.0.events())))
}

/// Like `sidelog_v1_thread_own_log_events`, for entries of the form {event}.
///
/// Input:  {entries}
/// Result: [event]
pub fn thread_own_events(input: Input<'_>) -> Reply<'_> {
    reply(Array(thread::own_events(Parsed::entries_of(input)?.events())))
}

/// Whether a turn has ended since the last marker, so that the thread can be saved as a session.
///
/// Input:  {entries}
/// Result: true or false
pub fn thread_has_completed_turn(input: Input<'_>) -> Reply<'_> {
    reply(thread::has_completed_turn(Parsed::entries_of(input)?.events()))
}

/// Whether the thread ends with a message that no finished turn has answered, which saving it would leave behind.
///
/// Input:  {entries}
/// Result: true or false
pub fn thread_trailing_pending(input: Input<'_>) -> Reply<'_> {
    reply(thread::trailing_pending(Parsed::entries_of(input)?.events()))
}

/// The agent preset that a session runs: the last one selected, else its header's.
///
/// Input:  {header, events}
/// Result: a string or null
pub fn resolve_preset_id(input: Input<'_>) -> Reply<'_> {
    let (log, args) = Parsed::events_of(input)?;
    reply(thread::preset_id(args.get("header"), log.events()))
}
