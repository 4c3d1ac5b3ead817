//! Rows and wrapped paragraphs that fit the terminal. All text passes through `terminal::safe` here, so callers may
//! give it a log's text as it is.

use std::io::{self, IsTerminal, Write};
use std::mem;

use anstream::{AutoStream, ColorChoice};
use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::terminal::safe;

/// Where a line is cut when the output is not a terminal.
const PIPE_COLUMNS: usize = 120;
/// The columns and rows of a terminal that does not give its size.
const USUAL_SIZE: (usize, usize) = (80, 24);
const MIN_COLUMNS: usize = 20;
const TAB: &str = "    ";
const ERASE_PREVIOUS_LINE: &str = "\x1b[A\r\x1b[K";

pub struct Screen {
    /// `NO_COLOR`, a pipe or a dumb terminal turns every escape sequence off.
    styled: bool,
    /// The terminal's width. Paragraphs are not wrapped for a pipe.
    columns: Option<usize>,
    rows: usize,
    /// A row that does not fit runs on, and is not cut.
    pub cuts_nothing: bool,
}

/// Text that is written as it arrives, wrapped between words, with no blank lines at either end.
pub struct Paragraph {
    margin: &'static str,
    style: Style,
    /// How much of the current row is used, after its margin. `None` until the row has begun.
    column: Option<usize>,
    /// The indentation of the current line, which its further rows repeat.
    indent: usize,
    /// White space that is written only once something follows it.
    gap: String,
    /// A word that may go on, so that it is not yet known whether it fits.
    word: String,
}

impl Screen {
    pub fn new() -> Self {
        let styled = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        let mut screen = Self { styled, columns: None, rows: 0, cuts_nothing: false };
        screen.measure();
        screen
    }

    /// Takes the terminal's size, which may have changed.
    pub fn measure(&mut self) {
        let size = terminal_size::terminal_size_of(io::stdout());
        self.columns = size.map(|(width, _)| usize::from(width.0).max(MIN_COLUMNS));
        self.rows = size.map_or(USUAL_SIZE.1, |(_, height)| height.0.into());
    }

    /// The terminal's columns and rows.
    pub fn size(&self) -> (usize, usize) {
        (self.columns.unwrap_or(USUAL_SIZE.0), self.rows)
    }

    /// Writes `parts` on one row. The part at `elastic` is cut first, so that those after it still show.
    pub fn row(&self, out: &mut impl Write, parts: &[(Style, &str)], elastic: usize) -> io::Result<()> {
        let columns = if self.cuts_nothing { usize::MAX } else { self.columns.unwrap_or(PIPE_COLUMNS) };
        // A line of a result can be megabytes long.
        let start = |text: &str| text.chars().take(columns.saturating_mul(4)).collect::<String>();
        let texts: Vec<_> =
            parts.iter().map(|(_, text)| safe(&start(text)).replace('\t', TAB).replace('\n', " ")).collect();
        let tail: usize = texts[elastic + 1..].iter().map(|text| text.width()).sum();
        let mut room = columns;
        for (index, (text, (style, _))) in texts.iter().zip(parts).enumerate() {
            let text = clip(text, if index == elastic { room.saturating_sub(tail) } else { room });
            room = room.saturating_sub(text.width());
            let style = self.style(*style);
            if !text.is_empty() {
                write!(out, "{style}{text}{style:#}")?;
            }
        }
        writeln!(out)
    }

    /// Writes all of `line` with its white space, after a dim `margin`, on as many rows as it takes.
    pub fn verbatim(&self, out: &mut impl Write, margin: &str, style: Style, line: &str) -> io::Result<()> {
        let (dim, style) = (self.style(Style::new().dimmed()), self.style(style));
        let mut write = |row: &str| {
            writeln!(
                out,
                "{dim}{}{dim:#}{style}{row}{style:#}",
                if row.is_empty() { margin.trim_end() } else { margin }
            )
        };
        let Some(room) = self.columns.map(|columns| columns - margin.width()) else { return write(&safe(line)) };
        let line = safe(line).replace('\t', TAB);
        let (mut start, mut used) = (0, 0);
        for (at, c) in line.char_indices() {
            let width = c.width().unwrap_or(0);
            if used + width > room {
                write(&line[start..at])?;
                (start, used) = (at, 0);
            }
            used += width;
        }
        write(&line[start..])
    }

