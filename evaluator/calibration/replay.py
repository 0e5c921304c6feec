"""What one rung would have done with recorded crashes, at any threshold."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cache, partial
from math import nan
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from evaluator.calibration.certify import THRESHOLDS, Scored, Step
from evaluator.gate.rule import Forecast, ThresholdRung, first_stop
from evaluator.metrics.summary import CellSummary

Column = Literal["size", "wrong", "unjudged", "score", "answers", "cost"]
_COLUMNS = get_args(Column)


class Look(NamedTuple):
    """A crash's first answers, at one of the points where the gate may stop."""

    forecast: Forecast
    scores: list[float]
    right: list[bool | None]
    """For a list of one place, of two, and so on. None where the labels cannot judge it."""
    answers: int
    cost: float
    """Not a number when it is unknown."""


def looks_at(first_answers: Mapping[int, CellSummary], rung: ThresholdRung) -> list[Look]:
    looks = []
    for answers in map(first_answers.__getitem__, rung.stopping.looks):
        scores = rung.scores(answers)
        right = [rung.claim.is_right(answers, size) for size in range(1, len(scores) + 1)]
        cost = nan if answers.cost is None else answers.cost
        looks.append(Look(rung.forecast(answers), scores, right, answers.answers, cost))
    return looks


def _at_stop(looks: Sequence[Look], threshold: float) -> tuple[float, ...]:
    """One crash's columns. A claim that the labels cannot judge counts as wrong."""
    stop = first_stop((look.forecast for look in looks), threshold)
    assert stop, "the last look always decides"
    look, listed = looks[stop.look], stop.size - 1
    right = look.right[listed]
    return stop.size, not right, right is None, look.scores[listed], look.answers, look.cost


def _max_show_threshold(looks: Sequence[Look]) -> float:
    """The highest threshold at which a crash is shown, or 0. It is shown at every lower one."""
    shown = bisect_left(THRESHOLDS, True, key=lambda threshold: not _at_stop(looks, threshold)[0])
    return THRESHOLDS[shown - 1] if shown else 0.0


def _table(crashes: Sequence[Sequence[Look]], threshold: float) -> NDArray[np.float64]:
    """By column, and then by crash."""
    rows = np.array([_at_stop(looks, threshold) for looks in crashes], float)
    return rows.reshape(-1, len(_COLUMNS)).T


def _marks(table: Callable[[float], NDArray[np.float64]]) -> NDArray[np.bool_]:
    """For each threshold from the top down: which crashes are shown, and which shown and wrong."""
    columns = (table(threshold)[:2] > 0 for threshold in reversed(THRESHOLDS))
    return np.array([(shown, shown & wrong) for shown, wrong in columns])


class Replay:
    """Replays the gate on each crash's looks. `among` gives a subset that shares the cache."""

    def __init__(self, crashes: Sequence[Sequence[Look]]) -> None:
        self._crashes = crashes
        self._rows = np.arange(len(crashes))
        self._max_show_thresholds = np.array([_max_show_threshold(looks) for looks in crashes])
        self._table = cache(partial(_table, crashes))
        self._marks = cache(partial(_marks, self._table))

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
        """Each crash's score and mark on all its answers: of the cause, or the leading place."""
        lasts = (self._crashes[row][-1] for row in self._rows.tolist())
        return [Scored(last.scores[0], not last.right[0]) for last in lasts]

    def at_stop(self, column: Column, threshold: float) -> NDArray[np.float64]:
        """For each crash, where the gate stops. `size` is 0 for a crash that is not shown."""
        return self._table(threshold)[_COLUMNS.index(column), :].take(self._rows)

    def shown(self, threshold: float | None) -> NDArray[np.bool_]:
        return self.at_stop("size", threshold) > 0 if threshold else np.zeros(len(self), bool)

    def step(self, threshold: float) -> Step:
        """The claim that is judged is the one made where the gate stops. 0 stands for no gate."""
        if not threshold:
            return Step(0.0, len(self), sum(crash.wrong for crash in self.scored))
        wrong = self.at_stop("wrong", threshold)[self.shown(threshold)]
        return Step(threshold, len(wrong), int(wrong.sum()))

    @property
    def steps(self) -> list[Step]:
        """From the top down, each threshold that lets another crash in."""
        return list(map(self.step, sorted({*self.max_show_thresholds}, reverse=True)))

    @property
    def every_step(self) -> list[Step]:
        """Every threshold from the top down. A lower one may list fewer places, and be wrong."""
        shown, wrong = self._marks()[:, :, self._rows].sum(axis=2).T.tolist()
        return [*map(Step, reversed(THRESHOLDS), shown, wrong), self.step(0)]
