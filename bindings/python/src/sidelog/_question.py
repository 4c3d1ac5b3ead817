"""One question on its way. The library says what to post and what the replies mean; this posts, and runs functions."""

import inspect
import weakref
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import TYPE_CHECKING

from ._errors import AskError, Error, ask_error
from ._json import encode
from .types import CallResult, Post, ThreadCall, ThreadDone, Tools

if TYPE_CHECKING:
    import httpx2

    from ._endpoint import Endpoint
    from ._log import Log


class Question:
    """A turn that `thread_ask` has begun with `post`. `on_text` is called with each piece of its answer."""

    def __init__(
        self, log: "Log", post: Post, endpoint: "Endpoint", tools: Tools, on_text: Callable[[str], None]
    ) -> None:
        self._log, self._post, self._endpoint, self._tools, self._on_text = log, post, endpoint, tools, on_text
        self._done: ThreadDone | None = None
        self._status: int | None = None
        self._headers: dict[str, str] | None = None
        self._disconnection: AskError | None = None
        # A generator that is closed before its first `next` runs no `finally`, and only lets go of this object.
        self._cancel_unstarted = weakref.finalize(self, cancel, log, post["exchange"])
        self._cancel_unstarted.atexit = False

    def pieces(self) -> Generator[str, None, None]:
        with self._turn():
            while self._done is None:
                with self._exchange(), self._endpoint.post(self._post) as response:
                    self._note(response)
                    for data in response.iter_bytes():
                        if text := self._read(data)[0]:
                            yield text
                text, calls = self._read(b"", end=True)
                if text:
                    yield text
                self._advance([self._run(call) for call in calls])

    async def pieces_async(self) -> AsyncGenerator[str, None]:
        with self._turn():
            while self._done is None:
                with self._exchange():
                    async with (
                        self._endpoint.post_async(self._post) as response,
                        aclosing(response.aiter_bytes()) as chunks,
                    ):
                        self._note(response)
                        async for data in chunks:
                            if text := self._read(data)[0]:
                                yield text
                text, calls = self._read(b"", end=True)
                if text:
                    yield text
                self._advance([await self._run_async(call) for call in calls])

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Ends the turn however the block is left, and raises unless it ended with an answer."""
        self._cancel_unstarted.detach()
        try:
            yield
        except Error as error:
            if error.reason == "superseded":
                raise ask_error("superseded", str(error)) from None
            raise
        finally:
            if self._done is None:
                cancel(self._log, self._post["exchange"])
        if self._done is None or (reason := self._done["reason"]) is None:
            return
        if reason == "interrupted" and self._disconnection:
            raise self._disconnection
        words = self._done["message"] or "no message"
        if reason == "server-error":
            raise ask_error(reason, f"the server answered with an error (status {self._status}): {words}", self._status)
        raise ask_error(reason, words)

    @contextmanager
    def _exchange(self) -> Iterator[None]:
        """A connection that fails only ends the reply, which may have been whole by then."""
        self._status = self._headers = self._disconnection = None
        try:
            yield
        except AskError as error:
            if error.reason != "interrupted":
                raise
            self._disconnection = error

    def _note(self, response: "httpx2.Response") -> None:
        self._status = response.status_code
        # For an error, the library gets the request's headers, so that it can mask a key that the error quotes.
        self._headers = dict(response.request.headers) if response.is_error else None

    def _read(self, data: bytes, *, end: bool = False) -> tuple[str, list[ThreadCall]]:
        read = self._log.thread_read(self._post["exchange"], data, status=self._status, end=end, headers=self._headers)
        self._on_text(read["text"])
        return read["text"], read.get("calls", [])

    def _advance(self, results: list[CallResult]) -> None:
        step = self._log.thread_next(self._post["exchange"], results)
        if step["done"] is True:
            self._done = step
        else:
            self._post = step

    def _run(self, call: ThreadCall) -> CallResult:
        try:
            return _succeeded(self._tools[call["name"]](**call["arguments"]))
        except Exception as error:
            return _failed(error)

    async def _run_async(self, call: ThreadCall) -> CallResult:
        try:
            value = self._tools[call["name"]](**call["arguments"])
            return _succeeded(await value if inspect.isawaitable(value) else value)
        except Exception as error:
            return _failed(error)


def cancel(log: "Log", exchange: int) -> None:
    # A thread that is closed, or has gone on to a later question, has no turn of ours left to end.
    with suppress(Error):
        log.thread_next(exchange, cancel=True)


def _succeeded(value: object) -> CallResult:
    return {"content": value if isinstance(value, str) else encode(value).decode()}


def _failed(error: Exception) -> CallResult:
    return {"content": f"{type(error).__name__}: {error}", "isError": True}
