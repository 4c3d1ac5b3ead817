//! `tokens`, and fitting a side request into a `budget`.

use sidelog_abi::TOO_LARGE;

use super::*;

const SYSTEM: &str = "You maintain a compiler.";

/// Four turns, each with a long result. The last is open.
fn parent(provider: &str) -> Value {
    let mut list = Vec::new();
    for turn in 1..=4 {
        list.push(prompt(provider, &format!("Task {turn}: {}", "please ".repeat(60))));
        list.extend(step(
            provider,
            &format!("call{turn}"),
            &format!("Output {turn}: {}", "naïve 😀 line\n".repeat(300)),
        ));
        list.push(answer(provider, &format!("Answer {turn}.")));
    }
    list.pop();
    let system = match provider {
        "openai" => {
            list.insert(0, json!({"role": "system", "content": SYSTEM}));
            json!({})
        }
        "anthropic" => json!({"system": SYSTEM}),
        "openai-responses" => json!({"instructions": SYSTEM}),
        _ => json!({"systemInstruction": {"parts": [{"text": SYSTEM}]}}),
    };
    with(request_of(provider, list), system)
}

fn tokens(result: &Value) -> u64 {
    result["tokens"].as_u64().unwrap()
}

#[test]
fn request_within_its_budget_is_untouched() {
    for provider in PROVIDERS {
        let free = side(provider, &parent(provider), json!({}));
        assert_eq!(side(provider, &parent(provider), json!({"budget": tokens(&free)})), free);
    }
}

#[test]
fn old_results_are_shortened_before_any_turn_goes() {
    for provider in PROVIDERS {
        let budget = tokens(&side(provider, &parent(provider), json!({}))) * 9 / 10;
        let asked = side(provider, &parent(provider), json!({"budget": budget, "accepted": true}));
        let said = words(&asked["request"]);
        assert!(said.contains("Task 1") && said.contains("Answer 1") && asked["repairs"] != json!([]), "{provider}");
        assert!(items(provider, &asked["request"]).contains(items(provider, &parent(provider)).last().unwrap()));
    }
}

#[test]
fn every_budget_is_met_by_a_valid_request_or_refused() {
    for provider in PROVIDERS {
        for profile in ["standard", "template", "mistral"] {
            let parent = parent(provider);
            let mut budget = tokens(&try_side(provider, &parent, json!({"profile": profile})).json());
            let mut smallest = String::new();
            loop {
                budget = budget * 9 / 10;
                let reply = try_side(provider, &parent, json!({"budget": budget, "profile": profile}));
                if reply.status != sidelog_abi::OK {
                    assert!(
                        reply.failure(TOO_LARGE).message.contains("budget") && budget < 600,
                        "{provider}: {budget}"
                    );
                    break;
                }
                let asked = reply.json();
                checker::assert_valid_as(provider, profile, &asked["request"]);
                assert!(tokens(&asked) <= budget, "{asked}");
                let pairs = items(provider, &parent).iter().zip(items(provider, &asked["request"]));
                assert_eq!(asked["kept"], pairs.take_while(|(before, after)| before == after).count(), "{asked}");
                smallest = words(&asked["request"]);
                assert!([SYSTEM, "Task 4", BOUNDARY].iter().all(|stays| smallest.contains(stays)), "{asked}");
                let turns_left = ["Task 1", "Task 2", "Task 3"].map(|task| smallest.contains(task));
                assert!(turns_left.is_sorted(), "the oldest turns go first: {asked}");
            }
            assert!(!smallest.contains("Task 1"), "{provider}");
        }
    }
}

#[test]
fn thinking_signed_after_a_shortened_result_goes() {
    let [call, result] = step("anthropic", "x", &"line\n".repeat(2000));
    let parent = body([user("a"), call, result, assistant([thinking("s"), text("So.")]), user("b")]);
    let asked = side("anthropic", &parent, json!({"budget": 1000, "accepted": true}));
    assert!(!asked["request"].to_string().contains("signature"), "{asked}");
}

#[test]
fn estimate_starts_from_the_usage_that_the_parent_reported() {
    for provider in PROVIDERS {
        let stream = json!(recording(provider, "text")).to_string();
        let reported = stream
            .replace(":21", ":90000")
            .replace(r#"cache_read_input_tokens":12"#, r#"cache_read_input_tokens":90000"#);
        let parent = request_of(provider, [prompt(provider, "a")]);
        let estimate = tokens(&side(provider, &parent, json!({"partial": reported.parse::<Value>().unwrap()})));
        assert!((90_001..91_000).contains(&estimate), "{provider}: {estimate}");
    }
}

#[test]
fn image_is_not_counted_by_the_length_of_its_encoding() {
    let data = format!("iVBORw0KGgoA{}", "Zm9v".repeat(200_000));
    let url = format!("data:image/png;base64,{data}");
    for (provider, message) in [
        ("openai", user([json!({"type": "image_url", "image_url": {"url": url}})])),
        (
            "anthropic",
            user([json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}})]),
        ),
        ("openai-responses", user([json!({"type": "input_image", "image_url": url})])),
        ("gemini", json!({"role": "user", "parts": [{"inlineData": {"mimeType": "image/png", "data": data}}]})),
    ] {
        let estimate = tokens(&side(provider, &request_of(provider, [message]), json!({})));
        assert!((1000..10_000).contains(&estimate), "{provider}: {estimate}");
    }
}

#[test]
fn a_question_that_cannot_fit_is_refused_and_never_cut() {
    for provider in PROVIDERS {
        let task = prompt(provider, &"please ".repeat(3000));
        let [call, result] = step(provider, "x", "ok");
        let streaming = json!(Vec::from_iter((provider == "openai").then(|| openai_chunk(json!({"content": "Hi"})))));
        let parents = [
            (vec![task.clone(), call, result], json!([])),
            (vec![task.clone()], streaming),
            (vec![task, prompt(provider, "<env>Linux</env>")], json!([])),
        ];
        for (list, partial) in parents {
            for (profile, accepted) in
                ["standard", "template", "mistral"].into_iter().flat_map(|it| [(it, true), (it, false)])
            {
                let options = json!({"budget": 1000, "profile": profile, "accepted": accepted, "partial": partial});
                let reply = try_side(provider, &request_of(provider, list.clone()), options);
                assert_eq!(reply.status, TOO_LARGE, "{provider}, {profile}, {accepted}");
            }
        }
    }
}

#[test]
fn system_prompt_after_an_unknown_item_stays() {
    let long = "please ".repeat(3000);
    let system = json!({"role": "developer", "content": SYSTEM});
    let list = [json!({"type": "future"}), system, user(long), assistant("Done."), user("Next.")];
    let asked =
        side("openai-responses", &request_of("openai-responses", list), json!({"budget": 1000, "accepted": true}));
    assert!(words(&asked["request"]).contains(SYSTEM) && !words(&asked["request"]).contains("please"));
}
