//! A log rendered as input for the display, the bus, the history store or a chat page.
//!
//! The [`Fold`](fold::Fold) turns events into [`Update`](update::Update)s, each view renders those in its own
//! vocabulary, and the [`Emitter`](emit::Emitter) numbers the items. An item depends only on its event and earlier
//! ones, so following a growing log piece by piece gives the same items as viewing it once, and the log itself is all
//! that a client needs to resume a stream. The exception is a result whose work ends later, and then the log's `kept`
//! drops.
//!
//! # What each event becomes
//!
//! | In the log | `transcript` | `web` | `history` |
//! | --- | --- | --- | --- |
//! | Start of a turn, of a step | `turn`, `step` | | |
//! | A person's message | `message`, `user:<seq>`; `images` counts its pictures | `user` | `user`, with the message's id as `sourceId` |
//! | Injected context, a compaction summary | `message`, `context:<seq>` | | |
//! | Reasoning | `message`, `reasoning:<turn>:<step>` | `thinking` | |
//! | Reply text | `message`, `reply:<turn>:<step>` | `chunk` | `assistant`, once it is whole |
//! | Token usage | | `tokens`; `prompt` includes cached tokens, `cost` is 0 | |
//! | Tool call | `tool-call` | `tool` | `tool` |
//! | Tool result | `tool-result` | `tool-done` | `toolResult` |
//! | Approval asked | `permission` | `ask` | `interactionCreated` |
//! | Approval decided | `permission` | `ask-done` | `interactionResolved` |
//! | Todo list | | `plan` | |
//! | A retry; a turn that was cut short | `message`, `notice:<seq>` | `notice` | `assistant`, `noticeLevel` `warning` |
//! | A turn that failed | `message`, `notice:<seq>` | `error` | `assistant`, `noticeLevel` `error` |
//! | End of a turn | | `turn-end` | |
//!
//! The name after `message` is its `messageId`. Context, reasoning and notices have the role `system`; distinguish them
//! by that id. Other events, pruned results, and answers to nothing yield no item. The host emits the `session` web
//! event itself.
//!
//! - **Replies show once.** A finished message adds only what its deltas left out. If it contradicts them, or the
//!   request fails, the text is taken back: by an empty `snapshot` in a transcript, which leaves an empty block for a
//!   renderer to skip, and by `reply-reset` on the web. Only the latest block is taken back, so earlier reasoning
//!   stays.
//! - **Everything is paired.** The end of a turn cancels its open approvals and fails its open calls, with empty text.
//!   Only the outcome `allowed-once` counts as allowed.
//! - **Arguments** are parsed, or stay a string if they are not JSON. Web events always carry the string.
//! - **Half characters.** A delta can hold half of a surrogate pair, written as an escape. The display and browsers
//!   join the halves.
//!
//! A mistyped argument is `INVALID_ARGUMENT`. Mistyped data in a log is never an error. Each web `ask` repeats its
//! call's arguments, and a call is `TOO_LARGE` if those repeats alone pass `maxBytes`.
//!
//! # Tool calls
//!
//! Every view reports the same things about a call.
//!
//! | | Meaning | `transcript`, `history` | `web` | `ai-sdk` | `ag-ui` |
//! | --- | --- | --- | --- | --- | --- |
//! | Headline | The command, the file or the query, on one line of at most 200 characters | `headline` | `headline` | `title` | `metadata.headline` |
//! | Output | What the tool printed, without the agent's wrapping | `output`, if it differs from `content` | `output` | `output` or `errorText` | `content` |
//! | Failure | The call failed, or its command did | `ok`, `isError` | `ok` | `tool-output-error` | `metadata.ok` |
//! | Diff | What an edit changed | `diff` | `diff` | `toolMetadata.diff` | `metadata.diff` |
//!
//! - `content` is always what the model was sent. In `history`, the three other keys stand beside `opts`, and the store
//!   does not keep them.
//! - Where the arguments name no subject, the headline is the host's own title for the call, as in ACP, or else their
//!   first string. A call with no arguments and no title has none.
//! - In `transcript` and `web`, a result has `running` if its command goes on: a Codex script or process, or a
//!   background job of DeepSeek Harness. When the log records the end, the result changes and `kept` falls.
//! - A `bash` or `pwsh` result of DeepSeek Harness has failed if it ends in an exit code other than 0, a timeout or a
//!   signal. A job ends with its notice, or with what `job_output` or `job_kill` gives; one that still runs when the
//!   session is resumed or forked counts as done. The events stay as they were written.
//! - The diff is the log's own, in unified form. Otherwise it is made from the arguments of a call that succeeded in
//!   replacing text, writing a file or applying a patch. Such a diff has no line numbers, and shows a written file as
//!   all new.
//! - ACP fills a call in while it runs. `transcript` then repeats the `tool-call` with `update`, and the chat protocols
//!   repeat it under the same id. `web` has the final form in `tool-done`, and `history` waits for the input.
//!
//! # Chat protocols
//!
//! A turn is one assistant message of the AI SDK, or one run of AG-UI. Its id is `turn:<seq>`, and AG-UI's `threadId`
//! is always `log`. Words or calls that a log has outside any turn start one. A call that reuses an id has `_2`, `_3`
//! or a later number added to it: in `ai-sdk` if the earlier call is in its turn, and in `ag-ui` if it is anywhere in
//! the log.
//!
//! | In the log | `ai-sdk` | `ag-ui` |
//! | --- | --- | --- |
//! | A turn | `start`, `finish` | `RUN_STARTED`, `RUN_FINISHED`; an interrupted one has the outcome `cancelled` |
//! | A turn that failed | `error`, then `finish` | `RUN_ERROR` |
//! | A step | `start-step`, `finish-step` | |
//! | Text | `text-start`, `-delta`, `-end` | `TEXT_MESSAGE_START`, `_CONTENT`, `_END` |
//! | Reasoning | `reasoning-start`, `-delta`, `-end` | `REASONING_START`, `REASONING_MESSAGE_*`, `REASONING_END` |
//! | A call | `tool-input-available` | `TOOL_CALL_START`, `_ARGS`, `_END` |
//! | Its result, as text | `tool-output-available`, `tool-output-error` | `TOOL_CALL_RESULT` |
//! | Text that is taken back | `text-end` with `providerMetadata.sidelog.withdrawn` | `ACTIVITY_SNAPSHOT` of the type `withdrawn`, in place of the message |
//!
//! Version 6 of the AI SDK cannot remove text, so a page should hide a part that has that mark.
//!
//! What neither protocol has a word for is a `data-<name>` chunk, or a `CUSTOM` event with that `name`:
//!
//! | Name | Value |
//! | --- | --- |
//! | `user` | `{text}`. A page already has its own prompt, so this is not added to its messages |
//! | `notice` | `{text}`: a retry, or why the turn was cut short |
//! | `plan` | `{steps}`, as on the web |
//! | `ask`, `ask-done` | `{id, toolName?, toolCallId?, reason?}` and `{id, outcome}`: an approval |

