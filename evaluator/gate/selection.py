"""Notices when the labelled crashes are not a fair draw from the sweep, or from production."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from evaluator.store.database import Database
from evaluator.store.decisions import shown_by_trace
from evaluator.store.samples import load_sample

_FALSE_ALARM_RATE = 0.01


@dataclass(frozen=True, slots=True)
class Selection:
    """The means of two groups of crashes that should have been alike."""

    measure: Literal["score", "shown"]
    labelled_mean: float
    unlabelled_mean: float
    unlabelled: int
    p_value: float


def find_selection(
    measure: Literal["score", "shown"], labelled: Sequence[float], unlabelled: Sequence[float]
) -> Selection | None:
    """Compare the groups by a rank test."""
    if not labelled or not unlabelled or len({*labelled, *unlabelled}) == 1:
        return None
    from scipy.stats import mannwhitneyu

    p_value = float(mannwhitneyu(labelled, unlabelled).pvalue)
    if p_value >= _FALSE_ALARM_RATE:
        return None
    return Selection(measure, fmean(labelled), fmean(unlabelled), len(unlabelled), p_value)


def selection_in_production(database: Database, sample_rows: Collection[int]) -> Selection | None:
    """When most of these samples once passed through the gate, was it as it treated the rest?

    A sweep made of shown diagnoses alone has no unlabelled crash to give it away.
    """
    shown = shown_by_trace(database)
    if not shown:
        return None
    traces = {load_sample(database, row).trace.strip() for row in sample_rows}
    labelled = [float(shown.pop(trace)) for trace in traces & shown.keys()]
    if 2 * len(labelled) < len(traces):
        return None
    return find_selection("shown", labelled, [float(was) for was in shown.values()])
