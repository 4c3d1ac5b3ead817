"""Every result in the suite is checked against its annotation, which mypy has to take on trust."""

import functools
import inspect
import json
from pathlib import Path
from typing import get_type_hints

import pytest
from typeguard import CollectionCheckStrategy, check_type

import sidelog

ROOT = Path(__file__).parents[3]


def checked(function):
    returns = get_type_hints(function).get("return")

    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return check_type(
            function(*args, **kwargs), returns, collection_check_strategy=CollectionCheckStrategy.ALL_ITEMS
        )

    return wrapper


for owner in [sidelog, sidelog.Log, sidelog.LiveBuffer, sidelog.Display, sidelog.Bus, sidelog.History]:
    for name, member in list(vars(owner).items()):
        if inspect.isfunction(member) and not name.startswith("_"):
            setattr(owner, name, checked(member))


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def sample():
    """A log whose second turn is waiting for a tool."""
    return ROOT / "examples/sample.jsonl"


@pytest.fixture
def events(sample):
    return sidelog.Log(sample).events()


def pytest_generate_tests(metafunc):
    if "vector" in metafunc.fixturenames:
        files = sorted((ROOT / "tests/vectors").glob("*.jsonl"))
        vectors = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
        assert vectors
        metafunc.parametrize("vector", vectors, ids=[f"{vector['op']}-{vector['name']}" for vector in vectors])
