"""Each agent resumes a fork that was taken while a tool ran, of its own session and of every other agent's."""

import json
import shlex
from pathlib import Path

import pytest
from agents import ClaudeCode, Codex, GeminiCli, Pi
from compare import assert_starts_with
from plays import ANSWER, FINISHED, SUMMARY

RESUMING = [ClaudeCode, Codex, Pi]
BOUNDARY = "Side conversation boundary"
RUNNING = "still running in the parent session"
QUESTION = "What is left? cue:aside"
SAMPLE = Path(__file__).parents[2] / "examples/sample.jsonl"


def assert_in_order(text, *phrases):
    at = 0
    for phrase in phrases:
        assert phrase in text[at:], f"{phrase!r} is missing, or out of order"
        at = text.index(phrase, at)


def fork_and_resume(machine, log, agent, *options):
    """The child's file, and the request with which `agent` asked the question."""
    child = json.loads(machine.sidelog("fork", log, "--as", agent.format, "--json", *options).output())
    assert (child["cwd"], child["id"] in child["path"]) == (str(machine.project), True)
    assert ANSWER in agent.unattended(child["command"], QUESTION).output()

    path, request = Path(child["path"]), machine.model.requests[-1]
    assert QUESTION in path.read_text(), "the agent did not carry on in the child's file"
    assert request.text.count(BOUNDARY) == 1
    assert request.body.get("tools") or "additional_tools" in request.text
    return path, request


@pytest.mark.parametrize("kind", [*RESUMING, GeminiCli])
def test_a_fork_in_mid_tool_is_resumed_by_every_agent_and_the_parent_finishes(machine, kind):
    agents = {each: each(machine) for each in {*RESUMING, kind}}
    parent = agents[kind].start("Fix the total. cue:work")
    machine.wait_until_held(parent)
    log = agents[kind].wait_for_log()
    real, before = machine.model.requests[-1], log.read_bytes()

    for target in RESUMING:
        _, request = fork_and_resume(machine, log, agents[target])
        history = ["Fix the total.", "I will look around.", "broken", "total = 1.01", "touch held", RUNNING]
        assert_in_order(request.text, *history, BOUNDARY, QUESTION)
        if target is kind:
            assert_starts_with(request, real, cache_marks=False)
        else:
            assert "The files come first." not in request.text, "another agent's reasoning was passed on"
            assert agents[kind].own_words not in request.text, "another agent's instructions were passed on"
            assert real.body.get("model", "gemini-2.5-pro") not in request.text
            assert ("Co-Authored-By: Claude" in request.text) == (target is ClaudeCode)
            assert agents[target].own_words in request.text

    assert log.read_bytes() == before
    machine.release()
    assert FINISHED in parent.output()
    assert machine.model.requests[-1].text.count("slow-tests-passed") == 2, "the call, and its real result"
    assert BOUNDARY not in machine.model.requests[-1].text + log.read_text()


@pytest.mark.parametrize("kind", RESUMING)
def test_a_fork_after_a_compaction_has_the_summary_and_not_what_it_replaced(machine, kind):
    agents = {each: each(machine) for each in RESUMING}
    agents[kind].start("Look first. cue:explore").output()
    agents[kind].compact()
    agents[kind].start("Is it red? cue:image", resume=True).output()
    [log], real = agents[kind].logs(), machine.model.requests[-1]

    for target in RESUMING:
        _, request = fork_and_resume(machine, log, agents[target])
        assert_in_order(request.text, SUMMARY, "Is it red?", "iVBORw0KGgo", "It is a red square.", BOUNDARY, QUESTION)
        assert "exit 3" not in request.text
        assert RUNNING not in request.text
        if target is kind:
            assert_starts_with(request, real, cache_marks=False)


def test_a_conversation_moves_from_a_harness_log_through_each_agent(machine):
    log = SAMPLE
    for turn, kind in enumerate(RESUMING, start=1):
        agent = kind(machine)
        command = shlex.split(machine.sidelog("fork", log, "--as", agent.format).output())
        assert ANSWER in agent.unattended(command, f"Question {turn}? cue:aside").output()

        questions = [f"Question {number}?" for number in range(1, turn + 1)]
        assert_in_order(machine.model.requests[-1].text, "npm test", RUNNING, *questions)
        [log] = agent.logs()
        shown = machine.sidelog("show", log)
        assert_in_order(shown.output(), "npm test", *questions)
        assert shown.stderr.read_text() == ""


@pytest.mark.parametrize(
    ("kind", "variable"),
    [(ClaudeCode, "CLAUDE_CONFIG_DIR"), (Codex, "CODEX_HOME"), (Pi, "PI_CODING_AGENT_DIR")],
)
def test_a_fork_is_found_from_a_long_directory_and_a_folder_that_the_user_chose(machine, kind, variable):
    agent = kind(machine)
    default, chosen = machine.home / kind.folder, machine.scratch / "chosen"
    default.mkdir(exist_ok=True)
    default.rename(chosen)
    machine.environment[variable] = str(chosen)
    # Claude Code cuts the name of a project's folder at 200 characters, and adds a hash.
    machine.project /= "it's 😀 " + "long/" * 30 + "end"
    machine.project.mkdir(parents=True)

    path, request = fork_and_resume(machine, SAMPLE, agent)
    assert path.is_relative_to(chosen)
    assert "npm test" in request.text
    assert [other for other in chosen.rglob(path.name) if other != path] == []


@pytest.mark.parametrize("kind", RESUMING)
def test_continuing_after_a_fork_opens_the_users_own_session_until_the_fork_is_used(machine, kind):
    agent = kind(machine)
    agent.start("Look first. cue:explore").output()
    [log] = agent.logs()
    child = json.loads(machine.sidelog("fork", log, "--as", agent.format, "--json").output())
    machine.sidelog("fork", SAMPLE, "--as", agent.format).output()

    agent.start("In the parent. cue:aside", resume=True).output()
    assert "In the parent." in log.read_text()
    assert BOUNDARY not in machine.model.requests[-1].text

    agent.unattended(child["command"], QUESTION).output()
    agent.start("In the fork. cue:aside", resume=True).output()
    assert "In the fork." in Path(child["path"]).read_text()
