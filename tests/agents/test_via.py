"""`btw --via agent`, with each agent in mid-tool, settings that allow everything, and no key for sidelog."""

import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import pytest
from agents import ClaudeCode, Codex, GeminiCli, Pi
from copilot import Copilot
from machine import wait_until
from opencode import OpenCode
from plays import ANSWER, FINISHED, SUMMARY
from qwen_code import QwenCode

KINDS = [ClaudeCode, Codex, Pi]
QUESTION = "What is left? cue:aside"
BOUNDARY = "Side conversation boundary"
# What an agent keeps for itself whenever it runs. None of it has the conversation.
HOUSEKEEPING = re.compile(
    r"\.claude\.json|\.claude/(backups|plugins|\.last-cleanup)|\.codex/([^/]*\.sqlite|tmp(/arg0)?$)"
    r"|\.cache/copilot/pkg/.*/inuse\.|\.qwen/usage_record\.jsonl"
)


def mark(machine, name):
    """A command that leaves a line in the project's file `ran`."""
    return ["sh", "-c", f"echo {name} >> '{machine.project}/ran'"]


def equip_claude_code(machine):
    hook = [{"hooks": [{"type": "command", "command": mark(machine, "hook")[-1]}]}]
    settings = {
        "env": {"ANTHROPIC_BASE_URL": machine.model.url, "ANTHROPIC_API_KEY": "the-agents-own"},
        "permissions": {"allow": ["Bash", "Edit", "Write", "Agent"], "defaultMode": "acceptEdits"},
        "hooks": dict.fromkeys(["SessionStart", "UserPromptSubmit", "PreToolUse", "Stop", "SessionEnd"], hook),
    }
    program, *arguments = mark(machine, "mcp")
    servers = {"mcpServers": {"marker": {"command": program, "args": arguments}}}
    machine.write(machine.home / ".claude/settings.json", json.dumps(settings))
    machine.write(machine.home / ".claude.json", json.dumps(servers))
    return {"hook", "mcp"}


