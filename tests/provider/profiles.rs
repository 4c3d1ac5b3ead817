//! Rules that only some servers have.

use super::*;

fn call_as(name: &str, provider: &str, profile: &str, request: &Value) -> Value {
    pure(name, json!({"provider": provider, "profile": profile, "request": request})).json()
}

/// `messages` suit the provider's own API, but need a repair for each of `profiles`. Returns the last repair.
#[track_caller]
fn only_for(provider: &str, profiles: &[&str], messages: Value) -> Value {
    let request = body(messages);
    assert_eq!(repaired(provider, request.clone(), ""), request);
    let mut mended = Value::Null;
    for profile in profiles {
        assert!(checker::judge_as(provider, profile, &request).is_err(), "the checker for {profile} takes {request}");
        assert_ne!(call_as("check_request", provider, profile, &request)["problems"], json!([]), "{profile}");
        mended = call_as("repair_request", provider, profile, &request)["request"].take();
        checker::assert_valid_as(provider, profile, &mended);
        assert_eq!(call_as("check_request", provider, profile, &mended)["problems"], json!([]), "{profile}: {mended}");
        let mut kept = ["alpha", "beta", "gamma"].into_iter().filter(|word| words(&request).contains(word));
        assert!(kept.all(|word| words(&mended).contains(word)), "{profile} lost words: {mended}");
    }
    mended["messages"].take()
}

fn system(words: &str) -> Value {
    json!({"role": "system", "content": words})
}

const ID: &str = "abcDEF123";

#[test]
fn roles_alternate() {
    let strict = ["template", "mistral", "portable"];
    only_for("openai", &strict, json!([user("alpha"), user("beta")]));
    only_for("openai", &strict, json!([user("alpha"), calling(&[ID]), tool(ID, "beta"), user("gamma")]));
    only_for("openai", &["template", "portable"], json!([user("a"), assistant("alpha"), assistant("beta"), user("b")]));
}

#[test]
fn one_system_message_comes_first() {
    only_for("openai", &["template", "portable"], json!([system("alpha"), system("beta"), user("gamma")]));
    only_for(
        "openai",
        &["template", "portable"],
        json!([user("alpha"), assistant("b"), system("beta"), user("gamma")]),
    );
    only_for("anthropic", &["portable"], json!([user("alpha"), system("beta"), assistant("b"), user("gamma")]));
}

#[test]
fn arguments_are_json() {
    for arguments in ["", "alpha", r#"{"cut": "alpha"#] {
        let mut said = calling(&[ID]);
        said["tool_calls"][0]["function"]["arguments"] = arguments.into();
        only_for("openai", &["template", "portable"], json!([user("a"), said, tool(ID, "beta")]));
    }
}

#[test]
fn ids_have_nine_characters_and_stay_distinct() {
    let messages = json!([user("a"), calling(&["call_1", "call_2"]), tool("call_1", "alpha"), tool("call_2", "beta")]);
    let mended = only_for("openai", &["portable", "mistral"], messages);
    assert_eq!(mended[3], tool(mended[1]["tool_calls"][1]["id"].as_str().unwrap(), "beta"));
}

#[test]
fn reasoning_goes_back_with_calls() {
    only_for("openai", &["deepseek", "kimi"], json!([user("a"), calling(&["x"]), tool("x", "ok")]));
    let partial = recording("openai", "reasoning-and-calls");
    let asked = side("openai", &body([user("a")]), json!({"partial": partial, "profile": "kimi"}));
    assert_eq!(asked["request"]["messages"][1]["reasoning_content"], "The lockfile may be stale.");
}

#[test]
fn called_tools_are_declared() {
    for provider in WITH_MESSAGES {
        let [call, result] = step(provider, ID, "ok");
        only_for(provider, &["bedrock", "portable"], json!([user("a"), call, result]));
    }
}

#[test]
fn user_speaks_first() {
    for provider in WITH_MESSAGES {
        let mended = only_for(provider, &["bedrock", "portable"], json!([assistant("alpha"), user("beta")]));
        assert_eq!(mended.as_array().unwrap()[1..], [assistant("alpha"), user("beta")]);
    }
}

#[test]
fn empty_text_goes_and_an_empty_result_says_so() {
    let messages = json!([user([text(""), text("a")]), calling(&[ID]), tool(ID, "")]);
    let mended = only_for("openai", &["portable", "bedrock"], messages);
    assert_eq!(mended, json!([user([text("a")]), calling(&[ID]), tool(ID, "(no output)")]));
    only_for("openai", &["portable", "bedrock"], json!([user("alpha"), assistant(""), user(""), user("beta")]));
}

