//! pi's last request. pi logs a conversation that is the same for every API, and makes each request from it anew.
//!
//! `model_input` finds what pi would send, and a file for each API encodes it as pi does for a model with default
//! settings.
//!
//! # What cannot be exact
//!
//! pi does not log its settings for a model, and `missing` always says so: the request is exact if they are the
//! defaults of a model in `models.json`.
//!
//! | Cannot be exact | Result |
//! | --- | --- |
//! | Built-in Claude models, whose catalogue makes the schemas strict and adds a tool and messages | From the events, without thinking, since a signature is bound to the request before it |
//! | Other built-in models, and `compat` settings | Encoded with the defaults, so the cache may not hold |
//! | `max_tokens` and the thinking budget of Messages | pi's defaults for the logged level. No budget for a model named `claude`, since some refuse one |
//! | Other APIs | From the events. Name `provider` unless it is Google's |
//!
//! A request that the server refused with 400 or 422 is repaired, and so is one that an edit or a compaction has
//! changed since its answer. With `env`, pi's setting `blockImages` keeps images out of the request to any API.

mod chat;
mod messages;
mod model_input;
mod responses;

use self::model_input::{ModelInput, Turn};
use super::line::{Line, Message};
use super::reader::PiReader;
use crate::format::records::is_rejection;
use crate::json::{Json, Record};
use crate::log::{LastRequest, Resolver, Server};

const SETTINGS: &str = "pi does not log its settings for a model. If they are not the defaults of one that you add \
yourself, the request differs from pi's, and its prompt cache may not hold.";

pub fn last_request(reader: &PiReader, log: Resolver<'_>, blocks_images: bool) -> LastRequest {
    let live = reader.tree.live();
    let from_last = || live.iter().rev().map(|&index| Line::of(log.json(reader.tree.nodes()[index].record)));
    let reply = from_last().map(|line| line.message).find(|message| message.role.is("assistant")).unwrap_or_default();
    // The provider that was chosen last, which is that of the last reply unless the model has been changed since.
    let choice = |line: Line<'_>| {
        let name = if line.kind.is("model_change") { line.get("provider") } else { line.message.provider };
        Server::named(
            name,
            match reply.api.unquoted() {
                Some("anthropic-messages") => "anthropic",
                Some("google-generative-ai") => "google",
                _ => "openai",
            },
        )
    };
    let mut last = rebuild(reader, log, &live, &reply, blocks_images);
    if let Some(sent) = &mut last.sent {
        // pi logs no request, so only a reply shows that a server accepts these messages. A later edit or compaction
        // may have parted a call from its result, so it counts as a rejection, and the request is repaired.
        let mut since = from_last().take_while(|line| !line.message.role.is("assistant") || line.message.broke_off());
        sent.was_rejected = since.any(|line| {
            line.kind.is("context_edit")
                || line.kind.is("compaction")
                || line.message.get("errorMessage").str().is_some_and(|message| is_rejection(&message))
        });
    }
    LastRequest { server: from_last().find_map(choice), ..last }
}

fn rebuild(
    reader: &PiReader,
    log: Resolver<'_>,
    live: &[usize],
    reply: &Message<'_>,
    blocks_images: bool,
) -> LastRequest {
    let Some(provider) = provider_of(reply.api) else {
        return LastRequest::lost(None, "the log names no API that sidelog speaks");
    };
    if provider == "anthropic" && is_from_catalogue(reply.json) {
        // Made from the events, a request has no thinking, whose signatures are bound to the very request before it.
        return LastRequest::lost(Some(provider), "pi shapes it by a catalogue of models that it does not log");
    }
    if reader.tree.gap().is_some() {
        return LastRequest::lost(Some(provider), "the log lacks one of its entries");
    }
    let mut context = ModelInput::read(reader, log, live, reply);
    if blocks_images {
        context.block_images();
    }
    if !context.system.json().exists() {
        return LastRequest::lost(Some(provider), "the log lacks its system prompt and tools");
    }

    let is_reply = |turn: &Turn| matches!(turn, Turn::Reply { .. });
    let answer = context.turns.iter().rposition(is_reply).unwrap_or(context.turns.len());
    let sent = match provider {
        "anthropic" => messages::request(&context, answer, reply.json),
        "openai" => chat::request(&context, answer, reply.json),
        "openai-responses" => responses::request(&context, answer, reply.json, log.json(reader.header).get("id")),
        _ => return LastRequest::lost(Some(provider), "sidelog does not know how pi encodes it for this API"),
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

/// Whether `reply` is from one of pi's built-in Claude models, whose requests depend on settings that are not logged.
fn is_from_catalogue(reply: Json<'_>) -> bool {
    let [provider, effort] = reply.pick(["provider", "providerThinkingLevel"]);
    provider.is("anthropic") || effort.exists()
}
