import pytest
from machine import Machine

pytest.register_assert_rewrite("compare")


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    machine.close()
    assert [request.problems for request in machine.model.requests if request.problems] == []
