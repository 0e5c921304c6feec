"""Lossless repair of a reply's JSON. It removes wrapping, and never supplies or chooses content."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from evaluator.answers.answer import InvalidReason
from evaluator.answers.invalid import InvalidAnswerError, check_not_refusal, shown

_TAG = "(?:think|thinking|thought|reasoning)"
_REASONING_START = re.compile(rf"\s*<{_TAG}>", re.IGNORECASE)
_REASONING_END = re.compile(rf"</{_TAG}>", re.IGNORECASE)
# Some chat templates write the opening tag themselves. No JSON string holds a line break.
_BARE_REASONING_END = re.compile(rf"</{_TAG}>(?=\r?\n)", re.IGNORECASE)
_FENCE = re.compile(r"```\w*")
_LONE_ARRAY = re.compile(r"(?:```\w*+\s*+)?(\[\s*+\{.*\])\s*+(?:```)?", re.DOTALL)
_OBJECT_START = re.compile(r'\{\s*"')
_STRING = r'"(?:[^"\\]|\\.)*+"?'
_STRING_OR_BRACE = re.compile(rf"{_STRING}|[{{}}]", re.DOTALL)
_STRING_OR_TRAILING_COMMA = re.compile(rf"({_STRING}|[\[{{]\s*+,)|,(?=\s*+[\]}}])", re.DOTALL)


class Repaired(NamedTuple):
    value: Any
    """An object, or an array if the reply is nothing but that."""
    repairs: tuple[str, ...]


class CutOffError(InvalidAnswerError):
    """The text ends inside its JSON object or its reasoning block."""

    def __init__(self, inside: str) -> None:
        super().__init__(InvalidReason.UNPARSABLE, f"the reply ends inside its {inside}")


def repair_json(text: str, keys: Collection[str] = ()) -> Repaired:
    """Read the one JSON object in a reply, or raise InvalidAnswerError.

    Prose may quote other objects. They are passed over if only one object has any of `keys`.

    >>> repair_json('Here it is: {"line": 14,}')
    Repaired(value={'line': 14}, repairs=('prose', 'trailing_comma'))
    """
    if text.lstrip().startswith(("{", "[")):
        with suppress(json.JSONDecodeError):
            return Repaired(_decode(text), ())
    answer = without_reasoning(text)
    repairs = ["reasoning_block"] if answer != text else []
    source, wrapping = _unwrap(answer.removeprefix("\ufeff").strip(), keys)
    repairs += wrapping
    mended = _STRING_OR_TRAILING_COMMA.sub(r"\1", source)
    if mended != source:
        repairs.append("trailing_comma")
    try:
        return Repaired(_decode(mended), tuple(repairs))
    except json.JSONDecodeError as error:
        raise _unparsable(f"broken JSON on line {error.lineno}: {error.msg}") from None


def without_reasoning(text: str) -> str:
    """What follows a leading reasoning block. Drafts inside the block are not the answer."""
    opened = _REASONING_START.match(text)
    end = (_REASONING_END if opened else _BARE_REASONING_END).search(text)
    if opened and not end:
        raise CutOffError("reasoning block")
    return text[end.end() :] if end else text


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        if key in values:
            raise _unparsable(f"the key {shown(key)} is given twice")
        values[key] = value
    return values


_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys)


def _decode(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (json.JSONDecodeError, InvalidAnswerError):
        raise
    except RecursionError:
        raise _unparsable("the JSON is nested too deeply") from None
    except ValueError:
        raise _unparsable("the JSON holds too long a number") from None


def _unwrap(text: str, keys: Collection[str]) -> tuple[str, list[str]]:
    """The JSON's source, and the names of what stood around it."""
    array = _LONE_ARRAY.fullmatch(text)
    source = array[1] if array else _only_object(text, keys)
    prose, fences = _FENCE.subn("", text.replace(source, ""))
    wrapping = {"code_fence": fences, "prose": prose.strip()}
    return source, [name for name, found in wrapping.items() if found]


def _only_object(text: str, keys: Collection[str]) -> str:
    objects = list(_objects(text))
    if not objects:
        check_not_refusal(text)
        raise _unparsable(f"no JSON object in {shown(text)}" if text else "the reply is empty")
    wanted = [source for source in objects if any(f'"{key}"' in source for key in keys)] or objects
    if len(wanted) > 1:
        raise _unparsable(f"{len(wanted)} JSON objects where one was asked for")
    if _end_of_object(wanted[0], 0) is None:
        raise CutOffError("JSON object")
    return wanted[0]


def _objects(text: str) -> Iterator[str]:
    """The source of each outermost object, found in one pass. The last may be unfinished."""
    start = _OBJECT_START.search(text)
    while start:
        end = _end_of_object(text, start.start()) or len(text)
        yield text[start.start() : end]
        start = _OBJECT_START.search(text, end)


def _end_of_object(text: str, start: int) -> int | None:
    depth = 0
    for token in _STRING_OR_BRACE.finditer(text, start):
        depth += (token[0] == "{") - (token[0] == "}")
        if depth == 0:
            return token.end()
    return None


def _unparsable(detail: str) -> InvalidAnswerError:
    return InvalidAnswerError(InvalidReason.UNPARSABLE, detail)
