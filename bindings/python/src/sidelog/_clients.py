"""The HTTP clients that a tap gives to an SDK. Importing this needs `httpx2`.

They override `send`. A transport would see compressed bytes, and would turn off the environment's proxies.
"""

from typing import Any, Self

import httpx2

from ._endpoint import CLIENT_DEFAULTS, Endpoint
from ._recording import Reply
from ._responses import copy_as_read
from ._scope import Router


def _decoded_body(request: httpx2.Request) -> bytes:
    if (encoding := request.headers.get("content-encoding")) is None:
        return request.content
    # A response has the decoders: gzip and deflate, and br and zstd where their packages are installed.
    return httpx2.Response(200, headers={"content-encoding": encoding}, content=request.content).content


class _View:
    """The base of both clients. It forwards every attribute to `_inner`, which has the settings and connections."""

    _inner: Any
    _owns_inner: bool
    _router: Router

    def __init__(self, kind: type, inner: object, router: Router) -> None:
        if inner is not None and not isinstance(inner, kind):
            raise TypeError(f"`inner` must be an httpx2.{kind.__name__}, not {type(inner)}")
        vars(self).update(_inner=inner or kind(**CLIENT_DEFAULTS), _owns_inner=inner is None, _router=router)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_inner"), name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._inner, name, value)

    def build_request(self, *arguments: Any, **options: Any) -> Any:
        return self._inner.build_request(*arguments, **options)

    def _begin(self, request: httpx2.Request, options: dict[str, Any]) -> Reply | None:
        """Records `request` if it is a POST of JSON that the router has a log for. Returns where its reply goes."""
        is_json = request.headers.get("content-type", "").partition(";")[0].strip().lower() == "application/json"
        if request.method != "POST" or not is_json:
            return None
        recording, scope = self._router.route()
        if recording is not None:
            with recording.guard():
                if request.content:
                    options = {"auth": self._inner.auth, **options}
                    endpoint = Endpoint(request, options, None if self._owns_inner else self._inner)
                    return recording.begin(_decoded_body(request), endpoint, scope)
        return None


class Client(_View, httpx2.Client):
    def __init__(self, inner: httpx2.Client | None, router: Router) -> None:
        super().__init__(httpx2.Client, inner, router)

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
    def __init__(self, inner: httpx2.AsyncClient | None, router: Router) -> None:
        super().__init__(httpx2.AsyncClient, inner, router)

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
