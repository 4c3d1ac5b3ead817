//! Reading a list whose neighbours are nearly the same, as the deltas of a stream are.
//!
//! Such a list is mostly repeated keys and ids, and parsing them again is most of the cost of reading it. A valid
//! object stays valid when one of its values is replaced by another. So each item is compared with the one before,
//! and `serde_json` reads only the values that differ, or the whole item if more than values do.

use std::ops::Range;

use serde::{Deserialize, Deserializer as _};
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::read::EachMember;
use super::{Args, Json, Row};
use crate::error::Result;

/// [`Args::fold_rows`] for an input whose only argument is the list `key`, with the same results and errors.
pub fn fold_alike<'a, A, const N: usize>(
    text: &'a str,
    key: &str,
    fields: &[&str; N],
    init: impl Fn() -> A,
    mut step: impl FnMut(&mut A, &Row<'a, N>) -> Result<()>,
) -> Result<A> {
    let mut folded = init();
    if each_row(text, key, fields, |row| step(&mut folded, row).ok()).is_some() {
        return Ok(folded);
    }
    drop(folded);
    Ok(Args::fold_rows(text, key, fields, init, |folded, row| step(folded, &row))?.1)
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
    let row = Row { json: Json::ABSENT, fields: [Json::ABSENT; N], has_others: false };
    let mut latest = Latest { row, values: Vec::new() };
    loop {
        latest.follow(rest).or_else(|| latest.read(rest, fields))?;
        each(&latest.row)?;
        rest = &rest[latest.row.json.raw().len()..];
        if rest.is_empty() {
            return Some(());
        }
        rest = after(rest, ",")?.trim_start_matches(is_space);
    }
}

struct Latest<'a, const N: usize> {
    row: Row<'a, N>,
    /// Where each member's value is in the row, and which field it is, if any.
    values: Vec<(Range<usize>, Option<usize>)>,
}

impl<'a, const N: usize> Latest<'a, N> {
    /// Moves on to the object that `rest` starts with.
    #[cold]
    fn read(&mut self, rest: &'a str, fields: &[&str; N]) -> Option<()> {
        self.values.clear();
        (self.row.fields, self.row.has_others) = ([Json::ABSENT; N], false);
        let note = |key: Json<'a>, value: Json<'a>| {
            let name = key.str().unwrap_or_default();
            let field = fields.iter().position(|field| *field == name);
            match field {
                Some(field) => self.row.fields[field] = value,
                None => self.row.has_others = true,
            }
            self.values.push((place(value.raw(), rest), field));
        };
        Deserializer::from_str(rest).deserialize_map(EachMember(note)).ok()?;
        let beyond = after(&rest[self.values.last()?.0.end..], "}")?;
        self.row.json = Json::trusted(&rest[..rest.len() - beyond.len()]);
        Some(())
    }

    /// Like [`read`](Self::read), if that object differs from the latest one only in its values.
    #[inline]
    fn follow(&mut self, rest: &'a str) -> Option<()> {
        let (old, new) = (self.row.json.raw().as_bytes(), rest.as_bytes());
        // A position in `old` is `shift` further on in `new`, and the two match up to `agreed`.
        let agree_from = |at: usize, shift| at + common_prefix(&old[at..], &new[at.wrapping_add(shift)..]);
        let (mut shift, mut agreed) = (0, agree_from(0, 0));
        for (value, field) in &mut self.values {
            let Range { start, end } = *value;
            if agreed < start {
                return None;
            }
            while agreed < end && only_a_digit_differs(&old[agreed - 1..], new.get(agreed.wrapping_add(shift))) {
                agreed = agree_from(agreed + 1, shift);
            }
            *value = start.wrapping_add(shift)..end.wrapping_add(shift);
            // The byte after a value must match as well, or a number might go on.
            if agreed <= end {
                let mut parser = Deserializer::from_str(rest.get(value.start..)?);
                *value = place(<&RawValue>::deserialize(&mut parser).ok()?.get(), rest);
                shift = value.end.wrapping_sub(end);
                agreed = agree_from(end, shift);
            }
            if let Some(field) = *field {
                self.row.fields[field] = Json::trusted(rest.get(value.clone())?);
            }
        }
        if old.is_empty() || agreed < old.len() {
            return None;
        }
        self.row.json = Json::trusted(rest.get(..agreed.wrapping_add(shift))?);
        Some(())
    }
}

/// Whether `old[1]`, a digit after a digit, has become another. That keeps any value valid, and covers most of the
/// changes to a counter or a time.
#[inline]
fn only_a_digit_differs(old: &[u8], new: Option<&u8>) -> bool {
    matches!((old, new), ([b'0'..=b'9', b'0'..=b'9', ..], Some(b'0'..=b'9')))
}

#[inline]
fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let mut same = 0;
    for (a, b) in a.as_chunks().0.iter().zip(b.as_chunks().0) {
        match u64::from_le_bytes(*a) ^ u64::from_le_bytes(*b) {
            0 => same += 8,
            differing => return same + differing.trailing_zeros() as usize / 8,
        }
    }
    same + a[same..].iter().zip(&b[same..]).take_while(|(a, b)| a == b).count()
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
    fn any_change_of_one_character_reads_as_it_does_the_general_way() {
        let row = r#"{"a10":-120.50e10, "c":[10,{"é":null}],"b":0,"\u0062":"é\n\u0012 34" }"#;
        let valid = format!(r#" {{ "rows" : [ {row},{row} , {row} ] }} "#);
        assert!(each_row(&valid, "rows", &FIELDS, |_| Some(())).is_some());
        for (at, old) in valid.char_indices() {
            let (head, tail) = (&valid[..at], &valid[at + old.len_utf8()..]);
            for new in "07.e-\"\\,:{}[] \n\x0Cè".chars() {
                for text in [format!("{head}{new}{tail}"), format!("{head}{new}{old}{tail}"), format!("{head}{tail}")] {
                    let general = Args::fold_rows(&text, "rows", &FIELDS, Vec::new, |seen, row| see(seen, &row));
                    let alike = fold_alike(&text, "rows", &FIELDS, Vec::new, see);
                    assert_eq!(alike.ok(), general.ok().map(|(_, seen)| seen), "{text}");
                }
            }
        }
    }
}
