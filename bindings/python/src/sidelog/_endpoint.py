"""Where the parent's request went, so that a side request can go there too. Importing this needs `httpx2`."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from typing import Any

import httpx2

from ._errors import AskError, ask_error

# What the SDKs give the clients that they make themselves.
CLIENT_DEFAULTS: dict[str, Any] = {
    "follow_redirects": True,
    "timeout": httpx2.Timeout(600, connect=5),
    "limits": httpx2.Limits(max_connections=1000, max_keepalive_connections=100),
}

_OF_ONE_REQUEST = re.compile(r"^(content-length|host|x-stainless-retry-count)$|idempotency|request-?id")


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _interrupted(cause: httpx2.RequestError) -> AskError:
    return ask_error("interrupted", f"the connection failed before the answer was whole: {cause!r}")


class Endpoint:
    """`client` is the host's own, whose proxy and certificates a question needs too.

    Without one, each question makes a client, and so may come from any thread or event loop.
    """

    def __init__(
        self, request: httpx2.Request, options: dict[str, Any], client: httpx2.Client | httpx2.AsyncClient | None
    ) -> None:
        self.url = request.url
        self._headers = httpx2.Headers(
            [(name, value) for name, value in request.headers.raw if not _OF_ONE_REQUEST.search(name.decode().lower())]
        )
        self._extensions = {key: value for key, value in request.extensions.items() if key != "trace"}
        self._options = options
        self._client = client
        self._loop = _running_loop()

    def _request(self, body: bytes) -> httpx2.Request:
        if self._headers.get("authorization", "").startswith("AWS4-"):
            message = "the parent's signature covers its body; send `side_request` through the SDK instead"
            raise ask_error("signed-request", message)
        return httpx2.Request("POST", self.url, headers=self._headers, content=body, extensions=self._extensions)

    @contextmanager
    def post(self, body: bytes) -> Iterator[httpx2.Response]:
        if isinstance(self._client, httpx2.AsyncClient):
            raise ask_error("wrong-client", "the parent uses an async client of the host's; call `ask_async`")
        request = self._request(body)
        try:
            with ExitStack() as stack:
                client = self._client or stack.enter_context(httpx2.Client(**CLIENT_DEFAULTS))
                response = client.send(request, stream=True, **self._options)
                stack.callback(response.close)
                yield response
        except httpx2.RequestError as cause:
            raise _interrupted(cause) from cause

    @asynccontextmanager
    async def post_async(self, body: bytes) -> AsyncIterator[httpx2.Response]:
        if isinstance(self._client, httpx2.Client):
            raise ask_error("wrong-client", "the parent uses a sync client of the host's; call `ask`, in a thread")
        if self._client is not None and self._loop is not _running_loop():
            raise ask_error("wrong-client", "the parent's client belongs to another event loop; ask on that one")
        request = self._request(body)
        try:
            async with AsyncExitStack() as stack:
                client = self._client or await stack.enter_async_context(httpx2.AsyncClient(**CLIENT_DEFAULTS))
                response = await client.send(request, stream=True, **self._options)
                stack.push_async_callback(response.aclose)
                yield response
        except httpx2.RequestError as cause:
            raise _interrupted(cause) from cause
