# mypy: no-warn-return-any
"""Requests that OpenAI and Anthropic accept. Their SDKs' own objects may be used anywhere in an argument."""

from collections.abc import Iterable

from ._abi import pure
from .types import AccumulatedStream, Object, Problem, Provider, RepairedRequest


def side_request(
    provider: Provider,
    request: Object,
    question: str,
    *,
    partial: Iterable[object] | bytes | None = None,
    boundary_prompt: str | None = None,
    follow_up: bool = False,
) -> RepairedRequest:
    """A request that asks `question` beside a running agent.

    `request` is the agent's request body, ending with any tool results that have arrived, and `partial` is the stream
    payloads of its answer so far. With `follow_up`, they are the side thread's own last request and answer.
    """
    return pure(
        "side_request",
        provider=provider,
        request=request,
        partial=partial,
        question=question,
        boundaryPrompt=boundary_prompt,
        followUp=follow_up,
    )


def check_request(provider: Provider, request: Object) -> list[Problem]:
    """The rules that a request body breaks."""
    return pure("check_request", provider=provider, request=request)["problems"]


def repair_request(provider: Provider, request: Object) -> RepairedRequest:
    """The request made valid, and what that took. A valid request comes back as it was."""
    return pure("repair_request", provider=provider, request=request)


def accumulate_stream(provider: Provider, chunks: Iterable[object] | bytes) -> AccumulatedStream:
    """The assistant message in a stream's payloads, fit for `messages`, or `None` if there is nothing usable yet."""
    return pure("accumulate_stream", provider=provider, chunks=chunks)
