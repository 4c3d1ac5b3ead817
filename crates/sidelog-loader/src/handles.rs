//! A typed handle for each kind, and a method for each entry point. Most methods only pass JSON to a slot of the table,
//! so two macros generate them from the lists below.

use sidelog_abi::Method;

use crate::handover::Kind;
use crate::instance::{Slot, slot};
use crate::json::FromReply;
use crate::lines::Lines;
use crate::{Input, Plugin, Reply, Result};

/// An id that is closed when it drops.
#[derive(Debug)]
pub struct Handle {
    pub plugin: Plugin,
    pub id: u64,
}

impl Handle {
    #[inline]
    pub fn call(&self, slot: Slot<Method>, input: &[u8]) -> Result<Reply> {
        self.plugin.call(|build| build.method(slot, self.id, input))
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.plugin.handles().lock().remove(&self.id);
        // Closing fails only for an id that was never issued.
        let _ = self.call(slot!(close), &[]);
    }
}

// A method of `Plugin` for each entry point that takes no handle. The method and its slot have the same name.
macro_rules! pure {
    ($($(#[$doc:meta])* $name:ident($($input:ident)?) -> $result:ty;)*) => {
        impl Plugin {$(
            $(#[$doc])*
            #[doc = concat!("\n\nSee `sidelog_v1_", stringify!($name), "`.")]
            pub fn $name(&self $(, $input: impl Input)?) -> Result<$result> {
                let input = ($(&$input)?);
                let bytes = input.to_bytes();
                FromReply::from_reply(self.call(|build| build.pure(slot!($name), &bytes))?)
            }
        )*}
    };
}

// For each `Type from opener = slot("options") { method = slot(input) -> Result; }`: the type, the method of `Plugin`
// that opens it, and its own methods.
macro_rules! handles {
    ($(
        $(#[$type_doc:meta])* $type:ident from $open:ident = $open_slot:ident($open_doc:literal) {
            $($(#[$doc:meta])* $name:ident = $slot:ident($($input:ident)?) -> $result:ty;)*
        }
    )*) => {$(
        $(#[$type_doc])*
        #[derive(Debug)]
        pub struct $type(pub(crate) Handle);

        impl Plugin {
            #[doc = concat!("`", $open_doc, "` → a [`", stringify!($type), "`].")]
            #[doc = concat!("\n\nSee `sidelog_v1_", stringify!($open_slot), "`.")]
            pub fn $open(&self, options: impl Input) -> Result<$type> {
                let bytes = options.to_bytes();
                let id = self.call(|build| build.open(slot!($open_slot), &bytes))?;
                Ok($type::adopt(self, id))
            }
        }

        impl $type {
            /// Takes charge of the handle that had this [`id`](Self::id) in the state that `plugin` imported.
            pub fn adopt(plugin: &Plugin, id: u64) -> Self {
                plugin.handles().lock().insert(id, Kind::$type);
                Self(Handle { plugin: plugin.clone(), id })
            }

            /// Its number, which stays the same through a swap, and through an export and import.
            pub fn id(&self) -> u64 {
                self.0.id
            }
        }

        impl $type {$(
            $(#[$doc])*
            #[doc = concat!("\n\nSee `sidelog_v1_", stringify!($slot), "`.")]
            pub fn $name(&self $(, $input: impl Input)?) -> Result<$result> {
                FromReply::from_reply(self.0.call(slot!($slot), &($(&$input)?).to_bytes())?)
            }
        )*}
    )*};
}

pure! {
    /// The constants, by name.
    constants() -> Reply;
    /// `{events, live?}` → `{seed, snapshot}`
    build_inheritance(input) -> Reply;
    /// `{events, live?}` → a string or null
    open_turn_snapshot(input) -> Reply;
    /// `{events, turnStart}`
    has_dangling_tool_call(input) -> bool;
    /// `{events}`
    boundary_delivered(input) -> bool;
    /// `{data}`
    is_context_injection(input) -> bool;
    /// `{snapshot?, boundaryPrompt?}` → a string
    boundary_message(input) -> Reply;
    /// `{question}` → a string
    side_label(input) -> Reply;
    /// `{byId, sessionId}` → rows
    side_thread_rows(input) -> Reply;
    /// `{events}` → events
    thread_own_log_events(input) -> Reply;
    /// `{events}` → events
    thread_history(input) -> Reply;
    /// `{entries}` → events
    thread_own_events(input) -> Reply;
    /// `{entries}`
    thread_has_completed_turn(input) -> bool;
    /// `{entries}`
    thread_trailing_pending(input) -> bool;
    /// `{header, events}` → a string or null
    resolve_preset_id(input) -> Reply;
    /// `{events, live?, omitted?}` → `{keep, append, snapshot}`
    fork_events(input) -> Reply;
    /// The events that each of these functions reads.
    events_needed() -> Reply;
    /// `{chunks, tailSeq}` → rows
    live_events_of(input) -> Reply;
    /// `{offset, chunk}` → a transcript event
    parse_chunk(input) -> Reply;
    /// `{event}` → a stored chunk
    encode_event(input) -> Reply;
    /// `{events}` → blocks
    derive_display(input) -> Reply;
    /// `{events}` → the grouped view
    derive_view(input) -> Reply;
    /// `{events}` → events
    coalesce(input) -> Reply;
    /// `{events?, missed?, stale?, firstSeq?, lastSeq?, keepAlive?}` → server-sent events, not JSON
    sse_frames(input) -> Reply;
    /// `{input}` → a string
    summarize_tool_input(input) -> Reply;
    /// `{provider, chunks}` → `{message, complete, usage, stopReason, skipped}`
    accumulate_stream(input) -> Reply;
    /// `{provider, request, profile?}` → `{problems}`
    check_request(input) -> Reply;
    /// `{provider, request, profile?}` → `{request, repairs}`
    repair_request(input) -> Reply;
    /// `{provider, request, partial?, question, boundaryPrompt?, followUp?, profile?, accepted?, base?, maxTokens?, useTools?,
    /// budget?}` → a [`SideRequest`](crate::SideRequest)
    side_request(input) -> Reply;
    /// `{env, cwd?, id?}` → `{sessions, warnings}`
    list_sessions(input) -> Reply;
    /// `{id, dir}` → `{path, threads}`; `{id}` → its place in Redis, `{stream, lease, threads, leaseMs, script}`
    conversation_place(input) -> Reply;
}

handles! {
    /// An agent's log, read from a file or fed line by line.
    Log from open_log = log_open("{path?, format?, create?}") {
        /// Raw lines, cut at any byte → `{events, kept}`
        append = log_append(lines) -> Reply;
        /// Begins a turn, unless the conversation is busy → `{events, kept}`
        wire_begin = wire_begin() -> Reply;
        /// `{outcome?, error?}` → `{events, kept}`
        wire_end = wire_end(input) -> Reply;
        /// `{request, path?, provider?}` → `{exchange, provider}`
        wire_request = wire_request(input) -> Reply;
        /// The line `{exchange, status?, end?, retryAfter?, retryAfterMs?}`, then raw bytes → `{events, kept}`
        wire_reply = wire_reply(input) -> Reply;
        /// `{callId, content, isError?}` → `{events, kept}`
        wire_result = wire_result(input) -> Reply;
        /// `{from}` → the raw [`Lines`] of a wire log or a thread
        lines = log_lines(input) -> Lines;
        /// Reads what the file has gained → `{events, kept}`
        refresh = log_refresh() -> Reply;
        /// `{format, header, events, openTurn, busy, ownFrom, boundaryDelivered, warnings}`
        info = log_info() -> Reply;
        /// `{lasting?}` → the same
        info_with = log_info(input) -> Reply;
        /// `{from?, to?}` → events
        events = log_events(input) -> Reply;
        /// `{at?}` → the messages that a model sees
        messages = log_messages(input) -> Reply;
        /// `{at?, live?}` → a [`Fork`](crate::Fork)
        fork = log_fork(input) -> Reply;
        /// `{as?, at?, id?, question?, cwd?}` → the lines of a side thread's log
        child = log_child(input) -> Reply;
        /// The same and `env`, written where the agent `as` keeps its sessions → a [`SavedChild`](crate::SavedChild)
        save_child = log_save_child(input) -> Reply;
        /// `{provider?, question, at?, live?, boundaryPrompt?, followUp?, profile?, base?, maxTokens?, useTools?, budget?,
        /// env?}` → a
        /// [`SideRequest`](crate::SideRequest)
        side_request = log_side_request(input) -> Reply;
        /// `{as, from?, live?}` → a [`View`](crate::View)
        view = log_view(input) -> Reply;
        /// `{as, after?, from?, live?, keepAlive?, maxBytes?}` → `{frames, next, ended, stale, more?, waitMs?}`
        sse = log_sse(input) -> Reply;
    }

    /// The chunks of requests that are still streaming.
    LiveBuffer from open_live = live_open("{cap?}") {
        /// `{sessionId, frame}`
        push = live_push(input) -> ();
        /// `{sessionId}` → chunks
        chunks = live_chunks(input) -> Reply;
    }

    /// Transcript events, folded into display blocks.
    Display from open_display = display_open("{lean?}") {
        /// An event → what changed
        apply = display_apply(event) -> Reply;
        /// `{events, results?}` → what each changed
        apply_all = display_apply_all(input) -> Reply;
        /// Marks a gap → what changed
        note_gap = display_note_gap() -> Reply;
        /// The blocks so far.
        blocks = display_blocks() -> Reply;
    }

    /// Numbered web events, with a backlog for clients that reconnect.
    Bus from open_bus = bus_open("{capacity?, lastSeq?, epoch?, maxQueued?, maxQueuedBytes?}") {
        /// An event → the stamped event
        emit = bus_emit(event) -> Reply;
        /// `{after?}` → what the backlog holds after that seq
        since = bus_since(input) -> Reply;
        /// `{after?}` → the same, coalesced, and what was missed
        resume = bus_resume(input) -> Reply;
        /// `{length, lastSeq, watchers}`
        info = bus_info() -> Reply;
    }

    /// Conversations on disk.
    History from open_history = history_open("{dir, sync?}") {
        /// `{sessionId, record, opts}`
        append = history_append(input) -> ();
        /// `{sessionId}` → `{sessionId, events, committedSourceIds}` or null
        get = history_get(input) -> Reply;
        /// `{sessionId}` → a string or null
        first_user_text = history_first_user_text(input) -> Reply;
        /// `{sessionId, sourceId}`
        has_user_source_id = history_has_user_source_id(input) -> bool;
        /// `{sessionId, turnIndex}` → the removed user message or null
        truncate_from_turn = history_truncate_from_turn(input) -> Reply;
        /// `{sessionId}`
        clear = history_clear(input) -> ();
        /// Syncs every append so far to disk.
        flush = history_flush() -> ();
        /// `{sessionId}` → the lines that could not be read
        skipped = history_skipped(input) -> Reply;
        /// The sessions in the directory.
        list = history_list() -> Reply;
    }
}
