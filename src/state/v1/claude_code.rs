//! The Claude Code reader. It kept every line as a node of a graph, so the lines are written again for today's reader.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use super::transcript::{Entry, Place};
use crate::clock;
use crate::json::{Json, JsonBuf, OrNull, object};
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
    /// Gives the lines to `fresh`. What it says of them has been said before.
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

/// A line of the type `kind` that says nothing.
fn child_of(node: &Node, kind: &str) -> JsonBuf {
    JsonBuf::of(object! { "type": kind, "uuid": format!("sidelog-{kind}-{}", node.uuid), "parentUuid": &node.uuid })
}

impl Graph {
    /// The nodes that have a line, in the order in which they first had one.
    fn order(&self) -> Vec<usize> {
        let mut came_after_child = vec![false; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            if let Some(flag) =
                node.parent.filter(|&parent| parent > index).and_then(|parent| came_after_child.get_mut(parent))
            {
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
