"""A log as the body of an event stream."""

import asyncio
import json

import pytest

import sidelog
from sidelog import _file_watcher, _log, _sse


def line(seq, kind, **data):
    return json.dumps({"type": kind, "seq": seq, "time": seq, "data": data}) + "\n"


def said(seq, text):
    return line(seq, "assistant/chunk", turn=1, step=1, chunk={"type": "text-delta", "index": 0, "text": text})


START = line(0, "turn/start", turn=1) + said(1, "Hel")
REST = said(2, "lo") + line(3, "turn/end", turn=1, reason={"kind": "completed"})


def events(frames):
    return [json.loads(row[6:]) for row in frames.decode().splitlines() if row.startswith("data: {")]


def test_a_stream_follows_a_file_to_the_end_of_its_turn(tmp_path):
    path = tmp_path / "session.jsonl"
    header = json.dumps({"type": "session", "version": 0, "id": "s", "createdAt": 0}) + "\n"
    path.write_text(header + START)
    stream = sidelog.Log(path).sse_stream("ai-sdk", refresh=True)
    assert [event["type"] for event in events(next(stream))] == ["start", "text-start", "text-delta"]
    with path.open("a") as file:
        file.write(REST)
    rest = b"".join(stream)
    assert [event["type"] for event in events(rest)] == ["text-delta", "text-end", "finish"]
    assert rest.endswith(b"data: [DONE]\n\n")


def test_an_async_client_resumes_in_mid_reply():
    log = sidelog.Log()
    log.append(START)
    after = log.sse("ag-ui")["next"]

    async def read():
        asyncio.get_running_loop().call_soon(log.append, REST)
        return b"".join([frames async for frames in log.sse_stream_async("ag-ui", after=after)])

    told = [event.get("delta", event["type"]) for event in events(asyncio.run(read()))]
    assert told == ["RUN_STARTED", "TEXT_MESSAGE_START", "lo", "TEXT_MESSAGE_END", "RUN_FINISHED"]


def test_a_bus_puts_its_epoch_in_ids():
    event = sidelog.Bus(epoch=7).emit({"t": "ping"})
    assert sidelog.sse_frames({"events": [event]}).startswith(b"id: 7:1\n")


@pytest.fixture
def no_keep_alive(monkeypatch):
    """A stream that nothing wakes then hangs, where it would have looked again."""
    monkeypatch.setattr(_sse, "KEEP_ALIVE_SECONDS", 3600)


def record(log, *texts):
    messages = [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]
    return log.wire_request({"model": "m", "messages": messages}, provider="openai")["exchange"]


@pytest.mark.parametrize("watcher", ["the system's", "stat"])
def test_streams_wake_for_a_file_whose_folders_are_yet_to_be_made(tmp_path, monkeypatch, no_keep_alive, watcher):
    if watcher == "stat":
        monkeypatch.setattr(_file_watcher, "_inotify", lambda: None)
        monkeypatch.setattr(_log, "files", _file_watcher.FileWatcher())
    path = sidelog.conversation_place("Ann", dir=tmp_path / "a" / "b")["path"]
    reader, writer = (sidelog.Log(path, format="wire", create="on-write") for _ in range(2))
    streams = [reader.sse_stream("web", refresh=True) for _ in range(3)]
    assert [events(next(stream)) for stream in streams] == [[]] * 3
    for texts in [["One"], ["One", "Yes", "Two"]]:
        writer.wire_begin()
        record(writer, *texts)
        writer.wire_end()
        assert all(any(texts[-1].encode() in frames for frames in stream) for stream in streams)


def test_a_backlog_comes_in_pieces_that_add_up(no_keep_alive):
    log, words = sidelog.Log(), [f"{number} ".ljust(5000, "x") for number in range(400)]
    log.append(START + "".join(said(seq, text) for seq, text in enumerate(words, 2)))
    log.append(line(402, "turn/end", turn=1, reason={"kind": "completed"}))
    pieces = list(log.sse_stream("ai-sdk"))
    assert max(map(len, pieces)) < 1_000_000
    assert "".join(event.get("delta", "") for event in events(b"".join(pieces))) == "Hel" + "".join(words)


@pytest.mark.parametrize("close", [sidelog.Log.close, lambda log: log.context.close()])
def test_closing_wakes_a_stream(no_keep_alive, close):
    log = sidelog.Log()

    async def read():
        asyncio.get_running_loop().call_soon(close, log)
        return [frames async for frames in log.sse_stream_async("web")]

    with pytest.raises(sidelog.BadHandleError):
        asyncio.run(read())


def test_a_host_carries_the_lines_of_a_turn_and_of_a_thread_itself():
    log, copy = sidelog.Log(format="wire"), sidelog.Log(format="wire")
    log.wire_begin()
    record(log, "One")
    first = log.lines()
    log.wire_end("error", error="Timeout")
    copy.append(first["data"])
    assert copy.info()["busy"]
    copy.append(log.lines(first["lines"])["data"])
    assert (copy.events(), copy.info()["busy"]) == (log.events(), False)

    thread = log.thread()
    thread.log.thread_ask("Why?")
    assert sidelog.thread_from_lines(copy, thread.log.lines()["data"]).title == "Side: Why?"
    assert sidelog.conversation_place("a").keys() == sidelog.types.RedisPlace.__annotations__.keys()
