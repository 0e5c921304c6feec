"""Gathers a sweep's results for the terminal, JSON, HTML and the dashboard."""

import math
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from evaluator.calibration.verdicts import CellVerdict
from evaluator.metrics.shift import Shift
from evaluator.metrics.summary import CellSummary
from evaluator.reporting.drift import drifts
from evaluator.reporting.policy_replay import PolicyReplay
from evaluator.results.cache import cell_summaries, least_stable, setup_summary
from evaluator.results.compare import diagnosis_shift, unrenamed_twin
from evaluator.results.comparison import shifts_as_json
from evaluator.results.setup import SetupSummary
from evaluator.store.activity import Spend, spend
from evaluator.store.database import Database
from evaluator.store.failures import failed_cost
from evaluator.store.sweeps import StoredSetup, StoredSweep, sweep_setups

LEAST_STABLE_SHOWN = 5


@dataclass(frozen=True)
class SetupReport:
    stored: StoredSetup
    summary: SetupSummary
    least_stable: list[CellSummary]
    shifts: dict[str, Shift] | None
    """For the renamed arm, how far its diagnoses are from those of its skeleton twin."""
    spend: Spend

    @property
    def cost_beyond_answers(self) -> float:
        """The known cost of failed requests and the judge, which the summary's cost leaves out."""
        return max(round(self.spend.cost - (self.summary.cost or 0), 8), 0)

    @property
    def cost(self) -> float | None:
        return self.spend.cost if self.cost_beyond_answers else self.summary.cost

    @property
    def cost_per_fix(self) -> float | None:
        """All that the setup cost, failed requests included, for each patch that passed."""
        passed = self.summary.patches.get("passed")
        return (self.cost or 0) / passed if passed and self.summary.cost is not None else None


@dataclass(frozen=True)
class Report:
    sweep: StoredSweep
    setups: list[SetupReport]

    @property
    def summaries(self) -> list[SetupSummary]:
        return [setup.summary for setup in self.setups]

    @property
    def complete(self) -> bool:
        return bool(self.setups) and not any(each.incomplete_cells for each in self.summaries)

    @property
    def drifting(self) -> list[CellSummary]:
        """Of each setup's least stable cells, those that drift. The least stable is first."""
        cells = (cell for setup in self.setups for cell in setup.least_stable)
        drifting = (cell for cell in cells if drifts(cell, self.sweep.cutoffs))
        return sorted(drifting, key=lambda cell: cell.stability or 0)


def build_report(database: Database, sweep: StoredSweep) -> Report:
    """Reads stored summaries, so its time does not grow with the sweep."""
    setups = sweep_setups(database, sweep)
    return Report(sweep, [_setup_report(database, stored) for stored in setups])


def _setup_report(database: Database, stored: StoredSetup) -> SetupReport:
    summary = setup_summary(database, stored)
    twin = unrenamed_twin(database, stored)
    shifts = diagnosis_shift(database, twin, stored) if twin else None
    unsteady = least_stable(database, stored, LEAST_STABLE_SHOWN)
    spent = spend(database, stored)
    if stored.setup.imported:
        # Only a judge's requests were charged here. The rest were paid for where they were made.
        elsewhere = (summary.cost or 0) + failed_cost(database, stored)
        spent = replace(spent, cost=spent.cost + elsewhere)
    return SetupReport(stored, summary, unsteady, shifts, spent)


def report_json(
    database: Database, report: Report, replay: PolicyReplay | None = None
) -> dict[str, Any]:
    def verdict(cell_id: int) -> dict[str, Any]:
        if replay is None:
            return {}
        gated = replay.verdicts.get(cell_id)
        return asdict(gated) if gated else dict.fromkeys(key.name for key in fields(CellVerdict))

    return {
        "sweep": report.sweep.name,
        "complete": report.complete,
        "spend": {
            "requests": sum(setup.spend.requests for setup in report.setups),
            "known": math.fsum(setup.spend.cost for setup in report.setups),
            "reserved": math.fsum(setup.spend.reserved for setup in report.setups),
        },
        "cells": [
            cell.as_json() | verdict(cell_id)
            for setup in report.setups
            for cell_id, cell in cell_summaries(database, setup.stored)
        ],
        "setups": [
            setup.summary.as_json()
            | {"cost_per_fix": setup.cost_per_fix}
            | {"arm": setup.stored.setup.arm, "temperature": setup.stored.setup.temperature}
            | ({"shift": shifts_as_json(setup.shifts)} if setup.shifts is not None else {})
            for setup in report.setups
        ],
        **(replay.as_json() if replay else {}),
    }
