//! The rules for tools: their names, their schemas and their number.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use sidelog_testkit::seeded;

use super::*;

/// A request that declares `tools`, each a name and a schema, and has a step for each of the names `called`.
pub fn with_tools(provider: &str, tools: &[(&str, Value)], called: &[&str]) -> Value {
    let declare = |(name, schema): &(&str, Value)| match provider {
        "openai" => json!({"type": "function", "function": {"name": name, "parameters": schema}}),
        "openai-responses" => json!({"type": "function", "name": name, "parameters": schema}),
        "anthropic" => json!({"name": name, "input_schema": schema}),
        _ => json!({"name": name, "parametersJsonSchema": schema}),
    };
    let steps = called.iter().enumerate().flat_map(|(nth, name)| {
        let renamed = |it: Value| it.to_string().replace(r#""run""#, &json!(name).to_string()).parse().unwrap();
        step(provider, &format!("c{nth}"), "ok").map(renamed)
    });
    let mut request = request_of(provider, [prompt(provider, "a")].into_iter().chain(steps).collect::<Vec<_>>());
    let tools: Vec<_> = tools.iter().map(declare).collect();
    request["tools"] = if provider == "gemini" { json!([{"functionDeclarations": tools}]) } else { tools.into() };
    request
}

/// The values of the members `key`, at any depth.
pub fn all<'a>(value: &'a Value, key: &str) -> Vec<&'a Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| all(item, key)).collect(),
        Value::Object(members) => {
            members.iter().flat_map(|(name, it)| if name == key { vec![it] } else { all(it, key) }).collect()
        }
        _ => Vec::new(),
    }
}

/// The names that are declared, and those that are called.
pub fn names<'a>(provider: &str, request: &'a Value) -> [Vec<&'a str>; 2] {
    let list = &request[list_key(provider)];
    let calls = if provider == "gemini" { all(list, "functionCall") } else { vec![list] };
    [vec![&request["tools"]], calls]
        .map(|it| it.into_iter().flat_map(|it| all(it, "name")).map(|name| name.as_str().unwrap()).collect())
}

fn object() -> Value {
    json!({"type": "object"})
}

/// What `provider` is sent in place of `schema`, after as many repairs as `count`.
#[track_caller]
fn sent_schema(provider: &str, schema: Value, count: usize) -> Value {
    let request = repaired(provider, with_tools(provider, &[("run", schema)], &[]), &vec!["T3@null"; count].join(" "));
    ["parameters", "input_schema", "parametersJsonSchema"]
        .iter()
        .flat_map(|key| all(&request, key))
        .next()
        .unwrap()
        .clone()
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn each_tool_gets_a_legal_name_of_its_own_and_keeps_its_calls(
        provider in select(&PROVIDERS),
        written in vec(("(a|1|-|x{130})", "[ ._é]?", "[bc]?").prop_map(|(a, b, c)| a + &b + &c), 1..8),
    ) {
        let written: Vec<_> = written.iter().map(String::as_str).collect();
        let request = with_tools(provider, &written.iter().map(|&name| (name, object())).collect::<Vec<_>>(), &written);
        let result = pure("repair_request", json!({"provider": provider, "request": request})).json();
        prop_assert_eq!(problems(provider, &request).is_empty(), checker::judge(provider, &request).is_ok());
        checker::assert_valid(provider, &result["request"]);
        prop_assert_eq!(problems(provider, &result["request"]), "");
        let [declared, called] = names(provider, &result["request"]);
        let firsts = |names: &[&str]| names.iter().map(|name| names.iter().position(|it| it == name)).collect::<Vec<_>>();
        prop_assert_eq!(firsts(&called), firsts(&written));
        prop_assert!(called.iter().all(|name| declared.contains(name)));
    }
}

#[test]
fn forced_choice_follows_its_renamed_tool() {
    for (provider, choice) in [
        ("openai", json!({"tool_choice": {"type": "function", "function": {"name": "a b"}}})),
        ("openai-responses", json!({"tool_choice": {"type": "allowed_tools", "tools": [{"name": "a b"}]}})),
        ("anthropic", json!({"tool_choice": {"type": "tool", "name": "a b"}})),
        ("gemini", json!({"toolConfig": {"functionCallingConfig": {"allowedFunctionNames": ["a b"]}}})),
    ] {
        let request = with(with_tools(provider, &[("a b", object())], &["a b"]), choice);
        let expected: Value = request.to_string().replace("a b", "a_b").parse().unwrap();
        assert_eq!(repaired(provider, request, "T1@null"), expected);
    }
}

#[test]
fn one_name_may_be_in_two_namespaces_of_responses() {
    let namespace = |name| json!({"type": "namespace", "name": name, "tools": [{"type": "function", "name": "run"}]});
    let request = json!({"input": "a", "tools": [namespace("x"), namespace("y")]});
    assert_eq!(problems("openai-responses", &request), "");
}

