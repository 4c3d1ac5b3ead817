//! Escapes untrusted text before it is printed. A log or a model's answer may hold control characters that a terminal
//! would act on.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

/// Control characters, and those that reorder the text around them.
pub fn is_dangerous(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

fn escaped(text: &str, escape: impl Fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(is_dangerous) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_dangerous(c) { safe += &escape(c) } else { safe.push(c) }
    }
    safe.into()
}

/// `text` with everything that a terminal would act on escaped, except line ends and tabs.
pub fn safe(text: &str) -> Cow<'_, str> {
    escaped(text, |c| c.escape_default().to_string())
}

/// Likewise, on one line.
pub fn safe_line(text: &str) -> String {
    safe(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Writes `text` safely, with `margin` before each line.
pub fn write_indented(out: &mut impl Write, margin: &str, text: &str) -> io::Result<()> {
    safe(text).lines().try_for_each(|line| writeln!(out, "{}", format!("{margin}{line}").trim_end()))
}

/// Writes a line of JSON to standard output. JSON lets some control characters stand in a string, so for a terminal
/// they are escaped; a program gets the very bytes.
pub fn write_json(out: &mut impl Write, json: &str) -> io::Result<()> {
    writeln!(out, "{}", safe_json(json))
}

/// JSON, or a piece of it, as [`write_json`] writes it.
pub fn safe_json(json: &str) -> Cow<'_, str> {
    if !io::stdout().is_terminal() {
        return json.into();
    }
    escaped(json, |c| if c == '\r' { " ".into() } else { format!("\\u{:04x}", c as u32) })
}

/// Writes a line such as "warning: …" to standard error.
pub fn report(level: &str, message: impl Display) {
    // With nowhere to report to, there is nothing more to do.
    let _ = writeln!(io::stderr(), "{level}: {}", safe(&message.to_string()));
}

/// Such as "1 event" or "2 events".
pub fn count(number: impl Into<u64>, noun: &str) -> String {
    let number = number.into();
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
