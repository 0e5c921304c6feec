"""Where decisions are kept: the lines of a gate's log, and the rows of the database."""

import fcntl
import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from evaluator.errors import InputError, first_problem
from evaluator.exchange.formats import TEXT_ROWS, format_of
from evaluator.gate.decision import DECISION_FORMAT, Decision
from evaluator.inputs.text import open_text
from evaluator.store.database import Database
from evaluator.store.decisions import Outcome, add_decision_row, all_outcomes, decision_body

log = logging.getLogger(__name__)

_LINE_START = json.dumps({"format": DECISION_FORMAT})[:-1]
# Inside a decision these quotes would be escaped, so one begins wherever this stands.
_NEXT_DECISION = re.compile(f"(?={re.escape(_LINE_START)})")


def add_decision(database: Database, decision: Decision) -> bool:
    """False when it is held already."""
    return add_decision_row(database, decision.as_json(), decision.policy.model_dump_json())


def find_decision(database: Database, decision_id: str) -> Decision | None:
    body = decision_body(database, decision_id)
    return Decision.model_validate(body) if body else None


def decided_outcomes(database: Database) -> Iterator[tuple[Outcome, Decision]]:
    """Oldest first, leaving out those whose decision is not held."""
    return ((one, Decision.model_validate(body)) for one, body in all_outcomes(database) if body)


def check_writable(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("a").close()
    except OSError as error:
        raise InputError(f"the log {path} cannot be written: {error.strerror}") from error


def append_decision(path: Path, decision: Decision) -> None:
    """One write in append mode, so that the lines of several processes do not mix."""
    line = json.dumps(decision.as_json()).encode() + b"\n"
    with path.open("ab", buffering=0) as stream:
        with suppress(OSError):  # A pipe, or a log that we may not read, has no end to look at.
            fcntl.flock(stream, fcntl.LOCK_EX)
            if os.fstat(stream.fileno()).st_size and _ends_mid_line(path):
                line = b"\n" + line
        written = os.write(stream.fileno(), line)
    if written < len(line):
        raise OSError(f"{path} took only {written} of its {len(line)} bytes; the disk may be full")


def _ends_mid_line(path: Path) -> bool:
    with path.open("rb") as stream:
        stream.seek(-1, os.SEEK_END)
        return stream.read() != b"\n"


def is_decision_log(path: Path) -> bool:
    if format_of(path) is not TEXT_ROWS:
        return False
    with open_text(path) as stream:
        entries = (entry for line in stream for entry in _entries(line))
        first = next((entry for entry in entries if not _LINE_START.startswith(entry)), "")
    try:
        return bool(json.loads(first)["format"] == DECISION_FORMAT)
    except (ValueError, LookupError, TypeError, RecursionError):
        return first.startswith(_LINE_START)


def import_decisions(database: Database, path: Path) -> int:
    """Take in every whole decision of a log, or none on an error, and return how many were new."""
    with open_text(path) as stream, database.transaction():
        decisions = (
            _logged_decision(entry, f"{path} line {number}")
            for number, line in enumerate(stream, start=1)
            for entry in _entries(line)
        )
        return sum(add_decision(database, decision) for decision in decisions if decision)


def _entries(line: str) -> list[str]:
    """One, unless a decision was appended to the fragment that a short write had left."""
    return [entry.strip() for entry in _NEXT_DECISION.split(line) if entry.strip()]


def _logged_decision(entry: str, where: str) -> Decision | None:
    try:
        return Decision.model_validate(json.loads(entry))
    except ValidationError as error:
        raise InputError(f"{where} is not a decision: {first_problem(error)}") from None
    except (ValueError, RecursionError):
        if not _LINE_START.startswith(entry[: len(_LINE_START)]):
            raise InputError(f"{where} is not valid JSON; mend or delete that line") from None
    log.warning(
        "%s is cut off, by a full disk or a write in progress; that part was left out.", where
    )
    return None
