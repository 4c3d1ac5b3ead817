"""The commands that a store sends to Redis, and the one XREAD that waits for all of its pages.

The `redis` package is never imported: all goes through the host's client. `sidelog_v1_conversation_place` describes
the keys, and has the one script that writes.
"""

import inspect
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

from ._errors import FileError, InvalidArgumentError
from ._fork import renewed_in_child
from ._scheduler import Job, Scheduler

# What the script answers in place of a number of lines.
HELD_BY_ANOTHER, BEHIND = -1, -2

# Only an administrator may interrupt a blocking XREAD, so it is restarted every `BLOCK_MS`. A stream that is watched in
# between is polled every `POLL_SECONDS` until the next XREAD includes it.
BLOCK_MS = 1000
POLL_SECONDS = 0.04
# Each XREAD names every stream, so a busy store leaves this long between two.
GATHER_SECONDS = 0.01
RECONNECT_SECONDS = 0.5


class RedisClient(Protocol):
    """A `redis.Redis`."""

    def execute_command(self, *args: Any, **options: Any) -> Any: ...


class Entry(NamedTuple):
    """`total` is the number of lines in the stream up to and including `lines`."""

    total: int
    lines: bytes


class Redis:
    def __init__(self, client: Any) -> None:
        if not hasattr(client, "execute_command"):
            raise InvalidArgumentError(f"`store` must be a directory or a `redis.Redis`, not {type(client).__name__}")
        if inspect.iscoroutinefunction(client.execute_command):
            message = "`store` must be a `redis.Redis`, not one of `redis.asyncio`; it serves async hosts from threads"
            raise InvalidArgumentError(message)
        if not hasattr(client, "connection_pool"):
            raise InvalidArgumentError("`store` must be a `redis.Redis`; one XREAD cannot wait for all of a cluster")
        self._client, self._bytes = client, client.get_encoder().encode
        self.scheduler = Scheduler(threads=8)
        self.watcher = StreamWatcher(client.connection_pool, self.scheduler)

    def read(self, stream: str, after: int) -> list[Entry]:
        """The entries that a reader with `after` lines lacks."""
        with _as_file_error():
            entries = self._client.xrange(stream, f"{after}-1")
        return [Entry(_total(self._bytes(id)), self._bytes(row.get("lines") or row[b"lines"])) for id, row in entries]

    def write(self, script: str, keys: tuple[str, str], token: str, start: int, entry: Entry, hold: bool) -> int:
        with _as_file_error():
            return int(self._client.eval(script, 2, *keys, token, start, entry.total, entry.lines, int(hold)))

    def exists(self, key: str) -> bool:
        with _as_file_error():
            return bool(self._client.exists(key))

    def touch(self, key: str, member: str) -> None:
        """Moves `member` to the front of `latest_first(key)`."""
        with _as_file_error():
            self._client.zadd(key, {member: time.time_ns() // 1_000_000})

    def latest_first(self, key: str) -> list[str]:
        with _as_file_error():
            return [self._bytes(member).decode() for member in self._client.zrevrange(key, 0, -1)]


@contextmanager
def _as_file_error() -> Iterator[None]:
    try:
        yield
    except Exception as cause:
        raise FileError(f"Redis failed with {type(cause).__name__}: {cause}") from None


def _total(id: bytes) -> int:
    return int(id.partition(b"-")[0])


class _Watch:
    def __init__(self, stream: str, lines: int, on_change: Job) -> None:
        self.stream, self.lines, self.on_change = stream.encode(), lines, on_change


class StreamWatcher:
    """Its thread and its connections last only while something is watched."""

    def __init__(self, pool: Any, scheduler: Scheduler) -> None:
        self._pool, self._scheduler = pool, scheduler
        self.reset_after_fork()
        renewed_in_child.add(self)

    def reset_after_fork(self) -> None:
        self._lock = threading.Lock()
        self._watches: set[_Watch] = set()
        self._newcomers: set[_Watch] = set()
        self._is_blocking = self._is_polling = False

    def watch(self, stream: str, lines: int, on_change: Job) -> Callable[[], None]:
        """Calls `on_change` whenever the stream grows past `lines`, until the function that this returns is called."""
        watch = _Watch(stream, lines, on_change)
        with self._lock:
            self._watches.add(watch)
            self._newcomers.add(watch)
            if not self._is_blocking:
                threading.Thread(target=self._block, name="sidelog-redis", daemon=True).start()
            if not self._is_polling:
                self._scheduler.later(POLL_SECONDS, self._poll)
            self._is_blocking = self._is_polling = True

        def cancel() -> None:
            with self._lock:
                self._watches.discard(watch)

        return cancel

    def _connection(self) -> Any:
        """One that is not the pool's, whose size and timeout the host chose for short commands."""
        return self._pool.connection_class(**{**self._pool.connection_kwargs, "socket_timeout": 10})

    def _block(self) -> None:
        connection, has_failed = self._connection(), False
        while watches := self._take_all():
            try:
                self._read(connection, watches, "BLOCK", BLOCK_MS)
                has_failed = False
            except Exception as error:
                if self._watches and not has_failed:
                    logging.getLogger("sidelog").warning("pages wait for Redis, which failed: %s", str(error))
                has_failed = True
                connection.disconnect()
            time.sleep(RECONNECT_SECONDS if has_failed else GATHER_SECONDS)
        connection.disconnect()

    def _take_all(self) -> list[_Watch]:
        with self._lock:
            self._newcomers.clear()
            self._is_blocking = bool(self._watches)
            return list(self._watches)

    def _poll(self, connection: Any = None) -> None:
        with self._lock:
            watches = list(self._newcomers)
            self._is_polling = bool(watches)
        if watches:
            connection = connection or self._connection()
            try:
                self._read(connection, watches)
            except Exception:
                # `_block` meets the same failure, and reports it.
                connection.disconnect()
            self._scheduler.later(POLL_SECONDS, lambda: self._poll(connection))
        elif connection is not None:
            connection.disconnect()

    def _read(self, connection: Any, watches: list[_Watch], *options: object) -> None:
        after = {watch.stream: watch.lines for watch in sorted(watches, key=lambda watch: -watch.lines)}
        connection.send_command("XREAD", *options, "STREAMS", *after, *(f"{lines}-0" for lines in after.values()))
        # RESP2 gives pairs, and RESP3 a map.
        grown = dict(connection.read_response(disable_decoding=True) or {})
        for watch in watches:
            if (entries := grown.get(watch.stream)) and (lines := _total(entries[-1][0])) > watch.lines:
                watch.lines = lines
                watch.on_change()
