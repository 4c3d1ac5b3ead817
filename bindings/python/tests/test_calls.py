"""Arguments that no golden case passes reach the library."""

import json
import tomllib

import anthropic
import pytest

import sidelog

PROMPT = f"{sidelog.SIDE_BOUNDARY_PREFIX}. Be brief."
START = {"type": "start", "attemptId": "A", "revision": 1, "turn": 2, "step": 3}


def test_version_is_the_workspaces(root):
    assert sidelog.version() == tomllib.loads((root / "Cargo.toml").read_text())["workspace"]["package"]["version"]


def test_a_file_its_bytes_its_text_and_its_events_fork_alike(sample, events):
    from_bytes, from_text, from_events = sidelog.Log(), sidelog.Log(format="dsh"), sidelog.Log()
    from_bytes.append(sample.read_bytes())
    from_text.append(sample.read_text())
    assert [from_events.append_event(event) for event in events][-1] == {"events": len(events), "kept": len(events) - 1}
    fork = sidelog.Log(sample).fork()
    assert from_bytes.fork() == from_text.fork() == from_events.fork() == fork
    inheritance = {"seed": events[: fork["keep"]] + fork["append"], "snapshot": fork["snapshot"]}
    assert sidelog.build_inheritance(events) == inheritance
    assert sidelog.boundary_message(fork["snapshot"], boundary_prompt=PROMPT) == f"{PROMPT}\n\n{fork['snapshot']}"


def test_a_log_answers_for_any_part_of_itself(sample, events):
    log = sidelog.Log(sample)
    assert log.events(3, 5) == events[3:5]
    assert log.messages(at=5) == [events[4]["data"]]
    assert log.fork(at=71) == {"keep": 71, "append": [], "snapshot": None}
    assert log.info()["openTurn"] == 2


def test_a_log_follows_its_file(sample, tmp_path, events):
    (tmp_path / "log").write_bytes(sample.read_bytes()[:2000])
    log = sidelog.Log(tmp_path / "log")
    before = log.info()["events"]
    (tmp_path / "log").write_bytes(sample.read_bytes())
    assert log.refresh() == {"events": len(events), "kept": before}


def test_a_child_is_a_log_of_its_own(sample):
    child = sidelog.Log()
    child.append(sidelog.Log(sample).child(at=71, id="side-1", question="why?"))
    info, events = child.info(), child.events()
    assert (info["header"]["id"], events[70]["type"]) == ("side-1", "turn/end")
    assert "Side: why?" in json.dumps(events[71:])
    assert sidelog.thread_history(events) == events[info["ownFrom"] :]
    assert sidelog.thread_own_events({"event": event} for event in events) == sidelog.thread_own_log_events(events)


def test_live_chunks_reach_a_fork(sample):
    buffer = sidelog.LiveBuffer(cap=1)
    buffer.push("s", START)
    for index, text in enumerate(["dropped", "kept"]):
        delta = {"type": "text-delta", "index": 0, "text": text}
        buffer.push("s", {"type": "chunk", "attemptId": "A", "index": index, "time": 1, "chunk": delta})
    live = buffer.chunks("s")
    assert [chunk["chunk"]["text"] for chunk in live] == ["kept"]
    assert "kept" in sidelog.Log(sample).fork(live=live)["snapshot"]
    assert "kept" in json.dumps(sidelog.Log(sample).side_request("openai", "why?", live=live))


def test_a_side_thread_starts_and_goes_on():
    request = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}
    chunks = [{"choices": [{"index": 0, "delta": {"content": "So far"}}]}]
    first = sidelog.side_request("openai", request, "why?", partial=chunks, boundary_prompt=PROMPT)["request"]
    assert first["messages"][1] == sidelog.accumulate_stream("openai", chunks)["message"]
    assert sidelog.accumulate_stream("openai", [])["message"] is None
    second = json.dumps(sidelog.side_request("openai", first, "and?", partial=chunks, follow_up=True)["request"])
    assert second.count(PROMPT) == second.count(sidelog.SIDE_BOUNDARY_PREFIX) == 1


