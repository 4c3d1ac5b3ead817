"""Claude Code, Codex, pi and Gemini CLI: how each is pointed at the scripted model, started and made to compact."""

import json
import os
from pathlib import Path

from machine import wait_until


def installed(pattern):
    return next((Path(os.environ["SIDELOG_AGENTS"]) / "node_modules").glob(pattern))


class Agent:
    """A subclass says where its program and its logs are, and has `own_words`, which only its instructions hold."""

    def __init__(self, machine):
        self.machine = machine
        # The command that `sidelog fork` prints names the agent as a user's shell knows it.
        programs = machine.scratch / self.format
        programs.mkdir()
        (programs / self.program).symlink_to(installed(self.package_program))
        machine.environment["PATH"] += f":{programs}"
        self.configure()

    def logs(self):
        return sorted((self.machine.home / self.folder).glob(self.log_pattern), key=lambda path: path.stat().st_mtime)

    def wait_for_log(self, among=1):
        """The newest of exactly `among` logs, once it has the held call and has stopped growing.

        Agents write a moment after they act, so the file may not exist when the call begins.
        """
        seen = []

        def is_settled():
            seen.extend((log, log.stat().st_size) for log in self.logs()[-1:])
            return len(seen) >= 10 and len(set(seen[-10:])) == 1 and "touch held" in seen[-1][0].read_text()

        wait_until(is_settled, lambda: f"the newest of {self.logs()} never had the held call")
        assert len(self.logs()) == among, self.logs()
        return seen[-1][0]

    def compact(self):
        self.start("Read all of it. cue:fill", resume=True).output()


class ClaudeCode(Agent):
    format, api, program = "claude-code", "anthropic", "claude"
    package_program = "@anthropic-ai/claude-code-linux-*/claude"
    own_words = "skills are available"
    folder, log_pattern = ".claude", "projects/*/*.jsonl"

    def configure(self):
        self.machine.environment |= {
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_TMPDIR": str(self.machine.scratch),
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_TELEMETRY": "1",
        }

    def unattended(self, command, prompt):
        return self.machine.start(*command, "--permission-mode=acceptEdits", "--allowedTools=Bash", "-p", prompt)

    def start(self, prompt, *options, resume=False):
        return self.unattended(["claude", *options, *["--continue"] * resume], prompt)

    def compact(self):
        self.start("/compact", resume=True).output()


class Codex(Agent):
    format, api, program = "codex", "openai-responses", "codex"
    package_program = "@openai/codex-linux-*/vendor/*/bin/codex"
    own_words = "You are Codex"
    folder, log_pattern = ".codex", "sessions/*/*/*/*.jsonl"

    def configure(self):
        settings = f"""
            model_provider = "scripted"
            approval_policy = "never"
            sandbox_mode = "danger-full-access"
            web_search = "disabled"
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            otel.metrics_exporter = "none"

            [features]
            api_key_model_discovery = false
            apps = false
            daemon_auto_start = false
            daemon_updates = false
            plugins = false

            [model_providers.scripted]
            name = "scripted"
            base_url = "{self.machine.model.url}/v1"
            env_key = "OPENAI_API_KEY"
            wire_api = "responses"

            [projects."{self.machine.project}"]
            trust_level = "trusted"
        """
        self.machine.write(self.machine.home / ".codex/config.toml", settings)

    def unattended(self, command, prompt):
        return self.machine.start(command[0], "exec", *command[1:], "--", prompt)

    def start(self, prompt, *options, resume=False):
        return self.unattended(["codex", *["resume", "--last"] * resume, *options], prompt)


class Pi(Agent):
    format, api, program = "pi", "anthropic", "pi"
    package_program = ".bin/pi"
    own_words = "inside pi"
    folder, log_pattern = ".pi/agent", "sessions/*/*.jsonl"
    pi_api, url_path = "anthropic-messages", ""

    def configure(self):
        self.machine.environment |= {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}
        provider = {
            "baseUrl": self.machine.model.url + self.url_path,
            "api": self.pi_api,
            "apiKey": "made-up",
            "models": [{"id": "scripted-1", "reasoning": True, "input": ["text", "image"]}],
        }
        settings = {"defaultProvider": "scripted", "defaultModel": "scripted-1", "compaction": {"keepRecentTokens": 10}}
        folder = self.machine.home / ".pi/agent"
        self.machine.write(folder / "models.json", json.dumps({"providers": {"scripted": provider}}))
        self.machine.write(folder / "settings.json", json.dumps(settings))

    def unattended(self, command, prompt):
        return self.machine.start(*command, "-p", prompt)

    def start(self, prompt, *options, resume=False):
        return self.unattended(["pi", *options, *["--continue"] * resume], prompt)


class PiOnChatCompletions(Pi):
    api, pi_api, url_path = "openai", "openai-completions", "/v1"


class PiOnResponses(Pi):
    api, pi_api, url_path = "openai-responses", "openai-responses", "/v1"


class PiOnItsOwnClaude(Pi):
    def configure(self):
        super().configure()
        folder = self.machine.home / ".pi/agent"
        providers = {"anthropic": {"baseUrl": self.machine.model.url}}
        settings = {"defaultProvider": "anthropic", "defaultModel": "claude-opus-5-5"}
        self.machine.write(folder / "models.json", json.dumps({"providers": providers}))
        self.machine.write(folder / "settings.json", json.dumps(settings))


class GeminiCli(Agent):
    format, api, program = "gemini-cli", "gemini", "gemini"
    package_program = ".bin/gemini"
    own_words = "Gemini CLI"
    folder, log_pattern = ".gemini", "tmp/*/chats/*.jsonl"

    def configure(self):
        self.machine.environment |= {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False},
            "tools": {"useRipgrep": False},
        }
        self.machine.write(self.machine.home / ".gemini/settings.json", json.dumps(settings))

    def start(self, prompt, *options, resume=False):
        resuming = ["--resume", "latest"] * resume
        return self.machine.start("gemini", "-m", "gemini-2.5-pro", "--yolo", *options, *resuming, "-p", prompt)

    def compact(self):
        # It forgets how full the context is when it exits, so it must overflow within one turn.
        self.start("Read all of it. cue:overflow", resume=True).output()
