"""A day's use of each agent's terminal interface, with `list`, `show --follow` and `ask` beside it."""

import json
import re

import pytest
from compare import assert_starts_with
from machine import wait_until
from plays import ANSWER
from strict import problems
from terminal import ClaudeCodeTerminal, CodexTerminal, GeminiCliTerminal, PiTerminal
from test_forks import BOUNDARY, SAMPLE

QUESTION = "Why is it stuck?"
RESUMING = [ClaudeCodeTerminal, CodexTerminal, PiTerminal]


class Beside:
    """The user's second terminal."""

    def __init__(self, terminal):
        self.terminal, self.machine = terminal, terminal.machine
        self.follower, self.read = None, 0

    def run(self, *arguments):
        process = self.machine.sidelog(*arguments)
        output = process.output()
        assert "warning" not in process.stderr.read_text()
        return output

    def sessions(self):
        return json.loads(self.run("list", "--json"))

    def expect_state(self, state):
        def states():
            return [session["state"] for session in self.sessions() if session["default"]]

        wait_until(lambda: states() == [state], lambda: f"not {state}: {self.sessions()}\n{self.terminal.screen()}")

    def expect_followed(self, *patterns):
        """The follower prints these in order, after what was expected last."""
        self.follower = self.follower or self.machine.sidelog("show", "--follow")
        for pattern in patterns:
            search = re.compile(pattern).search
            wait_until(lambda: search(self.followed()), lambda: f"no {pattern!r} after {self.read}: {self.follower}")  # noqa: B023
            self.read += search(self.followed()).end()
        assert "warning" not in self.follower.stderr.read_text()

    def followed(self):
        return self.follower.stdout.read_text()[self.read :]

    def real_request(self):
        """The last for the conversation itself. One for a title has no tools, or asks for JSON."""
        requests = reversed(self.machine.model.requests)
        return next(request for request in requests if request.tools and "format" not in request.body.get("text", {}))

    def ask(self, session):
        real = self.real_request()
        body = json.loads(self.run("ask", session["id"], QUESTION))
        assert problems(real.api, body, real.headers) == []
        return real.with_body(body)

    def expect_asked(self, *words, without=()):
        [session] = [session for session in self.sessions() if session["default"]]
        asked = self.ask(session)
        assert [word for word in words if word not in asked.text] == []
        assert [word for word in without if word in asked.text] == []
        if asked.api != "gemini":
            assert_starts_with(asked, self.real_request(), cache_marks=False)

    def turn(self, prompt):
        self.terminal.prompt(f"{prompt} cue:aside")
        self.expect_followed(prompt, ANSWER, "○ idle")
        self.expect_state("idle")


def begin(machine, kind):
    terminal = kind(machine).open()
    beside = Beside(terminal)
    terminal.prompt("Count the apples. cue:aside")
    beside.expect_state("idle")
    beside.expect_followed("Count the apples", ANSWER, "○ idle")
    return terminal, beside


@pytest.mark.parametrize("kind", [*RESUMING, GeminiCliTerminal])
def test_interruptions_a_permission_prompt_and_a_late_failure(machine, kind):
    terminal, beside = begin(machine, kind)

    terminal.prompt("Say more. cue:stall")
    beside.expect_state("working")
    beside.expect_followed("Say more", "● working: a reply may be streaming")
    beside.expect_asked("apples", "Say more", "a reply may be streaming")
    terminal.press("Escape")
    beside.expect_state("idle")
    beside.expect_followed("○ idle")
    beside.expect_asked("apples", "It is idle", without=["may be streaming"])

    terminal.prompt("Tidy up. cue:remove")
    terminal.see(terminal.asking)
    beside.expect_state("waiting" if terminal.says_waiting else "unknown")
    beside.expect_followed(
        "rm total.py · waiting for you" if terminal.says_waiting else "may be waiting for permission"
    )
    beside.expect_asked("rm total.py", "permission", without=["This call is still running"])
    terminal.press("Escape")
    beside.expect_state("idle")
    beside.expect_followed("○ idle")
    beside.expect_asked("apples", "Tidy up", without=["This call is still running"])
    assert (machine.project / "total.py").exists()
    assert not re.search("✓.*rm total.py", beside.follower.stdout.read_text())

    terminal.prompt("Deploy it. cue:fail")
    terminal.allow_the_held_command()
    runs_on = terminal.send_to_background()
    beside.expect_state("idle" if runs_on else "working")
    beside.expect_followed("… .*touch held.* · running in the background" if runs_on else "… .*touch held.* · running")
    beside.expect_asked("is still running")
    machine.release()
    beside.expect_followed("✗ .*touch held.* · failed")
    beside.expect_state("idle")
    beside.expect_asked(
        "failed after its call had returned" if runs_on else "no-space-left\\n", without=["is still running, although"]
    )
    assert "✓" not in beside.run("show")

    terminal.prompt("Test it. cue:hold")
    terminal.allow_the_held_command()
    beside.expect_state("working")
    beside.expect_followed("Test it", "… .*touch held.* · running")
    beside.expect_asked("This call is still running")
    terminal.press("Escape")
    beside.expect_state("idle")
    beside.expect_followed("○ idle")
    beside.expect_asked("apples", "Test it", without=["This call is still running"])
    assert beside.follower.stdout.read_text().count("Count the apples") == 1, "it drew the session again"

    [session] = beside.sessions()
    terminal.close()
    beside.expect_state("ended")
    beside.expect_followed("○ ended")
    assert "It has ended" in beside.ask(session).text


