"""Where decisions are kept: the lines of a gate's log, and the rows of the database."""

import json
import logging
import os
from collections.abc import Iterator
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
    line = json.dumps(decision.as_json()) + "\n"
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    try:
        os.write(descriptor, line.encode())
    finally:
        os.close(descriptor)


def is_decision_log(path: Path) -> bool:
    if format_of(path) is not TEXT_ROWS:
        return False
    with open_text(path) as stream:
        first = next((line for line in stream if line.strip()), "")
    try:
        return bool(json.loads(first)["format"] == DECISION_FORMAT)
    except (ValueError, LookupError, TypeError, RecursionError):
        return first.startswith(_LINE_START)


def import_decisions(database: Database, path: Path) -> int:
    """Take in a log, all or nothing, and return how many decisions were new."""
    with open_text(path) as stream, database.transaction():
        decisions = (
            _logged_decision(line, f"{path} line {number}")
            for number, line in enumerate(stream, start=1)
            if line.strip()
        )
        return sum(add_decision(database, decision) for decision in decisions if decision)


def _logged_decision(line: str, where: str) -> Decision | None:
    try:
        return Decision.model_validate(json.loads(line))
    except ValidationError as error:
        raise InputError(f"{where} is not a decision: {first_problem(error)}") from None
    except (ValueError, RecursionError):
        if line.endswith("\n"):
            raise InputError(f"{where} is not valid JSON; mend or delete that line") from None
    log.warning("%s is cut off, as in a log that is still being written, and was left out.", where)
    return None
