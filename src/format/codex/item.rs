//! What a `response_item` adds to the conversation.

use crate::format::writer::{Block, Call};
use crate::json::{Json, Text};

/// Codex wrote a user message that starts with one of these.
const CONTEXT_PREFIXES: [&str; 9] = [
    "# AGENTS.md instructions",
    "<environment_context>",
    "<recommended_plugins>",
    "<skill>",
    "<subagent_notification>",
    "<turn_aborted>",
    "<user_action>",
    "<user_instructions>",
    "<user_shell_command>",
];

pub enum Item {
    Prompt(Vec<Block>),
    Context(Vec<Block>),
    /// Part of a model response.
    Response(Vec<Block>),
    Output {
        call_id: String,
        blocks: Vec<Block>,
        failed: bool,
    },
    /// It has nothing that a model other than the one that wrote it could read.
    Opaque,
}

impl Item {
    /// `None` for an item of unknown type.
    pub fn read(item: Json<'_>) -> Option<Self> {
        let [kind, role, content, summary, call_id, name, arguments, input, action, output, tools] = item.pick([
            "type",
            "role",
            "content",
            "summary",
            "call_id",
            "name",
            "arguments",
            "input",
            "action",
            "output",
            "tools",
        ]);
        let call = |name: &str, arguments| Self::Response(vec![Block::Call(Call::new(call_id, name, arguments))]);
        let answer = |blocks, failed| Self::Output { call_id: Call::id(call_id), blocks, failed };
        Some(match &*kind.str()? {
            "message" if role.is("assistant") => Self::Response(blocks(content)),
            "message" if role.is("user") && !is_context(content) => Self::Prompt(blocks(content)),
            "message" | "agent_message" => Self::Context(blocks(content)),
            "reasoning" => {
                let text = paragraphs(content).or_else(|| paragraphs(summary));
                text.map_or(Self::Opaque, |text| Self::Response(vec![Block::reasoning(text, Json::ABSENT)]))
            }
            "function_call" | "custom_tool_call" => call(&name.str().unwrap_or("tool".into()), arguments.or(input)),
            "local_shell_call" => call("local_shell", action),
            "tool_search_call" => call("tool_search", arguments),
            "function_call_output" | "custom_tool_call_output" => answer(blocks(output), has_failed(output)),
            "tool_search_output" => answer(vec![Block::text(tools.or(Json::EMPTY_ARRAY).compact())], false),
            "web_search_call" | "image_generation_call" => Self::Response(vec![Block::of(item)]),
            "compaction" | "compaction_summary" | "ghost_snapshot" => Self::Opaque,
            _ => return None,
        })
    }

    /// The blocks of a message, whoever wrote it.
    pub fn into_message(self) -> Option<Vec<Block>> {
        let (Self::Prompt(blocks) | Self::Context(blocks) | Self::Response(blocks)) = self else { return None };
        (!blocks.is_empty()).then_some(blocks)
    }
}

fn is_context(content: Json<'_>) -> bool {
    let lead = content.items().first().map_or(content, |part| part.get("text")).str().unwrap_or_default();
    CONTEXT_PREFIXES.iter().any(|prefix| lead.trim_start().starts_with(prefix))
}

/// `content` is a string, one part or a list of parts.
fn blocks(content: Json<'_>) -> Vec<Block> {
    let block = |part: Json<'_>| match part.pick(["type", "text", "image_url", "content"]) {
        _ if part.is_string() => Some(Block::text(part)),
        [_, text, ..] if text.is_string() => Some(Block::text(text)),
        [kind, _, url, _] if kind.is("input_image") => url.str().map(|url| Block::image_at(&url)),
        [kind, _, _, text] if !kind.exists() && text.is_string() => Some(Block::text(text)),
        [kind, ..] => kind.is_string().then(|| Block::of(part)),
    };
    if content.is_array() { content.items() } else { vec![content] }.into_iter().filter_map(block).collect()
}

fn paragraphs(parts: Json<'_>) -> Option<Text<'_>> {
    parts.items().into_iter().filter_map(|part| part.get("text").text()).reduce(|mut joined, text| {
        joined.push(&"\n\n".into());
        joined.push(&text);
        joined
    })
}

/// Outputs have no error flag, but a shell's may be JSON text with an exit code.
fn has_failed(output: Json<'_>) -> bool {
    let text = output.raw().starts_with("\"{").then(|| output.str()).flatten().unwrap_or_default();
    Json::parse(&text).is_ok_and(|json| json.get("metadata").get("exit_code").int().is_some_and(|code| code != 0))
}
