"""A log's server-sent events as the body of a response."""

import time
from collections.abc import AsyncIterator, Callable, Iterator

from .types import Sse

POLL_SECONDS = 0.025
KEEP_ALIVE_SECONDS = 15


def poll(step: Callable[[str | None, bool], Sse]) -> Iterator[bytes]:
    """The frames of `step(start, keep_alive)` until the stream ends. Empty bytes mean that it is time to pause."""
    # The first keep-alive gets the headers to a client that has nothing else coming.
    start, keep_alive_at = None, time.monotonic()
    while True:
        sent = step(start, time.monotonic() >= keep_alive_at)
        if sent["frames"]:
            yield sent["frames"].encode()
            keep_alive_at = time.monotonic() + KEEP_ALIVE_SECONDS
        if sent["ended"]:
            return
        start = sent["next"]
        yield b""


def without_pauses(polled: Iterator[bytes]) -> Iterator[bytes]:
    for frames in polled:
        if frames:
            yield frames
        else:
            time.sleep(POLL_SECONDS)


async def without_pauses_async(polled: Iterator[bytes]) -> AsyncIterator[bytes]:
    # Importing it takes longer than loading the rest of this package.
    import asyncio

    for frames in polled:
        if frames:
            yield frames
        else:
            await asyncio.sleep(POLL_SECONDS)
