//! Bytes that must survive, and inputs that must be refused.

use sidelog_abi::{BAD_INPUT, INVALID_ARGUMENT, TOO_LARGE};

use super::*;

fn repair_text(provider: &str, request: &str) -> String {
    pure("repair_request", format!(r#"{{"provider":"{provider}","request":{request}}}"#)).text()
}

#[test]
fn valid_request_comes_back_byte_for_byte() {
    let request = "{ \"z\": 1.0,\r\n \"messages\" : [ { \"\\u0072ole\":\"user\" , \"content\":[ {\"type\":\"text\",\
                   \"text\":\"\\u00e9\\ud83d\\ude00 ]}\"} ] , \"x\":{ } } ],\t\"tools\":[ ], \"seed\":12345678901234567890123 }";
    for provider in WITH_MESSAGES {
        assert_eq!(repair_text(provider, request), format!(r#"{{"request":{request},"repairs":[]}}"#));
    }
}

#[test]
fn repair_keeps_key_order_unknown_fields_and_spelling() {
    let with = |blank| {
        format!(
            r#"{{"z":1e0,"messages":[{{"x":{{ "b":1 }},"content":[{blank}{{"text":"\u00e9", "type":"text"}}],"role":"user"}}],"a":2}}"#
        )
    };
    for provider in WITH_MESSAGES {
        let broken = with(r#"{"type":"text","text":""},"#);
        let input = format!(r#"{{"provider":"{provider}","profile":"portable","request":{broken}}}"#);
        let result = pure("repair_request", input).text();
        assert!(result.starts_with(&format!(r#"{{"request":{},"#, with(""))), "{result}");
    }
}

#[test]
fn half_characters_are_replaced_wherever_they_are() {
    for (request, index) in [
        (r#"{"messages":[{"role":"user","content":"a@"}]}"#, "0"),
        (r#"{"messages":[{"role":"user","content":"a","x":{"y":["@"]}}]}"#, "0"),
        (r#"{"messages":[{"role":"user","content":"a","k@k":1}]}"#, "0"),
        (r#"{"metadata":{"a":"a@a"},"messages":[{"role":"user","content":"a"}]}"#, "null"),
        (r#"{"k@k":1,"messages":[{"role":"user","content":"a"}]}"#, "null"),
    ] {
        for provider in WITH_MESSAGES {
            let result: Value = serde_json::from_str(&repair_text(provider, &request.replace('@', r"\ud83d"))).unwrap();
            assert_eq!(result["request"], request.replace('@', "\u{FFFD}").parse::<Value>().unwrap());
            assert_eq!(found(&result["repairs"]), format!("C1@{index}"));
        }
    }
}

#[test]
fn malformed_request_is_refused_with_the_place() {
    for (request, expected) in [
        (json!({"prompt": "a"}), "`messages` is missing; it must be an array"),
        (body([user("a"), json!(7)]), "messages[1]: `message` must be an object, not 7"),
        (body([json!({"content": "a"})]), "messages[0]: `role` is missing"),
        (body([user(7)]), "messages[0]: `content` must be a string or an array, not 7"),
        (body([user(["a"])]), r#"messages[0]: `content[0]` must be an object, not "a""#),
    ] {
        for provider in WITH_MESSAGES {
            let message =
                pure("check_request", json!({"provider": provider, "request": request})).failure(BAD_INPUT).message;
            assert!(message.starts_with(expected), "{message}");
        }
    }
}

#[test]
fn every_cut_of_the_input_is_refused_as_not_json() {
    let input = json!({"provider": "openai", "request": body([user([text("é")]), calling(&["x"])])}).to_string();
    for (end, _) in input.char_indices().skip(1) {
        assert!(pure("check_request", &input[..end]).failure(BAD_INPUT).message.starts_with("not JSON"));
    }
}

#[test]
fn wrong_arguments_are_named() {
    let request = body([user("a")]);
    for (input, expected) in [
        (json!([]), "`input` must be an object"),
        (json!({"provider": "cohere", "request": request, "question": "q"}), r#"`provider` must be one of "openai""#),
        (json!({"provider": "openai", "request": [], "question": "q"}), "`request` must be an object"),
        (json!({"provider": "openai", "request": request, "question": " "}), "`question` is blank"),
        (
            json!({"provider": "openai", "request": request, "question": "q", "partial": {}}),
            "a stream must be an array",
        ),
        (
            json!({"provider": "openai", "request": request, "question": "q", "boundaryPrompt": "x"}),
            "`boundaryPrompt` must",
        ),
    ] {
        let message = pure("side_request", input).failure(INVALID_ARGUMENT).message;
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn request_with_nothing_to_send_cannot_be_repaired() {
    for provider in WITH_MESSAGES {
        assert_eq!(problems(provider, &body(json!([]))), "C2@null");
        let failure = pure("repair_request", json!({"provider": provider, "request": body([user(json!([]))])}))
            .failure(BAD_INPUT);
        assert_eq!(failure.message, "rule C2: the request needs at least one message with content");
    }
}

#[test]
fn too_many_messages_cannot_be_repaired() {
    let messages = vec![user("a").to_string(); 100_001].join(",");
    let input = format!(r#"{{"provider":"anthropic","request":{{"messages":[{messages}]}}}}"#);
    assert!(pure("repair_request", input).failure(TOO_LARGE).message.ends_with("the limit is 100000"));
}

#[test]
fn deep_nesting_is_carried() {
    let nested = format!("{}1{}", r#"[{"content":"#.repeat(50_000), "}]".repeat(50_000));
    let request = format!(r#"{{"messages":[{{"role":"user","content":{nested}}}]}}"#);
    assert_eq!(repair_text("anthropic", &request), format!(r#"{{"request":{request},"repairs":[]}}"#));
}
