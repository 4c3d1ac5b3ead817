//! JSON that outlives the call that brought it.

use serde::Deserialize;

use super::{Encode, Json};
use crate::error::{Error, ErrorKind, Result};

/// An owned [`Json`]. The default is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct JsonBuf(pub(super) Box<str>);

impl JsonBuf {
    pub fn of(value: impl Encode) -> Self {
        let mut bytes = Vec::new();
        value.encode(&mut bytes);
        Self::encoded(bytes)
    }

    /// The part of [`of`](Self::of) that is the same for every type.
    #[inline(never)]
    fn encoded(bytes: Vec<u8>) -> Self {
        Self(String::from_utf8(bytes).expect("encoders write UTF-8").into())
    }

    pub fn json(&self) -> Json<'_> {
        Json::trusted(&self.0)
    }
}

impl From<JsonBuf> for String {
    fn from(json: JsonBuf) -> Self {
        json.0.into()
    }
}

/// What a handle keeps is on one line, and may become part of a line of a log.
impl TryFrom<String> for JsonBuf {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        if text.contains('\n') {
            return Err(ErrorKind::BadInput.because("a stored value has a line break"));
        }
        Ok(if text.is_empty() { Self::default() } else { Self(Json::parse(&text)?.raw().into()) })
    }
}

impl Encode for JsonBuf {
    fn encode(&self, out: &mut Vec<u8>) {
        self.json().encode(out);
    }

    fn is_absent(&self) -> bool {
        self.json().is_absent()
    }
}
