//! How each kind of block looks.

use std::io::{self, Write};
use std::mem;

use anstyle::{AnsiColor, Style};
use anyhow::Result;

use super::block::{Block, Change, Permission, Tool};
use super::feed::{Feed, Update};
use super::gist::{self, Gist};
use super::screen::{Paragraph, Screen};
use super::status::{Status, SubAgent};
use crate::sessions::State;
use crate::terminal::count;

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
}

const QUESTION: Look = Look { speaker: USER, margin: "  ", style: PLAIN };
const REPLY: Look = Look { speaker: ASSISTANT, ..QUESTION };
const REASONING: Look = Look { margin: "  ┊ ", style: DIM, ..REPLY };
const NOTICE: Look = Look { margin: "  ! ", style: PENDING, ..REPLY };

/// The `text` of the block `id`, to be written from the byte `from`. If it is `open`, more may follow.
struct Piece<'a> {
    id: u64,
    look: Look,
    text: &'a str,
    from: usize,
    open: bool,
}

/// A notice that is only one of these words is the reason why its turn ended.
const ENDINGS: [&str; 5] = ["aborted", "blocked", "forked", "interrupted", "max-tokens"];

/// An agent may inject a dozen pieces of context in a row. This many of them are shown.
const CONTEXT_ROWS: usize = 2;

pub struct Page {
    screen: Screen,
    speaker: Option<Speaker>,
    last: Last,
    status: Option<Status>,
    /// The state and the detail that were last written, and what stands above them.
    written_state: Option<(State, String)>,
    before_state: Option<Last>,
}

/// What was written last. Blocks go by their start offsets.
enum Last {
    Nothing,
    Heading,
    /// A paragraph whose last row is not ended, so that its block can go on.
    Text(u64, Paragraph),
    Rows,
    /// The one row of a block that waits for its outcome.
    Waiting(u64),
    /// The session's state, after a blank row.
    State,
}

impl Page {
    pub fn new(status: Option<Status>) -> Self {
        Self {
            screen: Screen::new(),
            speaker: None,
            last: Last::Nothing,
            status,
            written_state: None,
            before_state: None,
        }
    }

    pub fn write(&mut self, out: &mut impl Write, updates: &[Update<'_>]) -> Result<()> {
        self.screen.measure();
        if !updates.is_empty() {
            self.erase_state(out)?;
        }
        if let (Last::Text(_, paragraph), []) = (&mut self.last, updates) {
            // The stream has paused, so its last word is as good as whole.
            self.screen.write(out, paragraph, "", false)?;
        }
        let is_context = |update: &Update<'_>| matches!(update, Update::Block(block, _) if block.source() == "context");
        for run in updates.chunk_by(|update, next| is_context(update) && is_context(next)) {
            let (shown, more) = run.split_at(if run.len() > CONTEXT_ROWS + 1 { CONTEXT_ROWS } else { run.len() });
            for update in shown {
                match *update {
                    Update::Block(block, change) => self.block(out, block, change)?,
                    Update::Rewound { entries, .. } => self.rewound(out, entries)?,
                }
            }
            if let [Update::Block(first, _), ..] = more {
                self.begin_row(out, first.start_offset)?;
                self.screen.row(out, &[(DIM, &format!("  ▸ {} more pieces of context", more.len()))], 0)?;
            }
        }
        Ok(())
    }

    /// Writes an earlier part of the log. The blocks of the next may have the same offsets.
    pub fn write_part(&mut self, out: &mut impl Write, blocks: &[Block]) -> Result<()> {
        self.write(out, &blocks.iter().map(|block| Update::Block(block, Change::New)).collect::<Vec<_>>())?;
        self.end_text(out)?;
        if let Last::Waiting(_) = self.last {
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
            return self.tool(out, block.start_offset, &tool);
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
                let text = format!("{text}\n[{}]", count(block.images.len() as u64, "image"));
                self.text(out, piece(QUESTION, text.trim_start(), 0))
            }
            "user" if text.trim().is_empty() => self.text(out, piece(Look { style: DIM, ..QUESTION }, "(no text)", 0)),
            "user" => self.text(out, piece(QUESTION, text, from)),
            "context" => self.context(out, block),
            "notice" if ENDINGS.contains(&text) => self.text(out, piece(NOTICE, &format!("Turn ended: {text}"), 0)),
            "notice" => self.text(out, piece(NOTICE, text, from)),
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
            self.last = Last::Text(id, self.screen.paragraph(look.margin, look.style));
        }
        match &mut self.last {
            Last::Text(last, paragraph) if *last == id => self.screen.write(out, paragraph, more, open),
            _ => Ok(()),
        }
    }

