//! Why a turn ended.

use crate::json::{Encode, Json, object};

#[derive(Clone, PartialEq)]
pub enum Ending {
    Completed,
    Interrupted,
    Cancelled,
    MaxTokens,
    Blocked,
    Error(String),
}

impl Encode for Ending {
    fn encode(&self, out: &mut Vec<u8>) {
        let (kind, error) = match self {
            Self::Completed => ("completed", None),
            Self::Interrupted => ("interrupted", None),
            Self::Cancelled => ("aborted", None),
            Self::MaxTokens => ("max-tokens", None),
            Self::Blocked => ("blocked", None),
            Self::Error(message) => ("error", Some(object! { "message": message, "code": "UNKNOWN" })),
        };
        let by_user = (*self == Self::Cancelled).then_some(Json::trusted(r#"{"kind":"user"}"#));
        object! { "kind": kind, "reason": by_user, "error": error }.encode(out);
    }
}
