"""A log as the body of an event stream."""

import asyncio
import json

import sidelog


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
