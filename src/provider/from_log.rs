//! A side request from a session log. This reads the log; each provider's `from_log` writes it in its own shape.

use std::borrow::Cow;

use super::calls::{Missing, Waiting};
use super::request::{Message, Role};
use super::{Node, Provider, Question, Request, anthropic, message, openai, parse, stream, text_block};
use crate::error::{ErrorKind, Reason, Result};
use crate::json::{Json, Output};
use crate::live::LiveChunk;
use crate::log::{self, Events, Kind, ToolResult};
use crate::side::Said;

/// What a model saw, in neither provider's terms.
pub struct Conversation<'a> {
    /// The members of the request that the caller supplies.
    pub base: Json<'a>,
    pub model: Json<'a>,
    /// The log's limit, if the request is for the log's own model.
    pub max_tokens: Option<u64>,
    /// The instructions that come before everything else.
    pub system: Vec<Json<'a>>,
    pub tools: Vec<Tool<'a>>,
    pub entries: Vec<Entry<'a>>,
}

pub struct Tool<'a> {
    pub name: Cow<'a, str>,
    pub description: Json<'a>,
    pub parameters: Json<'a>,
}

pub enum Entry<'a> {
    Instructions(Vec<Part<'a>>),
    User(Vec<Part<'a>>),
    Assistant(Vec<Part<'a>>),
    Result { id: Json<'a>, failed: bool, parts: Vec<Part<'a>> },
}

pub enum Part<'a> {
    /// A string that is not blank.
    Text(Node<'a>),
    Reasoning {
        text: Json<'a>,
        signature: Json<'a>,
    },
    RedactedReasoning {
        data: Json<'a>,
    },
    Call {
        id: Json<'a>,
        name: Cow<'a, str>,
        arguments: Json<'a>,
    },
    Image {
        media_type: Cow<'a, str>,
        data: Cow<'a, str>,
    },
    ImageUrl(Json<'a>),
}

/// The image types that both providers read.
const IMAGE_TYPES: [&str; 4] = ["image/jpeg", "image/png", "image/gif", "image/webp"];

/// `{request, repairs}`. Unlike a fork, it keeps a turn whose calls are running: here they can have placeholders.
pub fn log_side_request(
    provider: Provider,
    events: Events<'_, '_>,
    live: &[LiveChunk<'_>],
    base: Json<'_>,
    question: Question,
) -> Result<Output<'static>> {
    let seen = log::messages(events)?;
    let conversation = Conversation::read(events, &seen, base)?;
    let mut body = match provider {
        Provider::OpenAi => openai::body_of(conversation),
        Provider::Anthropic => anthropic::body_of(conversation),
    };
    override_with(base, &mut body);

    let mut request = Request::read(provider, body).map_err(|error| error.within("`base`"))?;
    let last_said = seen.iter().rfind(|message| message.kind == Kind::AssistantMessage);
    let last_edge = events.last(&[Kind::TurnStart, Kind::TurnEnd, Kind::StepEnd]);
    if events.open_turn().is_some() && last_said.map(|it| it.seq) > last_edge.map(|it| it.seq) {
        let from = request.messages.iter().rposition(|message| message.role == Role::Assistant);
        request.waiting = from.map(|from| Waiting { from, reason: Missing::Running });
    }
    let streaming = stream::settled(&Said::streaming(events, live).text);
    if !streaming.is_blank() {
        let content = if provider == Provider::OpenAi { streaming } else { vec![text_block(streaming)].into() };
        let answer = Message::new(request.messages.len(), message("assistant", content));
        request.messages.push(Message { streamed: true, ..answer });
    }
    // The result cannot borrow from the log, whose lock is released before it is copied out.
    Ok(question.ask(request)?.parts().collect::<Vec<_>>().concat().into())
}

fn override_with<'a>(base: Json<'a>, body: &mut Node<'a>) {
    let members = base.entries().into_iter().filter_map(|(key, value)| Some((key.str()?, value)));
    let members = members.filter(|(key, _)| key != "messages" && key != "model");
    let (known, new): (Vec<_>, Vec<_>) = members.partition(|(key, _)| body.get(key).exists());
    known.iter().for_each(|(key, _)| body.remove(key));
    for (key, value) in known.into_iter().chain(new).filter(|(_, value)| !value.is_nullish()) {
        body.add(key, parse::open(value));
    }
}

impl<'a> Conversation<'a> {
    fn read(events: Events<'a, '_>, seen: &[log::Message<'a>], base: Json<'a>) -> Result<Self> {
        let header = events.last(&[Kind::RequestHeader]).map(|event| event.stored().get("data").get("header"));
        let [config, system, tools] = header.unwrap_or_default().pick(["config", "system", "tools"]);
        let answers = seen.iter().rev().filter(|message| message.kind == Kind::AssistantMessage);
        let models = answers.map(|message| message.json.get("source").get("model"));
        let has_text = |string: &Json| !Node::from(*string).is_blank();
        // A message has to name its model, so one imported without a name says "unknown".
        let models = models.filter(|model| !model.is("unknown"));
        let own_model = [config.get("model")].into_iter().chain(models).find(has_text);
        let model = base.get("model").or(own_model.unwrap_or_default());
        if !has_text(&model) {
            let why = r#"the log names no model; supply one in `base`, as {"model": NAME}"#;
            return Err(ErrorKind::InvalidArgument.because(why).with_reason(Reason::NoModel));
        }

        let mut entries = seen.iter().filter_map(Entry::read).peekable();
        let mut system: Vec<_> = [system].into_iter().filter(has_text).collect();
        while let Some(Entry::Instructions(parts)) = entries.next_if(|entry| matches!(entry, Entry::Instructions(_))) {
            system.extend(parts.iter().filter_map(Part::text).map(Node::span).filter(|text| text.exists()));
        }
        Ok(Self {
            base,
            model,
            max_tokens: config.get("maxTokens").count().filter(|_| own_model.and_then(Json::str) == model.str()),
            system,
            tools: tools.items().into_iter().filter_map(Tool::read).collect(),
            entries: entries.collect(),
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

impl<'a> Entry<'a> {
    /// `None` for a message with nothing to send.
    fn read(message: &log::Message<'a>) -> Option<Self> {
        if message.kind == Kind::ToolResult {
            let ToolResult { call_id, failed, blocks } = ToolResult::of_message(message.json);
            return Some(Self::Result { id: call_id, failed, parts: Part::read_all(blocks, false) });
        }
        let parts = Part::read_all(message.json.get("content"), message.kind == Kind::AssistantMessage);
        parts.iter().any(|part| !part.is_reasoning()).then_some(match message.kind {
            Kind::AssistantMessage => Self::Assistant(parts),
            Kind::UserMessage => Self::User(parts),
            _ => Self::Instructions(parts),
        })
    }
}

impl<'a> Part<'a> {
    pub fn text(&self) -> Option<&Node<'a>> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn is_reasoning(&self) -> bool {
        matches!(self, Self::Reasoning { .. } | Self::RedactedReasoning { .. })
    }

    fn read_all(content: Json<'a>, from_model: bool) -> Vec<Self> {
        let blocks = content.items().into_iter().filter_map(|block| Self::read(block, from_model));
        Self::of_text(content).into_iter().chain(blocks).collect()
    }

    fn read(block: Json<'a>, from_model: bool) -> Option<Self> {
        let [kind, text, signature, data, id, name, arguments] =
            block.pick(["type", "text", "signature", "data", "id", "name", "arguments"]);
        match (&*kind.str()?, from_model) {
            ("text", _) => Self::of_text(text),
            ("reasoning", true) => Some(Self::Reasoning { text, signature }),
            ("redacted-reasoning", true) => Some(Self::RedactedReasoning { data }),
            ("tool-call", true) => Some(Self::Call { id, name: name.str().unwrap_or_default(), arguments }),
            (_, true) => None,
            (kind, false) => {
                let image = (kind == "image").then(|| Self::of_image(block)).flatten();
                image.or_else(|| Some(Self::Text(Node::of(format!("[{kind} left out]")))))
            }
        }
    }

    fn of_text(text: Json<'a>) -> Option<Self> {
        Some(Node::from(text)).filter(|text| !text.is_blank()).map(Self::Text)
    }

    /// `None` if the log only refers to the image, or its type would be refused.
    fn of_image(block: Json<'a>) -> Option<Self> {
        let [media_type, data, url] = block.pick(["mediaType", "data", "url"]);
        let (media_type, data) = match url.str() {
            Some(text) if text.starts_with("https://") || text.starts_with("http://") => {
                return Some(Self::ImageUrl(url));
            }
            Some(text) => {
                let (media_type, data) = text.strip_prefix("data:")?.split_once(";base64,")?;
                (media_type.to_owned().into(), data.to_owned().into())
            }
            None => (media_type.str()?, data.str()?),
        };
        (IMAGE_TYPES.contains(&&*media_type) && !data.is_empty()).then_some(Self::Image { media_type, data })
    }
}
