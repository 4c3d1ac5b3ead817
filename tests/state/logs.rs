//! Small logs that between them give every stored field a value. Each `#word` is said once.

use serde_json::{Value, json};

fn timestamp(second: usize) -> String {
    format!("2026-01-02T03:{:02}:{:02}.000Z", second / 60, second % 60)
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// Its prompt has an early shape, which is brought up to date only in version 0.
pub fn dsh(version: u64) -> Vec<Value> {
    let prompt = |word| json!({"content": [text(word)], "source": {"kind": "user"}});
    let chunks = json!({"turn": 1, "step": 1, "index": 0, "dt": [1], "texts": ["#one", " #two"]});
    vec![
        json!({"type": "session", "version": version, "id": "s", "createdAt": 1}),
        json!({"type": "turn/start", "seq": 0, "time": 1, "data": {"turn": 1}}),
        json!({"type": "user/message", "seq": 1, "time": 2, "data": prompt("#middle"), "surfaceOp": "append"}),
        json!({"type": "text-chunks", "seq0": 2, "time0": 3, "data": chunks}),
        json!({"type": "user/message", "seq": 4, "time": 5, "data": prompt("#later"), "surfaceOp": "append"}),
        json!({"type": "turn/end", "seq": 5, "time": 6, "data": {"turn": 1, "reason": {"kind": "completed"}}}),
    ]
}

pub fn claude_code() -> Vec<Value> {
    let user = |content: Value| json!({"type": "user", "message": {"role": "user", "content": content}});
    let reply = |id: &str, block: Value, stop: Option<&str>| {
        let usage = json!({"input_tokens": 5, "output_tokens": 2, "cache_read_input_tokens": 3, "cache_creation_input_tokens": 4});
        json!({"type": "assistant", "message": {"id": id, "model": "m", "content": [block], "usage": usage, "stop_reason": stop}})
    };
    let call = |id: &str| json!({"type": "tool_use", "id": id, "name": "sh", "input": {"run": format!("#{id}")}});
    let result = |id: &str, content: Value| json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": id == "c2"});
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}});
    let link = json!({"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}});
    let synthetic = |said| json!({"type": "assistant", "message": {"model": "<synthetic>", "content": [text(said)]}});
    let queued = json!({"type": "queued_command", "commandMode": "prompt", "prompt": "#queued"});
    let compaction = json!({
        "type": "system", "subtype": "compact_boundary", "logicalParentUuid": "22",
        "compactMetadata": {"preservedSegment": {"anchorUuid": "24", "headUuid": "21"}},
    });
    let of_agent = |line, agent: &str| merged(line, json!({"isSidechain": true, "agentId": agent}));
    // Each is a uuid, its parent's, and the rest of the line.
    let lines = [
        (90, 0, of_agent(reply("a", call("c0"), None), "x")),
        (91, 90, of_agent(user(json!([result("c0", json!("#own"))])), "x")),
        (1, 99, user(json!([text("#first"), image, link]))),
        (2, 1, reply("a", json!({"type": "thinking", "thinking": "#thought", "signature": "sig"}), None)),
        (3, 2, reply("a", call("c1"), None)),
        (4, 3, reply("a", call("c2"), Some("tool_use"))),
        (5, 4, json!({"type": "attachment", "attachment": queued})),
        (6, 3, user(json!([result("c1", json!("#out1"))]))),
        (7, 5, user(json!([result("c2", json!([text("#out2")])), text("#beside")]))),
        (8, 7, reply("b", json!({"type": "redacted_thinking", "data": "xyz"}), None)),
        (9, 8, reply("b", text("#draft"), Some("max_tokens"))),
        (9, 8, reply("b", text("#edited"), Some("max_tokens"))),
        (10, 9, user(json!("#abandoned"))),
        (11, 10, reply("c", text("#refused"), Some("refusal"))),
        (12, 9, user(json!("#rewound"))),
        (92, 12, of_agent(reply("d", text("#aside"), None), "y")),
        (13, 11, merged(user(json!("#stale")), json!({"isMeta": true}))),
        (14, 12, merged(synthetic("#overloaded"), json!({"isApiErrorMessage": true}))),
        (16, 15, user(json!("[Request interrupted by user] #stopped"))),
        (15, 14, user(json!("#late"))),
        (17, 16, synthetic("Nothing to say.")),
        (18, 17, user(json!("<command-name>#command</command-name>"))),
        (19, 18, merged(user(json!("#note")), json!({"isMeta": true}))),
        (20, 19, json!({"type": "of-a-later-release"})),
        (21, 20, user(json!("#kept"))),
        (22, 21, reply("e", text("#answer"), Some("end_turn"))),
        (23, 0, compaction),
        (24, 23, merged(user(json!("#summary")), json!({"isCompactSummary": true}))),
        (25, 24, user(json!("#last"))),
        (26, 25, reply("f", text("#done"), None)),
        (27, 26, json!({"type": "system", "subtype": "turn_duration"})),
        (28, 27, user(json!([result("c9", json!("nobody asked"))]))),
        (11, 10, reply("c", text("#refused"), Some("refusal"))),
        (29, 28, user(json!("#back"))),
    ];
    let line = |(at, (uuid, parent, line)): (usize, (u8, u8, Value))| {
        let parent = (parent > 0).then(|| parent.to_string());
        let links = json!({"uuid": uuid.to_string(), "parentUuid": parent, "sessionId": "s", "cwd": "/app", "timestamp": timestamp(at)});
        merged(line, links)
    };
    lines.into_iter().enumerate().map(line).collect()
}

/// A uuid comes again as another kind of line, so that the last message to be written is not the live one.
pub fn claude_code_reused() -> Vec<Value> {
    let lines = [("user", "1", "0"), ("user", "3", "1"), ("attachment", "4", "3"), ("progress", "2", "2")];
    let more = [("user", "2", "2"), ("user", "5", "4"), ("progress", "5", "4"), ("user", "6", "5")];
    let line = |(kind, uuid, parent): (&str, &str, &str)| {
        let (said, links) = (format!("#word{uuid}"), json!({"type": kind, "uuid": uuid, "parentUuid": parent}));
        merged(links, json!({"message": {"content": said}, "attachment": {"type": "queued_command", "prompt": said}}))
    };
    lines.into_iter().chain(more).map(line).collect()
}

fn record(kind: &str, payload: Value) -> Value {
    json!({"type": kind, "payload": payload})
}

fn message(role: &str, said: &str) -> Value {
    record("response_item", json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": said}]}))
}

fn tokens(total: u64) -> Value {
    let last = json!({"input_tokens": total, "output_tokens": 2, "cached_input_tokens": 1});
    record(
        "event_msg",
        json!({"type": "token_count", "info": {"total_token_usage": {"total_tokens": total}, "last_token_usage": last}}),
    )
}

fn event(kind: &str) -> Value {
    record("event_msg", json!({"type": kind, "num_turns": 1}))
}

fn function_call(id: &str) -> Value {
    record(
        "response_item",
        json!({"type": "function_call", "call_id": id, "name": "sh", "arguments": format!("\"#{id}\"")}),
    )
}

fn output(id: &str) -> Value {
    record("response_item", json!({"type": "function_call_output", "call_id": id, "output": format!("#{id}out")}))
}

fn rollout(lines: Vec<Value>) -> Vec<Value> {
    let tools = json!([{"name": "sh", "description": "Runs it.", "inputSchema": {"type": "object"}}]);
    let meta = json!({"id": "s", "cwd": "/app", "model_provider": "p", "base_instructions": {"text": "Be brief."}, "dynamic_tools": tools});
    let start = [record("session_meta", meta), record("turn_context", json!({"model": "small"}))];
    start
        .into_iter()
        .chain(lines)
        .enumerate()
        .map(|(at, line)| merged(line, json!({"timestamp": timestamp(at)})))
        .collect()
}

pub fn codex() -> Vec<Value> {
    rollout(vec![
        record("session_meta", json!({"id": "parent"})),
        message("developer", "#rules"),
        message("user", "#first"),
        event("task_started"),
        tokens(10),
        record(
            "response_item",
            json!({"type": "reasoning", "summary": [{"type": "summary_text", "text": "#thought"}]}),
        ),
        function_call("c1"),
        function_call("c2"),
        message("user", "#steer"),
        output("c1"),
        tokens(10),
        output("c2"),
        message("assistant", "#answer"),
        tokens(20),
        event("task_complete"),
        record("turn_context", json!({"model": "large"})),
        event("task_started"),
        message("user", "#second"),
        function_call("c3"),
        function_call("c4"),
        message("user", "#held"),
        event("turn_aborted"),
        output("c3"),
        event("task_complete"),
        event("of_a_later_release"),
        output("c9"),
    ])
}

pub fn codex_compacted() -> Vec<Value> {
    let compacted = |summary| record("compacted", json!({"message": summary}));
    let history = [message("user", "#carried")["payload"].take(), message("user", "#over")["payload"].take()];
    rollout(vec![
        message("user", "#first"),
        message("assistant", "#one"),
        compacted("#summary1"),
        message("user", "#second"),
        message("assistant", "#two"),
        event("task_started"),
        message("user", "#undone"),
        compacted("#summary2"),
        record("event_msg", json!({"type": "task_complete", "error": {"message": "Overloaded."}})),
        event("thread_rolled_back"),
        compacted("#summary3"),
        message("user", "#third"),
        record("compacted", json!({"replacement_history": history})),
        message("assistant", "#three"),
    ])
}

/// A reply that changes so often that the writer holds changes back, after an abort that it then gives up on.
pub fn codex_restless() -> Vec<Value> {
    let start = [message("user", "#first"), function_call("c1"), event("turn_aborted")];
    let many = std::iter::repeat_n(message("assistant", "."), 255);
    let end = [message("assistant", "#loose"), tokens(10), output("c1"), message("assistant", "#after")];
    rollout(start.into_iter().chain(many).chain(end).collect())
}

fn request(id: u8, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

fn response(id: u8, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

fn update(kind: &str, update: Value) -> Value {
    let params = json!({"sessionId": "s", "update": merged(update, json!({"sessionUpdate": kind}))});
    json!({"jsonrpc": "2.0", "method": "session/update", "params": params})
}

fn chunk(who: &str, id: &str, said: &str) -> Value {
    update(&format!("{who}_chunk"), json!({"messageId": id, "content": text(said)}))
}

fn tool(id: &str, fields: Value) -> Value {
    update("tool_call_update", merged(fields, json!({"toolCallId": id})))
}

fn prompt(id: u8, said: &str) -> Value {
    request(id, "session/prompt", json!({"sessionId": "s", "prompt": [text(said)]}))
}

fn connection(lines: Vec<Value>) -> Vec<Value> {
    let start = [
        response(0, json!({"protocolVersion": 1, "agentInfo": {"name": "agent"}})),
        request(1, "session/new", json!({"cwd": "/app"})),
        response(1, json!({"sessionId": "s", "models": {"currentModelId": "small"}})),
    ];
    start.into_iter().chain(lines).collect()
}

pub fn acp() -> Vec<Value> {
    let options = json!([{"optionId": "yes", "kind": "allow_once"}]);
    let ask = |id, call: &str| {
        request(
            id,
            "session/request_permission",
            json!({"sessionId": "s", "toolCall": {"toolCallId": call}, "options": options}),
        )
    };
    let other_session = request(9, "session/cancel", json!({"sessionId": "other"}));
    connection(vec![
        prompt(2, "#first"),
        chunk("user_message", "u", "an echo"),
        chunk("agent_thought", "r1", "#thought1"),
        chunk("agent_thought", "r2", "#thought2"),
        chunk("agent_message", "t1", "#text1"),
        chunk("agent_message", "t2", "#text2"),
        tool("c1", json!({"kind": "read", "rawInput": {"path": "#path"}, "rawOutput": "#raw"})),
        tool("c2", json!({"name": "grep", "content": [{"type": "content", "content": text("#shown")}]})),
        chunk("agent_message", "t2", "#meanwhile"),
        tool("c1", json!({"rawInput": {"path": "#path"}})),
        chunk("user_message", "u", "#steer"),
        ask(2, "c1"),
        response(2, json!({"outcome": {"outcome": "selected", "optionId": "yes"}})),
        tool("c1", json!({"name": "cat"})),
        ask(3, "c2"),
        update("plan", json!({"entries": [{"content": "Look", "status": "pending"}]})),
        tool("c1", json!({"status": "completed"})),
        tool("c1", json!({"status": "completed"})),
        tool("c2", json!({"status": "failed"})),
        other_session.clone(),
        chunk("agent_message", "t3", "#answer"),
        other_session,
        json!({"jsonrpc": "2.0", "id": 2, "error": {"code": -32603, "message": "Overloaded."}}),
    ])
}

pub fn acp_loaded() -> Vec<Value> {
    let image = json!({"messageId": "u1", "content": {"type": "image", "mimeType": "image/png", "data": "AAAA"}});
    let stopped = |id, reason: &str| [prompt(id, &format!("#prompt{id}")), response(id, json!({"stopReason": reason}))];
    let load = [
        prompt(2, "forgotten"),
        request(3, "session/load", json!({"sessionId": "s", "cwd": "/other"})),
        chunk("user_message", "u1", "#replayed"),
        update("user_message_chunk", image),
        chunk("user_message", "u2", "#again"),
        chunk("agent_message", "t", "#reply"),
        chunk("user_message", "u3", "#next"),
        response(3, json!({})),
    ];
    let endings = [stopped(4, "cancelled"), stopped(5, "max_tokens"), stopped(6, "refusal"), stopped(7, "end_turn")];
    connection(load.into_iter().chain(endings.into_iter().flatten()).collect())
}

/// A call whose arguments change so often that the writer holds the last change back.
pub fn acp_restless() -> Vec<Value> {
    let changes = (0..256).map(|count| tool("c1", json!({"rawInput": count})));
    let end = [tool("c1", json!({"name": "sh", "rawInput": "#final"})), tool("c1", json!({"status": "completed"}))];
    connection([prompt(2, "#first")].into_iter().chain(changes).chain(end).collect())
}
