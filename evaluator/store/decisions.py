"""Stores the gate's decisions, as JSON documents, and their outcomes."""

import json
import math
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from typing import Any, NamedTuple

from evaluator.common.errors import InputError
from evaluator.store.database import Database, storable

Body = dict[str, Any]

OUTCOMES = ("confirmed", "refuted", "ignored")
_SHOWN = "verdict <> 'uncertain'"
_OUTCOME_COLUMNS = "decision_id, outcome, author, recorded_at, minutes, real_cause"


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


def add_decision_row(database: Database, body: Body, policy: str) -> bool:
    """False if it is already stored. Decisions are counted by the text of `policy`."""
    row = (body["id"], body["decided_at"], storable(body["setup"]), body["verdict"], policy)
    insert = "INSERT OR IGNORE INTO decisions VALUES (?,?,?,?,?,?)"
    return bool(database.execute(insert, (*row, json.dumps(body))).rowcount)


def decision_body(database: Database, decision_id: str) -> Body | None:
    body = database.value("SELECT body FROM decisions WHERE id = ?", (decision_id,))
    return json.loads(body) if body else None


def add_outcome(database: Database, outcome: Outcome) -> bool:
    """Store an outcome. False if its decision already has the same one, or a newer one."""
    with database.transaction():
        stored = find_outcome(database, outcome.decision_id)
        if stored and (
            stored.recorded_at > outcome.recorded_at
            or replace(stored, recorded_at=outcome.recorded_at) == outcome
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


def all_outcomes(database: Database) -> Iterator[tuple[Outcome, Body | None]]:
    """Oldest first, each with its decision if that is stored."""
    rows = database.execute(
        f"SELECT {_OUTCOME_COLUMNS}, body FROM outcomes LEFT JOIN decisions ON id = decision_id"
        " ORDER BY recorded_at, decision_id"
    )
    for *columns, body in rows:
        yield Outcome(*columns), json.loads(body) if body else None


def decision_counts(database: Database) -> Iterator[tuple[str, str, int, int]]:
    """Each setup and rung, with its decisions and how many showed a cause or places."""
    yield from database.execute(
        f"SELECT setup, policy, count(*), sum({_SHOWN}) FROM decisions"
        " GROUP BY setup, policy ORDER BY setup, min(decided_at)"
    )


def shown_by_trace(database: Database) -> dict[str, bool]:
    """Each trace that was decided on, and whether a cause or places were ever shown."""
    rows = database.execute(
        f"SELECT json_extract(body, '$.crash.trace'), max({_SHOWN}) FROM decisions GROUP BY 1"
    )
    return {trace.strip(): bool(shown) for trace, shown in rows}


class LiveDecision(NamedTuple):
    """What monitoring reads of a decision."""

    decided_at: str
    crash_key: str
    verdict: str
    cut_short: bool
    score: float | None
    answers: int
    valid: int
    model_versions: list[str]
    outcome: str | None
    rung: str
    """The summary of the rung that decided, as JSON."""

    @property
    def shown(self) -> bool:
        return self.verdict != "uncertain"


def live_decisions(
    database: Database,
    policy_id: str | None,
    since: str = "",
    *,
    setup: str | None = None,
    only_judged: bool = False,
) -> list[LiveDecision]:
    """In the order they were made. The default rule has no id."""
    rows = database.execute(
        "SELECT decided_at, verdict, outcome, policy, json_extract(body, '$.crash.key',"
        " '$.cut_short', '$.score', '$.answers_used', '$.agreement.valid', '$.model_versions')"
        f" FROM decisions {'' if only_judged else 'LEFT'} JOIN outcomes ON decision_id = id"
        " WHERE json_extract(policy, '$.id') IS ? AND decided_at >= ?"
        " AND setup = coalesce(?, setup)"
        " ORDER BY decided_at, decisions.rowid",
        (policy_id, since, setup),
    )
    return [
        LiveDecision(at, key, verdict, bool(cut), score, used, valid, versions or [], outcome, rung)
        for at, verdict, outcome, rung, extracted in rows
        for key, cut, score, used, valid, versions in [json.loads(extracted)]
    ]


def decisions_revision(database: Database) -> tuple[object, ...]:
    """Changes when a decision or an outcome arrives."""
    query = (
        "SELECT (SELECT max(rowid) FROM decisions), count(*), max(recorded_at),"
        " total(outcome = 'refuted'), total(outcome = 'confirmed') FROM outcomes"
    )
    return tuple(database.execute(query).fetchone())


def decided_crash_keys(database: Database, policy_id: str | None, since: str) -> dict[str, str]:
    """Each crash, with the id of its first decision. With no policy, those of every rule."""
    rows = database.execute(
        "SELECT json_extract(body, '$.crash.key'), id, min(decided_at) FROM decisions"
        " WHERE (?1 IS NULL OR json_extract(policy, '$.id') = ?1) AND decided_at >= ?2 GROUP BY 1",
        (policy_id, since),
    )
    return {key: decision_id for key, decision_id, _ in rows}
