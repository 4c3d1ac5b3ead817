//! How a Chat Completions request is told from others, and the order of its rules.

use std::borrow::Cow;

use super::stream::ChunkDecoder;
use super::{encode, messages, pairing};
use crate::json::Json;
use crate::model::Call;
use crate::provider::answer::Decoder;
use crate::provider::dialect::Dialect;
use crate::provider::outgoing::Outgoing;
use crate::provider::request::{Purpose, Request};
use crate::provider::tree::{Node, message};

pub struct ChatCompletions;

impl Dialect for ChatCompletions {
    fn name(&self) -> &'static str {
        "openai"
    }

    fn api(&self) -> &'static str {
        "Chat Completions"
    }

    fn roles(&self) -> &'static [&'static str] {
        &["user", "assistant", "tool", "system", "developer", "function"]
    }

    fn sign_in_body(&self, body: &Node<'_>) -> Option<&'static str> {
        if !body.get("max_completion_tokens").is_nullish() {
            return Some("`max_completion_tokens`");
        }
        body.get("tools").items().iter().any(|tool| tool.get("function").exists()).then_some("a tool with `function`")
    }

    fn sign_in_message(&self, message: &Node<'_>) -> Option<&'static str> {
        let has_image = || message.get("content").items().iter().any(|part| part.has_type("image_url"));
        match &*message.get("role").str() {
            "tool" => Some("the role `tool`"),
            "developer" => Some("the role `developer`"),
            _ if !message.get("tool_calls").items().is_empty() => Some("`tool_calls`"),
            _ => has_image().then_some("an `image_url` part"),
        }
    }

    fn sign_in_payload(&self, payload: Json<'_>) -> Option<&'static str> {
        payload.get("choices").is_array().then_some("payloads with `choices`")
    }

    fn calls<'n>(&self, message: &'n Node<'_>) -> Vec<Call<'n>> {
        let read = |call: &'n Node| {
            let [name, arguments] = ["name", "arguments"].map(|key| call.get("function").get(key).json());
            Call { id: call.get("id").json(), name, arguments }
        };
        message.get("tool_calls").items().iter().map(read).collect()
    }

    fn results<'a>(&self, message: &Node<'a>) -> Vec<Cow<'a, str>> {
        message.get("role").is("tool").then(|| message.get("tool_call_id").str()).into_iter().collect()
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<ChunkDecoder>::default()
    }

    fn encode<'a>(&self, conversation: Outgoing<'a>) -> Node<'a> {
        encode::body(conversation)
    }

    fn encode_reply<'a>(&self, text: Node<'a>) -> Node<'a> {
        message("assistant", text)
    }

    fn apply_rules(&self, request: &mut Request<'_>, _: Purpose) {
        request.messages.retain_mut(|message| messages::repair(message, &mut request.report));
        pairing::pair(request);
    }

    fn allow_words(&self, body: &mut Node<'_>) {
        for key in ["tool_choice", "function_call"] {
            let choice = body.get(key).json();
            let [kind, name, allowed] = choice.pick(["type", "name", "allowed_tools"]);
            let names_a_tool = kind.is("function") || kind.is("custom") || name.exists();
            if names_a_tool || choice.is("required") || choice.is("any") || allowed.get("mode").is("required") {
                body.remove(key);
            }
        }
    }
}
