"""`sidelog continue`: each agent's work, stopped in mid-tool, is taken over by others."""

import json
import os

import pytest
from agents import ClaudeCode, Codex, GeminiCli, Pi
from copilot import Copilot
from machine import wait_until
from opencode import OpenCode
from plays import FINISHED
from qwen_code import QwenCode
from terminal import ClaudeCodeTerminal, CodexTerminal, PiTerminal
from test_forks import BOUNDARY, assert_in_order

# Each goes into two others, and each that can be written takes work from at least two.
TAKERS = {
    ClaudeCode: [Codex, OpenCode],
    Codex: [Pi, Copilot],
    Pi: [OpenCode, QwenCode],
    OpenCode: [Copilot, ClaudeCode],
    Copilot: [QwenCode, Codex],
    QwenCode: [ClaudeCode, Pi],
    GeminiCli: [Codex, QwenCode],
}
NAMES = {
    ClaudeCode: "Claude Code",
    Codex: "Codex",
    Pi: "pi",
    OpenCode: "OpenCode",
    Copilot: "Copilot CLI",
    QwenCode: "Qwen Code",
    GeminiCli: "Gemini CLI",
}
NO_OUTCOME = "These calls have no known outcome"


def sessions(machine):
    return {session["id"]: session for session in json.loads(machine.sidelog("list", "--json").output())}


def hold(machine, agent):
    """Starts `agent`, and waits until its log has the command that is held."""
    parent = agent.start("Fix the total. cue:work")
    machine.wait_until_held(parent)

    def is_logged():
        shown = machine.sidelog("show")
        return shown.wait() == 0 and "touch held" in shown.output()

    wait_until(is_logged, lambda: "the held command was never shown")
    return parent


@pytest.mark.parametrize("kind", TAKERS)
def test_work_in_mid_tool_is_taken_over_and_the_parent_finishes(machine, kind):
    agents = {each: each(machine) for each in [kind, *TAKERS[kind]]}
    parent = hold(machine, agents[kind])
    [first] = sessions(machine).values()

    for taker in TAKERS[kind]:
        handed = machine.sidelog("continue", first["id"], "--in", taker.format, "--json")
        child = json.loads(handed.output())
        assert "working in the same files" in handed.stderr.read_text()
        assert sessions(machine)[child["id"]]["title"] == first["title"]

        # The play calls tools, which the taker has to run as its own.
        assert FINISHED in agents[taker].unattended(child["command"], "Go on. cue:explore").output()
        text = next(request.text for request in reversed(machine.model.requests) if request.tools)
        history = [
            "Fix the total.",
            "I will look around.",
            "broken",
            "total = 1.01",
            "touch held",
            "outcome is unknown",
        ]
        note = [f"this session from {NAMES[kind]}.", "are not yours", NO_OUTCOME, "touch held"]
        assert_in_order(text, *history, *note, "Go on.", "broken")
        assert BOUNDARY not in text
        assert agents[kind].own_words not in text.replace(NAMES[kind] + ".", ""), "its instructions were passed on"
        assert "Go on." in machine.sidelog("show", child["id"]).output()

    machine.release()
    assert FINISHED in parent.output()
    assert "slow-tests-passed" in machine.sidelog("show", first["id"], "--full").output()
    assert "Hand-over" not in machine.sidelog("show", first["id"], "--full").output()


@pytest.mark.parametrize(
    ("kind", "opens"), [(ClaudeCode, CodexTerminal), (Codex, PiTerminal), (Pi, ClaudeCodeTerminal)]
)
def test_on_a_terminal_it_asks_first_and_then_becomes_the_agent(machine, kind, opens):
    hold(machine, kind(machine))
    terminal = opens(machine)
    command = [os.environ["SIDELOG_COMMAND"], "continue", "--in", terminal.agent.format]
    ready, terminal.ready = terminal.ready, "[y/N]"

    terminal.open(["sh", "-c", '"$@"; sleep 600', "sh", *command])
    assert "still working in the same files" in terminal.screen()
    terminal.choose(["Enter"], "nothing was written")
    terminal.close()
    assert len(sessions(machine)) == 1

    terminal.open(command).press("y", "Enter")
    terminal.see(ready)
    terminal.prompt("Go on. cue:aside")
    assert any(NO_OUTCOME in request.text and "Go on." in request.text for request in machine.model.requests)
    assert "Hand-over" not in terminal.screen()
