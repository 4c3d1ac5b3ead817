"""The cockpit in Chromium, beside an agent that is in the middle of a tool. `.ci/cockpit` builds it."""

import json
import os
from pathlib import Path

from agents import ClaudeCode
from plays import ANSWER, FINISHED

VISIT = Path(__file__).parents[2] / "examples/cockpit/test/visit.js"
QUESTION = "What is left? cue:aside"


def test_a_running_agent_is_listed_followed_and_asked(machine):
    agent = ClaudeCode(machine)
    process = agent.start("Fix the total. cue:work")
    machine.wait_until_held(process)
    agent.wait_for_log()

    # Chromium puts a socket in TMPDIR, whose path must be short.
    visit = ["env", *(f"{name}={os.environ[name]}" for name in ("TMPDIR", "SIDELOG_COMMAND")), "node", VISIT]
    seen = json.loads(machine.start(*visit, "touch held", QUESTION).output())
    assert seen == {"activity": "Working", "answers": [ANSWER], "errors": []}
    assert "still running" in machine.model.requests[-1].text

    machine.release()
    assert FINISHED in process.output()
