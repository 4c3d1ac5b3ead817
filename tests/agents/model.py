"""A scripted model on loopback. It keeps every request, and refuses those that a provider would."""

import json
import threading
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from apis import api_at
from plays import next_reply
from strict import problems


@dataclass(frozen=True)
class Request:
    api: str
    path: str
    headers: dict
    text: str
    body: dict
    problems: list

    @property
    def tools(self):
        return api_at(urlsplit(self.path).path).tools(self.body)

    def with_body(self, body):
        return replace(self, body=body, text=json.dumps(body))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers["content-length"])).decode()
        api = api_at(urlsplit(self.path).path)
        if api is None:
            return self.send_json(404, {"error": {"message": f"nothing is at {self.path}"}})

        body = json.loads(text)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(api.name, self.path, headers, text, body, problems(api.name, body, headers))
        self.server.requests.append(request)
        if message := "; ".join(request.problems) or self.server.refusal:
            error = {"type": "invalid_request_error", "message": message}
            return self.send_json(400, {"type": "error", "error": error})

        reply = next_reply(api.turns(body), api.tools(body), self.server.project, self.server.adapters)
        if body.get("stream") or ":streamGenerateContent" in self.path:
            return self.send_events(api.events(body, reply), reply.stalls_at)
        return self.send_json(200, api.whole(body, reply))

    def send_json(self, status, value):
        self.begin(status, "application/json")
        self.wfile.write(json.dumps(value).encode())

    def send_events(self, events, stalls_at):
        self.begin(200, "text/event-stream")
        for event in events:
            if stalls_at and f'"{stalls_at} "' in json.dumps(event):
                self.server.closed.wait()
                return
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())

    def begin(self, status, content_type):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Model(ThreadingHTTPServer):
    def __init__(self, project):
        super().__init__(("127.0.0.1", 0), Handler)
        self.project = project
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        # Two agents may want other arguments under one tool's name. Each of these takes the ways to make a call and
        # the tools on offer, and gives the ways that its own agent wants if those tools are that agent's.
        self.adapters = []
        # Once this is set, every request is refused with it.
        self.refusal = ""
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()
