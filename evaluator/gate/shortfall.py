"""What to tell a team whose labels certify nothing."""

from collections.abc import Sequence
from math import ceil

from evaluator.gate.certify import Target, certify
from evaluator.gate.curve import Step

_MOST_LABELS = 100_000
_GROWTH = 1.02


def lowest_certifiable_error(steps: Sequence[Step], confidence: float) -> float | None:
    """The lowest target, in whole per cent, for which these labels certify a threshold."""
    targets = (Target(percent / 100, confidence) for percent in range(1, 100))
    return next((target.max_error for target in targets if certify(steps, target)), None)


def more_labels_needed(steps: Sequence[Step], target: Target) -> int | None:
    """About how many more labels would certify the target, if they came out like these.

    None when no number would: the error seen is too high at every threshold.
    """
    if not any(step.threshold > 0 and step.error < target.max_error for step in steps):
        return None
    labelled = total = steps[-1].shown
    while total <= _MOST_LABELS:
        if certify(_scaled(steps, total), target):
            return total - labelled
        total = ceil(total * _GROWTH)
    return None


def _scaled(steps: Sequence[Step], total: int) -> list[Step]:
    labelled = steps[-1].shown
    return [
        Step(step.threshold, step.shown * total // labelled, ceil(step.wrong * total / labelled))
        for step in steps
    ]
