"""A loopback server that answers every request with one recorded stream."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

RECORDINGS = Path(__file__).parents[3] / "tests/provider/recordings"


def names(provider, but=()):
    found = {path.stem for path in (RECORDINGS / provider).glob("*.jsonl")}
    assert found > set(but)
    return sorted(found - set(but))


def recording(provider, name):
    return [json.loads(line) for line in (RECORDINGS / provider / f"{name}.jsonl").read_bytes().splitlines()]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for payload in self.server.payloads:
            name = f"event: {payload['type']}\n" if "type" in payload else ""
            self.wfile.write(f"{name}data: {json.dumps(payload)}\n\n".encode())

    def log_message(self, *arguments):
        pass


class ReplayServer(ThreadingHTTPServer):
    """Streams `payloads`, and keeps the bodies that it was sent in `requests`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.payloads, self.requests = [], []
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def server_close(self):
        self.shutdown()
        super().server_close()
