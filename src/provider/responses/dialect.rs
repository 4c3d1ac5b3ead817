//! How a Responses request is recognised, the order of its rules, and how its traffic is recorded.
//!
//! A request may leave its history on the server, as with `previous_response_id`. An output without a call is then no
//! fault, since the call may be there.

use std::borrow::Cow;

use super::conversation::Responses;
use super::rules::{self, as_call, as_output, placeholder};
use super::stream::ItemDecoder;
use crate::error::{ErrorKind, Reason, Result};
use crate::json::{Json, JsonBuf, Obj};
use crate::model::Call;
use crate::provider::answer::Decoder;
use crate::provider::calls::{MAX_TOOL_NAME, is_plain};
use crate::provider::dialect::{Continuation, Dialect, Http, Rewrite, Stop, ToolRules, Vocabulary};
use crate::provider::quirks;
use crate::provider::request::{Purpose, Request, Role};
use crate::provider::rule::Rule;
use crate::provider::schema;
use crate::provider::tree::Node;

static VOCABULARY: Vocabulary = Vocabulary {
    name: "openai-responses",
    api: "Responses",
    maker: "OpenAI",
    list: "input",
    content: "content",
    roles: &[
        ("user", Role::User),
        ("assistant", Role::Assistant),
        ("system", Role::System),
        ("developer", Role::System),
    ],
    has_model: true,
    stores_by_default: Some(true),
    replies_with_list: true,
    max_messages: usize::MAX,
    tools: ToolRules {
        groups: &["tools"],
        wrapper: None,
        choices: &["tool_choice.name", "tool_choice.tools.name"],
        is_legal_name: |name| is_plain(name, MAX_TOOL_NAME),
        schema: schema::OPENAI,
        max_count: usize::MAX,
    },
    http: Http {
        makers_url: "https://api.openai.com/v1",
        path: "/responses",
        key_header: "authorization",
        key_prefix: "Bearer ",
        headers: &[],
    },
    paths: &["/responses"],
    // Items such as `additional_tools` and `tool_search_output` declare tools too.
    credentials: &[
        "tools.authorization",
        "tools.headers",
        "tools.container.network_policy.domain_secrets",
        "tools.environment.network_policy.domain_secrets",
        "input.tools.authorization",
        "input.tools.headers",
        "input.tools.container.network_policy.domain_secrets",
        "input.tools.environment.network_policy.domain_secrets",
    ],
    output_tokens: &["output_tokens"],
    // llama.cpp gives every response the status `completed`.
    unreported_limit: Some("max_output_tokens"),
};

/// The members of a response that are not a copy of its request's.
const OWN_MEMBERS: [&str; 7] = ["id", "object", "status", "output", "usage", "incomplete_details", "error"];

