"""Listeners, and the bytes that a reconnecting client is sent."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import sidelog


def chunk(text):
    return {"t": "chunk", "text": text, "at": 0}


def test_a_listener_that_raises_harms_neither_the_bus_nor_the_others(caplog):
    bus, seen = sidelog.Bus(), []
    bus.subscribe(lambda event: 1 / 0)
    bus.subscribe(seen.append)
    assert [bus.emit(chunk("a")), bus.emit(chunk("b"))] == seen
    assert [record.exc_info[0] for record in caplog.records] == [ZeroDivisionError] * 2


def test_an_interrupt_in_a_listener_reaches_the_emitter_after_everyone_has_the_event():
    def interrupted(event):
        raise KeyboardInterrupt

    bus, seen = sidelog.Bus(), []
    with bus.subscribe(interrupted):
        bus.subscribe(seen.append)
        with pytest.raises(KeyboardInterrupt):
            bus.emit(chunk("a"))
    bus.emit(chunk("b"))
    assert [event["text"] for event in seen] == ["a", "b"]


def test_a_listener_may_emit_and_unsubscribe():
    bus, seen = sidelog.Bus(), []
    once = bus.subscribe(lambda event: (once.close(), bus.emit(chunk("echo"))))
    bus.subscribe(seen.append)
    assert bus.emit(chunk("a"))["text"] == "a"
    assert [event["text"] for event in seen] == ["a", "echo"]
    assert bus.info() == {"length": 2, "lastSeq": 2, "watchers": 1}


def test_events_from_many_threads_arrive_once_and_in_order():
    bus, seen = sidelog.Bus(last_seq=1000), []
    bus.subscribe(seen.append)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(bus.emit, [chunk("a")] * 500))
    assert [event["seq"] for event in seen] == list(range(1001, 1501))


def test_an_attached_listener_waits_for_start():
    bus, seen = sidelog.Bus(capacity=2), []
    for text in "abcd":
        bus.emit(chunk(text))
    backlog, subscription = bus.attach("1", seen.append)
    assert backlog == bus.resume(1)
    live = bus.emit(chunk("e"))
    assert not seen
    subscription.start()
    assert seen == [live]

    frames = sidelog.sse_frames(backlog)
    assert frames.startswith(b'event: gap\ndata: {"missed":1,"stale":false,"firstSeq":3}\n\nid: 4\ndata: {')
    assert frames == sidelog.sse_frames({"events": backlog["events"], "missed": 1, "firstSeq": 3})
    assert sidelog.sse_frames({"keepAlive": True, "lastSeq": 5}).endswith(b'"seq":5}\n\n')


@pytest.mark.parametrize("limit", [{"max_queued": 2}, {"max_queued_bytes": 100}])
def test_falling_behind_is_told_to_on_overflow_or_logged(limit, caplog):
    bus, seen, resume_after = sidelog.Bus(**limit), [], []
    _, told = bus.attach(None, seen.append, on_overflow=resume_after.append)
    _, untold = bus.attach(None, len)
    emitted = [bus.emit(chunk(text)) for text in "abcde"]
    told.start()
    untold.start()
    assert len(resume_after) == 1
    assert seen + bus.since(resume_after[0]) == emitted
    assert "fell too far behind" in caplog.text
