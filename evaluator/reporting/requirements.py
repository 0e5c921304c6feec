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
from evaluator.results.setup import SetupSummary

LEAST_VALID_SHARE = 0.8

_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_OF_A_POLICY = ("shown_error", "coverage")
_KEYS = (*METRICS, CATEGORY_KAPPA.key, *_OF_A_POLICY)
_FORM = re.compile(rf"\s*(\w+)\s*({'|'.join(_COMPARISONS)})\s*(-?(?:\d+\.?\d*|\.\d+))\s*")


@dataclass(frozen=True)
class Requirement:
    metric: str
    comparison: str
    bound: float

    def __str__(self) -> str:
        return f"{self.metric}{self.comparison}{self.bound}"

    def failure(self, summary: SetupSummary) -> str | None:
        of_setup = self.metric == CATEGORY_KAPPA.key
        estimate = summary.category_kappa if of_setup else summary.metrics[self.metric]
        return self.failure_at(estimate.mean if estimate else None, summary.setup)

    def failure_at(self, value: float | None, whose: str) -> str | None:
        if value is None:
            return f"{self}: {whose} has no {self.metric}"
        # Rounded, so that the mean of 0.7, 0.8 and 0.9 is 0.8.
        if not _COMPARISONS[self.comparison](round(value, 12), self.bound):
            return f"{self}: {whose} has {value:.4g}"
        return None


def parse_requirement(text: str, *, with_policy: bool = False) -> Requirement:
    form = _FORM.fullmatch(text)
    if not form:
        raise InputError(f"--require {text!r} is not of the form 'entropy<=1.0' (mind the quotes)")
    if form[1] not in _KEYS:
        close = get_close_matches(form[1], _KEYS, n=1)
        cure = f"did you mean {close[0]}?" if close else f"choose from {', '.join(_KEYS)}"
        raise InputError(f"--require names the unknown metric {form[1]!r}; {cure}")
    if form[1] in _OF_A_POLICY and not with_policy:
        raise InputError(f"--require {form[1]} is of a policy: use `driftgate report --policy F`")
    return Requirement(form[1], form[2], float(form[3]))


def failures(
    report: Report, requirements: Sequence[Requirement], gated: VerdictTotals | None = None
) -> list[str]:
    """Means that rest on unfinished cells or few valid answers prove nothing, so they fail too."""
    if not requirements:
        return []
    found = [] if report.complete else ["the sweep is incomplete"]
    of_setups = [one for one in requirements if one.metric not in _OF_A_POLICY]
    for one in report.setups:
        summary = one.summary
        if summary.answers and (share := summary.valid / summary.answers) < LEAST_VALID_SHARE:
            found.append(
                f"{summary.setup} has only {summary.valid:,} valid answers of {summary.answers:,} "
                f"({percent(share)}), and {percent(LEAST_VALID_SHARE)} are needed"
            )
        found.extend(filter(None, (required.failure(summary) for required in of_setups)))
    of_policy = (one for one in requirements if one.metric in _OF_A_POLICY)
    found += filter(
        None, (one.failure_at(getattr(gated, one.metric), "the policy") for one in of_policy)
    )
    return found
