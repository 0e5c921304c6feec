"""Gathers what is reported of a sweep, for the terminal, JSON, HTML and the dashboard alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from evaluator.analysis.cell import CellSummary
from evaluator.analysis.setup import SetupSummary
from evaluator.store.database import Database
from evaluator.store.summaries import cell_summaries, least_stable, setup_summary
from evaluator.store.sweeps import StoredSetup, StoredSweep, sweep_setups

LEAST_STABLE_SHOWN = 5


@dataclass(frozen=True)
class SetupReport:
    stored: StoredSetup
    summary: SetupSummary
    least_stable: list[CellSummary]


@dataclass(frozen=True)
class Report:
    sweep: StoredSweep
    setups: list[SetupReport]

    @property
    def complete(self) -> bool:
        return bool(self.setups) and not any(one.summary.incomplete_cells for one in self.setups)


def build_report(database: Database, sweep: StoredSweep) -> Report:
    """Reads stored summaries only, so its time does not grow with the sweep."""
    return Report(
        sweep,
        [
            SetupReport(
                stored,
                setup_summary(database, stored),
                least_stable(database, stored, LEAST_STABLE_SHOWN),
            )
            for stored in sweep_setups(database, sweep)
        ],
    )


def report_json(
    database: Database, report: Report, cell_extras: Mapping[int, Mapping[str, Any]] | None = None
) -> dict[str, Any]:
    """`cell_extras` holds further keys for some cells, by cell id."""
    extras = cell_extras or {}
    return {
        "sweep": report.sweep.name,
        "complete": report.complete,
        "cells": [
            cell.as_json() | dict(extras.get(cell_id, {}))
            for one in report.setups
            for cell_id, cell in cell_summaries(database, one.stored)
        ],
        "setups": [
            one.summary.as_json()
            | {"arm": one.stored.setup.arm, "temperature": one.stored.setup.temperature}
            for one in report.setups
        ],
    }
