//! Markdown that is still arriving, as styled lines of a given width.
//!
//! More text can change how the last block reads: `**a` becomes bold, a paragraph becomes a table. So that block is
//! rendered again with each piece, and the blocks before it are settled and forgotten.

use std::mem;

use anstyle::{AnsiColor, Style};
use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use textwrap::core::display_width;

use crate::terminal;

const CODE: Style = AnsiColor::Cyan.on_default();
const DIM: Style = Style::new().dimmed();
const TAB: &str = "    ";
const CELL_GAP: &str = "  ";
/// The least room that text keeps, however deeply it is nested.
const MIN_ROOM: usize = 10;
/// The parser drops a line such as `[1]: done` as a link's definition. This character is put before the colon to
/// prevent that, and removed on output.
const NO_DEFINITION: char = '\u{1}';

#[derive(Default)]
pub struct Markdown {
    /// The text of the blocks that are not settled.
    source: String,
    has_settled_lines: bool,
}

impl Markdown {
    /// Adds `text`. Returns the lines after those that were settled before, and how many of them are settled now.
    pub fn push(&mut self, text: &str, columns: usize) -> (Vec<String>, usize) {
        self.source += &terminal::safe(text);
        self.source = self.source.replace("]:", &format!("]{NO_DEFINITION}:"));
        let open = self.source.split_off(last_block(&self.source));
        let mut lines = self.render(&self.source, columns);
        let settled = lines.len();
        self.has_settled_lines |= settled > 0;
        lines.extend(self.render(&open, columns));
        self.source = open;
        (lines, settled)
    }

    fn render(&self, source: &str, columns: usize) -> Vec<String> {
        let mut page = Page { columns, wants_gap: self.has_settled_lines, ..Page::default() };
        let mut cell_end = 0;
        for (event, range) in parse(source).into_offset_iter() {
            match event {
                Event::End(TagEnd::TableCell) => cell_end = range.end,
                // The parser drops the cells that a row has too many, as when one holds `a|b`.
                Event::End(TagEnd::TableRow) => page.extend_cell(source.get(cell_end..range.end).unwrap_or_default()),
                _ => {}
            }
            page.add(event);
        }
        page.lines
    }
}

fn parse(source: &str) -> Parser<'_> {
    Parser::new_ext(source, Options::ENABLE_TABLES)
}

