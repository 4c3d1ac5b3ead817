"""OpenCode: how it is pointed at the scripted model, started and resumed."""

import json

from agents import Agent


def in_its_shapes(ways, tools):
    """pi has tools of the same names, with other arguments."""
    if "todowrite" not in tools and "webfetch" not in tools:
        return ways
    own = {}
    if "Read" in ways:
        own["read"] = {"filePath": ways["Read"]["file_path"]}
    if "Bash" in ways:
        own["bash"] = {**ways["Bash"], "description": "Runs a command"}
    if change := ways.get("Edit"):
        old, new = change["old_string"], change["new_string"]
        own["edit"] = {"filePath": change["file_path"], "oldString": old, "newString": new}
    if "Agent" in ways:
        own["task"] = {**ways["Agent"], "subagent_type": "general"}
    return own or ways


class OpenCode(Agent):
    format, api, program = "opencode", "openai", "opencode"
    package_program = "opencode-linux-*/bin/opencode"
    own_words = "You are opencode"
    folder, log_pattern = ".local/share/opencode", "opencode.db"

    def configure(self):
        switches = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        self.machine.environment |= {f"OPENCODE_DISABLE_{name}": "1" for name in switches} | {"OPENCODE_PURE": "1"}
        model = {
            "limit": {"context": 200_000, "output": 8000},
            "modalities": {"input": ["text", "image"], "output": ["text"]},
        }
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.machine.model.url}/v1", "apiKey": "made-up"},
            "models": {"scripted-1": model},
        }
        settings = {
            "provider": {"scripted": provider},
            "enabled_providers": ["scripted"],
            "model": "scripted/scripted-1",
            "permission": "allow",
            "share": "disabled",
            "agent": {"title": {"disable": True}},
        }
        self.machine.write(self.machine.home / ".config/opencode/opencode.json", json.dumps(settings))
        self.machine.model.adapters.append(in_its_shapes)

    def unattended(self, command, prompt):
        # `opencode run` puts quotes around an argument that has a space.
        return self.machine.start(command[0], "run", *command[1:], "--", *prompt.split(" "))

    def start(self, prompt, *options, resume=False):
        return self.unattended(["opencode", *options, *["--continue"] * resume], prompt)
