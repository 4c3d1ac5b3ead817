//! What pi gives a model, before it is encoded for any API.
//!
//! It is made from the live lines and not from the events, which differ from what pi sends: they keep the text of a
//! reply that broke off, for one.

use std::borrow::Cow;
use std::collections::HashMap;
use std::mem;

use crate::builder::Entry;
use crate::format::pi::line::{Block, Content, Line, Message};
use crate::format::pi::reader::PiReader;
use crate::json::{Json, JsonBuf, JsonCow, Record, object};
use crate::log::Resolver;
use crate::model::Ledger;

const BLOCKED_IMAGE: &str = "Image reading is disabled.";

pub struct ModelInput<'a> {
    pub system: JsonCow<'a>,
    /// The name, the description and the schema of each.
    pub tools: Vec<[Json<'a>; 3]>,
    pub turns: Vec<Turn<'a>>,
}

pub enum Turn<'a> {
    User(Blocks<'a>),
    /// `is_own` is whether the model that is being asked wrote it. Another's reasoning and item ids are not sent.
    Reply {
        blocks: Blocks<'a>,
        is_own: bool,
    },
    /// Those that follow one reply.
    Results(Vec<ToolResult<'a>>),
}

pub struct ToolResult<'a> {
    pub call_id: String,
    pub tool: Json<'a>,
    pub blocks: Blocks<'a>,
    pub is_error: Json<'a>,
}

/// A message's content, in pi's own blocks.
pub enum Blocks<'a> {
    Logged(Vec<Block<'a>>),
    Made(JsonBuf),
    /// One text block, made from a prompt that is a string. pi sends that as it is where the API allows.
    Plain(JsonBuf),
}

impl<'a> Blocks<'a> {
    fn of(content: &Content<'a>) -> Self {
        match content.str().ok_or_else(|| content.well_formed()) {
            Ok(text) => Self::text(&text),
            Err(Cow::Owned(mended)) => Self::Made(Json::trusted(&mended).to_buf()),
            Err(Cow::Borrowed(_)) => Self::Logged(content.iter().map(Cow::into_owned).collect()),
        }
    }

    fn text(text: &str) -> Self {
        Self::Made(JsonBuf::of([object! { "type": "text", "text": text }]))
    }

    /// The same with one `placeholder` for each run of images. `None` if there is no image.
    pub fn without_images(&self, placeholder: &str) -> Option<Blocks<'static>> {
        let blocks = self.parsed();
        of_type(&blocks, "image").next()?;
        let text = JsonBuf::of(object! { "type": "text", "text": placeholder });
        let mut kept: Vec<_> =
            blocks.iter().map(|it| if it.kind.is("image") { text.json() } else { it.json }).collect();
        kept.dedup_by(|one, other| [one, other].iter().all(|it| it.get("text").is(placeholder)));
        Some(Blocks::Made(JsonBuf::of(kept)))
    }

    pub fn parsed(&self) -> Cow<'_, [Block<'_>]> {
        match self {
            Self::Logged(blocks) => blocks.into(),
            Self::Made(list) | Self::Plain(list) => list.json().items().into_iter().map(Block::of).collect(),
        }
    }
}

/// The texts among `blocks`, as one string.
pub fn joined_text<'b>(blocks: &[Block<'b>]) -> JsonCow<'b> {
    match blocks {
        [only] if only.kind.is("text") && only.text.is_string() => only.text.mended(),
        _ => JsonCow::of(of_type(blocks, "text").filter_map(|block| block.text.str()).collect::<Vec<_>>().join("\n")),
    }
}

/// A result's text, for the APIs that take no blank one.
pub fn output_text<'b>(blocks: &[Block<'b>]) -> JsonCow<'b> {
    match joined_text(blocks) {
        text if text.json().has_words() => text,
        _ if of_type(blocks, "image").next().is_some() => JsonCow::of("(see attached image)"),
        _ => JsonCow::of("(no tool output)"),
    }
}

pub fn of_type<'s, 'b>(blocks: &'s [Block<'b>], kind: &'static str) -> impl Iterator<Item = &'s Block<'b>> {
    blocks.iter().filter(move |block| block.kind.is(kind))
}

pub fn data_url(image: &Block<'_>) -> String {
    crate::model::data_url(&image.media_type.str().unwrap_or_default(), &image.data.str().unwrap_or_default())
}