#[test]
fn tools_that_were_answered_stay_as_they_are() {
    let tools = vec![("a b", json!({"anyOf": []})); 600];
    for provider in PROVIDERS {
        let parent = with_tools(provider, &tools, &["a b"]);
        let asked = try_side(provider, &parent, json!({"accepted": true})).json();
        assert_eq!(found(&asked["repairs"]), "");
        assert_eq!(asked["request"]["tools"], parent["tools"]);
        assert!(items(provider, &asked["request"]).starts_with(items(provider, &parent)));
        assert_eq!(names(provider, &side(provider, &parent, json!({}))["request"]), [["a_b"], ["a_b"]]);
    }
}

#[test]
fn tools_that_were_called_stay_within_the_limit() {
    let written: Vec<_> = (0..514).map(|nth| format!("t{nth}")).collect();
    let tools: Vec<_> = written.iter().map(|name| (name.as_str(), object())).collect();
    for (provider, limit) in [("openai", 128), ("gemini", 512)] {
        assert_eq!(problems(provider, &with_tools(provider, &tools[..limit], &[])), "");
        let request = with_tools(provider, &tools, &["t513"]);
        assert_eq!(problems(provider, &request), "T4@null");
        let asked = side(provider, &request, json!({}));
        let [declared, _] = names(provider, &asked["request"]);
        assert_eq!(declared, [&written[..limit - 1], &written[513..]].concat());
        assert!(lists(&asked, r#""t511", "t512""#) && !lists(&asked, "t513"), "{}", asked["repairs"]);
    }
    assert_eq!(problems("anthropic", &with_tools("anthropic", &tools, &[])), "");
    let mut with_custom = with_tools("openai", &tools[..128], &[]);
    with_custom["tools"].as_array_mut().unwrap().push(json!({"type": "custom", "custom": {"name": "patch"}}));
    assert_eq!(names("openai", &repaired("openai", with_custom, "T4@null"))[0][126..], ["t126", "patch"]);
}

#[test]
fn union_at_the_root_becomes_one_object() {
    let shape = |kind, key: &str| json!({"properties": {"kind": {"const": kind}, key: {}}, "required": [key]});
    let definitions = json!({"b": shape("b", "name")});
    let union = json!({"type": "object", "oneOf": [shape("a", "id"), {"$ref": "#/$defs/b"}], "$defs": definitions});
    let properties = json!({"kind": {"anyOf": [{"const": "a"}, {"const": "b"}]}, "id": {}, "name": {}});
    for provider in ["openai", "anthropic", "openai-responses"] {
        let expected = json!({"type": "object", "properties": properties, "$defs": definitions});
        assert_eq!(sent_schema(provider, union.clone(), 1), expected);
    }
    assert_eq!(sent_schema("gemini", union.clone(), 0), union);
}

#[test]
fn schema_of_another_type_becomes_an_object() {
    for provider in PROVIDERS {
        let wrapped = json!({"type": "object", "properties": {"input": {"type": "string"}}});
        assert_eq!(sent_schema(provider, json!({"type": "string"}), 1), wrapped);
        for schema in [json!(true), json!({"type": ["object", "null"]}), json!({"type": "OBJECT"})] {
            assert_eq!(sent_schema(provider, schema, 1), object());
        }
    }
    assert_eq!(sent_schema("anthropic", json!({}), 1), object());
    assert_eq!(sent_schema("openai", json!({}), 0), json!({}));
}

#[test]
fn each_provider_has_its_own_rules_for_properties() {
    let schema = |properties, required| json!({"type": "object", "properties": properties, "required": required});
    let written = schema(json!({"ids[]": {"type": "array"}, "type": {"default": {"type": "array"}}}), json!(["ids[]"]));
    let mut with_items = written.clone();
    with_items["properties"]["ids[]"]["items"] = json!({});
    assert_eq!(sent_schema("openai", written.clone(), 1), with_items);
    assert_eq!(
        sent_schema("anthropic", written, 1),
        schema(json!({"type": {"default": {"type": "array"}}}), json!([]))
    );
}

#[test]
fn json_schema_moves_out_of_geminis_subset() {
    let request = |key: &str, inner: Value| {
        let function = json!({"name": "run", key: {"type": "object", "properties": {"const": inner}}});
        json!({"contents": [prompt("gemini", "a")], "config": {"tools": [{"function_declarations": [function]}]}})
    };
    assert_eq!(problems("gemini", &request("parameters", json!({"type": "STRING"}))), "");
    let moved = repaired("gemini", request("parameters", json!({"const": 1})), "T3@null");
    assert_eq!(moved, request("parametersJsonSchema", json!({"const": 1})));
}

#[test]
fn very_deep_schema_is_not_followed_to_its_end() {
    let schema = format!(r#"{}"array"{}"#, r#"{"type":"object","items":"#.repeat(50_000), "}".repeat(50_000));
    let request = with_tools("openai", &[("run", "@".into())], &[]);
    let input = json!({"provider": "openai", "request": request}).to_string().replace(r#""@""#, &schema);
    assert_eq!(pure("check_request", input).json()["problems"], json!([]));
}
