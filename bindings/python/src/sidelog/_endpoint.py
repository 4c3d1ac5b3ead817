"""Where a question goes: where the parent's request went, or to the host's `url`. Importing this needs `httpx2`."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from typing import Any, Self

import httpx2

from ._errors import AskError, InvalidArgumentError, ask_error
from .types import Post

# What the SDKs give the clients that they make themselves.
CLIENT_DEFAULTS: dict[str, Any] = {
    "follow_redirects": True,
    "timeout": httpx2.Timeout(600, connect=5),
    "limits": httpx2.Limits(max_connections=1000, max_keepalive_connections=100),
}

# Headers that belong to the parent's one request. A question has another body, which is never compressed.
_OF_ONE_REQUEST = re.compile(
    r"^(content-(length|encoding|md5|digest)|host|x-stainless-retry-count)$|idempotency|request-?id"
)


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


async def _new_async_client() -> httpx2.AsyncClient:
    """Loading the certificates takes longer than building a request of 5 MB, so asyncio's loop does not wait for it."""
    if _running_loop() is None:
        return httpx2.AsyncClient(**CLIENT_DEFAULTS)
    return await asyncio.to_thread(httpx2.AsyncClient, **CLIENT_DEFAULTS)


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

    @classmethod
    def at(cls, url: str, headers: Mapping[str, str]) -> Self:
        """Follows no redirect, which would carry a header such as `x-api-key` to another server."""
        try:
            request = httpx2.Request("POST", url)
        except httpx2.InvalidURL as error:
            raise InvalidArgumentError(f"`url` is no URL: {error}") from None
        if request.url.scheme not in ("http", "https") or not request.url.host:
            raise InvalidArgumentError("`url` must be a whole URL that starts with http:// or https://")
        endpoint = cls(request, {"follow_redirects": False}, None)
        endpoint._headers = httpx2.Headers(headers)
        # The HTTP library's own error for a key that ends in a line feed would quote the key.
        if any(re.search(rb"[\0\r\n]|^\s|\s$", value) for _, value in endpoint._headers.raw):
            raise InvalidArgumentError("a value in `headers` has a line break, or white space at an end")
        return endpoint

    def _request(self, post: Post) -> httpx2.Request:
        if self._headers.get("authorization", "").startswith("AWS4-"):
            message = "the parent's signature covers its body; send `side_request` through the SDK instead"
            raise ask_error("signed-request", message)
        headers = httpx2.Headers(post["headers"])
        headers.update(self._headers)
        return httpx2.Request("POST", self.url, headers=headers, content=post["body"], extensions=self._extensions)

    @contextmanager
    def post(self, post: Post) -> Iterator[httpx2.Response]:
        if isinstance(self._client, httpx2.AsyncClient):
            raise ask_error("wrong-client", "the parent uses an async client of the host's; call `ask_async`")
        request = self._request(post)
        try:
            with ExitStack() as stack:
                client = self._client or stack.enter_context(httpx2.Client(**CLIENT_DEFAULTS))
                response = client.send(request, stream=True, **self._options)
                stack.callback(response.close)
                yield response
        except httpx2.RequestError as cause:
            raise _interrupted(cause) from cause

    @asynccontextmanager
    async def post_async(self, post: Post) -> AsyncIterator[httpx2.Response]:
        if isinstance(self._client, httpx2.Client):
            raise ask_error("wrong-client", "the parent uses a sync client of the host's; call `ask`, in a thread")
        if self._client is not None and self._loop is not _running_loop():
            raise ask_error("wrong-client", "the parent's client belongs to another event loop; ask on that one")
        request = self._request(post)
        try:
            async with AsyncExitStack() as stack:
                client = self._client or await stack.enter_async_context(await _new_async_client())
                response = await client.send(request, stream=True, **self._options)
                stack.push_async_callback(response.aclose)
                yield response
        except httpx2.RequestError as cause:
            raise _interrupted(cause) from cause
