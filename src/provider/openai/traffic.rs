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

    fn stop(&self, reason: &str) -> Stop {
        match reason {
            "length" => Stop::Length,
            "content_filter" => Stop::Refused,
            _ => Stop::Finished,
        }
    }

    fn output_tokens(&self, usage: Json<'_>) -> Option<u64> {
        usage.get("completion_tokens").count()
    }

    fn result_for<'a>(&self, reply: &Node<'a>, id: &str, text: &str, _: bool) -> Option<Node<'a>> {
        let has_call = reply.get("tool_calls").items().iter().any(|call| call.get("id").str() == id);
        has_call.then(|| result(id.into(), text.into()))
    }
}
