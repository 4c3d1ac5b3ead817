"""A tap's conversation with its side threads: which are kept, and where their questions go."""

import threading
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from ._errors import Error, ask_error
from ._fork import renewed_in_child
from ._question import cancel
from ._recording import Origin, Recording
from ._thread import Thread
from .types import Post

if TYPE_CHECKING:
    from ._endpoint import Endpoint

_NO_ENDPOINT = "this tap has not seen the request that the thread goes on from; give `url` and `headers`"

# How often a question is made again because another worker's answer grew in the meantime.
_ATTEMPTS = 5


class TapThread(Thread):
    """Asks where the parent's request went."""

    def __init__(self, recording: Recording, id: str | None) -> None:
        self._recording, self._is_reopened = recording, id is not None
        self.is_closed = False
        self.origin: Origin | None = None
        if id is None:
            # Under one lock, so that `origin` is the request that the thread forks from.
            with recording.lock:
                log, self.origin = recording.thread_log(None), recording.origin
        else:
            log = recording.thread_log(id)
        super().__init__(log, env={})
        self._has_answered = self._is_reopened

    def close(self) -> None:
        """In a `Taps`, where other requests may be holding it, it goes on working until none is."""
        self.is_closed = True
        if not self._recording.is_shared:
            self.origin = None
            super().close()

    def _begin(self, question: str, endpoint: "Endpoint | None", options: dict[str, Any]) -> "tuple[Post, Endpoint]":
        recording = self._recording
        if options.get("catch_up"):
            recording.check()
        elif self._is_reopened and recording.is_shared:
            # Another worker may have forked it from lines that this one has yet to read.
            recording._read_up()
        for _ in range(_ATTEMPTS):
            if self.log._is_remote:
                self.log._read_up()
            if endpoint is None:
                self._check_origin(question, options)
            with recording.lock:
                origin = self._origin_for(options)
                post = self.log.thread_ask(question, **options)
                self.origin = origin
            # The parent may have gone on since the check.
            target = endpoint or (origin.endpoint if origin and self._may_go_to(origin, post) else None)
            if target is None:
                cancel(self.log, post["exchange"])
                raise ask_error("no-request", _NO_ENDPOINT)
            if self.log._publish():
                return post, target
        raise ask_error("superseded", "other questions on this thread keep taking this one's place")

    def _origin_for(self, options: dict[str, Any]) -> Origin | None:
        return self._recording.origin if options.get("catch_up") or self._is_reopened else self.origin

    def _check_origin(self, question: str, options: dict[str, Any]) -> None:
        """Refuses a question that has nowhere to go before it is stored, where it would supersede one in flight."""
        origin = self._origin_for(options)
        if origin is None or not self._recording.is_origin_latest:
            # A dry run first: the library's own refusal, such as for a second conversation, is the better error.
            post = self.log.thread_ask(question, dry_run=True, **options)
            if origin is None or not self._may_go_to(origin, post):
                raise ask_error("no-request", _NO_ENDPOINT)

    def _may_go_to(self, origin: Origin, post: Post) -> bool:
        """Whether `post` may be sent to the URL of `origin`, with its key."""
        # If another process had recorded since `origin`, the conversation may be with another server than ours.
        is_of_fork = origin.exchange == post.get("parentExchange")
        return origin.provider == post["provider"] and (is_of_fork or (self._is_reopened and self._is_latest(origin)))

    def _is_latest(self, origin: Origin) -> bool:
        recording = self._recording
        if recording.is_origin_latest or not recording.is_shared:
            return True
        try:
            return recording.question("?").get("exchange") == origin.exchange
        except Error:
            return False


class Conversation:
    """All that a tap's `reset` replaces. A question in flight keeps to the one that it began in."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self._open: WeakValueDictionary[str, TapThread] = WeakValueDictionary()
        # Without a store, the threads that `Tap.thread` made live here.
        self._held: list[TapThread] = []
        self._last: TapThread | None = None
        self.reset_after_fork()
        renewed_in_child.add(self)

    def reset_after_fork(self) -> None:
        # A lock of its own. With the recording's, the parent's traffic would wait while a thread is read from the
        # store.
        self._lock = threading.RLock()

    def start(self) -> Thread:
        with self._lock:
            thread = self._fork()
            if not self.recording.is_stored:
                self._held = [*(held for held in self._held if not held.is_closed), thread]
            return thread

    def find(self, id: str) -> TapThread:
        with self._lock:
            if thread := self._live(id):
                return thread
            if not self.recording.is_stored:
                raise ask_error("not-found", f"this tap keeps no thread with the id {id!r}")
            thread = TapThread(self.recording, id)
            # `id` may be only the start of that of a thread which is open already.
            thread = self._open[thread.id] = self._live(thread.id) or thread
            return thread

    def threads(self) -> list[Thread]:
        if self.recording.is_stored:
            return [self.find(id) for id in self.recording.thread_ids()]
        with self._lock:
            kept = [thread for thread in self._open.values() if thread is self._last or thread in self._held]
            return [thread for thread in reversed(kept) if not thread.is_closed]

    def thread_to_ask(self, question: str, follow_up: bool) -> TapThread:
        """The thread of a `Tap.ask`. Once its question has begun, it is to be given to `asked`."""
        recording = self.recording
        with self._lock:
            if not follow_up:
                return self._fork()
            recording.check()
            if recording.has_stopped:
                # This raises: a second conversation's follow-up must not see the first one's thread.
                recording.question(question)
            # The last question of a named conversation may have gone to another worker.
            last = None if recording.is_shared and recording.is_stored else self._last
            last = last or next(map(self.find, recording.thread_ids()), None)
            if last is None or not last._has_answered:
                raise ask_error("no-request", "there is no answer to follow up")
            return self.find(last.id)

    def asked(self, thread: TapThread) -> None:
        self._last = thread

    def forget_keys(self) -> None:
        with self._lock:
            for thread in self._open.values():
                thread.origin = None

    def close(self) -> None:
        """Threads that the host still holds stay readable, and lose the keys."""
        with self._lock:
            self.recording.close()
            self.forget_keys()
            self._held, self._last = [], None

    def _live(self, id: str) -> TapThread | None:
        thread = self._open.get(id)
        return None if thread is None or thread.is_closed else thread

    def _fork(self) -> TapThread:
        self.recording.check()
        thread = TapThread(self.recording, None)
        self._open[thread.id] = thread
        return thread
