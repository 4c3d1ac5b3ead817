//! Times, as JavaScript has them: milliseconds since 1970, and ISO 8601 text.
//!
//! Logs and history files have times in both forms. The current time comes from `platform`, because in WebAssembly it
//! has to be asked of the host.

use std::time::SystemTime;

use time::format_description::well_known::Rfc3339;
use time::{OffsetDateTime, UtcDateTime};

use crate::platform;

const NANOS_PER_MILLI: i128 = 1_000_000;

pub fn now() -> i64 {
    millis_of(platform::now())
}

/// 0 for a time before 1970.
pub fn millis_of(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_millis().try_into().unwrap_or(i64::MAX))
}

/// As `toISOString` writes it: `2026-03-01T10:00:00.000Z`. A time whose year has no four digits counts as 0.
pub fn iso(millis: i64) -> String {
    let time = UtcDateTime::from_unix_timestamp_nanos(i128::from(millis) * NANOS_PER_MILLI).ok();
    let time = time.filter(|time| time.year() >= 0).unwrap_or(UtcDateTime::UNIX_EPOCH);
    let ((year, month, day), (hour, minute, second, milli)) = (time.to_calendar_date(), time.as_hms_milli());
    format!("{year:04}-{:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}Z", u8::from(month))
}

/// An RFC 3339 time as milliseconds since 1970.
pub fn parse(iso: &str) -> Option<i64> {
    // Not as a `UtcDateTime`, which panics if the offset takes it past the year 9999.
    OffsetDateTime::parse(iso, &Rfc3339).ok()?.unix_timestamp_nanos().div_euclid(NANOS_PER_MILLI).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_read_and_write_as_in_javascript() {
        assert_eq!([1_772_359_200_007, -1].map(iso), ["2026-03-01T10:00:00.007Z", "1969-12-31T23:59:59.999Z"]);
        assert_eq!([i64::MIN, i64::MAX].map(iso), ["1970-01-01T00:00:00.000Z"; 2]);
        assert_eq!(["2026-03-01T11:00:00.0079+01:00", "soon"].map(parse), [Some(1_772_359_200_007), None]);
    }
}
