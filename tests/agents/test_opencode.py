"""OpenCode itself: its database is read while it works, and it resumes what is imported into it."""

import json
import signal

from agents import Pi
from machine import wait_until
from opencode import OpenCode
from plays import ANSWER, FINISHED, SUMMARY

QUESTION = "What is left? cue:aside"


def history(request):
    """The words, the calls and the results that a request for Chat Completions has after its instructions."""
    said = []
    for message in request.body["messages"]:
        content = message.get("content") or []
        texts = [content] if isinstance(content, str) else [part.get("text", "<image>") for part in content]
        if message["role"] not in ("system", "developer"):
            said += [(message["role"], text) for text in texts]
        for call in message.get("tool_calls", []):
            said.append((call["id"], call["function"]["name"], json.loads(call["function"]["arguments"])))
    return said


def listed(machine):
    return [it for it in json.loads(machine.sidelog("list", "--json").output()) if it["format"] == "opencode"]


def ask(machine, *options):
    assert ANSWER in machine.sidelog("btw", QUESTION, *options).output()
    return history(machine.model.requests[-1])


def test_it_is_listed_followed_asked_and_forked_in_mid_tool_and_goes_on_undisturbed(machine):
    agent, requests = OpenCode(machine), machine.model.requests
    parent = agent.start("Fix the total. cue:work")
    machine.wait_until_held(parent)
    sent = history(requests[-1])
    follower = machine.sidelog("show", "--follow")
    wait_until(lambda: "quick-tests-passed\n" in follower.stdout.read_text(), follower.__str__)
    wait_until(lambda: listed(machine)[0]["state"] == "working", lambda: listed(machine))
    [session] = listed(machine)
    assert (session["title"], session["default"]) == ("Fix the total. cue:work", True)

    first = ask(machine)
    assert first[: len(sent)] == sent
    assert "touch held" in str(first[len(sent) :])
    fork = json.loads(machine.sidelog("fork", session["id"], "--as", "opencode", "--json").output())
    assert {it["id"]: (it["kind"], it["default"], it["cwd"]) for it in listed(machine)} == {
        session["id"]: ("main", True, str(machine.project)),
        fork["id"]: ("unused-fork", False, str(machine.project)),
    }
    assert list(machine.home.glob(".local/state/sidelog/imports/*")) == []
    assert ANSWER in agent.unattended(fork["command"], QUESTION).output()
    assert history(requests[-1])[: len(sent)] == sent
    assert "Side conversation boundary" in requests[-1].text

    machine.release()
    assert FINISHED in parent.output()
    assert "cue:aside" not in requests[-1].text
    wait_until(lambda: FINISHED in follower.stdout.read_text(), follower.__str__)
    # The call's row has changed since the thread began.
    assert ask(machine, "--continue")[: len(first)] == first
    assert ("assistant", FINISHED) in ask(machine, "--continue", "--catch-up")


def test_its_context_is_known_after_an_interrupt_and_a_compaction(machine):
    agent, requests = OpenCode(machine), machine.model.requests
    parent = agent.start("Run the tests. cue:hold")
    machine.wait_until_held(parent)
    machine.stop(parent, signal.SIGINT)
    [session] = listed(machine)
    assert "touch held" in str(ask(machine))

    # A side thread that has not been opened must not be the session that `--continue` takes.
    machine.sidelog("fork", session["id"], "--as", "opencode").output()
    parent = agent.start("Read all of it. cue:fill", resume=True)
    parent.output()
    resumed = next(request for request in requests if "cue:fill" in request.text)
    assert ("tool", "[Tool execution was interrupted]") in history(resumed)
    assert "Side conversation boundary" not in resumed.text

    question, (_, summary), *later = history(requests[-1])
    assert question == ("user", "What did we do so far?")
    assert SUMMARY in summary
    assert ask(machine, session["id"])[: 1 + len(later)] == [("user", summary), *later]
    assert "Run the tests." in machine.sidelog("show", session["id"]).output()


def test_it_takes_over_the_work_of_another_agent(machine):
    agent, other = OpenCode(machine), Pi(machine)
    other.start("Look at it. cue:image").output()
    parent = other.start("Fix the total. cue:work", resume=True)
    machine.wait_until_held(parent)
    other.wait_for_log()
    child = json.loads(machine.sidelog("continue", "--in", "opencode", "--json").output())
    assert ANSWER in agent.unattended(child["command"], QUESTION).output()
    sent = history(machine.model.requests[-1])
    assert sent[:2] == [("user", "Look at it. cue:image"), ("assistant", "I will look at it.")]
    assert ("user", "<image>") in sent
    assert "touch held" in str(sent)
    assert sent[-2][1].startswith("Hand-over of this session from")
    assert [(it["id"], it["title"]) for it in listed(machine)] == [(child["id"], "Look at it. cue:image")]
    machine.release()
    assert FINISHED in parent.output()
