//! An SDK's HTTP traffic: requests and the raw bytes of their replies, for every provider.
//!
//! Unlike the other formats, this one is the library's own, and `recorder` writes it.
//!
//! # What a request adds
//!
//! | The next request | In the events |
//! | --- | --- |
//! | Adds to the history, even if it trims or summarises the start | Only what it adds. `log_messages` thus keeps what the host trimmed, while a side request has the history as it was sent |
//! | Is a retry, regenerates a reply, edits a prompt or adds one before the last reply | A rewind to that point: `kept` falls |
//! | Adds a prompt after a reply that failed or was empty | A new turn |
//! | Is another agent's after a hand-off, with the history filtered or folded | Only its reply. The call that handed over is closed |
//! | Rewrites messages before a reply that the log has | Nothing: the events keep the first wording, and a side request has the new |
//! | Continues an Anthropic `thread` or a `previous_response_id` | Only what it adds. A thread is stored written out, so a side request needs no `thread` |
//! | Is the agent's, after a guardrail or a title that came first | A note that replaces the earlier messages for the model, then the new ones |
//! | In a turn that the host has begun, shares nothing with the conversation | Its messages, after the earlier ones |
//! | In such a turn, ends in the same prompt as one that had no tools and got an unstreamed JSON object | Not that object, which is a guardrail's or a router's. So such a reply enters the log only at the next request or the turn's end |
//!
//! A reply's text and reasoning enter the log as they stream, and its calls when it ends.
//!
//! # On-disk format, version 2
//!
//! The file is JSON Lines, made with mode 0600. It holds requests' bodies, replies and errors, and no HTTP header or
//! endpoint. Each call's lines are written before it returns, but not synced, so they survive a crash of the process
//! and not a power cut. Recording is `IO` if the file was removed, cut or replaced. A torn line is skipped with a
//! warning.
//!
//! Any number of processes may read. A call that records takes the same lock as a history, and first reads what others
//! have added. So processes can take turns with one conversation, and a second conversation stops the recording as it
//! would in one process. While a turn is open, its recorder also holds a shared lock on `<file>.turn`. If nobody does,
//! a log that was opened with `create` ends that turn as interrupted when it is opened or refreshed.
//!
//! Every line has a `type`, and most have a `time` in milliseconds. Unknown types and members are skipped, and a later
//! `version` is refused. Version 1 lacks `turn`, `turn-end`, `handOff`, `refers` and `retryUntil`.
//!
//! | `type` | Members |
//! | --- | --- |
//! | `wire` | `version`. It is the first line, and comes again where a file of version 1 is carried on |
//! | `turn`, `turn-end` | The host begins a turn, or ends it with an `outcome` and perhaps an `error` |
//! | `request` | `exchange`, `provider`, `streams`, and `body`, in which the list of messages and the members named in `same` are `null`. Those in `same` are the previous request's. In `messages`, `[from, to]` stands for that range of the previous request's. `resumes` is `{of, held}` if the first `held` messages were written out from the reply `of`. `withheld` says that credentials were taken out, and `handOff` that another agent has taken over. With `refers` as its last member, the string `"\u0000E.N"` stands for the Nth string of 256 bytes or more, from 0 and with quotes, in the line of exchange E |
//! | `bytes` | More of an open reply: `status`, the `payloads` that are now whole, and the `rest`, a list of strings and of numbers for bytes that are not UTF-8. Without `payloads`, it adds to the earlier `rest` |
//! | `end` | `outcome`: `completed`, `max-tokens`, `blocked`, `interrupted` or `error`; or `paused` or `cut-off`, with the server's `stopReason`. The reply's `id`, its `messages` in the provider's shape, `reasoning` that those lack, `inputTokens` and `outputTokens`; or `status` and `error`. Until the time `retryUntil`, an SDK may retry |
//! | `result` | `message`: a result that the host reported, in the provider's shape |
//! | `other` | `history`: 48-bit digests of the prompts and calls of a request that was left out, by which its sequel is known |
//! | `ambiguous` | A second conversation came. Nothing more is recorded until a `turn` |
//! | `reopened` | The process that recorded the open turn is gone |
//!
//! A reply that is given in one call is stored only as its `end`. One that is given piece by piece also keeps its
//! payloads, which are several times the size of its text.

pub(super) mod emitter;
pub mod follow;
pub mod outline;
pub mod reader;
pub mod session;
mod strings;

pub use reader::Wire;
