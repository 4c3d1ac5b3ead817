"""The official SDKs as judges: they read the same streams, and their own objects are taken as input."""

import re
from itertools import groupby

import anthropic
import openai
import pydantic
import pytest
from google import genai
from replay_server import ReplayServer, names, recording

import sidelog

PROMPT = [{"role": "user", "content": "Fix the build."}]


@pytest.fixture(scope="module")
def server():
    with ReplayServer() as server:
        yield server


@pytest.fixture(scope="module")
def gpt(server):
    with openai.OpenAI(base_url=server.url, api_key="test", max_retries=0) as client:
        yield client


@pytest.fixture(scope="module")
def claude(server):
    with anthropic.Anthropic(base_url=server.url, api_key="test", max_retries=0) as client:
        yield client


@pytest.fixture(scope="module")
def gemini(server):
    with genai.Client(vertexai=False, api_key="test", http_options={"base_url": server.url}) as client:
        yield client


def plain(value, without=()):
    """`value` as JSON would have it, with no null member and none that `without` names."""
    if isinstance(value, pydantic.BaseModel):
        value = value.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    if isinstance(value, dict):
        return {
            key: plain(member, without) for key, member in value.items() if member is not None and key not in without
        }
    return [plain(item, without) for item in value] if isinstance(value, list) else value


def assert_read_alike(provider, events, payloads):
    """The SDK's events, kept until the stream has ended, give what the raw payloads give."""
    assert plain(sidelog.accumulate_stream(provider, events)) == plain(sidelog.accumulate_stream(provider, payloads))


# Left out: a call that is cut off, which the SDK keeps although no request may hold it.
@pytest.mark.parametrize("name", names("openai", but=["cut-call"]))
def test_chat_completions(server, gpt, name):
    server.payloads = recording("openai", name)
    with gpt.chat.completions.stream(model="m", messages=PROMPT) as stream:
        events = list(stream)
        theirs = stream.current_completion_snapshot
    ours = sidelog.accumulate_stream("openai", server.payloads)

    # Of audio, only the id goes back. The SDK repeats `format` once for each fragment of a detail.
    aside = ["index", "annotations", "data", "transcript", "expires_at", "format"]
    # Beside reasoning, DeepSeek wants an empty text where the SDK has none.
    assert {"content": ""} | plain(ours["message"], aside) == {"content": ""} | plain(theirs.choices[0].message, aside)
    assert (ours["usage"], ours["stopReason"]) == (plain(theirs.usage), theirs.choices[0].finish_reason or "stop")
    assert_read_alike("openai", events, server.payloads)
    assert_read_alike(
        "openai", list(gpt.chat.completions.create(model="m", messages=PROMPT, stream=True)), server.payloads
    )


@pytest.mark.parametrize("name", names("anthropic"))
def test_messages(server, claude, name):
    server.payloads = recording("anthropic", name)
    with claude.beta.messages.stream(model="m", max_tokens=9, messages=PROMPT) as stream:
        events = list(stream)
        theirs = stream.get_final_message()
    ours = sidelog.accumulate_stream("anthropic", server.payloads)

    # The API refuses the thinking and the call of a model that then declined.
    blocks = [theirs.content[1], *theirs.content[3:]] if name == "fallback" else theirs.content
    assert ours["message"] == {"role": "assistant", "content": plain(blocks)}
    assert (ours["usage"], ours["stopReason"]) == (plain(theirs.usage), theirs.stop_reason)
    assert_read_alike("anthropic", events, server.payloads)
    assert plain(sidelog.accumulate_stream("anthropic", theirs)) == ours


# Left out: a call that is cut off, and llama.cpp's stream, which the SDK cannot read.
@pytest.mark.parametrize("name", names("openai-responses", but=["cut-call", "llama-cpp"]))
def test_responses(server, gpt, name):
    server.payloads = recording("openai-responses", name)
    with gpt.responses.stream(model="m", input=PROMPT) as stream:
        events = list(stream)
        theirs = stream.get_final_response()
    ours = sidelog.accumulate_stream("openai-responses", server.payloads)

    assert plain(ours["message"]) == plain(theirs.output)
    assert (ours["usage"], ours["stopReason"]) == (plain(theirs.usage), theirs.status)
    assert_read_alike("openai-responses", events, server.payloads)
    assert_read_alike("openai-responses", theirs, server.payloads)
    assert "parsed" not in str(sidelog.accumulate_stream("openai-responses", events))


