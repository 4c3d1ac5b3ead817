//! `base` and `useTools`, and the members that would stop a model from answering in words.

use sidelog_abi::INVALID_ARGUMENT;

use super::*;

fn parent(provider: &str, members: Value) -> Value {
    with(request_of(provider, [prompt(provider, "a")]), members)
}

#[test]
fn plain_side_request_changes_nothing_and_lists_nothing() {
    for provider in PROVIDERS {
        let parent = parent(provider, json!({"stream": true, "metadata": {"user": "u"}}));
        let mut asked = side(provider, &parent, json!({}));
        assert!(asked["tokens"].take().is_u64());
        let mut request = parent;
        request[list_key(provider)] = ["a", BOUNDARY, "q"].map(|words| prompt(provider, words)).into();
        let expected =
            json!({"request": request, "repairs": [], "kept": 1, "tokens": null, "profile": "standard", "skipped": 0});
        assert_eq!(asked, expected);
    }
}

#[test]
fn base_overrides_adds_and_removes_members_but_not_the_conversation() {
    for provider in PROVIDERS {
        let base = json!({"temperature": 0, "top_p": null, "absent": null, "new": [1], list_key(provider): []});
        let asked = side(provider, &parent(provider, json!({"temperature": 1, "top_p": 1})), json!({"base": base}));
        let request = &asked["request"];
        assert_eq!([&request["temperature"], &request["new"], &asked["kept"]], [&json!(0), &json!([1]), &json!(1)]);
        assert!(request.get("top_p").is_none() && request.get("absent").is_none(), "{request}");
    }
}

#[test]
fn options_of_a_stream_go_with_the_stream() {
    for provider in ["openai", "openai-responses"] {
        let streaming = parent(provider, json!({"stream": true, "stream_options": {"include_usage": true}}));
        for stream in [json!(null), json!(false)] {
            assert!(lists(&side(provider, &streaming, json!({"base": {"stream": stream}})), "stream_options"));
        }
    }
}

#[test]
fn thinking_fits_a_limit_that_base_has_lowered() {
    let thinking = json!({"max_tokens": 32000, "thinking": {"type": "enabled", "budget_tokens": 31999}});
    let asked = side("anthropic", &parent("anthropic", thinking), json!({"base": {"max_tokens": 1000}}));
    assert_eq!(asked["request"]["max_tokens"], 1000);
    assert!(asked["request"].get("thinking").is_none() && lists(&asked, "thinking"), "{asked}");
}

#[test]
fn without_tools_the_model_must_use_words_and_the_tools_stay_declared() {
    for (provider, pointer, expected) in [
        ("openai", "/tool_choice", "none"),
        ("anthropic", "/tool_choice/type", "none"),
        ("openai-responses", "/tool_choice", "none"),
        ("gemini", "/toolConfig/functionCallingConfig/mode", "NONE"),
    ] {
        let mut parent = parent(provider, json!({}));
        let asked = side(provider, &parent, json!({"useTools": false}));
        assert_eq!(asked["request"].pointer(pointer).unwrap(), expected);
        assert!(asked["request"]["tools"] == parent["tools"] && asked["repairs"] != json!([]), "{asked}");

        // A choice among no tools is refused.
        parent.as_object_mut().unwrap().remove("tools");
        assert_eq!(side(provider, &parent, json!({"useTools": false}))["request"].pointer(pointer), None);
    }
}