impl Dialect for Responses {
    fn vocabulary(&self) -> &'static Vocabulary {
        &VOCABULARY
    }

    fn sign_in_body(&self, body: &Node<'_>) -> Option<&'static str> {
        (!body.get("previous_response_id").is_nullish()).then_some("`previous_response_id`")
    }

    fn sign_in_message(&self, message: &Node<'_>) -> Option<&'static str> {
        if !message.get("role").exists() {
            return (as_output(message).is_some() || rules::is_the_models(message)).then_some("an item without a role");
        }
        let is_text = |part: &Node| part.has_type("input_text") || part.has_type("output_text");
        message.get("content").items().iter().any(is_text).then_some("an `input_text` or `output_text` part")
    }

    fn sign_in_payload(&self, payload: Json<'_>) -> Option<&'static str> {
        let [kind, object] = payload.pick(["type", "object"]);
        let is_event = kind.str().is_some_and(|kind| kind.starts_with("response."));
        is_event.then_some("`response.` events").or(object.is("response").then_some("the `object` \"response\""))
    }

    fn expand(&self, body: &mut Node<'_>) {
        let input = body.get("input");
        if input.json().is_string() {
            body.set("input", vec![rules::text_message(Role::User, input.clone())]);
        } else if input.is_nullish() && self.is_continuation(body) && !body.get("messages").exists() {
            body.set("input", Vec::new());
        }
    }

    fn is_continuation(&self, body: &Node<'_>) -> bool {
        ["previous_response_id", "conversation", "prompt"].iter().any(|key| !body.get(key).is_nullish())
    }

    fn role(&self, item: &Node<'_>) -> Role {
        if item.get("role").exists() {
            VOCABULARY.role(item)
        } else if as_output(item).is_some() {
            Role::Tool
        } else if rules::is_the_models(item) {
            Role::Assistant
        } else {
            Role::Unknown
        }
    }

    fn calls<'n>(&self, item: &'n Node<'_>) -> Vec<Call<'n>> {
        let call = as_call(item).map(|(_, key)| (item.get(key).json(), rules::name_and_arguments(item)));
        call.map(|(id, [name, arguments])| Call { id, name, arguments }).into_iter().collect()
    }

    fn results<'n>(&self, item: &'n Node<'_>) -> Vec<Cow<'n, str>> {
        as_output(item).map(|key| item.get(key).str()).into_iter().collect()
    }

    fn each_call<'a>(&self, item: &mut Node<'a>, visit: &mut dyn FnMut(&mut Node<'a>)) {
        if item.has_type("function_call") || item.has_type("custom_tool_call") || rules::is_plain_output(item) {
            visit(item);
        }
    }

    fn text_message<'a>(&self, role: Role, text: Node<'a>) -> Node<'a> {
        rules::text_message(role, text)
    }

    fn text_part<'a>(&self, role: Role, text: Node<'a>) -> Node<'a> {
        rules::text_part(role, text)
    }

    fn rewrite_results(&self, item: &mut Node<'_>, rewrite: Rewrite<'_>) {
        if let Some(text) = rules::is_plain_output(item).then(|| rewrite(item.get("output"))).flatten() {
            item.set("output", &*text);
        }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<ItemDecoder>::default()
    }

    fn apply_rules(&self, request: &mut Request<'_>, _: Purpose) {
        rules::repair_each(request);
        // A reference stands for an item that is out of sight, which may be a call.
        let has_references = request.all().any(|item| item.node.has_type("item_reference"));
        rules::pair(request, has_references || self.is_continuation(&request.body));
        rules::keep_reasoning_attached(request);
        quirks::apply(&Self, request);
    }

    /// A stored response can be continued any number of times, so `previous_response_id` stays.
    fn detach(&self, request: &mut Request<'_>) -> Result<()> {
        if !request.body.get("conversation").is_nullish() {
            let why = "this request has a `conversation`, to which the server would add the side question. Pass the whole \
                history as `input`, or use `previous_response_id`";
            return Err(ErrorKind::Unsupported.because(why).with_reason(Reason::ServerHeldHistory));
        }
        for trigger in request.messages.extract_if(.., |item| item.node.has_type("compaction_trigger")) {
            request.report.add(
                Rule::SingleUseRemoved,
                trigger.index,
                "a `compaction_trigger` has to be the last item",
                "removed it",
            );
        }
        Ok(())
    }

    fn remove_answer_constraints(&self, request: &mut Request<'_>) {
        let choice = request.body.get("tool_choice").json();
        if choice.is("required") || (choice.is_object() && !choice.get("mode").is("auto")) {
            request.remove_constraint(&["tool_choice"]);
        }
        // The second is the Python SDK's argument for the first.
        request.remove_inherited_constraints(&[&["text", "format"], &["text_format"]]);
    }

    fn forbid_tool_calls(&self, request: &mut Request<'_>) {
        request.forbid_calls("tool_choice", r#""none""#);
    }

    fn limit_answer(&self, body: &mut Node<'_>, tokens: u64) {
        body.set("max_output_tokens", Node::of(tokens));
    }

    fn stop(&self, reason: &str) -> Stop {
        match reason {
            "" | "completed" => Stop::Finished,
            "max_output_tokens" | "max_tokens" => Stop::Length,
            "content_filter" => Stop::Refused,
            _ => Stop::CutOff,
        }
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

    /// Only for function and custom tool calls. Other outputs must state how the call ended, which `text` does not
    /// give.
    fn result_for<'a>(&self, item: &Node<'a>, id: &str, text: &str, _: bool) -> Option<Node<'a>> {
        let is_plain = item.has_type("function_call") || item.has_type("custom_tool_call");
        let (kind, _) = as_call(item).filter(|(_, key)| is_plain && item.get(key).str() == id)?;
        placeholder(kind, id, item.get("caller").clone(), text)
    }
}
