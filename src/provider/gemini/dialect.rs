//! How a Gemini request is told from others, and the order of its rules.

use std::borrow::Cow;

use super::part::{self, CALL, RESPONSE, call_in, name_in, parts_of};
use super::stream::PartDecoder;
use super::{decode, encode, pairing, rules, settings};
use crate::error::Result;
use crate::json::Json;
use crate::model::{Call, Conversation, Message};
use crate::provider::answer::Decoder;
use crate::provider::dialect::{Dialect, Rewrite, Vocabulary};
use crate::provider::outgoing::Outgoing;
use crate::provider::quirks;
use crate::provider::report::Rule;
use crate::provider::request::{Purpose, Request, Role};
use crate::provider::tree::Node;

pub struct GenerateContent;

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

    fn decode_body<'a>(&self, body: Json<'a>) -> Conversation<'a> {
        decode::body(body)
    }

    fn decode_message<'a>(&self, content: Json<'a>) -> Vec<Message<'a>> {
        decode::content(content)
    }

    fn encode<'a>(&self, conversation: Outgoing<'a>) -> Node<'a> {
        encode::body(conversation)
    }

    fn apply_rules(&self, request: &mut Request<'_>, _: Purpose) {
        request.messages.retain_mut(|content| content.is_answered() || rules::repair(content, &mut request.report));
        pairing::pair(request);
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
        settings::allow_words(request);
    }

    fn require_words(&self, request: &mut Request<'_>) {
        settings::require_words(request);
    }

    fn limit_answer(&self, body: &mut Node<'_>, tokens: u64) {
        settings::limit_answer(body, tokens);
    }
}
