"""Reads a gate's decision log, and turns its crashes into samples without the verdicts."""

import io
import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from evaluator.common.errors import InputError
from evaluator.crashes.sample import Sample

_FORMAT = "driftgate-decision"
_LINE_START = json.dumps({"format": _FORMAT})[:-1]
# Inside a decision these quotes would be escaped, so each match starts a new decision.
_NEXT_DECISION = re.compile(f"(?={re.escape(_LINE_START)})")
_OPENS_AS_JSON = re.compile(r"\s*+\{")

log = logging.getLogger(__name__)


def opens_as_log(lines: Iterable[str]) -> bool:
    entries = (entry for line in lines for entry in _entries(line))
    first = next((entry for entry in entries if not _LINE_START.startswith(entry)), "")
    try:
        return bool(json.loads(first)["format"] == _FORMAT)
    except (ValueError, LookupError, TypeError, RecursionError):
        return first.startswith(_LINE_START)


def logged_documents(lines: Iterable[str], name: str) -> Iterator[tuple[Any, str]]:
    """Each complete decision, with its file and line."""
    for number, line in enumerate(lines, start=1):
        where = f"{name} line {number}"
        for entry in _entries(line):
            try:
                yield json.loads(entry), where
            except (ValueError, RecursionError):
                if not _LINE_START.startswith(entry[: len(_LINE_START)]):
                    message = f"{where} is not valid JSON; mend or delete that line"
                    raise InputError(message) from None
                cause = "a full disk or a write in progress"
                log.warning("%s is cut off, by %s; that part was left out.", where, cause)


def _entries(line: str) -> list[str]:
    """A line has one entry, unless a decision was appended after a write that was cut off."""
    return [entry.strip() for entry in _NEXT_DECISION.split(line) if entry.strip()]


def holds_decisions(text: str) -> bool:
    return bool(_OPENS_AS_JSON.match(text)) and _FORMAT in text and opens_as_log(io.StringIO(text))


def logged_samples(text: str, name: str) -> list[Sample]:
    try:
        return live_samples(
            entry["crash"] for entry, _ in logged_documents(io.StringIO(text), name)
        )
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{name} has a line that is not a decision about a crash") from error


def live_samples(crashes: Iterable[Mapping[str, Any]]) -> list[Sample]:
    """Samples from the `crash` of each decision. Only a crash's first occurrence is used."""
    first: dict[str, Mapping[str, Any]] = {}
    for crash in crashes:
        first.setdefault(crash["key"], crash)
    if with_sources := sum(bool(crash.get("files")) for crash in first.values()):
        log.warning(
            "%d of these crashes were asked about with source files, which a decision does not "
            "keep. Attach the same code with --repo, or the answers will not be like the gate's.",
            with_sources,
        )
    return [_sample(crash) for crash in first.values()]


def _sample(crash: Mapping[str, Any]) -> Sample:
    # A service may well give all its crashes one id.
    name = f"{crash['id']}-{crash['key'][:8]}"
    return Sample(id=name, **{key: crash.get(key) for key in ("trace", "question", "commit")})
