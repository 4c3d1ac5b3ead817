//! What must hold for the requests that the library makes.

use crate::host::pure;
use crate::script::member;

/// The request in `result` breaks no rule. `provider` is a JSON string.
pub fn assert_valid(provider: &str, result: &str) {
    let request = member(result, "request").unwrap();
    let checked = pure("check_request", format!(r#"{{"provider":{provider},"request":{request}}}"#));
    assert_eq!(checked.as_deref(), Ok(r#"{"problems":[]}"#), "{result}");
}
