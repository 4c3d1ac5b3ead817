//! Anthropic's content blocks as the log's.

use crate::format::writer::{Block, Call};
use crate::json::{Indexed, object};

pub fn blocks(content: Indexed<'_>) -> Vec<Block> {
    if content.is_string() {
        vec![Block::text(content)]
    } else {
        content.items().into_iter().filter_map(block).collect()
    }
}

pub fn block(block: Indexed<'_>) -> Option<Block> {
    let [kind, text, thinking, signature, data, id, name, input, source] =
        block.pick(["type", "text", "thinking", "signature", "data", "id", "name", "input", "source"]);
    Some(match &*kind.str()? {
        "text" => Block::text(text.is_string().then_some(text)?),
        "thinking" => Block::reasoning(thinking.is_string().then_some(thinking)?, signature),
        "redacted_thinking" => Block::of(object! { "type": "redacted-reasoning", "data": *data }),
        "tool_use" => Block::Call(Call::new(*id, &name.str().unwrap_or("tool".into()), input)),
        "image" => match source.pick(["media_type", "data", "url"]) {
            [media_type, data, _] if data.is_string() => Block::image(media_type, data),
            [_, _, url] => Block::image_at(url).unwrap_or_else(|| Block::Other(block.into())),
        },
        _ => Block::Other(block.into()),
    })
}
