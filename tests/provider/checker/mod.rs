//! A judge of requests that shares no code with the product. It reads plain values and stops at the first broken rule.
//!
//! No `Value` can hold half of a surrogate pair, so a request that gets here has passed C1.

mod anthropic;
mod gemini;
mod openai;
mod profiles;
mod responses;
mod tools;
mod values;

use serde_json::Value;
use values::Verdict;

/// What the provider's own API would say of `request`.
pub fn judge(provider: &str, request: &Value) -> Verdict {
    tools::judge(provider, request)?;
    match provider {
        "openai" => openai::judge(request),
        "anthropic" => anthropic::judge(request),
        "openai-responses" => responses::judge(request),
        "gemini" => gemini::judge(request),
        _ => panic!("no checker for {provider}"),
    }
}

/// What the servers of `profile` would say of it.
pub fn judge_as(provider: &str, profile: &str, request: &Value) -> Verdict {
    judge(provider, request)?;
    profiles::judge(provider, profile, request)
}

#[track_caller]
pub fn assert_valid(provider: &str, request: &Value) {
    assert_valid_as(provider, "standard", request);
}

#[track_caller]
pub fn assert_valid_as(provider: &str, profile: &str, request: &Value) {
    assert_eq!(judge_as(provider, profile, request), Ok(()), "the {profile} {provider} request is {request}");
}
