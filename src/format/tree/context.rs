//! Finding where the context of a tree starts, by reading its lines from the last.

use std::collections::HashSet;

use crate::json::Indexed;
use crate::log::LinesFromEnd;

/// Marks the opening line that stands for all before an excerpt. It is read as an empty message, so that a summary has
/// something to take the place of, in front of the messages that its compaction keeps.
pub const LEFT_OUT: &str = "sidelog-excerpt";

/// What the search needs to know of a line.
pub struct Node {
    pub id: String,
    pub parent: Option<String>,
    pub role: Role,
}

pub enum Role {
    Prompt,
    /// All or part of the response with this id.
    Response(String),
    /// A summary that stands for all before it, or for all before the line that is named.
    Compaction {
        kept_from: Option<String>,
    },
    Other,
}

/// A line from which the rest of the file can be read by itself.
pub struct Start {
    pub offset: u64,
    /// The one line before it that the rest hangs from, if there is one.
    pub parent: Option<String>,
}

/// The latest such line that has all of the context after it. `read` says what a line is, unless it is no
/// part of the tree.
pub fn context_start(
    lines: &mut LinesFromEnd<'_>,
    opened: &[&str],
    read: &mut dyn FnMut(Indexed<'_>) -> Option<Node>,
) -> Option<Start> {
    // The parents that have been named and not yet met, and likewise the first lines that compactions keep.
    let (mut parents, mut kept) = (HashSet::new(), HashSet::new());
    // The next line of the branch that the file ends in. A compaction may name no parent, and follows the line before.
    let mut live: Option<String> = None;
    let (mut is_compacted, mut has_response) = (false, false);
    // A start on a line of a response holds only if no earlier line is part of that response.
    let mut proposed: Option<(Start, String)> = None;
    loop {
        let Some(Node { id, parent, role }) = lines.previous_record(opened, &mut *read)? else { continue };
        match (&role, proposed.take()) {
            (Role::Response(response), Some((_, proposed))) if *response == proposed => {}
            (Role::Prompt | Role::Response(_) | Role::Compaction { .. }, Some((start, _))) => return Some(start),
            (_, undecided) => proposed = undecided,
        }
        parents.remove(&id);
        kept.remove(&id);
        if live.as_ref().is_none_or(|live| *live == id) {
            has_response |= matches!(role, Role::Response(_));
            live.clone_from(&parent);
        }
        if let Role::Compaction { kept_from } = &role {
            // If a later line hangs from an earlier one, the conversation was rewound past this. And until a response
            // follows it, only those before it tell of the model and its instructions.
            is_compacted |= parents.is_empty() && has_response && lines.is_far_enough();
            kept.extend(kept_from.clone().filter(|first| *first != id));
        }
        let stands_alone = parents.iter().all(|other| Some(other) == parent.as_ref());
        if is_compacted && kept.is_empty() && stands_alone {
            let start = Start { offset: lines.position(), parent: parent.clone() };
            match role {
                Role::Prompt | Role::Compaction { .. } => return Some(start),
                Role::Response(response) => proposed = Some((start, response)),
                Role::Other => {}
            }
        }
        parents.extend(parent);
    }
}
