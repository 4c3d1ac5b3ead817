"""What a Python tap sends, and what it makes of the answer."""

import asyncio
import json

import httpx2
import pytest
from anthropic import Anthropic
from chat import BOUNDARY, QUESTION, async_completions, completions, refusal, request, seen_by_a_question, shown
from openai import OpenAI
from sdk_agents import KEY, PROMPT
from server import ANSWER, WORKING

import sidelog


@pytest.fixture
def parent(server, tap):
    """An agent that waits for two calls."""
    list(completions(server, tap.http_client()).create(**request()))


def test_credentials_and_the_query_are_kept_and_ids_are_not(server, tap):
    headers = {"openai-beta": "x=1", "idempotency-key": "1", "x-request-id": "2", "x-client-request-id": "3"}
    list(completions(server, tap.http_client()).create(**request(), extra_headers=headers, extra_query={"v": "2"}))
    list(tap.ask(QUESTION))
    parent, side = server.requests
    assert side["path"] == "/v1/chat/completions?v=2"
    dropped = {"idempotency-key", "x-request-id", "x-client-request-id", "x-stainless-retry-count"}
    assert parent["headers"].keys() - side["headers"].keys() == dropped
    assert (side["headers"]["authorization"], side["headers"]["openai-beta"]) == (f"Bearer {KEY}", "x=1")


def test_a_signed_request_is_refused(server, tap):
    list(completions(server, tap.http_client()).create(**request(), extra_headers={"Authorization": "AWS4-HMAC x"}))
    assert refusal(tap).reason == "signed-request"
    assert len(server.requests) == 1


def test_history_that_the_server_holds_and_would_add_to_is_refused(server, tap):
    client = OpenAI(base_url=f"{server.url}/v1", api_key=KEY, http_client=tap.http_client())
    client.responses.create(model="gpt-5", input=PROMPT, conversation="conv_1")
    assert refusal(tap).reason == "server-held-history"


def test_a_thread_whose_start_was_not_seen_is_refused(server, tap):
    def send(http_client, **thread):
        messages = Anthropic(base_url=server.url, api_key=KEY, http_client=http_client).beta.messages
        said = [{"role": "user", "content": PROMPT}]
        return messages.create(model="claude-opus-5-5", max_tokens=9, messages=said, thread=thread)

    send(tap.http_client(), type="continue", previous_message_id=send(None, type="create").id)
    assert refusal(tap).reason == "server-held-history"


def test_a_question_is_unrecorded_and_starts_afresh_unless_it_follows_up(server, tap, parent):
    assert refusal(tap, follow_up=True).reason == "no-request"
    for question, follow_up in [("One?", False), ("Two?", False), ("Three?", True), ("Four?", True)]:
        assert "".join(tap.ask(question, follow_up=follow_up)) == ANSWER
    two, _, four = server.requests[2:]
    assert "One?" not in four["text"]
    assert four["history"][: len(two["history"])] == two["history"]
    assert [message["content"] for message in four["history"][-5:]] == ["Two?", ANSWER, "Three?", ANSWER, "Four?"]
    assert shown(tap.log) == WORKING


def test_options_reach_the_request(server, tap, parent):
    list(tap.ask(QUESTION, use_tools=False, base={"model": "gpt-5-mini"}, boundary_prompt=BOUNDARY))
    side = server.requests[-1]
    assert (side["sent"]["tool_choice"], side["sent"]["model"]) == ("none", "gpt-5-mini")
    assert BOUNDARY in side["text"]
    assert isinstance(refusal(tap, budget=1), sidelog.TooLargeError)


def test_a_result_that_the_host_tells_of_is_in_the_question(tap, parent):
    quick, slow = (item["callId"] for item in tap.log.view("web")["items"] if item["t"] == "tool")
    tap.tool_result(quick, "12 passed")
    messages = json.loads(seen_by_a_question(tap))["messages"]
    results = {message["tool_call_id"]: message["content"] for message in messages if message["role"] == "tool"}
    assert results[quick] == "12 passed"
    assert "running" in results[slow]


def test_an_answer_comes_as_it_is_written_and_can_be_cancelled(server, tap, parent):
    server.start("hold")
    answer = tap.ask(QUESTION)
    assert next(answer).startswith("Only ")
    answer.close()
    assert "".join(tap.ask("Go on?", follow_up=True)) == ANSWER
    assert server.requests[-1]["history"][-2]["content"].strip() == "Only the"


def test_cancelling_the_task_cancels_the_question(server, tap, parent):
    async def run():
        answer = tap.ask_async(QUESTION)
        said = await anext(answer)
        while said != "Only the ":
            said += await anext(answer)
        waiting = asyncio.ensure_future(anext(answer))
        await asyncio.sleep(0)
        waiting.cancel()
        with pytest.raises(asyncio.CancelledError):
            await waiting
        assert await anext(answer, None) is None

    server.start("hold")
    asyncio.run(run())


