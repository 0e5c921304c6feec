"""Reads JSON objects one a line, in an array, or pretty-printed one after another."""

import json
import re
from collections.abc import Iterator
from typing import Any

from evaluator.crashes import limits
from evaluator.crashes.decoding import file_too_large
from evaluator.crashes.encodings import without_lone_surrogates
from evaluator.errors import InputError

Row = tuple[int, dict[str, Any]]

_BETWEEN_VALUES = re.compile(r"(?:[\s,\x1a\x1e]++|(?:#|//|```)[^\n]*+)*+")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


class _RepeatedKeyError(ValueError):
    pass


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs):
        for key, value in pairs:
            if values[key] != value:
                raise _RepeatedKeyError(f"the key {key!r} appears twice, with different values")
    return values


# pandas writes an empty cell as NaN, and a pasted trace may hold a raw tab.
_DECODER = json.JSONDecoder(
    strict=False, parse_constant=lambda _: None, object_pairs_hook=_without_repeats
)


def read_json_rows(lines: Iterator[str], name: str, expected: frozenset[str]) -> Iterator[Row]:
    """Streams while each line is one object, and reads the rest whole when one is not."""
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            value = _DECODER.decode(line)
        except (ValueError, RecursionError):
            value = None
        if isinstance(value, dict):
            yield from _rows(value, line, name, number, expected)
        else:
            yield from _document_rows(_rest(line, lines, name), name, number, expected)


def _nesting_exceeds_limit(value: object) -> bool:
    level = [value]
    for _ in range(limits.MAX_NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return False
        level = [x for item in containers for x in (item.values() if type(item) is dict else item)]
    return True


def _rest(first: str, lines: Iterator[str], name: str) -> str:
    parts, size = [first], len(first)
    for line in lines:
        parts.append(line)
        size += len(line)
        if size > limits.MAX_FILE_BYTES:
            raise file_too_large(f"{name}, which is not one JSON object a line,")
    return "".join(parts).replace("\r\n", "\n").replace("\r", "\n")


def _document_rows(text: str, name: str, number: int, expected: frozenset[str]) -> Iterator[Row]:
    position = counted = 0
    in_array = False
    while gap := _BETWEEN_VALUES.match(text, position):
        position = gap.end()
        if position == len(text):
            break
        number += text.count("\n", counted, position)
        counted = position
        if text[position] == ("]" if in_array else "["):
            in_array = not in_array
            position += 1
            continue
        value, position = _decode_at(text, position, name, number)
        yield from _rows(value, text[counted:position], name, number, expected)
    if in_array:
        raise InputError(f"{name} line {number}: the file ends inside a JSON array; is it cut off?")


def _decode_at(text: str, position: int, name: str, number: int) -> tuple[object, int]:
    try:
        return _DECODER.raw_decode(text, position)
    except json.JSONDecodeError as error:
        # A row that was cut off on its own line fails only somewhere in the next one.
        is_one_line = text[position + 1 : position + 2] == '"'
        line = number if is_one_line else number + text.count("\n", position, error.pos)
        cause = error.msg.removesuffix(" at").removesuffix(" starting").lower()
        raise InputError(f"{name} line {line}: not valid JSON: {cause}") from error
    except RecursionError as error:
        raise limits.too_deep(f"{name} line {number}") from error
    except ValueError as error:
        raise InputError(f"{name} line {number}: {error}") from error


def _rows(
    value: object, text: str, name: str, number: int, expected: frozenset[str]
) -> Iterator[Row]:
    if not isinstance(value, dict):
        raise InputError(f"{name} line {number}: expected a JSON object, not {text[:40]!r}")
    if text.count("{") + text.count("[") > limits.MAX_NESTING and _nesting_exceeds_limit(value):
        raise limits.too_deep(f"{name} line {number}")
    if _SURROGATE_ESCAPE.search(text):
        value = json.loads(without_lone_surrogates(json.dumps(value, ensure_ascii=False)))
    for row in _enveloped_rows(value, expected) or [value]:
        yield number, row


def _enveloped_rows(value: dict[str, Any], expected: frozenset[str]) -> list[dict[str, Any]]:
    """The rows of `{"samples": [...]}`."""
    if not expected.isdisjoint(value):
        return []
    lists = [
        rows
        for rows in value.values()
        if isinstance(rows, list)
        and rows
        and all(isinstance(row, dict) and not expected.isdisjoint(row) for row in rows)
    ]
    return lists[0] if len(lists) == 1 else []
