"""One setup over the sweeps of a series, on the crashes that they share."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from evaluator.metrics.summary import METRICS, CellSummary
from evaluator.results.cache import refresh
from evaluator.results.setup import Estimate, estimate
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup

_Values = dict[int, dict[str, float | None]]
"""Each metric of each complete cell, by its row in `samples`: one id with one content."""


@dataclass(frozen=True)
class Trend:
    """Sweeps are given by name, oldest first."""

    shared: int
    crashes: dict[str, int]
    """The total number of crashes in each plotted sweep."""
    estimates: dict[str, dict[str, Estimate]]
    """By metric, then by sweep."""
    cell_sizes: list[int]
    unfinished: list[str]
    unrelated: list[str]
    """Sweeps with none of the crashes that the later sweeps share."""


def series_trend(database: Database, members: Sequence[StoredSetup], keys: Sequence[str]) -> Trend:
    """`members` run from the oldest. Means over different crashes would move with the crashes."""
    plotted: dict[str, _Values] = {}
    unfinished: list[str] = []
    unrelated: list[str] = []
    shared: set[int] = set()
    for stored in reversed(members):
        values = _values(database, stored, keys)
        common = shared & values.keys() if plotted else set(values)
        if common:
            shared, plotted = common, {stored.sweep.name: values} | plotted
        else:
            (unrelated if values else unfinished).insert(0, stored.sweep.name)
    return Trend(
        len(shared),
        {name: len(values) for name, values in plotted.items()},
        {key: _estimates(key, plotted, shared) for key in keys},
        sorted({int(cells[row]["answers"] or 0) for cells in plotted.values() for row in shared}),
        unfinished,
        unrelated,
    )


def _values(database: Database, stored: StoredSetup, keys: Sequence[str]) -> _Values:
    """Empty for an unfinished sweep, which would shrink the set of shared crashes."""
    refresh(database, stored)
    values = {}
    for row, summary in database.execute(
        "SELECT sample_row, summary FROM cell_summaries JOIN cells ON cells.id = cell_id"
        " WHERE cell_summaries.setup_id = ?",
        (stored.id,),
    ):
        cell = CellSummary(**json.loads(summary))
        if not cell.complete:
            return {}
        values[row] = {key: cell.measured(key) for key in (*keys, "answers")}
    return values


def _estimates(key: str, plotted: dict[str, _Values], shared: set[int]) -> dict[str, Estimate]:
    """Over the crashes that have the metric in every sweep that has it at all."""
    known = {
        name: {row: value for row in shared if (value := cells[row][key]) is not None}
        for name, cells in plotted.items()
    }
    rows = sorted(shared.intersection(*filter(None, known.values())))
    return {
        name: estimate(METRICS[key], [cells[row] for row in rows if cells], len(shared))
        for name, cells in known.items()
    }
