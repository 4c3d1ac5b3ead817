"""What a tap costs a Python agent, as rows of a Markdown table. It needs the `openai` package.

Replies come from memory, one event at a time, so the baseline is the SDK's own work with no network in it.
"""

import asyncio
import json
import os
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import httpx2
from openai import OpenAI

import sidelog

RUNS = 21
CHUNKS = 2000
TURNS = 300
PROMPT_BYTES = 20_000
STEPS = 2500
URL = "http://127.0.0.1/v1"


def event(delta: dict[str, str], finish_reason: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
    chunk = {"id": "chatcmpl-0123456789abcdefghijklmnopqrs", "object": "chat.completion.chunk", "created": 1790000000}
    return f"data: {json.dumps(chunk | {'model': 'gpt-5', 'choices': [choice]}, separators=(',', ':'))}\n\n".encode()


def replying(words: int) -> httpx2.Client:
    events = [event({"content": f"w{number} "}) for number in range(words)] + [event({}, "stop"), b"data: [DONE]\n\n"]
    return httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, content=iter(events))))


def microseconds_a_chunk(client: httpx2.Client) -> float:
    create = OpenAI(base_url=URL, api_key="none", http_client=client).chat.completions.create
    start = time.perf_counter()
    for _ in create(model="gpt-5", messages=[{"role": "user", "content": "Go on."}], stream=True):
        pass
    return (time.perf_counter() - start) * 1e6 / CHUNKS


def cost_of_a_chunk() -> None:
    """Runs with and without a tap take turns, so that both meet the same noise."""
    client, plain, added = replying(CHUNKS), [], []
    for _ in range(RUNS):
        plain.append(microseconds_a_chunk(client))
        with sidelog.Tap() as tap:
            added.append(microseconds_a_chunk(tap.http_client(client)) - plain[-1])
            assert f"w{CHUNKS - 1}" in json.dumps(tap.side_request("Well?"))
    ours, baseline = statistics.median(added), statistics.median(plain)
    print(
        f"| Python: what a tap adds to a chunk | {ours:.2f} µs | {baseline:.1f} µs, `openai` alone "
        f"| {ours / baseline:.1%} | 5%: {'met' if ours < 0.05 * baseline else '**missed**'} |"
    )


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def converse(client: httpx2.Client) -> list[int]:
    """Returns the size of each request."""
    messages, sizes = [], []
    for turn in range(TURNS):
        messages.append(json.dumps({"role": "user", "content": f"{turn} ".ljust(PROMPT_BYTES, "x")}))
        body = f'{{"model":"gpt-5","stream":true,"messages":[{",".join(messages)}]}}'
        client.post(f"{URL}/chat/completions", content=body, headers={"content-type": "application/json"})
        messages.append(json.dumps({"role": "assistant", "content": "w0 "}))
        sizes.append(len(body))
    return sizes


def memory() -> None:
    client = replying(1)
    converse(client)
    before = resident_bytes()
    with sidelog.Tap() as tap:
        sizes = converse(tap.http_client(client))
        ours = resident_bytes() - before
        assert tap.side_request("Well?")["kept"] == 2 * TURNS - 1
    print(
        f"| Python: a tap's memory after {TURNS} requests of {sum(sizes) / 1e6:.0f} MB in all | {ours / 1e6:.1f} MB "
        f"| {sizes[-1] / 1e6:.1f} MB, the conversation | {ours / sizes[-1]:.1f}x | |"
    )


def long_conversation() -> bytes:
    """About 5 MB."""
    messages: list[object] = [{"role": "user", "content": "Go."}]
    for step in range(STEPS):
        call = {"id": f"c{step}", "type": "function", "function": {"name": "bash", "arguments": "{}"}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{step}", "content": "ab c" * 460})
    tools = [{"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}]
    return json.dumps({"model": "gpt-5", "stream": True, "tools": tools, "messages": messages}).encode()


async def longest_hold(ask: Callable[[], AsyncIterator[str]]) -> float:
    """The longest that another task waits for its turn, in seconds on the clock, so that waiting for a disk counts."""

    async def answer() -> str:
        return "".join([piece async for piece in ask()])

    task, longest = asyncio.create_task(answer()), 0.0
    while not task.done():
        start = time.perf_counter()
        await asyncio.sleep(0)
        longest = max(longest, time.perf_counter() - start)
    assert task.result() == "Done."
    return longest


async def hold_of_the_loop(path: Path | None) -> None:
    """The mock never yields to the loop, so a whole question, with its answer, counts as one hold."""
    reply = event({"content": "Done."}) + event({}, "stop") + b"data: [DONE]\n\n"
    inner = httpx2.AsyncClient(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, content=reply)))
    built, first, follow_up = [], [], []
    with sidelog.Tap(path) as tap:
        client, headers = tap.async_http_client(inner), {"content-type": "application/json"}
        await client.post(f"{URL}/chat/completions", content=long_conversation(), headers=headers)
        for _ in range(RUNS):
            start = time.perf_counter()
            tap.side_request("What is left?")
            built.append(time.perf_counter() - start)
            first.append(await longest_hold(lambda: tap.ask_async("What is left?")))
            follow_up.append(await longest_hold(lambda: tap.ask_async("And then?", follow_up=True)))
    for question, holds in [("a first question", first), ("a follow-up", follow_up)]:
        ours, baseline = statistics.median(holds), statistics.median(built)
        print(
            f"| Python: `ask_async` holds the loop, for {question} on 5 MB, {'with' if path else 'without'} a file "
            f"| {ours * 1e3:.1f} ms | {baseline * 1e3:.1f} ms, `side_request` | {ours / baseline:.2f}x "
            f"| 1.5x: {'met' if ours <= 1.5 * baseline else '**missed**'} |"
        )


if __name__ == "__main__":
    memory()
    cost_of_a_chunk()
    asyncio.run(hold_of_the_loop(None))
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(hold_of_the_loop(Path(folder, "conversation.jsonl")))
