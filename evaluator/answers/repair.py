"""Lossless repair of a reply. It removes wrapping, and never supplies or chooses content.

The export names each repair:

- Wrapping: `reasoning_block`, `content_blocks` of a chat message, `code_fence`, `prose`,
  `encoded_twice`, `array_of_one`, `tool_call`, and `filled_in_schema` for values in `properties`.
- Syntax: `trailing_comma` and `raw_line_break`.
- Fields: `category_spelling`, `number_as_string`, `list_as_string`, `string_for_list` and
  `blank_quote`.

An answer map whose paths name the array or the tool call reads it as it is.
"""

import ast
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from evaluator.answers.answer import (
    CutOffError,
    InvalidAnswerError,
    check_not_refusal,
    shown,
    unparsable,
)
from evaluator.answers.reasoning import text_of_blocks, without_reasoning
from evaluator.setups.arms import SKELETON_FIELDS

_STRING = r'"(?:[^"\\]|\\.)*+"?'
_STRING_OR_TRAILING_COMMA = re.compile(rf"({_STRING}|[\[{{]\s*+,)|,(?=\s*+[\]}}])", re.DOTALL)
_ESCAPE = r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4})"""
_PYTHON_STRING = rf"""'(?:[^'\\\n]|{_ESCAPE})*+'|"(?:[^"\\\n]|{_ESCAPE})*+\""""
_PYTHON_LIST = re.compile(rf"\[\s*+(?:(?:{_PYTHON_STRING})\s*+(?:,\s*+|(?=\])))++\]")

_FENCE = re.compile(r"```\w*")
_LONE_VALUE = re.compile(
    rf'(?:```\w*+\s*+)?(\[\s*+\{{.*\]|(?="[^"]*?\{{){_STRING})\s*+(?:```)?', re.DOTALL
)
_OBJECT_START = re.compile(r'\{\s*"')
_FIRST_KEY = re.compile(r'\{\s*+"([^"]*+)"')
_STRING_OR_BRACE = re.compile(rf"{_STRING}|[{{}}]", re.DOTALL)
_MOST_ENCODINGS = 3
# An object is only a draft if a retraction or the start of another object follows it.
_RETRACTION = re.compile(
    r"[\s`*]*+(?:(?:but|oh|hmm+|oops|sorry|actually)\W{1,4})?"
    r"(?:(?:no|wait)[,.!…—]|(?<=but )wait\b|scratch that\b|on second thoughts?\b"
    r"|(?:that|this)(?: is|['’]s| was) (?:wrong|incorrect|not (?:right|correct))\b)",
    re.IGNORECASE,
)
_ANOTHER_BEGINS = re.compile(r'(?:(?<!"):\**+|```json|\{)\s*+\Z|: \{\w*+\Z')

# How OpenAI, Anthropic, Gemini, Bedrock, Cohere and Llama write a call, and what they put it in.
_NAME_KEYS = ("name", "tool_name")
_ARGUMENT_KEYS = ("arguments", "parameters", "input", "args")
_CALL_HOLDERS = (
    *("function", "function_call", "functionCall", "toolUse", "tool_calls", "tool_call"),
    *("message", "content", "parts", "choices", "candidates", "output"),
)
_SCHEMA_WORDS = frozenset(
    """$schema $id $defs $ref type title description properties required additionalProperties items
    enum anyOf oneOf default examples format pattern minimum maximum minItems maxItems minLength
    maxLength allOf const nullable uniqueItems exclusiveMinimum exclusiveMaximum""".split()  # noqa: SIM905
)
_JSON_TYPES = ("string", "number", "integer", "boolean", "array", "object", ["string", "null"])
_TYPE_WORDS = frozenset({"$ref", "anyOf", "oneOf", "enum"})
_PLACEHOLDER = re.compile(r"string|str|text|number|array|object|\.\.\.|…|<[^<>]*>", re.IGNORECASE)


def _decode(source: str, repairs: list[str]) -> Any:
    """Parse JSON. Raises JSONDecodeError, or InvalidAnswerError for a repeated key or a limit.

    Adds to `repairs`, if it succeeds.
    """
    with suppress(json.JSONDecodeError):
        return _decode_with(source, _STRICT)
    repaired = _STRING_OR_TRAILING_COMMA.sub(r"\1", source)
    applied = ["trailing_comma"] * (repaired != source)
    try:
        value = _decode_with(repaired, _STRICT)
    except json.JSONDecodeError:
        value = _decode_with(repaired, _LENIENT)
        applied.append("raw_line_break")
    repairs += applied
    return value


