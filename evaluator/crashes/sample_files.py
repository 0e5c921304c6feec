"""Tells a file of samples from a log, by content, since both may be JSON or CSV.

A damaged samples file must count as one, so that it gets its error and is not taken for a log.
"""

import json
import re
from pathlib import PurePath

from evaluator.crashes.csv_rows import column_name, find_header
from evaluator.crashes.sample_rows import COLUMNS

_OPENING_CHARACTERS = 2**20
_OPENING_LINES = 50
_FIRST_OBJECT = re.compile(r"(?:\s++|(?:#|//|```)[^\n]*+)*+\[?\s*+(?=\{)")
_KEY = re.compile(r"(?<!\w)(\w{1,20}+)[\"'”]?\s*+:")
_LOG_KEYS = frozenset(
    {"level", "severity", "msg", "message", "timestamp", "time", "@timestamp", "log", "status"}
    | {"errortype", "error", "err", "exception", "class", "stack", "stacktrace", "traceback"}
    | {"entries", "platform", "event", "events", "data", "@t", "@x", "ts", "text"}
)
_TRACING_ID = re.compile(r"(?:projects/[^/]++/traces/)?[\da-f-]{16,}+")
_ID_KEYS = frozenset({"id", "sample_id"})
_SAMPLE_KEYS = frozenset({"sources", "truth", "question", "screenshots"})


def holds_samples(text: str, name: str) -> bool:
    suffix = PurePath(name.removesuffix(".gz")).suffix.lower()
    lines = re.split(r"\r\n?|\n", text[:_OPENING_CHARACTERS], maxsplit=_OPENING_LINES)
    start = _FIRST_OBJECT.match(text)
    first = _object_at(text, start.end()) if start else None
    if first is not None:
        return _are_sample_keys(_row_keys(first))
    if start and _are_sample_keys(_spelled_keys(text[start.end() : start.end() + 2000])):
        return True
    later = [row for line in lines[:_OPENING_LINES] if (row := _object_at(line, 0))]
    if suffix in (".jsonl", ".ndjson") and text.strip():
        return not later or _are_sample_keys(_row_keys(later[0]))
    return bool(re.fullmatch(r"\s*+\[\s*+\]\s*+", text)) or _is_sheet(lines, suffix)


def _object_at(text: str, start: int) -> dict[str, object] | None:
    try:
        value = json.JSONDecoder(strict=False).raw_decode(text, start)[0]
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _row_keys(first: dict[str, object]) -> set[str]:
    """Its own keys, or those of the rows in `{"samples": [...]}`."""
    if COLUMNS.isdisjoint(first):
        for rows in first.values():
            if isinstance(rows, list) and rows and isinstance(rows[0], dict) and "trace" in rows[0]:
                return set(rows[0])
    keys = {column_name(key, COLUMNS) for key in list(first)[:200]}
    names_a_request = _TRACING_ID.fullmatch(str(first.get("trace"))[:200])
    return keys - {"trace"} if names_a_request else keys


def _spelled_keys(text: str) -> set[str]:
    return {key.lower() for key in _KEY.findall(text)} & (_ID_KEYS | {"trace", "level", "msg"})


def _are_sample_keys(keys: set[str]) -> bool:
    """Loggers have `id` and `trace` fields too, beside a level or a message."""
    marks = bool(keys & _ID_KEYS) + ("trace" in keys) + bool(keys & _SAMPLE_KEYS)
    if marks == 2 and {"level", "msg"} <= keys:
        return False
    return marks >= 2 or (marks == 1 and not keys & (_LOG_KEYS | _SAMPLE_KEYS))


def _is_sheet(lines: list[str], suffix: str) -> bool:
    header = find_header(lines, COLUMNS)
    found = header[2] if header else set()
    is_table = suffix in (".csv", ".tsv")
    if "trace" in found:
        return is_table or bool(found & (_ID_KEYS | _SAMPLE_KEYS))
    is_log = re.search(r"(?i)message|_raw|payload|exception|\blog\b", lines[0][:2000])
    return is_table and bool(found & _ID_KEYS) and not is_log
