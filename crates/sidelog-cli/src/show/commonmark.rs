//! Other people's text as a piece of a Markdown document, from which it cannot break out.
//!
//! Each result is safe for a terminal too, and has no line end after its last line. What follows it must start after a
//! blank line, and without indentation.

use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag};

use crate::terminal::{safe, safe_line};

/// Escaping one thing can uncover another, as with each line of an HTML page. Text that takes more rounds is fenced.
const MAX_ROUNDS: usize = 12;

/// CommonMark, and GitHub's additions, under which a `|` ends a code span and `[^1]:` moves text to the document's end.
const DIALECTS: [Options; 2] = [Options::empty(), Options::ENABLE_TABLES.union(Options::ENABLE_FOOTNOTES)];

/// A code block whose fence is longer than any in `text`.
pub fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_backticks(text).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", safe(text).trim_end_matches('\n'))
}

/// `text` on one line, as code.
pub fn code_span(text: &str) -> String {
    let ticks = "`".repeat(longest_backticks(text) + 1);
    let space = if ticks.len() > 1 { " " } else { "" };
    format!("{ticks}{space}{}{space}{ticks}", safe_line(text))
}

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// A line that is not indented, with everything escaped that Markdown would read as markup.
pub fn literal(line: &str) -> String {
    let (line, mut escaped) = (safe(line), String::new());
    let after_digits = line.len() - line.trim_start_matches(|c: char| c.is_ascii_digit()).len();
    for (at, c) in line.char_indices() {
        let is_markup = match c {
            '\\' | '`' | '*' | '[' | '<' | '&' | '|' | '~' | '$' => true,
            '_' => !(line[..at].ends_with(char::is_alphanumeric) && line[at + 1..].starts_with(char::is_alphanumeric)),
            '#' | '>' | '-' | '+' | '=' | ':' => at == 0,
            '.' | ')' => at > 0 && at == after_digits,
            _ => false,
        };
        escaped.extend(is_markup.then_some('\\').into_iter().chain([c]));
    }
    escaped
}

/// A person's message, so that it reads as they typed it. One that holds code is fenced, which keeps its indentation.
pub fn as_typed(text: &str) -> String {
    let text = safe(text);
    let lines: Vec<_> = text.trim_end().lines().map(str::trim_end).collect();
    if lines.iter().any(|line| line.starts_with([' ', '\t']) || line.starts_with("```")) {
        return fenced("", &text);
    }
    let paragraphs = lines.split(|line| line.is_empty()).filter(|lines| !lines.is_empty());
    // Two spaces keep a line break.
    let paragraph = |lines: &[&str]| lines.iter().map(|line| literal(line)).collect::<Vec<_>>().join("  \n");
    paragraphs.map(paragraph).collect::<Vec<_>>().join("\n\n")
}

/// A model's Markdown, with `margin` before each line. It renders as it would alone, but that raw HTML and link
/// definitions are text, a picture is a link, headings are below the document's own, and an open fence is closed.
pub fn contained(text: &str, margin: &str) -> String {
    let with_margin = |text: &str| text.lines().map(|line| [margin, line].concat()).collect::<Vec<_>>().join("\n");
    let mut markdown = with_margin(safe(text).trim_end().trim_start_matches('\n'));
    for _ in 0..MAX_ROUNDS {
        match DIALECTS.into_iter().map(|dialect| repairs(&markdown, dialect)).find(|repairs| !repairs.is_empty()) {
            Some(repairs) => markdown = repaired(&markdown, repairs),
            None => return markdown,
        }
    }
    with_margin(&fenced("", text))
}

/// A range of the text, and what takes its place.
type Repair = (Range<usize>, String);

fn repairs(markdown: &str, dialect: Options) -> Vec<Repair> {
    // The last paragraph stands for the rest of the document.
    let probe = format!("{markdown}\n\n.");
    let insert = |at: usize, text: &str| (at..at, text.to_owned());
    let escape = |c: char, from: usize| probe[from..].find(c).map(|at| insert(from + at, "\\"));
    let parser = Parser::new_ext(&probe, dialect);
    let mut repairs: Vec<_> =
        parser.reference_definitions().iter().filter_map(|it| escape('[', it.1.span.start)).collect();
    for (event, Range { start, end }) in parser.into_offset_iter() {
        match event {
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => repairs.extend(escape('<', start)),
            Event::Start(Tag::FootnoteDefinition(_)) => repairs.extend(escape('[', start)),
            // It would be fetched from wherever the model says, by whoever reads the document.
            Event::Start(Tag::Image { .. }) => repairs.extend(escape('!', start)),
            Event::Start(Tag::Heading { level: HeadingLevel::H1 | HeadingLevel::H2, .. }) => {
                let heading = probe[start..end].trim_end();
                if heading.contains('\n') {
                    let underline = start + heading.trim_end_matches(['=', '-']).len()..start + heading.len();
                    repairs.extend([insert(start, "### "), (underline, String::new())]);
                } else {
                    repairs.push(insert(start, "#"));
                }
            }
            Event::Start(Tag::CodeBlock(_)) if end == probe.len() => {
                let opening = probe[start..].trim_start();
                let fence: String = opening.chars().take_while(|&c| opening.starts_with(c)).collect();
                // Another repair may change what is a fence, so this one waits until it is the last.
                if repairs.is_empty() {
                    repairs.push(insert(markdown.len(), &format!("\n{fence}")));
                }
            }
            _ => {}
        }
    }
    repairs
}

fn repaired(markdown: &str, mut repairs: Vec<Repair>) -> String {
    repairs.sort_by_key(|(range, _)| range.start);
    let (mut repaired, mut copied) = (String::new(), 0);
    for (range, text) in repairs {
        repaired.extend([markdown.get(copied..range.start).unwrap_or_default(), &text]);
        copied = copied.max(range.end.min(markdown.len()));
    }
    repaired + &markdown[copied..]
}
