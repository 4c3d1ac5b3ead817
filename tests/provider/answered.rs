//! A request that a server has begun to answer is kept as it is, whatever it holds.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use sidelog_testkit::seeded;

use super::*;

/// The first payload of a reply, which says nothing yet.
fn first_payload(provider: &str) -> Value {
    json!(recording(provider, "text")[..1])
}

/// A conversation that breaks a rule: its first result has no call.
fn odd(provider: &str) -> Value {
    let [_, result] = step(provider, "gone", "ok");
    request_of(provider, [prompt(provider, "a"), result, answer(provider, "b"), prompt(provider, "c")])
}

#[test]
fn a_first_payload_or_the_callers_word_is_evidence() {
    for provider in PROVIDERS {
        let parent = odd(provider);
        assert_eq!(side(provider, &parent, json!({}))["kept"], 1, "{provider}");
        for evidence in [json!({"partial": first_payload(provider)}), json!({"accepted": true})] {
            let result = try_side(provider, &parent, evidence).json();
            assert!(items(provider, &result["request"]).starts_with(items(provider, &parent)), "{result}");
            assert_eq!(result["kept"], 4);
        }
    }
}

#[test]
fn an_error_in_place_of_a_reply_is_no_evidence() {
    let error = json!({"type": "invalid_request_error", "message": "no"});
    for provider in PROVIDERS {
        let payload =
            if provider == "anthropic" { json!({"type": "error", "error": error}) } else { json!({"error": error}) };
        assert_eq!(side(provider, &odd(provider), json!({"partial": [payload]}))["kept"], 1, "{provider}");
    }
}

#[test]
fn evidence_lapses_for_another_model() {
    for provider in ["openai", "anthropic", "openai-responses"] {
        let kept = |model| {
            try_side(provider, &odd(provider), json!({"accepted": true, "base": {"model": model}})).json()["kept"]
                .take()
        };
        assert_eq!([kept("m"), kept("other")], [4, 1], "{provider}");
    }
}

#[test]
fn what_came_after_the_answered_request_is_still_paired() {
    for provider in PROVIDERS {
        let [call, _] = step(provider, "x", "");
        let parent = request_of(provider, [prompt(provider, "a"), call]);
        assert!(words(&side(provider, &parent, json!({"accepted": true}))["request"]).contains(RUNNING), "{provider}");
    }
}

#[test]
fn long_id_that_a_server_took_is_not_shortened() {
    for id in [format!("call_1__thought__{}", "Ab+/".repeat(30)), "x".repeat(90)] {
        let parent = body([user("a"), calling(&[&id]), tool(&id, "ok")]);
        let result = try_side("openai", &parent, json!({"partial": first_payload("openai")})).json();
        assert!(items("openai", &result["request"]).starts_with(items("openai", &parent)), "{result}");
    }
}

#[test]
fn signature_in_the_id_of_a_new_call_survives() {
    let id = format!("call_1__thought__{}", "Ab+/".repeat(30));
    let partial = [openai_chunk(calling(&[&id])), openai_finish("tool_calls")];
    let request = &side("openai", &body([user("a")]), json!({"partial": partial}))["request"];
    assert_eq!(items("openai", request)[1..3], [calling(&[&id]), tool(&id, RUNNING)]);
}

/// Something that no provider has today.
#[derive(Clone, Debug)]
enum Novelty {
    Role,
    Block,
    Member,
}

/// JSON pointers to the objects in `value`.
fn objects(value: &Value, pointer: String, found: &mut Vec<String>) {
    for (nth, item) in value.as_array().into_iter().flatten().enumerate() {
        objects(item, format!("{pointer}/{nth}"), found);
    }
    if let Some(members) = value.as_object() {
        members.iter().for_each(|(key, member)| objects(member, format!("{pointer}/{key}"), found));
        found.push(pointer);
    }
}

