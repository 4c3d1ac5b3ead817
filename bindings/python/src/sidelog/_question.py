"""The questions asked of one conversation: which requests go out, and in what order."""

from collections.abc import AsyncGenerator, Generator, Iterator
from contextlib import aclosing, suppress
from typing import Any

from ._answer import Answer
from ._errors import Error, ask_error
from ._recording import Recording


class Conversation:
    """All that a tap's `reset` replaces. A question in flight keeps to the one that it began in."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.last_answer: Answer | None = None

    def close(self) -> None:
        self.recording.close()
        self.last_answer = None


class Question:
    """Its requests are built at once, so that they are of the moment at which the user asked."""

    def __init__(self, conversation: Conversation, text: str, follow_up: bool, options: dict[str, Any]) -> None:
        self._conversation, self._text = conversation, text
        self._earlier = conversation.last_answer if follow_up else None
        if follow_up:
            # Whatever bars a new question, such as a second conversation, bars a follow-up too.
            conversation.recording.question(text)
            if self._earlier is None:
                raise ask_error("no-request", "there is no answer to follow up")
        self._portable: Answer | None = None
        with conversation.recording.lock:
            self._first = self._prepare(options)
            if options.get("profile") is None and self._first.profile != "portable":
                # A fallback that cannot be built, as when it is over the budget, must not bar the question.
                with suppress(Error):
                    self._portable = self._prepare({**options, "profile": "portable"})
        conversation.last_answer = self._earlier

    def pieces(self) -> Generator[str, None, None]:
        for answer in self._attempts():
            with answer.endpoint.post(answer.body) as response:
                answer.status = response.status_code
                for data in response.iter_bytes():
                    yield from self._read(answer, data)
            yield from self._read(answer, b"", end=True)

    async def pieces_async(self) -> AsyncGenerator[str, None]:
        for answer in self._attempts():
            async with answer.endpoint.post_async(answer.body) as response, aclosing(response.aiter_bytes()) as chunks:
                answer.status = response.status_code
                async for data in chunks:
                    for piece in self._read(answer, data):
                        yield piece
            for piece in self._read(answer, b"", end=True):
                yield piece

    def _prepare(self, options: dict[str, Any]) -> Answer:
        if earlier := self._earlier:
            options = {**options, "profile": options.get("profile") or earlier.profile}
            side = earlier.log.side_request(None, self._text, follow_up=True, env={}, **options)
            return Answer(side, earlier.endpoint)
        side, endpoint = self._conversation.recording.question(self._text, **options)
        if endpoint is None:
            raise ask_error("no-request", "a file holds no URL or key, so the parent must send a request first")
        return Answer(side, endpoint)

    def _attempts(self) -> Iterator[Answer]:
        """Each is to be sent and read before the next is taken."""
        answer = self._first
        yield answer
        if answer.shape_was_refused and self._portable:
            answer = self._portable
            yield answer
        answer.check()

    def _read(self, answer: Answer, data: bytes, *, end: bool = False) -> list[str]:
        pieces = answer.read(data, end=end)
        if answer.has_text:
            self._conversation.last_answer = answer
        return pieces
