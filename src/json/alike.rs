//! Reading a list whose neighbours are nearly the same, as the deltas of a stream are.
//!
//! Such a list is mostly repeated keys and ids, and parsing them again is most of the cost of reading it. A valid
//! object stays valid when one of its values is replaced by another. So each item is compared with the one before,
//! and `serde_json` reads only the values that differ, or the whole item if more than values do.

use std::mem;
use std::ops::Range;

use serde::{Deserialize, Deserializer as _};
use serde_json::Deserializer;

use super::read::EachMember;
use super::{Args, Json, Row};
use crate::error::Result;

/// [`Args::fold_rows`], with the same results and errors, and quicker if the list `key` is the only argument.
/// The first of `fields` should be the one that names an item's kind.
pub fn fold_alike<'a, A, const N: usize>(
    text: &'a str,
    key: &str,
    fields: &[&str; N],
    init: impl Fn() -> A,
    mut step: impl FnMut(&mut A, &Row<'a, N>) -> Result<()>,
) -> Result<(Args<'a>, A)> {
    let mut folded = init();
    if each_row(text, key, fields, |row| step(&mut folded, row).ok()).is_some() {
        return Ok((Args::of(Vec::new()), folded));
    }
    drop(folded);
    Args::fold_rows(text, key, fields, init, step)
}

/// Gives up on anything but `{"<key>": [objects]}`, valid or not.
fn each_row<'a, const N: usize>(
    text: &'a str,
    key: &str,
    fields: &[&str; N],
    mut each: impl FnMut(&Row<'a, N>) -> Option<()>,
) -> Option<()> {
    let list = after(after(text, "{")?, "\"")?.strip_prefix(key)?.strip_prefix('"')?;
    let list = list.trim_end_matches(is_space).strip_suffix('}')?.trim_end_matches(is_space).strip_suffix(']')?;
    let mut rest = after(after(list, ":")?, "[")?.trim_matches(is_space);
    let row = Row::blank(Json::ABSENT);
    let (mut latest, mut onwards) = (Latest { row, values: Vec::new() }, "");
    loop {
        latest.follow(onwards.as_bytes(), latest.row.json.raw().len(), rest).or_else(|| latest.read(rest, fields))?;
        onwards = rest;
        each(&latest.row)?;
        rest = &rest[latest.row.json.raw().len()..];
        if rest.is_empty() {
            return Some(());
        }
        rest = after(rest, ",")?.trim_start_matches(is_space);
    }
}

/// The same for lines, each of which is gone by the time that the next comes.
#[derive(Default)]
pub struct AlikeLines {
    /// The last line, if it was short enough to be worth a copy.
    last: String,
    values: Vec<(Range<usize>, Option<usize>)>,
    has_others: bool,
}

impl AlikeLines {
    const MAX_COPIED: usize = 512;

    /// [`Row::parse`], with the same results and errors. `fields` must be the same each time.
    #[inline]
    pub fn parse<'a, const N: usize>(&mut self, text: &'a str, fields: &[&str; N]) -> Result<Row<'a, N>> {
        let row = Row { has_others: self.has_others, ..Row::blank(Json::ABSENT) };
        let mut latest = Latest { row, values: mem::take(&mut self.values) };
        let is_read = text.len() <= Self::MAX_COPIED
            && text.starts_with('{')
            && latest
                .follow(self.last.as_bytes(), self.last.len(), text)
                .or_else(|| latest.read(text, fields))
                .is_some()
            && latest.row.json.raw().len() == text.len();
        (self.values, self.has_others) = (latest.values, latest.row.has_others);
        self.last.clear();
        if !is_read {
            self.values.clear();
            return Row::parse(text, fields);
        }
        self.last.push_str(text);
        Ok(latest.row)
    }
}

/// The last item that was parsed, against which the next is compared.
struct Latest<'a, const N: usize> {
    row: Row<'a, N>,
    /// Where each member's value is in the row, and which field it is, if any.
    values: Vec<(Range<usize>, Option<usize>)>,
}

impl<'a, const N: usize> Latest<'a, N> {
    /// Moves on to the object that `rest` starts with.
    fn read(&mut self, rest: &'a str, fields: &[&str; N]) -> Option<()> {
        self.values.clear();
        (self.row.fields, self.row.has_others) = ([Json::ABSENT; N], false);
        let note = |key: Json<'a>, value: Json<'a>| {
            let field = self.row.note(fields, key, value);
            self.values.push((place(value.raw(), rest), field));
        };
        Deserializer::from_str(rest).deserialize_map(EachMember(note)).ok()?;
        let beyond = after(&rest[self.values.last()?.0.end..], "}")?;
        self.row.json = Json::trusted(&rest[..rest.len() - beyond.len()]);
        Some(())
    }

