"""Applies a policy to the stored answers of a sweep, as the live gate would have."""

import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from evaluator.calibration.bugs import conditions_of
from evaluator.common.errors import InputError
from evaluator.gate.decision import Verdict
from evaluator.gate.policy import Policy
from evaluator.gate.rule import Rule, ThresholdRung, decide
from evaluator.results.cache import CellReading, agreements, read_cell
from evaluator.store.cells import setup_cells
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSweep, sweep_setups

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class CellVerdict:
    verdict: Verdict
    answers_used: int
    places: tuple[str, ...]
    score: float | None
    verdict_correct: bool | None
    """None when the verdict is "uncertain", or the crash has no label of the claim's kind."""


@dataclass(frozen=True, slots=True)
class VerdictTotals:
    cells: int
    shown: int
    """With a cause or with places."""
    located: int
    """Those of them with places alone."""
    judged: int
    """Those shown that are labelled."""
    wrong: int

    @classmethod
    def of(cls, verdicts: Collection[CellVerdict]) -> "VerdictTotals":
        counts = Counter(cell.verdict for cell in verdicts)
        marks = [cell.verdict_correct for cell in verdicts if cell.verdict_correct is not None]
        shown = len(verdicts) - counts[Verdict.UNCERTAIN]
        return cls(len(verdicts), shown, counts[Verdict.LOCATE], len(marks), marks.count(False))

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
    verdicts, rule = {}, policy.rule
    for stored in setups:
        if differences[stored.name]:
            continue
        for cell in setup_cells(database, stored):
            reading = read_cell(database, stored, cell, stories=rule.compares_stories)
            verdicts[cell.id] = _cell_verdict(reading, rule)
    return verdicts


def _cell_verdict(reading: CellReading, rule: Rule) -> CellVerdict:
    """A cell that has too few answers for a verdict is uncertain."""
    looks = (count for count in rule.looks if count <= len(reading.answers))
    ruling = decide({count: reading.summary(count) for count in looks}, rule)
    if ruling is None or ruling.answers is None:
        answers = reading.summary(rule.repeats)
        rung = rule.rungs[0]
        score = rung.scores(answers)[0] if isinstance(rung, ThresholdRung) else None
        return CellVerdict(Verdict.UNCERTAIN, answers.answers if rule.asks else 0, (), score, None)
    claim, answers = ruling.rung.claim, ruling.answers
    is_judged = ruling.size and claim.is_labelled(answers)
    right = bool(claim.is_right(answers, ruling.size)) if is_judged else None
    return CellVerdict(ruling.verdict, ruling.answers_used, ruling.places, ruling.score, right)


def reasons_not_certified(database: Database, sweep: StoredSweep, policy: Policy) -> list[str]:
    """How the conditions of this sweep's answers differ from those of calibration."""
    found = []
    for stored in sweep_setups(database, sweep) if policy.certified else ():
        if not policy.differences(stored.setup, stored.instructions):
            conditions = conditions_of(database, stored, agreements(database, stored))
            found += policy.conditions.differences(conditions)
    return list(dict.fromkeys(found))
