"""How error and coverage trade against each other. Crashes with equal scores stay together."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import floor
from typing import NamedTuple

from evaluator.gate.score import exact

_THRESHOLDS_PER_UNIT = 100


class Scored(NamedTuple):
    """One labelled crash."""

    score: float
    wrong: bool


@dataclass(frozen=True, slots=True)
class Step:
    """What showing every crash that scores `threshold` or more would do."""

    threshold: float
    shown: int
    wrong: int

    @property
    def error(self) -> float:
        return self.wrong / self.shown


def risk_steps(crashes: Iterable[Scored]) -> list[Step]:
    """From the top down, each threshold in hundredths that lets another crash in.

    The last step shows every crash. Its threshold may be 0, which no policy can have.
    """
    on_grid = (
        Scored(floor(exact(score * _THRESHOLDS_PER_UNIT)) / _THRESHOLDS_PER_UNIT, wrong)
        for score, wrong in crashes
    )
    return _accumulate(on_grid)


def auroc(crashes: Iterable[Scored]) -> float | None:
    """The chance that a right diagnosis outscores a wrong one. A tie counts half.

    None unless there is one of each.
    """
    right = wrong = 0
    ordered_pairs = 0.0
    for step in _accumulate(crashes):
        right_so_far = step.shown - step.wrong
        ordered_pairs += (step.wrong - wrong) * (right + right_so_far) / 2
        right, wrong = right_so_far, step.wrong
    return ordered_pairs / (right * wrong) if right and wrong else None


def expected_wrong(crashes: Sequence[Scored], shown: int) -> float:
    """How many of the `shown` best-scoring crashes are wrong, averaged over the order of ties."""
    above, wrong_above = 0, 0
    for step in _accumulate(crashes):
        if step.shown >= shown:
            return wrong_above + (step.wrong - wrong_above) * (shown - above) / (step.shown - above)
        above, wrong_above = step.shown, step.wrong
    raise ValueError(f"cannot show {shown} of {len(crashes)} crashes")


def _accumulate(crashes: Iterable[Scored]) -> list[Step]:
    counts = Counter(crashes)
    steps = []
    shown = wrong = 0
    for score in sorted({crash.score for crash in counts}, reverse=True):
        wrong += counts[Scored(score, True)]
        shown += counts[Scored(score, True)] + counts[Scored(score, False)]
        steps.append(Step(score, shown, wrong))
    return steps
