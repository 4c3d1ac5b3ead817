import pytest
from llama import serve


@pytest.fixture(scope="session")
def llama():
    """One server for the whole run, with SmolLM2's own template and one slot."""
    with serve() as server:
        yield server
