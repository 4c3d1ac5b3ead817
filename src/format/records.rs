//! The JSON objects on a line, for the formats that carry on after damage.

use memchr::memmem;
use serde_json::Deserializer;

use crate::clock;
use crate::error::ErrorKind;
use crate::json::{Indexed, Json, MemberIndex};
use crate::log::{Line, Warnings};

/// Each try may read to the end of the line, so their number is bounded.
const MAX_TRIES: usize = 8;

/// Calls `each` for the record on `line`. What it has under the keys `opened` is read in the same pass.
///
/// A crash can leave NULs on a line, or glue a record to a whole or torn one. Such a line is reported, and the whole
/// records on it are still read. `opener` is how the format's records start.
pub fn each_record(
    line: Line<'_>,
    opener: &str,
    opened: &[&str],
    warnings: &mut Warnings,
    each: &mut dyn FnMut(Indexed<'_>, &mut Warnings),
) {
    let index = line.text.clone().and_then(|text| MemberIndex::parse(text, opened));
    let error = match index.as_ref().map(|index| index.root(line.owner)) {
        Ok(record) if record.is_object() => return each(record, warnings),
        Ok(other) => other.mismatch("record", "an object"),
        Err(error) => error.clone(),
    };
    let records = salvage(line.text.unwrap_or_default(), opener);
    let outcome = if records.is_empty() { "skipped" } else { "read only its whole records" };
    warnings.fault(&error.within(outcome).at_line(line.number));
    records.into_iter().for_each(|record| each(Indexed::within(record, line.owner), warnings));
}

/// The record on a line of a file, which is absent if that is not JSON.
pub fn record_on(line: &[u8]) -> Json<'_> {
    Line::trimmed(line).text.and_then(Json::parse).unwrap_or_default()
}

/// Reports something about the line `number`.
pub fn warn(warnings: &mut Warnings, number: u64, what: impl std::fmt::Display) {
    warnings.fault(&ErrorKind::BadInput.because(what).at_line(number));
}

/// Reports that the file has more than one session, as it does when logs are concatenated.
pub fn warn_of_another_session(warnings: &mut Warnings, number: u64) {
    warn(
        warnings,
        number,
        "another session starts here, so the one before it is left out; split the file to read both",
    );
}

/// An ISO 8601 time as milliseconds since 1970.
pub fn epoch_ms(time: Json<'_>) -> Option<i64> {
    clock::parse(&time.str()?)
}

/// The whole records in a damaged line.
pub fn salvage<'a>(mut rest: &'a str, opener: &str) -> Vec<Json<'a>> {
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
