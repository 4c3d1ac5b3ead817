"""One user's machine: a fresh HOME, a project, the scripted model, and the processes started there."""

import base64
import contextlib
import os
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from model import Model

RULE = "Totals are always rounded up."
RED_SQUARE = "iVBORw0KGgoAAAANSUhEUgAAAAgAAAAICAIAAABLbSncAAAAEklEQVR4nGP4z8CAFWEXHbQSACj/P8Fu7N9hAAAAAElFTkSuQmCC"
PATIENCE_SECONDS = 120


def wait_until(condition, describe):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, describe()
        time.sleep(0.05)


class Process:
    def __init__(self, command, machine):
        self.command = [str(word) for word in command]
        self.stdout, self.stderr = (Path(tempfile.mkstemp(dir=machine.scratch)[1]) for _ in range(2))
        with self.stdout.open("w") as stdout, self.stderr.open("w") as stderr:
            self.child = subprocess.Popen(
                self.command,
                cwd=machine.project,
                env=machine.environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )

    def __str__(self):
        return f"{self.command}\n{self.stdout.read_text()}\n{self.stderr.read_text()}"

    def has_ended(self):
        return self.child.poll() is not None

    def wait(self):
        wait_until(self.has_ended, lambda: f"it did not end: {self}")
        return self.child.returncode

    def output(self):
        assert self.wait() == 0, str(self)
        return self.stdout.read_text()

    def signal(self, number):
        """To the whole group, as a terminal sends Ctrl-C."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.child.pid, number)


class Machine:
    def __init__(self, folder):
        is_sandboxed = "SIDELOG_SANDBOX" in os.environ and [name for _, name in socket.if_nameindex()] == ["lo"]
        assert is_sandboxed, "real agents run only inside tests/agents/sandbox: use .ci/agents"

        self.home, self.project, self.scratch = (folder / name for name in ("home", "my project", "tmp"))
        self.scratch.mkdir(parents=True)
        self.home.mkdir()
        self.write(self.project / "total.py", "total = 1.005\n")
        for rules in ("CLAUDE.md", "AGENTS.md", "GEMINI.md"):
            self.write(self.project / rules, f"{RULE}\n")
        (self.project / "dot.png").write_bytes(base64.b64decode(RED_SQUARE))

        self.model = Model(self.project)
        self.processes, self.closers = [], []
        self.environment = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": str(self.home),
            "TMPDIR": str(self.scratch),
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "made-up",
            "OPENAI_BASE_URL": f"{self.model.url}/v1",
            "OPENAI_API_KEY": "made-up",
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "GEMINI_API_KEY": "made-up",
        }
        self.start("git", "init", "--quiet").output()

    def write(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def start(self, *command):
        self.processes.append(Process(command, self))
        return self.processes[-1]

    def sidelog(self, *arguments):
        return self.start(os.environ["SIDELOG_COMMAND"], *arguments)

    def wait_until_held(self, agent_process):
        held = self.project / "held"
        wait_until(lambda: held.exists() or agent_process.has_ended(), lambda: f"no tool began: {agent_process}")
        assert held.exists(), f"the agent ended before its tool began: {agent_process}"

    def wait_for_file(self, name):
        wait_until((self.project / name).exists, lambda: f"no command made {name}")

    def on_close(self, closer):
        self.closers.append(closer)

    def release(self):
        (self.project / "released").touch()

    def stop(self, agent_process, signal_number):
        agent_process.signal(signal_number)
        agent_process.wait()
        # Some agents leave their tool running, and it would take the next release for its own.
        self.release()
        time.sleep(0.5)
        for name in ("held", "released"):
            (self.project / name).unlink(missing_ok=True)

    def close(self):
        self.release()
        for closer in self.closers:
            closer()
        for process in self.processes:
            if not process.has_ended():
                process.signal(signal.SIGKILL)
                process.wait()
        self.model.close()
