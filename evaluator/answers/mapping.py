"""Turning an assistant's own JSON into the skeleton's fields, before validation."""

import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar

from evaluator.answers.answer import InvalidAnswerError, InvalidReason, shown
from evaluator.answers.reasoning import without_reasoning
from evaluator.answers.repair import as_list, decoded, repair_json
from evaluator.answers.validation import QUOTE_FIELDS, number_in
from evaluator.setups.arms import OPTIONAL_FIELDS, SKELETON_FIELDS
from evaluator.setups.categories import spelling
from evaluator.setups.setup import AnswerMap

_INDEX = re.compile(r"-?\d{1,9}", re.ASCII)
_MOST_PATHS_SHOWN = 12

Meaning = TypeVar("Meaning")

_FILE_KEYS = ("file", "path", "filename", "filepath")
_LINE_KEYS = ("line", "linenumber", "lineno", "startline", "linestart")
_END_KEYS = ("endline", "lineend")
_TEXT_KEYS = ("quote", "snippet", "text", "code")
_FUNCTION_KEYS = ("function", "method", "symbol")


def value_at(document: Any, path: str, repairs: list[str] | None = None) -> Any:
    """The value at a path, or None. A wildcard gathers its items' values into one list.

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
        if isinstance(value, str):
            value = _json_in(value, step, repairs)
        if step == "*" and isinstance(value, list | dict):
            return _gather(value, steps[position + 1 :], repairs)
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and _INDEX.fullmatch(step):
            value = value[int(step)] if -len(value) <= int(step) < len(value) else None
        else:
            return None
    return value


def _json_in(text: str, key: str, repairs: list[str]) -> Any:
    """Decode JSON that an envelope holds as a string, with the same repairs as any reply."""
    value = decoded(text, [])
    wrapping: tuple[str, ...] = ()
    if value is None and "{" in text:
        with suppress(InvalidAnswerError):
            value, wrapping = repair_json(text, [key])
    if isinstance(value, list | dict):
        repairs += ["list_as_string" if isinstance(value, list) else "encoded_twice", *wrapping]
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


def mapped_paths(answer_map: AnswerMap, fields: tuple[str, ...]) -> dict[str, str]:
    """The path of each field. A map that names no field uses the skeleton's own keys."""
    if not any(getattr(answer_map, name) for name in SKELETON_FIELDS):
        return {name: name for name in fields}
    return {name: path for name in fields if (path := getattr(answer_map, name))}


def top_keys(paths: Mapping[str, str]) -> list[str]:
    """The top-level keys that identify the answer among the JSON objects in a reply."""
    return [path.removeprefix("$.").replace("[", ".").partition(".")[0] for path in paths.values()]


def apply_map(
    document: Any, answer_map: AnswerMap, paths: Mapping[str, str], repairs: list[str]
) -> dict[str, Any]:
    """The skeleton's fields, with `fault_location` as a list. Adds to `repairs`."""
    values = {name: value_at(document, path, repairs) for name, path in paths.items()}
    absent = [name for name, value in values.items() if value is None]
    if any(name not in OPTIONAL_FIELDS for name in absent):
        missing = ", ".join(f"{name} at {paths[name]}" for name in absent)
        detail = f"answer_map finds no {missing}; the reply has {paths_in(document)}"
        raise InvalidAnswerError(InvalidReason.MISSING_FIELD, detail)
    return {
        name: _convert(name, value, answer_map, repairs)
        for name, value in values.items()
        if value is not None
    }


def reported_cost(text: str, answer_map: AnswerMap | None) -> float | None:
    """What an assistant says that its reply cost, in US dollars, even if the reply is invalid."""
    if answer_map is None or not answer_map.cost:
        return None
    try:
        document = repair_json(text, top_keys({"cost": answer_map.cost})).value
    except InvalidAnswerError:
        return None
    found = value_at(document, answer_map.cost)
    costs = [_number(cost) for cost in (found if isinstance(found, list) else [found])]
    known = [cost for cost in costs if cost is not None and cost >= 0]
    return _number(sum(known)) if known and len(known) == len(costs) else None


