//! The lines of a transcript as a tree, and the branch of it that is the live conversation.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::Entry;
use crate::format::writer::Block;

/// Nodes are named by their index.
#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    by_uuid: BTreeMap<String, usize>,
    /// The lines of each model response and the results of its calls, on whatever branch they hang, under its first.
    responses: BTreeMap<usize, Vec<usize>>,
    /// The response with each message id since the last prompt, and with each unanswered call. Keys start with the agent.
    by_message_id: BTreeMap<(Agent, String), usize>,
    by_call_id: BTreeMap<(Agent, String), usize>,
    /// The last node of the main conversation, and of any sub-agent's.
    tips: [Option<usize>; 2],
    /// The live branch from its root, as of the last [`follow`](Self::follow).
    branch: Vec<usize>,
}

/// `None` is the main conversation.
pub type Agent = Option<String>;

#[derive(Default)]
pub struct Node {
    pub uuid: String,
    /// `None` for a node that is only known as the parent of another.
    pub line: Option<u64>,
    pub content: Content,
    pub response: Option<usize>,
    parent: Option<usize>,
    has_child: bool,
    /// The nearest message, at or above this node, that can be the end of a conversation.
    anchor: Option<usize>,
    /// Its index in the live branch, if it is there.
    depth: usize,
}

#[derive(Default, PartialEq)]
pub struct Content {
    pub entry: Entry,
    pub time: Option<i64>,
    pub agent: Agent,
}

/// How a line is tied to the others.
pub struct Links<'a> {
    pub uuid: &'a str,
    pub parent: Option<&'a str>,
    pub message_id: Option<&'a str>,
    /// It is a user or assistant line, and not a note of the client's.
    pub is_message: bool,
}

impl Graph {
    pub fn node(&self, index: usize) -> Option<&Node> {
        self.nodes.get(index)
    }

    pub fn members(&self, response: usize) -> &[usize] {
        self.responses.get(&response).map_or(&[], Vec::as_slice)
    }

    pub fn branch(&self) -> &[usize] {
        &self.branch
    }

    /// Whether the file is a sub-agent's own, with no main conversation.
    pub fn is_sub_agent(&self) -> bool {
        self.tips[0].is_none()
    }

    /// Adds a line. Of lines with the same uuid the last counts. Returns the node and whether it was there before,
    /// unless the line changes nothing.
    pub fn add(&mut self, line: u64, links: &Links<'_>, content: Content) -> Option<(&Node, bool)> {
        let index = self.index_of(links.uuid);
        let is_leaf = !self.nodes[index].has_child;
        let parent = links.parent.map(|uuid| self.index_of(uuid));
        let inherited = parent.and_then(|parent| {
            self.nodes[parent].has_child = true;
            self.nodes[parent].anchor
        });

        // A note counts only below the last message: one added to an abandoned branch does not revive it.
        let tip = &mut self.tips[usize::from(content.agent.is_some())];
        let continues = content.entry != Entry::Nothing && inherited == tip.and_then(|tip| self.nodes.get(tip)?.anchor);
        if (is_leaf || tip.is_none()) && (links.is_message || continues) {
            *tip = Some(index);
        }

        let node = &self.nodes[index];
        let is_repeat = node.line.is_some();
        if is_repeat && node.parent == parent && node.content == content {
            return None;
        }
        let response = if is_repeat { node.response } else { self.join_response(index, links.message_id, &content) };
        if let Some(depth) = self.depth(index) {
            self.branch.truncate(depth);
        }
        let (node, anchor) = (&mut self.nodes[index], if links.is_message { Some(index) } else { inherited });
        (node.line, node.content, node.response, node.parent, node.anchor) =
            (Some(line), content, response, parent, anchor);
        Some((node, is_repeat))
    }

    /// Brings the live branch up to date, and returns how many of its nodes stayed. It climbs no further than that.
    pub fn follow(&mut self) -> usize {
        let (mut kept, mut climbed) = self.climb();
        // A branch whose root has a parent is a cycle, cut where it met itself. From higher up it is cut elsewhere.
        let above_root = self.branch.first().and_then(|&root| self.node(root)?.parent);
        if above_root.is_some_and(|parent| self.depth(parent).is_none_or(|depth| depth >= kept)) {
            self.branch.clear();
            (kept, climbed) = self.climb();
        }
        self.branch.truncate(kept);
        for index in climbed.into_iter().rev() {
            self.nodes[index].depth = self.branch.len();
            self.branch.push(index);
        }
        kept
    }

    /// The length of the branch up to where the way from the tip meets it, and the nodes on that way.
    fn climb(&self) -> (usize, Vec<usize>) {
        let (mut next, mut climbed, mut seen) = (self.tips[0].or(self.tips[1]), Vec::new(), BTreeSet::new());
        while let Some((index, node)) = next.and_then(|index| Some((index, self.node(index)?))) {
            if let Some(depth) = self.depth(index) {
                return (depth + 1, climbed);
            }
            // A cycle has to lead to a later node at some point, so only those need remembering.
            if node.parent.is_some_and(|parent| parent >= index) && !seen.insert(index) {
                let mut once = BTreeSet::new();
                return (0, climbed.into_iter().take_while(|&index| once.insert(index)).collect());
            }
            climbed.push(index);
            next = node.parent;
        }
        (0, climbed)
    }

    fn depth(&self, index: usize) -> Option<usize> {
        self.node(index).map(|node| node.depth).filter(|&depth| self.branch.get(depth) == Some(&index))
    }

    fn index_of(&mut self, uuid: &str) -> usize {
        self.by_uuid.get(uuid).copied().unwrap_or_else(|| {
            self.by_uuid.insert(uuid.into(), self.nodes.len());
            self.nodes.push(Node { uuid: uuid.into(), ..Node::default() });
            self.nodes.len() - 1
        })
    }

    fn join_response(&mut self, index: usize, message_id: Option<&str>, content: &Content) -> Option<usize> {
        let key = |id: &str| (content.agent.clone(), id.to_owned());
        let response = match &content.entry {
            Entry::Response { blocks, .. } => {
                let response = message_id.map_or(index, |id| *self.by_message_id.entry(key(id)).or_insert(index));
                for block in blocks {
                    if let Block::Call(call) = block {
                        self.by_call_id.insert(key(&call.id), response);
                    }
                }
                response
            }
            Entry::Results(results, _) => {
                results.iter().filter_map(|result| self.by_call_id.remove(&key(&result.call_id))).max()?
            }
            Entry::Prompt(_) if content.agent.is_none() => {
                // Some gateways give every response the same id.
                self.by_message_id.clear();
                return None;
            }
            _ => return None,
        };
        self.responses.entry(response).or_default().push(index);
        Some(response)
    }
}
