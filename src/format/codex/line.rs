//! One line of a rollout, and what a `response_item` on it is.
//!
//! The reader, the search from the end and the listing of sessions all classify items through `Payload::item`, so that
//! they agree on what is a prompt and what is Codex's own context.

use crate::json::{Json, JsonBuf, JsonCow, List, Record, Text, object, record};
use crate::log::{Draft, Instructions, Outcome, Parts};
use crate::model::{Call, Image, Part, Usage, is_closing_note};

pub const NAME: &str = "codex";
/// The tool whose input is JavaScript that calls the others.
pub const SCRIPT: &str = "exec";
/// How a record starts.
pub const OPENER: &str = r#"{"timestamp""#;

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

record! {
    pub struct Line {
        kind: "type", time: "timestamp", ordinal: "ordinal", metadata: "metadata" as Metadata<'a>,
        payload: "payload" as Payload<'a>,
    }

    pub struct Metadata {
        is_summary: "compaction_output",
        /// An output is logged whole, and cut to this many tokens when it is sent.
        token_limit: "fallback_token_limit_override",
        /// The item is what a script told the user. Codex does not send it to the model.
        delivered: "delivered_assistant_message",
    }

    /// An item, an event, or the body of another type of line.
    pub struct Payload {
        kind: "type", role: "role", content: "content" as List<'a, Block<'a>>, summary: "summary" as List<'a, Block<'a>>,
        origin: "internal_chat_message_metadata_passthrough", allocation: "id_allocation",
        call_id: "call_id", name: "name", arguments: "arguments", input: "input", output: "output" as List<'a, Block<'a>>,
        ended: "item" as WorkEnd<'a>, info: "info" as Counts<'a>, usage: "usage" as Tokens<'a>,
        model: "model", turn_id: "turn_id", thread_id: "thread_id", error: "error",
        message: "message", history: "replacement_history",
    }

    pub struct Block {
        kind: "type", text: "text", url: "image_url", content: "content",
    }

    /// The end of a command or a patch: an `item_completed`'s item, or the event that earlier releases wrote.
    pub struct WorkEnd {
        id: "id", call_id: "call_id", command: "command", code: "exit_code", status: "status", success: "success",
        process: "process_id",
        /// The thread of a sub-agent, if the item is about one.
        sub_agent: "agent_thread_id",
        output: "aggregated_output", stdout: "stdout", changes: "changes",
    }

    pub struct Counts {
        total: "total_token_usage", last: "last_token_usage" as Tokens<'a>,
    }

    pub struct Tokens {
        input: "input_tokens", output: "output_tokens", cached: "cached_input_tokens",
    }
}

/// What a `response_item` is to the conversation.
#[derive(Clone, Copy, PartialEq)]
pub enum Item<'a> {
    Prompt,
    Context,
    /// Context in the developer's role.
    Instructions,
    SystemPrompt(Json<'a>),
    Tools,
    /// This and the next three are parts of a model response. The last is a call that the provider ran itself.
    Reply,
    Reasoning,
    Call(Call<'a>),
    Hosted,
    Output {
        /// A script printed this while it runs. The call's result is another output.
        is_notice: bool,
    },
    EncryptedSummary,
    /// It has nothing that a model other than the one that wrote it could read.
    Opaque,
}

impl Line<'_> {
    /// The summary of a compaction is logged as the model's reply, and again by the `compacted` line that follows.
    pub fn is_summary_output(&self) -> bool {
        self.metadata.is_summary.is_true()
    }

    /// Whether Codex sends less of this output than it has logged. It counts four bytes as a token.
    pub fn is_cut(&self) -> bool {
        let (output, Some(tokens)) = (&self.payload.output, self.metadata.token_limit.count()) else { return false };
        let texts = || parts(output).filter_map(|part| Some(part.words()?.str()?.len().div_ceil(4) as u64));
        output.raw().len() as u64 / 4 >= tokens && texts().sum::<u64>() > tokens
    }
}

