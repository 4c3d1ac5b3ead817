"""The one callback that the library is given. No exception leaves it."""

import atexit
import json
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from ._abi import Deliver
from .types import Event

_EXIT_WAIT_SECONDS = 1

_logger = logging.getLogger("sidelog")
_this_thread = threading.local()
_calls: set[object] = set()
_last_thread: int | None = None


@dataclass(frozen=True)
class Receiver:
    listener: Callable[[Event], object]
    on_overflow: Callable[[int], object] | None


# By subscription. Their bus owns them, so a listener that refers to its bus does not keep it from being collected.
Receivers = WeakValueDictionary[int, Receiver]


def _deliver(receivers: Receivers, subscription: int, text: Any, length: int) -> None:
    try:
        receiver = receivers.get(subscription)
        if receiver is None:
            return
        delivery = json.loads(text[:length])
        if "t" in delivery:
            receiver.listener(delivery)
        elif receiver.on_overflow is not None:
            receiver.on_overflow(delivery["after"])
        else:
            _logger.warning(
                "subscription %d fell too far behind and ends after seq %d", subscription, delivery["after"]
            )
    except Exception:
        _logger.exception("the listener of subscription %d raised an exception", subscription)
    except BaseException as interrupt:
        _this_thread.interrupt = interrupt


deliver = Deliver(_deliver)


def delivering(call: Callable[..., bytes], *values: object) -> bytes:
    """Makes a call that may run listeners, then raises any `KeyboardInterrupt` or `SystemExit` that one of them met."""
    token = object()
    try:
        _calls.add(token)
        if _last_thread is not None and _last_thread != threading.get_ident():
            raise SystemExit
        reply = call(*values)
    finally:
        _calls.discard(token)
    if "interrupt" in vars(_this_thread):
        raise vars(_this_thread).pop("interrupt")
    return reply


@atexit.register
def _stop_daemon_threads() -> None:
    """Python ends a daemon thread by unwinding its stack, which aborts the process if the library is on it.

    So deliveries under way get a moment to finish, and a daemon thread that tries to begin another ends there.
    """
    global _last_thread
    _last_thread = threading.get_ident()
    deadline = time.monotonic() + _EXIT_WAIT_SECONDS
    while _calls and time.monotonic() < deadline:
        time.sleep(0.001)
