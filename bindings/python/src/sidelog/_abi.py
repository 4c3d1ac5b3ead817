"""Loads the library and calls it. Each call has a buffer of its own, so threads and listeners may call at any time."""

import ctypes
import json
import os
import sys
from ctypes import POINTER, c_char, c_char_p, c_int32, c_size_t, c_uint32, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from ._errors import failure
from ._json import arguments
from .types import Capabilities

MAJOR, MINOR = 1, 2
_FILE_NAME = {"win32": "sidelog.dll", "darwin": "libsidelog.dylib"}.get(sys.platform, "libsidelog.so")


class _Buffer(ctypes.Structure):
    _fields_ = (("ptr", POINTER(c_char)), ("len", c_size_t), ("cap", c_size_t))


class _TableHead(ctypes.Structure):
    _fields_ = (("size", c_uint32), ("minor", c_uint32))


# The parameters of each shape of function, up to the buffer that ends them all.
PURE = (c_char_p, c_size_t)
OPEN = (c_void_p, c_char_p, c_size_t, POINTER(c_uint64))
METHOD = (c_void_p, c_uint64, c_char_p, c_size_t)
CONTEXT_NEW = (c_char_p, c_size_t, c_void_p, c_void_p, POINTER(c_void_p))
CONTEXT_EXPORT = (c_void_p,)
CONTEXT_IMPORT = (c_void_p, c_char_p, c_size_t)


def _load() -> ctypes.CDLL:
    override = os.environ.get("SIDELOG_LIBRARY")
    path = override or str(Path(__file__).with_name(_FILE_NAME))

    def unusable(reason: object) -> ImportError:
        remedy = "unset SIDELOG_LIBRARY" if override else "install sidelog from a wheel for this platform"
        return ImportError(
            f"cannot use the sidelog library at {path}: {reason}. Either {remedy}, or run `cargo plugin` in a checkout "
            f"and set SIDELOG_LIBRARY to its target/plugin/release/{_FILE_NAME}.",
            path=path,
        )

    try:
        library = ctypes.CDLL(path)
        table = ctypes.CFUNCTYPE(POINTER(_TableHead), c_uint32)(("sidelog_get_api", library))(MAJOR)
    except OSError as error:
        raise unusable(str(error).removeprefix(f"{path}: ")) from None
    except AttributeError:
        raise unusable("it is some other library") from None
    if not table or table.contents.minor < MINOR:
        raise unusable(f"it lacks version {MAJOR}.{MINOR} of the ABI")
    return library


_library = _load()
_buffer_free = ctypes.CFUNCTYPE(None, POINTER(_Buffer))(("sidelog_v1_buf_free", _library))
context_free = ctypes.CFUNCTYPE(None, c_void_p)(("sidelog_v1_context_free", _library))


def version() -> str:
    """The release of the library in use, such as "1.0.0"."""
    release: bytes = ctypes.CFUNCTYPE(c_char_p)(("sidelog_version", _library))()
    return release.decode()


@cache
def _function(name: str, shape: tuple[Any, ...]) -> Any:
    return ctypes.CFUNCTYPE(c_int32, *shape, POINTER(_Buffer))((f"sidelog_v1_{name}", _library))


def call(name: str, shape: tuple[Any, ...], *values: object) -> bytes:
    """Calls `sidelog_v1_<name>` without the GIL, and returns its result or raises its error."""
    out = _Buffer()
    try:
        status = _function(name, shape)(*values, out)
        reply: bytes = out.ptr[: out.len]
    finally:
        _buffer_free(out)
    if status != 0:
        raise failure(status, reply)
    return reply


class Inbox(_Buffer):
    """A buffer whose result stays until `len` is set to 0, so that an interrupt just after the call loses nothing."""

    def fill(self, name: str, context: object, handle: int) -> Any:
        """The result that is still here, or else that of calling the method `name`."""
        if self.len == 0:
            _function(name, METHOD)(context, handle, b"", 0, self)
        reply = self.ptr[: self.len]
        result = json.loads(reply)
        if "code" in result:
            self.free()
            raise failure(result["code"], reply)
        return result

    def free(self) -> None:
        _buffer_free(self)


def pure_bytes(name: str, data: bytes) -> bytes:
    return call(name, PURE, data, len(data))


def pure(name: str, /, **named: object) -> Any:
    return json.loads(pure_bytes(name, arguments(**named)))


def capabilities() -> Capabilities:
    """The names of the providers, profiles, log formats and views that the library in use has."""
    names: Capabilities = pure("capabilities")
    return names