#[test]
fn choice_that_forces_a_call_goes_and_is_listed() {
    for (provider, name, choice) in [
        ("openai", "tool_choice", json!("required")),
        ("anthropic", "tool_choice", json!({"type": "any"})),
        ("openai-responses", "tool_choice", json!({"type": "function", "name": "run"})),
        ("gemini", "toolConfig", json!({"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["run"]}})),
    ] {
        let asked = side(provider, &parent(provider, json!({name: choice})), json!({"accepted": true}));
        assert!(["", "AUTO"].contains(&words(&asked["request"][name]).as_str()) && lists(&asked, name), "{asked}");
    }
}

#[test]
fn whatever_forces_a_call_or_a_format_goes_and_is_listed() {
    let schema = json!({"type": "json_schema", "schema": {"type": "object"}});
    let any = json!({"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["run"]}});
    for (provider, members, gone) in [
        ("openai", json!({"tool_choice": "required"}), "required"),
        ("openai", json!({"function_call": {"name": "forced"}}), "forced"),
        ("openai", json!({"response_format": schema}), "json_schema"),
        ("openai", json!({"response_format": {"type": "json_object"}}), "json_object"),
        ("anthropic", json!({"tool_choice": {"type": "any"}}), "\"any\""),
        ("anthropic", json!({"output_config": {"format": schema, "effort": "stays"}}), "json_schema"),
        ("anthropic", json!({"output_format": schema}), "json_schema"),
        ("openai-responses", json!({"tool_choice": {"type": "function", "name": "forced"}}), "forced"),
        ("openai-responses", json!({"tool_choice": {"type": "web_search"}}), "web_search"),
        ("openai-responses", json!({"text": {"format": schema, "verbosity": "stays"}}), "json_schema"),
        ("gemini", json!({"toolConfig": any}), "ANY"),
        ("gemini", json!({"toolConfig": any}), "allowedFunctionNames"),
        ("gemini", json!({"tool_config": {"function_calling_config": {"mode": "ANY"}}}), "ANY"),
        ("gemini", json!({"generationConfig": {"responseMimeType": "application/json", "seed": "stays"}}), "json"),
        ("gemini", json!({"generationConfig": {"responseSchema": {"type": "ARRAY"}}}), "ARRAY"),
    ] {
        let asked = side(provider, &parent(provider, members.clone()), json!({"accepted": true}));
        let request = asked["request"].to_string();
        assert!(!request.contains(gone) && asked["repairs"] != json!([]), "{members} gave {asked}");
        assert_eq!(request.contains("stays"), members.to_string().contains("stays"), "{asked}");
    }
}

#[test]
fn a_format_stays_if_base_asks_for_it() {
    let format = json!({"response_format": {"type": "json_object"}});
    for more in [json!({"base": format}), json!({"useTools": false, "base": format})] {
        let asked = side("openai", &parent("openai", format.clone()), more);
        assert_eq!(asked["request"]["response_format"], format["response_format"]);
    }
}

#[test]
fn max_tokens_is_set_in_the_member_that_the_model_takes() {
    let (old, new) = (json!({"max_tokens": 500}), json!({"max_completion_tokens": 500}));
    let limits = |provider, members| {
        let mut request = side(provider, &parent(provider, members), json!({"maxTokens": 500}))["request"].take();
        request.as_object_mut().unwrap().retain(|key, _| key.starts_with("max_") || key.starts_with("generation"));
        request
    };
    for model in ["o3", "o4-mini", "gpt-5", "gpt-6.3-astra", "openai/o1-pro", "ft:o4-mini:acme::1"] {
        assert_eq!(limits("openai", json!({"model": model, "max_tokens": 9})), new, "{model}");
    }
    for model in ["gpt-4o", "gpt-35-turbo", "gpt-oss-20b", "olmo-2", "mistral-large"] {
        assert_eq!(limits("openai", json!({"model": model})), old, "{model}");
    }
    assert_eq!(limits("openai", json!({"model": "my-deployment", "max_completion_tokens": 9})), new);
    assert_eq!(limits("anthropic", json!({"max_tokens": 9})), old);
    assert_eq!(limits("openai-responses", json!({})), json!({"max_output_tokens": 500}));
    assert_eq!(
        limits("gemini", json!({"generation_config": {"seed": 1, "max_output_tokens": 9}})),
        json!({"generation_config": {"seed": 1, "max_output_tokens": 500}})
    );
    assert_eq!(limits("gemini", json!({})), json!({"generationConfig": {"maxOutputTokens": 500}}));
}

#[test]
fn wrong_options_are_named() {
    for (name, value) in [
        ("base", json!([])),
        ("useTools", json!("no")),
        ("budget", json!(-1)),
        ("accepted", json!(1)),
        ("profile", json!("x")),
    ] {
        let failure = try_side("openai", &parent("openai", json!({})), json!({name: value})).failure(INVALID_ARGUMENT);
        assert!(failure.message.contains(&format!("`{name}`")), "{}", failure.message);
    }
}
