"""What a rule would have done with recorded crashes, at any threshold."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evaluator.calibration.certify import Scored, Step, risk_steps
from evaluator.gate.rule import ThresholdRule
from evaluator.metrics.summary import CellSummary


class Look(NamedTuple):
    """A crash's first answers, at one of the points where the gate may stop."""

    low: float
    high: float
    score: float
    wrong: float
    answers: float
    invalid: float
    cost: float
    """Not a number when it is unknown."""


def looks_at(prefixes: Mapping[int, CellSummary], rule: ThresholdRule) -> NDArray[np.float64]:
    """An early claim that the labels cannot judge counts against the certificate."""
    sizes = rule.stopping.looks if rule.stopping else (rule.repeats,)
    looks = [
        Look(
            *rule.forecast(first),
            rule.score.of(first, rule.claim),
            not rule.claim.is_right(first),
            first.answers,
            first.answers - first.valid,
            nan if first.cost is None else first.cost,
        )
        for first in map(prefixes.__getitem__, sizes)
    ]
    return np.array(looks, float)


@dataclass(frozen=True, eq=False)
class Rehearsal:
    looks: NDArray[np.float64]
    """By crash, look, and field of `Look`."""

    @classmethod
    def of(cls, crashes: list[NDArray[np.float64]]) -> "Rehearsal":
        return cls(np.array(crashes) if crashes else np.empty((0, 1, len(Look._fields))))

    def __len__(self) -> int:
        return len(self.looks)

    def among(self, chosen: NDArray[np.bool_]) -> "Rehearsal":
        return Rehearsal(self.looks[chosen])

    def at_the_end(self) -> "Rehearsal":
        """As if it never stopped early."""
        return Rehearsal(self.looks[:, -1:])

    def _field(self, name: str) -> NDArray[np.float64]:
        return self.looks[:, :, Look._fields.index(name)]

    @cached_property
    def reach(self) -> NDArray[np.float64]:
        """The highest threshold at which each crash is shown. It is shown at every lower one."""
        not_yet_withheld = np.minimum.accumulate(self._field("high"), axis=1)
        return np.asarray(np.minimum(self._field("low"), not_yet_withheld).max(axis=1))

    @cached_property
    def scored(self) -> list[Scored]:
        """On all the answers."""
        scores, wrong = self._field("score")[:, -1], self._field("wrong")[:, -1] > 0
        return list(map(Scored, scores.tolist(), wrong.tolist()))

    def at_stop(self, name: str, threshold: float) -> NDArray[np.float64]:
        """That field of each crash's `Look` where the gate stops."""
        stops = (self._field("low") >= threshold) | (self._field("high") < threshold)
        return np.asarray(self._field(name)[np.arange(len(self)), stops.argmax(axis=1)])

    def step(self, threshold: float) -> Step:
        """The claim that is judged is the one made where the gate stops."""
        shown = self.reach >= threshold
        wrong = self.at_stop("wrong", threshold) if threshold else self._field("wrong")[:, -1]
        return Step(threshold, int(shown.sum()), int(wrong[shown].sum()))

    @cached_property
    def steps(self) -> list[Step]:
        """From the top down, each threshold in hundredths that lets another crash in."""
        reached = (Scored(reach, wrong=False) for reach in np.unique(self.reach).tolist())
        return [self.step(step.threshold) for step in risk_steps(reached)]
