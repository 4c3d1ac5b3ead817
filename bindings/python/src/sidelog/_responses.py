"""Copies a response's decoded bytes as the parent reads them, and never sooner. Importing this needs `httpx2`."""

from collections.abc import AsyncGenerator, Generator, Iterator
from functools import cache
from inspect import GEN_RUNNING, getgeneratorstate
from typing import Any, cast

import httpx2

from ._recording import Reply


class _CopiedChunks(AsyncGenerator[bytes, None]):
    """Not written as a generator: asyncio would finalise it and the one within at once, and report a clash."""

    def __init__(self, chunks: AsyncGenerator[bytes, None], reply: Reply) -> None:
        self._chunks, self._add = chunks, reply.add

    async def __anext__(self) -> bytes:
        chunk = await self._chunks.__anext__()
        self._add(chunk)
        return chunk

    async def asend(self, value: None) -> bytes:
        return await self.__anext__()

    async def athrow(self, *exception: Any) -> bytes:
        return await self._chunks.athrow(*exception)

    async def aclose(self) -> None:
        # The inherited one throws GeneratorExit, and raises if that returns, as it may for a generator that has ended.
        await self._chunks.aclose()


class _Copying(httpx2.Response):
    """A response's class until its reply ends.

    Methods set on the object would make a cycle, and a dropped response would keep its connection until a collection.
    """

    _reply: Reply
    _plain_class: type[httpx2.Response]
    _chunks: Generator[bytes, None, None] | None = None

    def iter_bytes(self, chunk_size: int | None = None) -> Iterator[bytes]:
        return _copied(self, cast("Generator[bytes, None, None]", super().iter_bytes(chunk_size)), self._reply)

    def aiter_bytes(self, chunk_size: int | None = None) -> AsyncGenerator[bytes, None]:
        return _CopiedChunks(super().aiter_bytes(chunk_size), self._reply)

    def close(self) -> None:
        close = super().close
        # `iter_bytes` closes the response before it yields the last of what it holds.
        if self._chunks is None or getgeneratorstate(self._chunks) != GEN_RUNNING:
            _end(self)
        close()

    async def aclose(self) -> None:
        close = super().aclose
        _end(self)
        await close()

    def __del__(self) -> None:
        _end(self)


def _copied(response: _Copying, chunks: Generator[bytes, None, None], reply: Reply) -> Iterator[bytes]:
    response._chunks, add = chunks, reply.add
    try:
        for chunk in chunks:
            add(chunk)
            yield chunk
    finally:
        vars(response).pop("_chunks", None)
        _end(response)


def _end(response: _Copying) -> None:
    """Ends the reply, once. The response is then as it would have been without a tap."""
    if reply := vars(response).pop("_reply", None):
        response.__class__ = response._plain_class  # type: ignore[assignment]
        reply.end()


@cache
def _copying(plain: type) -> type:
    return type(plain.__name__, (_Copying, plain), {"_plain_class": plain})


def copy_as_read(response: httpx2.Response, reply: Reply) -> None:
    with reply.recording.guard():
        reply.status = response.status_code
        reply.retry_after, reply.retry_after_ms = map(response.headers.get, ["retry-after", "retry-after-ms"])
        if response.is_closed:
            reply.chunks.append(response.content)
            reply.end()
        else:
            plain: type = type(response)
            response.__class__ = _copying(plain)
            vars(response)["_reply"] = reply
