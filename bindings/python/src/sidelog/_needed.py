"""Filters a list of events down to those that a function of the library reads.

That spares encoding a whole log for each call. `events_needed` gives each function's rule: the events of `types` from
just before the last one whose type is in `since`, and before that only those of the types `earlier`.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from ._abi import pure


@cache
def _needs() -> Any:
    return pure("events_needed")


def own_type(event: Any) -> object:
    return event.get("type")


def entry_type(entry: Any) -> object:
    return entry.get("event").get("type")


def needed(name: str, items: Any, type_of: Callable[[Any], object] = own_type) -> Any:
    """The items that the function `name` needs. Anything but a list or a tuple of mappings is given back whole."""
    if not isinstance(items, list | tuple):
        return items
    needs = _needs()[name]
    since, types, earlier = needs["since"], needs.get("types"), needs["earlier"]
    try:
        start = len(items) - 1 if since else 0
        while start > 0 and type_of(items[start]) not in since:
            start -= 1
        start = max(start - 1, 0)
        picked = [item for item in items[:start] if type_of(item) in earlier] if earlier else []
        return picked + [item for item in items[start:] if types is None or type_of(item) in types]
    except AttributeError:
        return items
