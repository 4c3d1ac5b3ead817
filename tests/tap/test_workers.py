"""Many people on two worker processes that share a directory or Redis."""

import random
import re
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from chat import shown
from workers import Workers, open_store, until, whole_reply

import sidelog

PEOPLE = [f"person-{number}" for number in range(50)]


@pytest.fixture(params=["directory", "redis"])
def store(request, tmp_path):
    return str(tmp_path / "store") if request.param == "directory" else request.getfixturevalue("redis_server").url


@pytest.fixture
def pool():
    with ThreadPoolExecutor(3 * len(PEOPLE)) as pool:
        yield pool


@pytest.fixture
def workers(store, model, pool):
    workers = Workers(store, model)
    yield workers
    workers.close()


def text_of(page):
    return "".join(event["delta"] for event in page if event["type"] == "text-delta")


def test_fifty_people_who_begin_with_the_same_word_are_kept_apart(workers, model, pool, store):
    routes = random.Random(26)
    keys = {id: f"key-of-{id}" for id in PEOPLE}

    def everybody(work):
        return dict(zip(PEOPLE, pool.map(work, PEOPLE), strict=True))

    def converse(history):
        """All replies are in mid-text at once, while the other worker serves their pages and questions."""
        home, prompt = {id: routes.randrange(2) for id in PEOPLE}, history(PEOPLE[0])[-1]
        released, before = model.hold(prompt), len(model.requests)
        turns = {id: pool.submit(workers.call, home[id], "turn", id=id, key=keys[id], texts=history(id)) for id in home}
        until(lambda: len(model.requests) == before + len(PEOPLE))
        until(lambda: all(taps[id].log.info()["busy"] for id in PEOPLE))
        pages = {id: pool.submit(workers.page, 1 - home[id], id) for id in PEOPLE}
        until(lambda: all("begins" in workers.pages[id] for id in PEOPLE))

        def meanwhile(id):
            here, other, reply = home[id], 1 - home[id], whole_reply(keys[id])
            for worker in (here, other):
                assert workers.call(worker, "turn", id=id, key="x", texts=["Hi"]) == "refused: conversation-busy"
            assert workers.call(other, "ask", id=id, question="No key?") == "refused: no-request"
            assert workers.call(here, "ask", id=id, question=f"First of {prompt}?") == reply
            assert workers.call(other, "ask", id=id, question="Second?", key=keys[id], follow_up=True) == reply
            assert workers.call(here, "ask", id=id, question="Third?", follow_up=True) == reply

        everybody(meanwhile)
        released.set()
        for id in PEOPLE:
            assert turns[id].result() == text_of(pages[id].result()) == whole_reply(keys[id])
            assert pages[id].result()[-1]["type"] == "finish"

    taps = sidelog.Taps(open_store(store))
    converse(lambda id: ["Hello"])
    converse(lambda id: ["Hello", whole_reply(keys[id]), "Go on"])

    assert len(model.requests) == 2 * 4 * len(PEOPLE)
    for key, body in model.requests:
        assert set(re.findall(r"<(key-[\w-]+)>", body)) == ({key} if "?" in body or "Go on" in body else set())
        assert "Third?" not in body or ("First of" in body and "Second?" in body)
    for id in PEOPLE:
        items = taps[id].log.view("web")["items"]
        words = "".join(item["text"] for item in items if item["t"] in ("user", "chunk"))
        assert words == f"Hello{whole_reply(keys[id])}Go on{whole_reply(keys[id])}"
        titles = {thread.title for thread in taps[id].threads()}
        assert {"Side: First of Hello?", "Side: First of Go on?"} == titles


@pytest.mark.parametrize("victim", [0, 1], ids=["page on asyncio", "page on threads"])
def test_the_pages_of_a_worker_that_is_killed_end_and_the_conversations_go_on(
    workers, model, pool, store, victim, request
):
    model.hold("Hello")
    people, other = PEOPLE[:10], 1 - victim
    turns = [pool.submit(workers.call, victim, "turn", id=id, key=id, texts=["Hello"]) for id in people]
    until(lambda: len(model.requests) == len(people))
    pages = [pool.submit(workers.page, other, id) for id in people]
    until(lambda: all("begins" in workers.pages[id] for id in people))

    workers.processes[victim].kill()
    assert all(isinstance(turn.exception(), httpx2.TransportError) or not turn.result() for turn in turns)
    if store.startswith("unix:"):
        # Brings forward the moment at which the leases run out by themselves.
        with request.getfixturevalue("redis_server").client() as client:
            assert all(client.pexpire(sidelog.conversation_place(id)["lease"], 200, lt=True) for id in people)

    taps = sidelog.Taps(open_store(store))
    for id, page in zip(people, pages, strict=True):
        assert text_of(page.result()) == f"<{id}> begins. "
        assert shown(taps[id].log, "notice") == "interrupted"
        texts = ["Hello", f"<{id}> begins. ", "Go on"]
        assert workers.call(other, "turn", id=id, key=id, texts=texts) == whole_reply(id)
