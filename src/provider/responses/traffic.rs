//! Following Responses traffic.

use super::dialect::Responses;
use super::item::{as_call, placeholder};
use crate::json::{Json, JsonBuf, Obj};
use crate::provider::traffic::{Continuation, Stop, Traffic};
use crate::provider::tree::Node;

/// The members of a response that are not a copy of its request's.
const OWN_MEMBERS: [&str; 7] = ["id", "object", "status", "output", "usage", "incomplete_details", "error"];

impl Traffic for Responses {
    fn paths(&self) -> &'static [&'static str] {
        &["/responses"]
    }

    fn stop(&self, reason: &str) -> Stop {
        match reason {
            "" | "completed" => Stop::Finished,
            "max_output_tokens" | "max_tokens" => Stop::Length,
            "content_filter" => Stop::Refused,
            _ => Stop::CutOff,
        }
    }

    /// Items such as `additional_tools` and `tool_search_output` declare tools too.
    fn credentials(&self) -> &'static [&'static str] {
        &[
            "tools.authorization",
            "tools.headers",
            "tools.container.network_policy.domain_secrets",
            "tools.environment.network_policy.domain_secrets",
            "input.tools.authorization",
            "input.tools.headers",
            "input.tools.container.network_policy.domain_secrets",
            "input.tools.environment.network_policy.domain_secrets",
        ]
    }

    /// llama.cpp gives every response the status `completed`.
    fn unreported_limit(&self) -> Option<&'static str> {
        Some("max_output_tokens")
    }

    fn output_tokens(&self, usage: Json<'_>) -> Option<u64> {
        usage.get("output_tokens").count()
    }

    fn reply_id<'a>(&self, payload: Json<'a>) -> Option<Json<'a>> {
        let [response, id] = payload.pick(["response", "id"]);
        Some(response.get("id").or(id)).filter(|id| id.is_string())
    }

    fn continuation<'a>(&self, body: Json<'a>) -> Option<Continuation<'a>> {
        let [previous, conversation] = body.pick(["previous_response_id", "conversation"]);
        let of = previous.or(conversation.get("id")).or(conversation);
        of.is_string().then_some(Continuation { of, single_use: None })
    }

    fn without_echo(&self, payload: Json<'_>) -> Option<JsonBuf> {
        let own = |response: Json<'_>| {
            JsonBuf::of(Obj(OWN_MEMBERS.into_iter().zip(response.pick(OWN_MEMBERS)).collect::<Vec<_>>()))
        };
        match payload.pick(["response", "object"]) {
            [response, _] if response.is_object() => Some(payload.with(&[("response", &own(response))])),
            [_, object] => object.is("response").then(|| own(payload)),
        }
    }

    /// The other kinds of output say how the call ended, which text alone does not tell.
    fn result_for<'a>(&self, item: &Node<'a>, id: &str, text: &str, _: bool) -> Option<Node<'a>> {
        let is_plain = item.has_type("function_call") || item.has_type("custom_tool_call");
        let (kind, _) = as_call(item).filter(|(_, key)| is_plain && item.get(key).str() == id)?;
        placeholder(kind, id, item.get("caller").clone(), text)
    }
}
