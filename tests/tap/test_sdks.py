"""Each SDK runs an agent with and without a tap, which is asked in mid-text, in mid-tool and at the end."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from sdk_agents import AGENTS, PROMPT
from server import ANSWER, FINISHED, HISTORY, WORKING

NODE_AGENTS = [
    "openai-chat",
    "openai-previous-response-id",
    "anthropic-thread",
    "anthropic-unstreamed",
    "ai-chat",
    "ai-responses",
    "ai-anthropic",
    "ai-google",
]


class Host:
    def __init__(self, server, tap):
        self.server, self.url, self.tap, self.answers = server, server.url, tap, {}

    def client(self):
        return self.tap and self.tap.http_client()

    def async_client(self):
        return self.tap and self.tap.async_http_client()

    def ask(self, moment):
        if self.tap:
            self.answers[moment] = "".join(self.tap.ask(f"What is left, {moment}?"))

    def on_text(self, text):
        if text == "two ":
            self.ask("mid-text")
            self.server.released.set()

    def bash(self, command):
        if command == "slow":
            self.ask("mid-tool")
        return f"{command} passed"


def comparable(request):
    """The path, headers and exact body, but for the ids that the server or the SDK makes up."""
    text = json.dumps([request["path"], request["headers"], request["text"]])
    return re.sub(
        r"_[0-9a-f]{20}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=\\\"id\\\":\\\")\w{16}(?=\\)", "ID", text
    )


def settings(request):
    return {key: value for key, value in request["body"].items() if key not in (*HISTORY.values(), "thread")}


def added_to(parent, side):
    """What a side request says after the parent's request, with which it must start."""
    assert side["path"] == parent["path"]
    assert settings(side) == settings(parent)
    assert side["history"][: len(parent["history"])] == parent["history"]
    return json.dumps(side["history"][len(parent["history"]) :])


def judge(name, server, run):
    server.start("hold")
    expected_output, _, _ = run(tapped=False)
    expected_requests = server.requests
    server.start("hold")
    output, answers, items = run(tapped=True)

    assert [request["problems"] for request in server.requests if request["problems"]] == []
    sides = {found[1]: r for r in server.requests if (found := re.search(r"What is left, (.*?)\?", r["text"]))}
    first, second = parents = [request for request in server.requests if request not in sides.values()]
    assert output == expected_output
    assert output.endswith(FINISHED)
    assert list(map(comparable, parents)) == list(map(comparable, expected_requests))

    streams = "unstreamed" not in name
    assert answers == dict.fromkeys(["mid-text"] * streams + ["mid-tool", "at the end"], ANSWER)
    if streams:
        assert "Running two" in added_to(first, sides["mid-text"])
        assert WORKING not in added_to(first, sides["mid-text"])
    assert WORKING in added_to(first, sides["mid-tool"])
    assert re.search(r'"slow\\?"', added_to(first, sides["mid-tool"]))
    assert FINISHED in added_to(second, sides["at the end"])
    assert "mid-tool" not in sides["at the end"]["text"]

    assert [item["text"] for item in items if item["t"] == "user"] == [PROMPT]
    assert "".join(item["text"] for item in items if item["t"] == "chunk") == WORKING + FINISHED
    assert [item["ok"] for item in items if item["t"] == "tool-done"] == [True, True]
    assert [item["t"] for item in items if item["t"] in ("notice", "error", "turn-end")] == ["turn-end"]

    assert ("thread" in second["sent"]) == name.startswith("anthropic")
    assert not any("thread" in side["sent"] for side in sides.values())
    assert sides["at the end"]["sent"].get("previous_response_id") == second["sent"].get("previous_response_id")


@pytest.mark.parametrize("agent", AGENTS)
def test_python(agent, server, tap):
    def run(tapped):
        host = Host(server, tap if tapped else None)
        output = agent(host)
        host.ask("at the end")
        return output, host.answers, tap.log.view("web")["items"]

    judge(agent.__name__, server, run)


@pytest.mark.parametrize("agent", NODE_AGENTS)
def test_node(agent, server):
    def run(tapped):
        command = ["node", Path(__file__).with_name("sdk-agents.js"), agent, server.url, *["tap"] * tapped]
        result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=60).stdout)
        return result["output"], result["answers"], result.get("items")

    judge(agent, server, run)
