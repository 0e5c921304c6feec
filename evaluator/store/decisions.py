"""Stores the gate's decisions, and what came of them."""

import json
import logging
import math
import os
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from evaluator.errors import InputError, first_problem
from evaluator.inputs.text import open_text
from evaluator.store.database import Database, storable
from evaluator.store.decision_record import DECISION_FORMAT, Basis, Decision

log = logging.getLogger(__name__)

OUTCOMES = ("confirmed", "refuted", "ignored")
_OUTCOME_COLUMNS = "decision_id, outcome, author, recorded_at, minutes, real_cause"
_LINE_START = json.dumps({"format": DECISION_FORMAT})[:-1]


@dataclass(frozen=True)
class Outcome:
    """What came of a decision. A diagnosis that was confirmed or refuted was adopted."""

    decision_id: str
    outcome: str
    author: str
    recorded_at: str
    minutes: float | None = None
    real_cause: str | None = None

    def __post_init__(self) -> None:
        if self.outcome not in OUTCOMES:
            raise InputError(f"unknown outcome {self.outcome!r}; choose from {', '.join(OUTCOMES)}")
        if self.minutes is not None and not 0 <= self.minutes < math.inf:
            raise InputError(f"the minutes must be a number of 0 or more, not {self.minutes}")


def add_decision(database: Database, decision: Decision) -> bool:
    """False when it is held already."""
    row = (
        decision.id,
        decision.decided_at,
        storable(decision.setup),
        decision.verdict,
        decision.policy.model_dump_json(),
        json.dumps(decision.as_json()),
    )
    return bool(
        database.execute("INSERT OR IGNORE INTO decisions VALUES (?,?,?,?,?,?)", row).rowcount
    )


def find_decision(database: Database, decision_id: str) -> Decision | None:
    body = database.value("SELECT body FROM decisions WHERE id = ?", (decision_id,))
    return Decision.model_validate(json.loads(body)) if body else None


def add_outcome(database: Database, outcome: Outcome) -> bool:
    """Store an outcome, unless the same, or a newer one, is held for its decision."""
    with database.transaction():
        held = find_outcome(database, outcome.decision_id)
        if held and (
            held.recorded_at > outcome.recorded_at
            or replace(held, recorded_at=outcome.recorded_at) == outcome
        ):
            return False
        row = [storable(cell) if isinstance(cell, str) else cell for cell in astuple(outcome)]
        database.execute(f"REPLACE INTO outcomes ({_OUTCOME_COLUMNS}) VALUES (?,?,?,?,?,?)", row)
    return True


def find_outcome(database: Database, decision_id: str) -> Outcome | None:
    row = database.execute(
        f"SELECT {_OUTCOME_COLUMNS} FROM outcomes WHERE decision_id = ?", (decision_id,)
    ).fetchone()
    return Outcome(*row) if row else None


def all_outcomes(database: Database) -> Iterator[tuple[Outcome, Decision | None]]:
    """Oldest first, each with its decision if that is held."""
    rows = database.execute(
        f"SELECT {_OUTCOME_COLUMNS}, body FROM outcomes LEFT JOIN decisions ON id = decision_id"
        " ORDER BY recorded_at, decision_id"
    )
    for *columns, body in rows:
        yield Outcome(*columns), Decision.model_validate(json.loads(body)) if body else None


def decision_counts(database: Database) -> Iterator[tuple[str, Basis, int, int]]:
    """Each setup and rule, with how many decisions it made and how many it showed."""
    rows = database.execute(
        "SELECT setup, policy, count(*), sum(verdict = 'show') FROM decisions"
        " GROUP BY setup, policy ORDER BY setup, min(decided_at)"
    )
    for setup, policy, decisions, shown in rows:
        yield setup, Basis.model_validate_json(policy), decisions, shown


def shown_by_trace(database: Database) -> dict[str, bool]:
    """Each trace that was decided on, and whether a diagnosis of it was ever shown."""
    rows = database.execute(
        "SELECT json_extract(body, '$.crash.trace'), max(verdict = 'show') FROM decisions"
        " GROUP BY 1"
    )
    return {trace.strip(): bool(shown) for trace, shown in rows}


def append_decision(path: Path, decision: Decision) -> None:
    """One write in append mode, so that the lines of several processes do not mix."""
    line = json.dumps(decision.as_json()) + "\n"
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    try:
        os.write(descriptor, line.encode())
    finally:
        os.close(descriptor)


def is_decision_log(path: Path) -> bool:
    if path.suffix.lower() == ".parquet":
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