def test_a_refused_shape_is_tried_once_more_as_portable_and_follow_ups_keep_to_that(server, tap, parent):
    server.start(400)
    assert "".join(tap.ask(QUESTION)) == ANSWER
    assert [sent["sent"] for sent in server.requests] == [
        tap.side_request(QUESTION)["request"],
        tap.side_request(QUESTION, profile="portable")["request"],
    ]
    server.start(400)
    assert refusal(tap, follow_up=True).status == 400
    assert len(server.requests) == 1


@pytest.mark.parametrize(("reason", "words"), [("length", "limit of tokens"), ("overloaded", "`overloaded`")])
def test_an_answer_that_is_cut_off_gives_its_words_then_raises_and_can_be_followed_up(tap, reason, words):
    reasons, sent = iter(["stop", reason, "stop"]), []

    def model(request):
        sent.append(request.content.decode())
        choice = {"message": {"role": "assistant", "content": f"Part {len(sent)}"}, "finish_reason": next(reasons)}
        return httpx2.Response(200, json={"choices": [{"index": 0, **choice}]})

    client = tap.http_client(httpx2.Client(transport=httpx2.MockTransport(model)))
    client.post("http://127.0.0.1/v1/chat/completions", json=request(stream=False))
    pieces = tap.ask(QUESTION, max_tokens=7)
    assert next(pieces) == "Part 2"
    with pytest.raises(sidelog.AskError, match=words) as raised:
        next(pieces)
    assert (raised.value.reason, json.loads(sent[1])["max_completion_tokens"]) == ("cut-off", 7)
    assert "".join(tap.ask("Go on?", follow_up=True)) == "Part 3"
    assert "Part 2" in sent[2]


def test_a_servers_token_is_sent_with_a_question_and_its_follow_up_but_never_saved(server, tmp_path):
    mcp = {"type": "mcp", "server_label": "docs", "server_url": server.url, "authorization": "made-up-token"}
    with sidelog.Tap(tmp_path / "chat.jsonl") as tap:
        client = OpenAI(base_url=f"{server.url}/v1", api_key=KEY, http_client=tap.http_client())
        client.responses.create(model="gpt-5", input=PROMPT, tools=[mcp])
        assert ["".join(tap.ask(QUESTION, follow_up=follow_up)) for follow_up in (False, True)] == [ANSWER] * 2
    assert [sent["sent"]["tools"] for sent in server.requests] == [[mcp]] * 3
    assert "made-up-token" not in (tmp_path / "chat.jsonl").read_text()


def test_the_second_try_is_of_the_moment_of_the_question_too(server, tap):
    chat = completions(server, tap.http_client())
    list(chat.create(**request("I am Ann.", tools=False)))
    answer = tap.ask(QUESTION)
    list(chat.create(**request("I am Bob.", tools=False)))
    server.start(400)
    assert "".join(answer) == ANSWER
    assert [("Ann" in sent["text"], "Bob" in sent["text"]) for sent in server.requests] == [(True, False)] * 2


@pytest.mark.parametrize(
    ("script", "options", "reason", "words"),
    [
        ([400, 400], {}, "server-error", "the script says no"),
        ([400], {"profile": "standard"}, "server-error", "the script says no"),
        ([429], {}, "server-error", "429"),
        (["error"], {}, "server-error", "too busy"),
        (["end"], {}, "interrupted", "ended"),
        (["drop"], {}, "interrupted", "connection"),
        ([{"call": "bash"}] * 2, {"max_steps": 1}, "no-text", "calling tools"),
    ],
)
def test_what_is_no_answer_raises(server, tap, parent, script, options, reason, words):
    server.start(*script)
    error = refusal(tap, **options)
    assert (type(error), error.reason) == (sidelog.AskError, reason)
    assert words in str(error)
    assert len(server.requests) == len(script)


async def ask_async(tap):
    return "".join([piece async for piece in tap.ask_async(QUESTION)])


def test_either_kind_of_question_suits_a_client_that_the_tap_made_even_once_it_is_closed(server, tap):
    with tap.http_client() as client:
        completions(server, client).create(**request(stream=False))
    assert client.is_closed
    assert asyncio.run(ask_async(tap)) == ANSWER
    tap.reset()
    asyncio.run(async_completions(server, tap.async_http_client()).create(**request(stream=False)))
    assert "".join(tap.ask(QUESTION)) == ANSWER


def test_the_hosts_own_client_is_not_used_where_it_cannot_work(server, tap):
    asyncio.run(async_completions(server, tap.async_http_client(httpx2.AsyncClient())).create(**request(stream=False)))
    assert refusal(tap).reason == "wrong-client"
    with pytest.raises(sidelog.AskError, match="another event loop"):
        asyncio.run(ask_async(tap))
    tap.reset()
    completions(server, tap.http_client(httpx2.Client())).create(**request(stream=False))
    with pytest.raises(sidelog.AskError, match="call `ask`"):
        asyncio.run(ask_async(tap))
