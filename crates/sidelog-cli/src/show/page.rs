//! The layout of `show` for a terminal or a pipe: how each kind of block looks. It remembers what it wrote last
//! (`Last`), so that streamed text can continue and a pending call's row can be replaced by its outcome.

use std::io::{self, Write};
use std::mem;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use unicode_width::UnicodeWidthStr;

use super::block::{Block, Change, Permission, Tool};
use super::feed::{Feed, Update};
use super::gist::{self, Excerpt, Folded, Room};
use super::prose::Prose;
use super::screen::Screen;
use super::status::{Status, SubAgent};
use crate::markdown::diff_style;
use crate::sessions::State;
use crate::terminal::safe;

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default();
const BAD: Style = AnsiColor::Red.on_default();
const PENDING: Style = AnsiColor::Yellow.on_default();

type Speaker = (Style, &'static str);
const USER: Speaker = (AnsiColor::Cyan.on_default().bold(), "User");
const ASSISTANT: Speaker = (AnsiColor::Magenta.on_default().bold(), "Assistant");

/// How a paragraph is set.
struct Look {
    speaker: Speaker,
    margin: &'static str,
    style: Style,
    /// What a person typed, or a host reported, is shown as it is.
    is_markdown: bool,
}

const QUESTION: Look = Look { speaker: USER, margin: "  ", style: PLAIN, is_markdown: false };
const REPLY: Look = Look { speaker: ASSISTANT, is_markdown: true, ..QUESTION };
const REASONING: Look = Look { margin: "  ┊ ", style: DIM, ..REPLY };
const NOTICE: Look = Look { margin: "  ! ", style: PENDING, is_markdown: false, ..REPLY };

/// The `text` of the block `id`, to be written from the byte `from`. If it is `open`, more may follow.
struct Piece<'a> {
    id: u64,
    look: Look,
    text: &'a str,
    from: usize,
    open: bool,
}

const ROOM: Room = Room { output: 4, failure: 8, diff: 12 };
const OUTPUT_MARGIN: &str = "    │ ";

/// Writes blocks as they arrive. Its methods' `id` is a block's `start_offset`.
pub struct Page {
    screen: Screen,
    /// Nothing is folded, cut or left out.
    full: bool,
    speaker: Option<Speaker>,
    last: Last,
    status: Option<Status>,
    /// The session's state and detail, as last written.
    written_state: Option<(State, String)>,
    /// What `last` was before the state was written. It is restored when the state is erased.
    before_state: Option<Last>,
    /// How many rows the state takes. That is more than one only with `full`, where a long detail wraps.
    state_rows: usize,
}

/// What was written last. Blocks go by their start offsets.
enum Last {
    Nothing,
    Heading,
    /// Text that is not ended, so that its block can go on.
    Text(u64, Prose),
    /// The one row of the context so far.
    Context(Folded),
    Rows,
    /// The one row of a block that waits for its outcome.
    Waiting(u64),
    /// The session's state, after a blank row.
    State,
}

impl Page {
    pub fn new(status: Option<Status>, full: bool) -> Self {
        let mut screen = Screen::new();
        screen.cuts_nothing = full;
        Self {
            screen,
            full,
            speaker: None,
            last: Last::Nothing,
            status,
            written_state: None,
            before_state: None,
            state_rows: 1,
        }
    }

