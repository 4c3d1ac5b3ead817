"""`turn` and `aside`: the host says whose traffic is whose, on a context variable.

So a scope reaches the tasks that are started in it, and `asyncio.to_thread`. A plain thread or an executor has it only
if its function is run by `contextvars.copy_context().run`.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar, Token
from typing import Generic, TypeVar

from ._errors import InvalidArgumentError
from ._recording import Recording, Scope, warn
from .types import TurnOutcome

T = TypeVar("T")

# The innermost scope of each `Router`, where `None` is an `aside`.
_scopes: ContextVar[Mapping["Router", Scope | None]] = ContextVar("sidelog_scopes")


class Router:
    """Says where a client's requests are recorded. Outside any scope, that is in `default`."""

    def __init__(self, default: Recording | None = None) -> None:
        self.default = default
        self.unscoped_requests = 0

    def route(self) -> tuple[Recording | None, Scope | None]:
        """The log that records the current request, if any, and the turn that the request is in."""
        scopes = _scopes.get({})
        if self not in scopes:
            self.unscoped_requests += 1
            return self.default, None
        if (scope := scopes[self]) is None:
            return None, None
        scope.has_traffic = True
        scope.warn_if_ended()
        return scope.recording, scope

    def enter(self, scope: Scope | None) -> Token[Mapping["Router", Scope | None]]:
        return _scopes.set({**_scopes.get({}), self: scope})


def _leave(token: Token[Mapping[Router, Scope | None]]) -> None:
    # A generator may be closed by another task than the one that began it, as asyncio's finaliser does.
    with suppress(ValueError):
        _scopes.reset(token)


class Aside:
    """A `with` or an `async with` whose traffic is not recorded."""

    def __init__(self, router: Router) -> None:
        self._router = router

    def __enter__(self) -> None:
        self._token = self._router.enter(None)

    def __exit__(self, *exception: object) -> None:
        _leave(self._token)

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, *exception: object) -> None:
        self.__exit__()


class Turn(Generic[T]):
    """A `with` or an `async with` whose traffic is one turn. `async with` waits for Redis off the event loop."""

    def __init__(self, router: Router, recording: Recording, tap: T, keep: Callable[[], None] = lambda: None) -> None:
        self._router, self._recording, self._tap, self._keep = router, recording, tap, keep
        self._scope = Scope(recording)

    def __enter__(self) -> T:
        self._begin()
        return self._enter()

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        self._end(*self._leave(kind))

    async def __aenter__(self) -> T:
        if not self._recording._is_remote:
            return self.__enter__()
        import asyncio

        loop = asyncio.get_running_loop()
        beginning = loop.run_in_executor(None, self._begin)
        try:
            await asyncio.shield(beginning)
        except asyncio.CancelledError:
            # The thread cannot be stopped, and the lease that it takes would be renewed for ever.
            later = self._recording._scheduler.later
            beginning.add_done_callback(lambda begun: begun.exception() or later(0, lambda: self._end("interrupted")))
            raise
        return self._enter()

    async def __aexit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        # A coroutine that is being closed cannot await.
        if not self._recording._is_remote or kind is GeneratorExit:
            self.__exit__(kind)
            return
        import asyncio

        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self._end, *self._leave(kind)))

    def _begin(self) -> None:
        if self._scope.recording is None:
            raise InvalidArgumentError("this turn has ended; call `turn` again for the next one")
        self._recording.begin_turn(self._scope)
        self._keep()

    def _enter(self) -> T:
        self._token, self._unscoped_before = self._router.enter(self._scope), self._router.unscoped_requests
        return self._tap

    def _leave(self, kind: type[BaseException] | None) -> tuple[TurnOutcome, str | None]:
        _leave(self._token)
        if kind is not None:
            # Pages show the error, and an exception's message may quote a key.
            return ("error", kind.__name__) if issubclass(kind, Exception) else ("interrupted", None)
        router = self._router
        if router.default is None and not self._scope.has_traffic and router.unscoped_requests > self._unscoped_before:
            warn("a turn saw no request, while one passed outside any; a thread needs `contextvars.copy_context().run`")
        return "completed", None

    def _end(self, outcome: TurnOutcome, error: str | None = None) -> None:
        self._scope.recording = None
        self._recording.end_turn(self._scope, outcome, error)
        self._keep()
