//! Inclusive `[first, last]` pairs in `sourceEventSeqs`, which stand for every seq between.

use std::ops::RangeInclusive;

use crate::error::{ErrorKind, Result};
use crate::json::{Array, Json, JsonBuf};

pub fn has_ranges(sources: Json<'_>) -> bool {
    sources.is_array() && sources.raw()[1..].contains('[')
}

fn range(entry: Json<'_>) -> Option<RangeInclusive<u64>> {
    match entry.items()[..] {
        [first, last] => Some(first.count()?..=last.count()?).filter(|range| !range.is_empty()),
        _ => entry.count().map(|seq| seq..=seq),
    }
}

/// Checks the sources of the event `seq`, and returns about how many bytes they gain by expanding.
pub fn check(sources: Json<'_>, seq: usize) -> Result<usize> {
    let bad = |why| ErrorKind::BadInput.because(format_args!("`sourceEventSeqs` {why}"));
    let (mut next, mut count) = (0, 0);
    for entry in sources.items() {
        let range = range(entry).ok_or_else(|| bad("must hold seqs and [first, last] pairs"))?;
        if *range.start() < next {
            return Err(bad("has ranges, so it must be strictly increasing"));
        }
        next = range.end() + 1;
        count += next - range.start();
    }
    if count > seq as u64 {
        return Err(bad(&format!("cites {count} events, but only {seq} come before it")));
    }
    Ok((count as usize).saturating_mul(next.checked_ilog10().unwrap_or(0) as usize + 2))
}

/// `event` with its ranges spelled out.
pub fn expand(event: Json<'_>) -> JsonBuf {
    let seqs = event.get("sourceEventSeqs").items().into_iter().filter_map(range).flatten();
    event.with(&[("sourceEventSeqs", &Array(seqs))])
}
