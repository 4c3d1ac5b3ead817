//! What a `response_item` adds to the conversation.

use super::commands::SCRIPT;
use crate::format::writer::{Block, Call, Writer};
use crate::json::{Indexed, Json, JsonBuf, Text, object};
use crate::model::BOUNDARY_PREFIX;

pub const NAME: &str = "codex";

/// In releases that do not say who wrote a user message, Codex wrote one that starts with one of these.
const CONTEXT_PREFIXES: [&str; 12] = [
    "# AGENTS.md instructions",
    "<codex_internal_context",
    "<environment_context>",
    "<goal_context>",
    "<hook_prompt",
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
    /// Context in the developer's role.
    Instructions(Vec<Block>),
    /// A string.
    SystemPrompt(JsonBuf),
    /// Tools, or namespaces of them.
    Tools(JsonBuf),
    /// Part of a model response.
    Response(Vec<Block>),
    Output {
        call_id: String,
        blocks: Vec<Block>,
        /// A script has put it out while it runs, and its result is another output.
        is_notice: bool,
    },
    EncryptedSummary,
    /// It has nothing that a model other than the one that wrote it could read.
    Opaque,
}

impl Item {
    /// `None` for an item of unknown type.
    pub fn read(item: Indexed<'_>) -> Option<Self> {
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
        let call = |name: &str, arguments: Indexed<'_>| {
            Self::Response(vec![Block::Call(Call::new(*call_id, name, arguments))])
        };
        let answer = |blocks, is_notice| Self::Output { call_id: Call::id(*call_id), blocks, is_notice };
        Some(match &*kind.str()? {
            "message" if role.is("assistant") => Self::Response(blocks(content)),
            "message" if is_prompt(item) => Self::Prompt(blocks(content)),
            "message" if role.is("developer") || role.is("system") => match (&content.items()[..], &kinds(item)[..]) {
                ([part], [kind]) if kind.is("model.base_instructions") => {
                    Self::SystemPrompt(JsonBuf::of(part.get("text").text()))
                }
                _ => Self::Instructions(blocks(content)),
            },
            "message" | "agent_message" => Self::Context(blocks(content)),
            "additional_tools" => Self::Tools(tools.to_buf()),
            "reasoning" => {
                let text = paragraphs(content).or_else(|| paragraphs(summary));
                text.map_or(Self::Opaque, |text| Self::Response(vec![Block::reasoning(text, Json::ABSENT)]))
            }
            "function_call" | "custom_tool_call" => call(&name.str().unwrap_or("tool".into()), arguments.or(input)),
            "local_shell_call" => call("local_shell", action),
            "tool_search_call" => call("tool_search", arguments),
            "function_call_output" | "custom_tool_call_output" => {
                answer(blocks(output), name.is(SCRIPT) && output.is_string() && !output.raw().starts_with("\"Script "))
            }
            "tool_search_output" => answer(vec![Block::text(tools.json.or(Json::EMPTY_ARRAY).compact())], false),
            "web_search_call" | "image_generation_call" => Self::Response(vec![Block::Other(item.into())]),
            "compaction" | "compaction_summary" => Self::EncryptedSummary,
            "context_compaction" if item.get("encrypted_content").is_string() => Self::EncryptedSummary,
            "context_compaction" | "ghost_snapshot" => Self::Opaque,
            _ => return None,
        })
    }
}

/// Whether `item` is a message that a person wrote.
pub fn is_prompt(item: Indexed<'_>) -> bool {
    let [role, content] = item.pick(["role", "content"]);
    if !role.is("user") {
        return false;
    }
    let lead = content.items().first().map_or(content, |part| part.get("text")).str().unwrap_or_default();
    let kinds = kinds(item);
    let is_known = kinds.iter().any(|kind| !kind.is("unknown"));
    let is_typed = match is_known {
        true => kinds.iter().any(|kind| ["user.text", "user.image", "user.audio"].iter().any(|typed| kind.is(typed))),
        false => !CONTEXT_PREFIXES.iter().any(|prefix| lead.trim_start().starts_with(prefix)),
    };
    is_typed && !lead.starts_with(BOUNDARY_PREFIX)
}

/// Sets the request's tools. Each of `entries` is a tool, or a namespace of them.
pub fn set_tools(writer: &mut Writer<'_, '_>, entries: Json<'_>) {
    let listed = entries.items().into_iter();
    let tools = listed.flat_map(|entry| if entry.has("tools") { entry.get("tools").items() } else { vec![entry] });
    let tools: Vec<_> = tools
        .map(|tool| tool.pick(["name", "description", "parameters", "inputSchema"]))
        .filter(|[name, ..]| name.is_string())
        .map(|[name, about, parameters, schema]| object! { "name": name, "description": about, "parameters": parameters.or(schema) })
        .collect();
    if !tools.is_empty() {
        writer.instructions_mut().tools = JsonBuf::of(tools);
    }
}

/// What Codex says each part of a message is.
fn kinds(item: Indexed<'_>) -> Vec<Indexed<'_>> {
    item.get("internal_chat_message_metadata_passthrough").get("content_item_kinds").items()
}

/// `content` is a string, one part or a list of parts.
fn blocks(content: Indexed<'_>) -> Vec<Block> {
    let block = |part: Indexed<'_>| match part.pick(["type", "text", "image_url", "content"]) {
        _ if part.is_string() => Some(Block::text(part)),
        [_, text, ..] if text.is_string() => Some(Block::text(text)),
        [kind, _, url, _] if kind.is("input_image") => Block::image_at(url),
        [kind, _, _, text] if !kind.exists() && text.is_string() => Some(Block::text(text)),
        [kind, ..] => kind.is_string().then(|| Block::Other(part.into())),
    };
    if content.is_array() { content.items() } else { vec![content] }.into_iter().filter_map(block).collect()
}

fn paragraphs(parts: Indexed<'_>) -> Option<Text<'_>> {
    parts.items().into_iter().filter_map(|part| part.get("text").text()).reduce(|mut joined, text| {
        joined.push(&"\n\n".into());
        joined.push(&text);
        joined
    })
}