impl<'a> Payload<'a> {
    /// `None` for an item of unknown type.
    pub fn item(&self) -> Option<Item<'a>> {
        let call = |name, arguments| Item::Call(Call { id: self.call_id, name, arguments });
        Some(match &*self.kind.str()? {
            "message" if self.role.is("assistant") => Item::Reply,
            "message" if self.is_prompt() => Item::Prompt,
            "message" if self.role.is("developer") || self.role.is("system") => {
                match (self.content.first(), &self.kinds()[..]) {
                    (Some(only), [kind]) if kind.is("model.base_instructions") && self.content.iter().count() == 1 => {
                        Item::SystemPrompt(only.text.if_string())
                    }
                    _ => Item::Instructions,
                }
            }
            "message" | "agent_message" => Item::Context,
            "additional_tools" => Item::Tools,
            "reasoning" => Item::Reasoning,
            "function_call" | "custom_tool_call" => call(self.name, self.arguments.or(self.input)),
            "local_shell_call" => call(Json::trusted(r#""local_shell""#), self.get("action")),
            "tool_search_call" => call(Json::trusted(r#""tool_search""#), self.arguments),
            "function_call_output" | "custom_tool_call_output" | "tool_search_output" => Item::Output {
                is_notice: self.name.is(SCRIPT)
                    && self.output.is_string()
                    && !self.output.raw().starts_with("\"Script "),
            },
            "web_search_call" | "image_generation_call" => Item::Hosted,
            "compaction" | "compaction_summary" => Item::EncryptedSummary,
            "context_compaction" if self.get("encrypted_content").is_string() => Item::EncryptedSummary,
            "context_compaction" | "ghost_snapshot" | "configuration_update" => Item::Opaque,
            _ => return None,
        })
    }

    /// Stores its content in `log` as parts. `item` is what `Payload::item` returned for it.
    pub fn keep(&self, item: Item<'a>, log: &mut Draft<'_>) -> Parts {
        match item {
            Item::Prompt | Item::Context | Item::Instructions | Item::Reply => log.keep_parts(parts(&self.content)),
            Item::Reasoning => {
                let text = paragraphs(&self.content).or_else(|| paragraphs(&self.summary)).unwrap_or_default();
                log.keep_parts(Part::reasoning(text.json(), Json::ABSENT))
            }
            Item::Call(call) => log.keep_parts([Part::Call(call)]),
            Item::Output { .. } if self.kind.is("tool_search_output") => {
                log.keep_text(self.get("tools").or(Json::EMPTY_ARRAY).compact())
            }
            Item::Output { .. } => log.keep_parts(parts(&self.output)),
            _ => Parts::default(),
        }
    }

    /// A search or a generated image as a call and its outcome, so that it is shown and can be sent to any model.
    pub fn keep_hosted(&self, log: &mut Draft<'_>) -> (Parts, Outcome) {
        let [id, status, action, prompt, image] = self.pick(["id", "status", "action", "revised_prompt", "result"]);
        let (name, arguments) = match self.kind.is("web_search_call") {
            // The headline is the `query`, which a search for several things may lack.
            true if action.is_object() => {
                let first = action.get("queries").items().first().copied().unwrap_or_default();
                ("web_search", action.with(&[("query", &action.get("query").if_string().or(first))]))
            }
            true => ("web_search", Json::EMPTY_OBJECT.to_buf()),
            false => ("image_generation", JsonBuf::of(object! { "prompt": prompt.if_string() })),
        };
        let (name, made_up) =
            (JsonCow::of(name), JsonCow::of(format!("{name}_{:x}", crc32fast::hash(self.raw().as_bytes()))));
        let id = if id.has_text() { id } else { made_up.json() };
        let call = log.keep_parts([Part::Call(Call { id, name: name.json(), arguments: arguments.json() })]);
        let parts = if image.has_text() {
            log.keep_parts([Part::Image(Image {
                media_type: Json::trusted(r#""image/png""#),
                base64: image,
                url: Json::ABSENT,
            })])
        } else {
            log.keep_text("The provider ran this call itself, and the log does not have its result.")
        };
        (call, Outcome { call_id: log.call_id(id), parts, failed: status.is("failed"), ..Outcome::default() })
    }

    /// The items that a `compacted` line makes the history.
    pub fn replacement(&self) -> impl Iterator<Item = Self> + use<'a> {
        self.history.items().into_iter().map(Self::of)
    }

    /// Whether it is a message that a person wrote.
    fn is_prompt(&self) -> bool {
        let (lead, kinds) = (self.content.first().map_or(self.content.json, |part| part.text), self.kinds());
        let is_typed = || match kinds.iter().any(|kind| !kind.is("unknown")) {
            true => {
                kinds.iter().any(|kind| ["user.text", "user.image", "user.audio"].iter().any(|typed| kind.is(typed)))
            }
            false => {
                let start = lead.head(1).starts_with(char::is_alphanumeric).then_some("".into()).or_else(|| lead.str());
                !start.is_some_and(|start| CONTEXT_PREFIXES.iter().any(|prefix| start.trim_start().starts_with(prefix)))
            }
        };
        self.role.is("user") && is_typed() && !is_closing_note(lead)
    }

    /// What Codex says each part of a message is.
    fn kinds(&self) -> Vec<Json<'a>> {
        self.origin.get("content_item_kinds").items()
    }
}

impl Tokens<'_> {
    pub fn usage(&self) -> Option<Usage> {
        Usage::of([self.input, self.output, self.cached, Json::ABSENT]).map(Usage::without_cached)
    }
}

/// Sets the request's tools, if there are any. Each of `entries` is a tool, or a namespace of them.
pub fn set_tools(log: &mut Draft<'_>, instructions: &mut Instructions, entries: Json<'_>) {
    let listed = entries.items().into_iter();
    let tools = listed.flat_map(|entry| if entry.has("tools") { entry.get("tools").items() } else { vec![entry] });
    let tools = tools.map(|tool| tool.pick(["name", "description", "parameters", "inputSchema"]));
    let tools = log.keep_tools(
        tools.filter(|it| it[0].is_string()).map(|[name, about, given, schema]| [name, about, given.or(schema)]),
    );
    if !tools.is_empty() {
        instructions.tools = tools;
    }
}

/// `content` is a string, one part or a list of parts.
pub fn parts<'a>(content: &List<'a, Block<'a>>) -> impl Iterator<Item = Part<'a>> {
    let blocks = (!content.is_string()).then(|| content.iter_or_only()).into_iter().flatten();
    Part::text(content.json).into_iter().chain(blocks.filter_map(|block| {
        Part::text(block.json).or(Part::text(block.text)).or_else(|| match block.kind {
            kind if kind.is("input_image") => block.url.is_string().then(|| Part::Image(Image::at(block.url))),
            kind if !kind.exists() => Part::text(block.content),
            kind => kind.is_string().then_some(Part::Other { kind, block: block.json }),
        })
    }))
}

fn paragraphs<'a>(parts: &List<'a, Block<'a>>) -> Option<JsonCow<'a>> {
    let texts = || parts.iter().map(|part| part.text).filter(|text| text.is_string());
    let first = texts().next()?;
    Some(if texts().count() == 1 {
        first.canonical()
    } else {
        JsonCow::of(Text::join(texts().filter_map(Json::text), "\n\n"))
    })
}