impl<'a> ModelInput<'a> {
    /// `asked` is a reply of the model that is being asked. The calls of the last reply are left as they stand.
    pub fn read(reader: &PiReader, log: Resolver<'a>, live: &[usize], asked: &Message<'_>) -> Self {
        let tree = &reader.tree;
        let compaction_at =
            |index: usize| if let [Entry::Compaction(it), ..] = tree.entries(index) { Some(it.before) } else { None };
        // The last compaction comes first, then the lines that it kept, then those after it.
        let seen = match live.iter().enumerate().rev().find_map(|(at, &index)| Some((at, compaction_at(index)?))) {
            None => live.to_vec(),
            Some((at, first_kept)) => {
                let first_kept = tree.find(log, first_kept);
                let kept = live[..at]
                    .iter()
                    .skip_while(|&&it| Some(it) != first_kept)
                    .filter(|&&it| compaction_at(it).is_none());
                live[at..=at].iter().chain(kept).chain(&live[at + 1..]).copied().collect()
            }
        };
        let line_at = |index: usize| Line::of(log.json(tree.nodes()[index].record));
        let edits = seen.iter().filter(|&&index| matches!(tree.entries(index), [Entry::Rewrite { .. }]));
        let edits = edits.map(|&index| line_at(index).pick(["targetId", "replacement"]));
        let edits: HashMap<_, _> = edits.map(|[target, replacement]| (target.unquoted(), replacement)).collect();

        let mut reading = Reading::default();
        for line in seen.into_iter().map(line_at) {
            let replacement = edits.get(&line.id.unquoted()).copied();
            if !replacement.is_some_and(Json::is_nullish) {
                reading.add(&line, replacement.unwrap_or_default().get("content"), asked);
            }
        }
        let instructions = log.instructions(live.last().map(|&leaf| reader.instructions_at(leaf)).unwrap_or_default());
        Self { system: log.system(instructions), tools: log.tools(instructions).collect(), turns: reading.turns }
    }

    /// Does what pi does under its setting `blockImages`.
    pub fn block_images(&mut self) {
        let block = |blocks: &mut Blocks<'a>| {
            if let Some(without) = blocks.without_images(BLOCKED_IMAGE) {
                *blocks = without;
            }
        };
        for turn in &mut self.turns {
            match turn {
                Turn::User(blocks) | Turn::Reply { blocks, .. } => block(blocks),
                Turn::Results(results) => results.iter_mut().for_each(|result| block(&mut result.blocks)),
            }
        }
    }
}

/// The turns so far, and the last reply's calls that have no result yet.
#[derive(Default)]
struct Reading<'a> {
    turns: Vec<Turn<'a>>,
    unanswered: Ledger<String>,
}

impl<'a> Reading<'a> {
    /// `edited` is the content that a later entry has put in place of this one's, if any.
    fn add(&mut self, line: &Line<'a>, edited: Json<'a>, asked: &Message<'_>) {
        let message = &line.message;
        let logged = if message.exists() { &message.content } else { &line.content };
        let content = if edited.is_nullish() { logged } else { &Content::of(edited) };
        let blocks = || Blocks::of(content);
        match (line.kind.unquoted().unwrap_or_default(), message.role.unquoted().unwrap_or_default()) {
            ("message", "user") if content.is_string() => {
                self.add_user(Blocks::Plain(JsonBuf::of([object! { "type": "text", "text": content.mended() }])));
            }
            ("message", "user" | "custom" | "hookMessage") | ("custom_message", _) => self.add_user(blocks()),
            ("message", "assistant") => {
                self.fail_unanswered_calls();
                if !message.broke_off() {
                    for id in content.iter().filter(|it| it.kind.is("toolCall")).filter_map(|call| call.id.str()) {
                        self.unanswered.open(&(*id).into(), id.to_string());
                    }
                    let is_own =
                        [message.provider, message.api, message.model] == [asked.provider, asked.api, asked.model];
                    self.turns.push(Turn::Reply { blocks: blocks(), is_own });
                }
            }
            ("message", "toolResult") => {
                let call_id: String = message.call_id.str().unwrap_or_default().into();
                self.unanswered.take(&call_id.as_str().into());
                self.add_result(ToolResult {
                    call_id,
                    tool: message.tool,
                    blocks: blocks(),
                    is_error: message.is_error,
                });
            }
            _ => line.text_for_model().into_iter().for_each(|text| self.add_user(Blocks::text(&text))),
        }
    }

    fn add_user(&mut self, blocks: Blocks<'a>) {
        self.fail_unanswered_calls();
        self.turns.push(Turn::User(blocks));
    }

    fn add_result(&mut self, result: ToolResult<'a>) {
        match self.turns.last_mut() {
            Some(Turn::Results(results)) => results.push(result),
            _ => self.turns.push(Turn::Results(vec![result])),
        }
    }

    fn fail_unanswered_calls(&mut self) {
        for call_id in mem::take(&mut self.unanswered).waiting().cloned() {
            let blocks = Blocks::text("No result provided");
            self.add_result(ToolResult { call_id, tool: Json::ABSENT, blocks, is_error: Json::trusted("true") });
        }
    }
}
