"""Finds the JSON that starts on a line: a record, one after a prefix, or a pretty-printed one."""

import json
import re
from collections.abc import Callable

from evaluator.crashes import limits
from evaluator.crashes.unwrapping.json_logs import Payload, payloads

_DECODER = json.JSONDecoder(strict=False)
_START = re.compile(r'\[?\{ ?"|^\s*+\[ ?["\[]')
_TRAILING_COMMA = re.compile(r",(?= *+\n\s*+[\]}])")
_COLLECTOR_KEYS = frozenset({"log", "MESSAGE", "textPayload"})


class JsonFinder:
    def __init__(self, lines: list[str], first_crash: Callable[[str], object]) -> None:
        self._lines = lines
        self._first_crash = first_crash
        self._tried_until = 0

    def payloads_at(self, at: int) -> tuple[list[Payload], int] | None:
        """The texts in it, and the row after it. None for JSON that is a detail of a message."""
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
        holds_a_crash = any(one.is_failure or self._first_crash(one.text) for one in found)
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
