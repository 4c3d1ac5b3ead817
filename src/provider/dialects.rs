//! The list of dialects, and choosing one by a call's `provider` or `path` argument.
//!
//! Shared code reaches the providers' folders only through `DIALECTS`, so listing a new dialect here enables it
//! everywhere.

use std::borrow::Cow;

use super::dialect::Dialect;
use super::{anthropic, gemini, openai, responses};
use crate::error::{ErrorKind, Reason, Result};
use crate::json::{Args, Json, clip};

pub static DIALECTS: [&dyn Dialect; 4] =
    [&openai::ChatCompletions, &anthropic::Messages, &responses::Responses, &gemini::GenerateContent];

pub fn names() -> Vec<&'static str> {
    DIALECTS.iter().map(|dialect| dialect.name()).collect()
}

/// A call's `provider` argument.
pub fn argument(args: &Args<'_>) -> Result<&'static dyn Dialect> {
    named(&args.required::<Cow<str>>("provider")?)
}

/// The same where it may be left out, to mean the provider `own` of a log's agent.
pub fn argument_or(args: &Args<'_>, own: Option<&str>) -> Result<&'static dyn Dialect> {
    let unknown = || {
        let why = format!("the log does not say which API its agent speaks; give `provider`, one of {}", choices());
        ErrorKind::InvalidArgument.because(why).with_reason(Reason::NoProvider)
    };
    named(args.optional::<Cow<str>>("provider")?.as_deref().or(own).ok_or_else(unknown)?)
}

/// A call's `path` argument, without the query, which may hold a key.
pub fn path_argument(args: &Args<'_>) -> Result<Option<String>> {
    let path = args.optional::<Cow<str>>("path")?;
    Ok(path.map(|path| path.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/').into()))
}

/// The dialect of the request `body`, as a call's `provider` or `path` argument selects it, and whether the path is one
/// that streams. `None` for the path of any other endpoint.
pub fn endpoint(args: &Args<'_>, body: Json<'_>) -> Result<Option<(&'static dyn Dialect, bool)>> {
    let Some(path) = path_argument(args)? else { return Ok(Some((argument(args)?, false))) };
    let by_path = DIALECTS.into_iter().find(|dialect| dialect.is_served_at(&path, body));
    let dialect = if args.get("provider").is_nullish() { by_path } else { Some(argument(args)?) };
    Ok(dialect.map(|dialect| (dialect, path.contains(":stream") || path.ends_with("-stream"))))
}

pub fn named(name: &str) -> Result<&'static dyn Dialect> {
    DIALECTS.into_iter().find(|dialect| dialect.name() == name).ok_or_else(|| {
        ErrorKind::InvalidArgument.because(format_args!(
            "`provider` must be one of {}, not {:?}",
            choices(),
            clip(name, 40)
        ))
    })
}

/// The dialects' names, formatted for an error message.
pub fn choices() -> String {
    DIALECTS.map(|dialect| format!("{:?} ({})", dialect.name(), dialect.vocabulary().api)).join(", ")
}
