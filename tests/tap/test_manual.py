"""The tap's snippets in the manual, with an agent's request in place of the comment that stands for it."""

import re
import subprocess
from pathlib import Path

import anthropic
import openai
import pytest
from server import ANSWER

import sidelog

ROOT = Path(__file__).parents[2]
GUIDE = "docs/guides/own-agent.md"
PROMPT = '[{"role": "user", "content": "Run both suites."}]'


def snippet(page, language, agent):
    first = re.search(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]
    return re.sub(r"(#|//) \.\.\. .*", agent, first)


@pytest.fixture(autouse=True)
def environment(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for maker, url in [("ANTHROPIC", server.url), ("OPENAI", f"{server.url}/v1")]:
        monkeypatch.setenv(f"{maker}_BASE_URL", url)
        monkeypatch.setenv(f"{maker}_API_KEY", "made-up")


@pytest.mark.parametrize(
    ("page", "agent", "answers"),
    [
        ("README.md", f"client.messages.create(model='scripted', max_tokens=99, messages={PROMPT})", 1),
        (GUIDE, f"client.chat.completions.create(model='scripted', messages={PROMPT})", 2),
    ],
)
def test_the_python_snippets_print_their_answers(capsys, page, agent, answers):
    names = {"sidelog": sidelog, "Anthropic": anthropic.Anthropic, "OpenAI": openai.OpenAI}
    exec(snippet(page, "python", agent), names)
    names["client"].close()
    names["tap"].close()
    assert capsys.readouterr().out == f"{ANSWER}\n" * answers


def test_the_node_snippet_prints_its_answer():
    imports = 'import { OpenAI } from "openai"; import { Tap } from "../../bindings/node/dist/index.js";'
    program = imports + snippet(
        GUIDE, "js", f"await client.chat.completions.create({{model: 'scripted', messages: {PROMPT}}});"
    )
    node = ["node", "--input-type=module", "--eval", program]
    assert subprocess.check_output(node, cwd=Path(__file__).parent, text=True, timeout=60) == ANSWER
