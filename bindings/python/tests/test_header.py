"""The package keeps up with `sidelog.h`."""

import json
import re
from pathlib import Path
from typing import get_args

import pytest

import sidelog
from sidelog import _abi, types


@pytest.fixture
def header(root):
    return (root / "include/sidelog.h").read_text()


def test_every_function_of_the_table_is_called(header):
    table = header[header.index("typedef struct sidelog_api") : header.index("} sidelog_api;")]
    slots = {a or b for a, b in re.findall(r"sidelog_(?:pure|open|method) (\w+);|\(\*(\w+)\)", table)}
    source = "".join(file.read_text() for file in Path(sidelog.__file__).parent.glob("*.py"))
    called = set(re.findall(r'(?:\(\s*|_send, )"(?:sidelog_v1_|sidelog_)?(\w+)"', source))
    # The one extension describes Rust types to the Rust loader.
    assert slots - called == {"get_extension"}


def test_every_status_has_its_exception(header):
    numbers = {name: int(value) for name, value in re.findall(r"#define SIDELOG_(\w+) (\d+)", header)}
    assert (numbers.pop("MAJOR"), numbers.pop("MINOR"), numbers.pop("OK")) == (_abi.MAJOR, _abi.MINOR, 0)
    for name, code in numbers.items():
        assert getattr(sidelog, {"IO": "File"}.get(name, name).title().replace("_", "") + "Error").code == code


def test_every_constant_is_exported():
    assert {name: getattr(sidelog, name) for name in sidelog.__all__ if name.isupper()} == _abi.pure("constants")


def test_the_types_name_what_the_library_has():
    names = sidelog.capabilities()
    assert names.keys() == types.Capabilities.__annotations__.keys()
    literals = [types.Provider, types.Profile, types.LogFormat, types.ViewKind]
    for key, literal in zip(["providers", "profiles", "formats", "views"], literals, strict=True):
        assert sorted(get_args(literal)) == sorted(names[key])


def test_an_error_carries_its_reason(tmp_path):
    with pytest.raises(sidelog.FileError) as raised:
        sidelog.Log(tmp_path / "gone")
    assert raised.value.reason == "not-found"


def test_a_status_from_a_later_release_is_a_plain_error():
    error = _abi.failure(99, json.dumps({"code": 99, "message": "new"}))
    assert (type(error), error.code, error.reason, str(error)) == (sidelog.Error, 99, None, "new")
