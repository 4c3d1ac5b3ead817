//! Following Gemini traffic.

use super::dialect::GenerateContent;
use super::part::{self, CALL, call_in, either, parts_of};
use crate::json::Json;
use crate::provider::request::Role;
use crate::provider::traffic::{Stop, Traffic};
use crate::provider::tree::Node;

impl Traffic for GenerateContent {
    fn paths(&self) -> &'static [&'static str] {
        &[":generateContent", ":streamGenerateContent"]
    }

    fn stop(&self, reason: &str) -> Stop {
        match reason {
            "STOP" => Stop::Finished,
            "MAX_TOKENS" | "CONTINUATION" => Stop::Length,
            "SAFETY" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" | "RECITATION" | "LANGUAGE" => Stop::Refused,
            "IMAGE_SAFETY" | "IMAGE_PROHIBITED_CONTENT" | "IMAGE_RECITATION" => Stop::Refused,
            "MODEL_ARMOR" | "JAILBREAK" => Stop::Refused,
            _ => Stop::CutOff,
        }
    }

    fn credentials(&self) -> &'static [&'static str] {
        &[
            "tools.mcpServers.streamableHttpTransport.headers",
            "tools.googleMaps.authConfig",
            "tools.retrieval.externalApi.apiAuth",
            "tools.retrieval.externalApi.authConfig",
            "tools.parallelAiSearch.apiKey",
            "tools.exaAiSearch.apiKey",
        ]
    }

    fn output_tokens(&self, usage: Json<'_>) -> Option<u64> {
        either(usage, ["candidatesTokenCount", "candidates_token_count"]).count()
    }

    fn result_for<'a>(&self, reply: &Node<'a>, id: &str, text: &str, failed: bool) -> Option<Node<'a>> {
        let mut calls = parts_of(reply).iter().filter_map(|part| call_in(part, CALL));
        let call = calls.find(|call| call.id.str().is_some_and(|own| own == id))?;
        let own_id = if call.id == call.name { Node::default() } else { id.into() };
        let response = Node::object([(if failed { "error" } else { "output" }, text.into())]);
        Some(part::content(Role::User, vec![part::response(own_id, Node::of(call.name), response)]))
    }
}
