//! Reading a session line by line, with the system prompt and the tools as each line leaves them.
//!
//! A `system` message patches the prompt before it, and branches may differ in their patches. So the prompt is kept for
//! each line of the tree, and not once for the file.

use std::collections::HashMap;
use std::ops::Range;

use super::line::{Content, Line, parts};
use crate::builder::{BranchWriter, Chaining, Entry, LEFT_OUT, NewLine, Parent, Summarised, Tree};
use crate::format::records::{UNREADABLE, each_record, epoch_ms};
use crate::json::{Json, Record};
use crate::log::{self, Draft, Instructions, InstructionsId, Parts, Reader, Span, Warnings};
use crate::memory::push_tightly;
use crate::model::text_json_in;

pub const NAME: &str = "pi";

const NEWEST_VERSION: u64 = 3;
/// The types of entry that are known to add nothing for the model.
const SETTING_TYPES: [&str; 6] = ["custom", "label", "model_change", "session_info", "thinking_level_change", "usage"];
/// Each patch makes a copy of the system prompt. Past this many bytes of copies, patches are not applied.
const MAX_PROMPT_COPIES: usize = 64 << 20;

pub struct PiReader {
    pub tree: Tree,
    /// The session's header, and the indexes of its lines in the source.
    pub header: Span,
    pub lines: Range<usize>,
    branch_writer: BranchWriter,
    /// Each system prompt that there has been, and the index of the one as of each line of the tree.
    prompts: Vec<SystemPrompt>,
    prompt_at: Vec<u32>,
    /// The bytes of system prompts that patches have copied so far, held against `MAX_PROMPT_COPIES`.
    copied: usize,
    /// How many entries the session has had. In version 1 they have no ids, and are named by this count.
    count: u64,
}

impl Reader for PiReader {
    fn read(&mut self, line: log::Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let number = line.number;
        self.lines.end += 1;
        each_record(&line, r#"{"type":"message""#, warnings, |line: &Line<'_>, warnings| match line.kind.str() {
            Some(kind) if kind == "session" => self.read_header(line, number, log, warnings),
            Some(kind) => self.read_entry(&kind, line, number, log, warnings),
            None => warnings.line(number, "skipped: it has no `type`"),
        });
    }

    fn flush(&mut self, log: &mut Draft<'_>) {
        self.branch_writer.update(&mut self.tree, log);
    }

    fn reaches_back(&self) -> usize {
        self.tree.reaches_back()
    }

    fn caveat(&self) -> Option<String> {
        self.tree.caveat()
    }
}

impl PiReader {
    pub fn starting_at(lines: Range<usize>) -> Self {
        let (header, branch_writer, prompt_at, copied, count) = Default::default();
        let (tree, prompts) = (Tree::new(Chaining::Exact), vec![SystemPrompt::default()]);
        Self { tree, header, lines, branch_writer, prompts, prompt_at, copied, count }
    }

    /// The system prompt and the tools as of the line at `index` in the tree.
    pub fn instructions_at(&self, index: usize) -> InstructionsId {
        self.prompts[self.prompt_at[index] as usize].whole
    }

    fn read_header(&mut self, header: &Line<'_>, number: u64, log: &mut Draft<'_>, warnings: &mut Warnings) {
        if self.header.exists() && !log.json(self.header).get("id").same_text(header.id) {
            warnings.another_session(number);
            self.branch_writer.clear(log);
            *self = Self::starting_at(self.lines.end - 1..self.lines.end);
        }
        let [version, cwd] = header.pick(["version", "cwd"]);
        if let Some(version) = version.count().filter(|&version| version > NEWEST_VERSION) {
            warnings.line(
                number,
                format_args!("the session has version {version}; this release knows 1 to {NEWEST_VERSION}"),
            );
        }
        self.header = log.span(header.json);
        log.set_header(&header.id.str().unwrap_or(NAME.into()), epoch_ms(header.time).unwrap_or(0), cwd);
    }

