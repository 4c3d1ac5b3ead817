//! Entry points for the requests and streams of model providers.

use super::boundary::Reply;
use crate::context::ViewedLog;
use crate::json::Input;
use crate::live::LiveChunk;
use crate::log::Environment;
use crate::memory::Cost;
use crate::provider::{self, Arguments, Profile, SideOptions};

/// A request is read into a tree of spans, and a stream into its parts.
const COST: Cost = Cost { copies: 6, per_item: 640 };

/// # Provider requests
///
/// A valid request that asks `question` beside a running agent. `provider` is "openai" (Chat Completions), "anthropic"
/// (Messages), "openai-responses" or "gemini". `request` is the agent's request body, with any tool results that have
/// arrived at its end, and `partial` is the payloads of its stream so far, or its whole response. With `followUp`, they
/// are the thread's own last request and answer.
///
/// Once `partial` has begun, or with `accepted`, the messages of `request` are kept byte for byte. `profile` adds the
/// rules of some kind of server. The members of `base` override the parent's, and a null one removes it. The parent's
/// response format goes, unless `base` has it. `maxTokens` limits the answer, in the member that the model takes. With
/// `useTools: false` the model has to answer in words. `budget` is the most input tokens to send. `kept` counts the
/// parent's first messages that are unchanged, `tokens` errs high, and `skipped` counts payloads that were not
/// understood. docs/requests.md has the details and the rules.
///
/// Input:  {provider, request, partial?, question, boundaryPrompt?, followUp?, profile?, accepted?, base?, maxTokens?,
///          useTools?, budget?}
/// Result: {request, repairs: [{rule, index, message}], kept, tokens, profile, skipped}
/// Errors: BAD_INPUT for a request or stream that is not this provider's; UNSUPPORTED for a history that the server
///         holds and cannot fork; TOO_LARGE past `budget` or the provider's limit on messages
pub fn side_request(input: Input<'_>) -> Reply<'_> {
    COST.of_json(input.bytes)?;
    let mut arguments = Arguments::parse(input)?;
    let args = arguments.plain();
    let (options, partial) = (SideOptions::read(&args)?, args.optional("partial")?.unwrap_or_default());
    provider::side_request(provider::argument(&args)?, arguments.request()?, &partial, &options)
}

/// The same from a log of any format, as if it had only `at` events. Left out, `provider` is the one that the log's agent
/// speaks. A request to the agent's own API starts with the one that it last sent, where the log can give that; send
/// `headers` with it. A request to any other carries all that the model saw. `missing` has a sentence for each thing that
/// the log could not give. `model` is null only for "gemini", whose body names none. docs/agents.md has the details.
/// From a wire log, `exchange` is the number of the request whose URL and headers to use.
///
/// `server` is the agent's name for the server that it used, or null. `atMaker` says that this is the server of
/// `provider`'s own maker. Unless it is true, post the request only where the user has chosen. With `env`, as for
/// `sidelog_v1_list_sessions`, it is also false if the agent's settings give that server another URL. With `env`
/// and no `at`, the model is also told the `status` that `sidelog_v1_log_info` gives.
///
/// Input:  {provider?, question, at?, live?, boundaryPrompt?, followUp?, profile?, base?, maxTokens?, useTools?, budget?,
///          env?}
/// Result: {request, repairs: [{rule, index, message}], kept, tokens, profile, skipped, provider, model, headers, missing,
///          exchange?, server, atMaker}
/// Errors: INVALID_ARGUMENT if neither `base` nor the log names a model of this provider; TOO_LARGE past `budget`
pub fn log_side_request<'a>(log: &mut ViewedLog, input: Input<'a>) -> Reply<'a> {
    let args = input.args()?;
    let (at, env) = (args.optional("at")?, Environment::optional(&args)?);
    let status = log.status(env.filter(|_| at.is_none()), input.max_bytes);
    let events = log.events().at(at)?;
    let last = log.as_parent().last_request(events, env, false)?;
    let (dialect, mut options) = (provider::argument_or(&args, last.provider)?, SideOptions::read(&args)?);
    if let Some(status) = status {
        options.set_parent_status(status.state.missing(), status.account());
    }
    // The result cannot borrow from the log, whose lock is released before it is copied out.
    provider::log_side_request(dialect, events, &last, &LiveChunk::argument(&args)?, &options, |asked| {
        asked.result().parts().collect::<Vec<_>>().concat().into()
    })
}

/// The rules that a request breaks. `index` is the position in its list of messages, or null for the rest of it.
///
/// Input:  {provider, request, profile?}
/// Result: {problems: [{rule, index, message}]}
/// Errors: BAD_INPUT for a request that is not this provider's
pub fn check_request(input: Input<'_>) -> Reply<'_> {
    COST.of_json(input.bytes)?;
    let mut arguments = Arguments::parse(input)?;
    let args = arguments.plain();
    provider::check(provider::argument(&args)?, arguments.request()?, Profile::argument(&args)?)
}

/// The request with every problem repaired. A valid one comes back byte for byte.
///
/// Input:  {provider, request, profile?}
/// Result: {request, repairs: [{rule, index, message}]}
/// Errors: BAD_INPUT for a request that is not this provider's or has no message; TOO_LARGE past its limit on messages
pub fn repair_request(input: Input<'_>) -> Reply<'_> {
    COST.of_json(input.bytes)?;
    let mut arguments = Arguments::parse(input)?;
    let args = arguments.plain();
    provider::repair(provider::argument(&args)?, arguments.request()?, Profile::argument(&args)?)
}

/// The reply in a stream's payloads so far, or in a whole response, fit to be appended to the request: a message, or for
/// "openai-responses" a list of items. It leaves out calls that are cut off and reasoning that cannot be sent back, and
/// is null while that leaves nothing. `usage` and `stopReason` are the provider's own, or null. `skipped` counts the
/// payloads that were not understood.
///
/// Input:  {provider, chunks}
/// Result: {message, complete, usage, stopReason, skipped}
/// Errors: BAD_INPUT for a stream that is not this provider's, or payloads that are still strings
pub fn accumulate_stream(input: Input<'_>) -> Reply<'_> {
    COST.of_json(input.bytes)?;
    let args = input.args()?;
    provider::accumulate(provider::argument(&args)?, &args.required("chunks")?)
}