    /// Like [`read`](Self::read), if that object differs from the latest one only in its values. That one is the
    /// first `len` bytes of `old`, and what follows it there lets a comparison read whole words past its end.
    #[inline]
    fn follow(&mut self, old: &[u8], len: usize, rest: &'a str) -> Option<()> {
        let new = rest.as_bytes();
        // A position in `old` is `shift` further on in `new`, and the two match up to `agreed`.
        let (mut shift, mut agreed) = (0, agree(old, 0..len, new, 0));
        for (value, field) in &mut self.values {
            let Range { start, end } = *value;
            if agreed < start {
                return None;
            }
            while agreed < end && only_a_digit_differs(&old[agreed - 1..], new.get(agreed.wrapping_add(shift))) {
                agreed = agree(old, agreed + 1..len, new, shift);
            }
            // An item of another kind mostly has other members too, and to find that out late would parse it twice.
            if agreed < end && *field == Some(0) {
                return None;
            }
            let from_value = rest.get(start.wrapping_add(shift)..)?;
            // The byte after a value must match as well, or a number might go on.
            let written = if agreed > end {
                from_value.get(..end - start)?
            } else {
                let written = Json::deserialize(&mut Deserializer::from_str(from_value)).ok()?.raw();
                shift = place(written, rest).end.wrapping_sub(end);
                agreed = agree(old, end..len, new, shift);
                written
            };
            *value = place(written, rest);
            if let Some(field) = *field {
                self.row.fields[field] = Json::trusted(written);
            }
        }
        if len == 0 || agreed < len {
            return None;
        }
        self.row.json = Json::trusted(rest.get(..len.wrapping_add(shift))?);
        Some(())
    }
}

/// Whether `old[1]`, a digit after a digit, has become another. That keeps any value valid, and covers most of the
/// changes to a counter or a time.
#[inline]
fn only_a_digit_differs(old: &[u8], new: Option<&u8>) -> bool {
    matches!((old, new), ([b'0'..=b'9', b'0'..=b'9', ..], Some(b'0'..=b'9')))
}

/// Where `old` first differs from what is `shift` further on in `new`. It stops soon after `within` ends.
#[inline(always)]
fn agree(old: &[u8], within: Range<usize>, new: &[u8], shift: usize) -> usize {
    let mut at = within.start;
    let word = |bytes: &[u8], at: usize| Some(u128::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    while let Some((old, new)) = word(old, at).zip(word(new, at.wrapping_add(shift))) {
        if old != new {
            return at + (old ^ new).trailing_zeros() as usize / 8;
        }
        at += size_of::<u128>();
        if at >= within.end {
            return at;
        }
    }
    at + old[at..].iter().zip(&new[at.wrapping_add(shift)..]).take_while(|(old, new)| old == new).count()
}

/// Where `part`, which borrows from `whole`, is in it.
#[inline]
fn place(part: &str, whole: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

#[inline]
fn after<'a>(text: &'a str, token: &str) -> Option<&'a str> {
    text.strip_prefix(token).or_else(|| text.trim_start_matches(is_space).strip_prefix(token))
}

fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | '\r')
}

#[cfg(test)]
mod tests {
    use super::*;

    type Seen<'a> = Vec<(Json<'a>, [Json<'a>; 2], bool)>;

    const FIELDS: [&str; 2] = ["a10", "b"];

    fn see<'a>(seen: &mut Seen<'a>, row: &Row<'a, 2>) -> Result<()> {
        seen.push((row.json, row.fields, row.has_others));
        Ok(())
    }

    #[test]
    fn a_line_reads_as_it_does_the_general_way_after_any_that_differs_by_a_character() {
        let valid = r#"{"a10":-120.50e10, "c":[10,{"é":null}],"b":0,"\u0062":"é\n\u0012 34" }"#;
        let (mut alike, seen) =
            (AlikeLines::default(), |row: Row<'_, 2>| format!("{:?}", (row.json, row.fields, row.has_others)));
        for (at, old) in valid.char_indices() {
            let (head, tail) = (&valid[..at], &valid[at + old.len_utf8()..]);
            for new in "07.e-\"\\,:{}[] \x0Cè".chars() {
                let changed = [
                    format!("{head}{new}{tail}"),
                    format!("{head}{old}{new}{tail}"),
                    format!("{head}{tail}"),
                    head.into(),
                ];
                for text in changed.iter().flat_map(|text| [valid, text]) {
                    assert_eq!(
                        alike.parse(text, &FIELDS).ok().map(seen),
                        Row::parse(text, &FIELDS).ok().map(seen),
                        "{text}"
                    );
                }
            }
        }
    }

    #[test]
    fn any_change_of_one_character_reads_as_it_does_the_general_way() {
        let row = r#"{"a10":-120.50e10, "c":[10,{"é":null}],"b":0,"\u0062":"é\n\u0012 34" }"#;
        let valid = format!(r#" {{ "rows" : [ {row},{row} , {row} ] }} "#);
        assert!(each_row(&valid, "rows", &FIELDS, |_| Some(())).is_some());
        for (at, old) in valid.char_indices() {
            let (head, tail) = (&valid[..at], &valid[at + old.len_utf8()..]);
            for new in "07.e-\"\\,:{}[] \n\x0Cè".chars() {
                for text in [format!("{head}{new}{tail}"), format!("{head}{new}{old}{tail}"), format!("{head}{tail}")] {
                    let general = Args::fold_rows(&text, "rows", &FIELDS, Vec::new, see);
                    let alike = fold_alike(&text, "rows", &FIELDS, Vec::new, see);
                    assert_eq!(alike.ok().map(|(_, seen)| seen), general.ok().map(|(_, seen)| seen), "{text}");
                }
            }
        }
    }
}
