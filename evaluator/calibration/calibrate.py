"""Turns labelled crashes into a policy, with the figures and alternatives that explain it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from evaluator.calibration.certify import (
    Scored,
    Step,
    Target,
    auroc,
    certify,
    error_bound,
    expected_wrong,
    fewest_more_labels,
    is_out_of_reach,
    lowest_certifiable_error,
    more_labels_needed,
    risk_steps,
)
from evaluator.calibration.labelled import CalibrationData, ScoredCrash, Selection
from evaluator.errors import InputError
from evaluator.gate.policy import Observed, Policy


@dataclass(frozen=True, slots=True)
class Tally:
    """How many labelled crashes one way of deciding shows, and how many of those are wrong."""

    labelled: int
    shown: int
    wrong: float
    """An average when a cut falls among equal scores."""
    threshold: float | None = None
    auroc: float | None = None

    @property
    def coverage(self) -> float | None:
        return self.shown / self.labelled if self.labelled else None

    @property
    def error(self) -> float | None:
        return self.wrong / self.shown if self.shown else None

    def as_json(self) -> dict[str, Any]:
        keys = ("labelled", "threshold", "shown", "wrong", "coverage", "error", "auroc")
        return {key: getattr(self, key) for key in keys}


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
    at_least: bool = False
    """That number supposes that they are all right. Otherwise, that they are like those so far."""
    too_few_to_tell: bool = False
    """The labels neither show that the target can be reached, nor that it cannot."""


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

    def shows(self, crash: ScoredCrash) -> bool:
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
            **data.score.as_json(),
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
    tally = tally_at(labelled, threshold) if by_hand else _certified_tally(labelled, certifiable)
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
        alternatives=_alternatives(data, certifiable, tally.shown),
        by_repeats={
            size: tally_at(scored, threshold) if by_hand else _certified_tally(scored, certifiable)
            for size, scored in data.by_repeats.items()
        },
        shortfall=_shortfall(steps, target) if falls_short else None,
    )


def tally_at(crashes: Sequence[Scored], threshold: float | None) -> Tally:
    shown = [crash for crash in crashes if threshold is not None and crash.score >= threshold]
    wrong = sum(crash.wrong for crash in shown)
    return Tally(len(crashes), len(shown), wrong, threshold, auroc(crashes))


def _certified_tally(crashes: Sequence[Scored], target: Target | None) -> Tally:
    step = certify(risk_steps(crashes), target) if target else None
    return tally_at(crashes, step.threshold if step else None)


def _alternatives(
    data: CalibrationData, target: Target | None, shown: int
) -> dict[str, Tally | None]:
    """None where the answers do not support one. `shown` is how many the gate shows."""
    labelled = data.labelled
    reports = any(crash.confidence is not None for crash in data.crashes)
    judged = [crash for crash in data.crashes if reports and crash.wrong is not None]
    reported = [Scored(crash.confidence or 0.0, bool(crash.wrong)) for crash in judged]
    matched = default = None
    if reported and shown:
        matched = Tally(
            len(reported), shown, expected_wrong(reported, shown), auroc=auroc(reported)
        )
    if data.default_rule:
        tally = tally_at(data.default_rule, 1)
        default = Tally(tally.labelled, tally.shown, tally.wrong)
    return {
        "no_gate": Tally(len(labelled), len(labelled), sum(crash.wrong for crash in labelled)),
        "self_reported_confidence": _certified_tally(reported, target) if reported else None,
        "self_reported_confidence_same_coverage": matched,
        "default_rule": default,
    }


def _policy(data: CalibrationData, tally: Tally) -> Policy:
    return Policy(
        threshold=tally.threshold,
        repeats=data.repeats,
        **data.score.as_json(),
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


def labels_wanted(data: CalibrationData, target: Target) -> Shortfall | None:
    """How many more labels a certificate takes. None when those there are give one."""
    steps = risk_steps(data.labelled)
    return None if certify(steps, target) else _shortfall(steps, target)


def _shortfall(steps: Sequence[Step], target: Target) -> Shortfall:
    lowest = lowest_certifiable_error(steps, target.confidence)
    if (more := more_labels_needed(steps, target)) is not None:
        return Shortfall(lowest, more, too_few_to_tell=target.allows(steps[-1].shown) < 0)
    if is_out_of_reach(steps, target):
        return Shortfall(lowest, None)
    return Shortfall(lowest, fewest_more_labels(steps, target), at_least=True, too_few_to_tell=True)
