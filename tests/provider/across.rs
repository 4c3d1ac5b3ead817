//! One provider's conversation in a request for another.

use proptest::collection::vec;
use proptest::prelude::*;
use sidelog_abi::BAD_INPUT;
use sidelog_testkit::{Context, seeded};

use super::tools::{all, names, with_tools};
use super::*;

const RESPONSES: &str = "openai-responses";

/// A side request from a wire log of the request `parent`, for each provider but its own.
fn converted(from: &str, parent: &Value) -> Vec<(&'static str, Value)> {
    let cx = Context::default();
    let log = cx.open("log_open", json!({"format": "wire"}));
    log.call("wire_request", json!({"provider": from, "request": parent})).json();
    let convert = |to| {
        let asked = log.call("log_side_request", json!({"provider": to, "question": "q", "base": {"model": "m"}}));
        let request = asked.json()["request"].take();
        checker::assert_valid(to, &request);
        (to, request)
    };
    PROVIDERS.into_iter().filter(|to| *to != from).map(convert).collect()
}

/// A reply that says `said` and makes the calls `ids`, and then their results, of which `first` comes first.
fn parallel_step(provider: &str, said: &str, ids: &[String], first: usize) -> Vec<Value> {
    let steps = ids.iter().map(|id| step(provider, id, &format!("<result of {id}>")).into());
    let (calls, mut results): (Vec<Value>, Vec<Value>) = steps.unzip();
    results.rotate_left(first % ids.len());
    let joined = |key: &str, messages: &[Value]| messages.iter().map(|it| it[key][0].clone()).collect::<Vec<_>>();
    match provider {
        "openai" => {
            [vec![with(assistant(said), json!({"tool_calls": joined("tool_calls", &calls)}))], results].concat()
        }
        "anthropic" => {
            vec![assistant([vec![text(said)], joined("content", &calls)].concat()), user(joined("content", &results))]
        }
        "gemini" => {
            let parts = [vec![json!({"text": said})], joined("parts", &calls)].concat();
            vec![json!({"role": "model", "parts": parts}), json!({"role": "user", "parts": joined("parts", &results)})]
        }
        _ => [vec![json!({"type": "reasoning", "summary": []}), assistant(said)], calls, results].concat(),
    }
}

/// The id that each result in `request` answers, and all the strings of that result.
fn results(provider: &str, request: &Value) -> Vec<(String, String)> {
    let list = &request[list_key(provider)];
    let (holders, key): (Vec<_>, _) = match provider {
        "openai" => (items(provider, request).iter().collect(), "tool_call_id"),
        "anthropic" => {
            (all(list, "content").into_iter().filter_map(Value::as_array).flatten().collect(), "tool_use_id")
        }
        "gemini" => (all(list, "functionResponse"), "id"),
        _ => (items(provider, request).iter().filter(|it| it.get("output").is_some()).collect(), "call_id"),
    };
    holders.into_iter().filter_map(|it| Some((it[key].as_str()?.into(), words(it)))).collect()
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn reply_stays_one_message_and_each_call_keeps_its_result(steps in vec((1..5_usize, 0..4_usize, any::<bool>()), 1..4)) {
        let ids = |nth: usize| (0..steps[nth].0).map(|call| format!("call_{nth}_{call}")).collect::<Vec<_>>();
        for from in PROVIDERS {
            let mut history = vec![prompt(from, "a")];
            for (nth, &(_, first, ends_turn)) in steps.iter().enumerate() {
                history.extend(parallel_step(from, &format!("<step {nth}>"), &ids(nth), first));
                history.extend([answer(from, "done"), prompt(from, "more")].into_iter().filter(|_| ends_turn));
            }
            for (to, request) in converted(from, &request_of(from, history)) {
                let (list, results) = (items(to, &request), results(to, &request));
                prop_assert_eq!(results.len(), steps.iter().map(|it| it.0).sum::<usize>(), "{} to {}", from, to);
                prop_assert!(results.iter().all(|(id, said)| said.contains(&format!("<result of {id}>"))), "{}", request);
                for nth in 0..steps.len() {
                    let start = list.iter().position(|it| words(it).contains(&format!("<step {nth}>"))).unwrap();
                    let reply = words(&json!(list[start..=start + if to == RESPONSES { steps[nth].0 } else { 0 }]));
                    prop_assert!(ids(nth).iter().all(|id| reply.contains(id)), "{} to {}: {}", from, to, request);
                }
            }
        }
    }
}

#[test]
fn outputs_that_come_late_or_twice_reach_their_call() {
    let ([a, first], [_, second]) = (step(RESPONSES, "a", "<first>"), step(RESPONSES, "a", "<second>"));
    let [b, other] = step(RESPONSES, "b", "<other>");
    let parent = request_of(RESPONSES, [user("go"), a, b, first, assistant("Waiting."), other, second]);
    for (to, request) in converted(RESPONSES, &parent) {
        let [(_, a), (_, b)] = &results(to, &request)[..] else { panic!("{request}") };
        assert!(a.contains("<first>") && a.contains("<second>") && b.contains("<other>"), "{request}");
    }
}

