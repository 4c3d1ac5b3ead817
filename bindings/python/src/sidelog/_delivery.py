"""Running a bus's listeners, after the library has returned.

A signal's handler can raise after any call, at the start of any function and at the end of any loop's round. So a
delivery is always in one place that outlives the exception: the library, the inbox, or `_pending`.
"""

import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from opcode import opmap
from threading import RLock, get_ident
from typing import Any

from ._abi import Inbox
from ._context import Context
from ._errors import BadHandleError
from ._fork import renewed_in_child
from .types import Event

Listener = Callable[[Event], object]
OnOverflow = Callable[[int], object]

# How many calls may leave their events to the thread that is delivering, and how long a call waits for a listener that
# makes no progress. The library has the same two limits for a C callback.
_MAX_JOINED = 32
_PATIENCE_SECONDS = 0.5

_logger = logging.getLogger("sidelog")


@dataclass(frozen=True)
class Receiver:
    listener: Listener
    on_overflow: OnOverflow


def warn_of_overflow(subscription: int, after: int) -> None:
    _logger.warning("subscription %d fell too far behind and ends after seq %d", subscription, after)


class Dispatcher:
    """Threads take turns at running the listeners, which keeps events in order.

    A few calls may leave their events to the thread whose turn it is. The rest wait, so that it is not kept for ever.
    They stop waiting for a listener that is stuck, because it may be waiting for them.
    """

    def __init__(self, context: Context, bus: int) -> None:
        self.receivers: dict[int, Receiver] = {}
        self._context, self._bus = context, bus
        self._inbox = Inbox()
        self._pending: deque[dict[str, Any]] = deque()
        self._is_due = False
        self._turn = RLock()
        # Held while waiting for the turn, so that the thread which gives it up cannot take it straight back.
        self._next_turn = RLock()
        self._thread: int | None = None
        self._joined = 0
        self._progress = 0
        self._stuck_at: int | None = None
        renewed_in_child.add(self)

    def reset_after_fork(self) -> None:
        self._next_turn = RLock()
        if self._thread != get_ident():
            self._turn, self._thread = RLock(), None
            self._context._delivering.discard(self)

    def after(self, call: Callable[[], bytes], *, may_join: bool = False) -> bytes:
        """Makes `call`, then the deliveries that are due. Those are made even if either is interrupted."""
        if self._thread == get_ident():
            self._is_due = True
            return call()
        # A listener may close the context, and the others are still owed their event.
        native = self._context._enter()
        try:
            return self._in_turn(native, call, may_join)
        finally:
            while self._is_due and self._thread is None:
                self._in_turn(native, bytes, may_join=True)

    def _in_turn(self, native: object, call: Callable[[], bytes], may_join: bool) -> bytes:
        this_thread = get_ident()
        try:
            if self._take_turn(may_join):
                self._thread, self._joined = this_thread, 0
                self._progress += 1
                self._context._delivering.add(self)
            try:
                reply = call()
            finally:
                self._is_due = True
            if self._thread == this_thread:
                self._deliver(native)
            return reply
        finally:
            try:
                if self._thread == this_thread:
                    self._thread = None
                    self._context._delivering.discard(self)
            finally:
                # Release unconditionally: only the lock knows whether it was acquired just before an interrupt.
                # `suppress` runs Python code, in which a second interrupt could arrive.
                try:  # noqa: SIM105
                    self._turn.release()
                except RuntimeError:
                    pass

    def _take_turn(self, may_join: bool) -> bool:
        """False if the call is to leave its deliveries to the thread that has the turn."""
        if may_join and self._thread is not None and self._joined < _MAX_JOINED:
            self._joined += 1
            return False
        with self._next_turn:
            while self._stuck_at != (before := self._progress):
                if self._turn.acquire(timeout=_PATIENCE_SECONDS):
                    return True
                self._stuck_at = before
            return self._turn.acquire(blocking=False)

    def _deliver(self, native: object) -> None:
        interrupt = None
        try:
            while self._pending or self._is_due:
                if self._pending:
                    raised = self._deliver_one()
                    interrupt = interrupt or raised
                else:
                    self._is_due = False
                    self._take(native)
        except BaseException:
            self._is_due = True
            raise
        if interrupt is not None:
            raise interrupt

    def _take(self, native: object) -> None:
        is_left_over = self._inbox.len > 0
        if not self.receivers and not is_left_over:
            return
        try:
            batch = self._inbox.fill("bus_take", native, self._bus)
        except BadHandleError:
            return
        self._pending, self._inbox.len = deque(batch["deliveries"]), 0
        if batch["more"] or is_left_over:
            self._is_due = True
        self._inbox.free()

    def _deliver_one(self) -> BaseException | None:
        """Returns the `KeyboardInterrupt`, `SystemExit` or the like that a listener met."""
        delivery = self._pending[0]
        receiver = self.receivers.get(delivery["subscription"])
        del self._pending[0]
        self._progress += 1
        try:
            if receiver is not None and "event" in delivery:
                receiver.listener(delivery["event"])
            elif receiver is not None:
                receiver.on_overflow(delivery["after"])
        except BaseException as error:
            if _came_before_the_listener_began(error):
                self._pending.appendleft(delivery)
                return error
            if not isinstance(error, Exception):
                return error
            _logger.exception("the listener of subscription %d raised an exception", delivery["subscription"])
        return None


def _came_before_the_listener_began(error: BaseException) -> bool:
    """Python looks for signals as it enters a function, at the instruction `RESUME`."""
    entry = error.__traceback__ and error.__traceback__.tb_next
    return entry is not None and entry.tb_frame.f_code.co_code[entry.tb_lasti] == opmap["RESUME"]
