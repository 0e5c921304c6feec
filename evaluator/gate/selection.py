"""Notices when the labelled crashes are not a fair draw from the sweep."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

_FALSE_ALARM_RATE = 0.01


@dataclass(frozen=True, slots=True)
class Selection:
    """The mean scores of two groups of crashes that should have been alike."""

    labelled_score: float
    unlabelled_score: float
    unlabelled: int
    p_value: float


def find_selection(labelled: Sequence[float], unlabelled: Sequence[float]) -> Selection | None:
    """Compare the scores by a rank test. Labels taken from shown diagnoses score higher."""
    if not labelled or not unlabelled or len({*labelled, *unlabelled}) == 1:
        return None
    from scipy.stats import mannwhitneyu

    p_value = float(mannwhitneyu(labelled, unlabelled).pvalue)
    if p_value >= _FALSE_ALARM_RATE:
        return None
    return Selection(fmean(labelled), fmean(unlabelled), len(unlabelled), p_value)
