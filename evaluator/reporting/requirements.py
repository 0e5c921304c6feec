"""Turns any metric into a check that a CI job can fail on."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from evaluator.errors import InputError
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
_KEYS = (*METRICS, CATEGORY_KAPPA.key)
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
        mean = estimate.mean if estimate else None
        if mean is None:
            return f"{self}: {summary.setup} has no {self.metric}"
        # Rounded, so that the mean of 0.7, 0.8 and 0.9 is 0.8.
        if not _COMPARISONS[self.comparison](round(mean, 12), self.bound):
            return f"{self}: {summary.setup} has {mean:.4g}"
        return None


def parse_requirement(text: str) -> Requirement:
    form = _FORM.fullmatch(text)
    if not form:
        raise InputError(f"--require {text!r} is not of the form 'entropy<=1.0' (mind the quotes)")
    if form[1] not in _KEYS:
        close = get_close_matches(form[1], _KEYS, n=1)
        cure = f"did you mean {close[0]}?" if close else f"choose from {', '.join(_KEYS)}"
        raise InputError(f"--require names the unknown metric {form[1]!r}; {cure}")
    return Requirement(form[1], form[2], float(form[3]))


def failures(report: Report, requirements: Sequence[Requirement]) -> list[str]:
    """Means that rest on unfinished cells or few valid answers prove nothing, so they fail too."""
    if not requirements:
        return []
    found = [] if report.complete else ["the sweep is incomplete"]
    for one in report.setups:
        summary = one.summary
        if summary.answers and (share := summary.valid / summary.answers) < LEAST_VALID_SHARE:
            found.append(
                f"{summary.setup} has only {summary.valid:,} valid answers of {summary.answers:,} "
                f"({percent(share)}), and {percent(LEAST_VALID_SHARE)} are needed"
            )
        found.extend(filter(None, (required.failure(summary) for required in requirements)))
    return found
