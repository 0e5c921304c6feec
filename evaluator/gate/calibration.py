"""Turns labelled crashes into a policy, with the figures that explain it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from evaluator.errors import InputError
from evaluator.gate.alternatives import Tally, alternatives, certified_tally, tally_at
from evaluator.gate.binomial import error_bound
from evaluator.gate.calibration_data import CalibrationData, Crash
from evaluator.gate.certify import Target
from evaluator.gate.curve import Step, risk_steps
from evaluator.gate.policy import Observed, Policy
from evaluator.gate.selection import Selection
from evaluator.gate.shortfall import lowest_certifiable_error, more_labels_needed


@dataclass(frozen=True, slots=True)
class CurvePoint:
    threshold: float
    shown: int
    wrong: int
    coverage: float
    error: float
    bound: float
    """The error's upper bound at this threshold alone. Picking by it certifies nothing."""


@dataclass(frozen=True, slots=True)
class Shortfall:
    """Why nothing was certified. None where no error, or no number of labels, would do."""

    lowest_certifiable_error: float | None
    more_labels_needed: int | None


@dataclass(frozen=True)
class Calibration:
    data: CalibrationData
    target: Target
    policy: Policy
    by_hand: bool
    tally: Tally
    curve: list[CurvePoint]
    alternatives: dict[str, Tally | None]
    by_repeats: dict[int, Tally]
    shortfall: Shortfall | None

    @property
    def selection(self) -> Selection | None:
        return self.data.selection

    def shows(self, crash: Crash) -> bool:
        return self.policy.threshold is not None and crash.score >= self.policy.threshold

    def as_json(self) -> dict[str, Any]:
        data, shortfall = self.data, self.shortfall or Shortfall(None, None)
        return {
            "sweep": data.sweep,
            "setup": data.binding.name,
            "certified": self.policy.certified,
            "max_error": None if self.by_hand else self.target.max_error,
            "confidence": self.target.confidence,
            **self.tally.as_json(),
            "repeats": data.repeats,
            "weights": data.weights,
            "claim": data.claim,
            "wrong_means": data.claim.wrong_means,
            "left_out": data.left_out,
            "selection": asdict(self.selection) if self.selection else None,
            **asdict(shortfall),
            "alternatives": {
                name: tally.as_json() if tally else None
                for name, tally in self.alternatives.items()
            },
            "by_repeats": [
                {"repeats": size, **tally.as_json()} for size, tally in self.by_repeats.items()
            ],
            "curve": [asdict(point) for point in self.curve],
        }


def calibrate(data: CalibrationData, target: Target, threshold: float | None = None) -> Calibration:
    """Certify the target or, given a `threshold`, write an uncertified policy for that."""
    by_hand = threshold is not None
    if threshold is not None and not 0 < threshold <= 1:
        raise InputError(f"a threshold must be above 0 and at most 1: {threshold}")
    selection = data.selection
    certifiable = None if selection else target
    labelled = data.labelled
    tally = tally_at(labelled, threshold) if by_hand else certified_tally(labelled, certifiable)
    policy = _policy(data, tally)
    if not by_hand and tally.threshold is not None:
        policy = policy.with_certificate(target.max_error, target.confidence)
    steps = risk_steps(labelled)
    falls_short = tally.threshold is None and not selection
    return Calibration(
        data=data,
        target=target,
        policy=policy,
        by_hand=by_hand,
        tally=tally,
        curve=[_point(step, len(labelled), target.confidence) for step in steps],
        alternatives=alternatives(data, certifiable, tally.shown),
        by_repeats={
            size: tally_at(scored, threshold) if by_hand else certified_tally(scored, certifiable)
            for size, scored in data.by_repeats.items()
        },
        shortfall=_shortfall(steps, target) if falls_short else None,
    )


def _policy(data: CalibrationData, tally: Tally) -> Policy:
    return Policy(
        threshold=tally.threshold,
        repeats=data.repeats,
        weights=data.weights,
        claim=data.claim,
        wrong_means=data.claim.wrong_means,
        observed=Observed(
            sweep=data.sweep,
            labelled=tally.labelled,
            shown=tally.shown,
            wrong=int(tally.wrong),
            model_versions=data.model_versions,
        ),
        setup=data.binding,
    )


def _point(step: Step, labelled: int, confidence: float) -> CurvePoint:
    bound = error_bound(step.wrong, step.shown, confidence)
    return CurvePoint(
        step.threshold, step.shown, step.wrong, step.shown / labelled, step.error, bound
    )


def _shortfall(steps: Sequence[Step], target: Target) -> Shortfall:
    if not steps:
        flawless = more_labels_needed([Step(1.0, 1, 0)], target)
        return Shortfall(None, flawless and flawless + 1)
    return Shortfall(
        lowest_certifiable_error(steps, target.confidence), more_labels_needed(steps, target)
    )
