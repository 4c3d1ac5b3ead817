//! What came of a tool call.

use super::block::Block;
use crate::json::{Encode, SharedJson, object};
use crate::log::Lender;

#[derive(Clone, Default, PartialEq)]
pub struct Outcome {
    pub call_id: String,
    /// What the model was given.
    pub blocks: Vec<Block>,
    pub failed: bool,
    /// What the tool really printed, if the host wrapped or cut that for the model.
    pub output: Option<SharedJson>,
    /// The changes that it made to files, as a unified diff.
    pub diff: Option<SharedJson>,
}

impl Outcome {
    /// The `meta` of its `tool/result`: what only a person is shown.
    pub(super) fn meta<'a>(&'a self, lender: &'a Lender) -> Option<impl Encode> {
        let is_seen = |output: &SharedJson| matches!(&self.blocks[..], [Block::Text(seen)] if seen == output);
        let output = self.output.as_ref().filter(|output| !is_seen(output));
        let [output, diff] = [output, self.diff.as_ref()].map(|text| text.map(|text| lender.lend(text)));
        (output.is_some() || diff.is_some()).then_some(object! { "output": output, "diff": diff })
    }
}

/// One file's part of a unified diff.
pub fn file_diff(old_path: &str, new_path: &str, hunks: &str) -> String {
    format!("--- {old_path}\n+++ {new_path}\n{}\n", hunks.trim_end_matches('\n'))
}

/// The one hunk that makes `new` of `old`: all from the first line in which they differ to the last.
pub fn replacing_hunk(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| text.lines().collect::<Vec<_>>());
    let before = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let after = old[before..].iter().rev().zip(new[before..].iter().rev()).take_while(|(a, b)| a == b).count();
    let [old, new] = [&old, &new].map(|lines| &lines[before..lines.len() - after]);
    let range = |lines: &[&str]| format!("{},{}", before + usize::from(!lines.is_empty()), lines.len());
    let signed = |sign, lines: &[&str]| lines.iter().flat_map(|line| [sign, *line]).collect::<String>();
    format!("@@ -{} +{} @@{}{}", range(old), range(new), signed("\n-", old), signed("\n+", new))
}
