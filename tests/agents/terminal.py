"""Each agent in its terminal interface under tmux, with the keys that a person presses there."""

import json
import subprocess
import time

from agents import ClaudeCode, Codex, GeminiCli, Pi
from machine import wait_until


class Terminal:
    """A subclass has the `agent`, its `command`, and words of its screen: `ready`, `asking` and `compacted`."""

    compact_command, new_command = "/compact", "/clear"
    # Whether it logs a call that waits for permission any differently from one that runs.
    says_waiting = False

    def __init__(self, machine):
        self.machine, self.agent = machine, self.kind(machine)
        self.socket, self.opened = None, 0
        machine.on_close(self.close)
        self.configure()

    def open(self, command=None):
        self.opened += 1
        self.socket = self.machine.scratch / f"{self.opened}.tmux"
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", "140", "-y", "70", *(command or self.command))
        self.see(self.ready)
        return self

    def close(self):
        if self.socket:
            self.tmux("kill-server", check=False)

    def tmux(self, *arguments, check=True):
        machine = self.machine
        environment = machine.environment | {"TERM": "xterm-256color", "SHELL": "/bin/bash"}
        command = ["tmux", "-u", "-S", self.socket, *arguments]
        done = subprocess.run(
            command, cwd=machine.project, env=environment, capture_output=True, text=True, check=check
        )
        return done.stdout

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def see(self, words):
        wait_until(lambda: words in self.screen(), lambda: f"{words!r} never came:\n{self.screen()}")

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", key)
            # Keys that come at once are taken for a paste, and Escape for the start of a sequence.
            time.sleep(0.4)

    def press_until(self, keys, condition):
        """An interface that is still drawing, or finishing a turn, drops keys."""
        for _ in range(12):
            self.press(*keys)
            deadline = time.monotonic() + 8
            while time.monotonic() < deadline:
                if condition():
                    return
                time.sleep(0.05)
        raise AssertionError(f"{keys} had no effect:\n{self.screen()}")

    def enter(self, text, until):
        def is_typed():
            self.press("C-u")
            self.tmux("send-keys", "-l", text)
            time.sleep(0.5)
            return text in self.screen()

        wait_until(is_typed, lambda: f"{text!r} could not be typed:\n{self.screen()}")
        self.press_until(["Enter"], until)

    def prompt(self, text):
        requests = self.machine.model.requests
        self.enter(text, until=lambda: any(text in request.text for request in requests))

    def choose(self, keys, words):
        self.press_until(keys, lambda: words in self.screen())

    def allow_the_held_command(self):
        self.machine.wait_for_file("held")

    def send_to_background(self):
        """Returns whether the agent lets a command run on after its turn."""
        return False

    def compact(self):
        self.enter(self.compact_command, until=lambda: self.compacted in self.screen())

    def start_afresh(self, last_prompt):
        self.enter(self.new_command, until=lambda: last_prompt not in self.screen())


class ClaudeCodeTerminal(Terminal):
    kind, command = ClaudeCode, ("claude", "--permission-mode=default")
    ready, asking, compacted = " mode on", "Do you want to proceed?", "Compacted"
    says_waiting = True

    def configure(self):
        machine = self.machine
        answered = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["made-up"]},
            "projects": {str(machine.project): {"hasTrustDialogAccepted": True}},
        }
        permissions = {"allow": ["Bash"], "ask": ["Bash(rm total.py)"]}
        machine.write(machine.home / ".claude.json", json.dumps(answered))
        machine.write(machine.home / ".claude/settings.json", json.dumps({"permissions": permissions}))

    def rewind(self):
        self.choose(["Escape", "Escape"], "to the point before…")
        self.press("Up")
        self.choose(["Enter"], "Restore conversation")
        self.press_until(["Enter"], lambda: "Restore conversation" not in self.screen())

    def send_to_background(self):
        self.see("to run in background")
        self.choose(["C-b", "C-b"], "It is under way.")
        return True


class CodexTerminal(Terminal):
    kind, command = Codex, ("codex",)
    ready, asking, compacted = "? for shortcuts", "Would you like to run", "Context compacted"

    def configure(self):
        settings = self.machine.home / ".codex/config.toml"
        settings.write_text(settings.read_text().replace('approval_policy = "never"', 'approval_policy = "on-request"'))
        rule = 'prefix_rule(pattern = ["rm", "total.py"], decision = "prompt")\n'
        self.machine.write(self.machine.home / ".codex/rules/default.rules", rule)

    def rewind(self):
        files = len(self.agent.logs())
        self.choose(["Escape", "Escape"], "rewind")
        self.press_until(["Enter"], lambda: len(self.agent.logs()) > files)

    def send_to_background(self):
        self.see("It is under way.")
        return True

    def start_afresh(self, last_prompt):
        self.enter("/new", until=lambda: "Use current Git worktree" in self.screen())
        self.press_until(["Enter"], lambda: "Use current Git worktree" not in self.screen())


class PiTerminal(Terminal):
    kind, command, new_command = Pi, ("pi",), "/new"
    ready, asking, compacted = "scripted-1", "May it run?", "Compacted from"

    def configure(self):
        """pi asks for permission only through an extension."""
        gate = """
            export default (pi) => pi.on("tool_call", async ({ input }, { ui }) => {
              if (input.command === "rm total.py" && !(await ui.confirm("May it run?", input.command))) {
                return { block: true, reason: "Declined." };
              }
            });
        """
        self.machine.write(self.machine.home / ".pi/agent/extensions/gate.js", gate)

    def rewind(self):
        self.choose(["Escape", "Escape"], "Session Tree")
        self.press("Up")
        self.choose(["Enter"], "Summarize branch?")
        self.press_until(["Enter"], lambda: "Summarize branch?" not in self.screen())


class GeminiCliTerminal(Terminal):
    kind, command, compact_command = GeminiCli, ("gemini", "-m", "gemini-2.5-pro"), "/compress"
    ready, asking, compacted = "Type your message", "Allow execution of", "Chat history compressed"

    def configure(self):
        pass

    def allow_the_held_command(self):
        self.see(self.asking)
        self.press_until(["Enter"], (self.machine.project / "held").exists)

    def rewind(self):
        self.enter("/rewind", until=lambda: "Stay at current position" in self.screen())
        self.press("Up")
        self.choose(["Enter"], "Confirm Rewind")
        self.press_until(["Enter"], lambda: "Confirm Rewind" not in self.screen())
