"""A side request's answer, read by a `wire` log of its own. That log is also what a follow-up builds on."""

from typing import TYPE_CHECKING

from ._errors import ask_error
from ._json import encode
from ._log import Log
from .types import LogSideRequest, WireReply

if TYPE_CHECKING:
    from ._endpoint import Endpoint

# How servers refuse a request's shape. llama.cpp answers 500 when a chat template does.
_SHAPE_REFUSED = (400, 422, 500)


class Answer:
    def __init__(self, side: LogSideRequest, endpoint: "Endpoint") -> None:
        self.body = encode(side["request"])
        self.endpoint = endpoint
        self.profile = side["profile"]
        self.status: int | None = None
        self.has_text = False
        self.log = Log(format="wire")
        exchange = self.log.wire_request(self.body, provider=side["provider"])["exchange"]
        assert exchange is not None, "a side request is a model call"
        self._exchange = exchange
        self._next = self.log.view("web")["next"]
        self._error: str | None = None
        self._ending: WireReply | None = None
        self._tools: list[str] = []

    @property
    def shape_was_refused(self) -> bool:
        return self.status in _SHAPE_REFUSED

    def read(self, data: bytes, *, end: bool = False) -> list[str]:
        """The pieces of text that `data` completes."""
        self._ending = self.log.wire_reply(self._exchange, data, status=self.status, end=end)
        view = self.log.view("web", self._next)
        self._next = view["next"]
        pieces = []
        for item in view["items"]:
            match item["t"]:
                case "chunk":
                    pieces.append(item["text"])
                case "tool":
                    self._tools.append(item["name"])
                case "error":
                    self._error = item["text"]
        self.has_text = self.has_text or any(piece.strip() for piece in pieces)
        return pieces

    def check(self) -> None:
        """Raises unless the reply, which has ended, was an answer in words."""
        if self._error is not None or (self.status or 0) >= 300:
            message = f"the server answered with an error (status {self.status}): {self._error or 'no message'}"
            raise ask_error("server-error", message, self.status)
        match self._ending:
            case {"outcome": "completed"}:
                pass
            case {"outcome": "blocked"}:
                raise ask_error("blocked", "the model or its provider declined to answer")
            case {"outcome": "max-tokens"}:
                raise ask_error("cut-off", "the answer stopped at its limit of tokens; raise that with `max_tokens`")
            case {"stopReason": reason}:
                raise ask_error("cut-off", f"the server ended the answer early, for the reason {reason!r}")
            case _:
                raise ask_error("interrupted", "the stream ended before the answer was whole")
        if self.has_text:
            return
        if self._tools:
            raise ask_error("no-text", f"the model only called `{self._tools[0]}`; ask with `use_tools=False`")
        raise ask_error("no-text", "the model's answer has no text")
