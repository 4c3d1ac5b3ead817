"""What a Python tap records, and that the parent cannot tell that it is there."""

import asyncio
import gc
import gzip
import json
import os
import subprocess
import sys
import weakref
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import openai
import pytest
from chat import (
    QUESTION,
    async_completions,
    completions,
    read_two_words,
    refusal,
    request,
    seen_by_a_question,
    shown,
    text_of,
)
from sdk_agents import KEY, PROMPT
from server import ANSWER, WORKING
from workers import until

import sidelog


@pytest.mark.parametrize("script", [[500, 429], ["gzip"], ["redirect"]], ids=["retries", "gzip", "redirect"])
def test_a_reply_is_recorded_once_however_it_came(server, tap, script):
    server.start(*script)
    assert text_of(completions(server, tap.http_client()).create(**request())) == WORKING
    assert "".join(tap.ask(QUESTION)) == ANSWER
    side = server.requests[-1]
    assert side["path"] == "/v1/chat/completions"
    assert (side["text"].count(PROMPT), side["text"].count(WORKING)) == (1, 1)
    assert "the script says no" not in side["text"]
    assert (shown(tap.log, "user"), shown(tap.log)) == (PROMPT, WORKING)


def test_a_log_that_the_host_holds_grows_with_what_was_read_and_no_more(server, tap):
    server.start("hold")
    log = tap.log
    stream = completions(server, tap.http_client()).create(**request())
    assert shown(log) == ""
    read_two_words(stream)
    assert shown(log) == "Running two "
    server.released.set()
    list(stream)
    assert shown(log) == WORKING


def test_a_follower_learns_what_a_retry_took_back(server, tap):
    server.start(500)
    client, followed = tap.http_client(), []
    for _ in range(2):
        client.post(f"{server.url}/v1/chat/completions", json=request())
        start = tap.log.refresh()["kept"] << 24
        followed = [item for item in followed if item["offset"] < start] + tap.log.view("web", start)["items"]
    assert followed == tap.log.view("web")["items"]
    assert tap.log.refresh() == dict.fromkeys(["events", "kept"], tap.log.info()["events"])


@pytest.mark.parametrize("how", ["closed", "dropped", "broken"])
def test_an_aborted_stream_keeps_its_text_and_is_no_longer_open(server, tap, how):
    server.start("drop" if how == "broken" else "hold")
    stream = completions(server, tap.http_client()).create(**request())
    read_two_words(stream)
    if how == "closed":
        stream.close()
    elif how == "dropped":
        del stream
        gc.collect()
    else:
        with pytest.raises(openai.APIConnectionError):
            list(stream)
    assert "Running two" in seen_by_a_question(tap)
    assert shown(tap.log, "notice") == "interrupted"


def test_a_cancelled_async_parent_ends_its_reply(server, tap):
    async def run():
        begun = asyncio.Event()

        async def parent():
            async for chunk in await async_completions(server, tap.async_http_client()).create(**request()):
                if chunk.choices[0].delta.content == "two ":
                    begun.set()

        task = asyncio.create_task(parent())
        await begun.wait()
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()

    server.start("hold")
    asyncio.run(run())
    assert (shown(tap.log), shown(tap.log, "notice")) == ("Running two ", "interrupted")


def test_a_response_that_is_dropped_unread_is_freed_at_once(server, tap):
    client = tap.http_client()
    sent = client.build_request("POST", f"{server.url}/v1/chat/completions", json=request())
    response = weakref.ref(client.send(sent, stream=True))
    assert response() is None
    assert shown(tap.log, "notice") == "interrupted"


def test_an_async_response_may_be_opened_and_then_read_whole(server, tap):
    async def run():
        url = f"{server.url}/v1/chat/completions"
        async with tap.async_http_client() as client, client.stream("POST", url, json=request()) as response:
            assert b"[DONE]" in await response.aread()

    asyncio.run(run())
    assert shown(tap.log) == WORKING


