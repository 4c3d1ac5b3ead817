"""A tap's conversation with its side threads: which are kept, and where their questions go."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from ._errors import ask_error
from ._json import FilePath
from ._question import cancel
from ._recording import Origin, Recording
from ._saved_threads import list_threads
from ._thread import Thread
from .types import Post

if TYPE_CHECKING:
    from ._endpoint import Endpoint

_NO_ENDPOINT = "this tap has not seen the request that the thread goes on from; give `url` and `headers`"


class TapThread(Thread):
    """Asks where the parent's request went. It is made under the recording's lock, so that both are of one moment."""

    def __init__(self, recording: Recording, folder: str | None, id: str | None) -> None:
        super().__init__(recording._open_thread(id=id, dir=folder, env={}), env={})
        self._recording, self._is_reopened = recording, id is not None
        self._has_answered = self._is_reopened
        self.origin = None if self._is_reopened else recording.origin
        self.is_closed = False

    def close(self) -> None:
        self.is_closed, self.origin = True, None
        super().close()

    def _begin(self, question: str, endpoint: "Endpoint | None", options: dict[str, Any]) -> "tuple[Post, Endpoint]":
        recording, catches_up = self._recording, options.get("catch_up")
        with recording.lock:
            if catches_up:
                recording.check()
            origin = recording.origin if catches_up or self._is_reopened else self.origin
            if endpoint is None and origin is None:
                # What the library holds against the question, such as a second conversation, says more.
                self.log.thread_ask(question, dry_run=True, **options)
                raise ask_error("no-request", _NO_ENDPOINT)
            post = self.log.thread_ask(question, **options)
            self.origin = origin
        if endpoint is not None:
            return post, endpoint
        if origin is not None and self._may_go_to(origin, post):
            return post, origin.endpoint
        cancel(self.log, post["exchange"])
        raise ask_error("no-request", _NO_ENDPOINT)

    def _may_go_to(self, origin: Origin, post: Post) -> bool:
        # If another process had recorded since `origin`, the conversation may be with another server than ours.
        is_of_fork = origin.exchange == post.get("parentExchange")
        return origin.provider == post["provider"] and (is_of_fork or self._is_reopened)


class Conversation:
    """All that a tap's `reset` replaces. A question in flight keeps to the one that it began in."""

    def __init__(self, path: FilePath | None) -> None:
        self.recording = Recording(path)
        self._folder = None if path is None else f"{Path(os.fsdecode(path)).absolute()}.threads"
        self._open: WeakValueDictionary[str, TapThread] = WeakValueDictionary()
        # Without a folder, the threads that `Tap.thread` made live here.
        self._held: list[TapThread] = []
        self._last: TapThread | None = None

    def start(self) -> Thread:
        with self.recording.lock:
            thread = self._fork()
            if self._folder is None:
                self._held = [*(held for held in self._held if not held.is_closed), thread]
            return thread

    def find(self, id: str) -> TapThread:
        with self.recording.lock:
            if thread := self._live(id):
                return thread
            if self._folder is None:
                raise ask_error("not-found", f"this tap keeps no thread with the id {id!r}")
            thread = TapThread(self.recording, self._folder, id)
            # `id` may be only the start of that of a thread which is open already.
            thread = self._open[thread.id] = self._live(thread.id) or thread
            return thread

    def threads(self) -> list[Thread]:
        if self._folder is not None:
            return [self.find(id) for id in self._saved()]
        with self.recording.lock:
            kept = [thread for thread in self._open.values() if thread is self._last or thread in self._held]
            return [thread for thread in reversed(kept) if not thread.is_closed]

    def thread_to_ask(self, question: str, follow_up: bool) -> TapThread:
        """The thread of a `Tap.ask`. Once its question has begun, it is to be given to `asked`."""
        with self.recording.lock:
            if not follow_up:
                return self._fork()
            self.recording.check()
            if self.recording.has_stopped:
                # This raises: a second conversation's follow-up must not see the first one's thread.
                self.recording.question(question)
            last = self._last or next(map(self.find, self._saved()), None)
            if last is None or not last._has_answered:
                raise ask_error("no-request", "there is no answer to follow up")
            return self.find(last.id)

    def asked(self, thread: TapThread) -> None:
        self._last = thread

    def close(self) -> None:
        """Threads that the host still holds stay readable, and lose the keys."""
        with self.recording.lock:
            self.recording.close()
            for thread in self._open.values():
                thread.origin = None
            self._held, self._last = [], None

    def _saved(self) -> list[str]:
        return [] if self._folder is None else [row["id"] for row in list_threads(dir=self._folder)["threads"]]

    def _live(self, id: str) -> TapThread | None:
        thread = self._open.get(id)
        return None if thread is None or thread.is_closed else thread

    def _fork(self) -> TapThread:
        self.recording.check()
        thread = TapThread(self.recording, self._folder, None)
        self._open[thread.id] = thread
        return thread
