"""Scopes, and named conversations in each kind of store. Two `Taps` on one store stand for two workers."""

import asyncio
import contextvars
import gc
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import openai
import pytest
import redis.asyncio
from chat import QUESTION, refusal, shown, text_of
from workers import CHAT, chunk, said, until, whole_reply

import sidelog
from sidelog import _taps

KEY = "made-up"
REPLY = whole_reply(KEY)
STORES = ["directory", "redis", "redis, decoded"]
in_every_store = pytest.mark.parametrize("store", ["memory", *STORES], indirect=True)
on_redis = pytest.mark.parametrize("store", ["redis"], indirect=True)
in_memory = pytest.mark.parametrize("store", ["memory"], indirect=True)


@pytest.fixture(params=STORES)
def store(request, tmp_path):
    if request.param.startswith("redis"):
        options = {"decode_responses": True, "protocol": 2} if "decoded" in request.param else {"protocol": 3}
        return request.getfixturevalue("redis_server").client(**options)
    return tmp_path / "store" if request.param == "directory" else None


@pytest.fixture
def taps(store):
    with sidelog.Taps(store) as taps:
        yield taps


@pytest.fixture
def other(store):
    with sidelog.Taps(store) as taps:
        yield taps


@pytest.fixture(scope="module")
def inner():
    with httpx2.Client() as client:
        yield client


@pytest.fixture
def send(model, taps, inner):
    def send(*texts, through=taps):
        client = openai.OpenAI(base_url=f"{model.url}/v1", api_key=KEY, http_client=through.http_client(inner))
        return client.chat.completions.create(model="m", messages=said(*texts), stream=True)

    return send


@pytest.fixture
def at(model):
    return {"url": model.url + CHAT, "headers": {"authorization": f"Bearer {KEY}"}}


def page(log):
    lines = b"".join(log.sse_stream("ai-sdk")).decode().splitlines()
    return [json.loads(line[6:]) for line in lines if line.startswith("data: {")]


def read_until(stream, words):
    return next(frames for frames in stream if words.encode() in frames)


@in_memory
def test_only_a_turns_own_traffic_is_recorded(taps, send):
    list(send("Before"))
    with taps.turn("a") as tap:
        with taps.aside():
            list(send("Aside"))
        with taps.turn("b"):
            list(send("Nested"))
        list(send("Mine"))
        assert "".join(tap.ask(QUESTION)) == REPLY
    list(send("After"))
    assert (shown(taps["a"].log, "user"), shown(tap.log), shown(taps["b"].log, "user")) == ("Mine", REPLY, "Nested")


@in_memory
def test_a_plain_tap_has_turns_and_asides_too(tap, send):
    with tap.aside():
        list(send("Aside", through=tap))
    with tap.turn() as same:
        list(send("Mine", through=tap))
        assert (same, tap.log.info()["busy"]) == (tap, True)
    assert (shown(tap.log, "user"), tap.log.info()["busy"]) == ("Mine", False)


@in_memory
def test_a_scope_reaches_tasks_and_to_thread_but_other_threads_only_with_its_context(taps, send, caplog):
    def work():
        list(send("Hello"))

    async def in_a_task():
        work()

    async def in_a_thread(function):
        thread = threading.Thread(target=function)
        thread.start()
        thread.join()

    def in_an_executor(function):
        return asyncio.get_running_loop().run_in_executor(None, function)

    def with_context():
        context = contextvars.copy_context()
        return lambda: context.run(work)

    ways = {
        "task": lambda: asyncio.create_task(in_a_task()),
        "to_thread": lambda: asyncio.to_thread(work),
        "executor": lambda: in_an_executor(work),
        "thread": lambda: in_a_thread(work),
        "executor, with context": lambda: in_an_executor(with_context()),
        "thread, with context": lambda: in_a_thread(with_context()),
    }

    async def run():
        for name, start in ways.items():
            async with taps.turn(name):
                await start()

    asyncio.run(run())
    assert [name for name in ways if not shown(taps[name].log)] == ["executor", "thread"]
    assert caplog.text.count("copy_context") == 2