def test_a_reader_of_fixed_pieces_leaves_nothing_out(server, tap):
    with tap.http_client().stream("POST", f"{server.url}/v1/chat/completions", json=request()) as response:
        assert len(list(response.iter_bytes(1_000_000))) == 1
    assert type(response) is httpx2.Response
    assert shown(tap.log) == WORKING


def test_other_requests_pass_through(server, tap):
    client = tap.http_client()
    client.get(f"{server.url}/v1/models").raise_for_status()
    client.post(f"{server.url}/v1/files", files={"file": b"\xff"}).raise_for_status()
    client.post(f"{server.url}/v1/embeddings", json={"model": "small", "input": "a"}).raise_for_status()
    client.post(f"{server.url}/v1/responses/r/cancel", headers={"content-type": "application/json"}).raise_for_status()
    assert refusal(tap).reason == "no-request"

    list(completions(server, client).create(**request()))
    client.post(f"{server.url}/v1/messages/count_tokens", json=request("Count this.")).raise_for_status()
    assert "Count this." not in seen_by_a_question(tap)


def test_a_recording_fault_spares_the_parent_and_bars_questions(server, tap, caplog):
    client = tap.http_client()
    body = json.dumps(request()).encode()
    headers = {"content-type": "application/json", "content-length": str(len(body))}
    assert "Running " in client.post(f"{server.url}/v1/chat/completions", content=iter([body]), headers=headers).text
    assert "could not record" in caplog.text
    assert text_of(completions(server, client).create(**request())) == WORKING
    assert refusal(tap).reason == "recording-failed"

    tap.reset()
    list(completions(server, client).create(**request()))
    assert "".join(tap.ask(QUESTION)) == ANSWER


@pytest.mark.parametrize("close", [sidelog.Tap.close, sidelog.Tap.reset, lambda tap: tap.log.close()])
def test_closing_in_mid_reply_spares_the_parent(server, tap, close, caplog):
    server.start("hold")
    chat = completions(server, tap.http_client())
    stream = chat.create(**request())
    read_two_words(stream)
    close(tap)
    server.released.set()
    assert "Running two " + text_of(stream) == WORKING
    assert text_of(chat.create(**request())) == WORKING
    assert not caplog.records


def test_a_view_sends_through_the_hosts_client_and_leaves_it_open(server, tap):
    sent = []
    with httpx2.Client(headers={"x-team": "a"}, event_hooks={"request": [sent.append]}) as inner:
        with tap.http_client(inner) as view:
            list(completions(server, view).create(**request()))
        assert not inner.is_closed
        assert "".join(tap.ask(QUESTION)) == ANSWER
    assert [request.headers["x-team"] for request in sent] == ["a", "a"]
    with pytest.raises(TypeError, match=r"httpx2\.AsyncClient"):
        tap.async_http_client(inner)


def test_a_view_of_the_aiohttp_client(server, tap):
    async def run():
        async with openai.DefaultAioHttpClient() as inner:
            stream = await async_completions(server, tap.async_http_client(inner)).create(**request())
            assert text_of([chunk async for chunk in stream]) == WORKING
            return "".join([piece async for piece in tap.ask_async(QUESTION)])

    assert asyncio.run(run()) == ANSWER
    assert WORKING in server.requests[-1]["text"]


