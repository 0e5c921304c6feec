"""Finds the JSON records in a log, and the text in each, whatever its fields are called."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from evaluator.crashes.scanning import find_crashes
from evaluator.crashes.unwrapping.events import read_logged, read_monolog
from evaluator.crashes.unwrapping.sentry import read_sentry
from evaluator.crashes.unwrapping.stream import Code
from evaluator.inputs import limits
from evaluator.inputs.text import without_lone_surrogates

_LINE_KEYS = (
    *("log", "message", "msg", "MESSAGE", "Message", "@message", "textPayload", "line", "text"),
    *("_raw", "@m", "event", "body", "Body", "content", "Output"),
)
_SOURCE_KEYS = (
    *("stream", "logStreamName", "@logStream", "_PID", "_SYSTEMD_UNIT", "container_name"),
    *("container_id", "pod", "pod_name", "service", "Package"),
)
_ERROR_KEYS = frozenset({"exception", "error", "err", "stderr"})
_STACK_KEY = re.compile(
    r"(?i)(?:^|[._])(?:stack|stack_?trace(?:string)?|trace|trace_?back|backtrace)$"
)
_TYPE_KEYS = (
    *("errorType", "error.type", "exception.type", "error.kind", "error_class", "exception_class"),
    *("ename", "ClassName", "class", "kind", "name", "type", "Type"),
)
_MESSAGE_KEYS = (
    *("errorMessage", "error.message", "exception.message", "error_message", "exception_message"),
    *("evalue", "error", "message", "Message", "msg"),
)
_BARE_JVM_FRAME = re.compile(r"[\w$./<>@-]++\((?:\w++\.\w++:\d++|Native Method|Unknown Source)\)$")
_EVENT_KEYS = frozenset(
    {"exception", "entries", "threads", "stacktrace", "thrown", "sentry.interfaces.Exception"}
    | {"event_id", "eventID", "logentry", "sdk", "sentry.interfaces.Message"}
)

_DECODER = json.JSONDecoder(strict=False)
_START = re.compile(r'\[?\{ ?"|^\s*+\[ ?["\[]')
_LINE_BREAK = re.compile(r"[\n\r]|\\n|#012")
_TRAILING_COMMA = re.compile(r",(?= *+\n\s*+[\]}])")
_COLLECTOR_KEYS = frozenset({"log", "MESSAGE", "textPayload"})


@dataclass(slots=True)
class Payload:
    """A text in a JSON record that may be, or be part of, a crash."""

    text: str
    source: str | None = None
    """Names the program if the text is one line of its output. None: the text stands alone."""
    is_failure: bool = False
    is_partial: bool = False
    """The line continues in the program's next record."""
    code: Code | None = None

    def __post_init__(self) -> None:
        self.text = without_lone_surrogates(self.text)


def payloads(value: object, depth: int = 0) -> Iterator[Payload]:
    if depth > limits.MAX_NESTING:
        raise limits.too_deep("a JSON record")
    if isinstance(value, dict):
        yield from _record_payloads(value, depth)
    elif isinstance(value, list) and len(value) > 1 and all(isinstance(v, str) for v in value):
        is_loki_entry = len(value) == 2 and value[0].isdecimal()
        yield Payload(_joined(value[1:]), "") if is_loki_entry else Payload(_joined(value))
    elif isinstance(value, list):
        for item in value:
            yield from payloads(item, depth + 1)
    elif isinstance(value, str) and _LINE_BREAK.search(value):
        yield Payload(value)


def _record_payloads(record: dict[str, Any], depth: int) -> Iterator[Payload]:
    if not _EVENT_KEYS.isdisjoint(record) and (event := read_sentry(record) or read_logged(record)):
        yield Payload(event.text, is_failure=True, code=event.code)
        return
    if error := _error_text(record, depth):
        yield Payload(error, is_failure="errorType" in record)
        return
    if line_key := _line_key(record):
        source = " ".join([str(record[key]) for key in _SOURCE_KEYS if key in record])
        text = record[line_key]
        # `go test -json` keeps each line's end, and splits a long line over several records.
        is_partial = line_key == "Output" and "Action" in record and not text.endswith("\n")
        yield Payload(text, source, is_partial=is_partial)
    for key, value in record.items():
        if key == "MESSAGE" and isinstance(value, list) and all(type(v) is int for v in value):
            # journald writes a message with colour codes as its bytes.
            message = bytes(v % 256 for v in value).decode(errors="replace")
            yield Payload(message, str(record.get("_PID")))
        elif key in _ERROR_KEYS and isinstance(value, str):
            yield Payload(value)
        elif key != line_key and isinstance(value, str | dict | list):
            yield from payloads(value, depth + 1)


