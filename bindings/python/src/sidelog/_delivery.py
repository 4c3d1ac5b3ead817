"""The one callback that the library is given. No exception leaves it."""

import json
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from ._abi import Deliver
from .types import Event

_logger = logging.getLogger("sidelog")
_this_thread = threading.local()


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


def raise_interrupt() -> None:
    """Raises the `KeyboardInterrupt` or `SystemExit` that a listener met during this thread's call, if any."""
    if "interrupt" in vars(_this_thread):
        raise vars(_this_thread).pop("interrupt")
