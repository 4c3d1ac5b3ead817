import os
import tempfile

import pytest
from server import Server
from workers import Model, RedisServer

import sidelog

# Nothing may leave this machine, and no setting of the developer's may reach an SDK.
for name in list(os.environ):
    if name.upper().endswith("_PROXY") or name.startswith(
        ("ANTHROPIC_", "AWS_", "OPENAI_", "GOOGLE_", "GEMINI_", "LANGSMITH_")
    ):
        del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ.update(
    OPENAI_AGENTS_DISABLE_TRACING="1", LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", OTEL_SDK_DISABLED="true"
)


@pytest.fixture
def server():
    server = Server()
    yield server
    server.close()


@pytest.fixture
def tap():
    with sidelog.Tap() as tap:
        yield tap


@pytest.fixture
def model():
    model = Model()
    yield model
    model.close()


@pytest.fixture
def redis_server():
    # The path of a socket has to be short, and pytest's are not.
    with tempfile.TemporaryDirectory() as folder:
        server = RedisServer(folder)
        yield server
        server.kill()
