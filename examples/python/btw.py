"""An agent on Anthropic's SDK, with a /btw command: ask a side question while it works, without disturbing it.

    ANTHROPIC_API_KEY=... python examples/python/btw.py MODEL

Type a task; it can read the files in the current folder. At any moment, type `/btw what have you found so far?`.
"""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import anthropic

import sidelog

READ_FILE = {
    "name": "read_file",
    "description": "Read a text file, or list a folder, in the user's project.",
    "input_schema": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
}


class Agent:
    def __init__(self, client: anthropic.Anthropic, model: str) -> None:
        self.tap = sidelog.Tap()
        self.client = client.with_options(http_client=self.tap.http_client())
        self.request: dict[str, Any] = {"model": model, "max_tokens": 4096, "tools": [READ_FILE], "messages": []}

    def btw(self, question: str) -> None:
        # Not streamed, so that the answer is not mixed word by word with the agent's own.
        for text in self.tap.ask(question, tools={"read_file": read_file}, base={"stream": None}):
            show(f"\n[btw] {text.strip()}\n")

    def work_on(self, task: str) -> None:
        self.request["messages"].append({"role": "user", "content": task})
        while calls := [block for block in self.respond() if block["type"] == "tool_use"]:
            self.request["messages"].append({"role": "user", "content": [self.run(call) for call in calls]})

    def respond(self) -> list[dict[str, Any]]:
        events = []
        for event in self.client.messages.create(**self.request, stream=True):
            events.append(event)
            if event.type == "content_block_delta" and event.delta.type == "text_delta":
                show(event.delta.text)
        show("\n")
        message = sidelog.accumulate_stream("anthropic", events)["message"]
        if message is None:
            return []
        self.request["messages"].append(message)
        return list(message["content"])

    def run(self, call: dict[str, Any]) -> dict[str, Any]:
        try:
            content, failed = read_file(**call["input"]), False
        except (OSError, TypeError, ValueError) as error:
            content, failed = repr(error), True
        # Until the next request, /btw would otherwise take this call to be running.
        self.tap.tool_result(call["id"], content, is_error=failed)
        return {"type": "tool_result", "tool_use_id": call["id"], "content": content, "is_error": failed}


def read_file(path: str) -> str:
    inside = Path(path).resolve().relative_to(Path.cwd())
    show(f"[reading {inside}]\n")
    return "\n".join(sorted(map(str, inside.iterdir()))) if inside.is_dir() else inside.read_text("utf-8")


def show(text: str) -> None:
    """A model's words are not trusted with the terminal's control characters."""
    print("".join(c for c in text if c in "\n\t" or " " <= c < "\x7f" or c >= "\xa0"), end="", flush=True)


def attempt(command: Callable[[str], None], text: str) -> None:
    try:
        command(text)
    except Exception as error:
        print(f"btw.py: {error}", file=sys.stderr)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: btw.py MODEL")
    agent = Agent(anthropic.Anthropic(), sys.argv[1])
    with ThreadPoolExecutor(max_workers=1) as worker:
        for line in filter(None, map(str.strip, sys.stdin)):
            command, _, question = line.partition(" ")
            if command == "/btw":
                attempt(agent.btw, question)
            else:
                worker.submit(attempt, agent.work_on, line)


if __name__ == "__main__":
    main()
