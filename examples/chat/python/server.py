"""The page and its API. ../node/server.ts is its twin."""

import json
import os
import re
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from pathlib import Path
from typing import Annotated

import agent
import titles
import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse, PlainTextResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles
from settings import PORT

import sidelog

PAGE = Path(__file__).resolve().parents[1] / "dist/page"
MAX_TEXT = 100_000


async def id_of(id: str) -> str:
    """`Taps` takes any string as an id, but here one also names the file of its title."""
    if re.fullmatch(r"[0-9a-f-]{36}", id):
        return id
    raise HTTPException(404, "There is no such conversation.")


async def text_of(request: Request) -> str:
    text = (await request.body()).decode("utf-8-sig", "replace")
    if text.strip() and len(text) <= MAX_TEXT:
        return text
    raise HTTPException(400, f"A message needs 1 to {MAX_TEXT} characters.")


Id = Annotated[str, Depends(id_of)]
Text = Annotated[str, Depends(text_of)]

app = FastAPI(openapi_url=None)


@app.exception_handler(HTTPException)
async def in_plain_text(_: Request, error: HTTPException) -> Response:
    return PlainTextResponse(error.detail, error.status_code)


@app.middleware("http")
async def refuse_other_sites(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
    """Another site must not spend the key or read a conversation: by a request, a name for 127.0.0.1, or a frame."""
    host = request.headers.get("host", "")
    origin = request.headers.get("origin", f"http://{host}")
    if not (re.fullmatch(r"(127\.0\.0\.1|localhost)(:\d+)?", host) and origin == f"http://{host}"):
        return PlainTextResponse("Only this server's own page may use it.", 403)
    response = await proceed(request)
    response.headers["content-security-policy"] = "default-src 'self'; img-src data:; frame-ancestors 'none'"
    return response


@app.get("/api/conversations")
def conversations() -> list[dict[str, str]]:
    return titles.latest_first()


@app.get("/api/conversations/{id}/events")
async def events(id: Id, after: str | None = None) -> Response:
    frames = agent.taps[id].log.sse_stream_async("web", after=after)
    return StreamingResponse(frames, media_type="text/event-stream", headers={"cache-control": "no-cache"})


@app.post("/api/conversations/{id}/prompt", status_code=204)
async def prompt(id: Id, text: Text) -> None:
    titles.touch(id, text)
    try:
        await agent.start(id, text)
    except sidelog.Error as error:
        if error.reason != "conversation-busy":
            raise
        raise HTTPException(409, "A reply is still running. Wait for it, stop it, or ask with /btw.") from error


@app.post("/api/conversations/{id}/stop", status_code=204)
async def stop(id: Id) -> None:
    if not agent.stop(id):
        raise HTTPException(409, "This server is running no reply here.")


@app.post("/api/conversations/{id}/btw")
async def btw(id: Id, question: Text) -> Response:
    if not agent.taps[id].log.messages():
        raise HTTPException(409, "There is nothing to ask about yet.")

    async def lines() -> AsyncIterator[str]:
        try:
            async with aclosing(agent.ask_aside(id, question)) as answer:
                async for text in answer:
                    yield json.dumps({"text": text}) + "\n"
        except sidelog.Error as error:
            yield json.dumps({"error": str(error)}) + "\n"

    return StreamingResponse(lines(), media_type="application/x-ndjson")


@app.get("/")
@app.get("/c/{id}")
async def page() -> Response:
    return FileResponse(PAGE / "index.html")


app.mount("/page", StaticFiles(directory=PAGE))


class Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: object) -> None:
        """Ctrl-C cannot wait for pages' streams, which never end. The next process ends an open turn as interrupted."""
        os._exit(128 + sig)


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", PORT))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
    Server(uvicorn.Config(app, log_level="warning")).run([listener])
