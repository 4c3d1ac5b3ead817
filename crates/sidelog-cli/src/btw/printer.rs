//! An answer on standard output, as it streams. Nothing that a terminal would act on gets through.

use std::io::{self, IsTerminal, Write};

use anstyle::Style;
use serde_json::json;
use sidelog_loader::Thread;

use crate::show::prose::Prose;
use crate::show::screen::Screen;
use crate::terminal;

/// Prints one answer.
pub struct Printer<'a> {
    out: &'a mut dyn Write,
    mode: Mode,
    has_begun: bool,
}

enum Mode {
    /// For a pipe: the text as it is.
    Plain {
        is_in_line: bool,
    },
    Terminal(Screen, Prose),
    /// For a program: a line of JSON for each piece.
    Json,
}

impl<'a> Printer<'a> {
    pub fn new(out: &'a mut dyn Write, as_json: bool) -> Self {
        let screen = Screen::new();
        let mode = if as_json {
            Mode::Json
        } else if io::stdout().is_terminal() {
            let prose = Prose::markdown(&screen, "", Style::new());
            Mode::Terminal(screen, prose)
        } else {
            Mode::Plain { is_in_line: false }
        };
        Self { out, mode, has_begun: false }
    }

    /// With `--json`, prints the id of `thread`, which now has the question, so that a program can follow its log.
    pub fn announce(&mut self, thread: &Thread) -> anyhow::Result<()> {
        if let Mode::Json = self.mode {
            terminal::write_json(&mut self.out, &json!({"thread": thread.describe()?.id}).to_string())?;
            self.out.flush()?;
        }
        Ok(())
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
            Mode::Json if is_last => {}
            Mode::Json => terminal::write_json(out, &json!({"text": text}).to_string())?,
            Mode::Plain { is_in_line } if is_last => out.write_all(if *is_in_line { b"\n" } else { b"" })?,
            Mode::Plain { is_in_line } => {
                *is_in_line = !text.ends_with('\n');
                out.write_all(terminal::safe(text).as_bytes())?;
            }
            Mode::Terminal(screen, prose) if is_last => prose.end(screen, out)?,
            Mode::Terminal(screen, prose) => {
                screen.measure();
                prose.write(screen, out, text, true)?;
            }
        }
        out.flush()
    }
}
