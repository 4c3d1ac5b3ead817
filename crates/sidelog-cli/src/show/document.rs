//! `show --markdown`: a conversation as a CommonMark document to share.
//!
//! It leaves out injected context and instructions, which hold a user's private notes and a maker's prompt, unless it is
//! `full`. Every piece of the log goes through [`commonmark`], so none can reach past its own place.

use std::io::{self, Write};

use super::block::{Block, Permission, Tool};
use super::commonmark::{self, code_span, fenced, literal};
use super::gist::{self, Excerpt, Room};
use crate::terminal::{count, safe_line};

/// More lines than on a terminal, since a document scrolls. A diff is never cut.
const ROOM: Room = Room { output: 12, failure: 24, diff: usize::MAX };

const USER: &str = "User";
const ASSISTANT: &str = "Assistant";

#[derive(Default)]
pub struct Document {
    full: bool,
    has_begun: bool,
    speaker: Option<&'static str>,
    /// The last thing written is a reply, whose list another reply's indented lines would continue.
    ends_in_reply: bool,
}

impl Document {
    pub fn new(full: bool) -> Self {
        Self { full, ..Self::default() }
    }

    pub fn write(&mut self, out: &mut impl Write, block: &Block) -> io::Result<()> {
        if block.compaction {
            self.speaker = None;
            self.add(out, "---\n\n*The conversation was compacted here.*")?;
        }
        if let Some(tool) = block.tool() {
            self.tool(out, &tool)?;
        } else if let Some(permission) = block.permission() {
            self.permission(out, &permission)?;
        } else {
            self.text(out, block)?;
        }
        block.pictures().map_or(Ok(()), |pictures| self.add(out, &literal(&pictures)))
    }

    pub fn finish(&mut self, out: &mut impl Write) -> io::Result<()> {
        if self.has_begun { Ok(()) } else { self.add(out, "*No messages.*") }
    }

    fn text(&mut self, out: &mut impl Write, block: &Block) -> io::Result<()> {
        let text = block.text();
        let (speaker, markdown) = match block.source() {
            "user" => {
                // Two messages in a row from the user are two turns, and must not read as one.
                self.speaker = None;
                self.introduce(out, USER)?;
                return match (block.is_blank(), block.images.is_empty()) {
                    (true, true) => self.add(out, "*(no text)*"),
                    (true, false) => Ok(()),
                    (false, _) => self.add(out, &commonmark::as_typed(text)),
                };
            }
            _ if block.is_blank() => return Ok(()),
            "context" | "instructions" if !self.full => return Ok(()),
            "context" => (None, format!("*Context:*\n\n{}", fenced("", text))),
            "instructions" => (None, format!("*Instructions:*\n\n{}", fenced("", text))),
            "notice" => (Some(ASSISTANT), format!("**Notice:** {}", literal(&safe_line(&block.notice())))),
            "reasoning" => (Some(ASSISTANT), format!("> *Reasoning*\n>\n{}", commonmark::contained(text, "> "))),
            _ => {
                self.speaker.take_if(|_| self.ends_in_reply);
                self.introduce(out, ASSISTANT)?;
                self.add(out, &commonmark::contained(text, ""))?;
                self.ends_in_reply = true;
                return Ok(());
            }
        };
        speaker.map_or(Ok(()), |speaker| self.introduce(out, speaker))?;
        self.add(out, &markdown)
    }

    fn tool(&mut self, out: &mut impl Write, tool: &Tool<'_>) -> io::Result<()> {
        let (mark, state) = match &tool.result {
            None => ("…", " · no result"),
            Some(result) if result.running => ("…", " · not seen to end"),
            Some(result) if result.ok => ("✓", ""),
            Some(_) => ("✗", " · failed"),
        };
        let headline = tool.headline.as_ref().map(|it| format!(" {}", code_span(it))).unwrap_or_default();
        self.introduce(out, ASSISTANT)?;
        self.add(out, &format!("{mark} **{}**{headline}{state}", literal(&safe_line(&tool.name))))?;
        let excerpts = if self.full {
            [gist::whole_input(tool)].into_iter().chain(tool.result.iter().flat_map(gist::whole_result)).collect()
        } else {
            Vec::from_iter(tool.result.as_ref().map(|result| gist::of_result(result, &ROOM)))
        };
        excerpts.iter().filter(|it| !it.lines.is_empty()).try_for_each(|excerpt| self.excerpt(out, excerpt))
    }

    fn excerpt(&mut self, out: &mut impl Write, excerpt: &Excerpt) -> io::Result<()> {
        if let Some(label) = excerpt.label {
            self.add(out, &format!("*{label}:*"))?;
        }
        if excerpt.earlier > 0 {
            self.add(out, &format!("*{} left out*", count(excerpt.earlier as u64, "earlier line")))?;
        }
        self.add(out, &fenced(if excerpt.is_diff { "diff" } else { "" }, &excerpt.lines.join("\n")))?;
        if excerpt.more > 0 {
            self.add(out, &format!("*{} left out*", count(excerpt.more as u64, "more line")))?;
        }
        Ok(())
    }

    fn permission(&mut self, out: &mut impl Write, permission: &Permission) -> io::Result<()> {
        let (tool, reason) = permission.subject();
        self.introduce(out, ASSISTANT)?;
        self.add(out, &literal(&safe_line(&format!("{}{tool}{reason}", permission.state()))))
    }

    /// Writes the heading of `speaker`, unless the last heading was already theirs.
    fn introduce(&mut self, out: &mut impl Write, speaker: &'static str) -> io::Result<()> {
        if self.speaker.replace(speaker) == Some(speaker) { Ok(()) } else { self.add(out, &format!("## {speaker}")) }
    }

    /// Adds whole blocks of Markdown, after a blank line.
    fn add(&mut self, out: &mut impl Write, markdown: &str) -> io::Result<()> {
        let gap = if self.has_begun { "\n" } else { "" };
        (self.has_begun, self.ends_in_reply) = (true, false);
        writeln!(out, "{gap}{markdown}")
    }
}
