"""Contexts, and what all handles share.

The C context must not be freed while a call is using it. So it belongs to one object, which every call holds on to
and which frees it when the last reference goes; closing a `Context` only lets go of that object.
"""

import json
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from ctypes import c_uint64, c_void_p
from typing import Any, NoReturn, Self

from . import _abi
from ._changes import Changes
from ._errors import BadHandleError, BusyError
from ._json import arguments


def when_dropped(owner: object, release: Callable[..., object], *values: object) -> None:
    """Calls `release(*values)` once `owner` has been garbage-collected."""
    # Not at exit, when a daemon thread or another exit hook may still be using it.
    weakref.finalize(owner, release, *values).atexit = False


class _Native:
    """Owns the C context, and frees it when the last reference to this object goes."""

    def __init__(self, options: bytes) -> None:
        # ctypes passes this attribute wherever the object is given for a pointer.
        self._as_parameter_ = pointer = c_void_p()
        _abi.call("context_new", _abi.CONTEXT_NEW, options, len(options), None, None, pointer)
        when_dropped(self, _abi.context_free, pointer)


class Resource(ABC):
    """Something that `with` closes. A copy would share what it owns, so there are none."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled; see Context.export_state")


class Context(Resource):
    """Holds handles, so that they can be exported or closed together. A handle opened without one gets its own.

    `max_bytes` limits one input and one decompressed file; it is 1 GiB by default.
    """

    def __init__(self, *, max_bytes: int | None = None) -> None:
        self._native: _Native | None = _Native(arguments(maxBytes=max_bytes, take=True))
        # The dispatchers that are delivering. `export_state` refuses meanwhile: the events that they have taken are no
        # longer in the state.
        self._delivering: set[object] = set()
        self._before_close: set[Callable[[], object]] = set()
        # The `Changes` of each log that has had a stream, so that `close` can wake those streams.
        self._streamed: weakref.WeakSet[Changes] = weakref.WeakSet()

    def export_state(self) -> bytes:
        """The state of every handle, for `import_state` of this release or a later one."""
        if self._delivering:
            raise BusyError("a delivery is in flight; try again")
        return _abi.call("context_export", _abi.CONTEXT_EXPORT, self._enter())

    def import_state(self, state: bytes) -> None:
        """Restores exported state into a context that has had no handles. Take each up again with its `adopt`."""
        data = bytes(memoryview(state))
        _abi.call("context_import", _abi.CONTEXT_IMPORT, self._enter(), data, len(data))

    def close(self) -> None:
        """Closes every handle in the context. Calls in flight finish first."""
        for finish in self._before_close.copy():
            finish()
        self._native = None
        for changes in list(self._streamed):
            changes.notify()

    def _enter(self) -> _Native:
        native = self._native
        if native is None:
            raise BadHandleError("the context is closed")
        return native

    def _open(self, name: str, data: bytes) -> int:
        handle = c_uint64()
        _abi.call(name, _abi.OPEN, self._enter(), data, len(data), handle)
        return handle.value

    def _send(self, name: str, handle: int, data: bytes) -> bytes:
        return _abi.call(name, _abi.METHOD, self._enter(), handle, data, len(data))

    def _close(self, handle: int) -> None:
        # A handle that its context no longer has is as closed as it can be.
        with suppress(BadHandleError):
            self._send("close", handle, b"")


class Handle(Resource):
    """State kept in the library. It is freed by `close`, by leaving a `with` block, or once the object is dropped."""

    context: Context
    id: int

    @classmethod
    def adopt(cls, context: Context, id: int) -> Self:
        """Takes charge of the handle that had this `id` in the state that `context` imported."""
        handle = cls.__new__(cls)
        handle._own(context, id)
        return handle

    def close(self) -> None:
        """Frees the handle without waiting for calls in flight. Closing twice is harmless."""
        self.context._close(self.id)

    def _open(self, name: str, context: Context | None, /, **named: object) -> None:
        context = context or Context()
        self._own(context, context._open(name, arguments(**named)))

    def _own(self, context: Context, id: int) -> None:
        self.context, self.id = context, id
        when_dropped(self, context._close, id)

    def _send(self, name: str, data: bytes) -> bytes:
        return self.context._send(name, self.id, data)

    def _call(self, name: str, /, **named: object) -> Any:
        return json.loads(self._send(name, arguments(**named)))
