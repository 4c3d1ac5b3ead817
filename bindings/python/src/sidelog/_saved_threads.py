"""Side threads that are saved: in the folder `dir`, or else in the user's state folder, as `btw` saves them.

`env` stands in for this process's environment, which says where that is. An `id` may be a unique start of one.
"""

from collections.abc import Mapping

from ._abi import pure
from ._context import Context
from ._json import FilePath, environment, path_text
from ._log import Log
from ._thread import Thread
from .types import DeletedThread, ThreadList


def open_thread(
    id: str, *, dir: FilePath | None = None, env: Mapping[str, str] | None = None, context: Context | None = None
) -> Thread:
    """A saved thread. Its parent's file is read when a question needs it; without that file it can only be read."""
    log = Log.__new__(Log)
    log._open("thread_open", context, id=id, dir=path_text(dir), env=environment(env))
    return Thread(log, env=env)


def thread_from_lines(parent: Log, lines: bytes | str) -> Thread:
    """A thread without a file, from `Log.lines` of one that was forked from `parent`. `Log.append` gives it more."""
    return Thread(parent._open_thread(lines=lines if isinstance(lines, str) else lines.decode()))


def list_threads(
    *,
    dir: FilePath | None = None,
    parent: FilePath | None = None,
    parent_id: str | None = None,
    cwd: FilePath | None = None,
    id: str | None = None,
    env: Mapping[str, str] | None = None,
) -> ThreadList:
    """The saved threads, the latest first: all, or those of a parent, of the project of `cwd`, or with that `id`."""
    found: ThreadList = pure(
        "thread_list",
        dir=path_text(dir),
        parent=path_text(parent),
        parentId=parent_id,
        cwd=path_text(cwd),
        id=id,
        env=environment(env),
    )
    return found


def delete_thread(id: str, *, dir: FilePath | None = None, env: Mapping[str, str] | None = None) -> DeletedThread:
    """Removes a saved thread's file."""
    deleted: DeletedThread = pure("thread_delete", id=id, dir=path_text(dir), env=environment(env))
    return deleted
