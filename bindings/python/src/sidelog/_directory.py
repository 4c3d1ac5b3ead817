"""Conversations in a directory, a file for each. The library names the files and locks them."""

import os
from contextlib import suppress
from pathlib import Path

from ._errors import Error
from ._json import FilePath
from ._place import conversation_place
from ._recording import Recording, Scope


class FileRecording(Recording):
    """If its file cannot be opened, each call tries again, so that a turn fails like any other recording."""

    _path: str

    def __init__(self, path: str, threads: str) -> None:
        super().__init__(None, threads)
        self._path = path
        self._is_open = self._had_file = False
        with suppress(Error):
            self._open_file()

    def _open_file(self) -> None:
        """A conversation whose file the host has deleted starts afresh."""
        with self.lock:
            exists = os.path.exists(self._path)  # noqa: PTH110
            if not self._is_open or (self._had_file and not exists and self.scope is None):
                self._reopen("log_open", path=self._path, format="wire", create="on-write")
                if self._had_file:
                    self._kept, self._had_file, self.origin = 0, False, None
                self._is_open = True
            self._had_file = self._had_file or exists

    def _read_up(self) -> None:
        self._open_file()
        super()._read_up()

    def _claim(self, scope: Scope) -> None:
        self._open_file()
        super()._claim(scope)
        self._had_file = True


class Directory:
    """The store of a `Taps` that was given a path."""

    def __init__(self, path: FilePath) -> None:
        self._path = str(Path(os.fsdecode(path)).absolute())

    def open(self, id: str) -> Recording:
        place = conversation_place(id, dir=self._path)
        return FileRecording(place["path"], place["threads"])
