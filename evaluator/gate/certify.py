"""Finds the lowest threshold whose error is certified, by fixed-sequence testing.

The method is Learn then Test (Angelopoulos, Bates, Candès, Jordan and Lei, 2021): test thresholds
from the top down, each at the full level, and stop at the first that fails. docs/guarantee.md
argues why leaving weak tests out of the sequence keeps the guarantee.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from evaluator.errors import InputError
from evaluator.gate.binomial import allowed_errors
from evaluator.gate.curve import Step

_REACH = 0.75
"""How far ahead a more tolerant test is looked for, in expected errors at the target rate."""
_OPENING_ERRORS = 2
_OPENING_SHARE = (1 / 8, 1 / 3)
"""The first test tolerates two errors if it can do so within these shares of the crashes."""


@dataclass(frozen=True, slots=True)
class Target:
    """At most `max_error` of the diagnoses shown are wrong, with this `confidence`."""

    max_error: float
    confidence: float = 0.9

    def __post_init__(self) -> None:
        if not 0 < self.max_error < 1:
            raise InputError(f"the error must lie between 0 and 1, such as 0.1: {self.max_error}")
        if not 0.5 <= self.confidence < 1:
            raise InputError(
                f"the confidence must be at least 0.5 and under 1, such as 0.9: {self.confidence}"
            )

    def allows(self, shown: int) -> int:
        return allowed_errors(shown, self.max_error, self.confidence)


def certify(steps: Sequence[Step], target: Target) -> Step | None:
    """The certified step that shows the most, or None."""
    certified = None
    for step in steps_to_test(steps, target):
        if step.wrong > target.allows(step.shown):
            break
        certified = step
    return certified


def steps_to_test(steps: Sequence[Step], target: Target) -> list[Step]:
    """Leave out each test that cannot pass, or that a more tolerant one closely follows.

    A weak test would end the search for lack of data. The guarantee needs this choice to read no
    label and, for each step, no count but its own and those of lower thresholds.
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
