"""What a tap costs a Python agent, as rows of a Markdown table. It needs `openai`, `redis` and redis-server.

Replies come from memory, one event at a time, so the baseline is the SDK's own work with no network in it.
"""

import asyncio
import gc
import json
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import httpx2
import redis
from openai import OpenAI

import sidelog

RUNS = 21
CHUNKS = 2000
TURNS = 300
PROMPT_BYTES = 20_000
STEPS = 2500
PAGES = 500
# Long enough for each page's keep-alive.
IDLE_SECONDS = 15
# As many as a `Taps` keeps endpoints for, which take memory until then.
STORED = 1000
URL = "http://127.0.0.1/v1"


def event(delta: dict[str, str], finish_reason: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
    chunk = {"id": "chatcmpl-0123456789abcdefghijklmnopqrs", "object": "chat.completion.chunk", "created": 1790000000}
    return f"data: {json.dumps(chunk | {'model': 'gpt-5', 'choices': [choice]}, separators=(',', ':'))}\n\n".encode()


def replying(words: int) -> httpx2.Client:
    events = [event({"content": f"w{number} "}) for number in range(words)] + [event({}, "stop"), b"data: [DONE]\n\n"]
    return httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, content=iter(events))))


def microseconds_a_chunk(client: httpx2.Client, scope: AbstractContextManager[object]) -> float:
    """Of the whole process's CPU time, so that the threads which save a reply count."""
    create = OpenAI(base_url=URL, api_key="none", http_client=client).chat.completions.create
    start = time.process_time()
    with scope:
        for _ in create(model="gpt-5", messages=[{"role": "user", "content": "Go on."}], stream=True):
            pass
    return (time.process_time() - start) * 1e6 / CHUNKS


def cost_of_a_chunk(name: str, store: Any) -> None:
    """Runs with and without a tap take turns, so that both meet the same noise."""
    client, plain, added = replying(CHUNKS), [], []
    with sidelog.Taps(store) as taps:
        for run in range(RUNS):
            plain.append(microseconds_a_chunk(client, nullcontext()))
            added.append(microseconds_a_chunk(taps.http_client(client), taps.turn(f"chunks-{run}")) - plain[-1])
            assert f"w{CHUNKS - 1}" in json.dumps(taps[f"chunks-{run}"].side_request("Well?"))
    ours, baseline = statistics.median(added), statistics.median(plain)
    print(
        f"| Python: what a tap adds to a chunk, {name} | {ours:.2f} µs | {baseline:.1f} µs, `openai` alone "
        f"| {ours / baseline:.1%} | 10%: {verdict(ours < 0.1 * baseline)} |"
    )


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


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


def one_turn(taps: sidelog.Taps, client: httpx2.Client, id: str, prompt: str = "Hello.") -> None:
    body = {"model": "gpt-5", "stream": True, "messages": [{"role": "user", "content": prompt}]}
    with taps.turn(id):
        taps.http_client(client).post(f"{URL}/chat/completions", json=body)


def idle_pages(name: str, store: Any) -> None:
    """Each page is on a conversation of its own, which is the most that the watcher can be asked to do."""
    taps, client = sidelog.Taps(store), replying(1)
    for page in range(PAGES):
        one_turn(taps, client, f"page-{page}")

    async def measure() -> float:
        joined = asyncio.Barrier(PAGES + 1)

        async def read(id: str) -> None:
            stream = taps[id].log.sse_stream_async("web")
            assert b"w0" in await anext(stream)
            await joined.wait()
            async for _ in stream:
                pass

        pages = [asyncio.create_task(read(f"page-{page}")) for page in range(PAGES)]
        await joined.wait()
        await asyncio.sleep(1)
        start = time.process_time()
        await asyncio.sleep(IDLE_SECONDS)
        assert not any(page.done() for page in pages)
        return (time.process_time() - start) / IDLE_SECONDS

    share = asyncio.run(measure())
    print(f"| Python: {PAGES} idle pages, {name} | {share:.2%} of a core | | | 5%: {verdict(share < 0.05)} |")


def stalled_pages() -> None:
    log, text = sidelog.Log(format="claude-code"), "word " * 1000
    for index in range(4000):
        line = {"type": ("user", "assistant")[index % 2], "uuid": f"u{index}", "sessionId": "s"}
        message = {"id": f"m{index}", "model": "m", "content": [{"type": "text", "text": text}]}
        log.append_event({**line, "parentUuid": f"u{index - 1}" if index else None, "message": message})
    next(log.sse_stream("web"))
    before, streams = resident_bytes(), [log.sse_stream("web") for _ in range(PAGES)]
    being_sent = [next(stream) for stream in streams]
    each = (resident_bytes() - before) / len(being_sent)
    print(f"| Python: a stalled page | {each / 1e6:.2f} MB | 20 MB, the log | | 1 MB: {verdict(each < 1e6)} |")


def stored_conversations(name: str, store: Any) -> None:
    taps, client, resident = sidelog.Taps(store), replying(1), []
    for numbers in (range(STORED), range(STORED, 10 * STORED)):
        for number in numbers:
            one_turn(taps, client, f"stored-{number}", "x" * 2000)
        gc.collect()
        resident.append(resident_bytes())
    few, many = resident
    print(
        f"| Python: the process's memory after {10 * STORED} conversations, {name} | {many / 1e6:.1f} MB "
        f"| {few / 1e6:.1f} MB, after {STORED} | {many / few:.3f}x | 1.02x: {verdict(many < 1.02 * few)} |"
    )


@contextmanager
def stores() -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "redis")
        command = ["redis-server", "--port", "0", "--unixsocket", str(socket), "--save", "", "--dir", folder]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
            try:
                while not socket.exists() and server.poll() is None:
                    time.sleep(0.01)
                yield {"on a directory": Path(folder, "store"), "on Redis": redis.Redis(unix_socket_path=str(socket))}
            finally:
                server.kill()


def in_a_new_process(measure: Callable[..., None], *values: object) -> None:
    """Memory that another measurement has freed would hide what this one takes."""
    process = multiprocessing.get_context("fork").Process(target=measure, args=values)
    process.start()
    process.join()
    assert process.exitcode == 0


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
            f"| 1.5x: {verdict(ours <= 1.5 * baseline)} |"
        )


if __name__ == "__main__":
    in_a_new_process(memory)
    in_a_new_process(stalled_pages)
    in_a_new_process(cost_of_a_chunk, "in memory", None)
    with stores() as named:
        for measure in (cost_of_a_chunk, idle_pages, stored_conversations):
            for name, store in named.items():
                in_a_new_process(measure, name, store)
    asyncio.run(hold_of_the_loop(None))
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(hold_of_the_loop(Path(folder, "conversation.jsonl")))
