"""A loopback stand-in for the Messages API, which refuses invalid requests. It shares no code with sidelog."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby
from queue import Queue

FIELDS = {
    "text": {"text"},
    "thinking": {"thinking", "signature"},
    "tool_use": {"id", "name", "input"},
    "tool_result": {"tool_use_id", "content", "is_error"},
}


def blocks(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def problems(request):
    try:
        json.dumps(request, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        yield "half a character"
    messages = request["messages"]
    if not messages or messages[-1]["role"] != "user":
        yield "the conversation must end with a user message"
    if not all(map(blocks, messages)):
        yield "an empty message"

    waiting = []
    for _, run in groupby(messages, lambda message: message["role"]):
        content = [block for message in run for block in blocks(message)]
        answered = [block["tool_use_id"] for block in content if block["type"] == "tool_result"]
        if sorted(answered) != sorted(waiting):
            yield f"the calls {waiting} have the results {answered}"
        if any(block["type"] != "tool_result" for block in content[: len(answered)]):
            yield "results must come first"
        waiting = [block["id"] for block in content if block["type"] == "tool_use"]
        if content and content[-1]["type"] == "thinking":
            yield "a message ends with thinking"
        for block in content:
            if block.keys() - FIELDS[block["type"]] != {"type"}:
                yield f"unknown fields in {block}"
            if block["type"] == "text" and not block["text"].strip():
                yield "a blank text block"
            if block["type"] == "thinking" and block.get("signature") != sign(block["thinking"]):
                yield "thinking without its signature"
            if block["type"] == "tool_use" and not isinstance(block["input"], dict):
                yield "input must be an object"


def sign(thinking):
    return thinking.encode().hex()


def message(content):
    usage = {"input_tokens": 1, "output_tokens": 1}
    return {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": content, "usage": usage}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if refusal := "; ".join(problems(request)):
            return self.reply(400, {"type": "error", "error": {"type": "invalid_request_error", "message": refusal}})
        if not request.get("stream"):
            self.server.side_requests.append(request)
            return self.reply(200, message([{"type": "text", "text": "On the side."}]) | {"stop_reason": "end_turn"})
        self.server.parent_requests.append(request)
        self.begin(200, "text/event-stream")
        for event in iter(self.server.events.get, None):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
            if event["type"] == "message_stop":
                break
        return None

    def begin(self, status, content_type):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def reply(self, status, body):
        self.begin(status, "application/json")
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    """Streams what is put in `events`, and answers a request that does not stream at once."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.events, self.parent_requests, self.side_requests = Queue(), [], []
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def server_close(self):
        self.events.put(None)
        self.shutdown()
        super().server_close()


def stream(*content):
    """The events of an answer. Each block is a pair of how it starts and its deltas."""
    yield {"type": "message_start", "message": message([])}
    for index, (start, deltas) in enumerate(content):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if content[-1][0]["type"] == "tool_use" else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 9}}
    yield {"type": "message_stop"}


def thinking(text):
    deltas = [{"type": "thinking_delta", "thinking": text}, {"type": "signature_delta", "signature": sign(text)}]
    return {"type": "thinking", "thinking": "", "signature": ""}, deltas


def text(*pieces):
    return {"type": "text", "text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces]


def read_file(id, path):
    deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ['{"path": "', f'{path}"}}']]
    return {"type": "tool_use", "id": id, "name": "read_file", "input": {}}, deltas