@in_memory
def test_traffic_that_outlives_its_turn_is_unrecorded_with_one_warning(taps, send, model, caplog):
    released = model.hold("Hello")
    with taps.turn("a") as tap:
        stream, context = send("Hello"), contextvars.copy_context()
        next(stream)
    released.set()
    with taps.turn("a"):
        assert text_of(stream) == f"<{KEY}> ends."
        assert text_of(context.run(send, "Late")) == REPLY
    assert (shown(tap.log, "user"), shown(tap.log)) == ("Hello", f"<{KEY}> begins. ")
    assert caplog.text.count("outlives") == 1


@in_every_store
@pytest.mark.parametrize(("error", "end"), [(ValueError, "error"), (KeyboardInterrupt, "other")])
def test_a_turn_that_raises_ends_so_and_its_message_is_not_shown(taps, send, error, end):
    def fail():
        with taps.turn("a"):
            list(send("Hello"))
            raise error("a secret")

    with pytest.raises(error):
        fail()
    events = page(taps["a"].log)
    assert events[-1]["finishReason"] == end
    assert ("ValueError" in json.dumps(events), "a secret" in json.dumps(events)) == (error is ValueError, False)


@in_every_store
@pytest.mark.parametrize("moment", ["entering", "inside"])
def test_a_task_that_is_cancelled_leaves_the_conversation_free(taps, moment):
    async def run():
        inside = asyncio.Event()

        async def turn():
            async with taps.turn("a"):
                inside.set()
                await asyncio.Event().wait()

        task = asyncio.create_task(turn())
        await (inside.wait() if moment == "inside" else asyncio.sleep(0))
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()

    log = taps["a"].log
    asyncio.run(run())
    until(lambda: log.lines()["lines"] and not log.info()["busy"])
    with taps.turn("a"):
        assert log.info()["busy"]


def test_a_second_turn_is_refused_before_its_body_runs(taps, other, send, model):
    with taps.turn("a"):
        for worker in (taps, other):
            with pytest.raises(sidelog.InvalidArgumentError) as raised, worker.turn("a"):
                send("Second", through=worker)
            assert (raised.value.reason, model.requests) == ("conversation-busy", [])
        list(send("Hello"))
    with other.turn("a"):
        list(send("Hello", REPLY, "Go on", through=other))
    assert shown(taps["a"].log, "user") == "HelloGo on"


def test_a_page_that_was_open_before_the_conversation_gets_the_last_words_before_a_pause(taps, other, send, model):
    released, stream = model.hold("Hello"), other["a"].log.sse_stream("web")
    next(stream)
    with taps.turn("a"):
        reply = send("Hello")
        next(reply)
        read_until(stream, "begins")
        released.set()
        list(reply)
    assert b"begins" not in read_until(stream, "ends.")


@in_every_store
def test_any_string_is_an_id_of_its_own(taps, send, tmp_path):
    ids = [
        "",
        ".",
        "..",
        "../up",
        "a/b",
        "A",
        "a",
        "con",
        "nul\0",
        "{x}",
        "a:lease",
        "*",
        "\ud83d",
        "\ufffd",
        "é" * 999,
    ]
    for number, id in enumerate(ids):
        with taps.turn(id):
            list(send(f"I am {number}."))
    assert [shown(taps[id].log, "user") for id in ids] == [f"I am {number}." for number in range(len(ids))]
    assert {path.name for path in tmp_path.iterdir()} <= {"store"}
    with pytest.raises(sidelog.InvalidArgumentError, match="string"):
        taps[7]


def test_looking_at_an_unknown_id_makes_nothing(taps, store):
    tap = taps["nobody"]
    next(tap.log.sse_stream("web"))
    assert (tap.log.events(), tap.threads(), refusal(tap).reason) == ([], [], "no-request")
    assert not (store.exists() if isinstance(store, Path) else store.keys())


