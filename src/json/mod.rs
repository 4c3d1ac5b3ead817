//! JSON as spans of the caller's bytes, and text as JavaScript sees it.
//!
//! A [`Json`] is always a slice that `serde_json` has validated. Rules read the few members they need and pass the
//! rest on untouched, so key order, big integers and unpaired surrogate escapes survive.
//!
//! The functions marked `#[inline(never)]` have hundreds of callers each. Inlined, they would be a tenth of the library.

mod alike;
mod buf;
mod field;
mod indexed;
mod input;
mod members;
mod quoted;
mod read;
mod rewrite;
mod shared;
mod span;
mod text;
mod value;
mod write;

pub use alike::fold_alike;
pub use buf::JsonBuf;
pub use field::{FromJson, Object, to_size};
pub use indexed::{Indexed, MemberIndex};
pub use input::{Args, Input};
pub use quoted::Quoted;
pub use read::Row;
pub use shared::SharedJson;
pub use text::{Text, clip, collapse_whitespace, first, is_blank, is_whitespace};
pub use value::{Json, MAX_SAFE_INTEGER, utf8};
pub(crate) use write::object;
pub use write::{Array, Encode, Obj, OrNull, Output};
