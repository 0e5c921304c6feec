"""The paths of an answer_map: `result.cause`, `findings[0].file`, `findings[*].quote`."""

import re
from functools import lru_cache
from typing import Any

from evaluator.answers.decoding import decoded

_INDEX = re.compile(r"-?\d{1,9}", re.ASCII)
_MOST_PATHS_SHOWN = 12


def value_at(document: Any, path: str, repairs: list[str] | None = None) -> Any:
    """What stands at a path, or None. A wildcard gathers its items' values into one list.

    A path may lead on into JSON that was sent as a string, which adds to `repairs`.

    >>> value_at({"found": [{"lines": [1, 2]}, {"lines": [3]}]}, "found[*].lines")
    [1, 2, 3]
    """
    if isinstance(document, dict) and path in document:
        return document[path]
    return _follow(document, _steps(path), [] if repairs is None else repairs)


def paths_in(document: Any) -> str:
    """The paths that a reply offers, for a message that says what could be mapped."""
    paths = _leaves(document, "", depth=4)
    more = ", ..." if len(paths) > _MOST_PATHS_SHOWN else ""
    return ", ".join(paths[:_MOST_PATHS_SHOWN]) + more or "nothing"


@lru_cache(maxsize=256)
def _steps(path: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^.\[\]]+", path.removeprefix("$.").replace("[]", "[*]")))


def _follow(value: Any, steps: tuple[str, ...], repairs: list[str]) -> Any:
    for position, step in enumerate(steps):
        if isinstance(value, str) and isinstance(value := decoded(value, []), list | dict):
            repairs.append("list_as_string" if isinstance(value, list) else "encoded_twice")
        if step == "*" and isinstance(value, list | dict):
            return _gather(value, steps[position + 1 :], repairs)
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and _INDEX.fullmatch(step):
            value = value[int(step)] if -len(value) <= int(step) < len(value) else None
        else:
            return None
    return value


def _gather(
    items: list[Any] | dict[str, Any], steps: tuple[str, ...], repairs: list[str]
) -> list[Any] | None:
    """None if there are items and the path fits none of them, since it is then a wrong path."""
    found = [
        _follow(item, steps, repairs)
        for item in (items.values() if isinstance(items, dict) else items)
    ]
    present = [value for value in found if value is not None]
    if found and not present:
        return None
    return [each for value in present for each in (value if isinstance(value, list) else [value])]


def _leaves(value: Any, path: str, depth: int) -> list[str]:
    if depth and isinstance(value, dict) and value:
        prefix = f"{path}." if path else ""
        return [leaf for key in value for leaf in _leaves(value[key], prefix + key, depth - 1)]
    if depth and isinstance(value, list) and value and isinstance(value[0], dict):
        return _leaves(value[0], f"{path}[*]", depth - 1)
    return [path] if path else []
