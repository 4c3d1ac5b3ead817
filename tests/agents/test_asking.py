"""Finding, following and asking each agent while it is in the middle of a tool."""

import json
import re
import signal

import pytest
from agents import ClaudeCode, Codex, GeminiCli, Pi, PiOnChatCompletions, PiOnItsOwnClaude, PiOnResponses
from compare import assert_starts_with
from machine import RULE, wait_until
from plays import ANSWER, FINISHED, SUMMARY
from strict import problems

QUESTION = "What is left? cue:aside"


class Watcher:
    """A user with a second terminal beside the agent's."""

    def __init__(self, machine, agent):
        self.machine, self.agent, self.follower = machine, agent, None

    def start_and_ask(self, prompt):
        """Asks while the agent holds a tool. Gives the agent's process, and the side request."""
        process = self.agent.start(prompt, resume=self.follower is not None)
        self.machine.wait_until_held(process)
        log, real = self.agent.wait_for_log(), self.machine.model.requests[-1]

        [listed] = json.loads(self.machine.sidelog("list", "--json").output())
        assert (listed["path"], listed["format"], listed["running"]) == (str(log), self.agent.format, True)

        self.follower = self.follower or self.machine.sidelog("show", "--follow")
        shown = self.follower.stdout
        wait_until(lambda: "touch held" in shown.read_text().partition(prompt)[2], lambda: str(self.follower))
        assert shown.read_text().count(prompt) == 1, "it drew the session again"
        assert "warning" not in self.follower.stderr.read_text()

        assert ANSWER in self.machine.sidelog("btw", QUESTION).output()
        side = self.machine.model.requests[-1]
        assert side.api == real.api
        assert prompt in side.text
        assert re.search(f"touch held.*still running.*{re.escape(QUESTION)}", side.text.rpartition(prompt)[2])
        if not isinstance(self.agent, GeminiCli):
            assert_starts_with(side, real)
            assert side.headers.get("anthropic-beta") == real.headers.get("anthropic-beta")

        assert ANSWER in self.machine.sidelog("btw", f"And then? {QUESTION}", "--continue").output()
        assert_starts_with(self.machine.model.requests[-1], side)
        return process, side

    def finish(self, process):
        self.machine.release()
        assert FINISHED in process.output()
        assert QUESTION not in self.machine.model.requests[-1].text


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, PiOnChatCompletions, PiOnItsOwnClaude, GeminiCli])
def test_a_session_with_another_server_is_not_sent_to_the_maker(machine, kind):
    kind(machine).start("Look first. cue:explore").output()
    for variable in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        del machine.environment[variable]
    refused = machine.sidelog("btw", QUESTION, "--dry-run")
    assert refused.wait() == 1
    assert "so the conversation is not sent to" in refused.stderr.read_text()


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, Pi, PiOnChatCompletions, PiOnResponses, GeminiCli])
def test_an_agent_in_mid_tool_is_found_shown_and_asked(machine, kind):
    agent = kind(machine)
    watcher = Watcher(machine, agent)

    process, _ = watcher.start_and_ask("Fix the total. cue:work")
    watcher.finish(process)

    process, _ = watcher.start_and_ask("After a resume. cue:hold")
    machine.stop(process, signal.SIGINT)

    process, _ = watcher.start_and_ask("After an interrupt. cue:hold")
    machine.stop(process, signal.SIGKILL)

    process, _ = watcher.start_and_ask("After a kill. cue:hold")
    watcher.finish(process)

    agent.compact()
    process, side = watcher.start_and_ask("After a compaction. cue:hold")
    assert SUMMARY in side.text
    assert "exit 3" not in side.text
    watcher.finish(process)

    [listed] = json.loads(machine.sidelog("list", "--json").output())
    assert not listed["running"]


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, Pi])
def test_another_provider_gets_all_that_the_model_saw_and_not_its_name(machine, kind):
    agent = kind(machine)
    agent.start("Is it red? cue:image").output()
    [log], real = agent.logs(), machine.model.requests[-1]

    for provider in {"anthropic", "openai", "openai-responses", "gemini"} - {agent.api}:
        if not (provider.startswith("openai") and agent.api.startswith("openai")):
            unnamed = machine.sidelog("btw", QUESTION, log, "--to", provider)
            assert unnamed.wait() != 0
            assert "--model" in unnamed.stderr.read_text()

        assert ANSWER in machine.sidelog("btw", QUESTION, log, "--to", provider, "--model", "scripted-2").output()
        side = machine.model.requests[-1]
        assert side.api == provider
        for seen in (agent.own_words, RULE, "Is it red?", "iVBORw0KGgo", "It is a red square."):
            assert seen in side.text, f"{provider} was not given {seen!r}"
        assert len(side.tools) >= len(real.tools) > 0


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, Pi])
def test_each_earlier_request_is_rebuilt_at_its_own_place(machine, kind):
    agent = kind(machine)
    agent.start("Look first. cue:explore").output()
    agent.start("Is it red? cue:image", resume=True).output()
    [log] = agent.logs()

    events = json.loads(machine.sidelog("fork", log, "--json").output())["seed"]
    # A reply may be logged in pieces. The first of each step has its request.
    pieces = [event for event in reversed(events) if event["type"] == "assistant/message"]
    replies = sorted({(piece["data"]["turn"], piece["data"]["step"]): piece["seq"] for piece in pieces}.values())
    for seq, real in zip(replies, list(machine.model.requests), strict=True):
        asking = machine.sidelog("ask", log, QUESTION, "--to", agent.api, "--at", seq + 1)
        asked = asking.output()
        if kind is ClaudeCode:
            assert f"anthropic-beta: {real.headers['anthropic-beta']}" in asking.stderr.read_text()
        assert_starts_with(real.with_body(json.loads(asked)), real)
        assert problems(real.api, json.loads(asked), real.headers) == []


def test_a_fork_that_codex_made_is_asked_with_the_history_that_it_only_refers_to(machine):
    agent = Codex(machine)
    agent.start("Look first. cue:explore").output()
    [parent] = json.loads(machine.sidelog("list", "--json").output())
    process = agent.unattended(["codex", "fork", parent["id"]], "In the fork. cue:hold")
    machine.wait_until_held(process)
    log, real = agent.wait_for_log(among=2), machine.model.requests[-1]
    assert "Look first." not in log.read_text()

    assert ANSWER in machine.sidelog("btw", QUESTION).output()
    assert_starts_with(machine.model.requests[-1], real)

    child = json.loads(machine.sidelog("fork", log, "--as", "codex", "--json").output())
    assert ANSWER in agent.unattended(child["command"], QUESTION).output()
    assert_starts_with(machine.model.requests[-1], real)


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        (Codex, ["--model", "gpt-5.5"], "tool definitions"),
        (PiOnItsOwnClaude, [], "catalogue"),
        (GeminiCli, [], "system prompt"),
    ],
)
def test_what_a_log_cannot_give_is_said_and_the_question_is_still_answered(machine, kind, options, cause):
    agent = kind(machine)
    machine.wait_until_held(agent.start("Fix the total. cue:work", *options))
    agent.wait_for_log()

    asked = machine.sidelog("btw", QUESTION)
    assert ANSWER in asked.output()
    assert cause in asked.stderr.read_text()
    assert "I will round it up." in machine.model.requests[-1].text
