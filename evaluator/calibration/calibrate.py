"""Turns labelled crashes into a policy, with the figures and alternatives that explain it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import compress, takewhile
from math import isnan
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
from evaluator.calibration.replay import Replay
from evaluator.common.errors import InputError
from evaluator.gate.policy import FORMAT_VERSION, Expected, Observed, Policy
from evaluator.gate.rule import DefaultRule, StoppingRule


@dataclass(frozen=True, slots=True)
class Tally:
    """How many labelled crashes one way of deciding shows, and how many of those are wrong."""

    labelled: int
    shown: int
    wrong: float
    """An average when a cut falls among equal scores."""
    threshold: float | None = None
    auroc: float | None = None
    """Of the score on all the answers."""
    answers: float | None = None
    """For one verdict, on average."""
    cost: float | None = None
    """Dollars for those answers, at what they cost in the sweep."""

    @property
    def coverage(self) -> float | None:
        return self.shown / self.labelled if self.labelled else None

    @property
    def error(self) -> float | None:
        return self.wrong / self.shown if self.shown else None

    def as_json(self) -> dict[str, Any]:
        keys = ("labelled", "threshold", "shown", "wrong", "coverage", "error", "auroc")
        effort = {"answers_per_verdict": self.answers, "cost_per_verdict": self.cost}
        return {key: getattr(self, key) for key in keys} | effort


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
        return crash.sample_id in self._shown

    @cached_property
    def _shown(self) -> set[str]:
        if self.policy.threshold is None:
            return set()
        shown = self.data.replay.at_stop("shown", self.policy.threshold)
        return {crash.sample_id for crash in compress(self.data.crashes, shown)}

    def where_it_stops(self) -> list[ScoredCrash]:
        """Each crash, judged by the answers that the gate would have used."""
        crashes, threshold = self.data.crashes, self.policy.threshold
        if threshold is None:
            return crashes
        marks = self.data.replay.at_stop("wrong", threshold).tolist()
        return [
            crash if crash.wrong is None else replace(crash, wrong=bool(wrong))
            for crash, wrong in zip(crashes, marks, strict=True)
        ]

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
            **self.policy.model_dump(mode="json", include={"stopping", "stories"}),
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

    def tally_of(crashes: Replay) -> Tally:
        return tally_at(
            crashes, threshold if by_hand else certified_threshold(crashes, certifiable)
        )

    tally = tally_of(labelled)
    if not labelled:
        tally = replace(tally, **_effort(data.replay, tally.threshold))
    policy = _policy(data, tally)
    if not by_hand and tally.threshold is not None:
        policy = policy.with_certificate(target.max_error, target.confidence)
    steps = labelled.steps
    on_curve = steps
    if tally.threshold is not None and not by_hand:
        chosen = labelled.step(tally.threshold)
        on_curve = [chosen if step.shown == chosen.shown else step for step in steps]
    falls_short = tally.threshold is None and not selection
    return Calibration(
        data=data,
        target=target,
        policy=policy,
        by_hand=by_hand,
        tally=tally,
        curve=[_point(step, len(labelled), target.confidence) for step in on_curve],
        alternatives=_alternatives(data, certifiable, tally.shown, tally_of),
        by_repeats={size: tally_of(crashes) for size, crashes in data.by_repeats.items()},
        shortfall=_shortfall(steps, target) if falls_short else None,
    )


def tally_at(crashes: Replay, threshold: float | None) -> Tally:
    step = Step(1, 0, 0) if threshold is None else crashes.step(threshold)
    area, effort = auroc(crashes.scored), _effort(crashes, threshold)
    return Tally(len(crashes), step.shown, step.wrong, threshold, area, **effort)


def _effort(crashes: Replay, threshold: float | None) -> dict[str, Any]:
    """Unknown where there is no threshold, since such a policy is of no use to run."""
    if threshold is None or not crashes:
        return {}
    answers, cost = (float(crashes.at_stop(name, threshold).mean()) for name in ("answers", "cost"))
    return {"answers": answers, "cost": None if isnan(cost) else cost}


def certified_threshold(crashes: Replay, target: Target | None) -> float | None:
    step = certify(crashes.steps, target) if target else None
    return _cheapest_threshold(crashes, step, target) if step and target else None


def _cheapest_threshold(crashes: Replay, certified: Step, target: Target) -> float:
    """The sequence of tests goes on through the lower thresholds that show the same crashes.

    A score that clears one by more is shown sooner, so the gate asks less often.
    """
    passing = takewhile(
        lambda step: step.shown == certified.shown and step.wrong <= target.allows(step.shown),
        (
            crashes.step(hundredths / 100)
            for hundredths in range(round(100 * certified.threshold), 0, -1)
        ),
    )
    thresholds = (step.threshold for step in passing)
    return min(thresholds, key=lambda threshold: crashes.at_stop("answers", threshold).sum())


def _alternatives(
    data: CalibrationData, target: Target | None, shown: int, tally_of: Callable[[Replay], Tally]
) -> dict[str, Tally | None]:
    """None where the answers do not support one. `shown` is how many the gate shows."""
    unstopped = data.labelled.without_stopping()
    count, of_all = len(unstopped), _effort(unstopped, 1)
    reports = any(crash.confidence is not None for crash in data.crashes)
    judged = [crash for crash in data.crashes if reports and crash.wrong is not None]
    reported = [Scored(crash.confidence or 0.0, bool(crash.wrong)) for crash in judged]
    certified = matched = default = None
    if reported:
        area = auroc(reported)
        certified = Tally(count, 0, 0, auroc=area)
        if target and (step := certify(risk_steps(reported), target)):
            certified = Tally(count, step.shown, step.wrong, step.threshold, area, **of_all)
        if shown:
            matched = Tally(count, shown, expected_wrong(reported, shown), auroc=area, **of_all)
    if data.default_rule:
        marks = [crash.wrong for crash in data.default_rule if crash.score]
        at_most = _effort(data.by_repeats[DefaultRule.repeats].without_stopping(), 1)
        default = Tally(len(data.default_rule), len(marks), sum(marks), **at_most)
    stops_early = data.rule.stopping != StoppingRule.never(data.repeats)
    return {
        "ask_all": tally_of(unstopped) if stops_early else None,
        "no_gate": Tally(count, count, sum(crash.wrong for crash in unstopped.scored), **of_all),
        "self_reported_confidence": certified,
        "self_reported_confidence_same_coverage": matched,
        "default_rule": default,
    }


def _policy(data: CalibrationData, tally: Tally) -> Policy:
    return Policy(
        version=FORMAT_VERSION,
        threshold=tally.threshold,
        repeats=data.repeats,
        **data.score.as_json(),
        stopping=data.rule.stopping,
        stories=data.rule.stories,
        claim=data.claim,
        wrong_means=data.claim.wrong_means,
        observed=Observed(
            sweep=data.sweep,
            labelled=tally.labelled,
            shown=tally.shown,
            wrong=int(tally.wrong),
            model_versions=data.model_versions,
        ),
        expected=_expected(data.replay, tally.threshold),
        setup=data.binding,
    )


def _expected(crashes: Replay, threshold: float | None) -> Expected:
    if threshold is None:
        return Expected(crashes=len(crashes), shown=0, scores=(), answers=0, invalid_answers=0)
    scores = Counter(round(score, 3) for score in crashes.at_stop("score", threshold).tolist())
    return Expected(
        crashes=len(crashes),
        shown=crashes.step(threshold).shown,
        scores=tuple(sorted(scores.items())),
        answers=int(crashes.at_stop("answers", threshold).sum()),
        invalid_answers=int(crashes.at_stop("invalid", threshold).sum()),
    )


def _point(step: Step, labelled: int, confidence: float) -> CurvePoint:
    bound = error_bound(step.wrong, step.shown, confidence)
    return CurvePoint(
        step.threshold, step.shown, step.wrong, step.shown / labelled, step.error, bound
    )


def labels_wanted(data: CalibrationData, target: Target) -> Shortfall | None:
    """How many more labels a certificate takes. None when those there are give one."""
    steps = data.labelled.steps
    return None if certify(steps, target) else _shortfall(steps, target)


def _shortfall(steps: Sequence[Step], target: Target) -> Shortfall:
    lowest = lowest_certifiable_error(steps, target.confidence)
    if (more := more_labels_needed(steps, target)) is not None:
        return Shortfall(lowest, more, too_few_to_tell=target.allows(steps[-1].shown) < 0)
    if is_out_of_reach(steps, target):
        return Shortfall(lowest, None)
    return Shortfall(lowest, fewest_more_labels(steps, target), at_least=True, too_few_to_tell=True)
