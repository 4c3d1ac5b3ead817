//! The Claude Code reader's state, as release 1.0 stored it.
//!
//! That reader kept every line as a node of a graph. So each node is encoded as a line of a transcript again, and
//! today's reader parses those like any others.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use super::writer::{Block, Call};
use crate::clock;
use crate::json::{Encode, Json, JsonBuf, OrNull, object};
use crate::log::{self, Draft, Line, Warnings};

#[derive(Deserialize)]
pub struct Reader {
    graph: Graph,
}

/// Nodes are named by their index, which is the order in which their uuids were first mentioned.
#[derive(Deserialize)]
struct Graph {
    nodes: Vec<Node>,
    /// The first node of each response since the last prompt, by its agent and its message id.
    by_message_id: BTreeMap<(Option<String>, String), usize>,
    /// The last node of the main conversation, and of any sub-agent's.
    tips: [Option<usize>; 2],
}

#[derive(Deserialize)]
struct Node {
    uuid: String,
    /// The last line that had this uuid. `None` for a node that is only known as the parent of another.
    line: Option<u64>,
    content: Content,
    response: Option<usize>,
    parent: Option<usize>,
    has_child: bool,
    /// It is the node itself for a message that the user or the model wrote.
    anchor: Option<usize>,
}

#[derive(Deserialize)]
struct Content {
    entry: Entry,
    time: Option<i64>,
    agent: Option<String>,
}

impl Reader {
    /// Gives the rebuilt lines to `fresh`. Its warnings are dropped, because those of the original lines were stored.
    pub fn resume(
        self,
        header: Json<'_>,
        mut fresh: Box<dyn log::Reader>,
        log: &mut Draft<'_>,
    ) -> Box<dyn log::Reader> {
        let graph = &self.graph;
        let mut read = |number, line: JsonBuf| {
            fresh.read(Line::new(number, line.json().raw().as_bytes()), log, &mut Warnings::default());
        };
        let [session, created, cwd] = header.pick(["id", "createdAt", "cwd"]);
        if header.exists() {
            // The header is taken from a session's first line, and this one is on no branch.
            let time = created.int().map(clock::iso);
            let opening = object! {
                "type": "progress", "uuid": "sidelog-header", "parentUuid": Json::NULL, "sessionId": session,
                "timestamp": time, "cwd": cwd,
            };
            read(0, JsonBuf::of(opening));
        }
        let message_ids = graph.by_message_id.iter().map(|((_, id), &response)| (response, id.as_str())).collect();
        let tip = graph.tips[0].and_then(|index| graph.nodes.get(index));
        let (mut order, mut is_past_tip) = (graph.order(), [false; 2]);
        // A line that comes again changes nothing, except that it becomes the tip.
        order.extend(graph.tips.into_iter().flatten());
        for (index, node) in order.into_iter().filter_map(|index| Some((index, graph.nodes.get(index)?))) {
            // A message that came after the tip and did not take over had a child by then, so it gets one now.
            let side = usize::from(node.content.agent.is_some());
            if graph.tips[side] == Some(index) {
                is_past_tip[side] = true;
            } else if is_past_tip[side] && node.anchor == Some(index) && node.has_child {
                read(0, child_of(node, "progress"));
            }
            read(node.line.unwrap_or(0), graph.line(index, node, session, &message_ids));
        }
        // A note that reused a message's uuid has taken its place, and no note becomes the tip. An empty message does.
        if let Some(tip) = tip.filter(|tip| tip.anchor != graph.tips[0] && matches!(tip.content.entry, Entry::Nothing))
        {
            read(0, child_of(tip, "user"));
        }
        fresh.flush(log);
        fresh
    }
}

/// A line of the type `kind` with no content, whose parent is `node`.
fn child_of(node: &Node, kind: &str) -> JsonBuf {
    JsonBuf::of(object! { "type": kind, "uuid": format!("sidelog-{kind}-{}", node.uuid), "parentUuid": &node.uuid })
}

