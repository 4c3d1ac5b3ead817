"""A side thread: questions and answers that go on from one moment of a parent's log."""

import inspect
from collections.abc import AsyncGenerator, Generator, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from ._context import Resource
from ._errors import InvalidArgumentError, ask_error
from ._question import Question
from .types import AskOptions, Post, ThreadInfo

if TYPE_CHECKING:
    from ._endpoint import Endpoint
    from ._log import Log


class Thread(Resource):
    """Comes from `Tap.thread`, `Log.thread` or `open_thread`, or wraps a `Log` of the format "thread".

    `log` has the thread's own events, for views and forks, and the calls for a host that has its own HTTP.
    """

    def __init__(self, log: "Log", *, env: Mapping[str, str] | None = None) -> None:
        self.log, self._env = log, env
        self.id = self._info()["id"]
        self._has_answered = False

    @property
    def title(self) -> str:
        """The `side_label` of its first question."""
        return self._info()["title"]

    def ask(self, question: str, **options: Unpack[AskOptions]) -> Generator[str, None, None]:
        """Asks the first question or a follow-up, and yields the answer in pieces.

        Closing the generator cancels the question, and keeps the words so far. What is no whole answer is yielded as
        far as it came, and then raises an `AskError`.

        `tools` maps names of the parent's tools to functions, which get a call's arguments by name. What one returns
        is the result, as JSON unless it is a string; what it raises is a failed result. After `max_steps` replies
        with calls, the model has to answer in words. `catch_up` moves the thread to where its parent is now. `url` is
        the whole URL to post to, and `headers` has its key; none of the parent's headers are sent there. The rest are
        as for `Log.side_request`.
        """
        for name, function in (options.get("tools") or {}).items():
            if inspect.iscoroutinefunction(function):
                raise InvalidArgumentError(f"the tool `{name}` is a coroutine function, which needs `ask_async`")
        return self._question(question, **options).pieces()

    def ask_async(self, question: str, **options: Unpack[AskOptions]) -> AsyncGenerator[str, None]:
        """As `ask`, for `async for`. Cancelling the task cancels the question.

        A tool's function is called on the event loop, and what it returns is awaited if it can be.
        """
        return self._question(question, **options).pieces_async()

    def close(self) -> None:
        """Closes `log`. A thread that has a file can be opened again."""
        self.log.close()

    def _info(self) -> ThreadInfo:
        if (info := self.log.info().get("thread")) is None:
            raise InvalidArgumentError("this log is no side thread; `Log.thread` starts one on it")
        return info

    def _question(self, question: str, **options: Any) -> Question:
        """The request is built at once, so that it is of the moment at which the user asked."""
        url, headers, tools = options.pop("url", None), options.pop("headers", None), options.pop("tools", None) or {}
        endpoint = None
        if url is not None:
            from ._endpoint import Endpoint

            endpoint = Endpoint.at(url, headers or {})
        elif headers is not None:
            raise InvalidArgumentError("`headers` needs the `url` that they are for")
        post, endpoint = self._begin(question, endpoint, {**options, "tools": list(tools), "env": self._env})
        return Question(self.log, post, endpoint, dict(tools), self._note_text)

    def _begin(self, question: str, endpoint: "Endpoint | None", options: dict[str, Any]) -> "tuple[Post, Endpoint]":
        if endpoint is None:
            raise ask_error("no-request", "a log holds no URL or key; give `url` and `headers`")
        return self.log.thread_ask(question, **options), endpoint

    def _note_text(self, text: str) -> None:
        self._has_answered = self._has_answered or bool(text.strip())
