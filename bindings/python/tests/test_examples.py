"""The examples as a user runs them, `/btw` with the real SDK against a server that refuses invalid requests."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import anthropic
import pytest
from strict_server import Server, blocks, read_file, stream, text, thinking

import sidelog

ANSWERS = [
    list(stream(thinking("Look first."), text(" ", "Reading ", "both."), read_file("a", "a"), read_file("b", "b"))),
    list(stream(text("They ", "differ."))),
]


def start(example, *arguments, **variables):
    environment = {"PYTHONPATH": str(Path(sidelog.__file__).parents[1]), **variables}
    environment["SIDELOG_LIBRARY"] = os.environ["SIDELOG_LIBRARY"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([sys.executable, example, *arguments], env=environment, text=True, bufsize=1, **pipes)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a").write_text("first file")
    with Server() as server:
        yield server


@pytest.fixture
def agent(root, server):
    with anthropic.Anthropic(base_url=server.url, api_key="test", max_retries=0) as client:
        agent = runpy.run_path(root / "examples/python/btw.py")["Agent"](client, "m")
        with agent.client:
            yield agent


def test_the_fork_example_prints_the_boundary(root, sample):
    printed, errors = start(root / "examples/python/fork.py", sample).communicate()
    assert (errors, sidelog.SIDE_BOUNDARY_PROMPT in printed, "`bash` (executing)" in printed) == ("", True, True)


def test_btw_is_accepted_after_every_event_and_leaves_the_parent_alone(agent, server, monkeypatch):
    create = agent.client.messages.create

    def asking_after_each(events):
        for event in events:
            yield event
            agent.btw("what is left?")

    def intercept(**request):
        return asking_after_each(create(**request)) if request.get("stream") else create(**request)

    monkeypatch.setattr(agent.client.messages, "create", intercept)
    Path("b").write_text("second file")
    for event in ANSWERS[0] + ANSWERS[1]:
        server.events.put(event)
    agent.work_on("Compare a and b.")

    parents = [parent for parent, answer in zip(server.parent_requests, ANSWERS, strict=True) for _ in answer]
    said = ""
    for event, parent, side in zip(ANSWERS[0] + ANSWERS[1], parents, server.side_requests, strict=True):
        count = len(parent["messages"])
        assert (side["tools"], side["messages"][:count]) == (parent["tools"], parent["messages"])
        added = json.dumps(side["messages"][count:])
        said = "" if event["type"] == "message_start" else said + event.get("delta", {}).get("text", "")
        assert added.index(said.strip()) < added.index(sidelog.SIDE_BOUNDARY_PREFIX) < added.index("what is left?")
    assert "what is left?" not in json.dumps(agent.request)
    assert agent.request["messages"][-1] == {"role": "assistant", "content": [{"type": "text", "text": "They differ."}]}


@pytest.mark.parametrize(
    ("block", "refusal"),
    [
        (read_file("a", "a")[0], "have the results"),
        ({"type": "text", "text": " "}, "blank text"),
        ({"type": "thinking", "thinking": "Look", "signature": ""}, "without its signature"),
    ],
)
def test_the_server_refuses_a_fork_that_just_copies_the_partial_answer(agent, block, refusal):
    messages = [("user", "Compare."), ("assistant", [block]), ("user", "what is left?")]
    request = {**agent.request, "messages": [{"role": role, "content": content} for role, content in messages]}
    with pytest.raises(anthropic.BadRequestError, match=refusal):
        agent.client.messages.create(**request)


def test_btw_typed_while_a_tool_runs_sees_the_results_so_far(root, server):
    # Reading this file blocks until the test writes to it.
    os.mkfifo("b")
    for event in ANSWERS[0] + ANSWERS[1]:
        server.events.put(event)
    with start(root / "examples/python/btw.py", "m", ANTHROPIC_BASE_URL=server.url, ANTHROPIC_API_KEY="test") as chat:
        chat.stdin.write("Compare a and b.\n")
        with Path("b").open("w") as b:
            chat.stdin.write("/btw what is left?\n")
            chat.stdin.close()
            assert "[btw] On the side.\n" in iter(chat.stdout.readline, "")
            b.write("second file")
        assert (chat.stdout.read(), chat.stderr.read()) == ("They differ.\n", "")

    def results(request):
        content = [block for message in request["messages"][2:] for block in blocks(message)]
        return [json.dumps(block["content"]) for block in content if block["type"] == "tool_result"]

    arrived, running = results(server.side_requests[0])
    assert arrived == '"first file"'
    assert "running" in running
    assert results(server.parent_requests[1]) == ['"first file"', '"second file"']


@pytest.mark.parametrize("page", ["python", "guides/fork-a-log", "guides/show-a-log", "guides/keep-history"])
def test_the_snippets_of_the_manual_run(root, tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(root / "examples")
    snippets = re.findall(r"```python\n(.*?)```", (root / f"docs/{page}.md").read_text(), re.DOTALL)
    assert snippets
    exec("".join(snippets), {})
