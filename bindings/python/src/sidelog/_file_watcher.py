"""The process's one watcher of files: inotify on Linux, and `stat` where that is missing or has reached its limits.

inotify watches a file's folder, so it sees the file appear or be replaced. If the folder is missing too, it watches the
nearest one above that exists.
"""

import ctypes
import os
import struct
import sys
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from ._fork import renewed_in_child
from ._scheduler import Job, local

POLL_SECONDS = 0.05

# From inotify(7).
_MODIFY, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE, _MOVE_SELF, _OVERFLOW = 0x2, 0x40, 0x80, 0x100, 0x200, 0x800, 0x4000
_MASK = _MODIFY | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE | _MOVE_SELF
_EVENT = struct.Struct("iIII")


def _inotify() -> tuple[ctypes.CDLL, int] | None:
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        if (descriptor := libc.inotify_init1(os.O_CLOEXEC)) >= 0:
            return libc, descriptor
    return None


def _events(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    """The folder's number, the mask and the name of each."""
    end = 0
    while end < len(data):
        folder, mask, _, length = _EVENT.unpack_from(data, end)
        end += _EVENT.size + length
        yield folder, mask, data[end - length : end].rstrip(b"\0")


class _Watch:
    def __init__(self, path: str, on_change: Job) -> None:
        self.path, self.on_change = os.path.realpath(path), on_change
        self.folder, self.name = -1, b""
        self.seen: object = None

    def has_changed(self) -> bool:
        before = self.seen
        try:
            status = os.stat(self.path)  # noqa: PTH116
            self.seen = (status.st_ino, status.st_size, status.st_mtime_ns)
        except OSError:
            self.seen = None
        return self.seen != before


class FileWatcher:
    def __init__(self) -> None:
        self._inotify: tuple[ctypes.CDLL, int] | None = None
        self.reset_after_fork()
        renewed_in_child.add(self)

    def reset_after_fork(self) -> None:
        # A child that read its parent's descriptor would take the parent's events.
        if self._inotify is not None:
            os.close(self._inotify[1])
        self._inotify, self._lock, self._is_polling = None, threading.Lock(), False
        self._folders: dict[int, dict[bytes, set[_Watch]]] = {}
        self._polled: set[_Watch] = set()

    def watch(self, path: str, on_change: Job) -> Callable[[], None]:
        """Calls `on_change`, which must be quick, after each change until the function that this returns is called."""
        watch = _Watch(path, on_change)
        with self._lock:
            if self._inotify is None and (inotify := _inotify()):
                self._inotify = inotify
                threading.Thread(target=self._read, args=[inotify[1]], name="sidelog-files", daemon=True).start()
            self._add(watch)
        return partial(self._cancel, watch)

    def _cancel(self, watch: _Watch) -> None:
        with self._lock:
            self._remove(watch)

    def _add(self, watch: _Watch) -> None:
        entry = Path(watch.path)
        while not os.path.isdir(entry.parent):  # noqa: PTH112
            entry = entry.parent
            if entry == entry.parent:
                break
        watch.folder, watch.name = -1, os.fsencode(entry.name)
        if self._inotify is not None:
            libc, descriptor = self._inotify
            watch.folder = libc.inotify_add_watch(descriptor, os.fsencode(entry.parent), _MASK)
        if watch.folder < 0:
            self._polled.add(watch)
            if not self._is_polling:
                self._is_polling = True
                local.later(POLL_SECONDS, self._poll)
            return
        self._folders.setdefault(watch.folder, {}).setdefault(watch.name, set()).add(watch)
        # The missing folder was made before its parent was watched, so inotify will not report it.
        if entry != Path(watch.path) and os.path.isdir(entry):  # noqa: PTH112
            self._remove(watch)
            self._add(watch)

    def _remove(self, watch: _Watch) -> None:
        self._polled.discard(watch)
        names = self._folders.get(watch.folder, {})
        if self._inotify is None or watch not in names.get(watch.name, ()):
            return
        names[watch.name].remove(watch)
        if not names[watch.name]:
            del names[watch.name]
        if not names:
            del self._folders[watch.folder]
            self._inotify[0].inotify_rm_watch(self._inotify[1], watch.folder)

    def _read(self, descriptor: int) -> None:
        while data := os.read(descriptor, 65536):
            with self._lock:
                changed = {watch for event in _events(data) for watch in self._affected(*event)}
            for watch in changed:
                watch.on_change()

    def _affected(self, folder: int, mask: int, name: bytes) -> list[_Watch]:
        folders = list(self._folders.values()) if mask & _OVERFLOW else [self._folders.get(folder, {})]
        # An event without a name is about the folder itself.
        groups = [group for names in folders for group in ([names.get(name, set())] if name else names.values())]
        watches = [watch for group in groups for watch in group]
        if mask != _MODIFY:
            for watch in watches:
                self._remove(watch)
                self._add(watch)
        return watches

    def _poll(self) -> None:
        with self._lock:
            watches = list(self._polled)
            self._is_polling = bool(watches)
        if watches:
            local.later(POLL_SECONDS, self._poll)
        for watch in watches:
            if watch.has_changed():
                watch.on_change()


files = FileWatcher()
