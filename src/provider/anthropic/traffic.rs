//! Following Messages traffic.

use super::dialect::Messages;
use super::pairing::result;
use crate::json::Json;
use crate::provider::traffic::{Continuation, SingleUse, Stop, Traffic};
use crate::provider::tree::{Node, message};

impl Traffic for Messages {
    /// The last two are Vertex's.
    fn paths(&self) -> &'static [&'static str] {
        &["/messages", ":rawPredict", ":streamRawPredict"]
    }

    fn stop(&self, reason: &str) -> Stop {
        match reason {
            "" | "end_turn" | "stop_sequence" | "tool_use" => Stop::Finished,
            "pause_turn" | "compaction" => Stop::Paused,
            "max_tokens" | "model_context_window_exceeded" => Stop::Length,
            "refusal" => Stop::Refused,
            _ => Stop::CutOff,
        }
    }

    fn credentials(&self) -> &'static [&'static str] {
        &["mcp_servers.authorization_token", "fallback_credit_token"]
    }

    fn output_tokens(&self, usage: Json<'_>) -> Option<u64> {
        usage.get("output_tokens").count()
    }

    fn reply_id<'a>(&self, payload: Json<'a>) -> Option<Json<'a>> {
        let [message, id] = payload.pick(["message", "id"]);
        Some(message.get("id").or(id)).filter(|id| id.is_string())
    }

    fn continuation<'a>(&self, body: Json<'a>) -> Option<Continuation<'a>> {
        let [kind, of] = body.get("thread").pick(["type", "previous_message_id"]);
        let single_use = Some(SingleUse { member: "thread", inherited: &["system", "tools"] });
        kind.is("continue").then_some(Continuation { of, single_use })
    }

    fn result_for<'a>(&self, reply: &Node<'a>, id: &str, text: &str, failed: bool) -> Option<Node<'a>> {
        let call =
            reply.get("content").items().iter().find(|it| it.has_type("tool_use") && it.get("id").str() == id)?;
        let mut block = result(id.into(), text.into());
        if failed {
            block.set("is_error", Node::of(true));
        }
        if !call.get("toolset_name").is_nullish() {
            block.set("toolset_name", call.get("toolset_name").clone());
        }
        Some(message("user", vec![block]))
    }
}
