"""Tells a file of samples from a log, by content, since both may be JSON or CSV."""

import json
import re
from pathlib import PurePath

from evaluator.crashes.csv_rows import find_header
from evaluator.crashes.sample_rows import COLUMNS

_OPENING = 2**20
_COMMENTS = r"(?:\s++|(?:#|//)[^\n]*+)*+"
_FIRST_OBJECT = re.compile(rf"{_COMMENTS}\[?\s*+(?=\{{)")
_LOG_KEYS = frozenset(
    {"level", "severity", "msg", "message", "errortype", "timestamp", "time", "@timestamp", "log"}
)
_ID_KEYS = frozenset({"id", "sample_id"})
_SAMPLE_KEYS = frozenset({"sources", "truth", "question", "screenshots"})
_ANSWER_KEYS = frozenset({"response", "hypothesis", "locations", "model"})


def holds_samples(text: str, name: str) -> bool:
    if start := _FIRST_OBJECT.match(text):
        return _is_sample_json(text, start.end())
    if re.fullmatch(r"\s*+\[\s*+\]\s*+", text):
        return True
    lines = re.split(r"\r\n?|\n", text[:_OPENING], maxsplit=50)
    header = find_header(lines, COLUMNS)
    found = header[2] if header else set()
    is_table = PurePath(name).suffix.lower() in (".csv", ".tsv")
    if "trace" in found:
        return is_table or (len(found) > 1 and not found.isdisjoint(_ID_KEYS | _SAMPLE_KEYS))
    # A sheet whose trace column has another name gets an error that says so.
    is_log = any(re.search(r"(?i)message|_raw|payload|\blog\b", line) for line in lines[:1])
    return is_table and not found.isdisjoint(_ID_KEYS) and not is_log


def _is_sample_json(text: str, start: int) -> bool:
    try:
        first = json.JSONDecoder(strict=False).raw_decode(text, start)[0]
    except (ValueError, RecursionError):
        # A damaged samples file must get its error, not be taken for a symptom.
        keys = re.findall(r"[\"'“]?(\w{1,20}+)[\"'”]?\s*+:", text[start : start + 2000])
        return _are_sample_keys({key.lower() for key in keys if key.lower() in COLUMNS | _LOG_KEYS})
    rows = next(
        (v for v in first.values() if isinstance(v, list) and v and isinstance(v[0], dict)), None
    )
    if rows and COLUMNS.isdisjoint(first):
        return "trace" in rows[0] and _are_sample_keys(set(rows[0]))
    return _are_sample_keys({key.strip().lower() for key in first})


def _are_sample_keys(keys: set[str]) -> bool:
    """Loggers have a `trace` field too, beside a level or a message."""
    has_id = not keys.isdisjoint(_ID_KEYS)
    if "trace" in keys:
        is_log = not keys.isdisjoint(_LOG_KEYS | {"error", "class", "status"})
        return has_id or not is_log or not keys.isdisjoint(_SAMPLE_KEYS)
    is_answer = "sample_id" in keys and not keys.isdisjoint(_ANSWER_KEYS)
    return is_answer or (has_id and (len(keys) == 1 or not keys.isdisjoint(_SAMPLE_KEYS)))
