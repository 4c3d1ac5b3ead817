"""Whether one request starts with another."""

import json

LISTS = {"anthropic": "messages", "openai": "messages", "openai-responses": "input", "gemini": "contents"}


def without(key, value):
    if isinstance(value, dict):
        return {name: without(key, member) for name, member in value.items() if name != key}
    return [without(key, item) for item in value] if isinstance(value, list) else value


def prefix(request, cache_marks):
    """What a provider caches, piece by piece. It is text, so that the order of keys counts too."""
    body = request.body if cache_marks else without("cache_control", request.body)
    messages = body[LISTS[request.api]]
    system = body.get("system", [])
    if request.api == "anthropic":
        system = [block for block in system if not block["text"].startswith("x-anthropic-billing-header")]
        messages = [
            message | {"content": [{"type": "text", "text": message["content"]}]}
            if isinstance(message["content"], str)
            else message
            for message in messages
        ]
    return [json.dumps(piece) for piece in [body.get("model"), body.get("tools"), system, *messages]]


def assert_starts_with(request, real, cache_marks=True):
    assert request.api == real.api
    expected = prefix(real, cache_marks)
    assert prefix(request, cache_marks)[: len(expected)] == expected
