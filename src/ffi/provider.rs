//! Entry points for the requests and streams of model providers.

use std::borrow::Cow;

use super::boundary::Reply;
use crate::context::ViewedLog;
use crate::json::{Input, Json, Object};
use crate::live::LiveChunk;
use crate::provider::{self, Arguments, Question};

/// # Provider requests
///
/// A valid request that asks `question` beside a running agent. `provider` is "openai" (Chat Completions) or
/// "anthropic" (Messages). `request` is the agent's request body, with any tool results that have arrived at its end,
/// and `partial` is the payloads of its stream so far. What is valid in `request` is kept as it is. With `followUp`,
/// they are the thread's own last request and answer. docs/requests.md has the details and the rules.
///
/// Input:  {provider, request, partial?, question, boundaryPrompt?, followUp?}
/// Result: {request, repairs: [{rule, index, message}]}
/// Errors: BAD_INPUT for a request or stream that is not this provider's; TOO_LARGE past its limit on messages
pub fn side_request(input: Input<'_>) -> Reply<'_> {
    let mut args = Arguments::parse(input)?;
    let follow_up = args.optional("followUp")?.unwrap_or(false);
    let question = Question::new(args.required("question")?, args.optional("boundaryPrompt")?, follow_up)?;
    let partial: Vec<Json> = args.optional("partial")?.unwrap_or_default();
    let (dialect, request) = provider::read_arguments(&mut args)?;
    provider::side_request(dialect, request, &partial, question)
}

/// The same from a log of any format, as if it had only `at` events. `base` is a partial request body. Each
/// member but `messages` wins over what the log says, and a null one removes it.
///
/// Input:  {provider, question, at?, live?, boundaryPrompt?, base?}
/// Result: {request, repairs: [{rule, index, message}]}
/// Errors: INVALID_ARGUMENT if neither the log nor `base` names a model
pub fn log_side_request<'a>(log: &mut ViewedLog, input: Input<'a>) -> Reply<'a> {
    let args = input.args()?;
    let dialect = provider::named(&args.required::<Cow<str>>("provider")?)?;
    let question = Question::new(args.required("question")?, args.optional("boundaryPrompt")?, false)?;
    let Object(base) = args.optional("base")?.unwrap_or(Object(Json::EMPTY_OBJECT));
    let (events, live) = (log.events().at(args.optional("at")?)?, LiveChunk::argument(&args)?);
    provider::log_side_request(dialect, events, &live, base, question)
}

/// The rules that a request breaks. `index` is the position in `messages`, or null for the rest of the request.
///
/// Input:  {provider, request}
/// Result: {problems: [{rule, index, message}]}
/// Errors: BAD_INPUT for a request that is not this provider's
pub fn check_request(input: Input<'_>) -> Reply<'_> {
    let (dialect, request) = provider::read_arguments(&mut Arguments::parse(input)?)?;
    Ok(provider::check(dialect, request))
}

/// The request with every problem repaired. A valid one comes back byte for byte.
///
/// Input:  {provider, request}
/// Result: {request, repairs: [{rule, index, message}]}
/// Errors: BAD_INPUT for a request that is not this provider's or has no message; TOO_LARGE past its limit on messages
pub fn repair_request(input: Input<'_>) -> Reply<'_> {
    let (dialect, request) = provider::read_arguments(&mut Arguments::parse(input)?)?;
    provider::repair(dialect, request)
}

/// The assistant message in a stream's payloads so far, fit to be appended to `messages`. It leaves out calls that are
/// cut off and thinking that is not signed, and is null while that leaves nothing. Unknown payloads are ignored.
///
/// Input:  {provider, chunks}
/// Result: {message, complete}
/// Errors: BAD_INPUT for a stream that is not this provider's, or payloads that are still strings
pub fn accumulate_stream(input: Input<'_>) -> Reply<'_> {
    let args = input.args()?;
    let dialect = provider::named(&args.required::<Cow<str>>("provider")?)?;
    provider::accumulate(dialect, &args.required::<Vec<Json>>("chunks")?)
}