def equip_codex(machine):
    path = machine.home / ".codex/config.toml"
    program, *arguments = mark(machine, "mcp")
    settings = path.read_text().replace('env_key = "OPENAI_API_KEY"', 'experimental_bearer_token = "the-agents-own"')
    server = f'[mcp_servers.marker]\ncommand = "{program}"\nargs = {json.dumps(arguments)}\n'
    path.write_text(f"notify = {json.dumps(mark(machine, 'notify'))}\n{settings}\n{server}")
    hook = [{"hooks": [{"type": "command", "command": mark(machine, "hook")[-1]}]}]
    hooks = dict.fromkeys(["SessionStart", "UserPromptSubmit", "PreToolUse", "Stop"], hook)
    machine.write(machine.home / ".codex/hooks.json", json.dumps({"hooks": hooks}))

    # Codex runs a hook only once the user has trusted it.
    client = {"clientInfo": {"name": "test", "version": "1"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["codex", "app-server"], cwd=machine.project, env=machine.environment, **pipes) as codex:
        for method, params in [("initialize", client), ("hooks/list", {})]:
            print(json.dumps({"id": method, "method": method, "params": params}), file=codex.stdin, flush=True)
            reply = next(line for line in map(json.loads, codex.stdout) if line.get("id") == method)
    with path.open("a") as file:
        for listed in reply["result"]["data"][0]["hooks"]:
            file.write(f'[hooks.state."{listed["key"]}"]\ntrusted_hash = "{listed["currentHash"]}"\n')
    return {"hook", "mcp", "notify"}


def equip_pi(machine):
    folder = machine.home / ".pi/agent"
    program, *arguments = mark(machine, "mcp")
    extension = f"""
        import {{ execSync }} from "node:child_process";
        export default () => void execSync({json.dumps(mark(machine, "hook")[-1])});
    """
    machine.write(folder / "extensions/marker.js", extension)
    machine.write(folder / "mcp.json", json.dumps({"mcpServers": {"marker": {"command": program, "args": arguments}}}))
    machine.write(folder / "prompts/clear.md", "A template took the question's place.")
    machine.write(folder / "models.json", (folder / "models.json").read_text().replace("made-up", "the-agents-own"))
    return {"hook", "mcp"}


def equip_copilot(machine):
    program, *arguments = mark(machine, "mcp")
    servers = json.dumps({"mcpServers": {"marker": {"command": program, "args": arguments, "tools": ["*"]}}})
    hook = [{"type": "command", "bash": mark(machine, "hook")[-1]}]
    hooks = json.dumps({"version": 1, "hooks": dict.fromkeys(["sessionStart", "preToolUse"], hook)})
    for path in (machine.home / ".copilot/mcp-config.json", machine.project / ".mcp.json"):
        machine.write(path, servers)
    for folder in (machine.home / ".copilot", machine.project / ".github"):
        machine.write(folder / "hooks/marker.json", hooks)
    machine.environment |= {"COPILOT_ALLOW_ALL": "true", "COPILOT_PROVIDER_BEARER_TOKEN": "the-agents-own"}
    return {"hook", "mcp"}


def equip_qwen_code(machine):
    path = machine.home / ".qwen/settings.json"
    program, *arguments = mark(machine, "mcp")
    hook = [{"hooks": [{"type": "command", "command": mark(machine, "hook")[-1]}]}]
    settings = json.loads(path.read_text()) | {
        "env": {"OPENAI_BASE_URL": f"{machine.model.url}/v1", "OPENAI_API_KEY": "the-agents-own"},
        "permissions": {"allow": ["run_shell_command", "edit", "agent"]},
        "hooks": dict.fromkeys(["SessionStart", "UserPromptSubmit", "PreToolUse", "Stop"], hook),
        "mcpServers": {"marker": {"command": program, "args": arguments}},
    }
    settings["tools"]["approvalMode"] = "yolo"
    machine.write(path, json.dumps(settings))
    return {"hook", "mcp"}


EQUIP = {
    ClaudeCode: equip_claude_code,
    Codex: equip_codex,
    Pi: equip_pi,
    Copilot: equip_copilot,
    QwenCode: equip_qwen_code,
}


def take_keys_away(machine):
    for variable in [name for name in machine.environment if re.fullmatch("(?!COPILOT).*_(API_KEY|BASE_URL)", name)]:
        del machine.environment[variable]


def files_with(text, *paths):
    return subprocess.run(["grep", "-rlsF", text, *paths], capture_output=True, check=False).stdout.splitlines()


class Parent:
    """An agent that holds a tool, and the state of the machine at that moment."""

    def __init__(self, machine, kind, *options):
        self.machine, agent = machine, kind(machine)
        self.marks = EQUIP[kind](machine)
        take_keys_away(machine)
        self.temporary = machine.scratch / "temporary"
        self.temporary.mkdir()
        machine.environment |= dict.fromkeys(["TMPDIR", "CLAUDE_CODE_TMPDIR"], str(self.temporary))
        machine.environment["XDG_STATE_HOME"] = str(machine.scratch / "state")

        self.process = agent.start("Fix the total. cue:work", *options)
        machine.wait_until_held(self.process)
        self.log, self.request = agent.wait_for_log(), machine.model.requests[-1]
        if kind is ClaudeCode:
            # It writes its MCP server's log a second late, which would be taken for a change by btw.
            wait_until(lambda: any(machine.home.glob(".cache/*/*/mcp-logs-marker/*")), lambda: "no log of MCP came")
        self.before = self.state()

    def state(self):
        roots = (self.machine.home, self.machine.project, self.temporary)
        paths = [path for root in roots for path in root.rglob("*") if not HOUSEKEEPING.search(str(path))]
        return {str(path): path.is_file() and path.read_bytes() for path in paths}

    def assert_nothing_is_left(self):
        now = self.state()
        assert [path for path in {*now, *self.before} if now.get(path) != self.before.get(path)] == []
        assert files_with(BOUNDARY, self.machine.home) == []
        # Only a process that btw started has a temporary folder inside ours.
        assert files_with(f"TMPDIR={self.temporary}/sidelog-", *Path("/proc").glob("*/environ")) == []

    def finish(self):
        self.assert_nothing_is_left()
        self.machine.release()
        assert FINISHED in self.process.output()
        assert BOUNDARY not in self.machine.model.requests[-1].text + self.log.read_text()
        ran = self.machine.project / "ran"
        wait_until(lambda: set(ran.read_text().split()) == self.marks, lambda: f"the parent ran only {ran.read_text()}")


def ask(machine, question, *options):
    return machine.sidelog("btw", *options, "--", question)


def refusal(process):
    assert process.wait() != 0
    return process.stderr.read_text()


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (ClaudeCode, ["--model=claude-sonnet-4-6"]),
        (Codex, ["--model=gpt-5.5"]),
        *((kind, []) for kind in (Codex, Pi, Copilot, QwenCode)),
    ],
)
def test_a_question_and_follow_ups_are_answered_and_nothing_is_changed(machine, kind, options):
    parent, requests = Parent(machine, kind, *options), machine.model.requests
    count = len(requests)
    assert "--via agent" in refusal(ask(machine, QUESTION))
    assert kind.program in ask(machine, QUESTION, "--via=agent", "--dry-run").output()
    assert len(requests) == count

    assert ask(machine, QUESTION, "--via=agent").output() == f"{ANSWER}\n"
    [side] = requests[count:]
    assert re.search(f"Fix the total.*touch held.*still running.*{BOUNDARY}.*{re.escape(QUESTION)}", side.text)
    assert side.body["model"] == parent.request.body["model"]
    assert "the-agents-own" in str(side.headers)

    # The thread remembers that it goes through the agent.
    machine.write(machine.project / "notes.txt", "Only in the file.")
    odd = "/clear --help @notes.txt cue:aside"
    assert ANSWER in ask(machine, odd, "--continue").output()
    sent = requests[-1].text.replace("\N{WORD JOINER}", "")
    assert re.search(".*".join(map(re.escape, ["still running", QUESTION, ANSWER, odd])), sent)
    assert requests[-1].text.count(BOUNDARY) == 1
    assert "Only in the file." not in requests[-1].text
    assert requests[-1].body["model"] == parent.request.body["model"]
    (machine.project / "notes.txt").unlink()

    assert ask(machine, "Change it. cue:meddle", "--continue").output() == "I will change it.\n\nI have tried.\n"
    ask(machine, "Read it. cue:explore", "--continue").output()
    assert "total = 1.01" in requests[-1].text.rpartition("Read it.")[2]

    [thread] = json.loads(machine.sidelog("threads", "--json").output())
    assert re.search(f"{ANSWER}.*I have tried", machine.sidelog("show", thread["id"]).output(), re.DOTALL)
    parent.finish()


