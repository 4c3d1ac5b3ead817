"""Copilot CLI is found, followed and asked in the middle of a tool, and resumes forks."""

import json
import re
import signal

from agents import ClaudeCode
from copilot import Copilot
from machine import RULE, wait_until
from plays import ANSWER, FINISHED, SUMMARY
from terminal import Terminal
from test_forks import BOUNDARY, QUESTION, RUNNING, assert_in_order, fork_and_resume


def conversation(request):
    """What a Chat Completions request says, word by word and call by call.

    Copilot CLI sends as one message what sidelog keeps apart, such as the time and the prompt. And it sends the results
    of a response in the order of the calls, while its log has them as they came.
    """
    said, results = [], []
    for message in request.body["messages"]:
        content = message.get("content") or ""
        text = content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)
        # The system prompt names the session's own folder.
        text = re.sub(r"session-state/[0-9a-f-]+", "", text)
        if message["role"] == "tool":
            results.append((message["tool_call_id"], text))
            continue
        said += [*sorted(results), *((message["role"], word) for word in text.split())]
        calls, results = message.get("tool_calls", []), []
        said += [(it["id"], it["function"]["name"], json.loads(it["function"]["arguments"])) for it in calls]
    return [*said, *sorted(results)]


def assert_continues(request, real):
    expected = conversation(real)
    assert conversation(request)[: len(expected)] == expected


def listed(machine):
    return json.loads(machine.sidelog("list", "--json").output())


def ask(machine):
    real = machine.model.requests[-1]
    assert ANSWER in machine.sidelog("btw", QUESTION).output()
    side = machine.model.requests[-1]
    assert side.body["model"] == "scripted-1"
    assert_continues(side, real)
    return side


def test_in_mid_tool_it_is_listed_followed_and_asked_with_what_its_model_was_sent(machine):
    agent, followers = Copilot(machine), []

    def start_and_ask(prompt):
        process = agent.start(prompt, resume=bool(followers))
        machine.wait_until_held(process)
        log = agent.wait_for_log()
        [session] = listed(machine)
        assert (session["path"], session["format"], session["state"]) == (str(log), "copilot", "working")
        assert session["title"] == "Fix the total. cue:work"

        followers[:] = followers or [machine.sidelog("show", "--follow")]
        shown = followers[0].stdout
        wait_until(lambda: "touch held" in shown.read_text().partition(prompt)[2], lambda: str(followers[0]))
        assert "warning" not in followers[0].stderr.read_text()

        side = ask(machine)
        assert_in_order(side.text, RULE, prompt, "touch held", RUNNING, QUESTION)
        return process, side

    process, _ = start_and_ask("Fix the total. cue:work")
    machine.stop(process, signal.SIGINT)
    process, _ = start_and_ask("After an interrupt. cue:hold")
    machine.stop(process, signal.SIGKILL)

    agent.start("Count them. cue:delegate", resume=True).output()
    assert "Counting." not in ask(machine).text, "a sub-agent's words were taken for its parent's"

    agent.compact()
    process, side = start_and_ask("After a compaction. cue:hold")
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
    agent = Copilot(machine)
    machine.environment["COPILOT_HOME"] = str(machine.home / "chosen")
    agent.folder = "chosen"
    parent = agent.start("Fix the total. cue:work")
    machine.wait_until_held(parent)
    log = agent.wait_for_log()
    real, before = machine.model.requests[-1], log.read_bytes()

    _, request = fork_and_resume(machine, log, agent)
    assert_continues(request, real)
    assert_in_order(request.text, "quick-tests-passed", RUNNING, BOUNDARY, QUESTION)

    assert log.read_bytes() == before
    machine.release()
    assert FINISHED in parent.output()
    assert BOUNDARY not in machine.model.requests[-1].text + log.read_text()

    unused = json.loads(machine.sidelog("fork", log, "--as", "copilot", "--json").output())
    assert [session["kind"] for session in listed(machine) if session["id"] == unused["id"]] == ["unused-fork"]
    agent.start("In the parent. cue:aside", resume=True).output()
    assert "In the parent." in log.read_text()


def test_it_resumes_a_fork_of_another_agent(machine):
    claude, agent = ClaudeCode(machine), Copilot(machine)
    parent = claude.start("Fix the total. cue:work")
    machine.wait_until_held(parent)
    log = claude.wait_for_log()

    path, request = fork_and_resume(machine, log, agent)
    history = ["Fix the total.", "I will look around.", "broken", "total = 1.01", "touch held", RUNNING]
    assert_in_order(request.text, agent.own_words, *history, BOUNDARY, QUESTION)
    assert claude.own_words not in request.text
    assert [session["title"] for session in listed(machine) if session["path"] == str(path)] == ["Side: New thread"]


class CopilotTerminal(Terminal):
    kind, command = Copilot, ("copilot",)
    ready, asking = "Manual Approval", "Do you want to run this command?"

    def configure(self):
        settings = {"trustedFolders": [str(self.machine.project)]}
        self.machine.write(self.machine.home / ".copilot/config.json", json.dumps(settings))


def test_in_its_terminal_interface_it_waits_is_stopped_and_rewinds(machine):
    terminal = CopilotTerminal(machine).open()

    def wait_for(state):
        wait_until(lambda: [it["state"] for it in listed(machine)] == [state], lambda: str(listed(machine)))

    terminal.prompt("See @total.py first. cue:remove")
    terminal.see(terminal.asking)
    wait_for("waiting")
    assert_in_order(ask(machine).text, "<tagged_files>", "rm total.py", "waiting for the user")
    terminal.press("Escape")
    wait_for("idle")

    [log] = terminal.agent.logs()
    terminal.prompt("Now the tests. cue:hold")
    terminal.see(terminal.asking)
    terminal.press("Enter")
    machine.wait_for_file("held")
    wait_for("working")
    terminal.press_until(["Escape", "Escape"], lambda: log.read_text().count('"type":"abort"') == 2)
    wait_for("idle")

    terminal.prompt("A mistake. cue:aside")
    wait_for("idle")
    ask(machine)
    follower = machine.sidelog("show", "--follow")
    wait_until(lambda: "A mistake." in follower.stdout.read_text(), lambda: str(follower))
    terminal.enter("/rewind", until=lambda: "Enter Select" in terminal.screen())
    terminal.choose(["Enter"], "Conversation only")
    terminal.choose(["Enter"], "Rewound the conversation")
    terminal.prompt("Instead. cue:aside")
    wait_until(lambda: "Instead." in follower.stdout.read_text(), lambda: str(follower))
    wait_for("idle")
    assert "A mistake." not in ask(machine).text
    assert "warning" not in follower.stderr.read_text()