def joined(parts):
    """The SDK keeps each chunk apart. Neighbouring texts of one kind mean the same as their sum."""

    def kind(part):
        return part.get("thought", False) if part.keys() <= {"text", "thought"} else object()

    for _, (first, *rest) in groupby((part for part in parts if part != {"text": ""}), kind):
        yield {**first, "text": "".join(part["text"] for part in [first, *rest])} if rest else first


# Left out: arguments that arrive by path, which the SDK does not put together.
@pytest.mark.parametrize("name", names("gemini", but=["streamed-arguments"]))
def test_gemini(server, gemini, name):
    server.payloads = recording("gemini", name)
    chat = gemini.chats.create(model="m")
    chunks = list(chat.send_message_stream("Fix the build."))
    ours = sidelog.accumulate_stream("gemini", server.payloads)

    parts = [plain(part) for content in chat.get_history()[1:] for part in content.parts]
    assert ours["message"] == {"role": "model", "parts": list(joined(parts))}
    assert (ours["usage"], ours["stopReason"]) == (
        plain(chunks[-1].usage_metadata),
        chunks[-1].candidates[0].finish_reason,
    )
    assert_read_alike("gemini", chunks, server.payloads)

    side = sidelog.side_request("gemini", {"contents": chat.get_history()[:1]}, "why?", partial=chunks)["request"]
    list(gemini.models.generate_content_stream(model="m", **side))
    sent, built = ([genai.types.Content(**it) for it in body["contents"]] for body in [server.requests[-1], side])
    assert sent == built


@pytest.mark.parametrize("absent", [openai.omit, openai.NOT_GIVEN, anthropic.omit, anthropic.NOT_GIVEN], ids=repr)
def test_what_an_sdk_would_leave_out_is_left_out(absent):
    request = {"model": "m", "tools": absent, "messages": [{**PROMPT[0], "name": absent}]}
    assert sidelog.repair_request("openai", request)["request"] == {"model": "m", "messages": PROMPT}
    assert sidelog.side_request("openai", request, "why?", base={"seed": absent})["request"].keys() == {
        "model",
        "messages",
    }


def test_leaving_a_member_out_loses_nothing_beside_it():
    request = {"messages": iter(PROMPT), "tools": openai.omit}
    assert sidelog.repair_request("openai", request)["request"] == {"messages": PROMPT}
    with pytest.raises(TypeError, match="only for a member"):
        sidelog.repair_request("openai", {"messages": [*PROMPT, openai.omit]})


class Verdict(pydantic.BaseModel):
    passed: bool


@pytest.mark.parametrize(
    ("provider", "name"),
    [("openai", "response_format"), ("anthropic", "output_format"), ("openai-responses", "text_format")],
)
def test_a_format_that_is_a_class_goes_unless_base_has_it(provider, name):
    request = {"model": "m", "input" if provider == "openai-responses" else "messages": PROMPT, name: Verdict}
    assert sidelog.side_request(provider, request, "why?", base={name: Verdict})["request"][name] is Verdict
    side = sidelog.side_request(provider, request, "why?")
    assert name not in side["request"]
    assert name in side["repairs"][0]["message"]


@pytest.mark.parametrize(
    "members",
    [
        {},
        {"stream": True},
        {"max_tokens": 32000},
        {"output_config": {"format": {"type": "json_schema", "schema": Verdict.model_json_schema()}}},
        {"output_format": Verdict},
    ],
    ids=["plain", "streaming", "long", "schema", "class"],
)
def test_the_snippet_of_the_guide_prints_an_answer(root, server, claude, capsys, members):
    snippet = next(
        it
        for it in re.findall(r"```python\n(.*?)```", (root / "docs/guides/own-agent.md").read_text(), re.DOTALL)
        if "events_so_far" in it
    )
    request = {"model": "m", "max_tokens": 100, "messages": PROMPT, **members}
    server.payloads = recording("anthropic", "reasoning-and-calls")
    events = list(claude.messages.create(model="m", max_tokens=100, messages=PROMPT, stream=True))

    server.payloads = recording("anthropic", "text")
    exec(snippet, {"sidelog": sidelog, "client": claude, "request": request, "events_so_far": events[:-3]})
    assert "Two tests fail" in capsys.readouterr().out
    assert server.requests[-1]["messages"][-1] == {"role": "user", "content": "what is left?"}
    assert "json_schema" not in str(server.requests[-1])