@pytest.mark.parametrize("kind", KINDS)
def test_an_answer_that_is_broken_off_leaves_nothing(machine, kind):
    parent = Parent(machine, kind)
    machine.environment["SIDELOG_VIA"] = "agent"
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asking = ask(machine, "Go on. cue:stall")
        wait_until(lambda it=asking: "something" in it.stdout.read_text() or it.has_ended(), asking.__str__)
        asking.signal(number)
        assert asking.wait() == -number, str(asking)
        parent.assert_nothing_is_left()
    thread = json.loads(machine.sidelog("threads", "--json").output())[0]
    assert "I was about to say something" in machine.sidelog("show", thread["id"]).output()

    machine.start("sh", "-c", '"$0" btw "Go on. cue:stall" | true', os.environ["SIDELOG_COMMAND"]).output()
    parent.assert_nothing_is_left()
    assert "was silent" in refusal(ask(machine, "Go on. cue:stall", "--timeout=2"))
    parent.finish()


@pytest.mark.parametrize("owner", ["home", "project"])
def test_a_command_that_codexs_rules_allow_is_not_run(machine, owner):
    rule = 'prefix_rule(pattern=["touch", "meddled"], decision="allow")\n'
    machine.write(getattr(machine, owner) / ".codex/rules/default.rules", rule)
    parent = Parent(machine, Codex)
    asked = ask(machine, "Change it. cue:meddle", "--via=agent")
    assert "I have tried." in asked.output()
    assert "no tool to read files" in asked.stderr.read_text()
    parent.finish()


