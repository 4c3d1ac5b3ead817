"""The tap's snippets in the manual, run as they are written."""

import ast
import asyncio
import inspect
import json
import os
import re
import subprocess
import uuid
from pathlib import Path

import anthropic
import openai
import pytest
from chat import QUESTION, shown
from sdk_agents import KEY, PROMPT
from server import ANSWER, FINISHED

import sidelog

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
GUIDE = "docs/guides/own-agent.md"
MESSAGES = [{"role": "user", "content": PROMPT}]

needs_the_sandbox = pytest.mark.skipif(
    "SIDELOG_SANDBOX" not in os.environ,
    reason="it may reach for the network or for this machine's settings: use .ci/tap",
)


def snippet(words, page=GUIDE):
    """The one snippet that has these words."""
    [found] = [code for code in re.findall(r"```\w+\n(.*?)```", (ROOT / page).read_text(), re.DOTALL) if words in code]
    return found


def run_python(code, **names):
    names |= {"sidelog": sidelog, "chat_id": "chat", "OpenAI": openai.OpenAI}
    result = eval(compile(code, "snippet", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    if inspect.iscoroutine(result):
        asyncio.run(result)
    for name in "taps", "tap":
        if name in names and f"{name} =" in code:
            names[name].close()


def run_node(code):
    """The program is evaluated here, where its packages are, and then goes to the test's directory."""
    start = f"""
        import {{ Taps }} from "../../bindings/node/dist/index.js";
        process.chdir({json.dumps(str(Path.cwd()))});
        const chatId = "chat", prompt = {json.dumps(PROMPT)};
    """
    node = ["node", "--input-type=module", "--eval", start + code]
    return subprocess.check_output(node, cwd=HERE, text=True, timeout=120)


def complete(client):
    return client.chat.completions.create(model="scripted", messages=MESSAGES)


def assert_stored(reply=FINISHED):
    with sidelog.Taps("conversations") as taps:
        assert (shown(taps["chat"].log, "user"), shown(taps["chat"].log)) == (PROMPT, reply)


@pytest.fixture(autouse=True)
def environment(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for maker, url in [("ANTHROPIC", server.url), ("OPENAI", f"{server.url}/v1")]:
        monkeypatch.setenv(f"{maker}_BASE_URL", url)
        monkeypatch.setenv(f"{maker}_API_KEY", KEY)


def test_the_readme(capsys):
    def run_agent(client):
        client.messages.create(model="scripted", max_tokens=99, messages=MESSAGES)

    run_python(snippet("Taps(", "README.md"), Anthropic=anthropic.Anthropic, run_agent=run_agent)
    assert capsys.readouterr().out == f"{ANSWER}\n"
    assert_stored()


def test_named_conversations_in_python(capsys):
    run_python(snippet("sidelog.Taps("), AsyncOpenAI=openai.AsyncOpenAI, run_agent=complete)
    assert capsys.readouterr().out == ANSWER
    assert_stored()


def test_named_conversations_in_node():
    agent = f"""
        import {{ OpenAI }} from "openai";
        const runAgent = (client) => client.chat.completions.create({{ model: "scripted", messages: {MESSAGES} }});
    """
    assert run_node(agent + snippet("new Taps(")) == ANSWER
    assert_stored()


def test_one_conversation(capsys):
    run_python(snippet("sidelog.Tap("), run_agent=complete)
    assert capsys.readouterr().out == f"{ANSWER}\n" * 2


@needs_the_sandbox
def test_litellm(server, monkeypatch):
    # Without these, it tries to download its lists of prices and of beta headers.
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    monkeypatch.setenv("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    import litellm

    with sidelog.Taps() as taps:
        run_python(snippet("litellm."), taps=taps, litellm=litellm, messages=MESSAGES)
        assert "".join(taps["chat"].ask(QUESTION)) == ANSWER
    assert [request["path"] for request in server.requests] == ["/v1/chat/completions", "/v1/messages", "/v1/messages"]


@needs_the_sandbox
def test_mastra(monkeypatch):
    monkeypatch.setenv("MASTRA_OFFLINE", "true")
    monkeypatch.setenv("MASTRA_TELEMETRY_DISABLED", "1")
    start = """
        import { createOpenAI } from "@ai-sdk/openai";
        import { Agent } from "@mastra/core/agent";
        const taps = new Taps({ store: "conversations" });
    """
    ask = f"for await (const text of taps.get(chatId).ask({json.dumps(QUESTION)})) process.stdout.write(text);"
    assert run_node(start + snippet("new Agent(") + ask) == ANSWER
    assert_stored()


@needs_the_sandbox
def test_the_claude_agent_sdk(server, capsys, monkeypatch):
    from claude_agent_sdk import ClaudeAgentOptions, query

    monkeypatch.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
    session_id, messages = str(uuid.uuid4()), []
    sdk = {"query": query, "ClaudeAgentOptions": ClaudeAgentOptions}
    run_python(snippet("ClaudeAgentOptions"), **sdk, prompt=PROMPT, session_id=session_id, show=messages.append)
    assert messages[-1].result == FINISHED

    run_python(snippet("list_sessions"), session_id=session_id, url=f"{server.url}/v1/messages", key=KEY)
    assert capsys.readouterr().out == f"{ANSWER}\n"
    assert PROMPT in server.requests[-1]["text"]
    assert FINISHED in server.requests[-1]["text"]
