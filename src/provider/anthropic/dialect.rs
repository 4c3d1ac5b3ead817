//! How a Messages request is recognised, the order of its rules, and how its traffic is recorded.
//!
//! The order in `apply_rules` matters: removing or adding a block can break a rule that has already run, so some run
//! twice.

use std::borrow::Cow;

use super::conversation::{self, Messages, NO_CALLS};
use super::pairing::result;
use super::stream::EventDecoder;
use super::{blocks, pairing};
use crate::error::{ErrorKind, Reason, Result};
use crate::json::Json;
use crate::model::Call;
use crate::provider::answer::Decoder;
use crate::provider::calls::is_plain;
use crate::provider::dialect::{Continuation, Dialect, Http, Rewrite, SingleUse, Stop, ToolRules, Vocabulary};
use crate::provider::quirks;
use crate::provider::request::{Message, Purpose, Request, Role};
use crate::provider::rule::Rule;
use crate::provider::schema::SchemaRules;
use crate::provider::tree::{Node, message, text_block};

static VOCABULARY: Vocabulary = Vocabulary {
    name: "anthropic",
    api: "Messages",
    maker: "Anthropic",
    list: "messages",
    content: "content",
    roles: &[("user", Role::User), ("assistant", Role::Assistant), ("system", Role::System)],
    has_model: true,
    stores_by_default: None,
    replies_with_list: false,
    max_messages: 100_000,
    tools: ToolRules {
        groups: &[],
        wrapper: None,
        choices: &["tool_choice.name"],
        is_legal_name: |name| is_plain(name, 128),
        schema: SchemaRules {
            members: &["input_schema"],
            subset: None,
            refused_at_root: &["allOf", "anyOf", "oneOf"],
            takes_empty: false,
            needs_items: false,
            is_legal_property: |name| is_plain(&name.replace('.', "_"), 64),
        },
        max_count: usize::MAX,
    },
    http: Http {
        makers_url: "https://api.anthropic.com",
        path: "/v1/messages",
        key_header: "x-api-key",
        key_prefix: "",
        headers: &[("anthropic-version", "2023-06-01")],
    },
    paths: &["/messages"],
    credentials: &["mcp_servers.authorization_token", "fallback_credit_token"],
    output_tokens: &["output_tokens"],
    unreported_limit: None,
};

