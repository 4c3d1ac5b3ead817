//! The end of a rollout as a rollout of its own.

use memchr::memmem;

use super::compaction::MAX_REPLIES;
use super::item::{Item, is_prompt};
use crate::format::records::record_on;
use crate::format::writer::Block;
use crate::json::{Indexed, Json};
use crate::log::{Excerpt, Extent, LinesFromEnd};

const OPENED: &[&str] = &["payload", "content", "replacement_history"];
/// How far before an excerpt its settings are looked for. Codex logs the model at the start of every turn, and again
/// when it compacts in the middle of one.
const MAX_LOOK_BACK: u64 = 32 << 20;

/// What a line means for the search.
#[derive(PartialEq)]
enum Landmark {
    /// It has the whole new history. If that is sealed, the agent's last replies stand in for it.
    Compaction {
        is_sealed: bool,
    },
    Rollback(u64),
    TurnStart,
    Prompt,
    /// The bytes of its text.
    Reply(usize),
    Setting(Setting),
    Other,
}

/// What holds until it is logged again, whatever is compacted.
#[derive(Clone, Copy, PartialEq)]
enum Setting {
    Model,
    Server,
    Tools,
    SystemPrompt,
}

pub fn excerpt(lines: &mut LinesFromEnd<'_>) -> Option<Excerpt> {
    let mut excerpt = Excerpt::starting_at(context_start(lines)?);
    let head = lines.head(excerpt.start);
    let description = head.first().map(|line| record_on(line)).filter(|line| line.get("type").is("session_meta"))?;
    // What a fork has of its base is before the compaction too.
    let meta = description.get("payload").with(&[("history_base", &Json::ABSENT)]);
    excerpt.open_with(description.with(&[("payload", &meta)]));
    if lines.extent == Extent::Context {
        settings(&head, lines, excerpt.start).iter().for_each(|line| excerpt.open_with(record_on(line)));
    }
    Some(excerpt)
}

/// The offset of the last compaction that no rollback undoes, or of the replies before it if those are needed.
fn context_start(lines: &mut LinesFromEnd<'_>) -> Option<u64> {
    // How many turns are taken back whose starts are still to come, and whether a prompt has come since the last start.
    let (mut undone, mut has_prompt) = (0_u64, false);
    // Once a sealed compaction has been passed: the bytes of the replies before it.
    let mut replies: Option<usize> = None;
    let (mut has_sealed, mut has_reply, end_of_file) = (false, false, lines.position());
    loop {
        let end = lines.position();
        // With a sealed summary, another provider's request is made from the events, and only a reply brings the
        // system prompt into those.
        let may_stop = !has_sealed || has_reply || end_of_file - end > MAX_LOOK_BACK;
        match (lines.previous_record(OPENED, landmark)?, replies) {
            (Landmark::Rollback(turns), _) => {
                (undone, has_prompt, replies) = (undone.saturating_add(turns), false, None)
            }
            (Landmark::Compaction { .. }, Some(_)) if may_stop => return Some(end),
            (Landmark::Compaction { is_sealed }, None) if undone == 0 && lines.is_far_enough() => {
                if is_sealed && lines.extent == Extent::Context {
                    (replies, has_sealed) = (Some(0), true);
                } else if may_stop {
                    return Some(lines.position());
                }
            }
            (Landmark::Reply(bytes), _) => {
                has_reply |= undone == 0;
                replies = replies.map(|so_far| so_far + bytes);
            }
            (Landmark::TurnStart, Some(bytes)) if bytes > MAX_REPLIES => return Some(lines.position()),
            (Landmark::TurnStart, _) => (undone, has_prompt) = (undone.saturating_sub(has_prompt.into()), false),
            (Landmark::Prompt, _) => has_prompt = true,
            _ => {}
        }
    }
}

/// The last line before the offset `start` for each setting that the `head` has.
fn settings(head: &[Vec<u8>], lines: &mut LinesFromEnd<'_>, start: u64) -> Vec<Vec<u8>> {
    let mut settings: Vec<(Setting, Vec<u8>)> = Vec::new();
    for (setting, line) in head.iter().rev().filter_map(|line| Some((setting_on(line)?, line))) {
        if settings.iter().all(|(known, _)| *known != setting) {
            settings.insert(0, (setting, line.clone()));
        }
    }
    let mut unsettled: Vec<_> = settings.iter_mut().collect();
    while !unsettled.is_empty() && start - lines.position() < MAX_LOOK_BACK {
        let Some(line) = lines.previous() else { break };
        let setting = setting_on(line);
        if let Some(at) = unsettled.iter().position(|(wanted, _)| Some(*wanted) == setting) {
            unsettled.swap_remove(at).1 = line.to_vec();
        }
    }
    settings.into_iter().map(|(_, line)| line).collect()
}

fn setting_on(line: &[u8]) -> Option<Setting> {
    // The type and the role come first, and most lines are not worth parsing.
    let start = &line[..line.len().min(512)];
    let words = ["turn_context", "thread_settings_applied", "additional_tools", "developer"];
    words.iter().find_map(|word| memmem::find(start, word.as_bytes()))?;
    if let Landmark::Setting(setting) = landmark(record_on(line).into()) { Some(setting) } else { None }
}

fn landmark(line: Indexed<'_>) -> Landmark {
    let [kind, payload, metadata] = line.pick(["type", "payload", "metadata"]);
    let [subtype, role, turns, history] = payload.pick(["type", "role", "num_turns", "replacement_history"]);
    match (kind.unquoted().unwrap_or_default(), subtype.unquoted().unwrap_or_default()) {
        ("compacted", _) if history.is_array() => {
            let is_sealed =
                |item: &Indexed| item.get("type").unquoted().is_some_and(|kind| kind.contains("compaction"));
            Landmark::Compaction { is_sealed: history.items().iter().any(is_sealed) }
        }
        ("event_msg", "thread_rolled_back") => Landmark::Rollback(turns.count().unwrap_or(0)),
        ("event_msg", "task_started" | "turn_started") => Landmark::TurnStart,
        ("event_msg", "thread_settings_applied") => Landmark::Setting(Setting::Server),
        ("turn_context", _) => Landmark::Setting(Setting::Model),
        ("response_item", _) if metadata.get("compaction_output").is_true() => Landmark::Other,
        ("response_item", _) if is_prompt(payload) => Landmark::Prompt,
        ("response_item", "message" | "additional_tools") if !role.is("user") => match Item::read(payload) {
            Some(Item::Response(blocks)) => {
                Landmark::Reply(blocks.iter().filter_map(Block::words).map(|it| it.len()).sum())
            }
            Some(Item::Tools(_)) => Landmark::Setting(Setting::Tools),
            Some(Item::SystemPrompt(_)) => Landmark::Setting(Setting::SystemPrompt),
            _ => Landmark::Other,
        },
        _ => Landmark::Other,
    }
}
