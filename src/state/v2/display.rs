//! A display projection, as it is stored.
//!
//! A projection does not keep its events, so its blocks are stored. Their JSON is later written out unparsed, so
//! `restore` validates it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::value::{json, ordered, restore_all};
use crate::display::{self, Projection, RecordKind, Slot, StreamedText, TextBlock};
use crate::error::{ErrorKind, Result};
use crate::json::{Json, Text};

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Display<'a> {
    lean: bool,
    mark: i64,
    blocks: Vec<Block<'a>>,
    /// The block of each record that has no outcome yet, by its call's id.
    waiting: BTreeMap<(Kind, Option<Text<'static>>), usize>,
    gaps: u64,
}

#[derive(Serialize, Deserialize)]
enum Block<'a> {
    Text { role: Role, message_id: &'a str, text: Streamed<'a>, start_offset: i64, end_offset: i64, complete: bool },
    Record { record: Record<'a>, start_offset: i64, end_offset: i64 },
    Gap { ordinal: u64, before_offset: Option<i64> },
}

#[derive(Serialize, Deserialize)]
struct Streamed<'a> {
    shown: &'a str,
    held: Text<'static>,
}

#[derive(Serialize, Deserialize)]
struct Record<'a> {
    kind: Kind,
    opening: &'a str,
    outcome: Option<&'a str>,
}

/// Declares a stored enum that has the variants of a working one.
macro_rules! stored_enum {
    ($stored:ident for $working:ty: $($variant:ident),*) => {
        #[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        enum $stored { $($variant),* }

        impl $stored {
            fn of(value: $working) -> Self {
                match value { $(<$working>::$variant => Self::$variant),* }
            }

            fn restore(self) -> $working {
                match self { $(Self::$variant => <$working>::$variant),* }
            }
        }
    };
}

stored_enum!(Role for display::Role: Assistant, User, System, Tool);
stored_enum!(Kind for RecordKind: Tool, Permission);

impl<'a> Display<'a> {
    pub fn of(&Projection { lean, mark, ref blocks, ref waiting, gaps }: &'a Projection) -> Self {
        let waiting = ordered(waiting.iter().map(|(Slot(kind, id), &block)| ((Kind::of(*kind), id.clone()), block)));
        Self { lean, mark, blocks: blocks.iter().map(Block::of).collect(), waiting, gaps }
    }

    pub fn restore(self) -> Result<Projection> {
        let Self { lean, mark, blocks, waiting, gaps } = self;
        let waiting = ordered(waiting.into_iter().map(|((kind, id), block)| (Slot(kind.restore(), id), block)));
        Ok(Projection { lean, mark, blocks: restore_all(blocks, Block::restore)?, waiting, gaps })
    }
}

impl<'a> Block<'a> {
    fn of(block: &'a display::Block) -> Self {
        match *block {
            display::Block::Text(TextBlock { role, ref message_id, ref text, start_offset, end_offset, complete }) => {
                let (role, message_id) = (Role::of(role), message_id.json().raw());
                let text = Streamed { shown: &text.shown, held: text.held.clone() };
                Self::Text { role, message_id, text, start_offset, end_offset, complete }
            }
            display::Block::Record { ref record, start_offset, end_offset } => {
                let outcome = record.outcome.as_ref().map(|outcome| outcome.json().raw());
                let record = Record { kind: Kind::of(record.kind), opening: record.opening.json().raw(), outcome };
                Self::Record { record, start_offset, end_offset }
            }
            display::Block::Gap { ordinal, before_offset } => Self::Gap { ordinal, before_offset },
        }
    }

    fn restore(self) -> Result<display::Block> {
        Ok(match self {
            Self::Text { role, message_id, text: Streamed { shown, held }, start_offset, end_offset, complete } => {
                // It is written between quotes as it is, so it must not be able to end them.
                Json::parse(&format!("\"{shown}\""))?;
                let (role, message_id) = (role.restore(), json(message_id)?);
                let text = StreamedText { shown: shown.into(), held };
                display::Block::Text(TextBlock { role, message_id, text, start_offset, end_offset, complete })
            }
            Self::Record { record: Record { kind, opening, outcome }, start_offset, end_offset } => {
                let (opening, outcome) = (json(opening)?, outcome.map(json).transpose()?);
                // The outcome is written as one more member, so the opening must be an object that has some.
                if !opening.json().has("offset") {
                    return Err(ErrorKind::BadInput.because("a record has no `offset`"));
                }
                let record = display::Record { kind: kind.restore(), opening, outcome };
                display::Block::Record { record, start_offset, end_offset }
            }
            Self::Gap { ordinal, before_offset } => display::Block::Gap { ordinal, before_offset },
        })
    }
}
