"""The golden cases, through the package's public names."""

import re
from pathlib import Path

import sidelog


def snake(name):
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name)


def keywords(members):
    return {snake(key): value for key, value in members.items()}


def live_buffer(steps, cap=None):
    buffer, results = sidelog.LiveBuffer(cap=cap), []
    for step in steps:
        if "chunksFor" in step:
            results.append(buffer.chunks(step["chunksFor"]))
        else:
            buffer.push(**keywords(step))
    return results


def display(steps):
    display = sidelog.Display()
    results = [display.apply(step["apply"]) if "apply" in step else display.note_gap() for step in steps]
    pinned = [{key: result[key] for key in result.keys() & {"changed", "appended", "anchored"}} for result in results]
    return {"results": pinned, "blocks": display.blocks()}


def bus(steps, capacity=None):
    bus = sidelog.Bus(capacity=capacity, last_seq=0)
    calls = [next(iter(step.items())) for step in steps]
    return [getattr(bus, call)(value) if call in ("emit", "since") else bus.info()[call] for call, value in calls]


def history_read(session_id, text):
    Path(f"{session_id}.jsonl").write_bytes(text.encode("utf-8", "backslashreplace"))
    return sidelog.History(".").get(session_id)


def history(steps):
    store = sidelog.History(".")

    def run(call, args):
        method = getattr(store, {"getHistory": "get", "getFirstUserText": "first_user_text"}.get(call, snake(call)))
        return method(args[0], **keywords(args[1])) if call.startswith("append") else method(*args)

    return [run(**step) for step in steps]


OPERATIONS = {
    "inheritance": sidelog.build_inheritance,
    "snapshot": sidelog.open_turn_snapshot,
    "dangling": sidelog.has_dangling_tool_call,
    "liveEvents": sidelog.live_events_of,
    "label": sidelog.side_label,
    "threadRows": sidelog.side_thread_rows,
    "boundaryDelivered": sidelog.boundary_delivered,
    "isContextInjection": sidelog.is_context_injection,
    "ownEvents": sidelog.thread_own_log_events,
    "hasCompletedTurn": sidelog.thread_has_completed_turn,
    "trailingPending": sidelog.thread_trailing_pending,
    "presetId": sidelog.resolve_preset_id,
    "liveBuffer": live_buffer,
    "display": display,
    "parseChunk": sidelog.parse_chunk,
    "view": sidelog.derive_view,
    "coalesce": sidelog.coalesce,
    "bus": bus,
    "historyRead": history_read,
    "history": history,
    "toolSummary": sidelog.summarize_tool_input,
}


def test_golden_case(vector, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert OPERATIONS[vector["op"]](**keywords(vector["input"])) == vector["expected"]