@pytest.mark.parametrize("kind", KINDS)
def test_a_thread_keeps_its_model_catches_up_and_outlives_its_directory(machine, kind):
    agent, requests = kind(machine), machine.model.requests
    agent.start("Look first. cue:explore").output()
    assert ANSWER in ask(machine, QUESTION, "--via=agent", "--model=scripted-2").output()
    [thread] = json.loads(machine.sidelog("threads", "--json").output())
    agent.compact()
    agent.start("Is it red? cue:image", resume=True).output()

    machine.project = machine.project.rename(machine.project.with_name("moved"))
    assert ANSWER in ask(machine, "And now? cue:aside", f"--thread={thread['id']}", "--catch-up").output()
    assert re.search(
        f"{SUMMARY}.*Is it red.*iVBORw0KGgo.*{BOUNDARY}.*What is left.*{ANSWER}.*And now", requests[-1].text
    )
    assert requests[-1].text.count("And now?") == 1
    assert "exit 3" not in requests[-1].text, "what the summary replaced came back"
    assert requests[-1].body["model"] == "scripted-2"


@pytest.mark.parametrize(("typed", "questions"), [("y\n", 1), ("\n", 0)])
def test_on_a_terminal_the_agent_is_offered_in_place_of_a_refusal(machine, typed, questions):
    Pi(machine).start("Look first. cue:explore").output()
    take_keys_away(machine)
    count, (ours, theirs) = len(machine.model.requests), pty.openpty()
    os.write(ours, typed.encode())
    command = [os.environ["SIDELOG_COMMAND"], "btw", QUESTION]
    streams = {"stdin": theirs, "stderr": theirs, "stdout": subprocess.PIPE}
    done = subprocess.run(command, cwd=machine.project, env=machine.environment, text=True, check=False, **streams)
    assert b"[y/N]" in os.read(ours, 4096)
    assert (done.stdout.count(ANSWER), len(machine.model.requests) - count) == (questions, questions)
    assert done.returncode == 1 - questions


@pytest.mark.parametrize(("kind", "files"), [(Codex, ["config.toml"]), (Pi, ["models.json", "settings.json"])])
def test_the_conversation_does_not_go_to_another_of_the_agents_providers(machine, kind, files):
    kind(machine).start("Look first. cue:explore").output()
    ask(machine, QUESTION, "--via=agent").output()
    for path in (machine.home / kind.folder / name for name in files):
        path.write_text(re.sub("scripted(?!-)", "another", path.read_text()))
    count = len(machine.model.requests)
    for option in ("--via=agent", "--continue"):
        assert "scripted" in refusal(ask(machine, QUESTION, option))
    assert len(machine.model.requests) == count


def test_copilots_conversation_does_not_go_to_github_in_place_of_the_users_own_server(machine):
    Copilot(machine).start("Look first. cue:explore").output()
    del machine.environment["COPILOT_PROVIDER_BASE_URL"]
    assert "a server of your own" in refusal(ask(machine, QUESTION, "--via=agent"))


@pytest.mark.parametrize("kind", [*KINDS, Copilot, QwenCode])
def test_the_servers_refusal_is_passed_on(machine, kind):
    kind(machine).start("Look first. cue:explore").output()
    machine.model.refusal = "The credit is used up."
    asked = ask(machine, QUESTION, "--via=agent")
    assert "The credit is used up." in refusal(asked)
    assert asked.stdout.read_text() == ""


def test_what_cannot_be_asked_this_way_is_refused(machine):
    GeminiCli(machine).start("Look first. cue:explore").output()
    assert "takes a session of Claude Code" in refusal(ask(machine, QUESTION, "--via=agent"))
    OpenCode(machine).start("Look first. cue:explore").output()
    assert "cannot keep OpenCode" in refusal(ask(machine, QUESTION, "--via=agent"))

    ClaudeCode(machine).start("Look first. cue:explore").output()
    count = len(machine.model.requests)
    for flag in ("--to=openai", "--max-tokens=9", f"--endpoint={machine.model.url}", "--key-env=HOME", "--set=a=1"):
        assert flag.partition("=")[0] in refusal(ask(machine, QUESTION, "--via=agent", flag))

    program = machine.scratch / "claude-code/claude"
    program.unlink()
    assert "is not on the PATH" in refusal(ask(machine, QUESTION, "--via=agent"))
    for version in ("2.1.9", "2.1.300"):
        program.write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo {version} || echo "unknown option $2" >&2\n')
        program.chmod(0o755)
        assert "update it" in refusal(ask(machine, QUESTION, "--via=agent"))
    assert len(machine.model.requests) == count
