"""An agent on Anthropic's SDK, with a /btw command: ask a side question while it works, without disturbing it.

    ANTHROPIC_API_KEY=... python examples/python/btw.py MODEL

Type a task; it can read the files in the current folder. At any moment, type `/btw what have you found so far?`.
"""

import sys
import threading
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
        self.client = client
        self.request: dict[str, Any] = {"model": model, "max_tokens": 4096, "tools": [READ_FILE], "messages": []}
        self.partial: list[object] = []
        # A side question must see `request` and `partial` as they were at one moment.
        self.lock = threading.Lock()

    def btw(self, question: str) -> None:
        with self.lock:
            side = sidelog.side_request("anthropic", self.request, question, partial=self.partial)
        answer = self.client.messages.create(**side["request"])
        text = "".join(block.text for block in answer.content if block.type == "text")
        show(f"\n[btw] {text or '(no answer in words)'}\n")

    def work_on(self, task: str) -> None:
        self.add({"role": "user", "content": task})
        while calls := [block for block in self.respond() if block["type"] == "tool_use"]:
            for call in calls:
                # Each result is stored as it arrives, for /btw to see. The API joins neighbouring user messages.
                self.add({"role": "user", "content": [run_tool(call)]})

    def respond(self) -> list[dict[str, Any]]:
        for event in self.client.messages.create(**self.request, stream=True):
            with self.lock:
                self.partial.append(event)
            if event.type == "content_block_delta" and event.delta.type == "text_delta":
                show(event.delta.text)
        show("\n")
        message = sidelog.accumulate_stream("anthropic", self.partial)["message"]
        if message is None:
            return []
        self.add(message)
        return list(message["content"])

    def add(self, message: dict[str, Any]) -> None:
        with self.lock:
            self.request["messages"].append(message)
            self.partial = []


def run_tool(call: dict[str, Any]) -> dict[str, Any]:
    result = {"type": "tool_result", "tool_use_id": call["id"]}
    try:
        path = Path(call["input"]["path"]).resolve().relative_to(Path.cwd())
        show(f"[reading {path}]\n")
        text = "\n".join(sorted(map(str, path.iterdir()))) if path.is_dir() else path.read_text("utf-8")
    except (KeyError, OSError, TypeError, ValueError) as error:
        return {**result, "content": repr(error), "is_error": True}
    return {**result, "content": text}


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
