//! JSON as spans of the caller's bytes, and text as JavaScript sees it.
//!
//! A [`Json`] is always a slice that `serde_json` has validated. Rules read the few members they need and pass the
//! rest on untouched, so key order, big integers and unpaired surrogate escapes survive.
//!
//! Use [`Json::pick`] for one level of a small value, and [`record!`] for a line whose members are nested or long.

mod alike;
mod input;
mod owned;
mod read;
mod record;
mod text;
mod value;
mod write;

pub use alike::{AlikeLines, fold_alike};
pub use input::{Args, FromJson, Input, Object, Quoted, to_size};
pub use owned::{JsonBuf, JsonCow};
pub use read::Row;
pub(crate) use record::record;
pub use record::{Cursor, List, Members, Record};
pub use text::{Text, clip, collapse_whitespace, first, is_blank, is_whitespace};
pub use value::{Json, MAX_SAFE_INTEGER, utf8};
pub(crate) use write::object;
pub use write::{Array, Encode, Obj, OrNull, Output};
