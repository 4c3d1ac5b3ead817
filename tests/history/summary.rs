//! Tool inputs that the vectors leave open.

use serde_json::Value;
use sidelog_testkit::pure;

fn summary(input: &str) -> Value {
    pure("summarize_tool_input", format!(r#"{{"input":{input}}}"#)).json()
}

#[test]
fn the_json_text_is_javascripts() {
    let input = r#"{"b":1,"4294967295":1e999,"\u0037":-0,"+1":"\u00e9\/\u001B\uD83D","4294967294":[ ],"b":{ }}"#;
    assert_eq!(summary(input), r#"{"7":0,"4294967294":[],"b":{},"4294967295":null,"+1":"é/\u001b\ud83d"}"#);
}

#[test]
fn half_a_character_in_a_command_is_replaced() {
    assert_eq!(summary(r#"{"command":"echo \ud83d"}"#), "echo \u{FFFD}");
}

#[test]
fn depth_is_no_obstacle_because_only_the_start_is_shown() {
    assert_eq!(summary(&("[".repeat(10_000) + &"]".repeat(10_000))), "[".repeat(117) + "…");
}
