//! What reading a log passed over, in bounded memory.

use std::collections::BTreeMap;

use crate::error::Error;
use crate::json::clip;

/// How many faults, and how many unknown types, are named. The rest are only counted.
const MAX_NAMED: usize = 100;

#[derive(Clone, Default)]
pub struct Warnings {
    pub faults: Vec<String>,
    pub unknown_types: BTreeMap<String, u64>,
    pub unnamed: u64,
    pub damage: Option<Damage>,
}

/// A damaged line that a reader does not go past.
#[derive(Clone)]
pub struct Damage {
    pub error: Error,
    /// It has destroyed finished work, so the log is refused. Otherwise the log just ends before it.
    pub is_fatal: bool,
}

impl Warnings {
    pub fn fault(&mut self, error: &Error) {
        if self.faults.len() < MAX_NAMED {
            self.faults.push(error.to_string());
        } else {
            self.unnamed = self.unnamed.saturating_add(1);
        }
    }

    pub fn unknown_type(&mut self, name: &str) {
        let name = clip(name, 80);
        let named = self.unknown_types.len() < MAX_NAMED || self.unknown_types.contains_key(&*name);
        let count = if named { self.unknown_types.entry(name.into()).or_default() } else { &mut self.unnamed };
        *count = count.saturating_add(1);
    }

    pub fn messages(&self) -> Vec<String> {
        let lines = |count: u64| format!("{count} line{}", if count == 1 { "" } else { "s" });
        let unknown = self
            .unknown_types
            .iter()
            .map(|(name, &count)| format!("skipped {} of unknown type `{name}`", lines(count)));
        let unnamed = (self.unnamed > 0).then(|| format!("skipped {} more", lines(self.unnamed)));
        self.faults.iter().cloned().chain(unknown).chain(unnamed).collect()
    }
}
