"""Conversations in a directory, a file for each. The library names the files and locks them."""

import os
from contextlib import suppress
from pathlib import Path

from ._errors import Error
from ._json import FilePath
from ._place import conversation_place
from ._recording import Recording, Scope


class FileRecording(Recording):
    """Its file is opened when it is first needed, so that one which is damaged fails like any other recording."""

    def __init__(self, path: str, threads: str) -> None:
        super().__init__(None, threads)
        self._path, self._is_open = path, False

    def _open_file(self) -> None:
        with self.lock:
            if not self._is_open:
                self._reopen("log_open", path=self._path, format="wire", create="on-write")
                self._is_open = True

    def _read_up(self) -> None:
        self._open_file()
        super()._read_up()

    def _claim(self, scope: Scope) -> None:
        self._open_file()
        super()._claim(scope)


class Directory:
    def __init__(self, path: FilePath) -> None:
        self._path = str(Path(os.fsdecode(path)).absolute())

    def open(self, id: str) -> Recording:
        place = conversation_place(id, dir=self._path)
        recording = FileRecording(place["path"], place["threads"])
        with suppress(Error):
            recording._open_file()
        return recording
