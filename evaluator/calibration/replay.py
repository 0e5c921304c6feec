"""What a rule would have done with recorded crashes, at any threshold."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from copy import copy
from math import nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evaluator.calibration.certify import THRESHOLDS, Scored, Step
from evaluator.gate.decision import Verdict
from evaluator.gate.rule import Forecast, ThresholdRule
from evaluator.metrics.summary import CellSummary


class Look(NamedTuple):
    """A crash's first answers, at one of the points where the gate may stop."""

    forecast: Forecast
    score: float
    wrong: bool
    answers: int
    invalid: int
    cost: float
    """Not a number when it is unknown."""


_COLUMNS = ("shown", *Look._fields[1:])


def looks_at(prefixes: Mapping[int, CellSummary], rule: ThresholdRule) -> list[Look]:
    """An early claim that the labels cannot judge counts as wrong."""
    return [
        Look(
            rule.forecast(first),
            rule.score.of(first, rule.claim),
            not rule.claim.is_right(first),
            first.answers,
            first.answers - first.valid,
            nan if first.cost is None else first.cost,
        )
        for first in map(prefixes.__getitem__, rule.stopping.looks)
    ]


def _first_verdict(looks: Sequence[Look], threshold: float) -> tuple[bool, Look]:
    """Whether the gate shows the crash, and where it stops. This is the last step of `decide`."""
    for look in looks:
        if verdict := look.forecast.verdict(threshold):
            break
    return verdict is Verdict.SHOW, look


def max_show_threshold(looks: Sequence[Look]) -> float:
    """The highest threshold at which a crash is shown, or 0. It is shown at every lower one."""
    shown = bisect_left(THRESHOLDS, True, key=lambda each: not _first_verdict(looks, each)[0])
    return THRESHOLDS[shown - 1] if shown else 0.0


class Replay:
    """Each crash's looks. Its subsets share the verdicts that have been worked out."""

    def __init__(self, crashes: Sequence[Sequence[Look]]) -> None:
        self._crashes = crashes
        self._rows = np.arange(len(crashes))
        self._max_show_thresholds = np.array([max_show_threshold(looks) for looks in crashes])
        self._by_threshold: dict[float, NDArray[np.float64]] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def among(self, chosen: NDArray[np.bool_] | NDArray[np.int64]) -> "Replay":
        subset = copy(self)
        subset._rows = self._rows[chosen]
        return subset

    def without_stopping(self) -> "Replay":
        return Replay([self._crashes[row][-1:] for row in self._rows.tolist()])

    @property
    def max_show_thresholds(self) -> list[float]:
        return list(self._max_show_thresholds[self._rows].tolist())

    @property
    def scored(self) -> list[Scored]:
        """On all the answers."""
        lasts = (self._crashes[row][-1] for row in self._rows.tolist())
        return [Scored(last.score, last.wrong) for last in lasts]

    def at_stop(self, column: str, threshold: float) -> NDArray[np.float64]:
        """For each crash, `shown` or a number of the `Look` at which the gate stops."""
        if threshold not in self._by_threshold:
            stops = (_first_verdict(looks, threshold) for looks in self._crashes)
            table = np.array([(shown, *look[1:]) for shown, look in stops], float)
            self._by_threshold[threshold] = table.reshape(-1, len(_COLUMNS))
        return self._by_threshold[threshold][:, _COLUMNS.index(column)].take(self._rows)

    def step(self, threshold: float) -> Step:
        """The claim that is judged is the one made where the gate stops. 0 stands for no gate."""
        if not threshold:
            return Step(0.0, len(self), sum(crash.wrong for crash in self.scored))
        shown, wrong = (self.at_stop(column, threshold) for column in ("shown", "wrong"))
        return Step(threshold, int(shown.sum()), int(shown @ wrong))

    @property
    def steps(self) -> list[Step]:
        """From the top down, each threshold that lets another crash in."""
        return list(map(self.step, sorted({*self.max_show_thresholds}, reverse=True)))
