"""Stores the imported runs of a coding agent that failed, so that each is billed once."""

from collections.abc import Iterable
from typing import NamedTuple

from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup


class FailedRun(NamedTuple):
    repeat: int
    digest: str
    """Of its output. A retry under the same repeat is another run."""
    cost: float | None


def add_failed_runs(database: Database, cell_id: int, runs: Iterable[FailedRun]) -> None:
    database.execute_many(
        "INSERT OR IGNORE INTO failed_runs VALUES (?, ?, ?, ?)", ((cell_id, *run) for run in runs)
    )


def failed_runs(database: Database, cell_id: int) -> list[FailedRun]:
    query = "SELECT repeat, digest, cost FROM failed_runs WHERE cell_id = ? ORDER BY repeat, digest"
    return [FailedRun(*row) for row in database.execute(query, (cell_id,))]


def failed_cost(database: Database, stored: StoredSetup) -> float:
    query = "SELECT total(cost) FROM failed_runs JOIN cells ON id = cell_id WHERE setup_id = ?"
    return float(database.value(query, (stored.id,)))