def _convert(name: str, value: Any, answer_map: AnswerMap, repairs: list[str]) -> Any:
    if name in (*QUOTE_FIELDS, "fault_location", "verification_code"):
        value = as_list(value, repairs)
    if name in QUOTE_FIELDS:
        return value if isinstance(value, str) else [_quote(name, item) for item in _items(value)]
    if name == "fault_location":
        locations = (_location(item) for item in _items(value) if item is not None)
        return [each for each in locations if not isinstance(each, str) or each.strip()]
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if name == "fault_hypothesis" and isinstance(value, str):
        answer = without_reasoning(value)
        repairs += ["reasoning_block"] * (answer != value)
        return answer
    if name == "category":
        return _look_up(value, answer_map.category_aliases) or value
    if name == "confidence":
        return _confidence(value, answer_map.confidence_scale, repairs)
    is_steps = name == "verification_code" and isinstance(value, list)
    return "\n".join(value) if is_steps and all(isinstance(step, str) for step in value) else value


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _quote(name: str, citation: Any) -> Any:
    if not isinstance(citation, dict):
        return citation
    place, text = _file_and_line(name, citation), _first(citation, _TEXT_KEYS)
    if place and text:
        return f"{place}: {text}"
    return place or text or _first(citation, _FILE_KEYS) or _unknown_shape(name, citation)


def _location(place: Any) -> Any:
    if not isinstance(place, dict):
        return place
    if all(value in (None, "") for value in place.values()):
        return ""
    names = (_first(place, _FILE_KEYS), _first(place, _FUNCTION_KEYS))
    named = ":".join(str(name) for name in names if name)
    field = "fault_location"
    return _file_and_line(field, place) or named or _unknown_shape(field, place)


def _file_and_line(name: str, place: dict[str, Any]) -> str | None:
    file, line, end = (_first(place, keys) for keys in (_FILE_KEYS, _LINE_KEYS, _END_KEYS))
    if file is None or line is None:
        return None
    first = _line_number(name, line)
    last = first if end is None else _line_number(name, end)
    return f"{file}:{first}" if first == last else f"{file}:{first}-{last}"


def _line_number(name: str, line: Any) -> int:
    number = _number(line)
    if number is None or number < 1 or not number.is_integer():
        raise _bad_value(f"{name} has line {shown(line)}: lines are whole numbers from 1")
    return int(number)


def _first(values: dict[str, Any], keys: tuple[str, ...]) -> Any:
    given = {spelling(key): value for key, value in values.items() if value not in (None, "")}
    return next((given[key] for key in keys if key in given), None)


def _unknown_shape(name: str, value: dict[str, Any]) -> Any:
    raise _bad_value(
        f"{name} has an object with {paths_in(value)}: give it file and line, "
        "or end its answer_map path at the key that holds the text, as in citations[*].text"
    )


def _confidence(stated: Any, scale: float | Mapping[str, float], repairs: list[str]) -> float:
    if isinstance(scale, Mapping):
        value = _look_up(stated, scale)
        if value is None:
            words = ", ".join(scale)
            raise _bad_value(f"confidence has {shown(stated)}: confidence_scale knows {words}")
        return value
    number = _number(
        stated.removesuffix("%") if scale == 100 and isinstance(stated, str) else stated
    )
    if number is None or not 0 <= number <= scale or not scale:
        raise _bad_value(
            f"confidence has {shown(stated)}, not a number from 0 to {scale:g}: "
            "set confidence_scale to the top of its scale, or to a value for each word"
        )
    if isinstance(stated, str):
        repairs.append("number_as_string")
    return number / scale


def _look_up(word: Any, table: Mapping[str, Meaning]) -> Meaning | None:
    """TOML keys are strings, so a number is looked up by its digits."""
    if not isinstance(word, str | int):
        return None
    word = str(word)
    alike = (value for key, value in table.items() if spelling(key) == spelling(word))
    return table[word] if word in table else next(alike, None)


def _number(value: Any) -> float | None:
    number = number_in(value) if isinstance(value, str) else value
    if isinstance(number, bool) or not isinstance(number, int | float):
        return None
    return float(number) if abs(number) <= sys.float_info.max else None


def _bad_value(detail: str) -> InvalidAnswerError:
    return InvalidAnswerError(InvalidReason.BAD_VALUE, detail)
