//! How a Gemini request is told from others, and the order of its rules.

use std::borrow::Cow;

use super::conversation::GenerateContent;
use super::part::{self, CALL, Names, RESPONSE, call_in, either, name_in, parts_of};
use super::rules;
use super::stream::PartDecoder;
use crate::error::Result;
use crate::json::Json;
use crate::model::Call;
use crate::provider::answer::Decoder;
use crate::provider::dialect::{Dialect, Rewrite, Stop, Traffic, Vocabulary};
use crate::provider::quirks;
use crate::provider::report::Rule;
use crate::provider::request::{Purpose, Request, Role};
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
};

impl Dialect for GenerateContent {
    fn vocabulary(&self) -> &'static Vocabulary {
        &VOCABULARY
    }

    fn sign_in_body(&self, _: &Node<'_>) -> Option<&'static str> {
        None
    }

    fn sign_in_message(&self, message: &Node<'_>) -> Option<&'static str> {
        (message.get("parts").is_array() && !message.get("content").exists()).then_some("`parts` in place of `content`")
    }

    fn sign_in_payload(&self, payload: Json<'_>) -> Option<&'static str> {
        payload.get("candidates").is_array().then_some("payloads with `candidates`")
    }

    /// The SDKs take a string for a content, and one content for the list.
    fn expand(&self, body: &mut Node<'_>) {
        let as_content = |text: &Node<'_>| self.say(Role::User, text.clone().into_owned());
        let Some(contents) = body.get_mut("contents") else { return };
        if contents.json().is_string() || contents.is_object() {
            *contents = vec![contents.clone()].into();
        }
        if contents.items().iter().any(|content| content.json().is_string()) {
            contents
                .edit_items()
                .iter_mut()
                .filter(|it| it.json().is_string())
                .for_each(|text| *text = as_content(text));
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

    fn say<'a>(&self, role: Role, text: Node<'a>) -> Node<'a> {
        part::content(role, vec![part::text(text)])
    }

    fn text_part<'a>(&self, _: Role, text: Node<'a>) -> Node<'a> {
        part::text(text)
    }

    fn rewrite_results(&self, content: &mut Node<'_>, rewrite: Rewrite<'_>) {
        for part in content.items_mut("parts") {
            let Some(response) = name_in(part, RESPONSE).and_then(|name| part.get_mut(name)) else { continue };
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
        if request.profile.has(Rule::G7) {
            rules::sign_open_turn(request);
        }
    }

    fn detach(&self, request: &mut Request<'_>) -> Result<()> {
        ["continuationToken", "continuation_token"].into_iter().for_each(|key| request.remove_one_shot(&[key]));
        Ok(())
    }

    fn allow_words(&self, request: &mut Request<'_>) {
        allow_words(request);
    }

    fn require_words(&self, request: &mut Request<'_>) {
        require_words(request);
    }

    fn limit_answer(&self, body: &mut Node<'_>, tokens: u64) {
        limit_answer(body, tokens);
    }
}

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

pub fn allow_words(request: &mut Request<'_>) {
    for holder in GENERATION_CONFIG.into_iter().chain(["config"]) {
        FORMATS.as_flattened().iter().for_each(|format| request.remove_inherited_constraints(&[&[holder, format]]));
    }
    let settings = settings_of(&mut request.body);
    let Some(tool_config) = name_in(settings, TOOL_CONFIG).and_then(|name| settings.open_mut(name)) else { return };
    let Some(name) = name_in(tool_config, CALLING_CONFIG) else { return };
    if tool_config.get(name).json().get("mode").str().is_some_and(|mode| mode.eq_ignore_ascii_case("any")) {
        tool_config.remove(name);
        settings.retain(|name, value| !TOOL_CONFIG.contains(&name) || !value.members().is_empty());
        let fault = "the mode `ANY` of `toolConfig` would keep the model from answering in words";
        request.report.note(Rule::S2, None, fault, "removed it");
    }
}

pub fn require_words(request: &mut Request<'_>) {
    const NO_CALLS: &str = r#"{"mode":"NONE"}"#;
    let settings = settings_of(&mut request.body);
    if settings.get("tools").is_array() {
        let name = name_in(settings, TOOL_CONFIG).unwrap_or(TOOL_CONFIG[0]);
        let mut tool_config = Some(settings.take(name)).filter(Node::is_object).unwrap_or(Json::EMPTY_OBJECT.into());
        tool_config.open();
        let calling = name_in(&tool_config, CALLING_CONFIG).unwrap_or(CALLING_CONFIG[0]);
        if tool_config.get(calling).json().compact() != NO_CALLS {
            tool_config.set(calling, Json::trusted(NO_CALLS));
            request.report.note(Rule::S2, None, "`useTools` is false", "told the model to call none");
        }
        settings.set(name, tool_config);
    }
}

/// The parent's other settings, such as its `thinkingConfig`, stay beside the limit.
pub fn limit_answer(body: &mut Node<'_>, tokens: u64) {
    let in_body = name_in(body, GENERATION_CONFIG).unwrap_or(GENERATION_CONFIG[0]);
    let holder = if body.get("config").is_object() { "config" } else { in_body };
    let mut settings = Some(body.take(holder)).filter(Node::is_object).unwrap_or(Json::EMPTY_OBJECT.into());
    settings.open();
    settings.set(name_in(&settings, MAX_OUTPUT_TOKENS).unwrap_or(MAX_OUTPUT_TOKENS[0]), Node::of(tokens));
    body.set(holder, settings);
}

fn settings_of<'n, 'a>(body: &'n mut Node<'a>) -> &'n mut Node<'a> {
    if body.get("config").is_object() { body.open_mut("config").expect("it has just been seen") } else { body }
}
