"""Which conversation a tap follows when a program holds several."""

import asyncio

import httpx2
import pytest
from agents import Agent, Runner, function_tool
from chat import QUESTION, completions, read_two_words, refusal, request, seen_by_a_question, shown
from sdk_agents import PROMPT, SYSTEM, agents_model
from server import ANSWER, FINISHED, WORKING
from test_sdks import Host

from sidelog import Tap


def test_a_title_is_not_the_conversation_nor_is_its_key(server, tap):
    chat = completions(server, tap.http_client())
    list(chat.create(**request()))
    chat.create(**request("Name this chat.", "You write titles.", tools=False, stream=False), extra_query={"for": "t"})
    list(tap.ask(QUESTION))
    side = server.requests[-1]
    assert side["path"] == "/v1/chat/completions"
    assert WORKING in side["text"]
    assert "titles" not in side["text"]


def test_a_sub_agent_is_not_the_conversation(server, tap):
    seen = []

    @function_tool
    def bash(command: str) -> str:
        seen.append(seen_by_a_question(tap))
        return "passed"

    server.start({"text": "I will delegate.", "call": "tester", "input": {"input": "Test it all."}})
    model = agents_model(Host(server, tap))
    tester = Agent("tester", instructions=SYSTEM, model=model, tools=[bash])
    lead = Agent("lead", instructions="You delegate.", model=model, tools=[tester.as_tool("tester", "Tests.")])
    assert asyncio.run(Runner.run(lead, PROMPT)).final_output == FINISHED
    assert len(seen) == 2
    for text in [*seen, seen_by_a_question(tap)]:
        assert "You delegate." in text
        assert SYSTEM not in text


def test_a_handoff_is_followed(server, tap):
    answers = []

    @function_tool
    async def bash(command: str) -> str:
        answers.append("".join([piece async for piece in tap.ask_async(QUESTION)]))
        return "passed"

    server.start({"text": "Over to you.", "call": "transfer_to_tester"})
    model = agents_model(Host(server, tap))
    tester = Agent("tester", instructions=SYSTEM, model=model, tools=[bash])
    asyncio.run(Runner.run(Agent("desk", instructions="You route.", model=model, handoffs=[tester]), PROMPT))
    assert answers == [ANSWER] * 2
    side = server.requests[2]
    assert side["sent"]["instructions"] == SYSTEM
    assert all(words in side["text"] for words in (PROMPT, "Over to you.", WORKING, QUESTION))


@pytest.mark.parametrize("overlap", [True, False], ids=["at once", "in turn"])
def test_two_peoples_conversations_on_one_tap_bar_questions_until_a_reset(server, tap, overlap):
    server.start("hold" if overlap else None)
    chat = completions(server, tap.http_client())
    first = chat.create(**request("I am Ann."))
    read_two_words(first)
    if not overlap:
        list(first)
    list(tap.ask(QUESTION))
    list(chat.create(**request("I am Bob.")))
    assert refusal(tap).reason == "ambiguous-conversation"
    assert refusal(tap, follow_up=True).reason == "ambiguous-conversation"

    tap.reset()
    list(chat.create(**request("I am Bob.")))
    server.released.set()
    list(first)
    assert refusal(tap, follow_up=True).reason == "no-request"
    assert "Ann" not in seen_by_a_question(tap)


def test_parallel_runs_have_a_tap_each_over_one_client(server):
    async def run(name, shared):
        with Tap() as tap:
            host = Host(server, tap)
            host.async_client = lambda: tap.async_http_client(shared)
            await Runner.run(Agent("tester", instructions=SYSTEM, model=agents_model(host)), f"I am {name}.")
            return "".join([piece async for piece in tap.ask_async(f"Am I {name}?")])

    async def both():
        async with httpx2.AsyncClient() as shared:
            return await asyncio.gather(run("Ann", shared), run("Bob", shared))

    assert asyncio.run(both()) == [ANSWER] * 2
    names = sorted((sent["text"].count("Ann"), sent["text"].count("Bob")) for sent in server.requests)
    assert names == [(0, 1), (0, 2), (1, 0), (2, 0)]


def test_a_second_person_after_a_finished_turn_is_reported_and_never_shown(server, tap, caplog):
    chat = completions(server, tap.http_client())
    for name in ("Ann", "Bob", "Cat"):
        list(chat.create(**request(f"I am {name}.", tools=False)))
    assert refusal(tap).reason == "ambiguous-conversation"
    assert shown(tap.log, "user") == "I am Ann."
    assert caplog.text.count("a second conversation") == 1


def test_a_question_is_not_sent_with_this_taps_key_about_what_another_has_recorded(server, tmp_path):
    with Tap(tmp_path / "chat.jsonl") as first, Tap(tmp_path / "chat.jsonl") as second:
        chats = [completions(server, tap.http_client()) for tap in (first, second)]
        for chat in chats:
            list(chat.create(**request()))
        chats[0].create(**request("Name this chat.", "You write titles.", tools=False, stream=False))
        assert refusal(first).reason == "no-request"
        assert "".join(second.ask(QUESTION)) == ANSWER
