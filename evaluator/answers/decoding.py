"""Decoding JSON as models write it, with nothing lost and nothing guessed."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from evaluator.answers.invalid import InvalidAnswerError, shown, unparsable

STRING = r'"(?:[^"\\]|\\.)*+"?'
_STRING_OR_TRAILING_COMMA = re.compile(rf"({STRING}|[\[{{]\s*+,)|,(?=\s*+[\]}}])", re.DOTALL)
_ESCAPE = r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4})"""
_PYTHON_STRING = rf"""'(?:[^'\\\n]|{_ESCAPE})*+'|"(?:[^"\\\n]|{_ESCAPE})*+\""""
_PYTHON_LIST = re.compile(rf"\[\s*+(?:(?:{_PYTHON_STRING})\s*+(?:,\s*+|(?=\])))++\]")


def decode(source: str, repairs: list[str]) -> Any:
    """The value, or JSONDecodeError, or InvalidAnswerError where JSON itself has no objection.

    Adds to `repairs`, if it succeeds.
    """
    with suppress(json.JSONDecodeError):
        return _decode(source, _STRICT)
    mended = _STRING_OR_TRAILING_COMMA.sub(r"\1", source)
    made = ["trailing_comma"] * (mended != source)
    try:
        value = _decode(mended, _STRICT)
    except json.JSONDecodeError:
        value = _decode(mended, _LENIENT)
        made.append("raw_line_break")
    repairs += made
    return value


def decoded(source: str, repairs: list[str]) -> Any:
    """The value, or None if the text is not JSON."""
    try:
        return decode(source, repairs)
    except (json.JSONDecodeError, InvalidAnswerError):
        return None


def as_list(value: Any, repairs: list[str]) -> Any:
    """The list of texts or objects that a string spells out. Anything else stays as it is.

    >>> as_list('["a", "b"]', []), as_list("['a']", []), as_list("[1, 2]", [])
    (['a', 'b'], ['a'], '[1, 2]')
    """
    if not isinstance(value, str) or not (text := value.strip()).startswith("["):
        return value
    items = decoded(text, [])
    if items is None and _PYTHON_LIST.fullmatch(text):
        with suppress(SyntaxError, ValueError):
            items = ast.literal_eval(text)
    if items is None or not all(isinstance(item, str | dict) for item in items):
        return value
    repairs.append("list_as_string")
    return items


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        if key in values:
            raise unparsable(f"the key {shown(key)} is given twice")
        values[key] = value
    return values


_STRICT = json.JSONDecoder(object_pairs_hook=_unique_keys)
_LENIENT = json.JSONDecoder(object_pairs_hook=_unique_keys, strict=False)


def _decode(text: str, decoder: json.JSONDecoder) -> Any:
    try:
        return decoder.decode(text)
    except (json.JSONDecodeError, InvalidAnswerError):
        raise
    except RecursionError:
        raise unparsable("the JSON is nested too deeply") from None
    except ValueError:
        raise unparsable("the JSON holds too long a number") from None
