"""Who frees what, and when."""

import copy
import gc
from concurrent.futures import ThreadPoolExecutor

import pytest

import sidelog
from sidelog import _abi


@pytest.fixture
def freed(monkeypatch):
    """The C contexts freed so far."""
    pointers, free = [], _abi.context_free
    monkeypatch.setattr(_abi, "context_free", lambda pointer: (pointers.append(pointer), free(pointer)))
    return pointers


def test_leaving_a_with_block_closes_the_handle():
    with sidelog.Log() as log:
        assert log.info()["events"] == 0
    with pytest.raises(sidelog.BadHandleError):
        log.info()
    log.close()


def test_a_dropped_handle_is_freed(sample):
    context = sidelog.Context()
    id = sidelog.Log(sample, context=context).id
    with pytest.raises(sidelog.BadHandleError, match="not open"):
        sidelog.Log.adopt(context, id).info()


def test_a_dropped_handle_frees_its_own_context(freed):
    log = sidelog.Log()
    assert not freed
    del log
    assert len(freed) == 1


def test_a_dropped_bus_is_freed_even_if_its_listener_refers_to_it():
    context = sidelog.Context()
    bus = sidelog.Bus(context=context)
    bus.subscribe(lambda event, bus=bus: bus.info())
    id = bus.id
    del bus
    gc.collect()
    with pytest.raises(sidelog.BadHandleError, match="not open"):
        sidelog.Bus.adopt(context, id).info()


def test_a_context_closed_during_a_call_is_freed_after_it(freed):
    bus, during = sidelog.Bus(), []
    bus.subscribe(lambda event: (bus.context.close(), during.append(len(freed))))
    assert bus.emit({"t": "ping"})["seq"] == 1
    assert (during, len(freed)) == ([0], 1)
    with pytest.raises(sidelog.BadHandleError, match="context is closed"):
        bus.info()
    bus.close()


def test_closing_a_context_under_other_threads_only_fails_their_calls(sample):
    log = sidelog.Log(sample)

    def work(index):
        if index == 100:
            log.context.close()
        try:
            return log.fork()["keep"]
        except sidelog.BadHandleError:
            return None

    keep = log.fork()["keep"]
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(200))) == {keep, None}


def test_a_handle_cannot_be_copied():
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(sidelog.Log())


def test_exported_state_carries_on_in_another_context(sample):
    with sidelog.Context() as old:
        log, bus = sidelog.Log(sample, context=old), sidelog.Bus(context=old)
        subscription, fork = bus.subscribe(len), log.fork()
        epoch = bus.emit({"t": "ping"})["busEpoch"]
        state = old.export_state()

    new, seen = sidelog.Context(), []
    new.import_state(state)
    bus = sidelog.Bus.adopt(new, bus.id)
    bus.adopt_subscription(subscription.id, seen.append)
    assert [bus.emit({"t": "ping", "at": 0})] == seen == [{"t": "ping", "at": 0, "seq": 2, "busEpoch": epoch}]
    assert sidelog.Log.adopt(new, log.id).fork() == fork


def test_export_is_busy_during_a_delivery(caplog):
    bus = sidelog.Bus()
    bus.subscribe(lambda event: bus.context.export_state())
    bus.emit({"t": "ping"})
    assert caplog.records[0].exc_info[0] is sidelog.BusyError
