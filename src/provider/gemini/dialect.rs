//! How a Gemini request is recognised, the order of its rules, and how its traffic is recorded.
//!
//! A request may be the HTTP body or an SDK's arguments, which keep the settings in `config` and allow short forms of
//! `contents`. Both are accepted.

use std::borrow::Cow;
use std::mem;

use super::conversation::GenerateContent;
use super::part::{self, CALL, Names, RESPONSE, call_in, name_in, parts_of};
use super::rules;
use super::stream::PartDecoder;
use crate::error::Result;
use crate::json::Json;
use crate::model::Call;
use crate::provider::answer::Decoder;
use crate::provider::calls::{MAX_TOOL_NAME, is_plain};
use crate::provider::dialect::{Dialect, Http, Rewrite, Stop, ToolRules, Vocabulary};
use crate::provider::quirks;
use crate::provider::request::{Purpose, Request, Role};
use crate::provider::rule::Rule;
use crate::provider::schema::SchemaRules;
use crate::provider::tree::Node;

static VOCABULARY: Vocabulary = Vocabulary {
    name: "gemini",
    api: "generateContent",
    maker: "Google",
    list: "contents",
    content: "parts",
    roles: &[("user", Role::User), ("model", Role::Assistant)],
    has_model: false,
    stores_by_default: Some(false),
    replies_with_list: false,
    max_messages: usize::MAX,
    tools: ToolRules {
        groups: &["functionDeclarations", "function_declarations"],
        wrapper: None,
        choices: &[
            "toolConfig.functionCallingConfig.allowedFunctionNames",
            "tool_config.function_calling_config.allowed_function_names",
        ],
        is_legal_name: |name| {
            name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                && is_plain(&name.replace(['.', ':'], "_"), MAX_TOOL_NAME)
        },
        schema: SchemaRules {
            members: &["parametersJsonSchema", "parameters_json_schema"],
            subset: Some("parameters"),
            refused_at_root: &[],
            takes_empty: true,
            needs_items: false,
            is_legal_property: |_| true,
        },
        max_count: 512,
    },
    http: Http {
        makers_url: "https://generativelanguage.googleapis.com",
        path: "/v1beta/models/{model}:streamGenerateContent?alt=sse",
        key_header: "x-goog-api-key",
        key_prefix: "",
        headers: &[],
    },
    paths: &[":generateContent", ":streamGenerateContent"],
    credentials: &[
        "tools.mcpServers.streamableHttpTransport.headers",
        "tools.googleMaps.authConfig",
        "tools.retrieval.externalApi.apiAuth",
        "tools.retrieval.externalApi.authConfig",
        "tools.parallelAiSearch.apiKey",
        "tools.exaAiSearch.apiKey",
    ],
    output_tokens: &["candidatesTokenCount", "candidates_token_count"],
    unreported_limit: None,
};

const TOOL_CONFIG: Names = ["toolConfig", "tool_config"];
const CALLING_CONFIG: Names = ["functionCallingConfig", "function_calling_config"];
const GENERATION_CONFIG: Names = ["generationConfig", "generation_config"];
const MAX_OUTPUT_TOKENS: Names = ["maxOutputTokens", "max_output_tokens"];
const FORMATS: [Names; 4] = [
    ["responseFormat", "response_format"],
    ["responseMimeType", "response_mime_type"],
    ["responseSchema", "response_schema"],
    ["responseJsonSchema", "response_json_schema"],
];

