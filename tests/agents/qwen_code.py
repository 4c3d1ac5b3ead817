"""Qwen Code, pointed at the scripted model as at a server that speaks Chat Completions."""

import json

from agents import Agent


def adapt(ways, tools):
    """Qwen Code's names and arguments for the calls of the plays. Gemini CLI has `replace` in place of its `edit`."""
    if not {"run_shell_command", "edit"} <= set(tools):
        return ways
    if "read_file" in ways:
        # It refuses to edit a file that it has not read this way.
        return {"read_file": ways["read_file"]}
    if "Edit" in ways:
        return {"edit": ways["Edit"]}
    if "Bash" in ways:
        return {"run_shell_command": ways["Bash"] | {"is_background": False, "timeout": 300_000}}
    if "Agent" in ways:
        return {"agent": ways["Agent"] | {"run_in_background": False}}
    return ways


class QwenCode(Agent):
    format, api, program = "qwen-code", "openai", "qwen"
    package_program = ".bin/qwen"
    own_words = "You are Qwen Code"
    folder, log_pattern = ".qwen", "projects/*/chats/*.jsonl"

    def configure(self):
        self.machine.model.adapters.append(adapt)
        settings = {
            "security": {"auth": {"selectedType": "openai"}},
            "model": {"name": "scripted-1"},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            # Its pseudo-terminal loses the output of a quick command when the machine is busy.
            "tools": {"shell": {"enableInteractiveShell": False}},
            # Each of these would ask the model on its own, between the requests that a test counts.
            "memory": {"enableManagedAutoMemory": False},
            "ui": {"enableFollowupSuggestions": False},
        }
        self.machine.write(self.machine.home / ".qwen/settings.json", json.dumps(settings))

    def unattended(self, command, prompt):
        return self.machine.start(*command, "--yolo", "-p", prompt)

    def start(self, prompt, *options, resume=False):
        return self.unattended(["qwen", *options, *["--continue"] * resume], prompt)

    def compact(self):
        self.start("/compress", resume=True).output()
