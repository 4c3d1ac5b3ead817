"""A real model answers side questions, from its cache and within its context."""

from pathlib import Path

import pytest
from llama import CHAT, RefusedError, serve

import sidelog

PATHS = {"openai": CHAT, "anthropic": "/v1/messages", "openai-responses": "/v1/responses"}
STORY = (
    "The lighthouse keeper climbed the stairs each evening, trimmed the wick, and wrote down the ships that passed. "
)


def user(text):
    return {"role": "user", "content": text}


def request_for(provider, messages):
    if provider == "openai-responses":
        return {"model": "local", "temperature": 0, "max_output_tokens": 16, "input": messages}
    return {"model": "local", "temperature": 0, "max_tokens": 16, "messages": messages}


def words_of(provider, reply):
    message = sidelog.accumulate_stream(provider, reply)["message"]
    content = message[0]["content"] if provider == "openai-responses" else message["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


@pytest.mark.parametrize("provider", PATHS)
def test_a_side_question_and_a_follow_up_are_answered(llama, provider):
    parent = request_for(provider, [user("Write a long story about a lighthouse.")])
    partial = list(llama.stream(PATHS[provider], parent))[:9]
    assert not sidelog.accumulate_stream(provider, partial)["complete"]

    first = sidelog.side_request(
        provider, parent, "What is the capital of France?", partial=partial, profile="template"
    )
    answer = list(llama.stream(PATHS[provider], first["request"]))
    assert "Paris" in words_of(provider, answer)

    question = "What is the capital of Italy?"
    second = sidelog.side_request(
        provider, first["request"], question, partial=answer, profile="template", follow_up=True
    )
    assert "Rome" in words_of(provider, llama.post(PATHS[provider], second["request"]))


def test_a_question_asked_while_the_parent_streams_leaves_its_reply_alone():
    parent = {**request_for("openai", [user("Write a long story about a lighthouse.")]), "max_tokens": 40}
    with serve(slots=2) as server:
        stream = server.stream(CHAT, parent)
        partial = [next(stream) for _ in range(5)]
        side = sidelog.side_request("openai", parent, "What is the capital of France?", partial=partial)
        assert "Paris" in words_of("openai", server.post(CHAT, side["request"]))
        whole = sidelog.accumulate_stream("openai", partial + list(stream))
    assert (whole["stopReason"], "Paris" in whole["message"]["content"]) == ("length", False)


@pytest.mark.parametrize("profile", ["standard", "template"])
@pytest.mark.parametrize("cut", [1, 6, None], ids=["before the first token", "mid-text", "at the end"])
def test_the_parents_tokens_come_from_the_cache(llama, profile, cut):
    parent = request_for("openai", [user(STORY * 12 + "Go on with the story.")])
    stream = list(llama.stream(CHAT, parent))
    side = sidelog.side_request(
        "openai", parent, "Who?", partial=stream[:cut], profile=profile, use_tools=False, base={"max_tokens": 1}
    )
    assert llama.post(CHAT, side["request"])["timings"]["cache_n"] >= 0.95 * len(llama.tokens(parent))


@pytest.mark.parametrize("reports_usage", [False, True])
def test_a_parent_that_nearly_fills_the_context_is_accepted_with_a_budget(reports_usage):
    context, turns = 1024, [user("Tell me more."), {"role": "assistant", "content": STORY * 3}] * 12
    parent = request_for("openai", [{"role": "system", "content": "You tell stories."}, *turns, user("And the end?")])
    parent["stream_options"] = {"include_usage": reports_usage}
    with serve(context=context) as server:
        assert 0.9 * context < len(server.tokens(parent)) < context
        options = {"partial": list(server.stream(CHAT, parent)), "profile": "template"}
        question = "What is the capital of France?"
        with pytest.raises(RefusedError, match="exceed_context_size_error"):
            server.post(CHAT, sidelog.side_request("openai", parent, question, **options)["request"])

        budget = context - parent["max_tokens"]
        side = sidelog.side_request("openai", parent, question, budget=budget, **options)
        answer = server.post(CHAT, side["request"])
    assert words_of("openai", answer)
    # The estimate errs high, but not so high that most of the context goes unused.
    assert context / 3 < answer["usage"]["prompt_tokens"] <= side["tokens"] <= budget


@pytest.mark.parametrize(
    "text",
    [
        STORY * 20,
        Path(__file__).read_text(),
        "".join(f"2026-01-{day:02} 12:{day:02}:07.{day * 7919} GET /items/{day**5} 200\n" for day in range(1, 29)),
        "".join(f"{day * 0x9E3779B97F4A7C15F39CC0605CEDC835:x}\n" for day in range(1, 29)),
        "灯台守は毎晩階段を上り、通り過ぎる船を書き留めた。" * 20,
        "Смотритель маяка каждый вечер поднимался по лестнице. " * 20,
        "ok",
    ],
    ids=["prose", "code", "log", "hashes", "Japanese", "Russian", "short"],
)
def test_the_estimate_of_tokens_errs_high(llama, text):
    side = sidelog.side_request("openai", request_for("openai", [user(text)]), "Why?")
    counted = len(llama.tokens(side["request"]))
    assert counted <= side["tokens"] <= 3 * counted