mod ag_ui;
mod ai_sdk;
mod call_ids;
mod chat;
mod checksum;
mod cursor;
mod emit;
mod fold;
mod history;
mod sse;
mod transcript;
mod update;
mod web;
mod window;

use std::collections::HashMap;

use call_ids::CallIds;
use checksum::Checksums;
use cursor::Cursor;
pub use cursor::{Query, Start, named, names};
pub use sse::Client;
use window::Windows;

use crate::error::Result;
use crate::json::Output;
use crate::log::Withheld;

/// What has been worked out from the log, such as where each view stopped. No result depends on it, and it is not
/// exported.
#[derive(Default)]
pub struct ViewCache {
    cursors: HashMap<&'static str, Cursor>,
    windows: HashMap<&'static str, Windows>,
    checksums: Checksums,
    call_ids: CallIds,
}

impl ViewCache {
    /// `{items, next}`: the items from `start` on.
    pub fn view(&mut self, query: Query<'_>, start: Start) -> Result<Output<'static>> {
        let (query, from) = (with_call_ids(query, &mut self.call_ids), start.offset());
        let earlier = self.cursors.remove(query.view.name).filter(|cursor| cursor.progress.next <= from);
        let mut cursor = earlier.unwrap_or_else(|| Cursor::before(from, query.events));
        let items = cursor.view(query, start);
        self.cursors.insert(query.view.name, cursor);
        items
    }

    /// The SSE frames that `client` has not had yet, except for what is `withheld`.
    pub fn sse(&mut self, query: Query<'_>, withheld: Option<Withheld>, client: Client<'_>) -> Result<Output<'static>> {
        self.checksums.read(query.events)?;
        let query = with_call_ids(query, &mut self.call_ids);
        sse::frames(query, withheld, client, &self.checksums, self.windows.entry(query.view.name).or_default())
    }

    /// Drops what was worked out from any but the first `kept` events.
    pub fn keep(&mut self, kept: usize) {
        self.cursors.retain(|_, cursor| cursor.seq <= kept);
        self.windows.values_mut().for_each(|windows| windows.keep(kept));
        self.checksums.keep(kept);
        self.call_ids.keep(kept);
    }
}

/// Adds the numbering of all the log's calls to `query`, if its view needs ids that are unique across turns.
fn with_call_ids<'a>(query: Query<'a>, call_ids: &'a mut CallIds) -> Query<'a> {
    if !query.view.has_lasting_calls {
        return query;
    }
    call_ids.read(query.events);
    Query { call_ids: Some(call_ids), ..query }
}