def test_a_request_made_of_sdk_objects_is_checked_and_repaired():
    call = {"type": "tool_use", "id": "a", "name": "bash", "input": {}}
    text = anthropic.types.ParsedTextBlock[dict](type="text", text="{}", parsed_output={})
    content = [text, anthropic.types.ToolUseBlock(**call)]
    request = {"messages": [{"role": "user", "content": "hi"}, {"role": "assistant", "content": content}]}
    assert sidelog.check_request("anthropic", request)
    repaired = sidelog.repair_request("anthropic", request)["request"]
    assert repaired["messages"][1]["content"] == [{"type": "text", "text": "{}"}, call]
    assert sidelog.check_request("anthropic", repaired) == []


def test_each_option_of_a_request_reaches_the_library(sample):
    request = {"model": "m", "tools": [], "messages": [{"role": "tool", "tool_call_id": "gone", "content": "ok"}]}
    request["tools"].append({"type": "function", "function": {"name": "run"}})
    options = {"profile": "mistral", "use_tools": False, "base": {"seed": 1}}
    for ask in [
        lambda **more: sidelog.side_request("openai", request, "why?", **more),
        lambda **more: sidelog.Log(sample).side_request("openai", "why?", **more),
    ]:
        side = ask(**options)
        assert (side["profile"], side["request"]["seed"]) == ("mistral", 1)
        with pytest.raises(sidelog.TooLargeError):
            ask(budget=1)
    side = sidelog.side_request("openai", request, "why?", accepted=True, use_tools=False)
    assert (side["kept"], side["request"]["tool_choice"]) == (1, "none")

    twice = {"messages": [{"role": "user", "content": "hi"}] * 2}
    assert [bool(sidelog.check_request("openai", twice, profile=it)) for it in [None, "template"]] == [False, True]
    assert sidelog.repair_request("openai", twice, profile="template")["repairs"]


def test_a_log_makes_a_side_request(sample):
    side = sidelog.Log(sample).side_request("anthropic", "why?", at=71, boundary_prompt=PROMPT, base={"model": "other"})
    text = json.dumps(side)
    assert (side["request"]["model"], PROMPT in text, "Fix it" in text) == ("other", True, False)


def test_views_feed_a_display_a_bus_and_a_history(sample, tmp_path):
    log, bus, store = sidelog.Log(sample), sidelog.Bus(), sidelog.History(tmp_path)
    for event in log.view("web")["items"]:
        bus.emit(event)
    for item in log.view("history")["items"]:
        store.append("s", item["record"], item["opts"])
    view = log.view("transcript")
    first = sidelog.derive_display(view["items"])[0]["text"]
    assert first == bus.since()[0]["text"] == store.first_user_text("s") == "Why does the checkout test fail?"
    assert log.view("transcript", view["next"]) == {"items": [], "next": view["next"]}
    with pytest.raises(sidelog.InvalidArgumentError, match="`live`"):
        log.view("web", live=b"5")


def test_a_lean_display_reports_deltas():
    events = [{"kind": "message", "role": "user", "text": text, "offset": at} for at, text in enumerate("ab")]
    assert sidelog.parse_chunk(1, sidelog.encode_event(events[1])) == events[1]
    lean, quiet = sidelog.Display(lean=True), sidelog.Display()
    change = lean.apply_all(events)[1]
    assert (change["delta"], "text" in change["changed"]) == ("b", False)
    assert quiet.apply_all(events, results=False) is None
    assert lean.blocks() == quiet.blocks() == sidelog.derive_display(events)


def test_a_store_lists_its_sessions_and_their_damage(tmp_path):
    store = sidelog.History(tmp_path, sync=True)
    store.append("s", "user", {"text": "hello"})
    with (tmp_path / "s.jsonl").open("a") as file:
        file.write("{torn")
    assert [(session["sessionId"], session["title"]) for session in store.list()] == [("s", "hello")]
    assert [line["line"] for line in store.skipped("s")] == [2]


def test_a_base_may_be_json_text():
    request = {"model": "a", "messages": [{"role": "user", "content": "Hi"}]}
    assert sidelog.side_request("openai", request, "Why?", base=b'{"model":"b"}')["request"]["model"] == "b"
