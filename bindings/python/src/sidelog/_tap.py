"""`Tap`: side questions for any agent whose SDK takes an HTTP client.

It records the agent's requests and replies in a `wire` log, and posts a question to the same URL with the same key.
"""

import os
from collections.abc import AsyncGenerator, Generator
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ._context import Resource
from ._conversation import Conversation
from ._errors import InvalidArgumentError
from ._json import FilePath
from ._log import Log
from ._recording import Recording
from ._scope import Aside, Router, Turn
from ._thread import Thread
from .types import AskOptions, LogSideRequest, QuestionOptions

if TYPE_CHECKING:
    import httpx2


def _conversation_at(path: FilePath | None) -> Conversation:
    return Conversation(Recording(path, None if path is None else f"{Path(os.fsdecode(path)).absolute()}.threads"))


class Tap(Resource):
    """Follows one conversation through an SDK's HTTP client, and asks side questions about it.

    With `path`, the conversation is saved there as it grows, after what the file already holds, and its side
    threads in the folder `<path>.threads`. The URL and the headers of a request are never saved, nor are the
    credentials in its body. Any thread may call any method.
    """

    def __init__(self, path: FilePath | None = None) -> None:
        self._conversation = _conversation_at(path)
        self._router = Router(self._conversation.recording)

    @property
    def log(self) -> Log:
        """The conversation. Each call on it sees all that the parent has read by then."""
        return self._conversation.recording

    def http_client(self, inner: "httpx2.Client | None" = None) -> "httpx2.Client":
        """A client for the SDK. With `inner`, it sends through that client, and closing it leaves `inner` open."""
        from ._clients import Client

        return Client(inner, self._router)

    def async_http_client(self, inner: "httpx2.AsyncClient | None" = None) -> "httpx2.AsyncClient":
        """As `http_client`, for an async SDK."""
        from ._clients import AsyncClient

        return AsyncClient(inner, self._router)

    def turn(self) -> "Turn[Tap]":
        """A `with` or an `async with` whose traffic is one turn. Leaving it ends the turn, as failed if it raised.

        While another turn is open, in any process, entering it raises an error with the reason `conversation-busy`.
        It reaches the tasks that are started in it and `asyncio.to_thread`, but a plain thread or an executor only
        through `contextvars.copy_context().run`.
        """
        return Turn(self._router, self._conversation.recording, self)

    def aside(self) -> Aside:
        """A `with` or an `async with` whose traffic is not recorded, even inside a turn."""
        return Aside(self._router)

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
        """Records a finished call, which the tap would otherwise take to be running until the next request."""
        self.log.wire_result(call_id, content, is_error=is_error)

    def reset(self, path: FilePath | None = None) -> None:
        """Closes `log` and follows a new conversation, through the same clients. A tap with a file needs a new one."""
        old = self._conversation
        if path is None and old.recording.is_stored:
            raise InvalidArgumentError("this tap saves its conversation, so `reset` needs a `path` for the next one")
        self._conversation = _conversation_at(path)
        self._router.default = self._conversation.recording
        old.close()

    def close(self) -> None:
        """Ends the open turn, closes `log` and forgets the keys. The SDK's clients go on passing its traffic."""
        self._conversation.close()