    pub fn write(&mut self, out: &mut impl Write, updates: &[Update<'_>]) -> Result<()> {
        self.screen.measure();
        if !updates.is_empty() {
            self.erase_state(out)?;
        }
        if let (Last::Text(_, prose), []) = (&mut self.last, updates) {
            // The stream has paused, so its last word is as good as whole.
            prose.write(&self.screen, out, "", false)?;
        }
        let mut context = Vec::new();
        for update in updates {
            if !matches!(update, Update::Block(block, _) if block.source() == "context" && !block.compaction) {
                self.fold(out, &mem::take(&mut context))?;
            }
            match *update {
                Update::Block(block, change) => {
                    if block.compaction {
                        self.divide(out, "Conversation compacted")?;
                    }
                    if block.source() == "context" && !self.full {
                        context.extend((!block.is_blank()).then_some(block));
                    } else {
                        self.block(out, block, change)?;
                    }
                }
                Update::Rewound { entries, .. } => self.rewound(out, entries)?,
            }
        }
        Ok(self.fold(out, &context)?)
    }

    /// Writes an earlier part of the log. The blocks of the next may have the same offsets.
    pub fn write_part(&mut self, out: &mut impl Write, blocks: &[Block]) -> Result<()> {
        self.write(out, &blocks.iter().map(|block| Update::Block(block, Change::New)).collect::<Vec<_>>())?;
        self.end_text(out)?;
        if let Last::Waiting(_) | Last::Context(_) = self.last {
            self.last = Last::Rows;
        }
        Ok(())
    }

    pub fn finish(&mut self, out: &mut impl Write) -> io::Result<()> {
        if matches!(self.last, Last::Nothing) { writeln!(out, "No messages.") } else { self.end_text(out) }?;
        self.write_state(out)
    }

    fn block(&mut self, out: &mut impl Write, block: &Block, change: Change) -> Result<()> {
        if let Some(tool) = block.tool() {
            self.tool(out, block.start_offset, &tool)?;
            return Ok(self.pictures(out, block)?);
        } else if let Some(permission) = block.permission() {
            return Ok(self.permission(out, block.start_offset, &permission)?);
        }
        if change == Change::Replaced {
            self.begin_row(out, block.start_offset)?;
            self.screen.row(out, &[(PENDING, "  ↺ The text above was withdrawn.")], 0)?;
        }
        let (text, from) = (block.text(), if let Change::Grew(from) = change { from } else { 0 });
        let piece =
            |look, text, from| Piece { id: block.start_offset, look, text, from, open: block.complete == Some(false) };
        Ok(match block.source() {
            "user" if !block.images.is_empty() => {
                let text = format!("{text}\n{}", block.pictures().unwrap_or_default());
                self.text(out, piece(QUESTION, text.trim_start(), 0))
            }
            "user" if text.trim().is_empty() => self.text(out, piece(Look { style: DIM, ..QUESTION }, "(no text)", 0)),
            "user" => self.text(out, piece(QUESTION, text, from)),
            "context" => self.unfolded(out, "Context", block),
            "instructions" => self.unfolded(out, "Instructions", block),
            "notice" => self.text(out, piece(NOTICE, &block.notice(), 0)),
            "reasoning" => self.text(out, piece(REASONING, text, from)),
            _ => self.text(out, piece(REPLY, text, from)),
        }?)
    }

    fn text(&mut self, out: &mut impl Write, Piece { id, look, text, from, open }: Piece<'_>) -> io::Result<()> {
        // A CR waits for its LF, with which it is a line end.
        let without_cr = |text: &str| text.strip_suffix('\r').unwrap_or(text).len();
        let more = &text[without_cr(&text[..from])..without_cr(text)];
        if !matches!(self.last, Last::Text(last, _) if last == id) && !more.trim().is_empty() {
            // Two messages in a row from the user are two turns, and must not read as one.
            self.speaker.take_if(|speaker| *speaker == USER);
            self.introduce(out, look.speaker)?;
            self.leave_space(out)?;
            let prose = if look.is_markdown {
                Prose::markdown(&self.screen, look.margin, look.style)
            } else {
                Prose::Plain(self.screen.paragraph(look.margin, look.style))
            };
            self.last = Last::Text(id, prose);
        }
        match &mut self.last {
            Last::Text(last, prose) if *last == id => prose.write(&self.screen, out, more, open),
            _ => Ok(()),
        }
    }

    /// One row for `pieces` of context. On a terminal it also takes in the row of those just before them.
    fn fold(&mut self, out: &mut impl Write, pieces: &[&Block]) -> io::Result<()> {
        let Some(first) = pieces.first() else { return Ok(()) };
        let mut folded = Folded::default();
        if let (Last::Context(earlier), true) = (&mut self.last, self.screen.can_erase()) {
            folded = mem::take(earlier);
            self.screen.erase_row(out)?;
        }
        pieces.iter().for_each(|piece| folded.add(piece.text()));
        self.begin_row(out, first.start_offset)?;
        let size = format!(" ({})", folded.how_much());
        self.screen.row(out, &[(DIM, "  ▸ Context: "), (DIM, &folded.what()), (DIM, &size)], 1)?;
        self.last = Last::Context(folded);
        Ok(())
    }

    /// Writes context or instructions whole, for `--full`.
    fn unfolded(&mut self, out: &mut impl Write, title: &str, block: &Block) -> io::Result<()> {
        if block.is_blank() && block.images.is_empty() {
            return Ok(());
        }
        self.begin_row(out, block.start_offset)?;
        self.screen.row(out, &[(DIM, "  ▾ "), (DIM, title)], 1)?;
        block.text().lines().try_for_each(|line| self.screen.verbatim(out, OUTPUT_MARGIN, DIM, line))?;
        self.pictures(out, block)
    }

    fn pictures(&self, out: &mut impl Write, block: &Block) -> io::Result<()> {
        block.pictures().map_or(Ok(()), |pictures| self.screen.verbatim(out, OUTPUT_MARGIN, DIM, &pictures))
    }

    fn tool(&mut self, out: &mut impl Write, id: u64, tool: &Tool<'_>) -> Result<()> {
        let state = self.status.as_ref().map_or(State::Working, |status| status.state);
        let sub_agent = self.status.as_ref().and_then(|status| status.sub_agent_of(&tool.call_id));
        let goes_on = sub_agent.is_some_and(|it| !matches!(it.state, State::Idle | State::Ended));
        let (style, mark, state) = match (&tool.result, state) {
            (None, State::Working) => (PENDING, "  … ", " · running"),
            (None, State::Waiting) => (PENDING, "  ? ", " · waiting for you"),
            (None, State::Unknown) => (PENDING, "  … ", " · no result yet"),
            (None, State::Idle | State::Ended) => (DIM, "  - ", " · no result"),
            (Some(result), State::Ended) if result.running => (DIM, "  - ", " · not seen to end"),
            (Some(result), _) if result.running || goes_on => (PENDING, "  … ", " · running in the background"),
            (Some(result), _) if result.ok => (GOOD, "  ✓ ", ""),
            (Some(_), _) => (BAD, "  ✗ ", " · failed"),
        };
        let detail = tool.headline.as_ref().map(|headline| format!("  {headline}")).unwrap_or_default();
        self.introduce(out, ASSISTANT)?;
        self.begin_row(out, id)?;
        self.screen.row(out, &[(style, mark), (BOLD, &tool.name), (PLAIN, &detail), (style, state)], 2)?;
        let sub_agent = self.status.as_ref().and_then(|status| status.sub_agent_of(&tool.call_id));
        sub_agent.map_or(Ok(()), |sub_agent| self.sub_agent(out, sub_agent))?;
        if self.full {
            // Its row may have run on to several, so it is never erased.
            let excerpts = [gist::whole_input(tool)].into_iter().chain(tool.result.iter().flat_map(gist::whole_result));
            let excerpts: Vec<_> = excerpts.filter(|it| !it.lines.is_empty()).collect();
            return Ok(excerpts.iter().try_for_each(|excerpt| self.excerpt(out, excerpt, true))?);
        }
        let Some(result) = tool.result.as_ref().filter(|result| !result.running && !goes_on) else {
            self.last = if sub_agent.is_some() { Last::Rows } else { Last::Waiting(id) };
            return Ok(());
        };
        // The reason for a failure is often at the end of a long line.
        Ok(self.excerpt(out, &gist::of_result(result, &ROOM), !result.ok)?)
    }

    /// Unless it `wraps`, each line is cut to one row.
    fn excerpt(&self, out: &mut impl Write, excerpt: &Excerpt, wraps: bool) -> io::Result<()> {
        let Excerpt { label, lines, earlier, more, is_diff } = excerpt;
        if let Some(label) = label {
            self.screen.row(out, &[(DIM, "    ┌ "), (DIM, label)], 1)?;
        }
        if *earlier > 0 {
            self.screen.row(out, &[(DIM, &format!("    ┌ {earlier} earlier lines"))], 0)?;
        }
        for line in lines {
            let style = if *is_diff { diff_style(line) } else { DIM };
            if wraps {
                self.screen.verbatim(out, OUTPUT_MARGIN, style, line)?;
            } else {
                self.screen.row(out, &[(DIM, OUTPUT_MARGIN), (style, line)], 1)?;
            }
        }
        if *more > 0 {
            self.screen.row(out, &[(DIM, &format!("    └ {more} more lines"))], 0)?;
        }
        Ok(())
    }

    fn sub_agent(&self, out: &mut impl Write, SubAgent { id, task, state, progress, .. }: &SubAgent) -> io::Result<()> {
        let state = if *state == State::Idle { (DIM, "○ finished") } else { state.label() };
        self.screen.row(out, &[(DIM, "    ↳ Sub-agent "), (PLAIN, id), (PLAIN, "  "), state], 1)?;
        for (name, text) in [("      Task: ", task), ("      Latest: ", progress)] {
            text.iter().try_for_each(|text| self.screen.row(out, &[(DIM, name), (DIM, text)], 1))?;
        }
        Ok(())
    }

    /// Takes in a new `status`, and writes again those calls of `feed` that it makes look different.
    pub fn write_status(&mut self, out: &mut impl Write, status: Option<Status>, feed: &Feed) -> Result<()> {
        let earlier = mem::replace(&mut self.status, status);
        if let Some((was, is)) = earlier.as_ref().zip(self.status.as_ref()) {
            let mut calls = if was.state == is.state { Vec::new() } else { feed.unfinished() };
            let changed = is.sub_agents.iter().filter(|it| !was.sub_agents.contains(it));
            calls.extend(changed.filter_map(|it| feed.call(it.call_id.as_ref()?)));
            calls.sort_by_key(|call| call.start_offset);
            calls.dedup_by_key(|call| call.start_offset);
            self.write(out, &calls.into_iter().map(|call| Update::Block(call, Change::Replaced)).collect::<Vec<_>>())?;
        }
        Ok(self.write_state(out)?)
    }

    /// Takes in the status by which the next calls are written. Sub-agents wait for [`write_status`](Self::write_status).
    pub fn set_status(&mut self, status: Option<Status>) {
        let sub_agents = self.status.take().filter(|was| status.as_ref().is_some_and(|is| is.id == was.id));
        self.status =
            status.map(|is| Status { sub_agents: sub_agents.map_or(is.sub_agents, |was| was.sub_agents), ..is });
    }

    /// Writes the session's state, unless that is the last that was written of it.
    fn write_state(&mut self, out: &mut impl Write) -> io::Result<()> {
        let Some(Status { state, detail, id: Some(_), .. }) = &self.status else { return Ok(()) };
        let now = (*state, detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default());
        if self.written_state.as_ref() != Some(&now) {
            self.erase_state(out)?;
            // Rendered text goes on where it was once the state is erased, even in the midst of a code block.
            if !matches!(self.last, Last::Text(_, Prose::Rendered { .. })) {
                self.end_text(out)?;
            }
            writeln!(out)?;
            self.screen.row(out, &[now.0.label(), (DIM, &now.1)], 1)?;
            let width = now.0.label().1.width() + safe(&now.1).width();
            self.state_rows = if self.full { width.div_ceil(self.screen.size().0) } else { 1 };
            (self.written_state, self.before_state) = (Some(now), Some(mem::replace(&mut self.last, Last::State)));
        }
        Ok(())
    }

    /// On a terminal the state stays at the bottom, so it makes room for whatever comes next.
    fn erase_state(&mut self, out: &mut impl Write) -> io::Result<()> {
        if matches!(self.last, Last::State) && self.screen.can_erase() {
            (0..1 + self.state_rows).try_for_each(|_| self.screen.erase_row(out))?;
            (self.written_state, self.last) = (None, self.before_state.take().unwrap_or(Last::Rows));
        }
        // In a pipe it stays, and is written again below unless the agent has only gone on working.
        self.written_state.take_if(|(state, _)| *state != State::Working);
        Ok(())
    }

    /// Writes `text` as a divider, such as "── Conversation compacted ──".
    pub fn divide(&mut self, out: &mut impl Write, text: &str) -> io::Result<()> {
        self.erase_state(out)?;
        self.leave_space(out)?;
        (self.speaker, self.last) = (None, Last::Rows);
        self.screen.row(out, &[(PENDING, "── "), (PENDING, text), (PENDING, " ──")], 1)
    }

    fn permission(&mut self, out: &mut impl Write, id: u64, permission: &Permission) -> io::Result<()> {
        let style = permission.resolved.as_ref().map_or(PENDING, |resolved| if resolved.allowed { GOOD } else { BAD });
        let (state, (tool, reason)) = (format!("  {}", permission.state()), permission.subject());
        self.introduce(out, ASSISTANT)?;
        self.begin_row(out, id)?;
        if permission.resolved.is_none() && !self.full {
            self.last = Last::Waiting(id);
        }
        self.screen.row(out, &[(style, &state), (PLAIN, &tool), (DIM, &reason)], 2)
    }

    fn rewound(&mut self, out: &mut impl Write, entries: usize) -> io::Result<()> {
        let taken = match entries {
            0 => return Ok(()),
            1 => "entry".into(),
            _ => format!("{entries} entries"),
        };
        self.divide(out, &format!("The log took back its last {taken}"))
    }

    /// Writes the heading of `speaker`, unless the last heading was already theirs.
    fn introduce(&mut self, out: &mut impl Write, speaker: Speaker) -> io::Result<()> {
        if self.speaker.replace(speaker) != Some(speaker) {
            self.leave_space(out)?;
            self.screen.row(out, &[speaker], 0)?;
            self.last = Last::Heading;
        }
        Ok(())
    }

    /// Prepares a row for the block `id`: leaves a blank line after a paragraph or the state, or erases that block's
    /// own pending row.
    fn begin_row(&mut self, out: &mut impl Write, id: u64) -> io::Result<()> {
        match self.last {
            Last::Text(..) | Last::State => self.leave_space(out)?,
            Last::Waiting(waiting) if waiting == id => self.screen.erase_row(out)?,
            _ => {}
        }
        self.last = Last::Rows;
        Ok(())
    }

    fn leave_space(&mut self, out: &mut impl Write) -> io::Result<()> {
        self.end_text(out)?;
        if matches!(self.last, Last::Nothing | Last::Heading) { Ok(()) } else { writeln!(out) }
    }

    /// Ends the row that a paragraph has left open.
    pub fn end_text(&mut self, out: &mut impl Write) -> io::Result<()> {
        let Last::Text(_, prose) = &mut self.last else { return Ok(()) };
        prose.end(&self.screen, out)?;
        self.last = Last::Rows;
        Ok(())
    }
}
