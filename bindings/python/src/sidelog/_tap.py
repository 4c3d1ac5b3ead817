"""Side questions for any agent whose SDK takes an HTTP client."""

import os
from collections.abc import AsyncGenerator, Generator
from typing import TYPE_CHECKING, Unpack

from ._context import Resource
from ._conversation import Conversation
from ._errors import InvalidArgumentError
from ._log import Log
from ._thread import Thread
from .types import AskOptions, LogSideRequest, QuestionOptions

if TYPE_CHECKING:
    import httpx2


class Tap(Resource):
    """Follows one conversation through an SDK's HTTP client, and asks side questions about it.

    With `path`, the conversation is saved there as it grows, after what the file already holds, and its side
    threads in the folder `<path>.threads`. The URL and the headers of a request are never saved, nor are the
    credentials in its body. Any thread may call any method.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self._conversation = Conversation(path)

    @property
    def log(self) -> Log:
        """The conversation. Each call on it sees all that the parent has read by then."""
        return self._conversation.recording

    def http_client(self, inner: "httpx2.Client | None" = None) -> "httpx2.Client":
        """A client for the SDK. With `inner`, it sends through that client, and closing it leaves `inner` open."""
        from ._clients import Client

        return Client(inner, lambda: self._conversation.recording)

    def async_http_client(self, inner: "httpx2.AsyncClient | None" = None) -> "httpx2.AsyncClient":
        """As `http_client`, for an async SDK."""
        from ._clients import AsyncClient

        return AsyncClient(inner, lambda: self._conversation.recording)

    def ask(
        self, question: str, *, follow_up: bool = False, **options: Unpack[AskOptions]
    ) -> Generator[str, None, None]:
        """`Thread.ask` on a new side thread, or with `follow_up` on that of the last `ask`."""
        conversation = self._conversation
        thread = conversation.thread_to_ask(question, follow_up)
        answer = thread.ask(question, **options)
        conversation.asked(thread)
        return answer

    def ask_async(
        self, question: str, *, follow_up: bool = False, **options: Unpack[AskOptions]
    ) -> AsyncGenerator[str, None]:
        """As `ask`, for `async for`. Cancelling the task cancels the question."""
        conversation = self._conversation
        thread = conversation.thread_to_ask(question, follow_up)
        answer = thread.ask_async(question, **options)
        conversation.asked(thread)
        return answer

    def thread(self, id: str | None = None) -> Thread:
        """A new side thread from this moment, or the kept one with that `id`."""
        return self._conversation.start() if id is None else self._conversation.find(id)

    def threads(self) -> list[Thread]:
        """The threads that are kept, the latest first.

        With a file, those are all that have a question. Without, they are those of `thread` until they are closed,
        and that of the last `ask`.
        """
        return self._conversation.threads()

    def side_request(self, question: str, **options: Unpack[QuestionOptions]) -> LogSideRequest:
        """The request that `ask` would send, for a host that sends it itself."""
        return self._conversation.recording.question(question, **options)

    def tool_result(self, call_id: str, content: str, *, is_error: bool = False) -> None:
        """Tells of a finished call, which the tap would otherwise take to be running until the next request."""
        self.log.wire_result(call_id, content, is_error=is_error)

    def reset(self, path: str | os.PathLike[str] | None = None) -> None:
        """Closes `log` and follows a new conversation, through the same clients. A tap with a file needs a new one."""
        old = self._conversation
        if path is None and old.recording.has_file:
            raise InvalidArgumentError("this tap saves its conversation, so `reset` needs a `path` for the next one")
        self._conversation = Conversation(path)
        old.close()

    def close(self) -> None:
        """Closes `log` and forgets the keys. The clients are the SDK's to close, and go on passing its traffic."""
        self._conversation.close()
