//! Following Chat Completions traffic.

use super::dialect::ChatCompletions;
use super::pairing::result;
use crate::json::Json;
use crate::provider::traffic::{Stop, Traffic};
use crate::provider::tree::Node;

impl Traffic for ChatCompletions {
    fn paths(&self) -> &'static [&'static str] {
        &["/chat/completions"]
    }

    /// The first line has OpenAI's own reasons, and the second those of compatible servers.
    fn stop(&self, reason: &str) -> Stop {
        match &*reason.to_ascii_lowercase() {
            "" | "stop" | "tool_calls" | "function_call" => Stop::Finished,
            "eos" | "eos_token" | "end_turn" | "stop_sequence" | "tool_call" | "tool_use" => Stop::Finished,
            "length" | "max_tokens" | "model_length" => Stop::Length,
            "content_filter" => Stop::Refused,
            _ => Stop::CutOff,
        }
    }

    /// OpenAI defines none here. These are Azure's data sources, and the MCP tools and the key that gateways take.
    fn credentials(&self) -> &'static [&'static str] {
        &[
            "data_sources.parameters.authentication",
            "data_sources.parameters.embedding_dependency.authentication",
            "tools.authorization",
            "tools.headers",
            "api_key",
        ]
    }

    fn output_tokens(&self, usage: Json<'_>) -> Option<u64> {
        usage.get("completion_tokens").count()
    }

    fn result_for<'a>(&self, reply: &Node<'a>, id: &str, text: &str, _: bool) -> Option<Node<'a>> {
        let has_call = reply.get("tool_calls").items().iter().any(|call| call.get("id").str() == id);
        has_call.then(|| result(id.into(), text.into()))
    }
}
