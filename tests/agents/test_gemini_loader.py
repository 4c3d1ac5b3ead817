"""A side request has the context that Gemini CLI's own loader gives its model."""

import json
import os
import re
from pathlib import Path

CHATS = 150


def words(contents):
    """The generated words in order, each with its role and its kind of part. What the CLI makes up has none."""
    return [
        (content["role"], kind, re.findall(r"w\d+\.", json.dumps(value)))
        for content in contents
        # Results have to follow their calls directly, so steering that was sent before them comes after.
        for part in sorted(content["parts"], key=lambda part: "functionResponse" not in part)
        for kind, value in payload(part)
        if re.search(r"w\d+\.", json.dumps(value))
    ]


def payload(part):
    if "functionCall" in part:
        return [("call", part["functionCall"]["args"])]
    if "functionResponse" in part:
        return [("result", part["functionResponse"]["response"])]
    return [("text", part["text"])]


def test_generated_chats_give_the_loaders_context(machine):
    script = Path(__file__).parent / "loaders/gemini.mjs"
    machine.start("node", script, os.environ["SIDELOG_AGENTS"], machine.scratch, CHATS).output()
    chats = json.loads((machine.scratch / "chats.json").read_text())
    assert sum(len(words(chat["history"])) for chat in chats) > 5 * CHATS
    for nth, chat in enumerate(chats):
        for log in [chat["file"]] + [chat["document"]] * (nth % 5 == 0):
            asked = machine.sidelog("ask", log, "Why?", "--to", "gemini", "--model", "m")
            assert words(json.loads(asked.output())["contents"]) == words(chat["history"]), (log, chat["played"])
            assert "warning: line" not in asked.stderr.read_text()
