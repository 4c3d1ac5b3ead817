//! Mutations that keep JSON well formed, so that most runs get past the parser and reach the rules.

use std::ops::Range;
use std::sync::LazyLock;
use std::{env, fs};

use fastrand::Rng;

const VALUES: &str = r#"null true false 0 1 2 3 -1 -0 0.5 1e2 1e999 -1e999 255 65536 16777216 4294967295 4294967296
    9007199254740990 9007199254740991 -9007199254740991 9007199254740992 9223372036854775807 18446744073709551615
    "" "a" "b" "\u0020" "\ud83d" "\ude00" "😀" "{" "{}" "\n" [] {} [[]] [{}] [null] [""] [0] [[0,1]] {"\ud83d":0}
    "0000-01-01T00:00:00+23:59" "9999-12-31T23:59:60-23:59""#;

const IN_STRINGS: [&str; 12] =
    [r"\ud83d", r"\ude00", r"\n", r"\r", r"\u0000", r#"\""#, r"\\", " ", "é", "😀", "\u{FEFF}", "\u{2028}"];

/// The strings in the dictionary `SIDELOG_FUZZ_WORDS`, quotes included.
static WORDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let words = env::var_os("SIDELOG_FUZZ_WORDS").map(|path| fs::read_to_string(path).unwrap());
    words.as_deref().unwrap_or(r#""type""#).lines().map(String::from).collect()
});

/// A value, and where its member starts. Those are the same place unless it has a key.
pub struct Span {
    member: usize,
    pub value: Range<usize>,
}

impl Span {
    fn key<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        &text[self.member..self.value.start]
    }
}

/// The values in `text`, which need not be valid, each after those that it holds.
pub fn spans(text: &[u8]) -> Vec<Span> {
    let (mut spans, mut open, mut key, mut at) = (Vec::new(), Vec::new(), None, 0);
    while let Some(&byte) = text.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'{' | b'[' => open.push((key.take().unwrap_or(start), start)),
            b'}' | b']' => spans.extend(open.pop().map(|(member, start)| Span { member, value: start..at })),
            b'\n' => {
                key = None;
                open.clear();
            }
            b'"' | b'-' | b'0'..=b'9' | b't' | b'f' | b'n' if !open.is_empty() => {
                at = if byte == b'"' { string_end(text, at) } else { atom_end(text, at) };
                if text.get(at) == Some(&b':') {
                    key = Some(start);
                } else {
                    spans.push(Span { member: key.take().unwrap_or(start), value: start..at });
                }
            }
            _ => {}
        }
    }
    spans
}

fn string_end(text: &[u8], mut at: usize) -> usize {
    while at < text.len() && !matches!(text[at], b'"' | b'\n') {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    text.len().min(at + 1)
}

fn atom_end(text: &[u8], at: usize) -> usize {
    at + text[at..].iter().take_while(|byte| !b",]}\n".contains(byte)).count()
}

/// Applies `mutation` to the fuzzer's buffer, or now and then one of the fuzzer's own, which know nothing of JSON.
pub fn in_place(
    buffer: &mut [u8],
    len: usize,
    max_len: usize,
    seed: u32,
    mutation: fn(&[u8], &mut Rng) -> Option<Vec<u8>>,
) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    let mutated = (rng.u8(..8) > 0).then(|| mutation(&buffer[..len], &mut rng)).flatten();
    match mutated.filter(|mutated| mutated.len() <= max_len) {
        Some(mutated) => copy(&mutated, buffer),
        None => libfuzzer_sys::fuzzer_mutate(buffer, len, max_len),
    }
}

/// One change to a line or a value of `text`.
pub fn lines(text: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let spans = spans(text);
    let span = rng.choice(&spans)?;
    let Span { member, value: Range { start, end } } = *span;
    let value = |rng: &mut Rng| match rng.u8(..4) {
        0 => WORDS[rng.usize(..WORDS.len())].as_bytes(),
        1 => &text[spans[rng.usize(..spans.len())].value.clone()],
        _ => rng.choice(VALUES.split_whitespace().collect::<Vec<_>>()).unwrap().as_bytes(),
    };
    Some(match rng.u8(..16) {
        0..=4 => replaced(text, start..end, value(rng)),
        5..=6 => graft(text, text, rng)?,
        7 => {
            let before = usize::from(member > 0 && text[member - 1] == b',');
            let after = usize::from(before == 0 && text.get(end) == Some(&b','));
            replaced(text, member - before..end + after, b"")
        }
        8 => replaced(text, end..end, &[b",", &text[member..end]].concat()),
        9..=10 if member < start => {
            let key = rng.choice(&*WORDS)?.as_bytes();
            replaced(text, end..end, &[b",", key, b":", value(rng)].concat())
        }
        11 if text[start] == b'"' => {
            let at = if rng.bool() { start + 1 } else { end - 1 };
            replaced(text, at..at, rng.choice(IN_STRINGS)?.as_bytes())
        }
        12 => {
            let (depth, (open, close)) = (rng.choice([1, 1, 1, 130])?, rng.choice([("[", "]"), (r#"{"a":"#, "}")])?);
            let nested = [open.repeat(depth).as_bytes(), &text[start..end], close.repeat(depth).as_bytes()].concat();
            replaced(text, start..end, &nested)
        }
        13 => replaced(text, start..start, rng.choice([b" ", b"\r", b"\t"])?),
        _ => replaced(text, line(text, rng)?, b""),
    })
}

/// Writes `text` to `out` with a piece of `donor` in it.
pub fn cross(text: &[u8], donor: &[u8], out: &mut [u8], seed: u32) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    // Half of the fuzzer's steps are crossovers, which is more than they are worth.
    let mutated = if rng.bool() { graft(text, donor, &mut rng) } else { lines(text, &mut rng) };
    mutated.filter(|mutated| mutated.len() <= out.len()).map_or(0, |mutated| copy(&mutated, out))
}

/// Inserts a line of `donor`, or replaces a value by one that has the same key there.
fn graft(text: &[u8], donor: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    if rng.bool() {
        let at = line(text, rng)?.end;
        return Some(replaced(text, at..at, &donor[line(donor, rng)?]));
    }
    let span = rng.choice(spans(text))?;
    let alike: Vec<_> = spans(donor).into_iter().filter(|other| other.key(donor) == span.key(text)).collect();
    Some(replaced(text, span.value, &donor[rng.choice(alike)?.value]))
}

/// One of the lines, with its LF.
fn line(text: &[u8], rng: &mut Rng) -> Option<Range<usize>> {
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    let ranges = lines.scan(0, |end, line| Some(std::mem::replace(end, *end + line.len())..*end));
    rng.choice(ranges.collect::<Vec<_>>())
}

pub fn replaced(text: &[u8], range: Range<usize>, with: &[u8]) -> Vec<u8> {
    [&text[..range.start], with, &text[range.end..]].concat()
}

fn copy(bytes: &[u8], buffer: &mut [u8]) -> usize {
    buffer[..bytes.len()].copy_from_slice(bytes);
    bytes.len()
}
