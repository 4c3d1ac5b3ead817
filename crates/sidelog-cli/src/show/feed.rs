//! A copy of a log's blocks that is kept up to date as the log grows or is rewritten. Each refresh returns `Update`s,
//! so that the page prints only what changed.

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use sidelog_loader::Log;

use super::block::{Block, Change};

pub enum Update<'a> {
    Block(&'a Block, Change),
    /// The blocks that start at or after `offset` are no longer in the log. `entries` of them had anything to show.
    Rewound {
        offset: u64,
        entries: usize,
    },
}

impl Update<'_> {
    pub fn is_unfinished(&self) -> bool {
        matches!(self, Self::Block(block, _) if block.is_unfinished())
    }
}

pub struct Feed {
    /// Whether to ask for the blocks that only `--full` shows.
    full: bool,
    /// The offset to view from.
    next: u64,
    blocks: Vec<Block>,
}

/// The result of the plugin's `log_view`.
#[derive(Deserialize)]
pub struct Viewed<T> {
    pub items: Vec<T>,
    next: u64,
    #[serde(default)]
    from: u64,
}

/// All the blocks of `log`.
pub fn blocks_of(log: &Log, full: bool) -> Result<Vec<Block>> {
    Ok(view(log, json!({"as": "blocks", "full": full}))?.items)
}

impl Feed {
    pub fn new(full: bool) -> Self {
        Self { full, next: 0, blocks: Vec::new() }
    }

    /// Views the log again after its first `kept` events, for the first read or after a rewrite. Blocks that are
    /// unchanged or have only grown are not reported as `Rewound`.
    pub fn redo_from(&mut self, log: &Log, kept: u64) -> Result<Vec<Update<'_>>> {
        let Viewed { items, next, from } = view(log, json!({"as": "blocks", "kept": kept, "full": self.full}))?;
        let first = self.index_of(from);
        let earlier = self.blocks.split_off(first);
        self.blocks.extend(items.into_iter().filter(|block| block.start_offset >= from));
        self.next = next;

        let now = &self.blocks[first..];
        let survivors = now.iter().zip(&earlier).map_while(|(is, was)| Some(Update::Block(is, is.since(was)?)));
        let mut updates: Vec<_> = survivors.collect();
        let survived = updates.len();
        updates.retain(|update| !matches!(update, Update::Block(_, Change::Same)));
        let entries = earlier[survived..].iter().filter(|block| !block.is_blank()).count();
        updates.extend(earlier.get(survived).map(|gone| Update::Rewound { offset: gone.start_offset, entries }));
        updates.extend(now[survived..].iter().map(|block| Update::Block(block, Change::New)));
        Ok(updates)
    }

    /// Takes in what the log has gained, at a cost that does not grow with the log.
    pub fn advance(&mut self, log: &Log) -> Result<Vec<Update<'_>>> {
        let Viewed { items, next, .. } = view(log, json!({"as": "blocks", "from": self.next, "full": self.full}))?;
        self.next = next;
        let changes: Vec<_> = items.into_iter().map(|block| self.store(block)).collect();
        Ok(changes.into_iter().map(|(index, change)| Update::Block(&self.blocks[index], change)).collect())
    }

    /// The calls of the last turn that have not ended.
    pub fn unfinished(&self) -> Vec<&Block> {
        self.blocks.iter().rev().take_while(|block| block.source() != "user").filter(|it| it.is_unfinished()).collect()
    }

    /// The last call that has this id.
    pub fn call(&self, id: &str) -> Option<&Block> {
        self.blocks.iter().rfind(|block| block.tool().is_some_and(|tool| tool.call_id == id))
    }

    fn store(&mut self, block: Block) -> (usize, Change) {
        let index = self.index_of(block.start_offset);
        let Some(stored) = self.blocks.get_mut(index) else {
            self.blocks.push(block);
            return (index, Change::New);
        };
        let change = block.since(stored).unwrap_or(Change::Replaced);
        *stored = block;
        (index, change)
    }

    fn index_of(&self, offset: u64) -> usize {
        self.blocks.partition_point(|block| block.start_offset < offset)
    }
}

fn view(log: &Log, input: Value) -> Result<Viewed<Block>> {
    Ok(log.view(input)?.parse()?)
}
