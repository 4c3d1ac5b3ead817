//! Keeping a copy of a log's blocks up to date, and saying what changed.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use sidelog_loader::{Display, Log, Plugin, Reply};

use super::block::{Block, Change};

/// The items of the event `seq` have offsets from `seq` times this.
const OFFSETS_PER_EVENT: u64 = 1 << 24;

pub enum Update<'a> {
    Block(&'a Block, Change),
    /// The blocks that start at or after `offset` are no longer in the log. `entries` of them had anything to show.
    Rewound {
        offset: u64,
        entries: usize,
    },
}

pub struct Feed<'p> {
    plugin: &'p Plugin,
    display: Display,
    /// The offset to view from.
    next: u64,
    blocks: Vec<Block>,
    /// The number of pictures in each message that has any, by its offset.
    images: BTreeMap<u64, u64>,
}

#[derive(Deserialize)]
struct Viewed<'a> {
    #[serde(borrow)]
    items: &'a RawValue,
    next: u64,
}

#[derive(Deserialize)]
struct Item {
    offset: u64,
    images: Option<u64>,
}

#[derive(Deserialize)]
struct Applied {
    closed: Option<Block>,
    changed: Option<Block>,
    delta: Option<String>,
}

impl<'p> Feed<'p> {
    pub fn new(plugin: &'p Plugin) -> Result<Self> {
        Ok(Self { plugin, display: open_display(plugin)?, next: 0, blocks: Vec::new(), images: BTreeMap::new() })
    }

    /// The blocks from the event `seq` on, which starts a turn or lies between two.
    pub fn blocks_from(&mut self, log: &Log, seq: u64) -> Result<Reply> {
        (self.display, self.next) = (open_display(self.plugin)?, seq * OFFSETS_PER_EVENT);
        self.images.split_off(&self.next);
        self.apply(log, false)?;
        Ok(self.display.blocks()?)
    }

    /// The same blocks, parsed.
    pub fn read_from(&mut self, log: &Log, seq: u64) -> Result<Vec<Block>> {
        let mut blocks: Vec<Block> = self.blocks_from(log, seq)?.parse()?;
        blocks.iter_mut().for_each(|block| self.count_images(block));
        Ok(blocks)
    }

    fn count_images(&self, block: &mut Block) {
        block.images = self.images.get(&block.start_offset).copied().unwrap_or(0);
    }

    /// Reads the log again from the event `seq`. Blocks that come out as they were, or only go further, are no rewind.
    pub fn redo_from(&mut self, log: &Log, seq: u64) -> Result<Vec<Update<'_>>> {
        let first = self.index_of(seq * OFFSETS_PER_EVENT);
        let earlier = self.blocks.split_off(first);
        let now = self.read_from(log, seq)?;
        self.blocks.extend(now);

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
        let mut changes = BTreeMap::new();
        for Applied { closed, changed, delta } in self.apply(log, true)?.parse::<Vec<_>>()? {
            for (block, delta) in [(closed, None), (changed, delta)] {
                let Some((index, change)) = block.map(|block| self.store(block, delta)) else { continue };
                // What counts is the difference from before this call.
                let total = changes.entry(index).or_insert(change);
                if change == Change::Replaced && *total != Change::New {
                    *total = change;
                }
            }
        }
        Ok(changes.into_iter().map(|(index, change)| Update::Block(&self.blocks[index], change)).collect())
    }

    fn apply(&mut self, log: &Log, results: bool) -> Result<Reply> {
        let reply = log.view(json!({"as": "transcript", "from": self.next}))?;
        let Viewed { items, next } = reply.parse()?;
        self.next = next;
        if items.get().contains(r#""images":"#) {
            let items: Vec<Item> = serde_json::from_str(items.get())?;
            self.images.extend(items.into_iter().filter_map(|item| Some((item.offset, item.images?))));
        }
        Ok(self.display.apply_all(format!(r#"{{"results":{results},"events":{items}}}"#))?)
    }

    /// Stores `block`, which comes without its text if there is a `delta`.
    fn store(&mut self, mut block: Block, delta: Option<String>) -> (usize, Change) {
        self.count_images(&mut block);
        let index = self.index_of(block.start_offset);
        let Some(stored) = self.blocks.get_mut(index) else {
            self.blocks.push(block);
            return (index, Change::New);
        };
        let change = if let Some(delta) = delta {
            let shown = stored.text().len();
            block.text = stored.text.take().map(|text| text + &delta);
            Change::Grew(shown)
        } else {
            block.since(stored).unwrap_or(Change::Replaced)
        };
        *stored = block;
        (index, change)
    }

    fn index_of(&self, offset: u64) -> usize {
        self.blocks.partition_point(|block| block.start_offset < offset)
    }
}

fn open_display(plugin: &Plugin) -> Result<Display> {
    Ok(plugin.open_display(json!({"lean": true}))?)
}