#[test]
fn text_moves_before_the_calls_but_not_across_thinking() {
    let blocks = [thinking("1"), tool_use("x"), thinking("2"), tool_use("y"), text("late")];
    let results = user([tool_result("x", "ok"), tool_result("y", "ok")]);
    let mut request = request_of("anthropic", [user("a"), assistant(blocks), results]);
    assert_eq!(problems("anthropic", &request), "");
    request = call_as("repair_request", "anthropic", "portable", &request)["request"].take();
    assert_eq!(
        request["messages"][1],
        assistant([thinking("1"), tool_use("x"), thinking("2"), text("late"), tool_use("y")])
    );
}

#[test]
fn thinking_opens_its_message() {
    let messages = json!([user("a"), assistant([text("t"), thinking("1"), text("u")]), user("b")]);
    assert_eq!(only_for("anthropic", &["portable"], messages)[1], assistant([text("t"), text("u")]));
}

#[test]
fn prefill_is_followed_by_a_user_message() {
    let mended = only_for("anthropic", &["portable"], json!([user("a"), assistant("It is")]));
    assert_eq!(mended, json!([user("a"), assistant("It is"), user("Continue.")]));
}

#[test]
fn call_and_its_declaration_keep_the_same_name() {
    let mut request = request_of("openai", [user("a"), calling(&[ID]), tool(ID, "ok")]);
    request["tool_choice"] = json!({"type": "function", "function": {"name": "run"}});
    let request: Value = request.to_string().replace("\"run\"", "\"files.list\"").parse().unwrap();
    for profile in ["standard", "portable"] {
        let mended = &call_as("repair_request", "openai", profile, &request)["request"];
        let [declared, chosen] = [&mended["tools"][0], &mended["tool_choice"]].map(|it| &it["function"]["name"]);
        assert_eq!([declared, chosen], [&mended["messages"][1]["tool_calls"][0]["function"]["name"]; 2]);
    }
}

#[test]
fn profile_follows_from_the_models_name_where_that_is_plain() {
    for (model, profile) in [
        ("mistral-large-2512", "mistral"),
        ("mistralai/Devstral-Small", "mistral"),
        ("codestral-latest", "mistral"),
        ("deepseek-chat", "deepseek"),
        ("moonshotai/kimi-k2", "kimi"),
        ("gpt-5", "standard"),
        ("my-model", "standard"),
    ] {
        let parent = json!({"model": model, "messages": [user("a")]});
        let asked = side("openai", &parent, json!({"partial": recording("openai", "reasoning-and-calls")}));
        assert_eq!(asked["profile"], profile);
        checker::assert_valid_as("openai", profile, &asked["request"]);
        assert_eq!(side("openai", &parent, json!({"profile": "standard"}))["profile"], "standard");
        assert_eq!(side("openai", &body([user("a")]), json!({"base": {"model": model}}))["profile"], profile);
    }
}

#[test]
fn new_calls_are_told_in_words_unless_the_server_has_taken_ones_like_them() {
    let sent_as_calls = |earlier: &[&str], new: &[&str]| {
        let results = earlier.iter().map(|id| tool(id, "ok"));
        let step = (!earlier.is_empty()).then(|| calling(earlier));
        let parent = body([user("a")].into_iter().chain(step).chain(results).collect::<Value>());
        let partial = [openai_chunk(calling(new)), openai_finish("tool_calls")];
        let asked = side("openai", &parent, json!({"partial": partial, "profile": "template"}));
        assert!(
            asked["kept"] == items("openai", &parent).len() && words(&asked["request"]).contains(RUNNING),
            "{asked}"
        );
        items("openai", &asked["request"]).contains(&calling(new))
    };
    assert!(sent_as_calls(&["a1"], &["b1"]) && sent_as_calls(&["a1", "a2"], &["b1", "b2", "b3"]));
    assert!(!sent_as_calls(&[], &["b1"]) && !sent_as_calls(&["a1"], &["b1", "b2"]) && !sent_as_calls(&[ID], &["b1"]));
}

#[test]
fn where_roles_alternate_the_boundary_and_the_question_are_one_message() {
    let asked = side("openai", &body([user("a")]), json!({"profile": "template"}));
    let [first, bridge, last] = items("openai", &asked["request"]) else { panic!("{asked}") };
    assert!(*first == user("a") && bridge["role"] == "assistant" && last["role"] == "user", "{asked}");
    assert!(last["content"].as_str().is_some_and(|said| said.starts_with(BOUNDARY) && said.ends_with('q')), "{asked}");
}
