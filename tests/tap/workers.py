"""A chat service for the tests of `Taps`: a model that tells people apart by their keys, workers, and Redis.

Run as a program, this is one worker: `workers.py STORE MODEL_URL sync|async`. It prints its URL, and serves until its
input closes.
"""

import asyncio
import json
import os
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import openai
import redis

import sidelog

CHAT = "/v1/chat/completions"


def until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result


def chunk(delta, finish_reason=None):
    choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
    body = {"id": "r", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices}
    return f"data: {json.dumps(body)}\n\n".encode()


def said(*texts):
    return [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]


class Service(ThreadingHTTPServer):
    """Answers a POST with the pieces that `self.answer(path, headers, body)` yields."""

    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        with suppress(ConnectionError):
            for piece in self.server.answer(self.path, self.headers, body):
                self.wfile.write(piece)


class Model(Service):
    """To the key `k` it says "<k> begins. <k> ends.". After a prompt in `held`, it pauses until that event is set."""

    def __init__(self):
        super().__init__()
        self.requests, self.held = [], {}

    def hold(self, prompt):
        return self.held.setdefault(prompt, threading.Event())

    def answer(self, path, headers, body):
        key = headers["authorization"].removeprefix("Bearer ")
        self.requests.append((key, json.dumps(body)))
        yield chunk({"role": "assistant", "content": f"<{key}> begins. "})
        for prompt, released in list(self.held.items()):
            if body["messages"][-1]["content"].endswith(prompt):
                released.wait(120)
        yield chunk({"content": f"<{key}> ends."}) + chunk({}, "stop") + b"data: [DONE]\n\n"

    def close(self):
        for released in self.held.values():
            released.set()
        self.shutdown()
        self.server_close()


def whole_reply(key):
    return f"<{key}> begins. <{key}> ends."


class RedisServer:
    def __init__(self, folder):
        self.folder, self.url = folder, f"unix://{folder}/redis"
        self.start()

    def start(self):
        options = ["--port", "0", "--unixsocket", f"{self.folder}/redis", "--save", "", "--dir", self.folder]
        self.process = subprocess.Popen(["redis-server", *options], stdout=subprocess.DEVNULL)

        def answers():
            with suppress(redis.RedisError), self.client() as client:
                return client.ping()

        until(answers)

    def client(self, **options):
        return redis.Redis.from_url(self.url, **options)

    def kill(self):
        self.process.kill()
        self.process.wait()


def open_store(name):
    return redis.Redis.from_url(name) if name.startswith("unix:") else name


class Worker(Service):
    """Has one SDK client for everybody. An `async` one does all its work on one event loop."""

    def __init__(self, store, model_url, mode):
        self.taps = sidelog.Taps(open_store(store))
        self.model_url, self.loop = model_url, None
        if mode == "async":
            self.loop = asyncio.new_event_loop()
            threading.Thread(target=self.loop.run_forever, daemon=True).start()
            sdk, client = openai.AsyncOpenAI, self.taps.async_http_client()
        else:
            sdk, client = openai.OpenAI, self.taps.http_client()
        self.create = sdk(base_url=f"{model_url}/v1", api_key="nobody", http_client=client).chat.completions.create
        super().__init__()

    def answer(self, path, headers, body):
        try:
            yield from getattr(self, path[1:])(**body)
        except sidelog.Error as error:
            yield f"refused: {error.reason}".encode()

    def run(self, awaitable):
        async def wait():
            return await awaitable

        return asyncio.run_coroutine_threadsafe(wait(), self.loop).result()

    def each(self, pieces):
        while (piece := self.run(anext(pieces, None))) is not None:
            yield piece

    def turn(self, id, key, texts):
        body = {"model": "m", "messages": said(*texts), "stream": True}
        body["extra_headers"] = {"authorization": f"Bearer {key}"}

        async def converse():
            async with self.taps.turn(id):
                return [piece async for piece in await self.create(**body)]

        if self.loop:
            pieces = self.run(converse())
        else:
            with self.taps.turn(id):
                pieces = list(self.create(**body))
        yield "".join(piece.choices[0].delta.content or "" for piece in pieces).encode()

    def page(self, id):
        log = self.taps[id].log
        return self.each(log.sse_stream_async("ai-sdk")) if self.loop else log.sse_stream("ai-sdk")

    def ask(self, id, question, key=None, follow_up=False):
        tap, options = self.taps[id], {"follow_up": follow_up}
        if key:
            options |= {"url": self.model_url + CHAT, "headers": {"authorization": f"Bearer {key}"}}
        pieces = self.each(tap.ask_async(question, **options)) if self.loop else tap.ask(question, **options)
        return (piece.encode() for piece in pieces)


class Workers:
    """Two processes, and a client of theirs. `pages` has all that each page has been sent."""

    def __init__(self, store, model):
        environment = {"PYTHONPATH": str(Path(sidelog.__file__).parents[1])}
        environment["SIDELOG_LIBRARY"] = os.environ["SIDELOG_LIBRARY"]
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": environment}
        command = [sys.executable, __file__, store, model.url]
        self.processes = [subprocess.Popen([*command, mode], **options) for mode in ("sync", "async")]
        self.urls = [process.stdout.readline().strip() for process in self.processes]
        self.client = httpx2.Client(timeout=120, limits=httpx2.Limits(max_connections=None))
        self.pages = defaultdict(str)

    def call(self, worker, name, **body):
        return self.client.post(f"{self.urls[worker]}/{name}", json=body).text

    def page(self, worker, id):
        with self.client.stream("POST", f"{self.urls[worker]}/page", json={"id": id}) as response:
            for text in response.iter_text():
                self.pages[id] += text
        return [json.loads(line[6:]) for line in self.pages.pop(id).splitlines() if line.startswith("data: {")]

    def close(self):
        for process in self.processes:
            process.kill()
            process.communicate()
        self.client.close()


if __name__ == "__main__":
    print(Worker(*sys.argv[1:]).url, flush=True)
    sys.stdin.read()
