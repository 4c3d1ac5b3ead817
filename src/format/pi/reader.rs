//! Recognising the format, and reading it line by line.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::entry;
use super::prompt::SystemPrompt;
use super::request;
use super::{context, find};
use crate::format::records::{each_record, epoch_ms, warn, warn_of_another_session};
use crate::format::tree::{Entry, LEFT_OUT, Links, Parent, Script, Summarised, Tree, TreeLine};
use crate::format::writer::{Block, Instructions, set_header};
use crate::json::{Indexed, Json, to_size};
use crate::log::{
    Draft, Environment, Excerpt, Format, LastRequest, Line, LinesFromEnd, Reader, Search, Session, Warnings,
};

pub const NAME: &str = "pi";

const NEWEST_VERSION: u64 = 3;
/// The keys under which an entry has members that are read.
const OPENED: &[&str] = &["message", "content", "usage", "details"];
/// The types of entry that are known to add nothing for the model.
const SETTING_TYPES: [&str; 6] = ["custom", "label", "model_change", "session_info", "thinking_level_change", "usage"];
/// Each patch makes a copy of the system prompt. Past this many bytes of copies, patches are not applied.
const MAX_PROMPT_COPIES: usize = 64 << 20;

pub struct Pi;

struct PiReader {
    tree: Tree,
    script: Script,
    session: Option<String>,
    /// The system prompt as of each entry, by its id, and as of the last.
    prompts: HashMap<String, Arc<Prompt>>,
    latest_prompt: Arc<Prompt>,
    copied: usize,
    /// How many entries the session has had. In version 1 they have no ids, and are named by this count.
    count: usize,
}

#[derive(Default)]
struct Prompt {
    parts: SystemPrompt,
    whole: Arc<Instructions>,
    /// The bytes of the messages that it was made from.
    size: usize,
}

impl Format for Pi {
    fn name(&self) -> &'static str {
        NAME
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        let [kind, id, time, parent] = line.pick(["type", "id", "timestamp", "parentId"]);
        id.is_string() && ((kind.is("session") && time.is_string()) || (kind.is_string() && parent.exists()))
    }

    fn last_request(&self, lines: Vec<Line<'_>>) -> LastRequest {
        request::last_request(lines)
    }

    fn redirecting_settings(&self, name: &str, env: Environment<'_>) -> Option<PathBuf> {
        find::redirecting_settings(name, env)
    }

    fn excerpt(&self, lines: &mut LinesFromEnd<'_>) -> Option<Excerpt> {
        context::excerpt(lines)
    }

    fn reader(&self) -> Box<dyn Reader> {
        let (tree, prompts, latest_prompt) = Default::default();
        Box::new(PiReader {
            tree,
            script: Script::new(NAME),
            session: None,
            prompts,
            latest_prompt,
            copied: 0,
            count: 0,
        })
    }

    fn sessions(&self, search: &mut Search<'_>) -> Vec<Session> {
        find::sessions(search)
    }
}

impl Reader for PiReader {
    fn read(&mut self, line: Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let number = line.number;
        each_record(line, r#"{"type":"message""#, OPENED, warnings, &mut |entry, warnings| {
            let [kind, id, parent, time] = entry.pick(["type", "id", "parentId", "timestamp"]).map(|it| it.json);
            let Some(kind) = kind.str() else { return warn(warnings, number, "skipped: it has no `type`") };
            if kind == "session" {
                return self.read_header(*entry, number, log, warnings);
            }
            if !log.header().exists() {
                set_header(log, NAME, epoch_ms(time).unwrap_or(0), Json::ABSENT);
            }
            self.count += 1;
            let id = id.str().map_or_else(|| numbered(self.count), String::from);
            let named = parent.str();
            let unnamed = if parent.exists() { Parent::None } else { Parent::Latest };
            let parent = named.as_deref().map_or(unnamed, Parent::Line);

            self.follow_prompt(&id, parent, entry, number, warnings);
            let entries = self.entries(&kind, entry, parent, number, warnings);
            if !self.tree.add(TreeLine { number, id, time: epoch_ms(time), entries }, &Links { parent, response: None })
            {
                warn(warnings, number, "a tool result answers no call that is open before it");
            }
        });
    }

    fn flush(&mut self, log: &mut Draft<'_>) {
        self.script.update(&mut self.tree, log);
    }

    fn reaches_back(&self) -> usize {
        self.tree.missing_parents()
    }

    fn caveat(&self) -> Option<String> {
        self.tree.caveat()
    }
}

