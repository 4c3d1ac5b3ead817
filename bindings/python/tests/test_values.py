"""Values cross the boundary unchanged, and failures arrive as exceptions."""

import json
import pickle
from types import MappingProxyType

import pytest

import sidelog


def test_halves_of_characters_big_integers_and_key_order_survive():
    event = {"t": "custom", "z": "\ud83d", "a": "\\\ude00 é 😀 \0", "big": 2**200 + 1, "\udc00": -(2**64), "at": 1}
    stamped = sidelog.Bus(last_seq=0).emit(event)
    del stamped["seq"]
    assert list(stamped.items()) == list(event.items())


@pytest.mark.parametrize("form", [bytes, bytearray, memoryview, lambda text: b"\xef\xbb\xbf" + text + b"\r\n"])
def test_bytes_stand_for_json(events, form):
    text = json.dumps(events, indent=1).encode()
    assert sidelog.build_inheritance(form(text), live=b"[]") == sidelog.build_inheritance(events)


def test_any_iterable_or_mapping_will_do(events):
    assert sidelog.build_inheritance(map(MappingProxyType, events)) == sidelog.build_inheritance(events)


def test_what_json_cannot_hold_is_refused():
    with pytest.raises(TypeError, match="type object cannot"):
        sidelog.coalesce([object()])
    with pytest.raises(TypeError, match="whole JSON argument"):
        sidelog.coalesce([b"{}"])
    with pytest.raises(ValueError, match="not JSON compliant"):
        sidelog.coalesce([{"t": "tokens", "cost": float("nan")}])
    with pytest.raises(TypeError, match="bytes-like"):
        sidelog.Log().append(5)


def test_a_mistyped_argument_and_bad_data_are_value_errors():
    with pytest.raises(ValueError, match="`question` must be a string") as caught:
        sidelog.side_label(5)
    assert type(caught.value) is sidelog.InvalidArgumentError
    with pytest.raises(ValueError, match="not JSON") as caught:
        sidelog.build_inheritance(b"[{")
    assert type(caught.value) is sidelog.BadInputError


def test_a_missing_file_is_an_os_error_with_its_path(tmp_path):
    with pytest.raises(OSError, match="No such file") as caught:
        sidelog.Log(tmp_path / "gone.jsonl")
    assert (type(caught.value), caught.value.path) == (sidelog.FileError, str(tmp_path / "gone.jsonl"))


def test_damage_is_reported_with_its_line_even_to_another_process(sample, tmp_path):
    lines = sample.read_bytes().splitlines(keepends=True)
    lines[2] = b"{oops\n"
    (tmp_path / "log").write_bytes(b"".join(lines))
    with pytest.raises(sidelog.BadInputError) as caught:
        sidelog.Log(tmp_path / "log")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (type(error), error.code, error.line, str(error)) == (sidelog.BadInputError, 2, 3, str(caught.value))


def test_a_context_limits_its_inputs():
    with pytest.raises(sidelog.TooLargeError):
        sidelog.Log(context=sidelog.Context(max_bytes=100)).append(b" " * 101)
