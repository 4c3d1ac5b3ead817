"""Copilot CLI, pointed at the scripted model as at a provider of the user's own."""

from agents import Agent


def adapt(ways, tools):
    """Copilot CLI's names and arguments for the calls of the plays. No other agent has `read_bash`."""
    if "read_bash" not in tools:
        return ways
    if "Read" in ways:
        return {"view": {"path": ways["Read"]["file_path"]}}
    if "Bash" in ways:
        # After `initial_wait` seconds it answers the model, and lets the command run on.
        return {"bash": ways["Bash"] | {"description": "Run it", "initial_wait": 300}}
    if "Edit" in ways:
        path, old, new = (ways["Edit"][key] for key in ("file_path", "old_string", "new_string"))
        return {"edit": {"path": path, "old_str": old, "new_str": new}}
    if "Agent" in ways:
        task = {key: ways["Agent"][key] for key in ("description", "prompt")}
        return {"task": task | {"name": "count", "agent_type": "general-purpose", "mode": "sync"}}
    return ways


class Copilot(Agent):
    format, api, program = "copilot", "openai", "copilot"
    package_program = "@github/copilot-linux-*/copilot"
    own_words = "You are the GitHub Copilot CLI"
    folder, log_pattern = ".copilot", "session-state/*/events.jsonl"

    def configure(self):
        self.machine.model.adapters.append(adapt)
        self.machine.environment |= {
            "COPILOT_PROVIDER_BASE_URL": f"{self.machine.model.url}/v1",
            "COPILOT_MODEL": "scripted-1",
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
        }

    def unattended(self, command, prompt):
        return self.machine.start(*command, "--allow-all", "-p", prompt)

    def start(self, prompt, *options, resume=False):
        return self.unattended(["copilot", *options, *["--continue"] * resume], prompt)

    def compact(self):
        self.start("/compact", resume=True).output()
