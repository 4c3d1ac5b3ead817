"""The sessions that coding agents keep on this machine."""

import os
from collections.abc import Mapping

from ._abi import pure
from ._json import environment
from .types import LogFormat, SessionList


def list_sessions(
    cwd: str | os.PathLike[str] | None = None,
    *,
    id: str | None = None,
    env: Mapping[str, str] | None = None,
    format: LogFormat | None = None,
    rows: str | None = None,
) -> SessionList:
    """The sessions of the project of `cwd`, or of every directory, whose id starts with `id`; the latest first.

    `env` stands in for this process's environment, which says where the agents' folders are. `format` keeps one
    agent's. OpenCode's are found only in `rows`, the lines that you have queried from its database.
    """
    directory = None if cwd is None else os.fspath(cwd)
    found: SessionList = pure("list_sessions", env=environment(env), cwd=directory, id=id, format=format, rows=rows)
    return found