def decoded(source: str, repairs: list[str]) -> Any:
    """The value, or None if the text is not JSON."""
    try:
        return _decode(source, repairs)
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


def _decode_with(text: str, decoder: json.JSONDecoder) -> Any:
    try:
        return decoder.decode(text)
    except (json.JSONDecodeError, InvalidAnswerError):
        raise
    except RecursionError:
        raise unparsable("the JSON is nested too deeply") from None
    except ValueError:
        raise unparsable("the JSON holds too long a number") from None


class Repaired(NamedTuple):
    value: Any
    repairs: tuple[str, ...]


def repair_json(text: str, keys: Collection[str] = ()) -> Repaired:
    """Read the one JSON object in a reply, or raise InvalidAnswerError.

    `keys` distinguish the answer from the other objects in the prose, and from an array or a
    tool call that holds it. An array that holds no answer is given as it is.

    >>> repair_json('Here it is: {"line": 14,}')
    Repaired(value={'line': 14}, repairs=('prose', 'trailing_comma'))
    """
    repairs: list[str] = []
    value = _unpacked(_read_encoded(text, keys, repairs), keys, repairs)
    if not _has_keys(value, keys) and (content := text_of_blocks(value)) is not None:
        repairs.append("content_blocks")
        value = _unpacked(_read_encoded(content, keys, repairs), keys, repairs)
    return Repaired(value, tuple(dict.fromkeys(repairs)))


def repair_prose(text: str) -> Repaired:
    """A reply in free text, less its reasoning and a second encoding.

    >>> repair_prose('"<think>A race?</think>The cart is empty."')
    Repaired(value='The cart is empty.', repairs=('encoded_twice', 'reasoning_block'))
    """
    repairs = []
    if text.lstrip().startswith('"') and (inner := decoded(text, [])):
        text = inner
        repairs.append("encoded_twice")
    message = decoded(text, []) if text.lstrip().startswith(("[", "{")) else None
    if (content := text_of_blocks(message)) is not None:
        text = content
        repairs.append("content_blocks")
    answer = without_reasoning(text)
    return Repaired(answer, (*repairs, *["reasoning_block"] * (answer != text)))


def _read_encoded(text: str, keys: Collection[str], repairs: list[str]) -> Any:
    value = _read(text, keys, repairs)
    for _ in range(_MOST_ENCODINGS):
        if isinstance(value, str):
            repairs.append("encoded_twice")
            value = _read(value, keys, repairs)
    if isinstance(value, str):
        raise unparsable(f"no JSON object in {shown(value)}")
    return value


def _read(text: str, keys: Collection[str], repairs: list[str]) -> Any:
    if text.lstrip().startswith(("{", "[", '"')):
        with suppress(json.JSONDecodeError):
            if not isinstance(value := _decode(text, repairs), str) or "{" in value:
                return value
    answer = without_reasoning(text)
    repairs += ["reasoning_block"] * (answer != text)
    answer = answer.removeprefix("\ufeff").strip()
    lone = _LONE_VALUE.fullmatch(answer)
    source = lone[1] if lone else _only_object(answer, keys)
    prose, fences = _FENCE.subn("", answer.replace(source, ""))
    wrapping = {"code_fence": fences, "prose": prose.strip()}
    repairs += [name for name, found in wrapping.items() if found]
    try:
        return _decode(source, repairs)
    except json.JSONDecodeError as error:
        if error.msg.startswith("Unterminated string") and source.startswith('"'):
            raise CutOffError("JSON object") from None
        raise unparsable(f"broken JSON on line {error.lineno}: {error.msg}") from None


def _only_object(text: str, keys: Collection[str]) -> str:
    objects = list(_objects(text))
    if not objects:
        check_not_refusal(text)
        raise unparsable(f"no JSON object in {shown(text)}" if text else "the reply is empty")
    if len(objects) > 1 and _may_be_unfinished_answer(objects[-1], keys):
        raise CutOffError("JSON object")
    for is_candidate in (_may_be_the_answer, _is_no_schema, _is_no_list_of_properties):
        if len(objects) > 1:
            objects = [source for source in objects if is_candidate(source, keys)] or objects
    if len(objects) > 1:
        raise unparsable(f"{len(objects)} JSON objects where one was asked for")
    if _end_of_object(objects[0], 0) is None:
        raise CutOffError("JSON object")
    _check_not_draft(text.partition(objects[0])[2], keys)
    return objects[0]