def test_the_environments_proxy_is_used(server, tap, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", server.url)
    list(completions(server, tap.http_client()).create(**request()))
    list(tap.ask(QUESTION))
    # Only a proxy is sent the whole URL.
    assert [request["path"] for request in server.requests] == [f"{server.url}/v1/chat/completions"] * 2


def test_questions_from_other_threads_lose_no_byte(server, tap):
    words = "".join(f"word{number} " for number in range(3000))
    server.start({"text": words, "call": "bash"})

    def parent():
        with tap.http_client().stream("POST", f"{server.url}/v1/chat/completions", json=request()) as response:
            for _ in response.iter_bytes(97):
                pass

    def follow():
        while not running.done():
            tap.log.info()

    with ThreadPoolExecutor() as pool:
        running = pool.submit(parent)
        for task in [pool.submit(follow), pool.submit(follow), running]:
            task.result()
    assert shown(tap.log) == words


def test_another_reader_of_the_file_gets_the_last_words_before_a_pause_and_the_end_of_a_closed_tap(server, tmp_path):
    server.start("hold")
    with sidelog.Tap(tmp_path / "chat.jsonl") as tap, sidelog.Tap(tmp_path / "chat.jsonl") as reader:
        stream = completions(server, tap.http_client()).create(**request())
        read_two_words(stream)
        until(lambda: shown(reader.log) == "Running two ")
        server.released.set()
        list(stream)
        assert reader.log.info()["busy"]
        tap.close()
        assert not reader.log.info()["busy"]


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_a_compressed_request_is_recorded_and_its_question_is_sent_plain(tap, encoding, compress):
    sent, message = [], {"role": "assistant", "content": ANSWER}

    def model(request):
        sent.append(request)
        return httpx2.Response(200, json={"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})

    client = tap.http_client(httpx2.Client(transport=httpx2.MockTransport(model)))
    body = compress(json.dumps(request(stream=False)).encode())
    headers = {"content-type": "application/json", "content-encoding": encoding}
    client.post("http://127.0.0.1/v1/chat/completions", content=body, headers=headers)
    assert "".join(tap.ask(QUESTION)) == ANSWER
    assert (sent[0].content, "content-encoding" in sent[1].headers) == (body, False)
    assert PROMPT in sent[1].content.decode()


@pytest.mark.parametrize("header", [{"retry-after": "40"}, {"retry-after-ms": "40000"}])
def test_a_page_holds_back_an_error_for_as_long_as_the_server_asks_the_sdk_to_wait(tap, header):
    mock = httpx2.MockTransport(lambda _: httpx2.Response(429, headers=header, json={"error": {"message": "slow"}}))
    tap.http_client(httpx2.Client(transport=mock)).post("http://127.0.0.1/v1/chat/completions", json=request())
    assert tap.log.sse("ai-sdk")["waitMs"] > 30_000


def python(code, *flags):
    environment = {**os.environ, "PYTHONPATH": str(Path(sidelog.__file__).parents[1])}
    return subprocess.run([sys.executable, *flags, "-c", code], env=environment, check=False).returncode


def test_a_saved_conversation_outlives_a_crash_and_holds_no_key(server, tmp_path):
    words = "".join(f"word{number} " for number in range(1000))
    server.start({"text": words, "call": "bash"})
    path, url = tmp_path / "chat.wire", f"{server.url}/v1/chat/completions?key={KEY}"
    crash = f"""if True:
        import os, sidelog
        client, read = sidelog.Tap({str(path)!r}).http_client(), b""
        with client.stream("POST", {url!r}, json={request()!r}, headers={{"x-api-key": {KEY!r}}}) as response:
            for chunk in response.iter_bytes(500):
                read += chunk
                if b"word900 " in read:
                    os._exit(9)
    """
    assert python(crash) == 9
    assert not any(secret in path.read_text() for secret in (KEY, "127.0.0.1", "/v1/"))

    with sidelog.Tap(path) as tap:
        assert "word800 " in shown(tap.log)
        assert words.startswith(shown(tap.log))
        assert "word800 " in seen_by_a_question(tap)
        assert refusal(tap).reason == "no-request"
        list(completions(server, tap.http_client()).create(**request()))
        assert "".join(tap.ask(QUESTION)) == ANSWER
        with pytest.raises(sidelog.InvalidArgumentError, match="path"):
            tap.reset()
        tap.reset(tmp_path / "next.wire")
        assert shown(tap.log) == ""
    assert WORKING in shown(sidelog.Log(path))


def test_a_tap_needs_no_dependency_until_it_makes_a_client():
    assert python("import sidelog; sidelog.Tap().log.info()", "-S") == 0
    assert python("import sidelog; sidelog.Tap().http_client()", "-S") == 1
