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
