//! The transcript folded into display blocks as it is told, so that no host has to send its items back in.

use std::collections::VecDeque;

use crate::display::{Event, Projection};
use crate::json::{Array, Encode, JsonBuf};
use crate::model::Part;

/// The blocks that may still change. The others are written and forgotten.
pub struct OpenBlocks {
    projection: Projection,
    /// For each block: whether it has changed since the caller saw it, and its pictures.
    notes: VecDeque<(bool, JsonBuf)>,
}

pub struct Blocks<'a> {
    pub open: &'a mut OpenBlocks,
    /// JSON, with a comma after each block.
    pub list: &'a mut Vec<u8>,
    /// The caller has seen what the items below this offset did.
    pub from: u64,
}

impl Default for OpenBlocks {
    fn default() -> Self {
        Self { projection: Projection::new(true), notes: VecDeque::new() }
    }
}

impl Blocks<'_> {
    pub fn apply(&mut self, event: &Event<'_>, parts: &[Part<'_>]) {
        let OpenBlocks { projection, notes } = &mut *self.open;
        let change = projection.apply(event);
        if projection.blocks.len() > notes.len() {
            let images = parts.iter().filter_map(Part::image).map(|image| image.encoded(None));
            notes.push_back((false, images.clone().next().map(|_| JsonBuf::of(Array(images))).unwrap_or_default()));
        }
        change.touched().for_each(|index| notes[index].0 |= event.offset.cast_unsigned() >= self.from);
        if projection.waiting.is_empty() && notes.len() > 1 {
            let settled = self.open.notes.len() - 1;
            self.write(settled);
            self.open.notes.drain(..settled);
            self.open.projection.blocks.drain(..settled);
        }
    }

    /// Writes those of the first `count` blocks that have changed.
    pub fn write(&mut self, count: usize) {
        for (block, (has_changed, images)) in self.open.projection.blocks.iter().zip(&mut self.open.notes).take(count) {
            if std::mem::take(has_changed) {
                block.encode(self.list);
                if images.json().exists() {
                    self.list.pop();
                    self.list.extend_from_slice(br#","images":"#);
                    images.encode(self.list);
                    self.list.push(b'}');
                }
                self.list.push(b',');
            }
        }
    }
}
