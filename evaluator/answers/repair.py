"""Lossless repair of a reply's JSON. It removes wrapping, and never supplies or chooses content."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from evaluator.answers.answer import InvalidReason
from evaluator.answers.invalid import InvalidAnswerError, check_not_refusal, shown

_TAG = "(?:think|thinking|thought|reasoning)"
_REASONING_START = re.compile(rf"\s*<{_TAG}>", re.IGNORECASE)
_REASONING_END = re.compile(rf"</{_TAG}>", re.IGNORECASE)
# Some chat templates write the opening tag themselves. No JSON string holds a line break.
_BARE_REASONING_END = re.compile(rf"</{_TAG}>(?=\r?\n)", re.IGNORECASE)
_FENCED = re.compile(r"```[A-Za-z0-9]*+(.*)```", re.DOTALL)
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
    if whole := _decode(text):
        return whole
    answer = without_reasoning(text)
    repairs = ["reasoning_block"] if answer != text else []
    answer = answer.lstrip("\ufeff").strip()
    fenced = _FENCED.fullmatch(answer)
    found = _decode_leniently(fenced[1] if fenced else answer)
    if found:
        repairs += ["code_fence"] if fenced else []
    else:
        source = _only_object(answer, keys)
        found = _decode_leniently(source) or _reject(source)
        repairs += _wrapping(answer.replace(source, ""))
    return Repaired(found.value, (*repairs, *found.repairs))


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


def _decode(text: str) -> Repaired | None:
    try:
        value = _DECODER.decode(text)
    except json.JSONDecodeError:
        return None
    except InvalidAnswerError:
        raise
    except (RecursionError, ValueError):
        raise _unparsable("the JSON is nested too deeply, or holds too long a number") from None
    return Repaired(value, ()) if isinstance(value, dict | list) else None


def _decode_leniently(text: str) -> Repaired | None:
    if found := _decode(text):
        return found
    found = _decode(_without_trailing_commas(text))
    return Repaired(found.value, ("trailing_comma",)) if found else None


def _without_trailing_commas(text: str) -> str:
    return _STRING_OR_TRAILING_COMMA.sub(r"\1", text)


def _reject(source: str) -> Repaired:
    try:
        json.loads(_without_trailing_commas(source))
    except json.JSONDecodeError as error:
        raise _unparsable(f"broken JSON on line {error.lineno}: {error.msg}") from None
    raise AssertionError


def _only_object(text: str, keys: Collection[str]) -> str:
    objects = list(_objects(text))
    if not objects:
        check_not_refusal(text)
        raise _unparsable(f"no JSON object in {shown(text)}" if text else "the reply is empty")
    wanted = [source for source in objects if any(f'"{key}"' in source for key in keys)] or objects
    if len(wanted) > 1:
        raise _unparsable(f"{len(wanted)} JSON objects where one was asked for")
    return wanted[0]


def _objects(text: str) -> Iterator[str]:
    """The source of each outermost object, found in one pass."""
    start = _OBJECT_START.search(text)
    while start:
        end = _end_of_object(text, start.start())
        yield text[start.start() : end]
        start = _OBJECT_START.search(text, end)


def _end_of_object(text: str, start: int) -> int:
    depth = 0
    for token in _STRING_OR_BRACE.finditer(text, start):
        depth += (token[0] == "{") - (token[0] == "}")
        if depth == 0:
            return token.end()
    raise CutOffError("JSON object")


def _wrapping(around: str) -> list[str]:
    prose = re.sub(r"```\w*", "", around)
    return ["code_fence"] * (prose != around) + ["prose"] * bool(prose.strip())


def _unparsable(detail: str) -> InvalidAnswerError:
    return InvalidAnswerError(InvalidReason.UNPARSABLE, detail)
