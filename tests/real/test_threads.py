"""A thread that another process takes up is still in a real server's cache."""

import json
import os
import subprocess
import sys
from pathlib import Path

import httpx2
from llama import CHAT, serve

import sidelog

STORY = "The ferryman counted his passengers at dawn, took their coins, and rowed them over the grey river. "

FOLLOW_UP = """
import sys, sidelog
path, id, url = sys.argv[1:]
print("".join(sidelog.Tap(path).thread(id).ask("What is the capital of Italy?", url=url)))
"""


def test_a_new_process_follows_up_from_the_cache_after_the_parent_has_gone_on(tmp_path):
    path, sent = tmp_path / "chat.jsonl", []
    messages = [{"role": "user", "content": STORY * 12 + "Go on with the story."}]
    # The parent and the thread keep to a slot each, so neither pushes the other out of the cache.
    with (
        serve(slots=2) as server,
        httpx2.Client(trust_env=False, timeout=120, event_hooks={"request": [sent.append]}) as inner,
    ):
        with sidelog.Tap(path) as tap:

            def step():
                body = {"model": "local", "temperature": 0, "max_tokens": 16, "id_slot": 0, "messages": messages}
                reply = tap.http_client(inner).post(server.url + CHAT, json=body).json()
                messages.extend([reply["choices"][0]["message"], {"role": "user", "content": "And then?"}])

            step()
            thread = tap.thread()
            answer = thread.ask("What is the capital of France?", base={"id_slot": 1}, max_tokens=64)
            assert "Paris" in "".join(answer)
            first = json.loads(sent[-1].content)
            step()

        environment = {"PYTHONPATH": str(Path(sidelog.__file__).parents[1])}
        environment["SIDELOG_LIBRARY"] = os.environ["SIDELOG_LIBRARY"]
        command = [sys.executable, "-c", FOLLOW_UP, path, thread.id, server.url + CHAT]
        before = server.tokens_processed()
        assert "Rome" in subprocess.check_output(command, env=environment, text=True, timeout=120)
        # Only the new question is computed: not the parent's story, nor the boundary.
        assert 0 < server.tokens_processed() - before < 0.1 * len(server.tokens(first))