@in_every_store
def test_forgetting_deletes_nothing_from_a_store_and_closing_spares_other_holders(taps, send, store, at):
    with taps.turn("a") as held:
        list(send("Hello"))
    with taps["a"] as tap, tap.thread() as thread:
        tap.log.close()
    assert "".join(thread.ask(QUESTION)) == "".join(held.ask(QUESTION)) == REPLY
    taps.forget("a")
    assert (shown(taps["a"].log), refusal(taps["a"]).reason) == (REPLY if store else "", "no-request")
    assert "".join(held.ask(QUESTION, **at)) == REPLY


def test_closing_ends_the_open_turns_and_the_traffic_goes_on(taps, other, send):
    with taps.turn("a"):
        list(send("Hello"))
        taps.close()
        assert shown(other["a"].log, "notice") == "interrupted"
        assert text_of(send("Hello", REPLY, "Go on")) == REPLY
    with pytest.raises(sidelog.BadHandleError):
        taps.turn("a")


def test_a_key_outlasts_its_log_but_not_another_workers_turn(taps, other, send):
    with taps.turn("a"):
        list(send("Hello"))
    assert "".join(taps["a"].ask(QUESTION)) == REPLY
    for number in range(_taps.IDLE_CONVERSATIONS):
        assert refusal(taps[f"other {number}"]).reason == "no-request"
    assert "".join(taps["a"].ask("Again?", follow_up=True)) == REPLY
    with other.turn("a"):
        list(send("Hello", REPLY, "Go on", through=other))
    assert refusal(taps["a"]).reason == "no-request"


def test_a_thread_is_followed_and_superseded_on_another_worker(taps, other, send, model, at):
    with taps.turn("a"):
        list(send("Hello"))
    released, thread = model.hold("Slow?"), taps["a"].thread()
    answer = thread.ask("Slow?")
    next(answer)
    there = other["a"].thread(thread.id[:-1])
    read_until(there.log.sse_stream("web"), "begins")
    assert "".join(there.ask("Quick?", **at)) == REPLY
    released.set()
    with pytest.raises(sidelog.AskError) as raised:
        list(answer)
    assert (raised.value.reason, shown(thread.log, "user")) == ("superseded", "Slow?Quick?")
    assert "".join(thread.ask("Last?")) == REPLY
    assert "Quick?" in model.requests[-1][1]
    with pytest.raises(sidelog.Error) as raised:
        other["a"].thread("missing")
    assert raised.value.reason == "not-found"


@pytest.mark.parametrize("store", ["directory", "redis"], indirect=True)
def test_descriptors_and_handles_follow_the_busy_conversations(taps):
    reply = chunk({"content": "Hi."}) + chunk({}, "stop") + b"data: [DONE]\n\n"
    mock = httpx2.MockTransport(lambda _: httpx2.Response(200, content=iter([reply])))
    client = taps.http_client(httpx2.Client(transport=mock))

    def count():
        gc.collect()
        return len(list(Path("/dev/fd").iterdir())), sum(type(it) is sidelog.Context for it in gc.get_objects())

    descriptors, handles = count()
    held = taps["0"]
    for number in range(80):
        with taps.turn(str(number)) as tap:
            client.post(f"http://127.0.0.1{CHAT}", json={"model": "m", "stream": True, "messages": said("Hello")})
        assert ("".join(tap.ask(QUESTION)), page(tap.log)[-1]["type"]) == ("Hi.", "finish")
    until(lambda: count()[1] <= handles + _taps.IDLE_CONVERSATIONS + 1)
    # Redis has a connection for each thread of the store.
    assert count()[0] <= descriptors + 12
    assert shown(held.log) == "Hi."


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_worker_has_a_watcher_of_its_own(taps, other, send):
    parents = other["a"].log.sse_stream("web")
    next(parents)
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            # A page that nothing wakes would otherwise see the words with its next keep-alive.
            sidelog._sse.KEEP_ALIVE_SECONDS = 600
            stream = other["a"].log.sse_stream("web")
            next(stream)
            os.write(writer, b"x")
            read_until(stream, "ends.")
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writer)
    os.read(reader, 1)
    os.close(reader)
    with taps.turn("a"):
        list(send("Hello"))
    read_until(parents, "ends.")
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("store", ["directory"], indirect=True)
def test_a_directory_that_cannot_be_written_spares_the_agent(taps, store, send, caplog):
    store.write_text("A file is in the way.")
    with taps.turn("a") as tap:
        assert text_of(send("Hello")) == REPLY
        assert refusal(tap).reason == "recording-failed"
    assert caplog.text.count("could not record") == 1
    store.unlink()
    with taps.turn("a"):
        list(send("Hello", REPLY, "Go on"))
    assert "".join(tap.ask(QUESTION)) == REPLY


