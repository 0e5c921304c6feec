"""Applies a policy to the stored answers of a sweep, as the live gate would have."""

import logging
from collections.abc import Collection
from dataclasses import dataclass

from evaluator.common.errors import InputError
from evaluator.gate.hearing import stop_early
from evaluator.gate.policy import Policy
from evaluator.gate.rule import Verdict
from evaluator.results.cache import read_cell
from evaluator.store.cells import setup_cells
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSweep, sweep_setups

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Replayed:
    verdict: Verdict
    answers_used: int
    wrong: bool | None
    """Whether the policy's claim is wrong, shown or not. None where the labels do not tell."""


@dataclass(frozen=True, slots=True)
class ReplayTotals:
    cells: int
    shown: int
    judged: int
    """Those shown whose labels tell."""
    wrong: int

    @classmethod
    def of(cls, replayed: Collection[Replayed]) -> "ReplayTotals":
        shown = [cell for cell in replayed if cell.verdict is Verdict.SHOW]
        judged = [cell.wrong for cell in shown if cell.wrong is not None]
        return cls(len(replayed), len(shown), len(judged), sum(judged))

    @property
    def coverage(self) -> float | None:
        return self.shown / self.cells if self.cells else None

    @property
    def shown_error(self) -> float | None:
        return self.wrong / self.judged if self.judged else None


def replay(database: Database, sweep: StoredSweep, policy: Policy) -> dict[int, Replayed]:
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
    replayed = {}
    for stored in setups:
        if differences[stored.name]:
            continue
        for cell in setup_cells(database, stored):
            reading = read_cell(database, stored, cell, stories=policy.stories is not None)
            verdict, used = stop_early(
                reading.answers[: policy.repeats],
                policy.rule,
                sources_may_grow=bool(reading.context.cited_files),
            )
            judged = used if policy.stopping and used else policy.repeats
            right = policy.claim.is_right(reading.summary(judged))
            replayed[cell.id] = Replayed(verdict, used, None if right is None else not right)
    return replayed
