"""llama.cpp's server on loopback, with the model and the templates that `.ci/llama` installs."""

import json
import os
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

INSTALLED = Path(os.environ.get("SIDELOG_LLAMA") or Path(__file__).resolve().parents[2] / "target/llama")
CHAT = "/v1/chat/completions"
START_SECONDS = 120

_without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class RefusedError(Exception):
    """The server answered with an error. The text is its body."""


class Server:
    def __init__(self, url):
        self.url = url

    def _open(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {"Content-Type": "application/json"})
        try:
            return _without_proxy.open(request, timeout=120)
        except urllib.error.HTTPError as error:
            with error:
                raise RefusedError(error.read().decode()) from None

    def post(self, path, body):
        with self._open(path, body) as response:
            return json.load(response)

    def stream(self, path, body):
        """The payloads of the streamed answer, as they arrive."""
        with self._open(path, {**body, "stream": True}) as response:
            for line in response:
                if line.startswith(b"data: {"):
                    yield json.loads(line.removeprefix(b"data: "))

    def prompt(self, request):
        """What the chat template makes of a request. The model does not run."""
        return self.post("/apply-template", request)["prompt"]

    def tokens(self, request):
        """That prompt as the model's tokens."""
        return self.post("/tokenize", {"content": self.prompt(request), "parse_special": True})["tokens"]

    def tokens_processed(self):
        """How many tokens of prompts it has had to compute, because they were not in its cache."""
        with self._open("/metrics") as response:
            return next(int(line.split()[1]) for line in response if line.startswith(b"llamacpp:prompt_tokens_total"))

    def is_ready(self):
        try:
            self._open("/health").close()
        except (OSError, RefusedError):
            return False
        return True


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serve(template=None, context=4096, slots=1):
    """A running server. `template` names a file of the installed templates; without it, the model's own is used."""
    if not (INSTALLED / "templates").is_dir():
        assert "CI" not in os.environ, f"CI needs llama.cpp in {INSTALLED}"
        pytest.skip(f"no llama.cpp in {INSTALLED} (run .ci/llama)")
    port = free_port()
    command = [INSTALLED / "env/bin/llama-server", "--model", INSTALLED / "model.gguf", "--offline", "--jinja"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--no-webui", "--no-warmup", "--fit", "off"]
    command += ["--threads", "1", "--ctx-size", str(context), "--parallel", str(slots), "--metrics"]
    if template:
        command += ["--chat-template-file", INSTALLED / "templates" / f"{template}.jinja"]
    server = Server(f"http://127.0.0.1:{port}")
    one_thread = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log, env=one_thread) as process:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not server.is_ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    pytest.fail(f"llama-server did not start:\n{log.read().decode(errors='replace')}")
                time.sleep(0.05)
            yield server
        finally:
            process.kill()