def _may_be_unfinished_answer(source: str, keys: Collection[str]) -> bool:
    """An unfinished object may be the final answer, unless its first key shows it to be data."""
    if _end_of_object(source, 0) is not None:
        return False
    first_key = _FIRST_KEY.match(source)
    return first_key is None or first_key[1] in (*keys, *SKELETON_FIELDS, *_NAME_KEYS)


def _check_not_draft(after: str, keys: Collection[str]) -> None:
    """`after` is the text that follows the one object."""
    if _ANOTHER_BEGINS.search(after):
        raise CutOffError("final answer, after a draft")
    if _RETRACTION.match(after):
        raise unparsable(f"the reply takes its JSON object back: {shown(after.strip())}")
    if any(re.search(rf"[{{,]\s*+'{re.escape(key)}'\s*+:", after) for key in keys):
        raise unparsable("the JSON object is followed by another answer, in single quotes")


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


def _may_be_the_answer(source: str, keys: Collection[str]) -> bool:
    """Anything but quoted data, or an echo of the shape that was asked for."""
    value = decoded(source, [])
    if value is None:
        return any(f'"{key}"' in source for key in keys)
    if _is_answer(_unpacked(value, keys, []), keys):
        return True
    # A whole answer under a key of the model's own is still a rival.
    return len(keys) > 1 and any(
        _is_answer(inner, keys) and all(key in inner for key in keys) for inner in value.values()
    )


def _is_no_schema(source: str, keys: Collection[str]) -> bool:
    value = decoded(source, [])
    return not (value and _are_properties(value.get("properties"), keys))


def _is_no_list_of_properties(source: str, keys: Collection[str]) -> bool:
    """Checked last, since a real answer may be `{"cause": {"description": ...}}`."""
    return not _are_properties(decoded(source, []), keys)


def _are_properties(value: Any, keys: Collection[str]) -> bool:
    """Whether each of the keys has a schema in place of a value, with or without a `type`."""
    given = [value[key] for key in keys if key in value] if isinstance(value, dict) else []
    return bool(given) and all(
        each is True or (isinstance(each, dict) and each.keys() <= _SCHEMA_WORDS) for each in given
    )


def _is_answer(value: Any, keys: Collection[str]) -> bool:
    return isinstance(value, dict) and any(
        key in value and not _describes_a_value(value[key]) for key in keys
    )


def _describes_a_value(value: Any) -> bool:
    """A schema's `{"type": "string"}`, or a template's `"..."`."""
    if isinstance(value, dict):
        is_typed = value.get("type") in _JSON_TYPES or bool(value.keys() & _TYPE_WORDS)
        return is_typed and value.keys() <= _SCHEMA_WORDS
    items = value if isinstance(value, list) and value else [value]
    return all(isinstance(item, str) and _PLACEHOLDER.fullmatch(item) for item in items)


def _has_keys(value: Any, keys: Collection[str]) -> bool:
    """Whether `keys` refer to `value` itself, and not to something nested in it."""
    if isinstance(value, list):
        return any(key.strip("*-0123456789") == "" for key in keys)
    return isinstance(value, dict) and any(key in value for key in keys)


def _unpacked(value: Any, keys: Collection[str], repairs: list[str]) -> Any:
    """The answer that `value` holds, or else `value`."""
    if _has_keys(value, keys):
        return value
    applied: list[str] = []
    inner = value
    if isinstance(inner, list) and len(inner) == 1:
        inner = inner[0]
        applied.append("array_of_one")
        if isinstance(inner, str):
            inner = decoded(inner, applied)
            applied.append("encoded_twice")
    if not _is_answer(inner, keys):
        if len(calls := _arguments_of_calls(inner)) == 1:
            inner = decoded(calls[0], applied) if isinstance(calls[0], str) else calls[0]
            applied.append("tool_call")
        elif isinstance(inner, dict) and inner.keys() <= _SCHEMA_WORDS:
            inner = inner.get("properties")
            applied.append("filled_in_schema")
    if not _is_answer(inner, keys):
        return value
    repairs += applied
    return inner


def _arguments_of_calls(document: Any) -> list[Any]:
    found, pending = [], [document]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            if any(key in value for key in _NAME_KEYS) or value.keys() == {"arguments"}:
                found += [value[key] for key in _ARGUMENT_KEYS if key in value]
            pending += [value[key] for key in _CALL_HOLDERS if key in value]
    return found
