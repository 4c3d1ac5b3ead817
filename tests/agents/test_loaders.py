"""On generated sessions, the model's context is the one that the agent's own loader gives.

The scripts in loaders/ write the sessions. Each message holds numbered words, by which contexts are compared.
"""

import itertools
import json
import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from agents import ClaudeCode
from compare import assert_starts_with

SEEDS = 200
FORKS = 30
WORD = re.compile(r"\b(w\d+)([crn]\d)?\b")
APIS = {"anthropic-messages": "anthropic", "openai-completions": "openai", "openai-responses": "openai-responses"}


def run(machine, *command):
    environment = machine.environment | {"SIDELOG_AGENTS": os.environ["SIDELOG_AGENTS"]}
    done = subprocess.run(command, cwd=machine.project, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "line " not in done.stderr, (command, done.stderr)
    return json.loads(done.stdout)


def loader(machine, agent, *arguments):
    return run(machine, "node", Path(__file__).parent / "loaders" / f"{agent}.mjs", *arguments)


def sidelog(machine, *arguments):
    return run(machine, os.environ["SIDELOG_COMMAND"], *arguments)


def words(messages):
    """Each word, and whether the model said it. Parallel calls and their results may come in any order."""
    found = [
        (word[1], word[0], message["role"] == "assistant")
        for message in messages
        for word in WORD.finditer(json.dumps(message).replace("\\n", " "))
    ]
    return [word[1:] for _, group in itertools.groupby(found, lambda word: word[0]) for word in sorted(group)]


def assert_same_context(machine, sessions):
    for session in sessions:
        asked = sidelog(machine, "ask", session["path"], "Why?", "--to", "anthropic", "--model", "m")
        assert words(asked["messages"]) == words(session["context"]), session["path"]


def assert_forks_load(machine, agent, name, sessions):
    forks = [sidelog(machine, "fork", session["path"], "--as", name, "--json")["path"] for session in sessions]
    for session, context in zip(sessions, loader(machine, agent, "load", *forks), strict=True):
        assert words(context) == words(session["context"]), session["path"]


def claude_sessions(machine, count):
    folder = machine.home / ".claude/projects/generated"
    folder.mkdir(parents=True)
    return loader(machine, "claude", "write", folder, str(count))


def pi_sessions(machine, count):
    return loader(machine, "pi", "write", machine.project, str(count))


def test_claude_codes_context_is_the_one_that_its_sdk_loads(machine):
    sessions = claude_sessions(machine, SEEDS)
    assert all(words(session["context"]) for session in sessions)
    assert_same_context(machine, sessions)
    assert_forks_load(machine, "claude", "claude-code", sessions[:FORKS])
    assert_forks_load(machine, "pi", "pi", sessions[:FORKS])


@pytest.mark.parametrize(("is_explicit", "prompts"), [(True, ["One."]), (False, ["One.", "Two."])])
def test_only_an_explicit_last_prompt_rewinds_claude_code(machine, is_explicit, prompts):
    """The SDK's loader passes over these lines, so the program itself is asked."""
    agent = ClaudeCode(machine)
    agent.start("One. cue:aside").output()
    [log] = agent.logs()
    leaf = [line["uuid"] for line in map(json.loads, log.read_text().splitlines()) if "uuid" in line][-1]
    agent.start("Two. cue:aside", resume=True).output()
    with log.open("a") as file:
        line = {"type": "last-prompt", "leafUuid": leaf, "explicit": is_explicit, "sessionId": log.stem}
        print(json.dumps(line, separators=(",", ":")), file=file)

    asked = json.dumps(sidelog(machine, "ask", log, "Why?"))
    agent.start("Three. cue:aside", "--resume", log.stem).output()
    for request in (asked, machine.model.requests[-1].text):
        assert re.findall(r"(One\.|Two\.) cue", request) == prompts


def test_a_side_request_starts_with_the_one_that_pi_makes(machine):
    for session in filter(lambda session: session["request"], pi_sessions(machine, SEEDS)):
        api, asked = APIS[session["api"]], sidelog(machine, "ask", session["path"], "Why?")
        ours, real = (SimpleNamespace(api=api, body=body) for body in (asked, session["request"]))
        assert_starts_with(ours, real, cache_marks=False)


def test_pis_context_is_the_one_that_it_loads(machine):
    sessions = pi_sessions(machine, SEEDS)
    assert_same_context(machine, sessions)
    assert_forks_load(machine, "pi", "pi", sessions[:FORKS])

    # For an API whose request is not rebuilt, the context comes from the events.
    for session in sessions:
        path = Path(session["path"])
        path.write_text(path.read_text().replace(session["api"], "another-api"))
    assert_same_context(machine, sessions)
