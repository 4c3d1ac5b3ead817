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
    assert_eq!(check(provider, member(input, "profile").unwrap_or("null"), result), NO_PROBLEMS, "{result}");
}

/// The same for a result of `log_side_request`. One that starts with the agent's own request keeps that request's faults.
pub fn assert_valid_from_log(result: &str) {
    if member(result, "exchange").is_some() {
        return;
    }
    let kept: u64 = member(result, "kept").map_or(0, |kept| kept.parse().unwrap());
    let checked = check(member(result, "provider").unwrap(), member(result, "profile").unwrap(), result);
    let checked: serde_json::Value = serde_json::from_str(&checked).unwrap();
    for problem in checked["problems"].as_array().unwrap() {
        assert!(problem["index"].as_u64().is_some_and(|index| index < kept), "{problem} in {result}");
    }
}

fn check(provider: &str, profile: &str, result: &str) -> String {
    let request = member(result, "request").unwrap();
    pure("check_request", format!(r#"{{"provider":{provider},"profile":{profile},"request":{request}}}"#)).unwrap()
}
