"""Listeners, and the bytes that a reconnecting client is sent."""

import asyncio
import os
import random
import signal
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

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
    bus, seen = sidelog.Bus(capacity=2, last_seq=0), []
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


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that sends a signal")
def test_a_signal_at_any_moment_is_raised_and_nobody_misses_an_event():
    bus, by_builtin, by_function = sidelog.Bus(), [], []
    bus.subscribe(by_builtin.append)
    bus.subscribe(lambda event: by_function.append(event))

    def emit_until_interrupted():
        signal.setitimer(signal.ITIMER_REAL, delays.uniform(0.0001, 0.001))
        for _ in range(100_000):
            bus.emit(chunk("a"))

    delays, before = random.Random(1), signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(1000):
            with pytest.raises(KeyboardInterrupt):
                emit_until_interrupted()
            assert len(by_builtin) == len(by_function) == bus.info()["lastSeq"]
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert [event["seq"] for event in by_function] == list(range(1, len(by_function) + 1))
    with ThreadPoolExecutor() as pool:
        assert pool.submit(bus.emit, chunk("from another thread")).result() == by_function[-1]


def test_python_exits_cleanly_while_daemon_threads_emit():
    host = """
import threading, time, sidelog
class SlowToFree:
    def __del__(self, sleep=time.sleep): sleep(0.3)
slow, begun = SlowToFree(), threading.Semaphore(0)
def run():
    bus = sidelog.Bus()
    bus.subscribe(lambda event: (begun.release(), [time.sleep(0.001) for _ in range(100_000)]))
    bus.emit({"t": "ping"})
for _ in range(2):
    threading.Thread(target=run, daemon=True).start()
    begun.acquire()
"""
    ended = subprocess.run([sys.executable, "-c", host], cwd=Path(sidelog.__file__).parents[1], capture_output=True)
    assert (ended.returncode, ended.stderr) == (0, b"")


@pytest.mark.parametrize("limit", [{}, {"max_queued": 1}])
def test_emitters_that_never_pause_neither_capture_one_another_nor_overflow_a_listener(limit):
    bus, delivered = sidelog.Bus(**limit), Counter()
    bus.subscribe(lambda event: (delivered.update([threading.get_ident()]), threading.Event().wait(0.0001)))

    def delivered_by_one_emit(_):
        bus.emit(chunk("a"))
        return delivered.pop(threading.get_ident(), 0)

    with ThreadPoolExecutor(3) as pool:
        counts = list(pool.map(delivered_by_one_emit, range(1000)))
    assert sum(counts) == 1000
    assert max(counts) < 200


def test_a_listener_may_wait_for_another_thread_that_emits():
    bus, seen = sidelog.Bus(), []
    with ThreadPoolExecutor(1) as pool:
        bus.subscribe(lambda event: event["seq"] == 1 and list(pool.map(bus.emit, [chunk("b")] * 100)))
        bus.subscribe(seen.append)
        bus.emit(chunk("a"))
    assert [event["seq"] for event in seen] == list(range(1, 102))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_child_forked_while_another_thread_is_in_a_listener_has_its_events_delivered():
    bus, seen, meeting = sidelog.Bus(), [], threading.Barrier(2)
    bus.subscribe(lambda event: event["seq"] == 1 and (meeting.wait(), meeting.wait()))
    bus.subscribe(seen.append)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(bus.emit, chunk("a"))
        meeting.wait()
        if (child := os.fork()) == 0:
            try:
                bus.emit(chunk("b"))
            finally:
                os._exit(len(seen))
        meeting.wait()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2


async def texts(subscription):
    return "".join([event["text"] async for event in subscription])


@pytest.mark.parametrize("closed", [lambda bus: bus, lambda bus: bus.context])
def test_async_for_has_every_event_up_to_the_close_of_the_bus(closed):
    bus = sidelog.Bus()

    def produce():
        for digit in "0123456789" * 50:
            bus.emit(chunk(digit))
        closed(bus).close()

    async def main():
        return await asyncio.gather(texts(bus.subscribe()), texts(bus.attach(None)[1]), asyncio.to_thread(produce))

    assert asyncio.run(main()) == ["0123456789" * 50] * 2 + [None]


def test_a_cancelled_wait_loses_nothing_and_closing_ends_the_loop():
    async def main():
        bus = sidelog.Bus()
        subscription = bus.subscribe()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(subscription), 0.001)
        reading = asyncio.create_task(texts(subscription))
        assert bus.emit(chunk("a")) == await anext(subscription)
        await asyncio.sleep(0)
        subscription.close()
        assert await reading == ""

    asyncio.run(main())


def test_a_loop_that_falls_behind_is_told_where_to_attach_again():
    bus, resume_after = sidelog.Bus(max_queued=1, last_seq=7), []
    told, untold = bus.subscribe(on_overflow=resume_after.append), bus.subscribe()
    for text in "ab":
        bus.emit(chunk(text))
    assert (asyncio.run(texts(told)), resume_after) == ("", [7])
    with pytest.raises(sidelog.TooLargeError, match="after seq 7"):
        asyncio.run(texts(untold))


def test_a_subscription_has_either_a_listener_or_a_loop_that_keeps_it():
    bus = sidelog.Bus()
    bus.subscribe()
    assert bus.info()["watchers"] == 0
    with pytest.raises(TypeError, match="without one"):
        asyncio.run(texts(bus.subscribe(len)))
