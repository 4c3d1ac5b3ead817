"""Anthropic's Messages on Bedrock and Vertex, through the SDK's own classes, against a model in memory."""

import base64
import json
import struct
import zlib

import httpx2
import pytest
from anthropic import AnthropicBedrock, AnthropicVertex
from chat import QUESTION, refusal, seen_by_a_question, shown

KEY, PROMPT, WORDS = "made-up", "Tidy the shed.", "It is tidy."
MESSAGE = {"id": "m", "type": "message", "role": "assistant", "model": "m", "usage": {"input_tokens": 1}}
EVENTS = [
    {"type": "message_start", "message": MESSAGE | {"content": []}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": WORDS}},
    {"type": "content_block_stop", "index": 0},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1}},
    {"type": "message_stop"},
]


def aws_frame(event):
    names = {b":event-type": b"chunk", b":content-type": b"application/json", b":message-type": b"event"}
    headers = b"".join(bytes([len(name)]) + name + struct.pack(">BH", 7, len(it)) + it for name, it in names.items())
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


@pytest.fixture
def sent():
    return []


@pytest.fixture
def options(tap, sent, monkeypatch, tmp_path):
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "none"))

    def model(request):
        sent.append(request)
        if request.url.path.endswith("/invoke-with-response-stream"):
            return httpx2.Response(200, content=map(aws_frame, EVENTS))
        if request.url.path.endswith(":streamRawPredict"):
            frames = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in EVENTS)
            return httpx2.Response(200, content=frames)
        content = [{"type": "text", "text": WORDS}]
        return httpx2.Response(200, json=MESSAGE | {"content": content, "stop_reason": "end_turn"})

    inner = httpx2.Client(transport=httpx2.MockTransport(model))
    return {"base_url": "http://127.0.0.1", "http_client": tap.http_client(inner)}


def converse(client, stream, model="claude-x"):
    messages = [{"role": "user", "content": PROMPT}]
    list(client.messages.create(model=model, max_tokens=9, messages=messages, stream=stream))


def assert_asks_as_the_parent(tap, sent):
    assert (shown(tap.log), "".join(tap.ask(QUESTION))) == (WORDS, WORDS)
    parent, side = sent[0], sent[-1]
    assert (side.url, side.headers["authorization"]) == (parent.url, f"Bearer {KEY}")
    assert json.loads(side.content).keys() == json.loads(parent.content).keys()
    assert all(words in side.content.decode() for words in (PROMPT, WORDS, QUESTION))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", ["anthropic.claude-x-v1:0", "arn:aws:bedrock:us-east-1:1:inference-profile/x"])
def test_bedrock_with_a_bearer_key_is_asked(tap, sent, options, stream, name):
    converse(AnthropicBedrock(api_key=KEY, aws_region="us-east-1", **options), stream, name)
    assert_asks_as_the_parent(tap, sent)


def test_bedrock_with_a_signature_is_recorded_but_not_asked(tap, sent, options):
    converse(AnthropicBedrock(aws_access_key=KEY, aws_secret_key=KEY, aws_region="us-east-1", **options), True)
    assert (refusal(tap).reason, len(sent)) == ("signed-request", 1)
    assert WORDS in seen_by_a_question(tap)


@pytest.mark.parametrize("stream", [False, True])
def test_vertex_is_asked_where_the_model_is_and_not_where_tokens_are_counted(tap, sent, options, stream):
    client = AnthropicVertex(region="us-east5", project_id="p", access_token=KEY, **options)
    converse(client, stream)
    client.messages.count_tokens(model="claude-x", messages=[{"role": "user", "content": PROMPT}])
    assert_asks_as_the_parent(tap, sent)