impl PiReader {
    fn read_header(&mut self, header: Json<'_>, number: u64, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let [id, version, time, cwd] = header.pick(["id", "version", "timestamp", "cwd"]);
        let id = id.str().unwrap_or(NAME.into());
        if self.session.replace(id.to_string()).is_some_and(|before| before != id) {
            warn_of_another_session(warnings, number);
            (self.tree, self.prompts, self.latest_prompt, self.count) = Default::default();
            self.script.clear(log);
        }
        if let Some(version) = version.count().filter(|&version| version > NEWEST_VERSION) {
            let what = format_args!("the session has version {version}; this release knows 1 to {NEWEST_VERSION}");
            warn(warnings, number, what);
        }
        set_header(log, &id, epoch_ms(time).unwrap_or(0), cwd);
    }

    /// Works out the system prompt as of the entry `id`. A compaction has the whole of it.
    fn follow_prompt(
        &mut self,
        id: &str,
        parent: Parent<'_>,
        entry: Indexed<'_>,
        number: u64,
        warnings: &mut Warnings,
    ) {
        let [message, checkpoint] = entry.pick(["message", "systemMessage"]);
        let mut prompt = match parent {
            Parent::None => Arc::default(),
            _ if checkpoint.is_object() => Arc::default(),
            Parent::Line(parent) => self.prompts.get(parent).unwrap_or(&self.latest_prompt).clone(),
            Parent::Latest => self.latest_prompt.clone(),
        };
        let patch = checkpoint.or(message);
        if patch.get("role").is("system") {
            let size = prompt.size + patch.raw().len();
            self.copied = self.copied.saturating_add(prompt.size);
            if self.copied > MAX_PROMPT_COPIES && prompt.size > 0 {
                warn(warnings, number, "skipped: the system prompt has changed too often");
            } else {
                let mut parts = prompt.parts.clone();
                parts.patch(*patch);
                prompt = Arc::new(Prompt { whole: Arc::new(parts.instructions()), parts, size });
            }
        }
        self.prompts.insert(id.into(), prompt.clone());
        self.latest_prompt = prompt;
    }

    fn entries(
        &self,
        kind: &str,
        entry: Indexed<'_>,
        parent: Parent<'_>,
        number: u64,
        warnings: &mut Warnings,
    ) -> Vec<Entry> {
        let [message, content, summary, kept_id, kept_index] =
            entry.pick(["message", "content", "summary", "firstKeptEntryId", "firstKeptEntryIndex"]);
        let context = |text: String| Entry::Context(vec![Block::text(text)]);
        match kind {
            "message" => return self.message(message, parent, warnings),
            "custom_message" => return vec![Entry::Context(entry::blocks(content))],
            "custom" if entry.get("customType").is(LEFT_OUT) => return vec![Entry::Context(Vec::new())],
            "branch_summary" => return vec![Entry::Branch, context(entry::branch_text(*summary))],
            "compaction" => {
                let before = kept_id.str().map(String::from).or_else(|| Some(numbered(to_size(kept_index.count()?))));
                let summarised = Summarised { after: None, before };
                return vec![Entry::Compaction(summarised), context(entry::compaction_text(*summary))];
            }
            "context_edit" => match self.edit(entry) {
                Some(edit) => return vec![edit],
                None => warn(warnings, number, "skipped: it changes what the model sees of a tool call or its result"),
            },
            _ if SETTING_TYPES.contains(&kind) => {}
            _ => warnings.unknown_type(kind),
        }
        Vec::new()
    }

    fn message(&self, message: Indexed<'_>, parent: Parent<'_>, warnings: &mut Warnings) -> Vec<Entry> {
        let role = message.get("role").str().unwrap_or_default();
        let mut entries = entry::message(message, &self.latest_prompt.whole).unwrap_or_else(|| {
            if role != "system" {
                warnings.unknown_type(&format!("message/{role}"));
            }
            Vec::new()
        });
        // What a person types while tools run is logged after their results, and steers the same turn.
        let before = if let Parent::Line(id) = parent { self.tree.entries(id) } else { None };
        if let (Some([Entry::Result(_)]), [Entry::Prompt(blocks)]) = (before, &mut entries[..]) {
            return vec![Entry::Queued(std::mem::take(blocks))];
        }
        entries
    }

    /// `None` if the edit would part a call from its result.
    fn edit(&self, edit: Indexed<'_>) -> Option<Entry> {
        let [target, replacement] = edit.pick(["targetId", "replacement"]);
        let (line, blocks) = (target.str()?.into_owned(), entry::blocks(replacement.get("content").or(replacement)));
        let is_paired = |entry: &Entry| matches!(entry, Entry::Result(_)) || entry.calls().next().is_some();
        (!self.tree.entries(&line).unwrap_or_default().iter().any(is_paired)).then_some(Entry::Rewrite { line, blocks })
    }
}

fn numbered(count: usize) -> String {
    format!("entry-{count}")
}
