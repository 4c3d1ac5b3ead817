//! A call's input: raw bytes, one value, or an object of named arguments.
//!
//! Unlike the rest of `json`, this reads strictly, with an error that says what was expected and what was found.

use std::borrow::Cow;

use super::read::{self, Member};
use super::{Json, Row, Text, clip, utf8};
use crate::error::{Error, ErrorKind, Result};

/// The bytes that a host passed to one call, known to be within its size limit.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub bytes: &'a [u8],
    /// The limit in force, which also bounds the files that the call reads.
    pub max_bytes: usize,
}

impl<'a> Input<'a> {
    /// The input as text that is yet to be validated as JSON. No input means `{}`.
    pub fn text(self) -> Result<&'a str> {
        let text = if self.bytes.is_empty() { "{}" } else { utf8(self.bytes)? };
        Ok(text.strip_prefix('\u{FEFF}').unwrap_or(text))
    }

    pub fn args(self) -> Result<Args<'a>> {
        Args::parse(self.text()?)
    }

    /// The arguments on its first line, and the bytes after that.
    pub fn line_and_bytes(self) -> Result<(Args<'a>, &'a [u8])> {
        let mut pieces = self.bytes.splitn(2, |&byte| byte == b'\n');
        Ok((Self { bytes: pieces.next().unwrap_or_default(), ..self }.args()?, pieces.next().unwrap_or_default()))
    }
}

/// Named arguments. Unknown ones are ignored; a missing or mistyped one is an invalid argument.
pub struct Args<'a>(Vec<(Cow<'a, str>, Json<'a>)>);

impl<'a> Args<'a> {
    pub fn of(members: Vec<(Cow<'a, str>, Json<'a>)>) -> Self {
        Self(members)
    }

    fn of_written(members: Vec<Member<'a>>) -> Self {
        Self(members.into_iter().map(|(key, value)| (key.str().unwrap_or_default(), value)).collect())
    }

    fn parse(text: &'a str) -> Result<Self> {
        let mut members = Vec::new();
        if read::read_members(text, |key, value| members.push((key, value))).is_err() {
            // Either it is not JSON or it is not an object; say which.
            let not_object = Json::parse(text)?.mismatch("input", Object::EXPECTED);
            return Err(not_object.into_kind(ErrorKind::InvalidArgument));
        }
        Ok(Self::of_written(members))
    }

    /// Parses `text` and folds the items of its array argument `key`, with the members `fields` picked out of each.
    ///
    /// This is the path for large inputs: it validates and picks in one pass. When the input is unusual, or `step`
    /// fails, the fold starts over from `init`, so `step` must change nothing else.
    pub fn fold_rows<A, const N: usize>(
        text: &'a str,
        key: &str,
        fields: &[&str; N],
        init: impl Fn() -> A,
        mut step: impl FnMut(&mut A, &Row<'a, N>) -> Result<()>,
    ) -> Result<(Self, A)> {
        let mut folded = init();
        if let Some(others) = read::stream_rows(text, key, fields, |row| step(&mut folded, row).is_ok()) {
            return Ok((Self::of_written(others), folded));
        }
        let args = Self::parse(text)?;
        folded = init();
        for (index, item) in args.required::<Vec<Json>>(key)?.into_iter().enumerate() {
            step(&mut folded, &Row::of(item, fields)).map_err(|error| error.within(format_args!("{key}[{index}]")))?;
        }
        Ok((args, folded))
    }

    pub fn get(&self, key: &str) -> Json<'a> {
        self.0.iter().rfind(|(name, _)| name == key).map_or(Json::ABSENT, |(_, value)| *value)
    }

    pub fn required<T: FromJson<'a>>(&self, key: &str) -> Result<T> {
        self.get(key).required(key).map_err(|error| error.into_kind(ErrorKind::InvalidArgument))
    }

    /// `None` when the argument is absent or `null`.
    pub fn optional<T: FromJson<'a>>(&self, key: &str) -> Result<Option<T>> {
        self.get(key).optional(key).map_err(|error| error.into_kind(ErrorKind::InvalidArgument))
    }
}

/// A type that a JSON value either is or is not.
pub trait FromJson<'a>: Sized {
    /// What a value must be, as it reads after "must be".
    const EXPECTED: &'static str;

    fn from_json(json: Json<'a>) -> Option<Self>;
}

/// A span that is known to be an object.
#[derive(Clone, Copy)]
pub struct Object<'a>(pub Json<'a>);

/// A span that is known to be a string.
#[derive(Clone, Copy)]
pub struct Quoted<'a>(pub Json<'a>);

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
    Quoted<'a>, "a string", |json: Json<'a>| json.is_string().then_some(Quoted(json));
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

    /// This value, which the error calls `name`, if it is a string.
    #[inline]
    pub fn quoted(self, name: &str) -> Result<Self> {
        self.required(name).map(|Quoted(string)| string)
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

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str) -> Result<Vec<(&str, &str)>> {
        let (_, rows) = Args::fold_rows(text, "rows", &["a"], Vec::new, |rows, row| {
            rows.push((row.json.raw(), row.fields[0].raw()));
            Ok(())
        })?;
        Ok(rows)
    }

    #[test]
    fn a_row_spans_its_braces() {
        assert_eq!(rows(r#"{"rows":[ { "{" : "}" , "a":{} } ]}"#).unwrap(), [(r#"{ "{" : "}" , "a":{} }"#, "{}")]);
    }

    #[test]
    fn unusual_rows_take_the_general_path() {
        let text = r#"{"rows":[{"a":0}],"rows":[{"a":1},{},"\ud83d",{"\u0061":2}]}"#;
        let expected = [(r#"{"a":1}"#, "1"), ("{}", ""), (r#""\ud83d""#, ""), (r#"{"\u0061":2}"#, "2")];
        assert_eq!(rows(text).unwrap(), expected);
    }

    #[test]
    fn errors_name_the_cause() {
        let message = |text| rows(text).unwrap_err().to_string();
        assert_eq!(message("{}"), "`rows` is missing; it must be an array");
        assert_eq!(message("[]"), "`input` must be an object, not an array");
        assert_eq!(message(r#"{"rows":[{"a":1}]} x"#), "not JSON: trailing characters at column 20");
    }
}
