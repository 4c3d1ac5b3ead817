//! How a Messages request is told from others, and the order of its rules.

use std::borrow::Cow;

use super::block::assistant_runs;
use super::stream::EventDecoder;
use super::{blocks, encode, pairing, thinking, turns};
use crate::json::Json;
use crate::model::Call;
use crate::provider::answer::Decoder;
use crate::provider::dialect::Dialect;
use crate::provider::outgoing::Outgoing;
use crate::provider::request::{Purpose, Request};
use crate::provider::tree::{Node, message, text_block};

pub struct Messages;

impl Dialect for Messages {
    fn name(&self) -> &'static str {
        "anthropic"
    }

    fn api(&self) -> &'static str {
        "Messages"
    }

    fn roles(&self) -> &'static [&'static str] {
        &["user", "assistant", "system"]
    }

    fn max_messages(&self) -> usize {
        100_000
    }

    fn sign_in_body(&self, body: &Node<'_>) -> Option<&'static str> {
        if !body.get("system").is_nullish() {
            return Some("a top-level `system`");
        }
        let mut tools = body.get("tools").items().iter();
        tools.any(|tool| tool.get("input_schema").exists()).then_some("a tool with `input_schema`")
    }

    fn sign_in_message(&self, message: &Node<'_>) -> Option<&'static str> {
        message.get("content").items().iter().find_map(|block| match &*block.get("type").str() {
            "tool_use" => Some("a `tool_use` block"),
            "tool_result" => Some("a `tool_result` block"),
            "redacted_thinking" => Some("a `redacted_thinking` block"),
            "thinking" if block.get("signature").exists() => Some("a signed `thinking` block"),
            "image" if block.get("source").exists() => Some("an `image` block"),
            _ => None,
        })
    }

    fn sign_in_payload(&self, payload: Json<'_>) -> Option<&'static str> {
        let kind = payload.get("type");
        (kind.is("message_start") || kind.is("content_block_start")).then_some("events with a `type`")
    }

    fn calls<'n>(&self, message: &'n Node<'_>) -> Vec<Call<'n>> {
        let calls = message.get("content").items().iter().filter(|block| block.has_type("tool_use"));
        let read = |call: &'n Node| ["id", "name", "input"].map(|key| call.get(key).json());
        calls.map(read).map(|[id, name, arguments]| Call { id, name, arguments }).collect()
    }

    fn results<'a>(&self, message: &Node<'a>) -> Vec<Cow<'a, str>> {
        let results = message.get("content").items().iter().filter(|block| block.has_type("tool_result"));
        results.map(|result| result.get("tool_use_id").str()).collect()
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<EventDecoder>::default()
    }

    fn encode<'a>(&self, conversation: Outgoing<'a>) -> Node<'a> {
        encode::body(conversation)
    }

    fn encode_reply<'a>(&self, text: Node<'a>) -> Node<'a> {
        message("assistant", vec![text_block(text)])
    }

    fn apply_rules(&self, request: &mut Request<'_>, purpose: Purpose) {
        let Request { body, messages, report, waiting } = request;
        blocks::repair_system(body, report);
        messages.retain_mut(|message| blocks::repair(message, report));
        thinking::keep_enclosed(messages, report);
        pairing::pair(messages, *waiting, report);
        turns::end_with_user(messages, report);
        if pairing::drop_lone_server_blocks(messages, report) {
            thinking::keep_enclosed(messages, report);
        }
        turns::start_with_user(messages, report);
        for run in assistant_runs(messages) {
            if purpose == Purpose::Repair {
                thinking::drop_stale(run, report);
            }
            turns::put_calls_last(run, report);
        }
        messages.retain(|message| !message.is_empty());
        thinking::switch_off_if_missing(body, messages, report);
        blocks::limit_cache_marks(body, messages, report);
    }

    fn allow_words(&self, body: &mut Node<'_>) {
        let kind = body.get("tool_choice").json().get("type");
        if kind.is("any") || kind.is("tool") {
            body.remove("tool_choice");
        }
    }
}
