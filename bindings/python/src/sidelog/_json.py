"""Python values as the library's JSON input."""

import json
import os
from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping
from typing import Any

FilePath = str | os.PathLike[str]

_BYTES = (bytes, bytearray, memoryview)

# Stands for `omit` and `NOT_GIVEN` of the providers' SDKs, which the encoder meets only after writing their keys.
_LEFT_OUT = os.urandom(16).hex()


def _plain(value: Any) -> object:
    """The encoder's fallback: converts an SDK's model, a mapping or an iterable into a value that it can encode."""
    if type(value).__name__ in ("Omit", "NotGiven"):
        return _LEFT_OUT
    if isinstance(value, type):
        raise TypeError(f"the class {value.__name__} cannot be written as JSON")
    if hasattr(value, "model_dump"):
        # The providers' SDKs return pydantic models and accept them back in requests. This is how they send them.
        hidden = getattr(value, "__api_exclude__", None)
        # They build them unvalidated, about which pydantic 2 would warn at length. Pydantic 1 has no such option.
        quiet = {"warnings": False} if hasattr(value, "__pydantic_serializer__") else {}
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=hidden, **quiet)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, _BYTES):
        raise TypeError("bytes can stand for a whole JSON argument, but not for a part of one")
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"a value of type {type(value).__name__} cannot be written as JSON")


_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain)


def _given(members: list[tuple[str, object]]) -> dict[str, object]:
    return {key: value for key, value in members if value != _LEFT_OUT}


def _text(value: object) -> str:
    text = _encoder.encode(value)
    if _LEFT_OUT not in text:
        return text
    text = _encoder.encode(json.loads(text, object_pairs_hook=_given))
    if _LEFT_OUT in text:
        raise TypeError("`omit` and `NOT_GIVEN` can stand only for a member of a mapping")
    return text


def utf8(json_text: str) -> bytes:
    """Encodes JSON text. A lone surrogate has no UTF-8 form, so it becomes an escape, which JSON reads back."""
    return json_text.encode("utf-8", "backslashreplace")


def encode(value: object) -> bytes:
    """`value` as JSON. Bytes are taken to be JSON already."""
    return bytes(value).removeprefix(BOM_UTF8) if isinstance(value, _BYTES) else utf8(_text(value))


def path_text(path: FilePath | None) -> str | None:
    return None if path is None else os.fsdecode(path)


def environment(env: Mapping[str, str] | None) -> dict[str, str]:
    """`env`, or else this process's."""
    return dict(os.environ if env is None else env)


def arguments(**named: object) -> bytes:
    """An object of the arguments that are not `None`."""
    parts: list[bytes] = []
    for key, value in named.items():
        if value is not None:
            parts += (b',"' if parts else b'{"', key.encode(), b'":', encode(value))
    return b"".join([*parts, b"}"]) if parts else b"{}"