@pytest.mark.parametrize("kind", [*RESUMING, GeminiCliTerminal])
def test_two_rewinds_a_compaction_and_a_new_session(machine, kind):
    terminal, beside = begin(machine, kind)
    [first] = beside.sessions()

    beside.turn("Undone pears")
    terminal.rewind()
    beside.turn("Keep the plums")
    beside.expect_asked("apples", "plums", without=["Undone"])

    beside.turn("Undone figs")
    terminal.rewind()
    beside.turn("Keep the limes")
    beside.expect_asked("apples", "plums", "limes", without=["Undone"])
    assert beside.follower.stdout.read_text().count("took back") == 2
    assert re.findall(r"(\w+)\.? cue:", beside.run("show", first["id"])) == ["apples", "plums", "limes"]

    terminal.compact()
    beside.turn("Keep the dates")
    beside.expect_asked("Keep the dates", without=["Undone"])
    [session] = beside.sessions()
    assert (session["id"], session["title"]) == (first["id"], "Count the apples. cue:aside")

    terminal.start_afresh("Keep the dates")
    assert [session["id"] for session in beside.sessions() if session["default"]] == [first["id"]]
    terminal.prompt("Begin with quinces. cue:aside")
    beside.expect_followed("The agent has gone on in", "Begin with quinces", ANSWER)
    beside.expect_state("idle")
    beside.expect_asked("quinces", without=["Keep the dates"])
    titles = [session["title"] for session in beside.sessions()]
    assert titles == ["Begin with quinces. cue:aside", "Count the apples. cue:aside"]


@pytest.mark.parametrize("kind", [ClaudeCodeTerminal, CodexTerminal, GeminiCliTerminal])
def test_a_sub_agent_is_shown_under_its_call_and_can_be_asked(machine, kind):
    terminal, beside = begin(machine, kind)
    terminal.prompt("Have it tested. cue:oversee")
    terminal.allow_the_held_command()

    beside.expect_followed("Sub-agent .*● working", "Task: Run the slow tests", "Latest: .*touch held")
    [session] = beside.sessions()
    assert re.search(r"A sub-agent has not finished.*Run the slow tests.*touch held", beside.ask(session).text)
    [sub_agent] = re.findall(r"Sub-agent (\S+)", beside.run("show"))
    assert re.search("touch held.* · running", beside.run("show", sub_agent))

    machine.release()
    wait_until(lambda: "○ finished" in beside.run("show"), lambda: beside.run("show"))
    assert "A sub-agent has not finished" not in beside.ask(session).text


@pytest.mark.parametrize("kind", RESUMING)
def test_a_fork_opens_in_the_terminal_interface_and_is_not_the_default_until_it_is_used(machine, kind):
    terminal, beside = begin(machine, kind)
    [parent] = beside.sessions()
    terminal.close()

    for log, words in [(parent["id"], "Count the apples"), (SAMPLE, "npm test")]:
        child = json.loads(beside.run("fork", log, "--as", terminal.agent.format, "--json"))
        kinds = {session["id"]: (session["kind"], session["default"]) for session in beside.sessions()}
        assert kinds[child["id"]] == ("unused-fork", False)

        terminal.open(child["command"]).prompt(f"What is left of {words}? cue:aside")
        beside.expect_state("idle")
        assert beside.real_request().text.count(words) > 1
        assert BOUNDARY in beside.real_request().text
        assert [session["id"] for session in beside.sessions() if session["default"]] == [child["id"]]
        terminal.close()
