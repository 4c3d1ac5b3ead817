"""A chat on the OpenAI SDK, for the tests that are about the tap and not about an SDK."""

import json

import pytest
from openai import AsyncOpenAI, OpenAI
from sdk_agents import FUNCTION, KEY, PROMPT, SYSTEM

import sidelog

QUESTION = "What is left?"
BOUNDARY = "Side conversation boundary. Be brief."


def request(prompt=PROMPT, system=SYSTEM, tools=True, stream=True):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
    declared = {"tools": [{"type": "function", "function": FUNCTION}]} if tools else {}
    return {"model": "gpt-5", "messages": messages, "stream": stream, **declared}


def completions(server, http_client):
    return OpenAI(base_url=f"{server.url}/v1", api_key=KEY, http_client=http_client).chat.completions


def async_completions(server, http_client):
    return AsyncOpenAI(base_url=f"{server.url}/v1", api_key=KEY, http_client=http_client).chat.completions


def text_of(chunks):
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


def read_two_words(stream):
    assert text_of(next(stream) for _ in range(3)) == "Running two "


def shown(log, kind="chunk"):
    return "".join(item["text"] for item in log.view("web")["items"] if item["t"] == kind)


def seen_by_a_question(tap):
    return json.dumps(tap.side_request(QUESTION)["request"])


def refusal(tap, **options):
    with pytest.raises(sidelog.Error) as raised:
        list(tap.ask(QUESTION, **options))
    return raised.value
