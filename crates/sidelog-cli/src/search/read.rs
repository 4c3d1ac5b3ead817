//! Searching one log, in memory that does not grow with its size.
//!
//! A word that is everywhere is found in a log's start, so the rest is not read. A log that is too large to hold is read
//! as a series of windows, each a log of its own with the file's first line. Neither sees a rewind that comes later, so
//! in a long session, words that were said and then taken back may still match.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Result, bail};
use memchr::memchr;
use serde_json::{Value, json};
use sidelog_loader::{Options, Plugin, Reason};

use super::matches::Matches;
use super::scan::{Scanner, Verdict, open_text};
use crate::{input, opencode, plugin, terminal};

/// The most text that is held at once, and so the longest line that can be searched.
const MAX_BYTES: usize = 32 << 20;
/// A window ends with the line that takes it past this.
const WINDOW_BYTES: usize = 8 << 20;
/// How much of its end the next one repeats, since a result is nothing without its call.
const OVERLAP_BYTES: usize = 1 << 20;
/// The starts that are tried. None is over a quarter of its log, so together they add at most a third to reading it.
const STARTS: [u64; 4] = [32 << 10, 128 << 10, 512 << 10, 2 << 20];
const PIECE: usize = 128 << 10;

pub struct Reader<'p> {
    /// For the logs that have to be read whole.
    unbounded: &'p Plugin,
    bounded: Plugin,
    scanner: Scanner,
}

impl<'p> Reader<'p> {
    pub fn new(plugin: &'p Plugin) -> Result<Self> {
        let mut options = Options::default();
        options.max_bytes = Some(MAX_BYTES);
        Ok(Self { unbounded: plugin, bounded: plugin::start_with(options)?, scanner: Scanner::default() })
    }

    /// Adds what the log at `path` has to `matches`, unless it is plain that it lacks a word.
    pub fn search(&mut self, path: &Path, format: &str, matches: &mut Matches<'_>) -> Result<()> {
        if opencode::Address::of(path).is_some() {
            let rows = opencode::rows(&path)?;
            let may_match = matches.missing().iter().all(|word| word.may_be_in(&rows));
            return if may_match { self.add_lines(&rows, format, matches) } else { Ok(()) };
        }
        // The plugin reads more than the scan can, such as frames that zeros follow, and has better words for the rest.
        let verdict = self.scanner.scan(path, matches.missing()).unwrap_or(Verdict::Opaque);
        let mut options = json!({"path": input::utf8(path)?, "format": format});
        // DeepSeek Harness numbers its lines from the first, and a `.json` file is one document.
        let is_divisible = format != "dsh" && path.extension().is_none_or(|it| it != "json");
        let from = match verdict {
            Verdict::LacksAWord => return Ok(()),
            Verdict::HasTheWords { from } if is_divisible => from,
            Verdict::HasTheWords { .. } | Verdict::Opaque => {
                return matches.add_log(&self.unbounded.open_log(options)?);
            }
        };
        // A compressed file has no start that the plugin could read alone.
        let size = if path.extension().is_some_and(|it| it == "jsonl") { path.metadata()?.len() } else { 0 };
        for until in STARTS.into_iter().filter(|&until| from < until && until <= size / 4) {
            options["until"] = until.into();
            let mut in_start = matches.clone();
            // A start may end inside the first line. Any other fault is met again below.
            let read = self.bounded.open_log(&options).map(|log| in_start.add_log(&log));
            if read.is_ok() && in_start.is_settled() {
                *matches = in_start;
                return Ok(());
            }
        }
        options["until"] = Value::Null;
        match self.bounded.open_log(options) {
            Err(error) if error.reason() == Reason::TooLarge => self.by_windows(path, format, matches),
            log => matches.add_log(&log?),
        }
    }

    fn add_lines(&self, lines: &[u8], format: &str, matches: &mut Matches<'_>) -> Result<()> {
        let log = self.unbounded.open_log(json!({"format": format}))?;
        log.append(lines)?;
        matches.add_log(&log)
    }

    fn by_windows(&self, path: &Path, format: &str, matches: &mut Matches<'_>) -> Result<()> {
        let (mut text, mut window) = (BufReader::with_capacity(PIECE, open_text(path)?), Vec::new());
        read_line(&mut text, &mut window, path)?;
        let first_line = window.len();
        while !matches.is_settled() {
            let (full, mut is_over) = (window.len() + WINDOW_BYTES, false);
            while window.len() < full && !is_over {
                is_over = !read_line(&mut text, &mut window, path)?;
            }
            if matches.may_be_in(&window) {
                self.add_lines(&window, format, matches)?;
            }
            if is_over {
                break;
            }
            let cut = window.len() - OVERLAP_BYTES;
            let repeated = memchr(b'\n', &window[cut..]).map_or(window.len(), |end| cut + end + 1);
            window.drain(first_line..repeated);
        }
        Ok(())
    }
}

/// Adds the next line to `window`, with an LF even if the file lacks the last. False at the end of the text.
fn read_line(text: &mut impl BufRead, window: &mut Vec<u8>, path: &Path) -> Result<bool> {
    let start = window.len();
    let len = match text.take(MAX_BYTES as u64).read_until(b'\n', window) {
        Ok(len) => len,
        // The last frame is still being written.
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => 0,
        Err(error) => bail!(error),
    };
    if len == MAX_BYTES && !window.ends_with(b"\n") {
        window.truncate(start);
        text.skip_until(b'\n')?;
        let (path, megabytes) = (path.display(), MAX_BYTES >> 20);
        terminal::report("warning", format_args!("{path}: a line of more than {megabytes} MiB was not searched"));
    } else if len > 0 && !window.ends_with(b"\n") {
        window.push(b'\n');
    }
    Ok(len > 0)
}
