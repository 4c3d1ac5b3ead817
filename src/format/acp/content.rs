//! ACP's content blocks and tool output as the log's blocks.

use crate::format::writer::{Block, file_diff, replacing_hunk};
use crate::json::Indexed;

/// A resource becomes text, which is the one form of it that every model can read.
pub fn block(block: Indexed<'_>) -> Option<Block> {
    let [kind, text, media_type, data, uri, resource] =
        block.pick(["type", "text", "mimeType", "data", "uri", "resource"]);
    Some(match &*kind.str()? {
        "text" => Block::text(text.is_string().then_some(text)?),
        "image" if data.unquoted().is_some_and(|data| !data.is_empty()) => Block::image(media_type, data),
        "image" => Block::image_at(uri)?,
        "resource_link" => Block::text(uri.str()?),
        "resource" => match resource.pick(["uri", "text"]).map(|it| it.str()) {
            [uri, Some(text)] => Block::text(format!("{}\n\n{text}", uri.unwrap_or_default())),
            [uri, None] => Block::text(uri?),
        },
        _ => Block::Other(block.into()),
    })
}

/// What a tool showed, or failing that what it returned.
pub fn tool_output(content: Indexed<'_>, raw_output: Indexed<'_>) -> Vec<Block> {
    let shown = |item: Indexed<'_>| match item.pick(["type", "content", "path", "oldText", "newText"]) {
        [kind, content, ..] if kind.is("content") => block(content),
        [kind, _, path, old, new] if kind.is("diff") => {
            let [path, old, new] = [path, old, new].map(|text| text.str().unwrap_or_default());
            let lines = |sign, text: &str| text.lines().flat_map(|line| [sign, line]).collect::<String>();
            Some(Block::text(format!("--- {path}\n+++ {path}{}{}", lines("\n-", &old), lines("\n+", &new))))
        }
        _ => None,
    };
    let blocks: Vec<_> = content.items().into_iter().filter_map(shown).collect();
    if !blocks.is_empty() || raw_output.is_nullish() {
        blocks
    } else if raw_output.is_string() {
        vec![Block::text(raw_output)]
    } else {
        vec![Block::text(raw_output.compact())]
    }
}

/// The changes among a tool's `content`, as a unified diff.
pub fn diff(content: Indexed<'_>) -> Option<String> {
    let items = content.items().into_iter().map(|item| item.pick(["type", "path", "oldText", "newText"]));
    let diffs = items.filter(|[kind, ..]| kind.is("diff")).map(|[_, path, old, new]| {
        let [path, old, new] = [path, old, new].map(|text| text.str().unwrap_or_default());
        file_diff(&path, &path, &replacing_hunk(&old, &new))
    });
    diffs.reduce(|all, diff| all + &diff)
}
