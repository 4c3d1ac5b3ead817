"""The commands that the README and the guide give for a running agent."""

import json
import shlex
from pathlib import Path

import pytest
from agents import ClaudeCode
from plays import ANSWER, FINISHED

ROOT = Path(__file__).parents[2]
PROMPT = "Fix the total. cue:work"
PRINTS = {
    "list": "Fix the total.",
    "show": "touch held",
    "btw": ANSWER,
    "threads": "what is left?",
    "fork": "codex resume",
    "continue": "codex resume",
    "search": "Fix the total.",
}


@pytest.mark.parametrize("page", ["README.md", "docs/guides/coding-agent.md"])
def test_each_command_does_its_job(machine, page):
    agent = ClaudeCode(machine)
    process = agent.start(PROMPT)
    machine.wait_until_held(process)
    agent.wait_for_log()
    [session] = json.loads(machine.sidelog("list", "--json").output())

    lines = [line.split(" > ")[0] for line in (ROOT / page).read_text().splitlines() if line.startswith("sidelog ")]
    commands = [line for line in lines if line.split()[1] in PRINTS]
    assert commands
    for command in commands:
        # The scripted model answers only on its cue.
        _, *arguments = shlex.split(command.replace("ID", session["id"]).replace("?", "? cue:aside"), comments=True)
        assert PRINTS[arguments[0]] in machine.sidelog(*arguments).output()

    machine.release()
    assert FINISHED in process.output()