fn add(provider: &str, request: &mut Value, (novelty, place, name, value): &(Novelty, Index, String, Value)) {
    let list = request[list_key(provider)].as_array_mut().unwrap();
    let parts_key = if provider == "gemini" { "parts" } else { "content" };
    match novelty {
        Novelty::Role => list.insert(place.index(list.len() + 1), json!({"role": name, parts_key: value})),
        Novelty::Block => {
            let block = if provider == "gemini" { json!({name: value}) } else { json!({"type": name, "data": value}) };
            let nth = place.index(list.len());
            match list[nth].get_mut(parts_key).and_then(Value::as_array_mut) {
                Some(parts) => parts.insert(place.index(parts.len() + 1), block),
                None if provider == "openai-responses" => list.insert(nth, block),
                None => {}
            }
        }
        Novelty::Member => {
            let mut found = Vec::new();
            objects(request, String::new(), &mut found);
            request.pointer_mut(place.get::<String>(&found)).unwrap()[name] = value.clone();
        }
    }
}

/// Two turns, with reasoning, calls and results.
fn long_parent(provider: &str) -> Value {
    let first =
        [vec![prompt(provider, "Fix the build.")], reply_items(provider, &recording(provider, "reasoning-and-calls"))];
    let mut request = side(provider, &request_of(provider, first.concat()), json!({}))["request"].take();
    let list = request[list_key(provider)].as_array_mut().unwrap();
    list.truncate(list.len() - 2);
    list.extend([answer(provider, "Done."), prompt(provider, "Now the tests.")]);
    list.extend(step(provider, "last", "ok"));
    request
}

fn novelties() -> impl Strategy<Value = Vec<(Novelty, Index, String, Value)>> {
    let values =
        vec![json!(""), json!("text"), json!(null), json!(7), json!([]), json!([text(" ")]), json!({"id": "last"})];
    let name = "[a-z]{1,6}(_call|_output|_tool_result|_thinking|)".prop_map(|name| format!("new_{name}"));
    vec((select(vec![Novelty::Role, Novelty::Block, Novelty::Member]), any::<Index>(), name, select(values)), 1..4)
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn unknown_roles_blocks_and_members_are_carried(provider in select(&PROVIDERS), novelties in novelties(), cut: Index) {
        let mut parent = long_parent(provider);
        novelties.iter().for_each(|novelty| add(provider, &mut parent, novelty));
        let stream = recording(provider, "text");
        let reply = try_side(provider, &parent, json!({"partial": stream[..=cut.index(stream.len())]}));

        let sent = parent[list_key(provider)].to_string();
        prop_assert!(reply.text().contains(sent.trim_end_matches(']')), "{parent} became {}", reply.text());
        let mut result = reply.json();
        prop_assert_eq!(&result["kept"], items(provider, &parent).len());
        result["request"][list_key(provider)] = parent[list_key(provider)].clone();
        prop_assert_eq!(&result["request"], &parent);
    }

    #[test]
    fn unknown_members_trigger_no_repair(provider in select(&PROVIDERS), novelties in novelties()) {
        let mut request = long_parent(provider);
        for (_, place, name, value) in novelties {
            add(provider, &mut request, &(Novelty::Member, place, name, value));
        }
        prop_assert_eq!(repaired(provider, request.clone(), ""), request);
    }
}

#[test]
fn unknown_roles_and_blocks_trigger_no_repair() {
    for provider in PROVIDERS {
        let (message, block) = match provider {
            "gemini" => (
                json!({"role": "user", "parts": [{"hologram": {}}]}),
                json!({"role": "model", "parts": [{"dance": 1}]}),
            ),
            "openai-responses" => {
                (json!({"role": "critic", "content": "hm"}), json!({"type": "hologram_call", "call_id": "h"}))
            }
            _ => (json!({"role": "critic", "content": []}), assistant([json!({"type": "hologram"})])),
        };
        let request = request_of(provider, [prompt(provider, "a"), message, block, prompt(provider, "b")]);
        assert_eq!(repaired(provider, request.clone(), ""), request);
    }
}
