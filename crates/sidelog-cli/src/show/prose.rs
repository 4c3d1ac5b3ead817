//! A message's text as it arrives: rendered as Markdown where the terminal can redraw it, and else as it was written.

use std::io::{self, Write};

use anstream::adapter::strip_str;
use anstyle::{Reset, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::screen::{Paragraph, Screen};
use crate::markdown::Markdown;

pub enum Prose {
    Plain(Paragraph),
    /// `open` has the lines on the screen that more text may still change.
    Rendered {
        markdown: Markdown,
        open: Vec<String>,
        margin: &'static str,
        style: Style,
    },
}

impl Prose {
    /// Text that a model wrote. Each row starts with `margin`, and has `style` besides its own.
    pub fn markdown(screen: &Screen, margin: &'static str, style: Style) -> Self {
        if screen.can_erase() {
            Self::Rendered { markdown: Markdown::default(), open: Vec::new(), margin, style }
        } else {
            Self::Plain(screen.paragraph(margin, style))
        }
    }

    /// Adds `text`, which may be cut anywhere. With `hold`, a last word that may go on can be kept for the next call.
    pub fn write(&mut self, screen: &Screen, out: &mut impl Write, text: &str, hold: bool) -> io::Result<()> {
        match self {
            Self::Plain(paragraph) => screen.write(out, paragraph, text, hold),
            Self::Rendered { .. } if text.is_empty() => Ok(()),
            Self::Rendered { .. } => self.render(screen, out, text, false),
        }
    }

    /// Writes what was held back, and ends the last row.
    pub fn end(&mut self, screen: &Screen, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Plain(paragraph) => screen.write(out, paragraph, "", false).and_then(|()| writeln!(out)),
            Self::Rendered { open, .. } if open.is_empty() => Ok(()),
            Self::Rendered { .. } => self.render(screen, out, "", true),
        }
    }

    fn render(&mut self, screen: &Screen, out: &mut impl Write, text: &str, is_last: bool) -> io::Result<()> {
        let Self::Rendered { markdown, open, margin, style } = self else { return Ok(()) };
        let (lines, settled) = markdown.push(text, screen.size().0 - margin.width());
        let set = |line: &String| match (line.is_empty(), style.is_plain()) {
            (true, true) => margin.trim_end().to_owned(),
            (false, true) => format!("{margin}{line}"),
            // Each styled word ends with a reset, which would end `style` too.
            _ => format!("{style}{margin}{}{style:#}", line.replace(&Reset.to_string(), &format!("{Reset}{style}"))),
        };
        let (lines, settled) = (lines.iter().map(set).collect(), if is_last { usize::MAX } else { settled });
        out.write_all(redraw(open, lines, settled, screen.size()).as_bytes())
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