/// Where the last outermost block starts whose first line is whole. Until then, `2` may yet be an item of the list
/// before it.
fn last_block(source: &str) -> usize {
    let (mut depth, mut start) = (0, 0);
    for (event, range) in parse(source).into_offset_iter() {
        if depth == 0 && source[range.start..].contains('\n') {
            start = source[..range.start].rfind('\n').map_or(0, |end| end + 1);
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    start
}

/// The renderer's state while it turns the parser's events into lines.
#[derive(Default)]
struct Page {
    columns: usize,
    lines: Vec<String>,
    /// An empty line comes before the next one.
    wants_gap: bool,
    /// The text of the current line or cell, styled and not yet wrapped.
    text: String,
    styles: Vec<Style>,
    /// For each quote and item that is open, what it puts before the next line, and before those after that.
    margins: Vec<(String, String)>,
    /// For each list that is open, its next number.
    numbers: Vec<Option<u64>>,
    /// For each link that is open, the address to show after its text.
    links: Vec<Option<String>>,
    /// The text of the code block that is open.
    code: Option<String>,
    is_diff: bool,
    table: Vec<Vec<String>>,
}

impl Page {
    fn add(&mut self, event: Event<'_>) {
        match (event, &mut self.code) {
            (Event::Start(tag), _) => self.start(tag),
            (Event::End(tag), _) => self.end(tag),
            (Event::Text(text) | Event::Html(text), Some(code)) => *code += &text,
            // `Vec<String>` is inline HTML to the parser.
            (Event::Text(text) | Event::InlineHtml(text), _) => self.add_text(&text, self.style()),
            (Event::Code(text), _) => self.add_text(&text, CODE.effects(self.style().get_effects())),
            // A model that breaks a line means it.
            (Event::SoftBreak | Event::HardBreak, _) => self.end_line(),
            (Event::Rule, _) => {
                self.end_line();
                self.add_text(&"─".repeat(self.room()), DIM);
                self.end_block();
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>) {
        if !matches!(tag, Tag::Emphasis | Tag::Strong | Tag::Link { .. } | Tag::Image { .. }) {
            // The text of a tight item has no paragraph to end it.
            self.end_line();
        }
        match tag {
            Tag::Heading { .. } | Tag::Strong => self.styles.push(self.style().bold()),
            Tag::Emphasis => self.styles.push(self.style().italic()),
            Tag::BlockQuote(_) => {
                self.write_gap();
                self.margins.push((styled("│", DIM) + " ", styled("│", DIM) + " "));
            }
            Tag::List(first) => self.numbers.push(first),
            Tag::Item => {
                self.write_gap();
                let marker = match self.numbers.last_mut() {
                    Some(Some(number)) => format!("{}. ", mem::replace(number, *number + 1)),
                    _ => "• ".into(),
                };
                let indent = " ".repeat(display_width(&marker));
                self.margins.push((marker, indent));
            }
            Tag::CodeBlock(CodeBlockKind::Fenced(language)) => {
                (self.code, self.is_diff) = (Some(String::new()), matches!(&*language, "diff" | "patch"));
            }
            Tag::CodeBlock(_) | Tag::HtmlBlock => (self.code, self.is_diff) = (Some(String::new()), false),
            Tag::Link { link_type, dest_url, title, .. } | Tag::Image { link_type, dest_url, title, .. } => {
                let address = || format!("{dest_url} {title}").trim_end().to_owned();
                self.links.push((link_type == LinkType::Inline).then(address));
            }
            Tag::TableHead => {
                self.styles.push(self.style().bold());
                self.table.push(Vec::new());
            }
            Tag::TableRow => self.table.push(Vec::new()),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::TableHead => drop(self.styles.pop()),
            TagEnd::Heading(_) => {
                self.styles.pop();
                self.end_block();
            }
            TagEnd::Paragraph => self.end_block(),
            TagEnd::BlockQuote(_) => drop(self.margins.pop()),
            TagEnd::Item => {
                self.end_line();
                // An item with no text, such as the answer "42.", still has its marker.
                if self.margins.last().is_some_and(|(next, later)| next != later) {
                    self.write_line("");
                }
                self.margins.pop();
                self.wants_gap = false;
            }
            TagEnd::List(_) => {
                self.numbers.pop();
                self.wants_gap = self.numbers.is_empty();
            }
            TagEnd::CodeBlock | TagEnd::HtmlBlock => {
                let code = printable(&self.code.take().unwrap_or_default());
                for line in code.lines() {
                    self.write_line(&styled(line, if self.is_diff { diff_style(line) } else { CODE }));
                }
                self.end_block();
            }
            TagEnd::Link | TagEnd::Image => {
                if let Some(address) = self.links.pop().flatten() {
                    self.add_text(&format!(" ({address})"), DIM);
                }
            }
            TagEnd::TableCell => {
                if let Some(row) = self.table.last_mut() {
                    row.push(mem::take(&mut self.text));
                }
            }
            TagEnd::Table => self.write_table(),
            _ => {}
        }
    }

    fn extend_cell(&mut self, rest: &str) {
        if let Some(cell) = self.table.last_mut().and_then(|row| row.last_mut()) {
            *cell += &printable(rest.trim_end().trim_end_matches('|').trim_end());
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    /// Each word has its own codes, so that no style runs on into the next line's margin.
    fn add_text(&mut self, text: &str, style: Style) {
        let words: Vec<_> = printable(text).split([' ', '\n']).map(|word| styled(word, style)).collect();
        self.text += &words.join(" ");
    }

    fn room(&self) -> usize {
        let margin: usize = self.margins.iter().map(|(next, _)| display_width(next)).sum();
        self.columns.saturating_sub(margin).max(MIN_ROOM)
    }

    fn end_line(&mut self) {
        let text = mem::take(&mut self.text);
        if !text.is_empty() {
            wrap(&text, self.room()).iter().for_each(|line| self.write_line(line));
        }
    }

    fn end_block(&mut self) {
        self.end_line();
        self.wants_gap = true;
    }

    fn write_gap(&mut self) {
        if mem::take(&mut self.wants_gap) {
            let margin: String = self.margins.iter().map(|(_, later)| &**later).collect();
            self.lines.push(margin.trim_end().into());
        }
    }

    fn write_line(&mut self, line: &str) {
        self.write_gap();
        let margin: String = self.margins.iter_mut().map(|(next, later)| mem::replace(next, later.clone())).collect();
        self.lines.push((margin + line).trim_end().into());
    }

    /// The widest columns give way, and their cells wrap, until the table fits.
    fn write_table(&mut self) {
        let (rows, room) = (mem::take(&mut self.table), self.room());
        let widest =
            |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| display_width(cell)).max();
        let mut widths: Vec<usize> = (0..).map_while(widest).map(|width| width.clamp(2, room)).collect();
        let whole = widths.iter().sum::<usize>() + CELL_GAP.len() * widths.len().saturating_sub(1);
        for _ in room..whole {
            widths.iter_mut().max().into_iter().for_each(|width| *width = (*width - 1).max(2));
        }
        for (index, row) in rows.iter().enumerate() {
            let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, &width)| (wrap(cell, width), width)).collect();
            for line in 0..cells.iter().map(|(lines, _)| lines.len()).max().unwrap_or(0) {
                let padded = |(lines, width): &(Vec<String>, usize)| {
                    let text = lines.get(line).map_or("", String::as_str);
                    text.to_owned() + &" ".repeat(width.saturating_sub(display_width(text)))
                };
                self.write_line(&cells.iter().map(padded).collect::<Vec<_>>().join(CELL_GAP));
            }
            if index == 0 {
                let rules: Vec<_> = widths.iter().map(|&width| "─".repeat(width)).collect();
                self.write_line(&styled(&rules.join(CELL_GAP), DIM));
            }
        }
        self.end_block();
    }
}

/// The colour of a line of a unified diff.
pub fn diff_style(line: &str) -> Style {
    match line.chars().next() {
        Some('+') => AnsiColor::Green.on_default(),
        Some('-') => AnsiColor::Red.on_default(),
        _ => DIM,
    }
}

/// The parser turns `&#27;` into the very character, so its output is made safe as well as its input.
fn printable(text: &str) -> String {
    terminal::safe(&text.replace(NO_DEFINITION, "")).replace('\t', TAB)
}

fn styled(text: &str, style: Style) -> String {
    if text.is_empty() { String::new() } else { format!("{style}{text}{style:#}") }
}

/// First fit, so that a line that is full stays as it is when more words come. `--dry-run` is not cut at a hyphen.
fn wrap(text: &str, columns: usize) -> Vec<String> {
    let options = textwrap::Options::new(columns)
        .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(text, options).into_iter().map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use anstream::adapter::strip_str;

    use super::*;

    const ANSWER: &str = "# Left\nTwo **slow tests** take a `Vec<T>`, as [the page](http://a.test) says.\n\n\
        1. One that has to be wrapped here\n\n   - Inner\n2. Two\n\n> Quoted\n\n```sh\ncargo test --workspace --no-fail-fast\n```\n\
        | Test | State |\n| - | - |\n| sum | fails in every other run of it |\n\n[1]: kept\n\nOption<T> stays\n\n42.";

    fn rendered<'a>(pieces: impl IntoIterator<Item = &'a str>) -> String {
        let (mut markdown, mut screen, mut fixed) = (Markdown::default(), Vec::new(), 0);
        for piece in pieces {
            let (lines, settled) = markdown.push(piece, 30);
            screen.splice(fixed.., lines);
            fixed += settled;
        }
        screen.join("\n")
    }

    #[test]
    fn blocks_are_laid_out_and_no_word_is_lost() {
        let expected = "Left\n\nTwo slow tests take a Vec<T>,\nas the page (http://a.test)\nsays.\n\n\
            1. One that has to be wrapped\n   here\n\n   • Inner\n2. Two\n\n│ Quoted\n\ncargo test --workspace --no-fail-fast\n\n\
            Test  State\n────  ────────────────────────\nsum   fails in every other run\n      of it\n\n\
            [1]: kept\n\nOption<T> stays\n\n42.";
        assert_eq!(strip_str(&rendered([ANSWER])).to_string(), expected);
    }

    #[test]
    fn a_row_keeps_the_cells_that_it_has_too_many() {
        assert!(rendered(["| a | b |\n|-|-|\n| x | y|z |\n| w |\n"]).ends_with("\nx   y|z\nw"));
    }

    #[test]
    fn how_the_text_is_cut_changes_nothing() {
        assert_eq!(rendered(ANSWER.split_inclusive(|_| true)), rendered([ANSWER]));
    }

    #[test]
    fn an_escape_code_is_spelled_out_even_as_an_entity() {
        let page = rendered(["\u{1b}[2J &#27;[2J [a](&#27;c)"]);
        assert_eq!(strip_str(&page).to_string(), "\\u{1b}[2J \\u{1b}[2J a\n(\\u{1b}c)");
    }
}
