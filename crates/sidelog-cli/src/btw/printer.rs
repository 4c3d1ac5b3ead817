//! An answer on standard output, as it streams. Nothing that a terminal would act on gets through.

use std::io::{self, IsTerminal, Write};

use anstream::adapter::strip_str;
use anstyle::Style;
use unicode_width::UnicodeWidthChar;

use crate::markdown::Markdown;
use crate::show::screen::{Paragraph, Screen};
use crate::terminal;

/// The columns and rows of a terminal that does not give its size.
const USUAL_SIZE: (usize, usize) = (80, 24);

/// Prints one answer.
pub struct Printer<'a> {
    out: &'a mut dyn Write,
    mode: Mode,
    has_begun: bool,
}

enum Mode {
    /// For a pipe: the text as it is.
    Plain { is_in_line: bool },
    /// For a terminal with `NO_COLOR`, or a dumb one: the text as it is, wrapped.
    Wrapped(Screen, Paragraph),
    /// `open` has the lines on the screen that more text may still change.
    Rendered { markdown: Markdown, open: Vec<String> },
}

impl<'a> Printer<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        let screen = Screen::new();
        let mode = if screen.can_erase() {
            Mode::Rendered { markdown: Markdown::default(), open: Vec::new() }
        } else if io::stdout().is_terminal() {
            let paragraph = screen.paragraph("", Style::new());
            Mode::Wrapped(screen, paragraph)
        } else {
            Mode::Plain { is_in_line: false }
        };
        Self { out, mode, has_begun: false }
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// Adds `text`, which may be cut anywhere.
    pub fn write(&mut self, text: &str) -> io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        self.has_begun = true;
        self.print(text, false)
    }

    /// Prints what was held back, and ends the last line.
    pub fn finish(&mut self) -> io::Result<()> {
        if self.has_begun { self.print("", true) } else { Ok(()) }
    }

    fn print(&mut self, text: &str, is_last: bool) -> io::Result<()> {
        let out = &mut self.out;
        match &mut self.mode {
            Mode::Plain { is_in_line } if is_last => out.write_all(if *is_in_line { b"\n" } else { b"" })?,
            Mode::Plain { is_in_line } => {
                *is_in_line = !text.ends_with('\n');
                out.write_all(terminal::safe(text).as_bytes())?;
            }
            Mode::Wrapped(screen, paragraph) => {
                screen.write(out, paragraph, text, !is_last)?;
                out.write_all(if is_last { b"\n" } else { b"" })?;
            }
            Mode::Rendered { markdown, open } => {
                let size = terminal_size::terminal_size_of(io::stdout());
                let size = size.map_or(USUAL_SIZE, |(width, height)| (width.0.into(), height.0.into()));
                let (lines, settled) = markdown.push(text, size.0);
                out.write_all(redraw(open, lines, if is_last { usize::MAX } else { settled }, size).as_bytes())?;
            }
        }
        out.flush()
    }
}

/// What turns the `open` lines, above the cursor, into `lines`. The first `settled` of those will not change again.
fn redraw(open: &mut Vec<String>, mut lines: Vec<String>, settled: usize, (columns, rows): (usize, usize)) -> String {
    let same = open.iter().zip(&lines).take_while(|(old, new)| old == new).count();
    let stale: usize = open[same..].iter().map(|line| height(line, columns)).sum();
    let reach = rows.saturating_sub(2);
    // Rows that have scrolled away cannot be erased, as when a tall table gets a wider cell. Such a block is printed
    // again only once, when it is whole.
    if stale > reach && settled == 0 {
        return String::new();
    }
    let mut codes = match stale.min(reach) {
        0 => String::new(),
        up => format!("\r\x1b[{up}A\x1b[J"),
    };
    lines[same..].iter().for_each(|line| codes.extend([line, "\n"]));
    *open = lines.split_off(settled.min(lines.len()));
    codes
}

/// How many rows the terminal gives `line`. It wraps lines of code itself, so that they can be copied whole.
fn height(line: &str, columns: usize) -> usize {
    let widths = strip_str(line).flat_map(str::chars).map(|c| c.width().unwrap_or(0));
    let place = |(rows, used), width| if used + width > columns { (rows + 1, width) } else { (rows, used + width) };
    widths.fold((1, 0), place).0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(texts: &[&str]) -> Vec<String> {
        texts.iter().map(|&text| text.into()).collect()
    }

    #[test]
    fn only_the_rows_from_the_first_change_on_are_erased() {
        let mut open = lines(&["same", "two rows.."]);
        assert_eq!(redraw(&mut open, lines(&["same", "new", "more"]), 2, (5, 24)), "\r\x1b[2A\x1b[Jnew\nmore\n");
        assert_eq!(open, ["more"]);
    }

    #[test]
    fn a_change_above_the_screen_waits_until_its_block_is_settled() {
        let (mut open, wider) = (lines(&["a", "b", "c"]), lines(&["A", "B", "C"]));
        assert_eq!(redraw(&mut open, wider.clone(), 0, (80, 4)), "");
        assert_eq!(redraw(&mut open, wider, 3, (80, 4)), "\r\x1b[2A\x1b[JA\nB\nC\n");
    }
}