    fn context(&mut self, out: &mut impl Write, block: &Block) -> io::Result<()> {
        let text = block.text().trim();
        if text.is_empty() {
            return Ok(());
        }
        let start = text.split_whitespace().take(100).collect::<Vec<_>>().join(" ");
        let lines = text.lines().count() as u64;
        let size = if lines > 1 { format!(" ({})", count(lines, "line")) } else { String::new() };
        self.begin_row(out, block.start_offset)?;
        self.screen.row(out, &[(DIM, "  ▸ Context: "), (DIM, &start), (DIM, &size)], 1)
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
        let Some(result) = tool.result.as_ref().filter(|result| !result.running && !goes_on) else {
            self.last = if sub_agent.is_some() { Last::Rows } else { Last::Waiting(id) };
            return Ok(());
        };
        let Gist { lines, more, is_diff } = gist::of_result(result);
        for line in &lines {
            let style = match line.chars().next() {
                Some('+') if is_diff => GOOD,
                Some('-') if is_diff => BAD,
                _ => DIM,
            };
            self.screen.row(out, &[(DIM, "    │ "), (style, line)], 1)?;
        }
        if more > 0 {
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
            self.end_text(out)?;
            writeln!(out)?;
            self.screen.row(out, &[now.0.label(), (DIM, &now.1)], 1)?;
            (self.written_state, self.before_state) = (Some(now), Some(mem::replace(&mut self.last, Last::State)));
        }
        Ok(())
    }

    /// On a terminal the state stays at the bottom, so it makes room for whatever comes next.
    fn erase_state(&mut self, out: &mut impl Write) -> io::Result<()> {
        if matches!(self.last, Last::State) && self.screen.can_erase() {
            (0..2).try_for_each(|_| self.screen.erase_row(out))?;
            (self.written_state, self.last) = (None, self.before_state.take().unwrap_or(Last::Rows));
        }
        // In a pipe it stays, and is written again below unless the agent has only gone on working.
        self.written_state.take_if(|(state, _)| *state != State::Working);
        Ok(())
    }

    pub fn divide(&mut self, out: &mut impl Write, text: &str) -> io::Result<()> {
        self.erase_state(out)?;
        self.leave_space(out)?;
        (self.speaker, self.last) = (None, Last::Rows);
        self.screen.row(out, &[(PENDING, "── "), (PENDING, text), (PENDING, " ──")], 1)
    }

    fn permission(&mut self, out: &mut impl Write, id: u64, permission: &Permission) -> io::Result<()> {
        let (style, state) = match &permission.resolved {
            None => (PENDING, "  ? Waiting for approval"),
            Some(resolved) if resolved.allowed => (GOOD, "  ✓ Approved"),
            Some(resolved) if resolved.option_id == "rejected" => (BAD, "  ✗ Rejected"),
            Some(_) => (BAD, "  ✗ Approval cancelled"),
        };
        let part = |lead, text: &Option<String>| text.as_ref().map(|text| format!("{lead}{text}")).unwrap_or_default();
        let (tool, reason) = (part(": ", &permission.tool_name), part(" · ", &permission.reason));
        self.introduce(out, ASSISTANT)?;
        self.begin_row(out, id)?;
        if permission.resolved.is_none() {
            self.last = Last::Waiting(id);
        }
        self.screen.row(out, &[(style, state), (PLAIN, &tool), (DIM, &reason)], 2)
    }

    fn rewound(&mut self, out: &mut impl Write, entries: usize) -> io::Result<()> {
        let taken = match entries {
            0 => return Ok(()),
            1 => "entry".into(),
            _ => format!("{entries} entries"),
        };
        self.divide(out, &format!("The log took back its last {taken}"))
    }

    fn introduce(&mut self, out: &mut impl Write, speaker: Speaker) -> io::Result<()> {
        if self.speaker.replace(speaker) != Some(speaker) {
            self.leave_space(out)?;
            self.screen.row(out, &[speaker], 0)?;
            self.last = Last::Heading;
        }
        Ok(())
    }

    /// Rows stand together, apart from paragraphs. A block's outcome takes the place of its waiting.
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
        let Last::Text(_, paragraph) = &mut self.last else { return Ok(()) };
        self.screen.write(out, paragraph, "", false)?;
        self.last = Last::Rows;
        writeln!(out)
    }
}
