//! Making the end of a rollout readable as a rollout of its own, so that a long file need not be read whole.
//!
//! A `compacted` line with `replacement_history` holds all of the context, so the excerpt starts there. The
//! `session_meta` and the last line of each setting are put in front, since a compaction does not repeat them.

use std::iter;

use memchr::memmem;

use super::line::{Item, Line, parts};
use super::rollout::MAX_REPLIES;
use crate::json::{Json, JsonBuf};
use crate::log::{Excerpt, Extent, LinesFromEnd, parse_line};

/// What a line means for the search.
#[derive(PartialEq)]
enum Landmark {
    /// It has the whole new history. If its summary is sealed, that is encrypted, the agent's last replies stand in for
    /// it.
    Compaction {
        is_sealed: bool,
    },
    Rollback(u64),
    /// A `session_meta`. Another thread may start here, and then all before it is left out.
    Description,
    TurnStart,
    Prompt,
    /// An assistant's message, with the length of its text in bytes.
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
    DynamicTools,
    SystemPrompt,
}

impl Setting {
    /// A string that any line with this setting contains, so that the others need not be parsed.
    fn word(self) -> &'static str {
        match self {
            Self::Model => "turn_context",
            Self::Server => "thread_settings_applied",
            Self::Tools => "additional_tools",
            Self::DynamicTools => "dynamic_tools_updated",
            Self::SystemPrompt => "model.base_instructions",
        }
    }
}

pub fn excerpt(lines: &mut LinesFromEnd<'_>) -> Option<Excerpt> {
    let mut excerpt = Excerpt::starting_at(context_start(lines)?);
    let head = lines.head(excerpt.start);
    let description = head.first().map(|line| parse_line::<Line>(line)).filter(|line| line.kind.is("session_meta"))?;
    // What a fork has of its base is before the compaction too.
    let meta = description.payload.with(&[("history_base", &Json::ABSENT)]);
    excerpt.open_with(description.with(&[("payload", &meta)]));
    if lines.extent == Extent::Context {
        let mut earlier = lines.before(excerpt.start);
        let (settings, unsettled) = settings(meta.json(), &mut earlier)?;
        // After a rewind or a fork, only the base may have them. A file that is too large to read has to do without.
        let is_in_base = |setting: Setting| {
            let is_logged_later = || {
                let text = lines.text_from(excerpt.start).unwrap_or_default();
                memmem::find(&text, format!("\"{}\"", setting.word()).as_bytes()).is_some()
            };
            unsettled.contains(&setting) && (setting == Setting::Model || !is_logged_later())
        };
        let has_base = description.payload.get("history_base").is_object();
        if has_base && earlier.is_within_limit() && [Setting::Model, Setting::Tools].into_iter().any(is_in_base) {
            return None;
        }
        settings.into_iter().rev().for_each(|line| excerpt.open_with(line));
    }
    Some(excerpt)
}

/// The offset of the last compaction that no rollback undoes, or of the replies before it if those are needed.
fn context_start(lines: &mut LinesFromEnd<'_>) -> Option<u64> {
    // `undone` counts the prompts, still to be met, that later rollbacks removed. `is_doubtful` is set between a
    // removed prompt and its `task_started`, where lines may have been removed with it.
    let (mut undone, mut is_doubtful) = (0_u64, false);
    // Once a sealed compaction has been passed: the bytes of the replies before it.
    let mut replies: Option<usize> = None;
    let (mut has_sealed, mut has_reply) = (false, false);
    while lines.is_within_limit() {
        let (end, stands) = (lines.position(), undone == 0 && !is_doubtful);
        // With a sealed summary, another provider's request is made from the events, and only a reply brings the
        // system prompt into those.
        let may_stop = !has_sealed || has_reply;
        let landmark = landmark(&lines.previous_record()?);
        match (landmark, replies) {
            (Landmark::Description, _) => return None,
            (Landmark::Rollback(prompts), _) => (undone, replies) = (undone.saturating_add(prompts), None),
            (Landmark::Compaction { .. }, Some(_)) if may_stop => return Some(end),
            (Landmark::Compaction { is_sealed }, None) if stands && lines.is_far_enough() => {
                if is_sealed && lines.extent == Extent::Context {
                    (replies, has_sealed) = (Some(0), true);
                } else if may_stop {
                    return Some(lines.position());
                }
            }
            (Landmark::Reply(bytes), _) => {
                has_reply |= stands;
                replies = replies.map(|so_far| so_far + bytes);
            }
            (Landmark::TurnStart, Some(bytes)) if bytes > MAX_REPLIES => return Some(lines.position()),
            (Landmark::TurnStart, _) => is_doubtful = false,
            (Landmark::Prompt, _) => (undone, is_doubtful) = (undone.saturating_sub(1), undone > 0),
            _ => {}
        }
    }
    None
}

/// The last line of `earlier` for each setting, the latest first, and the settings that have none. `None` if a thread
/// starts there that is not `meta`'s.
fn settings(meta: Json<'_>, earlier: &mut LinesFromEnd<'_>) -> Option<(Vec<JsonBuf>, Vec<Setting>)> {
    let is_copy = meta.get("forked_from_id").is_string() || meta.get("source").has("subagent");
    let mut unsettled =
        vec![Setting::Model, Setting::Server, Setting::Tools, Setting::DynamicTools, Setting::SystemPrompt];
    let mut found = Vec::new();
    loop {
        let words: Vec<_> = iter::once("session_meta").chain(unsettled.iter().map(|it| it.word())).collect();
        let Some(line) = earlier.previous_with(&words).map(parse_line::<Line>) else { return Some((found, unsettled)) };
        if line.kind.is("session_meta") && line.payload.get("id") != meta.get("id") && !is_copy {
            return None;
        }
        if let Some(place) = unsettled.iter().position(|&it| landmark(&line) == Landmark::Setting(it)) {
            if unsettled.swap_remove(place) == Setting::Tools {
                unsettled.retain(|&it| it != Setting::DynamicTools);
            }
            found.push(line.to_buf());
        }
    }
}

fn landmark(line: &Line<'_>) -> Landmark {
    let payload = &line.payload;
    match (line.kind.unquoted().unwrap_or_default(), payload.kind.unquoted().unwrap_or_default()) {
        ("compacted", _) if payload.history.is_array() => Landmark::Compaction {
            is_sealed: payload.replacement().any(|it| it.item() == Some(Item::EncryptedSummary)),
        },
        ("event_msg", "thread_rolled_back") => Landmark::Rollback(payload.get("num_turns").count().unwrap_or(0)),
        ("event_msg", "task_started" | "turn_started") => Landmark::TurnStart,
        ("event_msg", "thread_settings_applied") => Landmark::Setting(Setting::Server),
        ("dynamic_tools_updated", _) => Landmark::Setting(Setting::DynamicTools),
        ("session_meta", _) => Landmark::Description,
        ("turn_context", _) => Landmark::Setting(Setting::Model),
        ("response_item", _) if !line.is_summary_output() => match payload.item() {
            Some(Item::Prompt) => Landmark::Prompt,
            Some(Item::Reply) => {
                Landmark::Reply(parts(&payload.content).filter_map(|it| Some(it.words()?.str()?.len())).sum())
            }
            Some(Item::Tools) => Landmark::Setting(Setting::Tools),
            Some(Item::SystemPrompt(_)) => Landmark::Setting(Setting::SystemPrompt),
            _ => Landmark::Other,
        },
        _ => Landmark::Other,
    }
}
