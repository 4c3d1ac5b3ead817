"""The sessions that coding agents keep on this machine."""

import os
from collections.abc import Mapping

from ._abi import pure
from ._json import environment
from .types import SessionList


def list_sessions(
    cwd: str | os.PathLike[str] | None = None, *, id: str | None = None, env: Mapping[str, str] | None = None
) -> SessionList:
    """The sessions of the project of `cwd`, or of every directory, whose id starts with `id`; the latest first.

    `env` stands in for this process's environment, which says where the agents' folders are.
    """
    directory = None if cwd is None else os.fspath(cwd)
    found: SessionList = pure("list_sessions", env=environment(env), cwd=directory, id=id)
    return found