    pub fn can_erase(&self) -> bool {
        self.styled && io::stdout().is_terminal()
    }

    /// Removes the last row, where the terminal can.
    pub fn erase_row(&self, out: &mut impl Write) -> io::Result<()> {
        if self.can_erase() { out.write_all(ERASE_PREVIOUS_LINE.as_bytes()) } else { Ok(()) }
    }

    pub fn paragraph(&self, margin: &'static str, style: Style) -> Paragraph {
        let (gap, word) = Default::default();
        Paragraph { margin, style: self.style(style), column: None, indent: 0, gap, word }
    }

    /// Adds `text` to `paragraph`. With `hold`, a last word that may go on is kept for the next call.
    pub fn write(&self, out: &mut impl Write, paragraph: &mut Paragraph, text: &str, hold: bool) -> io::Result<()> {
        let room = self.columns.map(|columns| columns - paragraph.margin.width());
        // Styles end with each call, so that an interrupt leaves the terminal as it was.
        let mut written = String::new();
        for c in safe(text).chars() {
            if matches!(c, ' ' | '\t' | '\n') {
                paragraph.place_word(&mut written, room);
                if c == '\t' && room.is_some() { paragraph.gap += TAB } else { paragraph.gap.push(c) }
            } else {
                // Scripts of wide characters break anywhere.
                if c.width() == Some(2) {
                    paragraph.place_word(&mut written, room);
                }
                paragraph.word.push(c);
            }
        }
        if !hold || room.is_none() {
            paragraph.place_word(&mut written, room);
        }
        // Each row has its own, because a pager does not carry a style from one to the next.
        let style = paragraph.style;
        for row in written.split_inclusive('\n') {
            let (row, end) = row.strip_suffix('\n').map_or((row, ""), |row| (row, "\n"));
            write!(out, "{style}{row}{style:#}{end}")?;
        }
        Ok(())
    }

    fn style(&self, style: Style) -> Style {
        if self.styled { style } else { Style::new() }
    }
}

impl Paragraph {
    /// Writes the gap and the word after it, on rows of `room` columns.
    fn place_word(&mut self, out: &mut String, room: Option<usize>) {
        if self.word.is_empty() {
            return;
        }
        let (gap, word, room) = (mem::take(&mut self.gap), mem::take(&mut self.word), room.unwrap_or(usize::MAX));
        let spaces = gap.rsplit('\n').next().unwrap_or_default();
        let breaks = if self.column.is_some() { gap.matches('\n').count() } else { 0 };
        if breaks > 0 {
            out.push('\n');
            (1..breaks).for_each(|_| out.extend([self.margin.trim_end(), "\n"]));
            self.column = None;
        }
        let mut column = match self.column {
            None => {
                self.indent = spaces.len().min(room / 2);
                out.extend([self.margin, &spaces[..self.indent]]);
                self.indent
            }
            Some(column) if column + spaces.len() + word.width() > room => self.next_row(out),
            Some(column) => {
                *out += spaces;
                column + spaces.len()
            }
        };
        for c in word.chars() {
            let width = c.width().unwrap_or(0);
            if column + width > room {
                column = self.next_row(out);
            }
            out.push(c);
            column += width;
        }
        self.column = Some(column);
    }

    fn next_row(&self, out: &mut String) -> usize {
        out.extend(["\n", self.margin, &" ".repeat(self.indent)]);
        self.indent
    }
}

/// `text` in at most `columns`, ending in an ellipsis if it was cut.
fn clip(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.into();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < columns
    };
    text.chars().take_while(fits).chain((columns > 0).then_some('…')).collect()
}
