"""Each framework's agent runs for three turns, with requests that the SDK has to retry, while a page watches."""

import asyncio
import contextvars
import json
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import islice

import framework_agents as agents
import pytest
from sdk_agents import SYSTEM
from server import ANSWER, Server

import sidelog

TURNS = 3
# Their runs go on after a reply that looks like the last, or stop at one that does not. Only a scope can say so.
NEED_A_SCOPE = [agents.structured_output_retried, agents.graph_of_nodes, agents.graph_with_approval]

pytestmark = pytest.mark.parametrize("streams", [True, False], ids=["streamed", "whole"])


class Page:
    """A client of the `ai-sdk` stream of one turn."""

    def __init__(self, log):
        self.log, self.next, self.parts, self.ended = log, None, [], False

    def read(self):
        while not self.ended:
            piece = self.log.sse("ai-sdk", start=self.next)
            self.next, self.ended = piece["next"], piece["ended"]
            lines = piece["frames"].splitlines()
            self.parts += [json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: {")]
            if not piece.get("more"):
                return

    def of_type(self, *types):
        return [part for part in self.parts if part["type"] in types]


class Host:
    def __init__(self, server, second, runner, taps):
        self.server, self.url, self.second, self.runner, self.taps = server, server.url, second, runner, taps
        self.tap, self.page, self.questions = None, None, []

    def client(self):
        return self.watched(self.taps.http_client())

    def async_client(self):
        return self.watched(self.taps.async_http_client())

    def watched(self, client):
        """The page reads before each request, and so between a 429 and its retry."""
        send = client.send

        def read_and_send(*arguments, **options):
            if self.page:
                self.page.read()
            return send(*arguments, **options)

        # An assignment would go to the client within.
        vars(client)["send"] = read_and_send
        return client

    def run(self, function, *arguments):
        return self.runner.run(asyncio.wait_for(function(*arguments), 60), context=contextvars.copy_context())

    def bash(self, command):
        # Without a scope, a page can join only once the turn is in the log.
        self.page = self.page or Page(self.tap.log)
        self.server.script.insert(0, {"text": ANSWER})
        assert "".join(self.tap.ask("What is left?")) == ANSWER
        self.questions.append(self.server.requests[-1])
        return f"{command} passed"

    def play(self, turn):
        self.server.start(*turn.script)
        assert turn.run() == turn.result
        assert self.server.script == []
        assert [request["problems"] for request in self.server.requests if request["problems"]] == []


@pytest.fixture
def host_of(server):
    with ExitStack() as stack:
        second, runner = stack.enter_context(closing(Server())), stack.enter_context(asyncio.Runner())
        yield lambda taps: Host(server, second, runner, stack.enter_context(taps))


def replies(turn):
    return [step for step in turn.script if isinstance(step, dict) and not step.get("aside")]


def words(turn):
    return "".join(reply["text"] for reply in replies(turn))


def check_page(page, turn):
    page.read()
    assert "".join(part["delta"] for part in page.of_type("text-delta")) == words(turn)
    calls = [reply["call"] for reply in replies(turn) if "call" in reply]
    if turn.prompt:
        assert [part["toolName"] for part in page.of_type("tool-input-available")] == calls
    assert len(page.of_type("tool-output-error")) == sum(reply.get("is_invalid", False) for reply in replies(turn))
    assert [part["type"] for part in page.of_type("error", "abort", "finish")] == ["finish"]
    assert page.ended


def check_log(log, turns):
    shown = [{"user": [], "chunk": []}]
    for item in log.view("web")["items"]:
        assert item["t"] != "error"
        if item["t"] == "turn-end":
            shown.append({"user": [], "chunk": []})
        elif item["t"] in shown[-1]:
            shown[-1][item["t"]].append(item["text"])
    expected = [([turn.prompt] if turn.prompt else [], words(turn)) for turn in turns]
    assert [(turn["user"], "".join(turn["chunk"])) for turn in shown] == [*expected, ([], "")]


def check_questions(questions, turns):
    """Each was asked of the agent that was at work, and sees that turn's prompt and the reply that made the call."""
    prompts = [turn.prompt for turn in turns if turn.prompt]
    assert len(questions) == len(prompts)
    for n, (question, prompt) in enumerate(zip(questions, prompts, strict=True), 1):
        assert SYSTEM in question["text"]
        assert prompt in question["text"]
        assert question["text"].count(f"Looking {n}.") == 1
        assert f"Done {n}." not in question["text"]


@pytest.mark.parametrize("agent", agents.AGENTS)
def test_each_scope_is_one_turn(agent, streams, host_of, tmp_path):
    host, turns = host_of(sidelog.Taps(tmp_path)), []
    for turn in islice(agent(host, streams), TURNS + (agent is agents.graph_with_approval)):
        with host.taps.turn("chat") as host.tap:
            host.page = Page(host.tap.log)
            host.play(turn)
        check_page(host.page, turn)
        turns.append(turn)
        check_log(host.tap.log, turns)
    check_questions(host.questions, turns)
    with sidelog.Taps(tmp_path) as another_worker:
        check_log(another_worker["chat"].log, turns)


@pytest.mark.parametrize("agent", [agent for agent in agents.AGENTS if agent not in NEED_A_SCOPE])
def test_a_plain_tap_finds_the_turns(agent, streams, host_of):
    host, turns = host_of(sidelog.Tap()), []
    host.tap = host.taps
    for turn in islice(agent(host, streams), TURNS):
        host.page = None
        host.play(turn)
        check_page(host.page, turn)
        turns.append(turn)
        check_log(host.tap.log, turns)
    check_questions(host.questions, turns)


def test_a_plain_tap_reopens_a_turn_whose_output_was_invalid(streams, host_of):
    host = host_of(sidelog.Tap())
    host.tap, turns = host.taps, list(islice(agents.structured_output_retried(host, streams), TURNS))
    for turn in turns:
        host.play(turn)
    check_log(host.tap.log, turns)
    check_questions(host.questions, turns)


def test_a_plain_tap_keeps_a_turn_open_until_its_call_is_approved(streams, host_of):
    host, turns = host_of(sidelog.Tap()), []
    host.tap, runs = host.taps, agents.graph_with_approval(host, streams)
    for stopped, resumed in islice(zip(runs, runs, strict=True), TURNS):
        host.page = None
        host.play(stopped)
        host.play(resumed)
        turns.append(replace(stopped, script=stopped.script + resumed.script))
        check_page(host.page, turns[-1])
    check_log(host.tap.log, turns)
    check_questions(host.questions, turns)
