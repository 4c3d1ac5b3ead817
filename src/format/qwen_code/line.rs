//! One line of a session, and the entries that it adds to the conversation.
//!
//! Qwen Code began as a copy of Gemini CLI and logs the same `parts`, so `gemini_cli` parses those.

use crate::builder::{Ending, Entry, Response};
use crate::format::gemini_cli::{Block, Content, ToolCall, file_diff, keep, outcomes};
use crate::json::{Json, Record, record};
use crate::log::{Draft, Outcome, Parts, Request};
use crate::model::Usage;

pub const NAME: &str = "qwen-code";

/// In a prompt, the part that starts with one of these and all later parts are Qwen Code's own.
const ADDITIONS: [&str; 2] = ["\n--- Content from referenced files ---", "<qwen:user-prompt-submit-context>"];
/// What the `prompt_id` of the main conversation has, and a sub-agent's has not.
const MAIN_PROMPT: &str = "########";

record! {
    pub struct Line {
        id: "uuid", parent: "parentUuid", session: "sessionId", time: "timestamp", kind: "type", subtype: "subtype",
        provenance: "provenance", cwd: "cwd", message: "message" as Message<'a>, model: "model",
        usage: "usageMetadata", result: "toolCallResult", payload: "systemPayload",
    }

    pub struct Message {
        role: "role", parts: "parts" as Content<'a>,
    }
}

impl<'a> Line<'a> {
    /// Whether a `user` line is a person's.
    pub fn is_typed(&self) -> bool {
        (!self.subtype.exists() || self.subtype.is("mid_turn_user_message"))
            && (!self.provenance.exists() || self.provenance.is("real_user"))
    }

    pub fn is_cancelled_result(&self) -> bool {
        self.result.get("status").is("cancelled")
    }

    /// The telemetry event `name`, if the line is one of the main conversation.
    pub fn telemetry(&self, name: &str) -> Option<Json<'a>> {
        let event = self.subtype.is("ui_telemetry").then(|| self.payload.get("uiEvent"))?;
        let [logged, prompt] = event.pick(["event.name", "prompt_id"]);
        (logged.str()?.strip_prefix("qwen-code.")? == name && prompt.str()?.contains(MAIN_PROMPT)).then_some(event)
    }

    /// The message of an API error that ends the turn. Qwen Code retries after the others.
    pub fn final_error(&self) -> Option<Json<'a>> {
        let [status, message] = self.telemetry("api_error")?.pick(["status_code", "error_message"]);
        matches!(status.count()?, 400..=404 | 422).then_some(message)
    }

    pub fn user_entries(&self, log: &mut Draft<'_>) -> Vec<Entry> {
        if !self.is_typed() {
            return vec![Entry::Context(keep(log, &self.message.parts))];
        }
        let blocks: Vec<_> = self.message.parts.iter().collect();
        let is_addition = |block: &Block<'_>| ADDITIONS.iter().any(|start| block.text.head(64).starts_with(start));
        let typed = blocks.iter().skip(1).position(|block| is_addition(block)).map_or(blocks.len(), |at| at + 1);
        let [typed, added] = [&blocks[..typed], &blocks[typed..]].map(|blocks| {
            let kept: Vec<_> = blocks.iter().flat_map(|block| block.keep(log).indexes()).collect();
            log.gather(kept.into_iter())
        });
        let prompt = if self.subtype.exists() { Entry::Queued(typed) } else { Entry::prompt(log, typed) };
        [prompt].into_iter().chain((!added.is_empty()).then_some(Entry::Context(added))).collect()
    }

    /// `ending` is how the turn ends if the response makes no call.
    pub fn response(&self, log: &mut Draft<'_>, ending: Ending) -> Entry {
        let (words, calls) = (keep(log, &self.message.parts), log.keep_parts(self.message.calls().map(|it| it.part())));
        let [input, output, cached] =
            self.usage.pick(["promptTokenCount", "candidatesTokenCount", "cachedContentTokenCount"]);
        Entry::Response(Response {
            request: log.keep_request(Request { model: self.model.if_string(), ..Request::default() }),
            parts: log.concat(words, calls),
            usage: log.keep_usage(Usage::of([input, output, cached, Json::ABSENT]).map(Usage::without_cached)),
            usage_may_rise: false,
            is_whole: true,
            ending: calls.is_empty().then_some(ending),
        })
    }

    pub fn results(&self, log: &mut Draft<'_>) -> Vec<Entry> {
        let [status, display] = self.result.pick(["status", "resultDisplay"]);
        let (output, outcomes) = (display.get("output").if_string(), outcomes(log, &self.message.parts));
        let with_notes = |outcome: Outcome| {
            let failed = outcome.failed || status.is("error") || status.is("cancelled");
            let diff = log.derive(file_diff(display).filter(|_| !failed));
            // The result's own text has the exit code, which says more than no output does.
            let output = log.span(if output.has_text() || !failed { output } else { Json::ABSENT });
            Entry::Result(log.keep_outcome(Outcome { failed, output, diff, ..outcome }))
        };
        outcomes.into_iter().map(with_notes).collect()
    }

    /// The summary of a `chat_compression` with the files that it restores, and whether the last response is kept too.
    ///
    /// A summary is followed by an acknowledgement in the model's name. `/compress-fast` logs the whole history
    /// instead.
    pub fn summary(&self, log: &mut Draft<'_>) -> Option<(Parts, bool)> {
        let history: Vec<_> = self.payload.get("compressedHistory").items().into_iter().map(Message::of).collect();
        let is_acknowledgement = |it: &Message<'_>| it.parts.iter().any(|it| it.text.head(8).starts_with("Got it."));
        let has_results = history.iter().any(|it| it.parts.iter().any(|block| block.answer.is_object()));
        if has_results || !history.get(1).is_none_or(is_acknowledgement) {
            return None;
        }
        let keeps_response = history.last()?.calls().next().is_some();
        let of_user = history.iter().filter(|message| message.role.is("user"));
        let kept: Vec<_> = of_user.flat_map(|message| keep(log, &message.parts).indexes()).collect();
        Some((log.gather(kept.into_iter()), keeps_response))
    }
}

impl<'a> Message<'a> {
    pub fn calls(&self) -> impl Iterator<Item = ToolCall<'a>> {
        self.parts.iter().map(|block| block.call).filter(|call| call.is_object()).map(ToolCall::of)
    }
}
