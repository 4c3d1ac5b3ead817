//! Keeping the events up to date with the live branch.
//!
//! When one session is resumed in two terminals, their turns alternate, and each changes which branch is live. So a
//! branch that the conversation has come back from is set aside with its events, to be exchanged for the other.

use std::collections::HashSet;
use std::{iter, mem};

use super::branch::WrittenBranch;
use super::spans::{Changes, Tree};
use crate::log::{Draft, Store};

/// Each holds the outlines of a whole conversation. With more terminals than this, branches are written again.
const MAX_SET_ASIDE: usize = 3;

pub struct Script {
    host: &'static str,
    live: WrittenBranch,
    set_aside: Vec<SetAside>,
    /// How many spans the tree had at the last update.
    known_spans: usize,
}

struct SetAside {
    branch: WrittenBranch,
    store: Store,
    /// The spans that have grown since.
    grown: HashSet<usize>,
}

impl Script {
    pub fn new(host: &'static str) -> Self {
        Self { host, live: WrittenBranch::new(host), set_aside: Vec::new(), known_spans: 0 }
    }

    /// Empties the log, for a tree that starts afresh.
    pub fn clear(&mut self, log: &mut Draft<'_>) {
        self.live.clear(log);
        (self.set_aside, self.known_spans) = (Vec::new(), 0);
    }

    pub fn update(&mut self, tree: &mut Tree, log: &mut Draft<'_>) {
        let mut changes = mem::take(&mut tree.changes);
        if !changes.edited.is_empty() {
            self.set_aside.clear();
        }
        let returns_to = if changes.edited.is_empty() { self.branch_to_return_to(tree) } else { None };
        self.known_spans = tree.spans.len();
        self.set_aside.iter_mut().for_each(|other| other.grown.extend(&changes.grown));
        let Some(other) = returns_to.map(|index| &mut self.set_aside[index]) else {
            return self.live.update(tree, changes, log);
        };

        mem::swap(&mut self.live, &mut other.branch);
        mem::swap(&mut changes.grown, &mut other.grown);
        log.exchange(&mut other.store, |log| {
            self.live.update(tree, Changes { grown: changes.grown, ..Changes::default() }, log);
            self.live.events_shared_with(&other.branch)
        });
    }

    /// Which of those set aside the tip carries on. One is added if the tip carries on a branch that was dropped.
    fn branch_to_return_to(&mut self, tree: &Tree) -> Option<usize> {
        let ancestors = iter::successors(Some(tree.tip), |&span| Some(tree.spans[span].parent));
        let mut is_return = false;
        for span in ancestors.take_while(|&span| span != 0 && !self.live.has(span)) {
            if let Some(index) = self.set_aside.iter().position(|other| other.branch.has(span)) {
                return Some(index);
            }
            is_return |= span < self.known_spans;
        }
        (is_return && self.set_aside.len() < MAX_SET_ASIDE).then(|| {
            let (branch, store, grown) = (WrittenBranch::new(self.host), Store::default(), HashSet::new());
            self.set_aside.push(SetAside { branch, store, grown });
            self.set_aside.len() - 1
        })
    }
}
