# mypy: no-warn-return-any
"""Requests that model providers accept. Their SDKs' own objects may be used anywhere in an argument."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, overload

from ._abi import pure
from .types import (
    AccumulatedItems,
    AccumulatedStream,
    Object,
    Problem,
    Profile,
    Provider,
    RepairedRequest,
    SideRequest,
)

# The SDKs' helpers take a class as a response format. It has no JSON form, so this crosses in its place.
_CLASS = {"type": "json_schema", "python_class": True}


def _without_classes(members: Object | None) -> tuple[Object | None, dict[str, type]]:
    if not isinstance(members, Mapping):
        return members, {}
    classes = {key: value for key, value in members.items() if isinstance(value, type)}
    return {**members, **dict.fromkeys(classes, _CLASS)}, classes


def _call(name: str, request: Object, base: Object | None = None, **named: object) -> Any:
    (sent, own), (base, overriding) = _without_classes(request), _without_classes(base)
    result = pure(name, request=sent, base=base, **named)
    body = result.get("request", {})
    body.update({key: value for key, value in (own | overriding).items() if body.get(key) == _CLASS})
    return result


def side_request(
    provider: Provider,
    request: Object,
    question: str,
    *,
    partial: Iterable[object] | bytes | None = None,
    boundary_prompt: str | None = None,
    follow_up: bool = False,
    profile: Profile | None = None,
    accepted: bool | None = None,
    base: Object | None = None,
    max_tokens: int | None = None,
    use_tools: bool | None = None,
    budget: int | None = None,
) -> SideRequest:
    """A request that asks `question` beside a running agent.

    `request` is the agent's request body, ending with any tool results that have arrived, and `partial` is the stream
    payloads of its answer so far, or the whole response. With `follow_up`, they are the side thread's own last request
    and answer. `accepted` says that the server took `request`, so that its messages are kept as they are.

    `profile` names the kind of server. The members of `base` override the parent's, and `None` removes one.
    `max_tokens` limits the answer, and with `use_tools=False` it must be in words. `budget` is the most input tokens
    to send.
    """
    return _call(
        "side_request",
        request,
        provider=provider,
        partial=partial,
        question=question,
        boundaryPrompt=boundary_prompt,
        followUp=follow_up,
        profile=profile,
        accepted=accepted,
        base=base,
        maxTokens=max_tokens,
        useTools=use_tools,
        budget=budget,
    )


def check_request(provider: Provider, request: Object, *, profile: Profile | None = None) -> list[Problem]:
    """The rules that a request body breaks."""
    return _call("check_request", request, provider=provider, profile=profile)["problems"]


def repair_request(provider: Provider, request: Object, *, profile: Profile | None = None) -> RepairedRequest:
    """The request made valid, and what that took. A valid request comes back as it was."""
    return _call("repair_request", request, provider=provider, profile=profile)


@overload
def accumulate_stream(  # type: ignore[overload-overlap]
    provider: Literal["openai-responses"], chunks: Iterable[object] | bytes
) -> AccumulatedItems: ...
@overload
def accumulate_stream(provider: Provider, chunks: Iterable[object] | bytes) -> AccumulatedStream: ...
def accumulate_stream(provider: Provider, chunks: Iterable[object] | bytes) -> AccumulatedStream | AccumulatedItems:
    """The reply in a stream's payloads, fit for the next request. `message` is `None` if nothing is usable yet."""
    return pure("accumulate_stream", provider=provider, chunks=chunks)
