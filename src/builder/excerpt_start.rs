//! Finding where the model's context starts in a tree of lines, by reading them from the last. What a compaction has
//! summarised then need not be read at all.
//!
//! This only proposes a place. The reader is given all that follows it, and decides which branch is live.

use std::collections::HashSet;

use super::tree::Chaining;
use crate::log::{Extent, LinesFromEnd};

/// Marks the opening line that stands for all before an excerpt. It is read as an empty message, so that a summary has
/// something to take the place of, in front of the messages that its compaction keeps.
pub const LEFT_OUT: &str = "sidelog-excerpt";

/// What the search needs to know of a line.
pub struct Link {
    pub id: String,
    pub parent: Option<String>,
    /// It has no parent, and does not follow the line before either.
    pub is_root: bool,
    pub landmark: Landmark,
    /// The ids of the calls that it makes, if it is a response, or else of those that it answers.
    pub calls: Vec<String>,
}

/// What a line is, as far as the search cares.
pub enum Landmark {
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

/// A start that earlier lines may still rule out.
struct Proposal {
    start: Start,
    /// The start is a line of the response with this id. It is ruled out if an earlier line has the same id, since the
    /// response would be cut in two.
    response: Option<String>,
    /// With `Extent::Tail`, the lines before the start are read as a log of their own, which must end in `start.parent`
    /// and not on another branch. This is set until that line is met.
    awaits_parent: bool,
}

/// The latest [`Start`] that has all of the context after it. `read` parses a line, and returns `None` for one that is
/// no part of the tree.
pub fn context_start(
    lines: &mut LinesFromEnd<'_>,
    chaining: Chaining,
    mut read: impl FnMut(&[u8]) -> Option<Link>,
) -> Option<Start> {
    // What has been named and not yet met: parents, the first lines that compactions keep, and the calls of results.
    let (mut parents, mut kept, mut called) = (HashSet::new(), HashSet::new(), HashSet::new());
    // The next line of the branch that the file ends in. A compaction may name no parent, and follows the line before.
    let mut live: Option<String> = None;
    let (mut is_compacted, mut has_response, mut proposed) = (false, false, None::<Proposal>);
    while lines.is_within_limit()
        && let Some(line) = lines.previous()
    {
        let Some(Link { id, parent, is_root, landmark, calls }) = read(line) else { continue };
        if let Some(mut proposal) = proposed.take() {
            let is_landmark = !matches!(landmark, Landmark::Other);
            proposal.awaits_parent &= proposal.start.parent.as_ref() != Some(&id);
            let is_ruled_out = matches!(&landmark, Landmark::Response(it) if Some(it) == proposal.response.as_ref())
                || (proposal.awaits_parent && (is_landmark || chaining == Chaining::Exact));
            if !is_ruled_out && !proposal.awaits_parent && (is_landmark || proposal.response.is_none()) {
                return Some(proposal.start);
            }
            proposed = Some(proposal).filter(|_| !is_ruled_out);
        }
        parents.remove(&id);
        kept.remove(&id);
        match landmark {
            Landmark::Response(_) => calls.iter().for_each(|call| _ = called.remove(call)),
            _ => called.extend(calls),
        }
        let is_live = live.as_ref().is_none_or(|live| *live == id);
        if is_live {
            has_response |= matches!(landmark, Landmark::Response(_));
            if is_root && (has_response || matches!(landmark, Landmark::Prompt)) {
                // Whatever was compacted before this is another conversation.
                return None;
            }
            live.clone_from(&parent);
        }
        if let Landmark::Compaction { kept_from } = &landmark {
            // If `parents` is not empty, a later line hangs from one before this compaction, so it was rewound. And
            // until a response follows it, only the lines before it name the model and its instructions.
            is_compacted |= parents.is_empty() && has_response && lines.is_far_enough();
            kept.extend(kept_from.clone().filter(|first| *first != id));
        }
        let stands_alone = called.is_empty() && parents.iter().all(|other| Some(other) == parent.as_ref());
        if is_compacted && kept.is_empty() && stands_alone && !matches!(landmark, Landmark::Other) {
            let start = Start { offset: lines.position(), parent: parent.clone() };
            let response = if let Landmark::Response(response) = landmark { Some(response) } else { None };
            let awaits_parent = lines.extent == Extent::Tail && parent.is_some();
            if response.is_none() && !awaits_parent {
                return Some(start);
            }
            proposed = Some(Proposal { start, response, awaits_parent });
        }
        parents.extend(parent);
    }
    // The search has stopped short of the file's start. The lines before that will not be shown, so `awaits_parent` no
    // longer matters.
    proposed.filter(|it| it.response.is_none() && lines.position() > 0).map(|it| it.start)
}
