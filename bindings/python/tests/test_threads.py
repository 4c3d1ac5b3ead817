"""Side threads on a log, with no tap."""

import gc
import json
import shutil

import pytest
from strict_server import Server

import sidelog

MODEL = {"provider": "anthropic", "base": {"model": "m"}}


def words(log):
    return "".join(item["text"] for item in log.view("web")["items"] if item["t"] == "chunk")


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture
def ask(server):
    return lambda thread, question: "".join(thread.ask(question, url=f"{server.url}/v1/messages", **MODEL))


def test_a_thread_is_saved_listed_reopened_and_deleted(sample, tmp_path, server, ask):
    with sidelog.Log(sample) as log, log.thread(dir=tmp_path) as thread:
        assert ask(thread, "What is left?") == "On the side."
    (row,) = sidelog.list_threads(dir=tmp_path, parent=sample)["threads"]
    assert (row["id"], row["title"], row["questions"]) == (thread.id, "Side: What is left?", 1)

    with sidelog.open_thread(thread.id[:8], dir=tmp_path) as reopened:
        assert ask(reopened, "And then?") == "On the side."
    first, second = server.side_requests
    assert second["messages"][: len(first["messages"])] == first["messages"]

    assert sidelog.delete_thread(thread.id, dir=tmp_path) == {"id": thread.id, "path": row["path"]}
    assert sidelog.list_threads(dir=tmp_path)["threads"] == []


def test_save_puts_it_in_the_state_folder(sample, tmp_path, ask):
    env = {"XDG_STATE_HOME": str(tmp_path), "LOCALAPPDATA": str(tmp_path), "HOME": str(tmp_path)}
    thread = sidelog.Log(sample).thread(save=True, env=env)
    ask(thread, "Why?")
    assert (tmp_path / f"sidelog/threads/{thread.id}.jsonl").is_file()
    assert words(sidelog.open_thread(thread.id, env=env).log) == "On the side."


def test_with_its_parent_gone_it_can_only_be_read(sample, tmp_path, ask):
    parent = tmp_path / "parent.jsonl"
    shutil.copy(sample, parent)
    with sidelog.Log(parent) as log, log.thread(dir=tmp_path / "threads") as thread:
        ask(thread, "Why?")
    parent.unlink()
    reopened = sidelog.open_thread(thread.id, dir=tmp_path / "threads")
    assert words(reopened.log) == "On the side."
    with pytest.raises(sidelog.Error) as raised:
        ask(reopened, "And?")
    assert raised.value.reason == "no-parent"


def test_a_thread_keeps_a_parent_that_has_no_file(sample, ask):
    log = sidelog.Log()
    log.append(sample.read_bytes())
    thread = log.thread()
    del log
    gc.collect()
    assert ask(thread, "Why?") == "On the side."


def test_a_log_has_no_url_to_ask_at(sample):
    with pytest.raises(sidelog.AskError, match="url"):
        sidelog.Log(sample).thread().ask("Why?")


def test_a_host_with_its_own_http_only_carries_bytes(sample):
    log = sidelog.Log(sample).thread().log
    post = log.thread_ask("Why?", tools=["bash"], **MODEL)
    assert (post["path"], post["keyHeader"], json.loads(post["body"])["model"]) == ("/v1/messages", "x-api-key", "m")

    def reply(post, block, reason):
        body = {"type": "message", "role": "assistant", "content": [block], "stop_reason": reason}
        return log.thread_read(post["exchange"], json.dumps(body).encode(), status=200, end=True)

    read = reply(post, {"type": "tool_use", "id": "c", "name": "bash", "input": {"command": "ls"}}, "tool_use")
    assert read["calls"] == [{"id": "c", "name": "bash", "arguments": {"command": "ls"}}]
    post = log.thread_next(post["exchange"], [{"content": "two files"}])
    assert (post["done"], b"two files" in post["body"]) == (False, True)
    assert reply(post, {"type": "text", "text": "Two."}, "end_turn")["text"].strip() == "Two."
    done = log.thread_next(post["exchange"])
    assert (done["done"], done["reason"]) == (True, None)


def test_an_answer_that_came_another_way_is_recorded(sample):
    thread = sidelog.Log(sample).thread()
    exchange = thread.log.thread_record(question="Why?", route={"via": "agent"})
    thread.log.thread_record(exchange, text="Because.", end=True)
    assert (words(thread.log), thread.log.info()["thread"]["route"]) == ("Because.", {"via": "agent"})


def test_a_thread_is_taken_up_again_after_an_import(sample, ask):
    with sidelog.Context() as old:
        thread = sidelog.Log(sample, context=old).thread()
        ask(thread, "Why?")
        state = old.export_state()
    new = sidelog.Context()
    new.import_state(state)
    again = sidelog.Thread(sidelog.Log.adopt(new, thread.log.id))
    assert (again.id, ask(again, "And?")) == (thread.id, "On the side.")
