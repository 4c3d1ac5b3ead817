//! Digests of a request's prompts, replies and calls, by which one conversation is distinguished from another. Hosts
//! rewrite the history that they send, moving cache marks, dropping reasoning and masking old results, so comparing
//! bytes will not do.

use sha2::{Digest, Sha256};

use crate::json::{Encode, Json, JsonBuf};
use crate::model::{Message, Part, Role};

/// A digest of a prompt, a call or the like. Files hold those of other conversations, in place of their words.
pub type Fingerprint = u64;

/// A request, as far as the rule for following a conversation looks at it.
#[derive(Clone, Default)]
pub struct Outline {
    /// The digests of its system prompt and of its tools' names, each `None` if it has none.
    pub instructions: Option<Fingerprint>,
    pub tools: Option<Fingerprint>,
    pub streams: bool,
    /// Its prompts and its calls, in order.
    pub history: Vec<Fingerprint>,
    /// The digests of its prompts' text, and of its replies' text and calls. These identify the conversation.
    pub prompts: Vec<Fingerprint>,
    pub replies: Vec<Fingerprint>,
    /// The id of what it carries on at the server.
    pub continues: Option<String>,
    /// It has a side thread's boundary.
    pub is_side_request: bool,
}

impl Outline {
    /// An agent's own requests have tools and stream more often than those for a title or a guardrail do.
    pub fn rank(&self) -> (bool, bool) {
        (self.tools.is_some(), self.streams)
    }

    /// If this history is `earlier` with more added, and perhaps with its start trimmed: how much was added.
    pub fn growth_from(&self, earlier: &[Fingerprint]) -> Option<usize> {
        let overlap = (0..earlier.len()).map(|start| &earlier[start..]).find(|end| self.history.starts_with(end))?;
        Some(self.history.len() - overlap.len())
    }
}

/// The prompts and the calls among `messages`. Not every provider gives a call an id of its own.
pub fn of_history(messages: &[Message<'_>]) -> Vec<Fingerprint> {
    let mut prints = Vec::new();
    for Message { role, parts, .. } in messages {
        if *role == Role::User {
            prints.push(of_words(parts));
        }
        prints.extend(parts.iter().filter_map(of_call));
    }
    prints
}

/// The words and the calls of the `messages` that have this `role`. A picture with no caption stands for words.
/// A call that any conversation could have made is left out.
pub fn of_role(messages: &[Message<'_>], role: Role<'_>) -> Vec<Fingerprint> {
    let mut prints = Vec::new();
    for Message { parts, .. } in messages.iter().filter(|message| message.role == role) {
        let picture = |part: &Part| if let Part::Image(it) = part { Some(print([it.url, it.base64])) } else { None };
        match words(parts) {
            words if words.is_empty() => prints.extend(parts.iter().filter_map(picture)),
            words => prints.push(print(words)),
        }
        prints.extend(parts.iter().filter(|part| is_distinct_call(part)).filter_map(of_call));
    }
    prints
}

fn of_call(part: &Part<'_>) -> Option<Fingerprint> {
    let Part::Call(call) = part else { return None };
    let arguments = (call.id == call.name).then(|| sorted(call.arguments));
    Some(print([call.id.str(), call.name.str(), arguments.map(Into::into)]))
}

/// Whether `part` is a call that has an id or arguments to be known by.
pub fn is_distinct_call(part: &Part<'_>) -> bool {
    matches!(part, Part::Call(call) if call.id != call.name || !call.arguments.entries().is_empty())
}

/// Whether `part` is the call in which pydantic-ai's agents give structured output. It ends their run, and its result
/// is sent only with the next prompt.
fn is_output_call(part: &Part<'_>) -> bool {
    matches!(part, Part::Call(call) if call.name.str().is_some_and(|name| name.starts_with("final_result")))
}

/// Whether the reply with these `parts` has calls, and they are all of that kind.
pub fn is_output<'a>(parts: impl Iterator<Item = &'a Part<'a>>) -> bool {
    let mut calls = parts.filter(|part| matches!(part, Part::Call(_))).peekable();
    calls.peek().is_some() && calls.all(is_output_call)
}

pub fn of_words(parts: &[Part<'_>]) -> Fingerprint {
    print(words(parts))
}

/// The text of `parts`, however it is cut into blocks and spaced.
pub fn words(parts: &[Part<'_>]) -> String {
    let texts = parts.iter().filter_map(|part| if let Part::Text(text) = part { text.str() } else { None });
    texts.collect::<String>().split_whitespace().collect()
}

/// The first 48 bits of the SHA-256 of `value`, which is a safe integer in JSON.
pub fn print(value: impl Encode) -> Fingerprint {
    let digest = Sha256::digest(JsonBuf::of(value).json().raw());
    digest[..6].iter().fold(0, |print, &byte| print << 8 | Fingerprint::from(byte))
}

/// `value` with its keys sorted, so that their order does not change a digest.
fn sorted(value: Json<'_>) -> String {
    value.raw().parse::<serde_json::Value>().map(|value| value.to_string()).unwrap_or_default()
}
