"""A library that cannot be used fails the import with advice."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import sidelog


def run(code, **variables):
    environment = {**os.environ, "PYTHONPATH": str(Path(sidelog.__file__).parents[1]), **variables}
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)


def test_a_missing_library_is_named_with_what_to_do(tmp_path):
    message = run("import sidelog", SIDELOG_LIBRARY=str(tmp_path / "gone.so")).stderr.splitlines()[-1]
    assert message.startswith(f"ImportError: cannot use the sidelog library at {tmp_path}/gone.so: ")
    assert "unset SIDELOG_LIBRARY" in message
    assert "cargo plugin" in message


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("int other(void) { return 0; }", "it is some other library"),
        ("void *sidelog_get_api(unsigned major) { return 0; }", "it lacks version 1.2 of the ABI"),
    ],
)
def test_an_incompatible_library_is_refused(tmp_path, source, reason):
    library = tmp_path / "library.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=source, text=True, check=True)
    assert f"{library}: {reason}. Either" in run("import sidelog", SIDELOG_LIBRARY=str(library)).stderr


def test_exit_is_clean_while_a_daemon_thread_delivers_and_an_exit_hook_emits():
    done = run("""
import atexit, threading, time
atexit.register(lambda: print(bus.emit({"t": "last"})["t"]))
import sidelog
bus, delivering = sidelog.Bus(), threading.Event()
bus.subscribe(lambda event: (delivering.set(), time.sleep(0.001)))
def emit():
    while True:
        bus.emit({"t": "ping"})
threading.Thread(target=emit, daemon=True).start()
delivering.wait()
""")
    assert (done.returncode, done.stdout, done.stderr) == (0, "last\n", "")
