//! What must hold for the requests that the library makes.

use crate::host::pure;
use crate::script::member;

const NO_PROBLEMS: &str = r#"{"problems":[]}"#;

/// The request that a pure call made of `input` breaks no rule, unless it keeps an answered parent that does.
pub fn assert_valid_for(input: &str, result: &str) {
    let Some(provider) = member(input, "provider") else { return };
    let may_be_answered = ["partial", "accepted"].iter().any(|key| member(input, key).is_some());
    if may_be_answered && pure("check_request", input).as_deref() != Ok(NO_PROBLEMS) {
        return;
    }
    assert_valid_as(provider, member(input, "profile").unwrap_or("null"), result);
}

/// The same for a result of `log_side_request`. One that starts with a recorded request keeps that request's faults.
pub fn assert_valid_from_log(result: &str) {
    if member(result, "exchange").is_none() {
        assert_valid_as(member(result, "provider").unwrap(), member(result, "profile").unwrap(), result);
    }
}

fn assert_valid_as(provider: &str, profile: &str, result: &str) {
    let request = member(result, "request").unwrap();
    let checked =
        pure("check_request", format!(r#"{{"provider":{provider},"profile":{profile},"request":{request}}}"#));
    assert_eq!(checked.as_deref(), Ok(NO_PROBLEMS), "{result}");
}
