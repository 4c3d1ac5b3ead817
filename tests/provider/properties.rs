//! What holds for any request, however broken.

use proptest::prelude::*;
use proptest::sample::select;
use sidelog_testkit::{Reply, seeded};

use super::generate::{HALF, conversations};
use super::*;

/// With the settings that bring in the most rules.
fn request(provider: &str, messages: &[Value]) -> Value {
    json!({"thinking": {"type": "enabled"}, "store": false, list_key(provider): messages})
}

fn call(name: &str, provider: &str, profile: &str, request: &Value) -> Reply {
    let input = json!({"provider": provider, "profile": profile, "request": request, "question": "q"});
    pure(name, input.to_string().replace(HALF, r"\ud83d"))
}

/// `None` if nothing is left of `messages`.
fn repair(provider: &str, profile: &str, messages: &[Value]) -> Option<Value> {
    let reply = call("repair_request", provider, profile, &request(provider, messages));
    if reply.status != sidelog_abi::OK {
        assert!(reply.failure(sidelog_abi::BAD_INPUT).message.starts_with("rule C2"));
        return None;
    }
    Some(reply.json()["request"].take())
}

fn profiles() -> impl Strategy<Value = &'static str> {
    prop_oneof![Just("standard"), select(&["template", "mistral", "deepseek", "bedrock", "portable"])]
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn repair_leaves_no_problem_and_a_second_changes_nothing((provider, messages, _) in conversations(), profile in profiles()) {
        let Some(once) = repair(provider, profile, &messages) else { return Ok(()) };
        checker::assert_valid_as(provider, profile, &once);
        let twice = call("repair_request", provider, profile, &once).text();
        prop_assert_eq!(twice, format!(r#"{{"request":{once},"repairs":[]}}"#), "{} for {}", profile, json!(messages));
    }

    #[test]
    fn side_request_is_valid((provider, messages, _) in conversations(), profile in profiles()) {
        let asked = call("side_request", provider, profile, &request(provider, &messages)).json();
        checker::assert_valid_as(provider, profile, &asked["request"]);
    }

    #[test]
    fn check_and_the_checker_agree_on_what_is_valid((provider, messages, _) in conversations()) {
        let request = request(provider, &messages);
        let (problems, verdict) = (problems(provider, &request), checker::judge(provider, &request));
        prop_assert_eq!(problems.is_empty(), verdict.is_ok(), "{:?} and {:?} for {}", problems, verdict, request);
    }

    #[test]
    fn valid_prefix_is_never_altered((provider, first, more) in conversations()) {
        // A turn in which a server tool is pending is not over, so the prefix ends with a prompt.
        let valid = repair(provider, "standard", &[first, vec![prompt(provider, "go on")]].concat()).unwrap();
        let prefix = items(provider, &valid);
        for name in ["repair_request", "side_request"] {
            let result = call(name, provider, "standard", &request(provider, &[prefix, &more].concat())).json();
            checker::assert_valid(provider, &result["request"]);
            prop_assert!(items(provider, &result["request"]).starts_with(prefix), "{} became {}", valid, result);
        }
    }
}
