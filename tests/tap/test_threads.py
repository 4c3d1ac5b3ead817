"""A Python tap's side threads: tools, what is kept, and where a reopened one asks."""

import asyncio
import gc
import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from anthropic import Anthropic
from chat import QUESTION, completions, refusal, request, shown
from sdk_agents import KEY, PROMPT, SYSTEM
from server import ANSWER, WORKING

import sidelog

CHAT = "/v1/chat/completions"
LATER = "Now run the linter."
CALL = {"text": "Let me look.", "call": "bash", "input": {"command": "ls"}}
WORDS = {"text": "Two files."}


def begin(server, tap):
    list(completions(server, tap.http_client()).create(**request(tools=False)))


def go_on(server, tap):
    body = request(tools=False)
    body["messages"] += [{"role": "assistant", "content": shown(tap.log)}, {"role": "user", "content": LATER}]
    list(completions(server, tap.http_client()).create(**body))


def extends(later, earlier):
    return later["history"][: len(earlier["history"])] == earlier["history"]


def last_result(server):
    message = server.requests[-1]["history"][-1]
    assert message["role"] == "tool"
    return message["content"]


def reason_of(ask, **options):
    with pytest.raises(sidelog.Error) as raised:
        list(ask(QUESTION, **options))
    return raised.value.reason


@pytest.fixture
def parent(server, tap):
    list(completions(server, tap.http_client()).create(**request()))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "chat.jsonl"


@pytest.fixture
def saved(server, path):
    """The id of a thread with one answer, whose parent has gone on since, and whose tap is closed."""
    with sidelog.Tap(path) as tap:
        begin(server, tap)
        thread = tap.thread()
        assert "".join(thread.ask("First?")) == ANSWER
        go_on(server, tap)
        return thread.id


def fail(command):
    raise OSError(f"no {command} here")


@pytest.mark.parametrize(
    ("tools", "result"),
    [
        ({"bash": lambda command: f"ran {command}"}, "ran ls"),
        ({"bash": lambda command: {"ran": [command]}}, '{"ran":["ls"]}'),
        ({"bash": fail}, "OSError: no ls here"),
        ({"bash": lambda other: other}, "TypeError"),
        ({"bash": lambda command: object()}, "cannot be written as JSON"),
        ({"other": fail}, "not run"),
        (None, "not run"),
    ],
)
def test_a_call_is_answered_and_the_model_is_asked_on(server, tap, parent, tools, result):
    server.start(CALL, WORDS)
    text = "".join(tap.ask(QUESTION, tools=tools))
    first, second = server.requests
    assert text == "Let me look.\n\nTwo files."
    assert result in last_result(server)
    assert extends(second, first)


def test_a_coroutine_function_is_awaited_and_needs_ask_async(server, tap, parent):
    async def bash(command):
        await asyncio.sleep(0)
        return f"ran {command}"

    async def run():
        return [piece async for piece in tap.ask_async(QUESTION, tools={"bash": bash})]

    server.start(CALL, WORDS)
    asyncio.run(run())
    assert last_result(server) == "ran ls"
    assert "ask_async" in str(refusal(tap, tools={"bash": bash}))


def test_steps_are_bounded(server, tap, parent):
    ran = []
    server.start(*[{"call": "bash", "input": {"command": "ls"}}] * 9)
    assert refusal(tap, tools={"bash": lambda command: ran.append(command)}, max_steps=3).reason == "no-text"
    assert (len(server.requests), ran) == (4, ["ls"] * 3)
    assert server.requests[-1]["sent"]["tool_choice"] == "none"


def test_an_interrupt_in_a_tool_ends_the_turn_and_the_thread_goes_on(server, tap, parent):
    def bash(command):
        raise KeyboardInterrupt

    server.start(CALL)
    thread = tap.thread()
    with pytest.raises(KeyboardInterrupt):
        list(thread.ask(QUESTION, tools={"bash": bash}))
    assert thread.log.info()["openTurn"] is None
    assert "".join(thread.ask("Go on?")) == ANSWER


@pytest.mark.parametrize("pieces", [0, 1])
def test_closing_the_generator_ends_the_turn_and_keeps_its_words(server, tap, parent, pieces):
    server.start("hold")
    thread = tap.thread()
    answer = thread.ask(QUESTION)
    said = "".join(next(answer) for _ in range(pieces))
    assert thread.log.info()["openTurn"] is not None
    answer.close()
    assert (thread.log.info()["openTurn"], shown(thread.log)) == (None, said)


def test_a_later_question_takes_the_place_of_one_in_flight(server, tap, parent):
    thread = tap.thread()
    earlier = thread.ask("One?")
    assert "".join(thread.ask("Two?")) == ANSWER
    with pytest.raises(sidelog.AskError) as raised:
        list(earlier)
    assert (raised.value.reason, shown(thread.log)) == ("superseded", ANSWER)


def test_without_a_file_the_threads_of_thread_and_the_last_ask_are_kept(tap, parent):
    id = tap.thread().id
    list(tap.thread(id).ask("Mine?"))
    for question in ["One?", "Two?"]:
        list(tap.ask(question))
    gc.collect()
    assert [thread.title for thread in tap.threads()] == ["Side: Two?", "Side: Mine?"]
    assert WORKING not in json.dumps(tap.thread(id).log.events())
    tap.thread(id).close()
    assert [thread.title for thread in tap.threads()] == ["Side: Two?"]
    with pytest.raises(sidelog.Error) as raised:
        tap.thread(id)
    assert raised.value.reason == "not-found"


