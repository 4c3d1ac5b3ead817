//! All that a model was given for its last request, as far as a log's events tell.

use std::borrow::Cow;

use super::message::{Message, Role};
use super::surface::visible_messages;
use crate::error::Result;
use crate::json::{Json, is_blank};
use crate::log::{Events, Kind};

pub struct Conversation<'a> {
    pub model: Option<Json<'a>>,
    /// The limit on a reply that went with that model.
    pub max_tokens: Option<u64>,
    /// The system prompt, if the log has it outside the messages.
    pub system: Json<'a>,
    pub tools: Vec<Tool<'a>>,
    pub messages: Vec<Message<'a>>,
    /// The last reply belongs to a step that is still open, so those of its calls that have no result are running.
    pub is_mid_step: bool,
}

pub struct Tool<'a> {
    pub name: Cow<'a, str>,
    pub description: Json<'a>,
    pub parameters: Json<'a>,
}

impl<'a> Conversation<'a> {
    pub fn read(events: Events<'a, '_>) -> Result<Self> {
        let header = events.last(&[Kind::RequestHeader]).map(|event| event.stored().get("data").get("header"));
        let [config, system, tools] = header.unwrap_or_default().pick(["config", "system", "tools"]);
        let [model, max_tokens] = config.pick(["model", "maxTokens"]);

        let visible = visible_messages(events)?;
        let replies = visible.iter().rev().filter(|(_, message)| message.role == Role::Assistant);
        let mut models = [model].into_iter().chain(replies.clone().filter_map(|(_, reply)| reply.model()));
        let last_edge = events.last(&[Kind::TurnStart, Kind::TurnEnd, Kind::StepEnd]).map(|edge| edge.seq);
        Ok(Self {
            model: models.find(|model| model.str().is_some_and(|name| !is_blank(&name))),
            max_tokens: max_tokens.count(),
            system,
            tools: tools.items().into_iter().filter_map(Tool::read).collect(),
            is_mid_step: events.open_turn().is_some() && replies.map(|(seq, _)| *seq).next() > last_edge,
            messages: visible.iter().map(|(_, message)| *message).collect(),
        })
    }
}

impl<'a> Tool<'a> {
    /// A tool of which only the name is known.
    pub fn named(name: Cow<'a, str>) -> Self {
        Self { name, description: Json::ABSENT, parameters: Json::trusted(r#"{"type":"object"}"#) }
    }

    fn read(tool: Json<'a>) -> Option<Self> {
        let [name, description, parameters] = tool.pick(["name", "description", "parameters"]);
        let named = Self::named(name.or(tool).str()?);
        Some(Self { description, parameters: parameters.or(named.parameters), ..named })
    }
}
