//! Choosing the API, and saying what the log cannot tell.

use super::context::{Context, Turn};
use super::entries::{SessionEntry, after_compaction, live_branch};
use super::{chat, messages, responses};
use crate::json::Json;
use crate::log::{LastRequest, Line, Server};

const SETTINGS: &str = "pi does not log its settings for a model. If they are not the defaults of one that you add \
yourself, the request differs from pi's, and its prompt cache may not hold.";

pub fn last_request(lines: Vec<Line<'_>>) -> LastRequest {
    let (session_id, branch) = live_branch(lines);
    LastRequest { server: server(&branch), ..rebuild(session_id, branch) }
}

/// The provider that was chosen last, which is that of the last reply unless the model has been changed since.
fn server(branch: &[SessionEntry<'_>]) -> Option<Server> {
    let choices =
        branch.iter().rev().map(|entry| if entry.kind == "model_change" { entry.json } else { entry.message });
    let name = choices.map(|choice| choice.get("provider")).find(|name| name.exists())?;
    let api = branch.iter().rev().find_map(|entry| entry.message.get("api").unquoted());
    let makers = match api.unwrap_or_default() {
        "anthropic-messages" => "anthropic",
        "google-generative-ai" => "google",
        _ => "openai",
    };
    Server::named(name, makers)
}

fn rebuild(session_id: Option<&str>, branch: Vec<SessionEntry<'_>>) -> LastRequest {
    let last_reply = branch.iter().map(|entry| entry.message).rfind(|message| message.get("role").is("assistant"));
    let reply = last_reply.unwrap_or_default();
    let Some(provider) = provider_of(reply.get("api")) else {
        return LastRequest::lost(None, "the log names no API that sidelog speaks");
    };
    if provider == "anthropic" && is_from_catalogue(reply) {
        // Made from the events, a request has no thinking, whose signatures are bound to the very request before it.
        return LastRequest::lost(Some(provider), "pi shapes it by a catalogue of models that it does not log");
    }
    if branch.first().is_some_and(|root| root.parent.is_some()) {
        return LastRequest::lost(Some(provider), "the log lacks one of its entries");
    }
    let context = Context::read(&after_compaction(branch), reply);
    if context.system.is_empty() {
        return LastRequest::lost(Some(provider), "the log lacks its system prompt and tools");
    }

    let is_reply = |turn: &Turn| matches!(turn, Turn::Reply { .. });
    let answer = context.turns.iter().rposition(is_reply).unwrap_or(context.turns.len());
    let sent = match provider {
        "anthropic" => messages::request(&context, answer, reply),
        "openai" => chat::request(&context, answer, reply),
        "openai-responses" => responses::request(&context, answer, reply, session_id),
        _ => return LastRequest::lost(Some(provider), "sidelog does not know how pi spells it for this API"),
    };
    LastRequest::rebuilt(provider, sent, vec![SETTINGS.into()])
}

fn provider_of(api: Json<'_>) -> Option<&'static str> {
    match api.unquoted()? {
        "anthropic-messages" => Some("anthropic"),
        "openai-completions" => Some("openai"),
        "openai-responses" | "openai-codex-responses" | "azure-openai-responses" => Some("openai-responses"),
        "google-generative-ai" | "google-vertex" => Some("gemini"),
        _ => None,
    }
}

fn is_from_catalogue(reply: Json<'_>) -> bool {
    let [provider, effort] = reply.pick(["provider", "providerThinkingLevel"]);
    provider.is("anthropic") || effort.exists()
}
