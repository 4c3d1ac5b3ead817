"""What each provider refuses. It shares no code with sidelog, and the real agents' own requests must pass it too."""

import json
import re
from collections import Counter
from itertools import groupby, pairwise

from apis import seal


def repeated(values):
    return [value for value, count in Counter(values).items() if count > 1]


def blocks_of(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


COMBINATORS = {"anyOf", "oneOf", "allOf"}


def tool_problems(tools, pattern, member, refused_at_root, limit=None):
    if limit and len(tools) > limit:
        yield f"more than {limit} tools"
    tools = [tool for tool in tools if "name" in tool]
    if names := repeated(tool["name"] for tool in tools):
        yield f"the tools {names} are declared twice"
    for tool in tools:
        if not re.fullmatch(pattern, tool["name"], re.ASCII):
            yield f"the tool name {tool['name']} is not allowed"
        if (schema := tool.get(member)) and (schema.get("type") != "object" or refused_at_root & schema.keys()):
            yield f"the schema of {tool['name']} is not one object"


BLOCK_MEMBERS = {
    "text": {"text", "citations"},
    "image": {"source"},
    "document": {"source", "title"},
    "thinking": {"thinking", "signature"},
    "tool_use": {"id", "name", "input"},
    "tool_result": {"tool_use_id", "content", "is_error"},
}


def block_problems(block):
    kind = block["type"]
    if kind not in BLOCK_MEMBERS:
        yield f"a block of the unknown type {kind}"
    elif unknown := block.keys() - BLOCK_MEMBERS[kind] - {"type", "cache_control"}:
        yield f"a {kind} block has {unknown}"
    if kind == "text" and not block["text"].strip():
        yield "a blank text block"
    if kind == "thinking" and block.get("signature") != seal("anthropic", block["thinking"]):
        yield "thinking without its signature"
    if kind == "tool_use":
        if not isinstance(block["input"], dict):
            yield "a call's input is not an object"
        if not all(re.fullmatch(r"[\w-]{1,128}", block[member], re.ASCII) for member in ("id", "name")):
            yield f"the call {block['id']} to {block['name']} has a character that is not allowed"
    if kind == "tool_result" and isinstance(block.get("content"), list):
        for inner in block["content"]:
            yield from block_problems(inner)


def anthropic(body, headers):
    if not isinstance(body.get("max_tokens"), int):
        yield "max_tokens is required"
    if "betas" in body:
        yield "betas belong in a header"
    if "context_management" in body and "context-management" not in headers.get("anthropic-beta", ""):
        yield "context_management needs its beta"
    if "anthropic-version" not in headers:
        yield "anthropic-version is required"
    if json.dumps(body).count('"cache_control": {') > 4:
        yield "more than four cache marks"
    yield from tool_problems(body.get("tools", []), r"[\w-]{1,128}", "input_schema", COMBINATORS)

    for message, following in pairwise(body["messages"]):
        if message["role"] == "system" and message["content"] and following["role"] == "user":
            yield "a system message must precede an assistant message or end the list"

    messages = [message for message in body["messages"] if message["role"] != "system"]
    if not messages or messages[-1]["role"] != "user":
        yield "the conversation must end with the user"
    if not all(map(blocks_of, messages)):
        yield "an empty message"
    waiting, all_calls = [], []
    for role, run in groupby(messages, lambda message: message["role"]):
        blocks = [block for message in run for block in blocks_of(message)]
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if sorted(answered) != sorted(waiting):
            yield f"the calls {waiting} have the results {answered}"
        if any(block["type"] != "tool_result" for block in blocks[: len(answered)]):
            yield "results must come first"
        if role == "assistant" and blocks and blocks[-1]["type"] == "thinking":
            yield "a message ends with thinking"
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        all_calls += waiting
        for block in blocks:
            yield from block_problems(block)
    if ids := repeated(all_calls):
        yield f"the call ids {ids} are used twice"


def item_problems(item):
    kind = item.get("type", "message")
    if "internal_chat_message_metadata_passthrough" in item:
        yield "Codex's own notes were left on an item"
    if len(item.get("call_id", "")) > 64:
        yield f"the call id {item['call_id']} is too long"
    if kind == "function_call" and not isinstance(item["arguments"], str):
        yield "arguments must be a string"
    if kind == "reasoning":
        thought = "".join(part["text"] for part in item["summary"])
        if item.get("encrypted_content") != seal("openai-responses", thought):
            yield "reasoning without its encrypted content"
    if kind == "message" and isinstance(item["content"], list):
        allowed = {"output_text", "refusal"} if item["role"] == "assistant" else {"input_text", "input_image"}
        if wrong := {part["type"] for part in item["content"]} - allowed:
            yield f"a message of the {item['role']} has {wrong}"


def openai_responses(body, headers):
    yield from tool_problems(body.get("tools", []), r"[\w-]{1,64}", "parameters", COMBINATORS | {"enum", "not"})
    items = body["input"]
    for item in items:
        yield from item_problems(item)
    for call in ("function_call", "custom_tool_call"):
        calls = {item["call_id"] for item in items if item.get("type") == call}
        outputs = {item["call_id"] for item in items if item.get("type") == f"{call}_output"}
        if calls != outputs:
            yield f"a {call} or its output is missing for {calls ^ outputs}"
    for item, following in pairwise([*items, {}]):
        by_model = following.get("role") == "assistant" or following.get("type", "").endswith("_call")
        if item.get("type") == "reasoning" and not (by_model and "id" in following):
            yield "reasoning without the item that followed it"
    if ids := repeated(item["id"] for item in items if "id" in item):
        yield f"the item ids {ids} are used twice"


def openai(body, headers):
    functions = [tool[tool["type"]] for tool in body.get("tools", [])]
    yield from tool_problems(functions, r"[\w-]{1,64}", "parameters", COMBINATORS | {"enum", "not"}, 128)
    waiting = set()
    for message in body["messages"]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                yield f"the result {message['tool_call_id']} follows no such call"
            waiting.discard(message["tool_call_id"])
            continue
        if waiting:
            yield f"the calls {waiting} have no results"
        waiting = {call["id"] for call in message.get("tool_calls", [])}
        if not waiting and not message.get("content"):
            yield "an empty message"
        if isinstance(message.get("content"), list):
            yield from (f"a {p['type']} part" for p in message["content"] if p["type"] not in ("text", "image_url"))
    if waiting:
        yield f"the calls {waiting} have no results"


def gemini(body, headers):
    def names(content, kind):
        return [part[kind]["name"] for part in content["parts"] if kind in part]

    functions = [function for tool in body.get("tools", []) for function in tool.get("functionDeclarations", [])]
    yield from tool_problems(functions, r"[a-zA-Z_][\w.:-]{0,63}", "parametersJsonSchema", set(), 512)
    contents = body["contents"]
    if "model" in body or "stream" in body:
        yield "the model and streaming belong in the address"
    if contents[-1].get("role") == "model":
        yield "the conversation must end with the user"
    if not all(content["parts"] for content in contents):
        yield "a content without parts"
    for before, content in pairwise([{"parts": []}, *contents]):
        if names(before, "functionCall") != names(content, "functionResponse"):
            yield f"the calls {names(before, 'functionCall')} have the responses {names(content, 'functionResponse')}"


RULES = {"anthropic": anthropic, "openai-responses": openai_responses, "openai": openai, "gemini": gemini}
MODELS = {"anthropic": "claude|scripted", "openai-responses": "gpt|scripted", "openai": "gpt|scripted"}


def problems(api, body, headers):
    found = []
    if api in MODELS and not re.match(MODELS[api], body.get("model", "")):
        found.append(f"there is no model {body.get('model')}")
    try:
        found += RULES[api](body, headers)
    except (KeyError, TypeError, IndexError) as error:
        found.append(f"the request has the wrong shape: {error!r}")
    return found
