"""Turns any metric into a check that a CI job can fail on."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from evaluator.calibration.verdicts import VerdictTotals
from evaluator.common.errors import InputError
from evaluator.metrics.summary import CATEGORY_KAPPA, METRICS
from evaluator.reporting.report import Report
from evaluator.reporting.words import percent

LEAST_VALID_SHARE = 0.8

_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_POLICY_KEYS = ("shown_error", "coverage")
_KEYS = (*METRICS, CATEGORY_KAPPA.key, "cost_per_fix", *_POLICY_KEYS)
_FORM = re.compile(rf"\s*(\w+)\s*({'|'.join(_COMPARISONS)})\s*(-?(?:\d+\.?\d*|\.\d+))\s*")


@dataclass(frozen=True)
class Requirement:
    metric: str
    comparison: str
    bound: float

    def __str__(self) -> str:
        return f"{self.metric}{self.comparison}{self.bound}"

    def failure(self, value: float | None, subject: str) -> str | None:
        if value is None:
            return f"{self}: {subject} has no {self.metric}"
        # Rounded, so that the mean of 0.7, 0.8 and 0.9 is 0.8.
        if not _COMPARISONS[self.comparison](round(value, 12), self.bound):
            return f"{self}: {subject} has {value:.4g}"
        return None


def parse_requirement(text: str, *, with_policy: bool = False) -> Requirement:
    form = _FORM.fullmatch(text)
    if not form:
        raise InputError(f"--require {text!r} is not of the form 'entropy<=1.0' (mind the quotes)")
    if form[1] not in _KEYS:
        close = get_close_matches(form[1], _KEYS, n=1)
        advice = f"did you mean {close[0]}?" if close else f"choose from {', '.join(_KEYS)}"
        raise InputError(f"--require names the unknown metric {form[1]!r}; {advice}")
    if form[1] in _POLICY_KEYS and not with_policy:
        raise InputError(f"--require {form[1]} is of a policy: use `driftgate report --policy F`")
    return Requirement(form[1], form[2], float(form[3]))


def failures(
    report: Report, requirements: Sequence[Requirement], gated: VerdictTotals | None = None
) -> list[str]:
    """Means that rest on unfinished cells or few valid answers prove nothing, so they fail too."""
    if not requirements:
        return []
    found: list[str | None] = [] if report.complete else ["the sweep is incomplete"]
    for setup in report.setups:
        summary = setup.summary
        if (share := summary.valid_rate) is not None and share < LEAST_VALID_SHARE:
            found.append(
                f"{summary.setup} has only {summary.valid:,} valid answers of {summary.answers:,} "
                f"({percent(share)}), and {percent(LEAST_VALID_SHARE)} are needed"
            )
        for check in requirements:
            if check.metric == "cost_per_fix":
                found.append(check.failure(setup.cost_per_fix, summary.setup))
            elif check.metric not in _POLICY_KEYS:
                found.append(check.failure(summary.estimate(check.metric).mean, summary.setup))
    for check in requirements:
        if check.metric in _POLICY_KEYS:
            found.append(check.failure(getattr(gated, check.metric), "the policy"))
    return list(filter(None, found))
