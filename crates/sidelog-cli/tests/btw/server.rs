//! A server on loopback that gives scripted replies, and the replies of each provider.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use serde_json::{Value, json};

pub const STREAM: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
/// At the end of a reply, this has the server keep the connection open and say no more.
pub const HANG: &str = "<hang>";

#[derive(Debug)]
pub struct Request {
    pub line: String,
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

pub struct Server {
    pub url: String,
    pub requests: Receiver<Request>,
}

impl Server {
    /// Gives each connection the next of `replies`.
    pub fn new(replies: &[String]) -> Self {
        let (listener, (sender, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
        let (url, replies) = (format!("http://{}", listener.local_addr().unwrap()), replies.to_vec());
        thread::spawn(move || {
            for reply in replies {
                let mut connection = listener.accept().unwrap().0;
                let _ = sender.send(read_request(&connection));
                connection.set_nodelay(true).unwrap();
                let _ = reply.trim_end_matches(HANG).as_bytes().chunks(7).try_for_each(|it| connection.write_all(it));
                if reply.ends_with(HANG) {
                    let _ = io::copy(&mut connection, &mut io::sink());
                }
            }
        });
        Self { url, requests }
    }
}

fn read_request(connection: &TcpStream) -> Request {
    let mut reader = BufReader::new(connection);
    let mut lines = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let line = lines.next().unwrap();
    let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into()));
    let headers: BTreeMap<String, String> = lines.filter_map(header).collect();
    let body = reader.take(headers.get("content-length").map_or(0, |len| len.parse().unwrap()));
    Request { line, headers, body: serde_json::from_reader(body).unwrap_or_default() }
}

pub fn status(code: u16, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {code} X\r\n{headers}content-length: {}\r\n\r\n{body}", body.len())
}

pub fn stream(payloads: &[Value]) -> String {
    payloads.iter().fold(STREAM.into(), |reply, payload| format!("{reply}data: {payload}\n\n"))
}

/// An answer in OpenAI's Chat Completions, which is unfinished if there is no `reason`.
pub fn chat(text: &str, reason: Option<&str>) -> String {
    stream(&[
        json!({"choices": [{"index": 0, "delta": {"role": "assistant", "content": text}}]}),
        json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}),
    ])
}

pub fn answer(provider: &str, text: &str) -> String {
    let item =
        json!({"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": text}]});
    match provider {
        "openai" => chat(text, Some("stop")),
        "openai-responses" => stream(&[
            json!({"type": "response.created", "response": {"id": "r", "status": "in_progress", "output": []}}),
            json!({"type": "response.output_item.added", "output_index": 0, "item": {"type": "message", "id": "m", "role": "assistant", "content": []}}),
            json!({"type": "response.output_text.delta", "item_id": "m", "output_index": 0, "content_index": 0, "delta": text}),
            json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
            json!({"type": "response.completed", "response": {"id": "r", "status": "completed", "output": [item]}}),
        ]),
        "anthropic" => stream(&[
            json!({"type": "message_start", "message": {"id": "m", "role": "assistant", "content": []}}),
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
            json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
            json!({"type": "message_stop"}),
        ]),
        _ => stream(&[
            json!({"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP"}]}),
        ]),
    }
}
