//! What must hold for the requests that the library makes.

use crate::host::pure;
use crate::script::member;

const NO_PROBLEMS: &str = r#"{"problems":[]}"#;

/// Like [`assert_valid`], for the `input` of a pure call. A parent that was answered is kept even if it breaks a rule.
pub fn assert_valid_for(input: &str, result: &str) {
    let Some(provider) = member(input, "provider") else { return };
    let may_be_answered = ["partial", "accepted"].iter().any(|key| member(input, key).is_some());
    if may_be_answered && pure("check_request", input).as_deref() != Ok(NO_PROBLEMS) {
        return;
    }
    assert_valid_as(provider, member(input, "profile").unwrap_or("null"), result);
}

/// The request in `result` breaks no rule. `provider` is a JSON string.
pub fn assert_valid(provider: &str, result: &str) {
    assert_valid_as(provider, "null", result);
}

fn assert_valid_as(provider: &str, profile: &str, result: &str) {
    let request = member(result, "request").unwrap();
    let checked =
        pure("check_request", format!(r#"{{"provider":{provider},"profile":{profile},"request":{request}}}"#));
    assert_eq!(checked.as_deref(), Ok(NO_PROBLEMS), "{result}");
}
