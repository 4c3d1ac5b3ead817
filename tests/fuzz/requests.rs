//! Input from which a request could be made that `check_request` does not accept.

use serde_json::json;
use sidelog_abi::BAD_INPUT;
use sidelog_testkit::pure;

#[test]
fn a_streamed_block_of_the_other_provider_is_refused() {
    let stream = json!([{"type": "message_start", "message": {"content": [{"type": "image_url"}]}}]);
    let request = json!({"messages": [{"role": "user", "content": "Hi"}]});
    let input =
        json!({"provider": "anthropic", "request": request, "question": "Why?", "partial": stream, "chunks": stream});
    for name in ["side_request", "accumulate_stream"] {
        assert!(pure(name, &input).failure(BAD_INPUT).message.contains("an `image_url` part"));
    }
}

#[test]
fn only_the_assistants_calls_have_their_tools_declared() {
    let call = json!({"id": "a", "type": "function", "function": {"name": "f?", "arguments": "{}"}});
    let request = json!({"messages": [{"role": "user", "content": "q", "tool_calls": [call]}]});
    let repaired = pure("repair_request", json!({"provider": "openai", "profile": "portable", "request": request}));
    assert_eq!(repaired.json(), json!({"request": request, "repairs": []}));
}