impl Graph {
    /// The nodes that have a line, in the order in which they first had one.
    fn order(&self) -> Vec<usize> {
        let mut came_after_child = vec![false; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            let later_parent = node.parent.filter(|&parent| parent > index);
            if let Some(flag) = later_parent.and_then(|parent| came_after_child.get_mut(parent)) {
                *flag = true;
            }
        }
        // Any other node first came before those with a higher index, even if its `line` is that of a later repeat.
        let (mut order, mut earliest) = (Vec::new(), u64::MAX);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            match node.line {
                Some(line) if came_after_child[index] => order.push((line, index)),
                Some(line) => {
                    earliest = earliest.min(line);
                    order.push((earliest, index));
                }
                None => {}
            }
        }
        order.sort_unstable();
        order.into_iter().map(|(_, index)| index).collect()
    }

    fn line(&self, index: usize, node: &Node, session: Json<'_>, message_ids: &HashMap<usize, &str>) -> JsonBuf {
        let Content { entry, time, agent } = &node.content;
        let (parent, response) =
            (node.parent.and_then(|parent| self.nodes.get(parent)), node.response.unwrap_or(index));
        let place = Place {
            is_message: node.anchor == Some(index),
            follows_compaction: parent.is_some_and(|parent| matches!(parent.content.entry, Entry::Compaction { .. })),
            message_id: message_ids.get(&response).map_or_else(|| format!("response-{response}"), |&id| id.into()),
        };
        entry.line(&place).json().with(&[
            ("uuid", &node.uuid),
            ("parentUuid", &OrNull(parent.map(|parent| &parent.uuid))),
            ("sessionId", &session),
            ("timestamp", &time.map(clock::iso)),
            ("isSidechain", &agent.is_some()),
            ("agentId", agent),
        ])
    }
}

/// What the reader kept of one line.
#[derive(Deserialize)]
enum Entry {
    Nothing,
    Prompt(Vec<Block>),
    Queued(Vec<Block>),
    Context(Vec<Block>),
    Interruption(Vec<Block>),
    Response { model: Option<String>, blocks: Vec<Block>, usage: JsonBuf, ending: Option<Ending> },
    Results(Vec<Outcome>, Vec<Block>),
    End(Ending),
    Compaction { anchor: Option<String>, kept_from: Option<String> },
}

#[derive(Deserialize)]
struct Outcome {
    call_id: String,
    blocks: Vec<Block>,
    failed: bool,
}

#[derive(Deserialize)]
enum Ending {
    Completed,
    MaxTokens,
    Blocked,
    Error(String),
}

/// What the graph knows of a line.
struct Place {
    /// It is a user or assistant line without `isMeta`.
    is_message: bool,
    follows_compaction: bool,
    message_id: String,
}

