"""Named conversations: one SDK client, many people, and any number of workers."""

import os
import threading
import time
import weakref
from collections import OrderedDict
from functools import partial
from typing import TYPE_CHECKING, Any

from ._context import Resource
from ._conversation import Conversation
from ._directory import Directory
from ._errors import BadHandleError, InvalidArgumentError
from ._fork import renewed_in_child
from ._json import FilePath
from ._recording import Origin, Recording
from ._redis import RedisClient
from ._redis_logs import RedisStore
from ._scheduler import local
from ._scope import Aside, Router, Turn
from ._tap import Tap

if TYPE_CHECKING:
    import httpx2

# With a store, up to `IDLE_CONVERSATIONS` that nobody holds stay open for `IDLE_SECONDS`, which spares reading them
# again.
IDLE_CONVERSATIONS = 16
IDLE_SECONDS = 30
# How many stored conversations keep the URL and headers of their last request in memory.
ENDPOINTS = 1000


class NamedTap(Tap):
    """A conversation of a `Taps`. Its clients are those of the `Taps`, and record only in a turn."""

    def __init__(self, taps: "Taps", id: str, recording: Recording) -> None:
        self._conversation, self._router = Conversation(recording), taps._router
        self._taps, self._id = taps, id

    def turn(self) -> Turn[Tap]:
        if self._taps._is_closed:
            raise BadHandleError("the `Taps` of this conversation is closed")
        return Turn(self._router, self._conversation.recording, self, partial(self._taps._keep, self))

    def reset(self, path: FilePath | None = None) -> None:
        raise InvalidArgumentError("a named conversation cannot be reset; give the next one another id")

    def close(self) -> None:
        """Does nothing, because other requests may be holding it. It is freed when none is."""


class Taps(Resource):
    """A `Tap` for each conversation, behind one HTTP client. Any thread may call any method.

    `store` is a directory or a `redis.Redis`, which any number of workers may share. Without one, a conversation stays
    in memory until `forget`. Any string is an id.
    """

    def __init__(self, store: FilePath | RedisClient | None = None) -> None:
        self._store: Directory | RedisStore | None = None
        if store is not None:
            self._store = Directory(store) if isinstance(store, str | os.PathLike) else RedisStore(store)
        self._router = Router()
        self._taps: weakref.WeakValueDictionary[str, NamedTap] = weakref.WeakValueDictionary()
        # A page holds only the log, which its conversation's next `Tap` has to share.
        self._recordings: weakref.WeakValueDictionary[str, Recording] = weakref.WeakValueDictionary()
        # Both have the least recently used first.
        self._kept: OrderedDict[str, tuple[NamedTap, float]] = OrderedDict()
        self._origins: OrderedDict[str, Origin] = OrderedDict()
        self._is_closed = False
        self.reset_after_fork()
        renewed_in_child.add(self)

    def reset_after_fork(self) -> None:
        self._lock, self._is_sweep_due = threading.RLock(), False

    def http_client(self, inner: "httpx2.Client | None" = None) -> "httpx2.Client":
        """As `Tap.http_client`. Traffic outside a `turn` passes through unrecorded."""
        from ._clients import Client

        return Client(inner, self._router)

    def async_http_client(self, inner: "httpx2.AsyncClient | None" = None) -> "httpx2.AsyncClient":
        """As `http_client`, for an async SDK."""
        from ._clients import AsyncClient

        return AsyncClient(inner, self._router)

    def turn(self, id: str) -> Turn[Tap]:
        """`Tap.turn` of that conversation: a `with` or an `async with`, which gives its `Tap`."""
        return self[id].turn()

    def aside(self) -> Aside:
        """A `with` or an `async with` whose traffic is not recorded, even inside a turn."""
        return Aside(self._router)

    def __getitem__(self, id: str) -> Tap:
        """The conversation, with all that any worker has recorded. Nothing is stored for an id until it has a turn."""
        if not isinstance(id, str):
            raise InvalidArgumentError(f"a conversation's id must be a string, not {type(id).__name__}")
        with self._lock:
            if self._is_closed:
                raise BadHandleError("this `Taps` is closed")
            if (tap := self._taps.get(id)) is None:
                tap = self._taps[id] = NamedTap(self, id, self._recordings.get(id) or self._open(id))
            if self._store is not None:
                self._keep(tap)
            return tap

    # Python would otherwise take `in` and `for` to mean `taps[0]`, `taps[1]` and so on.
    __iter__: Any = None

    def forget(self, id: str) -> None:
        """Lets go of a conversation and its key. It deletes nothing from a store, and ends no turn or page."""
        with self._lock:
            tap, recording = self._taps.pop(id, None), self._recordings.pop(id, None)
            self._kept.pop(id, None)
            self._origins.pop(id, None)
        if tap is not None:
            tap._conversation.forget_keys()
        if recording is not None:
            recording.origin = None

    def close(self) -> None:
        """Ends the open turns as interrupted, and forgets every conversation. The clients go on passing traffic."""
        with self._lock:
            self._is_closed = True
            recordings = dict(self._recordings)
            self._origins.clear()
        for id, recording in recordings.items():
            if (scope := recording.scope) is not None:
                recording.end_turn(scope, "interrupted")
            self.forget(id)

    def _open(self, id: str) -> Recording:
        recording = self._recordings[id] = Recording() if self._store is None else self._store.open(id)
        recording.is_shared, recording.origin = True, self._origins.get(id)
        return recording

    def _keep(self, tap: NamedTap) -> None:
        """Holds `tap` so that it is not collected: until `forget` without a store, and else for `IDLE_SECONDS`."""
        id, origin = tap._id, tap._conversation.recording.origin
        with self._lock:
            # It has been forgotten.
            if self._taps.get(id) is not tap:
                return
            self._kept[id] = tap, time.monotonic() + IDLE_SECONDS
            self._kept.move_to_end(id)
            if self._store is None:
                return
            self._origins.pop(id, None)
            if origin is not None:
                self._origins[id] = origin
            if len(self._origins) > ENDPOINTS:
                self._origins.popitem(last=False)
            self._let_go()

    def _let_go(self) -> None:
        """Drops the kept conversations that have expired or are beyond `IDLE_CONVERSATIONS`."""
        kept, now = self._kept, time.monotonic()
        while kept and (len(kept) > IDLE_CONVERSATIONS or next(iter(kept.values()))[1] <= now):
            kept.popitem(last=False)
        if kept and not self._is_sweep_due:
            self._is_sweep_due, sweep = True, weakref.WeakMethod(self._sweep)
            local.later(IDLE_SECONDS, lambda: (alive := sweep()) and alive())

    def _sweep(self) -> None:
        with self._lock:
            self._is_sweep_due = False
            self._let_go()
