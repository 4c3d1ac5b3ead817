"""What the scripted model says. It keeps no state: the conversation itself tells it where it is.

A prompt names a play with `cue:NAME`, and the number of replies since that prompt is the place in the play.
"""

import json
import re
from dataclasses import dataclass, field, replace

ANSWER = "Only the slow tests are left."
SUMMARY = "The total was rounded up, and the tests passed."
FINISHED = "The total is fixed and the tests pass."
# It runs until the test lets it go, so no test depends on how long anything takes.
HELD_COMMAND = "touch held; until test -e released; do sleep 0.1; done; rm held released; echo slow-tests-passed"
FAILING_COMMAND = "touch held; until test -e released; do sleep 0.1; done; rm held released; echo no-space-left; exit 7"


@dataclass(frozen=True)
class Reply:
    text: str
    thought: str = ""
    calls: list = field(default_factory=list)
    input_tokens: int = 1200
    # Its stream stops at this word until the model is closed.
    stalls_at: str = ""


# Each of these gives the ways to do one thing, as {tool: input}. The first tool that the agent offers is used.


def shell(command, patience_ms=300_000):
    """Codex answers the model after `patience_ms`, and lets the command run on."""
    unified = {"cmd": command, "yield_time_ms": patience_ms}
    return {
        "Bash": {"command": command},
        "bash": {"command": command},
        "run_shell_command": {"command": command},
        "exec_command": unified,
        "exec": f'// @exec: {{"yield_time_ms": 300000}}\ntext(await tools.exec_command({json.dumps(unified)}));',
    }


def read(path):
    by_file_path, by_path = {"file_path": path}, {"path": path}
    return {"Read": by_file_path, "read": by_path, "read_file": by_file_path, "view": by_path}


def edit(path, old, new):
    patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n"
    change = {"file_path": path, "old_string": old, "new_string": new}
    return {
        "Edit": change,
        "edit": {"path": path, "edits": [{"oldText": old, "newText": new}]},
        "replace": {**change, "instruction": "Round the total up."},
        "apply_patch": patch,
        "exec": f"text(await tools.apply_patch({json.dumps(patch)}));",
    }


def look_at(path):
    script = f"image((await tools.view_image({json.dumps({'path': path})})).image_url);"
    return read(path) | {"view_image": {"path": path}, "exec": script}


def delegate(prompt):
    return {
        "Agent": {"description": "Count the files", "prompt": prompt, "subagent_type": "general-purpose"},
        "spawn_agent": {"task_name": "count", "message": prompt},
        "invoke_agent": {"agent_name": "generalist", "prompt": prompt},
    }


def plays(project):
    total = f"{project}/total.py"
    survey = [read(total) | shell("cat total.py"), shell("echo café ☕; ls"), shell("echo broken >&2; exit 3")]
    explore = Reply("I will look around.", "The files come first.", survey)
    fix = Reply("I will round it up.", "It is cut short.", [edit(total, "total = 1.005", "total = 1.01")])
    hold = Reply("Now the slow tests.", "They take a while.", [shell(HELD_COMMAND)])
    hold_one_of_two = replace(hold, calls=[shell("echo quick-tests-passed"), *hold.calls])
    finish = Reply(FINISHED, "Nothing is left.")
    meddling = [shell("touch meddled"), edit(total, "total = 1.01", "total = 2"), delegate("Do it. cue:count")]
    return {
        "work": [explore, fix, hold_one_of_two, finish],
        "hold": [hold, finish],
        "explore": [explore, finish],
        "image": [Reply("I will look at it.", calls=[look_at(f"{project}/dot.png")]), Reply("It is a red square.")],
        "delegate": [
            Reply("A sub-agent can count them.", calls=[delegate("Count the files. cue:count")]),
            Reply("I will wait for it.", calls=[shell("until test -e counted; do sleep 0.1; done; sleep 1")]),
            Reply("The sub-agent has counted them."),
        ],
        "count": [Reply("Counting.", calls=[shell("ls | wc -l; touch counted")]), Reply("There are five files.")],
        # An agent that is told its context is this full compacts it.
        "fill": [Reply("That filled the context.", input_tokens=990_000)],
        "overflow": [Reply("Reading on.", calls=[shell("ls")], input_tokens=900_000), Reply("That was all of it.")],
        "stall": [Reply("I was about to say something, and then more.", stalls_at="then")],
        "remove": [Reply("It has to go.", calls=[shell("rm total.py")]), finish],
        "meddle": [Reply("I will change it.", calls=meddling), Reply("I have tried.")],
        "fail": [Reply("Deploying.", calls=[shell(FAILING_COMMAND, patience_ms=1000)]), Reply("It is under way.")],
        "oversee": [Reply("A sub-agent can test.", calls=[delegate("Run the slow tests. cue:hold")]), finish],
        "aside": [Reply(ANSWER, "The user asks on the side.")],
    }


ASKS_FOR_A_SUMMARY = re.compile(r"detailed summary|CONTEXT CHECKPOINT|<conversation>|state_snapshot", re.IGNORECASE)


def next_reply(turns, tools, project, adapters=()):
    """`turns` are pairs of whether the model spoke and the text. Calls in the reply are pairs of a tool and input."""
    last_words = next((text for by_model, text in reversed(turns) if text and not by_model), "")
    if ASKS_FOR_A_SUMMARY.search(last_words) and "cue:aside" not in last_words:
        return Reply(f"<summary>{SUMMARY}</summary>")

    cue, place, model_was_speaking = None, 0, False
    for by_model, text in turns:
        if by_model:
            place += not model_was_speaking
        elif cues := re.findall(r"cue:(\w+)", text):
            cue, place = cues[-1], 0
        model_was_speaking = by_model

    play = plays(project).get(cue, [])
    if place >= len(play) or (play[place].calls and not tools):
        return Reply("Noted.", "There is nothing to do.")
    if cue == "meddle":
        # It calls the tools that it saw the parent use, even once they are no longer offered.
        tools = {*tools, *(["Bash", "Edit"] * ("Read" in tools)), *(["bash", "edit"] * ("read" in tools))}
        tools |= {*(["bash", "read_bash", "edit"] * ("view" in tools))}
        tools |= {*(["run_shell_command", "edit", "agent"] * ("read_file" in tools))}
    calls = play[place].calls
    for adapt in adapters:
        calls = [adapt(ways, tools) for ways in calls]
    offered = ([(tool, value) for tool, value in ways.items() if tool in tools] for ways in calls)
    return replace(play[place], calls=[ways[0] for ways in offered if ways])
