//! How a Chat Completions request is recognised, the order of its rules, and how its traffic is recorded.
//!
//! It serves compatible servers too, so it also knows their stop reasons, grammars and credentials.

use std::borrow::Cow;

use super::conversation::{self, ChatCompletions};
use super::rules::{self, result};
use super::stream::ChunkDecoder;
use crate::json::Json;
use crate::model::Call;
use crate::provider::answer::Decoder;
use crate::provider::calls::{MAX_TOOL_NAME, is_plain};
use crate::provider::dialect::{Dialect, Http, Rewrite, Stop, ToolRules, Vocabulary};
use crate::provider::quirks;
use crate::provider::request::{Purpose, Request, Role};
use crate::provider::rule::Rule;
use crate::provider::schema;
use crate::provider::tree::{Node, message};

static VOCABULARY: Vocabulary = Vocabulary {
    name: "openai",
    api: "Chat Completions",
    maker: "OpenAI",
    list: "messages",
    content: "content",
    roles: &[
        ("user", Role::User),
        ("assistant", Role::Assistant),
        ("tool", Role::Tool),
        ("function", Role::Tool),
        ("system", Role::System),
        ("developer", Role::System),
    ],
    has_model: true,
    stores_by_default: Some(false),
    replies_with_list: false,
    max_messages: usize::MAX,
    tools: ToolRules {
        groups: &[],
        wrapper: Some("function"),
        choices: &["tool_choice.function.name", "tool_choice.allowed_tools.tools.function.name"],
        is_legal_name: |name| is_plain(name, MAX_TOOL_NAME),
        schema: schema::OPENAI,
        max_count: 128,
    },
    http: Http {
        makers_url: "https://api.openai.com/v1",
        path: "/chat/completions",
        key_header: "authorization",
        key_prefix: "Bearer ",
        headers: &[],
    },
    paths: &["/chat/completions"],
    // OpenAI defines none here. These are Azure's data sources, and the MCP tools and the key that gateways take.
    credentials: &[
        "data_sources.parameters.authentication",
        "data_sources.parameters.embedding_dependency.authentication",
        "tools.authorization",
        "tools.headers",
        "api_key",
    ],
    output_tokens: &["completion_tokens"],
    unreported_limit: None,
};

impl Dialect for ChatCompletions {
    fn vocabulary(&self) -> &'static Vocabulary {
        &VOCABULARY
    }

    fn sign_in_body(&self, body: &Node<'_>) -> Option<&'static str> {
        if !body.get("max_completion_tokens").is_nullish() {
            return Some("`max_completion_tokens`");
        }
        body.get("tools").items().iter().any(|tool| tool.get("function").exists()).then_some("a tool with `function`")
    }

    fn sign_in_message(&self, message: &Node<'_>) -> Option<&'static str> {
        if !message.get("tool_calls").items().is_empty() {
            return Some("`tool_calls`");
        }
        message.get("content").items().iter().any(|part| part.has_type("image_url")).then_some("an `image_url` part")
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

    fn results<'n>(&self, message: &'n Node<'_>) -> Vec<Cow<'n, str>> {
        message.get("role").is("tool").then(|| message.get("tool_call_id").str()).into_iter().collect()
    }

    fn declared_name<'a>(&self, tool: &Node<'a>) -> Cow<'a, str> {
        tool.get("function").get("name").str()
    }

    fn each_call<'a>(&self, message: &mut Node<'a>, visit: &mut dyn FnMut(&mut Node<'a>)) {
        if self.role(message) == Role::Assistant {
            message.items_mut("tool_calls").iter_mut().filter_map(|call| call.get_mut("function")).for_each(visit);
        }
    }

    fn text_message<'a>(&self, role: Role, text: Node<'a>) -> Node<'a> {
        message(if role == Role::Assistant { "assistant" } else { "user" }, text)
    }

    fn rewrite_results(&self, message: &mut Node<'_>, rewrite: Rewrite<'_>) {
        if let Some(text) = (self.role(message) == Role::Tool).then(|| rewrite(message.get("content"))).flatten() {
            message.set("content", &*text);
        }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<ChunkDecoder>::default()
    }

    fn apply_rules(&self, request: &mut Request<'_>, _: Purpose) {
        rules::repair_each(request);
        rules::pair(request);
        if request.profile.has(Rule::OneSystemMessage) {
            rules::keep_one_system_message(&Self, request);
        }
        if request.calls_as_text {
            rules::render_calls_as_text(request);
        }
        if request.profile.has(Rule::CalledToolDeclared) {
            quirks::declare_called_tools(&Self, request, conversation::tool, r#""none""#);
        }
        quirks::apply(&Self, request);
    }

    fn remove_answer_constraints(&self, request: &mut Request<'_>) {
        for key in ["tool_choice", "function_call"] {
            let choice = request.body.get(key).json();
            let [kind, name, allowed] = choice.pick(["type", "name", "allowed_tools"]);
            let names_a_tool = kind.is("function") || kind.is("custom") || name.exists();
            if names_a_tool || choice.is("required") || choice.is("any") || allowed.get("mode").is("required") {
                request.remove_constraint(&[key]);
            }
        }
        let formats = ["response_format", "modalities", "audio", "prediction"];
        // These are llama.cpp's and vLLM's.
        let grammars = ["grammar", "json_schema", "guided_json", "guided_regex", "guided_choice", "guided_grammar"];
        for key in formats.into_iter().chain(grammars).chain(["structured_outputs"]) {
            request.remove_inherited_constraints(&[&[key]]);
        }
    }

    fn forbid_tool_calls(&self, request: &mut Request<'_>) {
        request.forbid_calls("tool_choice", r#""none""#);
        if request.body.get("functions").is_array() && !request.body.get("function_call").is("none") {
            request.body.set("function_call", "none");
            request.report.note(Rule::AnswerInWords, None, "`useTools` is false", "told the model to call no function");
        }
    }

    /// OpenAI's reasoning models refuse `max_tokens`, and many compatible servers know nothing else.
    fn limit_answer(&self, body: &mut Node<'_>, tokens: u64) {
        const NEW: &str = "max_completion_tokens";
        let takes_new = !body.get(NEW).is_nullish() || is_openai_reasoning_model(&body.get("model").str());
        let (taken, other) = if takes_new { (NEW, "max_tokens") } else { ("max_tokens", NEW) };
        body.remove(other);
        body.set(taken, Node::of(tokens));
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

    fn result_for<'a>(&self, reply: &Node<'a>, id: &str, text: &str, _: bool) -> Option<Node<'a>> {
        let has_call = reply.get("tool_calls").items().iter().any(|call| call.get("id").str() == id);
        has_call.then(|| result(id.into(), text.into()))
    }
}

/// The `o` series, and `gpt-5` and later: also as `openai/o3` at a gateway, or fine-tuned as `ft:o4-mini:…`.
fn is_openai_reasoning_model(model: &str) -> bool {
    let name = model.rsplit('/').next().unwrap_or(model).trim_start_matches("ft:").to_ascii_lowercase();
    let generation = |series| name.strip_prefix(series)?.split(['-', '.', ':']).next()?.parse::<u32>().ok();
    // Azure names GPT-3.5 `gpt-35`.
    generation("o").is_some() || generation("gpt-").is_some_and(|number| number >= 5 && number != 35)
}
