"""Finds the lowest threshold whose error is certified.

The method is Learn then Test (Angelopoulos, Bates, Candès, Jordan and Lei, 2021): test thresholds
from the top down, each at the full level, and stop at the first that fails. docs/guarantee.md
argues why leaving weak tests out of the sequence keeps the guarantee.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import floor
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, betaincinv

from evaluator.common.errors import InputError
from evaluator.gate.score import rounded

DEFAULT_ERROR = 0.1
_THRESHOLDS_PER_UNIT = 100
THRESHOLDS = [step / _THRESHOLDS_PER_UNIT for step in range(1, _THRESHOLDS_PER_UNIT + 1)]

_REACH = 0.75
"""A test is skipped if one that allows another error comes within `_REACH / max_error` bugs."""
_OPENING_ERRORS = 2
_OPENING_SHARE = (1 / 8, 1 / 3)
"""The first test shows between these shares of the bugs: just enough to allow two errors."""


@lru_cache(maxsize=65536)
def allowed_errors(shown: int, max_error: float, confidence: float) -> int:
    """The most wrong among `shown` that still rule out a rate above `max_error`; -1 if none.

    >>> allowed_errors(21, 0.1, 0.9), allowed_errors(22, 0.1, 0.9)
    (-1, 0)
    """
    passing = bisect_right(
        range(shown), 1 - confidence, key=lambda wrong: float(bdtr(wrong, shown, max_error))
    )
    return passing - 1


def error_bound(wrong: float, shown: int, confidence: float) -> float:
    """The one-sided Clopper-Pearson upper bound on the rate."""
    return 1.0 if wrong == shown else float(betaincinv(wrong + 1, shown - wrong, confidence))


def error_floor(wrong: int, shown: int, confidence: float) -> float:
    """The one-sided Clopper-Pearson lower bound on the rate."""
    return 1 - error_bound(shown - wrong, shown, confidence)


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
        Scored(floor(rounded(score * _THRESHOLDS_PER_UNIT)) / _THRESHOLDS_PER_UNIT, wrong)
        for score, wrong in crashes
    )
    return _accumulate(on_grid)


def auroc(crashes: Iterable[Scored]) -> float | None:
    """The chance that a right diagnosis outscores a wrong one. A tie counts half.

    None unless there is one of each.
    """
    from scipy.stats import mannwhitneyu  # Half a second, which certifying does not need.

    crashes = list(crashes)
    right = [crash.score for crash in crashes if not crash.wrong]
    wrong = [crash.score for crash in crashes if crash.wrong]
    if not right or not wrong:
        return None
    ordered_pairs = float(mannwhitneyu(right, wrong, method="asymptotic").statistic)
    return ordered_pairs / (len(right) * len(wrong))


def expected_wrong(crashes: Sequence[Scored], shown: int) -> float:
    """How many of the `shown` best-scoring crashes are wrong, averaged over the order of ties."""
    steps = [Step(1, 0, 0), *_accumulate(crashes)]
    return float(np.interp(shown, [step.shown for step in steps], [step.wrong for step in steps]))


def _accumulate(crashes: Iterable[Scored]) -> list[Step]:
    """One step for each score, from the top down. Of equal scores, the last crash's step stays."""
    steps, wrong = {}, 0
    for shown, crash in enumerate(sorted(crashes, reverse=True), start=1):
        wrong += crash.wrong
        steps[crash.score] = Step(crash.score, shown, wrong)
    return list(steps.values())


@dataclass(frozen=True, slots=True)
class Target:
    """At most `max_error` of the diagnoses shown are wrong, with this `confidence`."""

    max_error: float
    confidence: float = 0.9
    risk_share: float = 1.0
    """The share of `1 - confidence` that this test may spend, when it is one of several."""

    def __post_init__(self) -> None:
        if not 0 < self.max_error < 1:
            raise InputError(f"the error must lie between 0 and 1, such as 0.1: {self.max_error}")
        if not 0.5 <= self.confidence < 1:
            raise InputError(
                f"the confidence must be at least 0.5 and under 1, such as 0.9: {self.confidence}"
            )

    def allows(self, shown: int) -> int:
        """The most wrong among `shown` that still pass the test; -1 if none."""
        confidence = 1 - self.risk_share * (1 - self.confidence)
        return allowed_errors(shown, self.max_error, confidence) if self.risk_share else -1


def certify(steps: Sequence[Step], target: Target) -> Step | None:
    """The certified step that shows the most, or None."""
    certified = None
    for step in steps_to_test(steps, target):
        if step.wrong > target.allows(step.shown):
            break
        certified = step
    return certified


def steps_to_test(steps: Sequence[Step], target: Target) -> list[Step]:
    """Leave out each test that cannot pass, or that is soon followed by one allowing more errors.

    Such a test could fail for lack of data, and so end the search. For the guarantee to hold, this
    must read no label, and no count of a higher threshold.
    """
    if not steps:
        return []
    opening = _opening(steps[-1].shown, target)
    candidates = [step for step in steps if step.threshold > 0 and target.allows(step.shown) >= 0]
    counts = [step.shown for step in candidates]

    def is_outdone(step: Step) -> bool:
        reach = max(step.shown + _REACH / target.max_error, opening)
        furthest = counts[bisect_right(counts, reach) - 1]
        return target.allows(furthest) > target.allows(step.shown)

    return [step for step in candidates if not is_outdone(step)]


def _opening(labelled: int, target: Target) -> int:
    """About how many crashes the first test shows."""
    fewest, most = (int(labelled * share) for share in _OPENING_SHARE)
    tolerant = (shown for shown in range(fewest, most) if target.allows(shown) >= _OPENING_ERRORS)
    return next(tolerant, most)


def lowest_certifiable_error(steps: Sequence[Step], target: Target) -> float | None:
    """The lowest error, in whole per cent, for which these labels certify a threshold."""
    targets = (replace(target, max_error=percent / 100) for percent in range(1, 100))
    return next((looser.max_error for looser in targets if certify(steps, looser)), None)