@on_redis
def test_losing_redis_spares_the_agent_and_the_pages_and_is_reported(taps, other, send, model, redis_server, caplog):
    released, stream = model.hold("Hello"), other["a"].log.sse_stream("web")
    with taps.turn("a") as tap:
        reply = send("Hello")
        next(reply)
        read_until(stream, "begins")
        redis_server.kill()
        released.set()
        assert text_of(reply) == f"<{KEY}> ends."
        until(lambda: "could not record" in caplog.text)
        assert refusal(tap).reason == "recording-failed"
    with taps.turn("b") as unrecorded:
        assert text_of(send("Hi")) == REPLY
        assert refusal(unrecorded).reason == "recording-failed"
    with pytest.raises(sidelog.FileError, match="Redis"):
        other["a"].log.info()

    redis_server.start()
    with taps.turn("a"):
        list(send("Hello", REPLY, "Go on"))
    assert "".join(tap.ask(QUESTION)) == REPLY
    read_until(stream, "Go on")
    assert shown(other["a"].log) == shown(sidelog.Taps(redis_server.client())["a"].log) == REPLY * 2


@on_redis
def test_a_turn_that_was_taken_for_dead_records_no_more(taps, other, send, model, store, at, caplog):
    released, lease = model.hold("Hello"), sidelog.conversation_place("a")["lease"]
    with taps.turn("a") as tap:
        reply = send("Hello")
        next(reply)
        until(lambda: shown(other["a"].log))
        until(lambda: store.delete(lease) and not other["a"].log.info()["busy"])
        released.set()
        assert text_of(reply) == f"<{KEY}> ends."
        until(lambda: "another worker" in caplog.text)
        list(send("Hello", REPLY, "Lost"))
        assert refusal(tap).reason == "recording-failed"
    with other.turn("a"):
        list(send("Hello", f"<{KEY}> begins. ", "Go on", through=other))
    assert tap.log.events() == other["a"].log.events()
    assert (shown(tap.log, "user"), "".join(tap.ask(QUESTION, **at))) == ("HelloGo on", REPLY)


@on_redis
def test_a_quiet_turn_renews_its_lease_and_frees_it(taps, store):
    lease = sidelog.conversation_place("a")["lease"]
    with taps.turn("a"):
        store.persist(lease)
        until(lambda: store.pttl(lease) > 0)
    assert not store.exists(lease)


@on_redis
def test_all_pages_share_one_blocked_connection(other, store):
    with ThreadPoolExecutor() as pool:
        streams = [other[str(number)].log.sse_stream("web") for number in range(20)]
        list(pool.map(next, streams))
    assert until(lambda: store.info()["blocked_clients"]) == 1
    for stream in streams:
        stream.close()
    until(lambda: not any(client["cmd"] == "xread" for client in store.client_list()))


@pytest.mark.parametrize("wrong", [redis.asyncio.Redis(unix_socket_path="unused"), 7])
def test_what_is_no_store_is_refused(wrong):
    with pytest.raises(sidelog.InvalidArgumentError, match=r"`redis\.Redis`"):
        sidelog.Taps(wrong)
