//! The settings that decide whether the model answers in words. The SDKs' arguments have them all in `config`.

use super::part::{Names, name_in};
use crate::json::Json;
use crate::provider::report::Rule;
use crate::provider::request::Request;
use crate::provider::tree::Node;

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