#[test]
fn tools_of_namespaces_and_of_searches_are_declared_once_each() {
    let function = |name| json!({"type": "function", "name": name, "parameters": {"type": "object"}});
    let namespace = |name, tools| json!({"type": "namespace", "name": name, "tools": tools});
    let mut input = vec![user("go")];
    for id in ["s1", "s2"] {
        let found = namespace("wiki", json!([function("run"), function("edit")]));
        input.push(json!({"type": "tool_search_call", "call_id": id, "execution": "client", "arguments": {}}));
        input.push(json!({"type": "tool_search_output", "call_id": id, "execution": "client", "tools": [found]}));
    }
    let [call, output] = step(RESPONSES, "a", "ok");
    input.extend([with(call, json!({"namespace": "wiki"})), output].into_iter().chain(step(RESPONSES, "b", "ok")));
    for (to, request) in converted(RESPONSES, &request_of(RESPONSES, input)) {
        let [declared, called] = names(to, &request);
        assert_eq!((&declared[..], &called[2..]), (&["run", "wiki__run", "edit"][..], &["wiki__run", "run"][..]));
    }
}

#[test]
fn geminis_names_and_types_are_rewritten() {
    let mut parent = with_tools("gemini", &[], &["fs.read", "fs_read"]);
    let schema = json!({"type": "OBJECT", "properties": {"path": {"type": "STRING"}}});
    parent["tools"][0]["functionDeclarations"] =
        json!([{"name": "fs.read", "parameters": schema}, {"name": "fs_read"}]);
    for (to, request) in converted("gemini", &parent) {
        let [declared, called] = names(to, &request);
        assert!(declared == called && called[1] == "fs_read", "{request}");
        assert_eq!(all(&request["tools"], "path"), [&json!({"type": "string"})]);
    }
}

#[test]
fn work_of_hosted_tools_goes_along_in_words() {
    let found = json!([{"type": "web_search_result", "url": "<two>", "encrypted_content": "SEALED"}]);
    let blocks = [
        json!({"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "<one>"}}),
        json!({"type": "web_search_tool_result", "tool_use_id": "s", "content": found}),
    ];
    let parts = json!([
        {"executableCode": {"language": "PYTHON", "code": "<one>"}},
        {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "<two>"}},
        {"toolCall": {"toolType": "GOOGLE_SEARCH_WEB", "args": {"queries": ["<three>"]}}},
        {"inlineData": {"mimeType": "image/png", "data": "SEALED"}},
    ]);
    let hosted_items = vec![
        json!({"type": "web_search_call", "action": {"type": "search", "query": "<one>"}}),
        json!({"type": "image_generation_call", "revised_prompt": "<two>", "result": "SEALED"}),
        json!({"type": "mcp_call", "name": "ask", "arguments": "{}", "output": format!("<three>{}", "x".repeat(9000))}),
    ];
    let marks = ["<one>", "<two>", "<three>", "image left out"];
    for (from, work, count) in [
        ("anthropic", vec![assistant(blocks)], 2),
        ("gemini", vec![json!({"role": "model", "parts": parts})], 4),
        (RESPONSES, hosted_items, 4),
    ] {
        let history = [vec![prompt(from, "a")], work, vec![prompt(from, "b")]].concat();
        for (_, request) in converted(from, &request_of(from, history)) {
            let said = words(&request);
            assert!(marks[..count].iter().all(|mark| said.contains(mark)), "{request}");
            assert!(!said.contains("SEALED") && said.len() < 4000, "{request}");
        }
    }
}

#[test]
fn body_of_another_api_is_refused_by_name() {
    let call = assistant([json!({"toolUse": {"toolUseId": "t", "name": "run", "input": {}}})]);
    for (request, api) in [
        (json!({"modelId": "m", "messages": [user("a")]}), "Converse"),
        (json!({"messages": [user([json!({"text": "a"})])]}), "Converse"),
        (body([user("a"), call.clone()]), "Converse"),
        (body([with(user("a"), json!({"images": ["AA=="]}))]), "Ollama"),
        (json!({"message": "a", "chat_history": []}), "Cohere"),
        (json!({"input": "a", "previous_interaction_id": "i"}), "Interactions"),
    ] {
        for provider in PROVIDERS {
            for name in ["check_request", "repair_request", "side_request"] {
                let reply = pure(name, json!({"provider": provider, "request": request, "question": "q"}));
                assert!(reply.failure(BAD_INPUT).message.contains(api), "{request}");
            }
        }
    }
    let answered = try_side("anthropic", &body([user("a"), call]), json!({"accepted": true}));
    assert!(answered.failure(BAD_INPUT).message.contains("Converse"));
    for provider in PROVIDERS {
        let reply = pure("accumulate_stream", json!({"provider": provider, "chunks": [{"messageStart": {}}]}));
        assert!(reply.failure(BAD_INPUT).message.contains("Converse"));
    }
}
