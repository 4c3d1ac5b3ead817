"""The strict scripted model, with what the tap's tests add: state on the server, and replies that pause or go wrong.

A test steers it over HTTP, so that Node's can too:

    POST /script    starts afresh, with a list of what to do to each coming request, such as ["hold", 429, "gzip"]
    POST /release   lets a held reply go on
    GET /requests   all that it was sent

Run as a program, it prints its URL and serves until its input closes.
"""

import json
import sys
import threading
import zlib
from contextlib import suppress
from http.server import ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

# Last, because the folder has a module with the name of the OpenAI Agents SDK.
sys.path.append(str(Path(__file__).parents[1] / "agents"))

import model
from apis import api_at
from plays import Reply
from strict import problems

ANSWER = "Only the slow tests are left."
WORKING = "Running two suites, one after the other."
FINISHED = "Both suites passed."
HISTORY = {"anthropic": "messages", "openai": "messages", "openai-responses": "input", "gemini": "contents"}


def reply_to(api, body, action):
    """A question is answered. An agent with tools calls one twice, and then finishes."""
    turns = api.turns(body)
    if isinstance(action, dict):
        return Reply(
            action.get("text", ""), calls=[(action["call"], action.get("input", {}))] if "call" in action else []
        )
    if "?" in turns[-1][1]:
        return Reply(ANSWER)
    if "bash" in api.tools(body) and "passed" not in json.dumps(body):
        return Reply(WORKING, "They take a while.", [("bash", {"command": "quick"}), ("bash", {"command": "slow"})])
    return Reply(FINISHED)


def whole(api, body, reply, events):
    """The response that `events` add up to."""
    response = api.whole(body, reply)
    if api.name == "openai-responses":
        return events[-1]["response"]
    if api.name == "anthropic":
        starts = [event["content_block"] for event in events if event["type"] == "content_block_start"]
        calls = [block for block in starts if block["type"] == "tool_use"]
        content = response["content"] + [
            call | {"input": made[1]} for call, made in zip(calls, reply.calls, strict=True)
        ]
        return events[0]["message"] | {"content": content, "stop_reason": events[-2]["delta"]["stop_reason"]}
    if reply.calls and api.name == "openai":
        calls = [call for event in events[:-1] for call in event["choices"][0]["delta"].get("tool_calls", [])]
        response["choices"][0]["message"]["tool_calls"] = calls
        response["choices"][0]["finish_reason"] = "tool_calls"
    if reply.calls and api.name == "gemini":
        response["candidates"][0]["content"]["parts"] += events[-1]["candidates"][0]["content"]["parts"]
    return response


def frame(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()


class Handler(model.Handler):
    def do_GET(self):
        self.send_json(200, self.server.requests if self.path == "/requests" else {"object": "list", "data": []})

    def do_POST(self):
        text = self.rfile.read(int(self.headers["content-length"] or 0))
        if self.path == "/script":
            self.server.start(*json.loads(text))
        elif self.path == "/release":
            self.server.released.set()
        elif api := api_at(urlsplit(self.path).path):
            with suppress(ConnectionError):
                self.answer(api, text.decode())
            return
        self.send_json(200, {})

    def answer(self, api, text):
        action = self.server.script.pop(0) if self.server.script else None
        headers = {name.lower(): value for name, value in self.headers.items()}
        sent = json.loads(text)
        body, found = self.server.with_held_history(api, sent)
        found += problems(api.name, body, headers)
        request = {"path": self.path, "headers": headers, "text": text, "sent": sent, "body": body, "problems": found}
        self.server.requests.append(request | {"history": body[HISTORY[api.name]]})

        if found or isinstance(action, int):
            error = {"type": "invalid_request_error", "message": "; ".join(found) or "the script says no"}
            return self.send_json(400 if found else action, {"type": "error", "error": error})
        if action == "redirect":
            return self.begin(307, "text/plain", location=f"{self.path}?moved")

        reply = reply_to(api, body, action)
        events = list(api.events(body, reply))
        if api.name == "openai-responses":
            events[0]["response"] |= {"created_at": 1, "model": body["model"]}
        response = whole(api, body, reply, events)
        self.server.hold_history(api, body, response)
        if body.get("stream") or ":streamGenerateContent" in self.path:
            return self.stream([frame(event) for event in events], reply.text, action)
        return self.send_json(200, response)

    def stream(self, frames, text, action):
        if action == "gzip":
            self.begin(200, "text/event-stream", **{"content-encoding": "gzip"})
            self.wfile.write(zlib.compress(b"".join(frames), wbits=31))
        elif action in ("hold", "end", "drop", "error"):
            second_word = f'"{text.split()[1]} "'.encode()
            middle = next(index for index, data in enumerate(frames) if second_word in data) + 1
            self.begin(200, "text/event-stream", **({"content-length": "1000000"} if action == "drop" else {}))
            self.wfile.write(b"".join(frames[:middle]))
            if action == "hold" and self.server.released.wait(30):
                self.wfile.write(b"".join(frames[middle:]))
            if action == "error":
                self.wfile.write(frame({"type": "error", "error": {"type": "overloaded_error", "message": "too busy"}}))
        else:
            self.begin(200, "text/event-stream")
            self.wfile.write(b"".join(frames))

    def begin(self, status, content_type, **headers):
        self.send_response(status)
        for name, value in {"content-type": content_type, "retry-after-ms": "1", **headers}.items():
            self.send_header(name, value)
        self.end_headers()


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.released = threading.Event()
        self.start()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def start(self, *script):
        self.released.set()
        self.script, self.requests, self.held, self.released = list(script), [], {}, threading.Event()

    def hold_history(self, api, body, response):
        if api.name == "anthropic" and "thread" in body:
            said = {"role": "assistant", "content": response["content"]}
            self.held[response["id"]] = body | {"messages": [*body["messages"], said]}
        if api.name == "openai-responses":
            self.held[response["id"]] = body["input"] + response["output"]
            self.held |= {item["id"]: item for item in response["output"]}

    def with_held_history(self, api, body):
        """The request as the model sees it, and what was wrong with its reference to an earlier one."""
        if isinstance(body.get("input"), str):
            body = body | {"input": [{"role": "user", "content": body["input"]}]}
        if "input" in body:
            items = [self.held[item["id"]] if item.get("type") == "item_reference" else item for item in body["input"]]
            body = body | {"input": items}
        if previous := body.get("previous_response_id"):
            if previous not in self.held:
                return body, ["previous_response_not_found"]
            return body | {"input": self.held[previous] + body["input"]}, []
        if previous := body.get("thread", {}).get("previous_message_id"):
            if previous not in self.held:
                return body, ["thread_already_continued"]
            earlier = self.held.pop(previous)
            return earlier | body | {"messages": earlier["messages"] + body["messages"]}, []
        return body, []

    def close(self):
        self.released.set()
        self.shutdown()
        self.server_close()


if __name__ == "__main__":
    print(Server().url, flush=True)
    sys.stdin.read()