    fn read_entry(&mut self, kind: &str, line: &Line<'_>, number: u64, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let time = epoch_ms(line.time);
        if !log.header().exists() {
            log.set_header(NAME, time.unwrap_or(0), Json::ABSENT);
        }
        if line.is_unreadable() {
            warnings.line(number, UNREADABLE);
        }
        self.count += 1;
        let id = if line.id.is_string() { log.name(line.id) } else { numbered(log, self.count) };
        let (named, last) = (log.name(line.parent), self.prompt_at.len().checked_sub(1));
        let (parent, above) = match named.exists() {
            true => (Parent::Line(named), self.tree.find(log.resolver(), named).or(last)),
            false if line.parent.exists() => (Parent::None, None),
            false => (Parent::Latest, last),
        };
        let prompt = self.prompt_after(above, line, number, log, warnings);

        let (message, text) = (&line.message, line.text_for_model().map(|text| Entry::Context(log.keep_text(text))));
        let first = match (kind, &*message.role.str().unwrap_or_default()) {
            ("message", "user") => {
                // What a person types while tools run is logged after their results, and steers the same turn.
                let steers = above.is_some_and(|above| matches!(self.tree.entries(above), [Entry::Result(_)]));
                let parts = log.keep_parts(parts(&message.content));
                Some(match Entry::prompt(log, parts) {
                    Entry::Prompt(parts) if steers && named.exists() => Entry::Queued(parts),
                    entry => entry,
                })
            }
            ("message", "assistant") => Some(message.response(log, self.prompts[prompt as usize].whole)),
            ("message", "toolResult") => Some(message.result(log)),
            ("message", "custom" | "hookMessage") => Some(Entry::Context(log.keep_parts(parts(&message.content)))),
            ("message", "system" | "bashExecution" | "branchSummary" | "compactionSummary") => None,
            ("custom_message", _) => Some(Entry::Context(log.keep_parts(parts(&line.content)))),
            ("custom", _) if line.get("customType").is(LEFT_OUT) => Some(Entry::Context(Parts::default())),
            ("branch_summary", _) => Some(Entry::Branch),
            ("compaction", _) => {
                let index = line.get("firstKeptEntryIndex").count().filter(|_| !line.first_kept.is_string());
                let before = match index {
                    Some(index) => numbered(log, index),
                    None => log.name(line.first_kept),
                };
                Some(Entry::Compaction(Summarised { after: Span::default(), before }))
            }
            ("context_edit", _) => {
                let [target, replacement] = line.pick(["targetId", "replacement"]);
                let content = (!replacement.is_nullish()).then(|| Content::of(replacement.get("content")));
                Some(Entry::Rewrite { line: log.name(target), parts: content.map(|it| log.keep_parts(parts(&it))) })
            }
            _ if SETTING_TYPES.contains(&kind) => None,
            (kind, role) => {
                warnings.unknown_type(&if kind == "message" { format!("message/{role}") } else { kind.into() });
                None
            }
        };
        let only = first.or(text);
        let entries = if let Some((first, text)) = first.zip(text) { &[first, text] } else { only.as_slice() };
        let record = log.span(line.json);
        if !self
            .tree
            .add(log.resolver(), &NewLine { number, record, id, parent, response: Span::default(), time, entries })
        {
            warnings.line(number, "a tool result answers no call that is open before it");
        }
        while self.prompt_at.len() < self.tree.nodes().len() {
            push_tightly(&mut self.prompt_at, prompt);
        }
    }

    /// Works out the system prompt as of a `line` that follows the one `above`. A compaction has the whole of it.
    fn prompt_after(
        &mut self,
        above: Option<usize>,
        line: &Line<'_>,
        number: u64,
        log: &mut Draft<'_>,
        warnings: &mut Warnings,
    ) -> u32 {
        let before = above.filter(|_| !line.checkpoint.is_object()).map_or(0, |above| self.prompt_at[above]);
        if !line.message.role.is("system") && !line.checkpoint.get("role").is("system") {
            return before;
        }
        let earlier = &self.prompts[before as usize];
        self.copied = self.copied.saturating_add(earlier.size);
        if self.copied > MAX_PROMPT_COPIES && earlier.size > 0 {
            warnings.line(number, "skipped: the system prompt has changed too often");
            return before;
        }
        let mut prompt = earlier.clone();
        prompt.patch(log, line.checkpoint.or(line.message.json));
        self.prompts.push(prompt);
        self.prompts.len() as u32 - 1
    }
}

fn numbered(log: &mut Draft<'_>, count: u64) -> Span {
    log.derive(format!("entry-{count}"))
}

/// The system prompt and the tools after some number of patches.
#[derive(Clone, Default)]
pub struct SystemPrompt {
    /// Text that is in no section.
    preface: Vec<Span>,
    sections: Named<Span>,
    /// The name, the description and the schema of each.
    tools: Named<[Span; 3]>,
    /// All of it, as stored in the log.
    pub whole: InstructionsId,
    /// The bytes of the messages that it was made from.
    pub size: usize,
}

/// Values in the order in which they were first given.
#[derive(Clone)]
struct Named<T> {
    values: Vec<Option<T>>,
    places: HashMap<String, usize>,
}

impl SystemPrompt {
    /// Applies a message of the role `system`.
    pub fn patch(&mut self, log: &mut Draft<'_>, message: Json<'_>) {
        let [content, sections, added, removed] = message.pick(["content", "sections", "toolsAdded", "toolsRemoved"]);
        self.preface.push(log.name(text_json_in(&parts(&Content::of(content)).collect::<Vec<_>>()).json()));
        for (name, text) in sections.entries() {
            self.sections.set(name, text.is_string().then(|| log.name(text)));
        }
        removed.items().into_iter().for_each(|tool| self.tools.set(tool.get("name"), None));
        for tool in added.items().into_iter().map(|tool| tool.pick(["name", "description", "parameters"])) {
            self.tools.set(tool[0], Some(tool.map(|member| log.span(member))));
        }
        let texts = self.preface.iter().chain(self.sections.values.iter().flatten());
        let system = texts.copied().filter(|&text| log.json(text).has_text()).collect();
        let tools = self.tools.values.iter().flatten().copied().collect();
        self.whole = log.keep_instructions(Instructions { system, separator: "\n\n", tools });
        self.size += message.raw().len();
    }
}

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self { values: Vec::new(), places: HashMap::new() }
    }
}

impl<T> Named<T> {
    /// `None` removes the value.
    fn set(&mut self, name: Json<'_>, value: Option<T>) {
        let name = name.str().unwrap_or_default();
        match (self.places.get(&*name), value) {
            (Some(&place), Some(value)) => self.values[place] = Some(value),
            (Some(&place), None) => {
                self.values[place] = None;
                self.places.remove(&*name);
            }
            (None, Some(value)) => {
                self.places.insert(name.into(), self.values.len());
                self.values.push(Some(value));
            }
            (None, None) => {}
        }
    }
}
