//! All that a model is given, in no provider's terms.

use std::borrow::Cow;

use super::content::Part;
use super::message::Role;
use super::surface::Surface;
use crate::json::{Json, is_blank};
use crate::log::{Events, Kind};

#[derive(Default)]
pub struct Conversation<'a> {
    pub model: Option<Json<'a>>,
    /// The limit on a reply that went with that model.
    pub max_tokens: Option<u64>,
    pub tools: Vec<Tool<'a>>,
    /// The system prompt comes first, as instructions.
    pub messages: Vec<Utterance<'a>>,
}

/// A message with its content taken apart.
pub struct Utterance<'a> {
    pub role: Role<'a>,
    pub parts: Vec<Part<'a>>,
}

pub struct Tool<'a> {
    pub name: Cow<'a, str>,
    pub description: Json<'a>,
    pub parameters: Json<'a>,
}

impl<'a> Conversation<'a> {
    /// What a log's events tell of it.
    pub fn read(events: Events<'a, '_>, surface: &'a Surface<'_>) -> Self {
        let header = events.last(&[Kind::RequestHeader]).map(|event| event.stored().get("data").get("header"));
        let [config, system, tools] = header.unwrap_or_default().pick(["config", "system", "tools"]);
        let [model, max_tokens] = config.pick(["model", "maxTokens"]);

        let visible = surface.messages();
        let replies = visible.iter().rev().filter(|(_, message)| message.role == Role::Assistant);
        let mut models = [model].into_iter().chain(replies.filter_map(|(_, reply)| reply.model()));
        let prompt = Utterance { role: Role::Instructions, parts: vec![Part::Text(system)] };
        let messages = visible
            .iter()
            .map(|(_, it)| Utterance { role: it.role, parts: it.content.parts().filter(is_said).collect() });
        Self {
            model: models.find(|model| model.str().is_some_and(|name| !is_blank(&name))),
            max_tokens: max_tokens.count(),
            tools: tools.items().into_iter().filter_map(Tool::read).collect(),
            messages: [prompt].into_iter().chain(messages).collect(),
        }
    }
}

/// DeepSeek Harness notes changes to the tools in messages. The request's own list of tools already tells of those.
fn is_said(part: &Part<'_>) -> bool {
    !matches!(part, Part::Other { kind } if kind.is("tool-addition") || kind.is("tool-removal"))
}

impl<'a> Tool<'a> {
    /// A tool of which only the name is known.
    pub fn named(name: Cow<'a, str>) -> Self {
        Self { name, description: Json::ABSENT, parameters: Json::trusted(r#"{"type":"object"}"#) }
    }

    pub fn new(name: Json<'a>, description: Json<'a>, parameters: Json<'a>) -> Option<Self> {
        let named = Self::named(name.str()?);
        Some(Self { description, parameters: parameters.or(named.parameters), ..named })
    }

    fn read(tool: Json<'a>) -> Option<Self> {
        let [name, description, parameters] = tool.pick(["name", "description", "parameters"]);
        Self::new(name.or(tool), description, parameters)
    }
}
