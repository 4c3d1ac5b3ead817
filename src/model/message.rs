//! A message, and whose it is.

use super::content::Content;
use crate::json::Json;

/// How the message that parts a side thread from its parent's history starts.
pub const BOUNDARY_PREFIX: &str = "Side conversation boundary";

#[derive(Clone, Copy)]
pub struct Message<'a> {
    pub span: Json<'a>,
    pub id: Json<'a>,
    pub role: Role<'a>,
    pub content: Content<'a>,
    source: Json<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role<'a> {
    /// A system or developer message.
    Instructions,
    User,
    Assistant,
    Result {
        call_id: Json<'a>,
        failed: bool,
    },
}

impl<'a> Message<'a> {
    pub fn read(role: Role<'a>, span: Json<'a>) -> Self {
        let [id, content, source] = span.pick(["id", "content", "source"]);
        Self { span, id, role, content: Content(content), source }
    }

    /// A tool's result, in the shape of any format version. `has_error` is whether its event names one.
    pub fn read_result(span: Json<'a>, has_error: bool) -> Self {
        let [id, content, source, failed] = span.pick(["id", "content", "source", "isError"]);
        // Before version 4, the blocks are wrapped in one more.
        let mut blocks = content.items().into_iter().map(|block| block.pick(["type", "content", "isError"]));
        let wrapper = blocks.find(|[kind, content, _]| kind.is("tool-result") && content.is_array());
        let [_, content, wrapper_failed] = wrapper.unwrap_or([Json::ABSENT, content, Json::ABSENT]);
        let failed = has_error || failed.is_true() || wrapper_failed.is_true();
        Self {
            span,
            id,
            role: Role::Result { call_id: source.get("callId"), failed },
            content: Content(content),
            source,
        }
    }

    pub fn is_boundary(&self) -> bool {
        self.content.lead().as_bytes().starts_with(BOUNDARY_PREFIX.as_bytes())
    }

    /// Whether the host wrote this user message, and not a person.
    pub fn is_context(&self) -> bool {
        let kind = self.source.get("kind");
        (kind.exists() && !kind.is("user")) || self.is_boundary()
    }

    /// Whether this user message holds the host's instructions to its own model.
    pub fn is_agent_instructions(&self) -> bool {
        self.source.get("role").is("system")
    }

    /// The model that wrote an assistant message. One that was imported without a name says "unknown".
    pub fn model(&self) -> Option<Json<'a>> {
        Some(self.source.get("model")).filter(|model| !model.is("unknown"))
    }
}
