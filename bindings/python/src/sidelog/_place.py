# mypy: no-warn-return-any
"""Where a named conversation is stored."""

from typing import overload

from ._abi import pure
from ._json import FilePath, path_text
from .types import FilePlace, RedisPlace


@overload
def conversation_place(id: str, *, dir: FilePath) -> FilePlace: ...
@overload
def conversation_place(id: str) -> RedisPlace: ...
def conversation_place(id: str, *, dir: FilePath | None = None) -> FilePlace | RedisPlace:
    """Its file and the folder of its side threads in `dir`, or else its keys in Redis. Any string is an `id`."""
    return pure("conversation_place", id=id, dir=path_text(dir))