def test_with_a_file_every_thread_is_saved_and_no_key_is(server, path, saved):
    with sidelog.Tap(path) as tap:
        go_on(server, tap)
        list(tap.ask("Second?"))
        assert {thread.title for thread in tap.threads()} == {"Side: First?", "Side: Second?"}
        assert tap.thread(saved[:-1]) is tap.thread(saved)
    files = [file.read_text() for file in Path(f"{path}.threads").glob("*.jsonl")]
    assert [KEY in text or server.url in text for text in files] == [False, False]


def test_a_thread_stays_where_it_forked_until_it_catches_up(server, tap):
    begin(server, tap)
    thread = tap.thread()
    go_on(server, tap)
    server.start()
    for question, catch_up in [("One?", False), ("Two?", False), ("Three?", True), ("Four?", False)]:
        assert "".join(thread.ask(question, catch_up=catch_up)) == ANSWER
    assert [LATER in sent["text"] for sent in server.requests] == [False, False, True, True]
    assert "One?" in server.requests[2]["text"]
    assert extends(server.requests[3], server.requests[2])


def test_a_question_in_flight_outlives_a_reset_and_its_thread_loses_the_key(server, tap, parent):
    thread = tap.thread()
    answer = thread.ask(QUESTION)
    tap.reset()
    server.start(CALL, WORDS)
    assert "".join(answer).endswith("Two files.")
    assert reason_of(thread.ask) == "no-request"
    assert len(server.requests) == 2


def test_a_reopened_thread_asks_at_the_url_given_with_only_the_headers_given(server, path, saved):
    first = server.requests[1]
    with sidelog.Tap(path) as tap:
        assert reason_of(tap.thread(saved).ask) == "no-request"
        go_on(server, tap)
        assert "".join(tap.thread(saved).ask("Next?", url=server.url + CHAT, headers={"x-key": "own"})) == ANSWER
    sent = server.requests[-1]
    assert (sent["headers"]["x-key"], KEY in json.dumps(sent["headers"])) == ("own", False)
    assert extends(sent, first)
    assert (LATER in sent["text"], QUESTION in sent["text"]) == (False, False)


def test_after_a_restart_a_follow_up_goes_where_the_parent_does(server, path, saved):
    first = server.requests[1]
    with sidelog.Tap(path) as tap:
        go_on(server, tap)
        assert "".join(tap.ask("Next?", follow_up=True)) == ANSWER
    assert extends(server.requests[-1], first)
    assert server.requests[-1]["headers"]["authorization"] == f"Bearer {KEY}"


def test_a_reopened_thread_does_not_go_to_another_providers_server(server, path, saved):
    with sidelog.Tap(path) as tap:
        said = [("user", PROMPT), ("assistant", "Both suites passed."), ("user", LATER)]
        client = Anthropic(base_url=server.url, api_key=KEY, http_client=tap.http_client())
        messages = [{"role": role, "content": content} for role, content in said]
        list(client.messages.create(model="scripted", max_tokens=9, system=SYSTEM, messages=messages, stream=True))
        assert tap.side_request(QUESTION)["provider"] == "anthropic"
        server.start()
        assert reason_of(tap.thread(saved).ask) == "no-request"
        assert server.requests == []


def test_a_url_follows_no_redirect(server, tap, parent):
    server.start("redirect")
    assert (refusal(tap, url=server.url + CHAT).status, len(server.requests)) == (307, 1)


def test_a_bad_url_or_header_is_refused_without_quoting_the_key(server, tap, parent):
    for options in [{"headers": {}}, {"url": CHAT}, {"url": server.url + CHAT, "headers": {"x-key": f"{KEY}\n"}}]:
        error = refusal(tap, **options)
        assert (type(error), KEY in str(error)) == (sidelog.InvalidArgumentError, False)
    assert tap.threads() == []


ASKER = """
import itertools, sys, sidelog
path, id, url, run = sys.argv[1:]
thread = sidelog.Tap(path).thread(id)
for number in itertools.count():
    question = f"Question {run}.{number}?"
    for piece in thread.ask(question, url=url):
        print(flush=True)
    print(question, flush=True)
"""


def test_a_kill_loses_no_finished_answer(server, path, saved):
    """Each process takes up the thread as the last one left it, and runs on while the test reads and kills."""
    moments, finished = random.Random(25), ["First?"]
    environment = {"PYTHONPATH": str(Path(sidelog.__file__).parents[1])}
    environment["SIDELOG_LIBRARY"] = os.environ["SIDELOG_LIBRARY"]
    for run in range(12):
        command = [sys.executable, "-c", ASKER, path, saved, server.url + CHAT, str(run)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
            printed = [process.stdout.readline() for _ in range(moments.randrange(1, 12))]
            process.kill()
            printed += process.stdout.readlines()
        assert process.returncode == -signal.SIGKILL
        finished += filter(None, map(str.strip, printed))

    with sidelog.open_thread(saved, dir=f"{path}.threads") as thread:
        assert "".join(thread.ask("Last?", url=server.url + CHAT)) == ANSWER
    said = [str(message["content"]) for message in server.requests[-1]["history"]]
    answers = [said[index + 1] for question in finished for index, text in enumerate(said) if text.endswith(question)]
    assert len(finished) > 12
    assert answers == [ANSWER] * len(finished)