impl Dialect for Messages {
    fn vocabulary(&self) -> &'static Vocabulary {
        &VOCABULARY
    }

    /// Vertex and Bedrock serve other makers' APIs at the same paths.
    fn is_served_at(&self, path: &str, body: Json<'_>) -> bool {
        match path.rsplit(['/', ':']).next().unwrap_or_default() {
            _ if path.ends_with("/count-tokens:rawPredict") => false,
            "rawPredict" | "streamRawPredict" => {
                path.contains("/publishers/anthropic/") || !path.contains("/publishers/")
            }
            "invoke" | "invoke-with-response-stream" => body.has("anthropic_version"),
            _ => VOCABULARY.paths.iter().any(|end| path.ends_with(end)),
        }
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
        let [kind, stop_reason] = payload.pick(["type", "stop_reason"]);
        let is_event =
            kind.str().is_some_and(|kind| kind.starts_with("message_") || kind.starts_with("content_block_"));
        is_event.then_some("events with a `type`").or(stop_reason.exists().then_some("a `stop_reason`"))
    }

    fn is_continuation(&self, body: &Node<'_>) -> bool {
        body.get("thread").json().get("type").is("continue")
    }

    fn calls<'n>(&self, message: &'n Node<'_>) -> Vec<Call<'n>> {
        let calls = message.get("content").items().iter().filter(|block| block.has_type("tool_use"));
        let read = |call: &'n Node| ["id", "name", "input"].map(|key| call.get(key).json());
        calls.map(read).map(|[id, name, arguments]| Call { id, name, arguments }).collect()
    }

    fn results<'n>(&self, message: &'n Node<'_>) -> Vec<Cow<'n, str>> {
        let results = message.get("content").items().iter().filter(|block| block.has_type("tool_result"));
        results.map(|result| result.get("tool_use_id").str()).collect()
    }

    fn each_call<'a>(&self, message: &mut Node<'a>, visit: &mut dyn FnMut(&mut Node<'a>)) {
        message.items_mut("content").iter_mut().filter(|block| block.has_type("tool_use")).for_each(visit);
    }

    fn text_message<'a>(&self, role: Role, text: Node<'a>) -> Node<'a> {
        if role == Role::Assistant { message("assistant", vec![text_block(text)]) } else { message("user", text) }
    }

    fn rewrite_results(&self, message: &mut Node<'_>, rewrite: Rewrite<'_>) {
        for result in message.items_mut("content").iter_mut().filter(|block| block.has_type("tool_result")) {
            if let Some(text) = rewrite(result.get("content")) {
                result.set("content", &*text);
            }
        }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(EventDecoder)
    }

    fn apply_rules(&self, request: &mut Request<'_>, purpose: Purpose) {
        let (profile, is_continuation) = (request.profile, self.is_continuation(&request.body));
        if !request.is_answered {
            blocks::repair_system(&mut request.body, &mut request.report);
        }
        request.messages.retain_mut(|it| it.is_answered() || blocks::repair_blocks(it, profile, &mut request.report));
        blocks::keep_enclosed(&mut request.messages, profile.has(Rule::ThinkingNotLast), &mut request.report);
        pairing::pair(request, is_continuation);
        if profile.has(Rule::EndsWithUser) {
            pairing::follow_prefill(&mut request.messages, &mut request.report);
        }
        if !is_continuation {
            blocks::repair_references(request);
            pairing::drop_lone_blocks(request);
        }
        // A placeholder or a removed block may have left thinking at the end of a response.
        blocks::keep_enclosed(&mut request.messages, profile.has(Rule::ThinkingNotLast), &mut request.report);
        pairing::put_calls_last(request);
        // These come before thinking is judged, since what they add voids the signatures after it.
        if profile.has(Rule::CalledToolDeclared) {
            quirks::declare_called_tools(&Self, request, conversation::tool, NO_CALLS);
        }
        quirks::apply(&Self, request);
        if purpose == Purpose::Repair {
            blocks::drop_stale(&mut request.messages, &mut request.report);
            request.messages.retain(|message| message.has_content() || !message.is_empty() || message.node.is_intact());
        }
        // Any block that was removed above may have left text at the end of a response.
        pairing::put_calls_last(request);
        pairing::trim_prefill(&mut request.messages, &mut request.report);
        blocks::settle_settings(request);
        blocks::limit_cache_marks(request);
    }

    /// A system message with content must be last, or be followed by an assistant message.
    fn needs_reply(&self, message: &Message<'_>) -> bool {
        message.role == Role::System && message.has_content()
    }

    fn detach(&self, request: &mut Request<'_>) -> Result<()> {
        if self.is_continuation(&request.body) {
            let why = "this request continues a `thread` that the server holds, and a reply there can be continued only \
                once, so a side request would take the parent's place. Pass the whole conversation, without `thread`";
            return Err(ErrorKind::Unsupported.because(why).with_reason(Reason::ServerHeldHistory));
        }
        for key in ["thread", "compaction", "fallback_credit_token", "resumption"] {
            request.remove_one_shot(&[key]);
        }
        // A result for a call that the parent's code made would resume that code.
        if request.body.get("container").exists() && pairing::has_paused_code(request) {
            request.remove_one_shot(&["container"]);
        }
        Ok(())
    }

    fn remove_answer_constraints(&self, request: &mut Request<'_>) {
        let kind = request.body.get("tool_choice").json().get("type");
        if kind.is("any") || kind.is("tool") {
            request.remove_constraint(&["tool_choice"]);
        }
        request.remove_inherited_constraints(&[&["output_config", "format"], &["output_format"]]);
    }

    fn forbid_tool_calls(&self, request: &mut Request<'_>) {
        request.forbid_calls("tool_choice", NO_CALLS);
    }

    fn limit_answer(&self, body: &mut Node<'_>, tokens: u64) {
        body.set("max_tokens", Node::of(tokens));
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
        Some(message("user", vec![result(id.into(), text.into(), failed, call.get("toolset_name"))]))
    }
}
