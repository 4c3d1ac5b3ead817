//! JSON that stays in the line it was read from, however many events hold it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::{Encode, Indexed, Json, JsonBuf, Text};

/// An owned value that is cheap to clone. The default is absent.
#[derive(Clone, Default)]
pub struct SharedJson {
    owner: Option<Arc<str>>,
    span: Range<usize>,
    form: Form,
}

/// How the value is made of its span.
#[derive(Clone, Copy, Default, PartialEq)]
enum Form {
    #[default]
    AsWritten,
    /// A string, of which the span is what stands between the quotes.
    Unquoted,
    /// A string whose text is the span, without its white space.
    Spelled,
}

impl SharedJson {
    pub fn of(value: impl Encode) -> Self {
        JsonBuf::of(value).json().into()
    }

    /// The string whose text is the JSON of `value`.
    pub fn spelling(value: Indexed<'_>) -> Self {
        Self { form: Form::Spelled, ..value.into() }
    }

    /// The rest of this string, after the first `len` bytes that are written between its quotes. No escape may be cut.
    pub fn without_start(&self, len: usize) -> Self {
        debug_assert!(self.form == Form::AsWritten);
        Self { owner: self.owner.clone(), span: self.span.start + 1 + len..self.span.end - 1, form: Form::Unquoted }
    }

    /// The value, if it is as it was written. Otherwise it is absent.
    pub fn indexed(&self) -> Indexed<'_> {
        let json = Json::trusted(if self.form == Form::AsWritten { self.written() } else { "" });
        Indexed::within(json, self.owner.as_ref())
    }

    /// The value if it is a string, with U+FFFD for each unpaired half.
    pub fn str(&self) -> Option<Cow<'_, str>> {
        match self.form {
            Form::AsWritten => Json::trusted(self.written()).str(),
            Form::Unquoted => Some(JsonBuf::of(self).json().str()?.into_owned().into()),
            Form::Spelled => Some(Json::trusted(self.written()).compact()),
        }
    }

    /// About how many bytes it takes to write.
    pub fn weight(&self) -> usize {
        self.span.len()
    }

    fn written(&self) -> &str {
        self.owner.as_ref().map_or("", |owner| &owner[self.span.clone()])
    }
}

impl PartialEq for SharedJson {
    fn eq(&self, other: &Self) -> bool {
        let quoted = |whole: &Self, inside: &Self| whole.indexed().unquoted() == Some(inside.written());
        match (self.form, other.form) {
            (Form::AsWritten, Form::Unquoted) => quoted(self, other),
            (Form::Unquoted, Form::AsWritten) => quoted(other, self),
            (a, b) if a == b && self.written() == other.written() => true,
            (Form::Spelled, _) | (_, Form::Spelled) => JsonBuf::of(self) == JsonBuf::of(other),
            _ => false,
        }
    }
}

impl Encode for SharedJson {
    fn encode(&self, out: &mut Vec<u8>) {
        match self.form {
            Form::AsWritten => Json::trusted(self.written()).encode(out),
            Form::Unquoted => {
                ["\"", self.written(), "\""].iter().for_each(|part| out.extend_from_slice(part.as_bytes()))
            }
            Form::Spelled => Json::trusted(self.written()).compact().encode(out),
        }
    }

    fn is_absent(&self) -> bool {
        self.form == Form::AsWritten && self.span.is_empty()
    }
}

/// It is copied only if its text has no owner to share.
impl From<Indexed<'_>> for SharedJson {
    fn from(value: Indexed<'_>) -> Self {
        let raw = value.raw();
        let shared = value.owner.and_then(|owner| {
            let start = raw.as_ptr().addr().checked_sub(owner.as_ptr().addr())?;
            (start + raw.len() <= owner.len()).then(|| (owner.clone(), start))
        });
        let (owner, start) = match shared {
            _ if raw.is_empty() => return Self::default(),
            Some(shared) => shared,
            None => (raw.into(), 0),
        };
        Self { owner: Some(owner), span: start..start + raw.len(), form: Form::AsWritten }
    }
}

impl From<Json<'_>> for SharedJson {
    fn from(value: Json<'_>) -> Self {
        Indexed::from(value).into()
    }
}

macro_rules! from_text {
    ($($type:ty),*) => {$(
        impl From<$type> for SharedJson {
            fn from(text: $type) -> Self {
                Self::of(text)
            }
        }
    )*};
}

from_text!(&str, String, Cow<'_, str>, Text<'_>);
