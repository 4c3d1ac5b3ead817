import json

import sidelog


def test_sessions_are_found_by_the_environment_given_or_the_process_s_own(tmp_path, monkeypatch):
    log = tmp_path / ".claude/projects/-work/abc.jsonl"
    log.parent.mkdir(parents=True)
    line = {"type": "user", "uuid": "u", "parentUuid": None, "cwd": "/work", "message": {"content": "Hello"}}
    log.write_text(json.dumps(line) + "\n")
    env = {"HOME": str(tmp_path)}

    [session] = sidelog.list_sessions("/work", env=env)["sessions"]
    assert session.keys() == sidelog.types.Session.__annotations__.keys()
    assert (session["id"], session["title"], session["path"]) == ("abc", "Hello", str(log))
    assert sidelog.list_sessions(id="x", env=env) == {"sessions": [], "warnings": []}

    monkeypatch.setattr("os.environ", env)
    assert sidelog.list_sessions("/work")["sessions"] == [session]


def test_a_saved_child_is_a_session_of_its_agent(sample, tmp_path):
    log, env = sidelog.Log(sample), {"HOME": str(tmp_path)}
    saved = log.save_child("claude-code", question="why?", cwd=tmp_path, env=env)
    [listed] = sidelog.list_sessions(tmp_path, env=env)["sessions"]
    assert (listed["path"], listed["title"]) == (saved["path"], "Side: why?")
    assert saved["command"] == ["claude", "--resume", saved["id"]]
    assert b'"session_meta"' in log.child(agent="codex")


def test_a_hand_over_has_its_title_and_says_what_was_cut(sample, tmp_path):
    log, env = sidelog.Log(sample), {"HOME": str(tmp_path)}
    saved = log.save_child("codex", cwd=tmp_path, env=env, hand_over=True, title="Totals", budget=500)
    assert sidelog.list_sessions(tmp_path, env=env)["sessions"][0]["title"] == "Totals"
    assert saved["cut"]["budget"] == 500 < saved["cut"]["tokens"]
    assert b"take the work over" in log.child(agent="pi", hand_over=True)
