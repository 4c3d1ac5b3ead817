"""Questions in mid-text to llama.cpp's real server, on each of its three APIs."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from anthropic import Anthropic
from chat import BOUNDARY
from llama import serve
from openai import OpenAI

from sidelog import AskError

MESSAGES = [{"role": "user", "content": "Count from one to twenty in words."}]
REQUEST = {"model": "small", "stream": True, "extra_body": {"temperature": 0, "cache_prompt": False}}


@pytest.fixture(scope="module")
def llama():
    with serve(slots=2) as server:
        yield server


def completions(url, client):
    create = OpenAI(base_url=f"{url}/v1", api_key="none", http_client=client).chat.completions.create
    return (chunk.choices[0].delta.content for chunk in create(**REQUEST, messages=MESSAGES, max_tokens=12))


def responses(url, client):
    create = OpenAI(base_url=f"{url}/v1", api_key="none", http_client=client).responses.create
    return (getattr(event, "delta", "") for event in create(**REQUEST, input=MESSAGES, max_output_tokens=12))


def messages(url, client):
    create = Anthropic(base_url=url, api_key="none", http_client=client).messages.create
    events = create(**REQUEST, messages=MESSAGES, max_tokens=12)
    return (event.delta.text for event in events if event.type == "content_block_delta")


def words(answer):
    """The agents' limit of 12 tokens holds for a side question too, so an answer may be cut off."""
    text = ""
    try:
        for piece in answer:
            text += piece
    except AskError as error:
        if error.reason != "cut-off":
            raise
    return text.strip()


@pytest.mark.parametrize("agent", [completions, responses, messages])
def test_python(llama, tap, agent):
    expected = "".join(filter(None, agent(llama.url, None)))
    pieces = filter(None, agent(llama.url, tap.http_client()))
    begun = next(pieces) + next(pieces)
    answer = tap.ask("What are you doing?", boundary_prompt=BOUNDARY)
    assert json.dumps(begun.strip())[1:-1] in json.dumps(tap.side_request("Well?")["request"])
    assert begun + "".join(pieces) == expected
    assert words(answer)
    assert words(tap.ask("Why?", follow_up=True))


@pytest.mark.parametrize("agent", [completions, responses, messages])
def test_an_answer_that_is_cut_off_gives_its_words_and_then_raises(llama, tap, agent):
    list(agent(llama.url, tap.http_client()))
    answer = tap.ask("Count on to one hundred.", boundary_prompt=BOUNDARY, max_tokens=2)
    assert next(answer)
    with pytest.raises(AskError) as raised:
        list(answer)
    assert raised.value.reason == "cut-off"


def test_a_template_that_refuses_the_shape_is_asked_again_as_portable(tap):
    with serve(template="google-gemma-2-2b-it") as server:
        list(completions(server.url, tap.http_client()))
        with pytest.raises(AskError, match="alternate"):
            list(tap.ask("What did you do?", boundary_prompt=BOUNDARY, profile="standard"))
        assert words(tap.ask("What did you do?", boundary_prompt=BOUNDARY))


def test_node(llama):
    script = """
        import { OpenAI } from "openai";
        import { Tap } from "../../bindings/node/dist/index.js";
        const [baseURL, messages, boundaryPrompt] = JSON.parse(process.argv[1]);
        const tap = new Tap();
        const { completions } = new OpenAI({ baseURL, apiKey: "none", fetch: tap.fetch }).chat;
        const answer = [];
        const chunks = await completions.create({ model: "small", messages, max_tokens: 12, stream: true });
        for await (const chunk of chunks) {
          if (!chunk.choices[0].delta.content || answer.length > 0) continue;
          try {
            for await (const text of tap.ask("Why?", { boundaryPrompt })) answer.push(text);
          } catch (error) {
            if (error.reason !== "cut-off") throw error;
          }
        }
        console.log(answer.join(""));
    """
    command = ["node", "--input-type=module", "--eval", script, json.dumps([f"{llama.url}/v1", MESSAGES, BOUNDARY])]
    assert subprocess.check_output(command, cwd=Path(__file__).parent, timeout=120).strip()


def test_the_cockpit_shows_its_answer(llama, tmp_path):
    log = tmp_path / "session.jsonl"
    said = {"type": "user", "uuid": "u", "parentUuid": None, "sessionId": "s", "message": MESSAGES[0]}
    log.write_text(json.dumps(said) + "\n")
    visit = Path(__file__).parents[2] / "examples/cockpit/test/visit.js"
    options = [log, "--to", "openai", "--endpoint", f"{llama.url}/v1", "--model", "small"]
    command = ["node", visit, "Count from one", "What did I ask for? Answer in three words.", *options]
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    seen = json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment, timeout=300))
    assert seen["errors"] == []
    assert seen["answers"][0].strip()
