//! Ruling a log out by its bytes, which is many times faster than reading it.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use memchr::{memchr, memmem};

use super::words::{MAX_BOOKKEEPING_BYTES, Word};

/// Small enough to stay in the cache between being read and being searched.
const PIECE: usize = 128 << 10;
/// The first line of a Codex rollout has this if its history starts in another file.
const HISTORY_BASE: &str = r#""history_base":{"#;

pub enum Verdict {
    LacksAWord,
    /// The text before the offset `from` lacks one.
    HasTheWords {
        from: u64,
    },
    /// Its bytes are not all of its text, or are in an encoding that only the plugin knows.
    Opaque,
}

/// It keeps its buffer from one file to the next.
#[derive(Default)]
pub struct Scanner(Vec<u8>);

impl Scanner {
    /// Reads no further than it takes to see each of `words`.
    pub fn scan(&mut self, path: &Path, mut words: Vec<&Word>) -> io::Result<Verdict> {
        let overlap = MAX_BOOKKEEPING_BYTES + words.iter().map(|word| word.max_bytes).max().unwrap_or(0);
        self.0.resize(overlap + PIECE, 0);
        let (mut text, buffer) = (open_text(path)?, &mut self.0[..]);
        let (mut from, mut len) = (0, fill(&mut text, buffer)?);
        if is_opaque(&buffer[..len]) {
            return Ok(Verdict::Opaque);
        }
        loop {
            let start = if from == 0 { 0 } else { MAX_BOOKKEEPING_BYTES };
            words.retain(|word| !word.may_be_from(&buffer[..len], start));
            if words.is_empty() {
                return Ok(Verdict::HasTheWords { from });
            } else if len < buffer.len() {
                return Ok(Verdict::LacksAWord);
            }
            // A word may lie across the edge of a piece, and so may the name of the member that it is in.
            buffer.copy_within(PIECE.., 0);
            from += PIECE as u64;
            len = overlap + fill(&mut text, &mut buffer[overlap..])?;
        }
    }
}

/// The text of a log, plain or in Zstandard frames.
pub fn open_text(path: &Path) -> io::Result<Box<dyn Read>> {
    let (mut file, mut magic) = (File::open(path)?, [0; 4]);
    fill(&mut file, &mut magic)?;
    file.rewind()?;
    // Parallel compressors start with a skippable frame.
    let is_compressed = matches!(magic, [0x28, 0xB5, 0x2F, 0xFD] | [0x50..=0x5F, 0x2A, 0x4D, 0x18]);
    Ok(if is_compressed { Box::new(zstd::Decoder::new(file)?) } else { Box::new(file) })
}

fn is_opaque(start: &[u8]) -> bool {
    let is_gzip_or_utf16 = matches!(start, [0x1F, 0x8B, ..] | [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
    let first_line = &start[..memchr(b'\n', start).unwrap_or(start.len())];
    is_gzip_or_utf16 || memmem::find(first_line, HISTORY_BASE.as_bytes()).is_some()
}

/// Reads until `buffer` is full or the text ends, as it does in a frame that is still being written.
fn fill(text: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut len = 0;
    while len < buffer.len() {
        match text.read(&mut buffer[len..]) {
            Ok(0) => break,
            Ok(more) => len += more,
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(len)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::words;

    #[test]
    fn the_edge_of_a_piece_neither_hides_a_word_nor_makes_one_of_bookkeeping() {
        let words = words::parse(&["assistant".into()]).unwrap();
        let (file, mut scanner) = (tempfile::NamedTempFile::new().unwrap(), Scanner::default());
        for place in (PIECE - 32..PIECE + 640).step_by(4) {
            for (member, is_said) in [("text", true), ("role", false)] {
                let line = format!(r#"{{"{member}":"assistant"}}"#);
                std::fs::write(&file, " ".repeat(place) + &line + &" ".repeat(1000)).unwrap();
                let verdict = scanner.scan(file.path(), words.iter().collect()).unwrap();
                assert_eq!(matches!(verdict, Verdict::HasTheWords { .. }), is_said, "{member} at {place}");
            }
        }
    }
}