impl Dialect for GenerateContent {
    fn vocabulary(&self) -> &'static Vocabulary {
        &VOCABULARY
    }

    fn sign_in_message(&self, message: &Node<'_>) -> Option<&'static str> {
        (message.get("parts").is_array() && !message.get("content").exists()).then_some("`parts` in place of `content`")
    }

    fn sign_in_payload(&self, payload: Json<'_>) -> Option<&'static str> {
        payload.get("candidates").is_array().then_some("payloads with `candidates`")
    }

    /// The SDKs take a string for a content, and one content for the list.
    fn expand(&self, body: &mut Node<'_>) {
        let Some(contents) = body.get_mut("contents") else { return };
        if contents.json().is_string() || contents.is_object() {
            *contents = vec![contents.clone()].into();
        }
        for text in body.items_mut("contents").iter_mut().filter(|content| content.json().is_string()) {
            *text = self.text_message(Role::User, mem::take(text));
        }
    }

    fn is_continuation(&self, body: &Node<'_>) -> bool {
        part::has(body, ["cachedContent", "cached_content"])
    }

    fn role(&self, content: &Node<'_>) -> Role {
        if content.get("role").is_nullish() && content.get("parts").exists() {
            Role::User
        } else {
            VOCABULARY.role(content)
        }
    }

    fn calls<'n>(&self, content: &'n Node<'_>) -> Vec<Call<'n>> {
        parts_of(content).iter().filter_map(|part| call_in(part, CALL)).collect()
    }

    fn results<'n>(&self, content: &'n Node<'_>) -> Vec<Cow<'n, str>> {
        parts_of(content).iter().filter_map(|part| call_in(part, RESPONSE)?.id.str()).collect()
    }

    /// The SDKs keep the settings in `config`.
    fn settings_mut<'n, 'a>(&self, body: &'n mut Node<'a>) -> &'n mut Node<'a> {
        if body.get("config").is_object() { body.open_mut("config").expect("it has just been seen") } else { body }
    }

    fn each_call<'a>(&self, content: &mut Node<'a>, visit: &mut dyn FnMut(&mut Node<'a>)) {
        for part in content.items_mut("parts") {
            let key = name_in(part, CALL).or_else(|| name_in(part, RESPONSE));
            key.and_then(|key| part.get_mut(key)).into_iter().for_each(&mut *visit);
        }
    }

    fn text_message<'a>(&self, role: Role, text: Node<'a>) -> Node<'a> {
        part::content(role, vec![part::text(text)])
    }

    fn text_part<'a>(&self, _: Role, text: Node<'a>) -> Node<'a> {
        part::text(text)
    }

    fn rewrite_results(&self, content: &mut Node<'_>, rewrite: Rewrite<'_>) {
        for response in content.items_mut("parts").iter_mut().filter_map(part::response_mut) {
            if let Some(text) = rewrite(response.get("response")) {
                response.set("response", part::output(&text));
            }
        }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<PartDecoder>::default()
    }

    fn apply_rules(&self, request: &mut Request<'_>, _: Purpose) {
        request.messages.retain_mut(|content| content.is_answered() || rules::repair(content, &mut request.report));
        rules::pair(request);
        quirks::apply(&Self, request);
        if request.profile.has(Rule::CallSigned) {
            rules::sign_open_turn(request);
        }
    }

    fn detach(&self, request: &mut Request<'_>) -> Result<()> {
        ["continuationToken", "continuation_token"].into_iter().for_each(|key| request.remove_one_shot(&[key]));
        Ok(())
    }

    fn remove_answer_constraints(&self, request: &mut Request<'_>) {
        for holder in GENERATION_CONFIG.into_iter().chain(["config"]) {
            FORMATS.as_flattened().iter().for_each(|format| request.remove_inherited_constraints(&[&[holder, format]]));
        }
        let settings = self.settings_mut(&mut request.body);
        let Some(tool_config) = name_in(settings, TOOL_CONFIG).and_then(|name| settings.open_mut(name)) else { return };
        let Some(name) = name_in(tool_config, CALLING_CONFIG) else { return };
        if tool_config.get(name).json().get("mode").str().is_some_and(|mode| mode.eq_ignore_ascii_case("any")) {
            tool_config.remove(name);
            settings.retain(|name, value| !TOOL_CONFIG.contains(&name) || !value.members().is_empty());
            let fault = "the mode `ANY` of `toolConfig` would keep the model from answering in words";
            request.report.note(Rule::AnswerInWords, None, fault, "removed it");
        }
    }

    fn forbid_tool_calls(&self, request: &mut Request<'_>) {
        const NO_CALLS: &str = r#"{"mode":"NONE"}"#;
        let settings = self.settings_mut(&mut request.body);
        if settings.get("tools").is_array() {
            let name = name_in(settings, TOOL_CONFIG).unwrap_or(TOOL_CONFIG[0]);
            let mut tool_config = take_object(settings, name);
            let calling = name_in(&tool_config, CALLING_CONFIG).unwrap_or(CALLING_CONFIG[0]);
            if tool_config.get(calling).json().compact() != NO_CALLS {
                tool_config.set(calling, Json::trusted(NO_CALLS));
                request.report.note(Rule::AnswerInWords, None, "`useTools` is false", "told the model to call none");
            }
            settings.set(name, tool_config);
        }
    }

    /// The parent's other settings, such as its `thinkingConfig`, stay beside the limit.
    fn limit_answer(&self, body: &mut Node<'_>, tokens: u64) {
        let in_body = name_in(body, GENERATION_CONFIG).unwrap_or(GENERATION_CONFIG[0]);
        let holder = if body.get("config").is_object() { "config" } else { in_body };
        let mut settings = take_object(body, holder);
        settings.set(name_in(&settings, MAX_OUTPUT_TOKENS).unwrap_or(MAX_OUTPUT_TOKENS[0]), Node::of(tokens));
        body.set(holder, settings);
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

    fn result_for<'a>(&self, reply: &Node<'a>, id: &str, text: &str, failed: bool) -> Option<Node<'a>> {
        let mut calls = parts_of(reply).iter().filter_map(|part| call_in(part, CALL));
        let call = calls.find(|call| call.id.str().is_some_and(|own| own == id))?;
        let own_id = if call.id == call.name { Node::default() } else { id.into() };
        let response = Node::object([(if failed { "error" } else { "output" }, text.into())]);
        Some(part::content(Role::User, vec![part::response(own_id, Node::of(call.name), response)]))
    }
}

/// Takes the member `key` to edit it. Anything but an object becomes an empty one.
fn take_object<'a>(holder: &mut Node<'a>, key: &str) -> Node<'a> {
    let mut object = Some(holder.take(key)).filter(Node::is_object).unwrap_or(Json::EMPTY_OBJECT.into());
    object.open();
    object
}
