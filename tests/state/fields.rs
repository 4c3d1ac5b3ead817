//! The fixtures pin every stored field: if one is dropped or blanked, some script gets another answer.

use std::collections::{BTreeMap, BTreeSet};

use sidelog_abi::BAD_INPUT;

use crate::cbor::{self, Field};
use crate::play::Player;
use crate::recording::{Recording, recordings};

/// The fields of version 1 that follow from the others, so that the migration does not read them. Each stands for
/// the fields whose path has it.
const DERIVED: &[&str] = &[
    "fanout.last_seq",
    "fanout.queued_bytes",
    // Always null.
    "Refused.path",
    "Stopped.path",
    // Claude Code: all that was worked out from the lines.
    "ClaudeCode.script",
    "ClaudeCode.session",
    "graph.branch",
    "graph.by_call_id",
    "graph.by_uuid",
    "graph.responses",
    "nodes.depth",
    "nodes.has_child",
    // Claude Code: today's reader needs only to know that a line is a sub-agent's, and that messages are preserved.
    "content.agent",
    "Compaction.anchor",
    // Codex: how many items followed an abort, which no longer has a limit.
    "turn.Aborted",
    // The writer: all that its events show.
    "at.announced",
    "at.answered",
    "at.messages",
    "at.phase",
    "at.step",
    "at.turn",
    "mark.at",
    "progress.answered_calls",
    "progress.ending",
    "progress.open_calls",
    "reply.blocks",
    "reply.followers",
    "reply.id",
    "reply.loose_blocks",
    "reply.rewrites",
    "reply.source",
    "reply.streamed",
    "reply.time",
    "reply.usage",
    "reply.written",
    "request.repeated",
    "replacements.replaced",
    "surface.visible",
];

/// No script can fill these. A DeepSeek Harness log has one warning at most, and their type is pinned by the other logs
/// of version 1. A notice waits only in a context that has no callback, which has a test of its own.
const ALWAYS_EMPTY: [&str; 3] = ["Events.warnings.unknown_types", "Events.warnings.unnamed", "overflowed_started"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Loss {
    /// As if a release had renamed it.
    Dropped,
    Blanked,
}

fn is_among(path: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| path.split_once(part).is_some_and(|(_, rest)| rest.is_empty() || rest.starts_with('.')))
}

fn lose(state: &[u8], occurrences: &[Field], loss: Loss) -> Vec<u8> {
    let edit = |field: &Field| match loss {
        Loss::Dropped => (field.name_end..field.name_end + 1, b"?".to_vec()),
        Loss::Blanked => (field.value.clone(), cbor::blank(&state[field.value.clone()])),
    };
    cbor::spliced(state, occurrences.iter().map(edit).collect())
}

/// The losses that change no answer of any script.
fn unnoticed(version: u8, derived: &[&str]) -> BTreeSet<(String, Loss)> {
    let mut noticed = BTreeMap::new();
    for Recording { script, states, .. } in &recordings(version) {
        for (cut, state) in states.iter().enumerate() {
            let mut by_path: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for field in cbor::fields(state) {
                if !is_among(&field.path, derived) {
                    by_path.entry(field.path.clone()).or_default().push(field);
                }
            }
            let mut sound: Option<Vec<_>> = None;
            for ((path, occurrences), loss) in by_path.iter().flat_map(|it| [(it, Loss::Dropped), (it, Loss::Blanked)])
            {
                let is_noticed = noticed.entry((path.clone(), loss)).or_insert(false);
                // Dropping a field that is already blank may change nothing, and blanking it cannot.
                let is_blank = |field: &Field| state[field.value.clone()] == cbor::blank(&state[field.value.clone()]);
                if *is_noticed || (loss == Loss::Blanked && occurrences.iter().all(is_blank)) {
                    continue;
                }
                *is_noticed = Player::resume(script, cut, &lose(state, occurrences, loss)).map_or(true, |player| {
                    let sound =
                        sound.get_or_insert_with(|| Player::resume(script, cut, state).unwrap().finish(cut).collect());
                    player.finish(cut).zip(sound).any(|(answer, expected)| answer != *expected)
                });
            }
        }
    }
    assert!(noticed.len() > 100);
    noticed.retain(|(path, _), _| !is_among(path, &ALWAYS_EMPTY));
    noticed.into_iter().filter(|(_, is_noticed)| !is_noticed).map(|(loss, _)| loss).collect()
}

#[test]
fn losing_any_field_of_version_1_changes_an_answer() {
    assert_eq!(unnoticed(1, DERIVED), BTreeSet::new());
}

#[test]
fn losing_any_field_of_version_2_changes_an_answer() {
    assert_eq!(unnoticed(2, &[]), BTreeSet::new());
}

/// A player refuses to take a panic for an answer.
#[test]
fn no_number_is_too_large_to_be_refused_or_used() {
    for Recording { script, states, .. } in [1, 2].into_iter().flat_map(recordings) {
        let cut = states.len() / 2;
        let mut tried = BTreeSet::new();
        for Field { path, value, .. } in cbor::fields(&states[cut]) {
            let is_number = states[cut][value.start] < 0x20;
            if is_number && !is_among(&path, DERIVED) && tried.insert(path) {
                let state = cbor::spliced(&states[cut], vec![(value, cbor::encode(u64::MAX))]);
                Player::resume(&script, cut, &state)
                    .into_iter()
                    .flat_map(|player| player.finish(cut))
                    .take(5)
                    .for_each(drop);
            }
        }
    }
}

/// It would write wherever the host happens to be.
#[test]
fn a_history_without_its_directory_is_refused() {
    let Recording { script, states, .. } =
        recordings(2).into_iter().find(|it| it.script.name.starts_with("history")).unwrap();
    let mut dir = cbor::fields(&states[0]);
    dir.retain(|field| field.path.ends_with("dir.Unix"));
    let refusal = Player::resume(&script, 0, &lose(&states[0], &dir, Loss::Blanked)).err().unwrap();
    assert_eq!(refusal, format!("error {BAD_INPUT} None"));
}
