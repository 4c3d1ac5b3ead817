"""Resets locks after `os.fork`.

A forked child has only the thread that forked, so a lock that another thread held would never be released. Each object
in `renewed_in_child` has its `reset_after_fork` called in the child.
"""

import os
from typing import Protocol
from weakref import WeakSet


class Locking(Protocol):
    def reset_after_fork(self) -> None: ...


renewed_in_child: WeakSet[Locking] = WeakSet()


def _renew() -> None:
    for owner in list(renewed_in_child):
        owner.reset_after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew)
