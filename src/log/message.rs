//! The parts of messages and chunks that several rules read.

use crate::json::{Json, Text};

/// The `text` of each text block, joined by newlines.
pub fn texts<'a>(blocks: Json<'a>) -> Text<'a> {
    let text_of = |block: Json<'a>| {
        let [kind, text] = block.pick(["type", "text"]);
        if kind.is("text") { text.text() } else { None }
    };
    let join = |mut joined: Text<'a>, text| {
        joined.push(&"\n".into());
        joined.push(&text);
        joined
    };
    blocks.items().into_iter().filter_map(text_of).reduce(join).unwrap_or_default()
}

/// The data of a `tool/result`, in the shape of any format version.
pub struct ToolResult<'a> {
    pub call_id: Json<'a>,
    pub failed: bool,
    pub blocks: Json<'a>,
}

impl<'a> ToolResult<'a> {
    pub fn read(data: Json<'a>) -> Self {
        let [message, error] = data.pick(["message", "error"]);
        let result = Self::of_message(message);
        Self { failed: result.failed || error.exists(), ..result }
    }

    pub fn of_message(message: Json<'a>) -> Self {
        let [source, content, failed] = message.pick(["source", "content", "isError"]);
        // Before version 4, the blocks are wrapped in one more.
        let mut blocks = content.items().into_iter().map(|block| block.pick(["type", "content", "isError"]));
        let wrapper = blocks.find(|[kind, content, _]| kind.is("tool-result") && content.is_array());
        let [_, blocks, wrapper_failed] = wrapper.unwrap_or([Json::ABSENT, content, Json::ABSENT]);
        Self { call_id: source.get("callId"), failed: failed.is_true() || wrapper_failed.is_true(), blocks }
    }
}

/// A stream chunk that adds to what the model has said.
pub enum Delta<'a> {
    Text(Text<'a>),
    Reasoning(Text<'a>),
}

impl<'a> Delta<'a> {
    pub fn of(chunk: Json<'a>) -> Option<Self> {
        let [kind, text] = chunk.pick(["type", "text"]);
        match &*kind.str()? {
            "text-delta" => text.text().map(Self::Text),
            "reasoning-delta" => text.text().map(Self::Reasoning),
            _ => None,
        }
    }
}

/// Whether `chunk` ends a request that failed. A retry may follow with no other event to say so.
pub fn is_failed_finish(chunk: Json<'_>) -> bool {
    let [kind, reason] = chunk.pick(["type", "reason"]);
    kind.is("finish") && reason.get("kind").is("error")
}
