//! Strict reading of a named value, with an error that says what was expected and what was found.

use std::borrow::Cow;

use super::{Json, Text, clip};
use crate::error::{Error, ErrorKind, Result};

/// A type that a JSON value either is or is not.
pub trait FromJson<'a>: Sized {
    /// What a value must be, as it reads after "must be".
    const EXPECTED: &'static str;

    fn from_json(json: Json<'a>) -> Option<Self>;
}

/// A span that is known to be an object.
#[derive(Clone, Copy)]
pub struct Object<'a>(pub Json<'a>);

macro_rules! from_json {
    ($($type:ty, $expected:literal, $read:expr;)*) => {$(
        impl<'a> FromJson<'a> for $type {
            const EXPECTED: &'static str = $expected;

            #[inline]
            fn from_json(json: Json<'a>) -> Option<Self> {
                $read(json)
            }
        }
    )*};
}

from_json! {
    Json<'a>, "a JSON value", |json: Json<'a>| json.exists().then_some(json);
    Object<'a>, "an object", |json: Json<'a>| json.is_object().then_some(Object(json));
    Vec<Json<'a>>, "an array", |json: Json<'a>| json.is_array().then(|| json.items());
    Text<'a>, "a string", Json::text;
    Cow<'a, str>, "a string", Json::str;
    bool, "true or false", Json::bool;
    f64, "a number", Json::number;
    i64, "an integer of magnitude below 2^53", Json::int;
    u64, "an integer from 0 to 2^53 - 1", Json::count;
    usize, "an integer from 0 to 2^53 - 1", |json: Json<'a>| json.count().map(to_size);
}

/// Where sizes have 32 bits, a larger count is as good as the largest: past every end, and no limit.
pub fn to_size(count: u64) -> usize {
    count.try_into().unwrap_or(usize::MAX)
}

impl<'a> Json<'a> {
    /// Reads this value, which the error calls `name`.
    #[inline]
    pub fn required<T: FromJson<'a>>(self, name: &str) -> Result<T> {
        T::from_json(self).ok_or_else(|| self.mismatch(name, T::EXPECTED))
    }

    /// Like [`required`](Self::required), but absent and `null` are `None`.
    #[inline]
    pub fn optional<T: FromJson<'a>>(self, name: &str) -> Result<Option<T>> {
        if self.is_nullish() { Ok(None) } else { self.required(name).map(Some) }
    }

    /// The error for a value called `name` that is not `expected`.
    #[cold]
    pub fn mismatch(self, name: &str, expected: &str) -> Error {
        let found = match self.raw().as_bytes().first() {
            None => return ErrorKind::BadInput.because(format_args!("`{name}` is missing; it must be {expected}")),
            Some(b'{') => "an object".into(),
            Some(b'[') => "an array".into(),
            Some(_) => clip(self.raw(), 40),
        };
        ErrorKind::BadInput.because(format_args!("`{name}` must be {expected}, not {found}"))
    }
}
