//! About 2 MB of each kind of input. They are written as text, so that no freed tree of values lies about as spare room.

const SIZE: usize = 2 << 20;

/// A few long texts stress the large buffers, and many short ones the structs that they are read into.
pub fn texts() -> [String; 2] {
    ["a line of output\\n".repeat(40_000), "a few short words".into()]
}

/// As many items as make up the size.
pub fn items(mut item: impl FnMut(usize) -> String) -> Vec<String> {
    let mut size = 0;
    let has_room = |item: &String| {
        size += item.len();
        size - item.len() < SIZE
    };
    (0..).map(&mut item).take_while(has_room).collect()
}

/// One for each format whose lines are not a tap's.
pub fn logs(text: &str) -> [(&'static str, String); 9] {
    let log = |header: &str, step: &dyn Fn(usize) -> String| format!("{header}\n{}\n", items(step).join("\n"));
    let time = r#""timestamp":"2026-01-02T03:04:05.678Z""#;
    let parent = |n: usize| n.checked_sub(1).map_or("null".into(), |before| format!(r#""a{before}""#));
    let claude_code = |n| {
        let (parent, line) = (parent(n), format!(r#""sessionId":"s",{time}"#));
        format!(
            r#"{{"type":"user","uuid":"u{n}","parentUuid":{parent},{line},"message":{{"role":"user","content":"{text}"}}}}
{{"type":"assistant","uuid":"a{n}","parentUuid":"u{n}",{line},"message":{{"id":"m{n}","role":"assistant","model":"m","content":[{{"type":"text","text":"ok"}}]}}}}"#
        )
    };
    let codex = |_| {
        format!(
            r#"{{{time},"type":"response_item","payload":{{"type":"message","role":"user","content":[{{"type":"input_text","text":"{text}"}}]}}}}
{{{time},"type":"response_item","payload":{{"type":"message","role":"assistant","content":[{{"type":"output_text","text":"ok"}}]}}}}"#
        )
    };
    let pi = |n| {
        let parent = parent(n);
        format!(
            r#"{{"type":"message","id":"u{n}","parentId":{parent},{time},"message":{{"role":"user","content":"{text}"}}}}
{{"type":"message","id":"a{n}","parentId":"u{n}",{time},"message":{{"role":"assistant","model":"m","stopReason":"stop","content":[{{"type":"text","text":"ok"}}]}}}}"#
        )
    };
    let gemini_cli = |n| {
        format!(
            r#"{{"id":"u{n}",{time},"type":"user","content":[{{"text":"{text}"}}]}}
{{"id":"a{n}",{time},"type":"gemini","model":"m","content":"ok"}}"#
        )
    };
    let opencode = |n| {
        format!(
            r#"{{"table":"message","id":"m{n}a","data":{{"role":"user","time":{{"created":{n}}}}}}}
{{"table":"part","id":"p{n}a","message_id":"m{n}a","data":{{"type":"text","text":"{text}"}}}}
{{"table":"message","id":"m{n}b","data":{{"role":"assistant","modelID":"m","finish":"stop","time":{{"created":{n}}}}}}}
{{"table":"part","id":"p{n}b","message_id":"m{n}b","data":{{"type":"text","text":"ok"}}}}"#
        )
    };
    let copilot = |n| {
        let parent = parent(n);
        format!(
            r#"{{"type":"user.message","data":{{"content":"{text}","transformedContent":"<time/>\n\n{text}"}},"id":"u{n}",{time},"parentId":{parent}}}
{{"type":"assistant.message","data":{{"model":"m","content":"ok"}},"id":"a{n}",{time},"parentId":"u{n}"}}"#
        )
    };
    let qwen_code = |n| {
        let (parent, line) = (parent(n), format!(r#""sessionId":"s",{time}"#));
        format!(
            r#"{{"uuid":"u{n}","parentUuid":{parent},{line},"type":"user","message":{{"role":"user","parts":[{{"text":"{text}"}}]}}}}
{{"uuid":"a{n}","parentUuid":"u{n}",{line},"type":"assistant","model":"m","message":{{"role":"model","parts":[{{"text":"ok"}}]}}}}"#
        )
    };
    let acp = |n| {
        format!(
            r#"{{"jsonrpc":"2.0","id":{n},"method":"session/prompt","params":{{"sessionId":"s","prompt":[{{"type":"text","text":"{text}"}}]}}}}
{{"jsonrpc":"2.0","method":"session/update","params":{{"sessionId":"s","update":{{"sessionUpdate":"agent_message_chunk","content":{{"type":"text","text":"ok"}}}}}}}}
{{"jsonrpc":"2.0","id":{n},"result":{{"stopReason":"end_turn"}}}}"#
        )
    };
    [
        (
            "dsh",
            format!(
                "{{\"type\":\"session\",\"version\":0,\"id\":\"s\",\"createdAt\":0}}\n{}\n",
                events(text).join("\n")
            ),
        ),
        ("claude-code", log("", &claude_code)),
        ("codex", log(&format!(r#"{{{time},"type":"session_meta","payload":{{"id":"s","cwd":"/"}}}}"#), &codex)),
        ("pi", log(&format!(r#"{{"type":"session","version":3,"id":"s",{time},"cwd":"/"}}"#), &pi)),
        (
            "gemini-cli",
            log(r#"{"sessionId":"s","projectHash":"p","startTime":"2026-01-02T03:04:05.678Z"}"#, &gemini_cli),
        ),
        ("opencode", log(r#"{"table":"session","id":"ses_1","directory":"/"}"#, &opencode)),
        ("copilot", log(r#"{"type":"session.start","data":{"sessionId":"s"},"id":"s","parentId":null}"#, &copilot)),
        ("qwen-code", log("", &qwen_code)),
        ("acp", log("", &acp)),
    ]
}

/// One open turn of a log.
pub fn events(text: &str) -> Vec<String> {
    items(|seq| match seq {
        0 => r#"{"type":"turn/start","seq":0,"time":0,"data":{"turn":1}}"#.into(),
        _ => format!(
            r#"{{"type":"user/message","seq":{seq},"time":0,"data":{{"id":"m{seq}","role":"user","source":{{"kind":"user"}},"content":[{{"type":"text","text":"{text}"}}]}},"surfaceOp":"append"}}"#
        ),
    })
}

pub fn request(provider: &str, text: &str) -> String {
    let turn = |_| match provider {
        "gemini" => {
            format!(r#"{{"role":"user","parts":[{{"text":"{text}"}}]}},{{"role":"model","parts":[{{"text":"ok"}}]}}"#)
        }
        _ => format!(r#"{{"role":"user","content":"{text}"}},{{"role":"assistant","content":"ok"}}"#),
    };
    let key = match provider {
        "gemini" => "contents",
        "openai-responses" => "input",
        _ => "messages",
    };
    format!(r#"{{"model":"m","max_tokens":9,"{key}":[{}]}}"#, items(turn).join(","))
}

pub fn chunks(text: &str) -> Vec<String> {
    items(|_| format!(r#"{{"choices":[{{"index":0,"delta":{{"content":"{text}"}}}}]}}"#))
}

pub fn transcript(text: &str) -> Vec<String> {
    items(|offset| format!(r#"{{"kind":"message","offset":{offset},"role":"user","start":true,"text":"{text}"}}"#))
}

pub fn web_events(text: &str) -> Vec<String> {
    items(|n| format!(r#"{{"t":"user","text":"{text}","at":0,"seq":{}}}"#, n + 1))
}
