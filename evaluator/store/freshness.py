"""Tells how much work the stored summaries need, so that a page can ask before a long wait."""

import json
from collections.abc import Sequence

from evaluator.analysis.context import ANALYSIS_VERSION
from evaluator.analysis.setup import SetupSummary
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup


def count_cells(database: Database, stored: StoredSetup) -> int:
    return int(database.value("SELECT count(*) FROM cells WHERE setup_id = ?", (stored.id,)))


def backlog(database: Database, stored: StoredSetup, limit: int) -> int:
    """How many cells and answers await analysis. The count stops soon after `limit`."""
    version = database.value("SELECT analysis_version FROM setups WHERE id = ?", (stored.id,))
    cells = "cells WHERE"
    if version == ANALYSIS_VERSION:
        cells = "cells INDEXED BY stale_cells WHERE analysed <> revision AND"
    query = f"SELECT total(answered + 1) FROM (SELECT answered FROM {cells} setup_id = ? LIMIT ?)"
    return int(database.value(query, (stored.id, limit + 1)))


def held_summary(database: Database, stored: StoredSetup) -> tuple[SetupSummary | None, bool]:
    """The summary as it was last stored, and whether it is still true."""
    [(held, version, summarised)] = database.execute(
        "SELECT summary, analysis_version, revision = summarised FROM setups WHERE id = ?",
        (stored.id,),
    ).fetchall()
    if held is None or version != ANALYSIS_VERSION:
        return None, False
    current = bool(summarised) and not backlog(database, stored, 0)
    return SetupSummary.from_json(json.loads(held)), current


def revisions(database: Database, setups: Sequence[StoredSetup]) -> tuple[object, ...]:
    """A key for a cache. It changes whenever one of these setups' cell summaries does."""
    query = "SELECT revision FROM setups WHERE id = ?"
    return str(database.path), *(
        (stored.id, stored.sweep.created_at, database.value(query, (stored.id,)))
        for stored in setups
    )