impl Entry {
    /// The line, less the members that tie it to the others.
    fn line(&self, place: &Place) -> JsonBuf {
        let is_meta = (!place.is_message).then_some(true);
        let user = |content: Vec<JsonBuf>, is_summary: bool| {
            let (is_summary, message) = (is_summary.then_some(true), object! { "role": "user", "content": content });
            JsonBuf::of(
                object! { "type": "user", "isMeta": is_meta, "isCompactSummary": is_summary, "message": message },
            )
        };
        let assistant = |message: JsonBuf, is_error: bool| {
            let failed = is_error.then_some(true);
            JsonBuf::of(
                object! { "type": "assistant", "isMeta": is_meta, "isApiErrorMessage": failed, "message": message },
            )
        };
        let synthetic = |text: &str| {
            let content = [object! { "type": "text", "text": text }];
            JsonBuf::of(object! { "role": "assistant", "model": "<synthetic>", "content": content })
        };
        match self {
            Self::Nothing if place.is_message => user(Vec::new(), false),
            Self::Nothing => JsonBuf::of(object! { "type": "progress" }),
            Self::Prompt(blocks) | Self::Interruption(blocks) => user(content(blocks), false),
            Self::Context(blocks) => {
                // Without `isMeta`, the client's own message is either a summary or known by its tags.
                user(content(blocks), place.is_message && (place.follows_compaction || !starts_with_tag(blocks)))
            }
            Self::Queued(blocks) => {
                let attachment =
                    object! { "type": "queued_command", "commandMode": "prompt", "prompt": content(blocks) };
                JsonBuf::of(object! { "type": "attachment", "attachment": attachment })
            }
            Self::Results(results, others) => {
                user(results.iter().map(Outcome::block).chain(content(others)).collect(), false)
            }
            Self::Response { model, blocks, usage, ending } => {
                let message = object! {
                    "id": &place.message_id, "role": "assistant", "model": model, "content": content(blocks),
                    "usage": tokens(usage.json()), "stop_reason": ending.as_ref().map(Ending::stop_reason),
                };
                assistant(JsonBuf::of(message), false)
            }
            Self::End(Ending::Error(message)) => assistant(synthetic(message), true),
            Self::End(_) if place.is_message => assistant(synthetic("No response requested."), false),
            Self::End(_) => JsonBuf::of(object! { "type": "system", "subtype": "turn_duration" }),
            Self::Compaction { anchor, kept_from } => {
                let segment = object! { "anchorUuid": anchor, "headUuid": kept_from };
                let metadata =
                    object! { "preservedSegment": (anchor.is_some() || kept_from.is_some()).then_some(segment) };
                JsonBuf::of(object! { "type": "system", "subtype": "compact_boundary", "compactMetadata": metadata })
            }
        }
    }
}

impl Outcome {
    fn block(&self) -> JsonBuf {
        let Self { call_id, blocks, failed } = self;
        JsonBuf::of(
            object! { "type": "tool_result", "tool_use_id": call_id, "content": content(blocks), "is_error": failed },
        )
    }
}

impl Ending {
    fn stop_reason(&self) -> &'static str {
        match self {
            Self::MaxTokens => "max_tokens",
            Self::Blocked => "refusal",
            Self::Completed | Self::Error(_) => "end_turn",
        }
    }
}

fn starts_with_tag(blocks: &[Block]) -> bool {
    let text = |block: &Block| {
        if let Block::Other(block) = block { block.json().get("text").str().map(String::from) } else { None }
    };
    blocks.iter().find_map(text).is_some_and(|text| text.trim_start().starts_with('<'))
}

fn content(blocks: &[Block]) -> Vec<JsonBuf> {
    let block = |block: &Block| match block {
        Block::Call(call) => tool_use(call),
        Block::Other(block) => anthropic_block(block.json()),
    };
    blocks.iter().map(block).collect()
}

fn tool_use(Call { id, name, arguments }: &Call) -> JsonBuf {
    let text = arguments.json().str().unwrap_or_default();
    let input = Json::parse(&text).ok().filter(|input| input.is_object() && input.compact() == text);
    JsonBuf::of(object! { "type": "tool_use", "id": id, "name": name, "input": input.unwrap_or(arguments.json()) })
}

fn anthropic_block(block: Json<'_>) -> JsonBuf {
    let [kind, text, signature, data, media_type, url] =
        block.pick(["type", "text", "signature", "data", "mediaType", "url"]);
    let image = |source: JsonBuf| JsonBuf::of(object! { "type": "image", "source": source });
    match &*kind.str().unwrap_or_default() {
        "reasoning" => JsonBuf::of(object! { "type": "thinking", "thinking": text, "signature": signature }),
        "redacted-reasoning" => JsonBuf::of(object! { "type": "redacted_thinking", "data": data }),
        "image" if data.is_string() => {
            image(JsonBuf::of(object! { "type": "base64", "media_type": media_type, "data": data }))
        }
        "image" if url.is_string() => image(JsonBuf::of(object! { "type": "url", "url": url })),
        _ => JsonBuf::of(block),
    }
}

fn tokens(usage: Json<'_>) -> Option<impl Encode> {
    let [input, output, read, written] =
        usage.pick(["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"]);
    usage.exists().then_some(object! {
        "input_tokens": input, "output_tokens": output, "cache_read_input_tokens": read, "cache_creation_input_tokens": written,
    })
}
