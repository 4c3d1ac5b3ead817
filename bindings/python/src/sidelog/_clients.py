"""The HTTP clients that a tap gives to an SDK. Importing this needs `httpx2`.

They override `send`. A transport would see compressed bytes, and would turn off the environment's proxies.
"""

from collections.abc import Callable
from typing import Any, Self

import httpx2

from ._endpoint import CLIENT_DEFAULTS, Endpoint
from ._recording import Recording, Reply
from ._responses import copy_as_read


class _View:
    """Has no settings or connections of its own: all are those of the client within."""

    _inner: Any
    _owns_inner: bool
    _recording: Callable[[], Recording]

    def __init__(self, kind: type, inner: object, recording: Callable[[], Recording]) -> None:
        if inner is not None and not isinstance(inner, kind):
            raise TypeError(f"`inner` must be an httpx2.{kind.__name__}, not {type(inner)}")
        vars(self).update(_inner=inner or kind(**CLIENT_DEFAULTS), _owns_inner=inner is None, _recording=recording)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_inner"), name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._inner, name, value)

    def build_request(self, *arguments: Any, **options: Any) -> Any:
        return self._inner.build_request(*arguments, **options)

    def _begin(self, request: httpx2.Request, options: dict[str, Any]) -> Reply | None:
        recording = self._recording()
        with recording.guard():
            is_json = request.headers.get("content-type", "").partition(";")[0].lower() == "application/json"
            if request.method == "POST" and is_json and request.content:
                options = {"auth": self._inner.auth, **options}
                endpoint = Endpoint(request, options, None if self._owns_inner else self._inner)
                return recording.begin(request.content, endpoint)
        return None


class Client(_View, httpx2.Client):
    def __init__(self, inner: httpx2.Client | None, recording: Callable[[], Recording]) -> None:
        super().__init__(httpx2.Client, inner, recording)

    def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> httpx2.Response:
        reply = self._begin(request, options)
        try:
            response: httpx2.Response = self._inner.send(request, stream=stream, **options)
        except BaseException:
            if reply is not None:
                reply.end()
            raise
        if reply is not None:
            copy_as_read(response, reply)
        return response

    def close(self) -> None:
        if self._owns_inner:
            self._inner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncClient(_View, httpx2.AsyncClient):
    def __init__(self, inner: httpx2.AsyncClient | None, recording: Callable[[], Recording]) -> None:
        super().__init__(httpx2.AsyncClient, inner, recording)

    async def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> httpx2.Response:
        reply = self._begin(request, options)
        try:
            response: httpx2.Response = await self._inner.send(request, stream=stream, **options)
        except BaseException:
            if reply is not None:
                reply.end()
            raise
        if reply is not None:
            copy_as_read(response, reply)
        return response

    async def aclose(self) -> None:
        if self._owns_inner:
            await self._inner.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
