//! The rows that a host has queried from an agent's database, on their way to that agent's format.
//!
//! Only the host can read them, like its environment variables, and they are needed wherever those are. So they travel
//! in the [`Environment`], under the key `=rows`, which no variable can have.

use std::borrow::Cow;

use crate::error::Result;
use crate::json::{Args, Input, Json, JsonBuf, object};
use crate::log::Environment;

const KEY: &str = "=rows";

/// Variables and rows, which an [`Environment`] can borrow.
pub struct Queried(JsonBuf);

impl Queried {
    /// A call's `env` and `rows`. `None` if it has no `env`.
    pub fn argument(args: &Args<'_>) -> Result<Option<Self>> {
        args.optional::<Cow<str>>("rows")?;
        Ok(Environment::optional(args)?.map(|_| Self::of(args.get("env"), args.get("rows").if_string())))
    }

    /// The lines `rows`, and no variables.
    pub fn only(rows: &str) -> Self {
        Self::of(Json::EMPTY_OBJECT, JsonBuf::of(rows).json())
    }

    fn of(variables: Json<'_>, rows: Json<'_>) -> Self {
        Self(JsonBuf::of(object! { "env": variables.with(&[(KEY, &rows)]) }))
    }

    pub fn environment(&self) -> Result<Environment<'_>> {
        Environment::argument(&Input { bytes: self.0.json().raw().as_bytes(), max_bytes: usize::MAX }.args()?)
    }
}

/// The rows in `env`, a line each.
pub fn queried_rows(env: Environment<'_>) -> String {
    env.value(KEY).unwrap_or_default()
}