def _line_key(record: dict[str, Any]) -> str | None:
    """A field of any name holds a line of output if its text is one line, with that line's end."""
    for key in _LINE_KEYS:
        if isinstance(record.get(key), str):
            return key
    texts = ((key, text) for key, text in record.items() if isinstance(text, str) and text)
    return next((key for key, text in texts if text.find("\n") == len(text) - 1), None)


def _joined(lines: list[str]) -> str:
    return "\n".join(line.removesuffix("\n") for line in lines)


def _first_text(record: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    return next((text for text in map(record.get, keys) if text and isinstance(text, str)), None)


def _error_text(record: dict[str, Any], depth: int) -> str | None:
    """An error whose type, message and stack are separate fields, put as its runtime prints it."""
    if depth > limits.MAX_NESTING:
        raise limits.too_deep("a JSON record")
    if monolog := read_monolog(record):
        return monolog
    stacks = (_stack_text(record[key]) for key in record if _is_stack_key(key))
    stack = next(filter(None, stacks), None)
    error_type, message = _first_text(record, _TYPE_KEYS), _first_text(record, _MESSAGE_KEYS)
    if error_type and error_type.startswith("Function<"):  # Lambda's Ruby runtime.
        error_type = error_type.removeprefix("Function<").removesuffix(">")
    heading = ": ".join(filter(None, (error_type, message)))
    if not stack:
        return heading if "errorType" in record else None
    found = next(find_crashes(stack.split("\n")), None)
    if not found:
        return f"{heading}\n{stack}" if "errorType" in record or "\n" in stack else None
    if not found.parsed.error_type and found.parsed.language == "python":
        stack = f"Traceback (most recent call last):\n{stack}\n{heading}"
    elif not found.parsed.error_type:
        stack = f"{heading}\n{stack}"
    cause = record.get("cause")
    caused_by = _error_text(cause, depth + 1) if isinstance(cause, dict) else None
    return f"{stack}\nCaused by: {caused_by}" if caused_by else stack


@lru_cache(maxsize=4096)
def _is_stack_key(key: str) -> bool:
    return bool(_STACK_KEY.search(key[-40:]))


def _stack_text(stack: object) -> str | None:
    if isinstance(stack, list) and all(isinstance(line, str) for line in stack):
        # Lambda leaves the `at` off Java's frames.
        return _joined([f"\tat {line}" if _BARE_JVM_FRAME.match(line) else line for line in stack])
    return stack.strip("\n") if isinstance(stack, str) else None


class JsonFinder:
    def __init__(self, lines: list[str], first_crash: Callable[[str], object]) -> None:
        self._lines = lines
        self._first_crash = first_crash
        self._tried_until = 0

    def payloads_at(self, at: int) -> tuple[list[Payload], int] | None:
        """The texts of the JSON at a row, and the row after it. None if it is part of a message."""
        line = self._lines[at]
        start = _START.search(line)
        text, end = (line[start.start() :].lstrip(), at + 1) if start else self._block(at)
        try:
            value, length = _DECODER.raw_decode(text) if text else (None, 0)
        except RecursionError as error:
            raise limits.too_deep("a JSON record") from error
        except ValueError:
            return None
        found = list(payloads(value))
        if start:
            is_collected = isinstance(value, dict) and not _COLLECTOR_KEYS.isdisjoint(value)
            is_record = len(text) - length < 3 and (
                is_collected or not line[: start.start()].strip()
            )
        else:
            follows_a_record = at == 0 or self._lines[at - 1].strip() in ("", "[", "}", "},")
            is_record = len(line.strip()) == 1 and follows_a_record
        if is_record and any(payload.source is not None for payload in found):
            return found, end
        holds_a_crash = any(item.is_failure or self._first_crash(item.text) for item in found)
        return (found, end) if holds_a_crash else None

    def _block(self, at: int) -> tuple[str, int]:
        """Pretty-printed JSON, which ends where its indentation does."""
        lines = self._lines
        opening = lines[at].rstrip()[-1:]
        if opening not in ("{", "[") or at < self._tried_until or at + 1 == len(lines):
            return "", at
        inside = lines[at + 1]
        if not inside.lstrip().startswith('"'):
            return "", at
        indent = inside[: len(inside) - len(inside.lstrip())]
        end = at + 1
        while end < len(lines) and lines[end].startswith(indent) and lines[end] != "```":
            end += 1
        self._tried_until = end
        text = "\n".join([opening, *lines[at + 1 : end + 1]])
        return _TRAILING_COMMA.sub("", text), min(end + 1, len(lines))
