"""Applies a policy to the stored answers of a sweep, as the live gate would have."""

import logging
from collections.abc import Collection
from dataclasses import dataclass

from evaluator.common.errors import InputError
from evaluator.gate.decision import Verdict
from evaluator.gate.policy import Policy
from evaluator.gate.rule import Rule, decide
from evaluator.results.cache import CellReading, read_cell
from evaluator.store.cells import setup_cells
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSweep, sweep_setups

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class CellVerdict:
    verdict: Verdict
    answers_used: int
    wrong: bool | None
    """Whether the policy's claim is wrong, shown or not. None where the labels do not tell."""


@dataclass(frozen=True, slots=True)
class VerdictTotals:
    cells: int
    shown: int
    judged: int
    """Those shown whose labels tell."""
    wrong: int

    @classmethod
    def of(cls, verdicts: Collection[CellVerdict]) -> "VerdictTotals":
        shown = [cell for cell in verdicts if cell.verdict is Verdict.SHOW]
        judged = [cell.wrong for cell in shown if cell.wrong is not None]
        return cls(len(verdicts), len(shown), len(judged), sum(judged))

    @property
    def coverage(self) -> float | None:
        return self.shown / self.cells if self.cells else None

    @property
    def shown_error(self) -> float | None:
        return self.wrong / self.judged if self.judged else None


def cell_verdicts(database: Database, sweep: StoredSweep, policy: Policy) -> dict[int, CellVerdict]:
    """By cell id. Setups that the policy does not hold for get no verdict; one must match."""
    setups = sweep_setups(database, sweep)
    differences = {
        stored.name: policy.differences(stored.setup, stored.instructions) for stored in setups
    }
    if setups and all(differences.values()):
        closest, found = min(differences.items(), key=lambda item: len(item[1]))
        raise InputError(
            f"the policy was made for the setup {policy.setup.name} and holds for no setup of the "
            f"sweep {sweep.name}. For {closest}, {'; '.join(found)}"
        )
    if others := [name for name, found in differences.items() if found]:
        log.info("No verdicts for %s: the policy is another setup's.", ", ".join(others))
    verdicts = {}
    for stored in setups:
        if differences[stored.name]:
            continue
        for cell in setup_cells(database, stored):
            reading = read_cell(database, stored, cell, stories=policy.stories is not None)
            verdicts[cell.id] = _cell_verdict(reading, policy.rule)
    return verdicts


def _cell_verdict(reading: CellReading, rule: Rule) -> CellVerdict:
    """A cell that has too few answers for a verdict is uncertain."""
    for count in (0, *rule.stopping.looks):
        first = reading.summary(count)
        if (verdict := decide(first, rule)) or count >= len(reading.answers):
            break
    right = rule.claim.is_right(first if first.answers else reading.summary(rule.repeats))
    wrong = None if right is None else not right
    return CellVerdict(verdict or Verdict.UNCERTAIN, first.answers, wrong)
