//! The manual's example and its table of profiles, against the library.

use std::collections::BTreeSet;
use std::fs;

use sidelog_testkit::root;

use super::*;

fn manual() -> String {
    fs::read_to_string(root().join("docs/requests.md")).unwrap()
}

#[test]
fn example_gives_the_request_that_is_shown() {
    let manual = manual();
    let mut blocks = manual.split("```json").skip(1).map(|rest| rest.split("```").next().unwrap());
    let asked = pure("side_request", blocks.next().unwrap()).json();
    assert_eq!(asked["request"], blocks.next().unwrap().parse::<Value>().unwrap());
}

struct Row {
    profile: String,
    adds: BTreeSet<String>,
    models: BTreeSet<String>,
}

fn table() -> Vec<Row> {
    let names = |cell: &str| cell.split([',', '`', ' ']).filter(|it| !it.is_empty()).map(String::from).collect();
    let row = |line: &str| {
        let cells: Vec<_> = line.split('|').collect();
        Row { profile: cells[1].trim_matches([' ', '`']).into(), adds: names(cells[3]), models: names(cells[4]) }
    };
    let manual = manual();
    let lines = manual.lines().skip_while(|line| !line.starts_with("| `profile` | For |")).skip(2);
    lines.take_while(|line| line.starts_with('|')).map(row).collect()
}

/// For each rule that a profile can add, a request that the provider's own API takes and that rule does not.
fn probes() -> Vec<(&'static str, &'static str, Value)> {
    let system = json!({"role": "system", "content": "s"});
    let mut unparsed = calling(&["x"]);
    unparsed["tool_calls"][0]["function"]["arguments"] = "ls".into();
    let called = body([user("a"), unparsed, with(tool("x", ""), json!({"is_error": true}))]);
    let [call, response] = step("gemini", "x", "ok");
    let late = assistant([text("t"), thinking("s"), text("u")]);
    let mut probes = vec![
        ("P1", "openai", body([user("a"), user("b")])),
        ("P2", "openai", body([user("a"), system.clone()])),
        ("A7", "anthropic", body([user("a"), assistant([tool_use("x"), text("t")]), user([tool_result("x", "ok")])])),
        ("A15", "anthropic", body([user("a"), late, user("b")])),
        ("A17", "anthropic", body([user("a"), assistant("b")])),
        ("A19", "anthropic", body([user("a"), system])),
        ("A21", "anthropic", body([assistant("a"), user("b")])),
        ("G7", "gemini", request_of("gemini", [prompt("gemini", "a"), call, response])),
    ];
    probes.extend(["P3", "P4", "P5", "P6", "P7", "C3", "O10"].map(|rule| (rule, "openai", called.clone())));
    probes
}

#[test]
fn table_has_every_profile_with_the_rules_that_it_adds() {
    let listed: Vec<_> = table().into_iter().map(|row| row.profile).collect();
    assert_eq!(json!(listed), pure("capabilities", "").json()["profiles"]);
    for Row { profile, adds, .. } in table() {
        let applies = |(rule, provider, request): &(&str, &str, Value)| {
            let call = if *rule == "P7" { "side_request" } else { "repair_request" };
            let result =
                pure(call, json!({"provider": provider, "profile": profile, "request": request, "question": "q"}));
            found(&result.json()["repairs"]).contains(&format!("{rule}@"))
        };
        let applied: BTreeSet<_> = probes().into_iter().filter(applies).map(|probe| probe.0.to_string()).collect();
        assert_eq!(applied, adds, "{profile}");
    }
}

#[test]
fn each_name_in_the_table_chooses_its_profile() {
    for Row { profile, models, .. } in table() {
        for model in models {
            let parent = json!({"model": format!("my-{model}-7b"), "messages": [user("a")]});
            assert_eq!(side("openai", &parent, json!({}))["profile"], profile, "{model}");
        }
    }
}
