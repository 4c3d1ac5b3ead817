//! Parsing the JSON objects on a line, and other helpers that the formats share.
//!
//! An agent that is killed in mid-write leaves a damaged line in a file that it later appends to. So a bad line is a
//! warning here, and its whole records are still read.

use std::ops::Range;

use memchr::memmem;
use serde_json::Deserializer;

use crate::clock;
use crate::json::{Json, Record};
use crate::log::{Line, Source, Warnings};

/// The warning for a message whose `content` is malformed.
pub const UNREADABLE: &str = "some or all of its message's `content` cannot be read, and is left out";

/// How often `salvage` skips ahead to the next opener. Each try may read to the end of the line, hence the bound.
const MAX_TRIES: usize = 8;

/// Calls `each` for the record on `line`.
///
/// A crash can leave NULs on a line, or glue a record to a whole or torn one. Such a line is reported, and the whole
/// records on it are still read. `opener` is how the format's records start.
#[inline]
pub fn each_record<'a, T: Record<'a>>(
    line: &Line<'a>,
    opener: &str,
    warnings: &mut Warnings,
    mut each: impl FnMut(&T, &mut Warnings),
) {
    let (mut record, text) = (T::default(), line.text.clone().unwrap_or_default());
    let error = match line.text.clone().and_then(|text| record.parse_into(text)) {
        Ok(()) if text.trim_start().starts_with('{') => return each(&record, warnings),
        Ok(()) => Json::trusted(text).mismatch("record", "an object"),
        Err(error) => error,
    };
    let records = salvage(text, opener);
    let outcome = if records.is_empty() { "skipped" } else { "read only its whole records" };
    warnings.fault(&error.within(outcome).at_line(line.number));
    records.into_iter().for_each(|record| each(&T::of(record), warnings));
}

/// Like [`each_record`], for the `lines` of `source`, whose damage has been reported.
pub fn each_record_in<'a, T: Record<'a>>(
    source: &'a Source,
    lines: Range<usize>,
    opener: &str,
    mut each: impl FnMut(&T),
) {
    for line in source.lines().take(lines.end).skip(lines.start) {
        each_record(&line, opener, &mut Warnings::default(), |record, _| each(record));
    }
}

/// An ISO 8601 time as milliseconds since 1970.
pub fn epoch_ms(time: Json<'_>) -> Option<i64> {
    clock::parse(&time.str()?)
}

/// Whether an error `message` reports that the server rejected a request as invalid. Agents put the HTTP status ahead
/// of the server's words: `400 {…}`, `API Error: 400 {…}`, `OpenAI API error (400): …`.
pub fn is_rejection(message: &str) -> bool {
    let status = message.split(|it: char| !it.is_ascii_alphanumeric()).find(|word| word.parse::<u16>().is_ok());
    matches!(status, Some("400" | "422"))
}

/// The whole records in a damaged line.
fn salvage<'a>(mut rest: &'a str, opener: &str) -> Vec<Json<'a>> {
    let (mut records, mut failures) = (Vec::new(), 0);
    while failures < MAX_TRIES {
        rest = rest.trim_start_matches(['\0', ' ', '\r']);
        let value = Deserializer::from_str(rest).into_iter::<Json>().next().and_then(Result::ok);
        if let Some(record) = value.filter(|json| json.is_object() && rest.starts_with('{')) {
            records.push(record);
            rest = &rest[record.raw().len()..];
        } else if let Some(at) = rest.as_bytes().get(1..).and_then(|after| memmem::find(after, opener.as_bytes())) {
            (rest, failures) = (&rest[at + 1..], failures + 1);
        } else {
            break;
        }
    }
    records
}
