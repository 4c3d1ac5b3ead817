"""Qwen Code is found, followed and asked in the middle of a tool, and resumes forks."""

import json
import os
import signal

from agents import ClaudeCode
from machine import wait_until
from plays import ANSWER, FINISHED, SUMMARY
from qwen_code import QwenCode
from terminal import Terminal
from test_forks import BOUNDARY, QUESTION, RUNNING, assert_in_order, fork_and_resume


def conversation(request):
    """What a Chat Completions request says, less the system prompt and the reminders, which are never logged."""
    said = []
    for message in request.body["messages"]:
        content = message.get("content") or []
        texts = [content] if isinstance(content, str) else [part["text"] for part in content]
        words = [word for text in texts if not text.startswith("<system-reminder>") for word in text.split()]
        said += [(message["role"], word) for word in words if message["role"] != "system"]
        calls = message.get("tool_calls", [])
        said += [(it["id"], it["function"]["name"], json.loads(it["function"]["arguments"])) for it in calls]
    return said


def assert_continues(request, real):
    expected = conversation(real)
    assert conversation(request)[: len(expected)] == expected


def listed(machine):
    return json.loads(machine.sidelog("list", "--json").output())


def ask(machine):
    assert ANSWER in machine.sidelog("btw", QUESTION).output()
    assert machine.model.requests[-1].body["model"] == "scripted-1"
    return machine.model.requests[-1]


def test_in_mid_tool_it_is_listed_followed_and_asked_with_what_its_model_was_sent(machine):
    agent, followers = QwenCode(machine), []

    def start_and_ask(prompt):
        process = agent.start(prompt, resume=bool(followers))
        machine.wait_until_held(process)
        log, real = agent.wait_for_log(), machine.model.requests[-1]
        [session] = listed(machine)
        assert (session["path"], session["format"], session["state"]) == (str(log), "qwen-code", "working")
        assert session["title"] == "Fix @total.py now. cue:work"

        followers[:] = followers or [machine.sidelog("show", "--follow")]
        shown = followers[0].stdout
        wait_until(lambda: "touch held" in shown.read_text().partition(prompt)[2], lambda: str(followers[0]))
        assert "warning" not in followers[0].stderr.read_text()

        side = ask(machine)
        assert_in_order(side.text, prompt, "touch held", RUNNING, QUESTION)
        return process, side, real

    process, side, real = start_and_ask("Fix @total.py now. cue:work")
    assert_continues(side, real)
    machine.stop(process, signal.SIGINT)
    process, side, real = start_and_ask("After an interrupt. cue:hold")
    assert_continues(side, real)
    machine.stop(process, signal.SIGKILL)

    agent.compact()
    process, side, _ = start_and_ask("After a compaction. cue:hold")
    assert SUMMARY in side.text
    assert "exit 3" not in side.text
    machine.release()
    assert FINISHED in process.output()
    assert QUESTION not in machine.model.requests[-1].text
    assert [session["state"] for session in listed(machine)] == ["ended"]

    del machine.environment["OPENAI_BASE_URL"]
    refused = machine.sidelog("btw", QUESTION, "--dry-run")
    assert refused.wait() == 1
    assert "so the conversation is not sent to" in refused.stderr.read_text()


def test_it_resumes_a_fork_of_its_own_and_the_parent_finishes(machine):
    agent = QwenCode(machine)
    machine.environment["QWEN_RUNTIME_DIR"] = str(machine.home / "chosen")
    agent.folder = "chosen"
    parent = agent.start("Fix the total. cue:work")
    machine.wait_until_held(parent)
    log = agent.wait_for_log()
    real, before = machine.model.requests[-1], log.read_bytes()

    _, request = fork_and_resume(machine, log, agent)
    assert_continues(request, real)
    assert_in_order(request.text, "touch held", RUNNING, BOUNDARY, QUESTION)

    assert log.read_bytes() == before
    machine.release()
    assert FINISHED in parent.output()
    assert BOUNDARY not in machine.model.requests[-1].text + log.read_text()

    unused = json.loads(machine.sidelog("fork", log, "--as", "qwen", "--json").output())
    assert [session["kind"] for session in listed(machine) if session["id"] == unused["id"]] == ["unused-fork"]


def test_a_question_is_told_what_a_sub_agent_is_doing(machine):
    agent = QwenCode(machine)
    machine.wait_until_held(agent.start("Have it tested. cue:oversee"))
    agent.log_pattern = "projects/*/subagents/*/*.jsonl"
    agent.wait_for_log()
    assert len(listed(machine)) == 1
    assert_in_order(ask(machine).text, "Have it tested.", BOUNDARY, "touch held")


class QwenCodeTerminal(Terminal):
    kind, command = QwenCode, ("qwen", "--approval-mode=default")
    ready, asking = "Type your message", "Allow execution of"

    def configure(self):
        pass


def test_in_its_terminal_interface_it_is_stopped_and_starts_afresh(machine):
    terminal = QwenCodeTerminal(machine).open()

    def wait_for(*states):
        wait_until(lambda: tuple(it["state"] for it in listed(machine)) == states, lambda: str(listed(machine)))

    terminal.prompt("Now the tests. cue:hold")
    terminal.see(terminal.asking)
    wait_for("unknown")
    terminal.press_until(["Enter"], (machine.project / "held").exists)
    wait_for("working")
    [log] = terminal.agent.logs()
    terminal.press_until(["Escape"], lambda: "Operation Cancelled" in log.read_text())
    wait_for("idle")

    terminal.start_afresh("Now the tests.")
    terminal.prompt("Something else. cue:aside")
    wait_for("idle", "ended")
    assert "Now the tests." not in ask(machine).text


def test_its_terminal_interface_takes_over_without_showing_the_note(machine):
    ClaudeCode(machine).start("Look first. cue:explore").output()
    terminal = QwenCodeTerminal(machine).open([os.environ["SIDELOG_COMMAND"], "continue", "--in", "qwen"])
    terminal.prompt("Go on. cue:aside")
    assert any("this session from Claude Code." in it.text and "Go on." in it.text for it in machine.model.requests)
    assert "Look first." in terminal.screen()
    assert "Hand-over" not in terminal.screen()
