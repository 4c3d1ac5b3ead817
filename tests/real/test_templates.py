"""The chat templates of real models take our request, wherever the parent is cut."""

import json
from pathlib import Path

import pytest
from llama import RefusedError, serve

import sidelog

TEMPLATES = {
    "SmolLM2": None,
    "Gemma 2": "google-gemma-2-2b-it",
    "Gemma 4": "google-gemma-4-31B-it",
    "Mistral Nemo": "mistralai-Mistral-Nemo-Instruct-2407",
    "Mistral Small 3.2": "Mistral-Small-3.2-24B-Instruct-2506",
    "Ministral 3": "mistralai-Ministral-3-14B-Reasoning-2512",
    "Devstral": "unsloth-mistral-Devstral-Small-2507",
    "Qwen 3": "Qwen-Qwen3-0.6B",
    "Qwen 3.5": "Qwen3.5-4B",
    "Llama 3.1": "meta-llama-Llama-3.1-8B-Instruct",
    "gpt-oss": "openai-gpt-oss-120b",
    "DeepSeek V3.1": "deepseek-ai-DeepSeek-V3.1",
    "GLM 4.6": "GLM-4.6",
    "Kimi K2": "Kimi-K2-Instruct",
    "Phi 3.5": "microsoft-Phi-3.5-mini-instruct",
    "Granite 4": "ibm-granite-granite-4.0",
}
STRICT_ABOUT_ROLES = {"Gemma 2", "Mistral Nemo", "Mistral Small 3.2", "Ministral 3"}
# These move the tools to the last user message, so no added message can leave the prompt's start alone.
MOVE_THE_TOOLS = {"Mistral Nemo", "Mistral Small 3.2"}

ROOT = Path(__file__).parents[2]
RECORDING = ROOT / "tests/provider/recordings/openai/reasoning-and-calls.jsonl"
STREAM = [json.loads(line) for line in RECORDING.read_bytes().splitlines()]
PARAMETERS = {"type": "object", "properties": {"path": {"type": "string", "description": "A file"}}}
PARENT = {
    "model": "local",
    "tools": [{"type": "function", "function": {"name": "read", "description": "Reads", "parameters": PARAMETERS}}],
    "messages": [{"role": "system", "content": "You maintain a compiler."}, {"role": "user", "content": "Fix it."}],
}
RESULT = {"role": "tool", "tool_call_id": "call_a", "content": "version = 4"}
QUESTION = "What is left?"


@pytest.fixture(scope="module", params=TEMPLATES)
def family(request):
    return request.param


@pytest.fixture(scope="module")
def server(family):
    with serve(TEMPLATES[family], context=512) as server:
        yield server


def after(parent, *messages):
    return {**parent, "messages": [*parent["messages"], *messages]}


@pytest.mark.parametrize("profile", ["template", "portable"])
def test_every_cut_is_accepted_and_so_is_a_follow_up(server, profile):
    """From before the first token, through reasoning, text and arguments, to two whole calls."""
    for cut in range(len(STREAM) + 1):
        side = sidelog.side_request("openai", PARENT, QUESTION, partial=STREAM[:cut], profile=profile)["request"]
        assert QUESTION in server.prompt(side)
        again = sidelog.side_request("openai", side, "And then?", partial=STREAM[:cut], profile=profile, follow_up=True)
        assert "And then?" in server.prompt(again["request"])


@pytest.mark.parametrize("profile", ["template", "portable"])
def test_a_result_that_has_arrived_is_accepted_and_shown_to_the_model(server, profile):
    # Devstral does not reason, and its template hides the text of a message that does.
    partial = [chunk for chunk in STREAM if "reasoning_content" not in str(chunk)]
    reply = sidelog.accumulate_stream("openai", partial)["message"]
    for parent in [after(PARENT, RESULT), after(PARENT, reply, RESULT)]:
        prompt = server.prompt(
            sidelog.side_request("openai", parent, QUESTION, partial=partial, profile=profile)["request"]
        )
        assert prompt.index("Cargo.lock") < prompt.index(RESULT["content"]) < prompt.index(QUESTION)


def test_a_parent_that_was_sent_with_results_is_kept(server, family):
    call = {"id": "abcDEF123", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    parent = after(PARENT, {"role": "assistant", "tool_calls": [call]}, {**RESULT, "tool_call_id": call["id"]})
    if family == "Gemma 2":
        # It takes no results, so it cannot have answered this parent.
        with pytest.raises(RefusedError, match="must alternate"):
            server.prompt(parent)
        assert QUESTION in server.prompt(
            sidelog.side_request("openai", parent, QUESTION, profile="template")["request"]
        )
        return
    for cut in range(1, len(STREAM) + 1):
        side = sidelog.side_request("openai", parent, QUESTION, partial=STREAM[:cut], profile="template")
        assert side["kept"] == len(parent["messages"])
        assert QUESTION in server.prompt(side["request"])


def test_a_request_from_a_log_is_accepted(server):
    log = sidelog.Log(ROOT / "examples/sample.jsonl")
    assert QUESTION in server.prompt(log.side_request("openai", QUESTION, profile="template")["request"])


def test_the_prompt_starts_as_the_parents_did(server, family):
    side = sidelog.side_request("openai", PARENT, QUESTION, partial=STREAM, profile="template", use_tools=False)
    before, _, _ = server.prompt(PARENT).partition("Fix it.")
    assert server.prompt(side["request"]).startswith(before + "Fix it.") == (family not in MOVE_THE_TOOLS)


def test_check_finds_what_a_strict_template_refuses(server, family):
    standard = sidelog.side_request("openai", PARENT, QUESTION, profile="standard")["request"]
    if family in STRICT_ABOUT_ROLES:
        with pytest.raises(RefusedError, match="alternate"):
            server.prompt(standard)
    assert sidelog.check_request("openai", standard, profile="template")
    assert QUESTION in server.prompt(sidelog.repair_request("openai", standard, profile="template")["request"])
