"""Turns labelled bugs into a policy, with the figures and alternatives that explain it."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import compress
from math import isnan
from typing import Any

from evaluator.calibration.bugs import Bugs
from evaluator.calibration.certify import (
    THRESHOLDS,
    Scored,
    Step,
    Target,
    auroc,
    certify,
    error_bound,
    expected_wrong,
    lowest_certifiable_error,
    risk_steps,
)
from evaluator.calibration.labelled import CalibrationData, RungData
from evaluator.calibration.replay import Replay
from evaluator.common.errors import InputError
from evaluator.gate.decision import Verdict
from evaluator.gate.policy import Certificate, Expected, Observed, Policy, Rung
from evaluator.gate.rule import DEFAULT_RULE, DefaultRung, Rule, decide
from evaluator.gate.score import rounded

_MOST_EXPECTED = 2000
"""Monitoring needs only a sample of the bugs."""
ALTERNATIVES = {
    "ask_all": "Asking all the answers",
    "no_gate": "No gate",
    "self_reported_confidence": "Self-reported confidence, certified alike",
    "self_reported_confidence_same_coverage": "Self-reported confidence, showing as many",
    "default_rule": "Default rule (uncalibrated)",
}


@dataclass(frozen=True, slots=True)
class Tally:
    """How many labelled bugs one way of deciding shows, and how many of those are wrong."""

    labelled: int
    shown: int
    wrong: float
    """An average when a cut falls among equal scores."""
    threshold: float | None = None
    auroc: float | None = None
    """Of the score on all the answers."""
    answers_per_verdict: float | None = None
    cost_per_verdict: float | None = None
    """In dollars, at what the sweep's answers cost."""
    mean_places: float | None = None

    @property
    def coverage(self) -> float | None:
        return self.shown / self.labelled if self.labelled else None

    @property
    def error(self) -> float | None:
        return self.wrong / self.shown if self.shown else None

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"coverage": self.coverage, "error": self.error}


@dataclass(frozen=True, slots=True)
class CurvePoint:
    threshold: float
    shown: int
    wrong: int
    coverage: float
    error: float
    bound: float
    """The error's upper bound at this threshold alone. Picking by it certifies nothing."""


@dataclass(frozen=True)
class RungCalibration:
    data: RungData
    """Without the bugs that the rung before it shows."""
    target: Target
    threshold: float | None
    by_hand: bool = False

    @property
    def certified(self) -> bool:
        return self.threshold is not None and not self.by_hand

    @cached_property
    def tally(self) -> Tally:
        return _tally(self.data.labelled, self.threshold)

    @property
    def shown_ids(self) -> set[str]:
        """The sample ids that get this rung's verdict, labelled or not."""
        shown = compress(self.data.cells, self.data.replay.shown(self.threshold))
        return {cell.cell.sample_id for cell in shown}

    @property
    def unjudged_ids(self) -> list[str]:
        """Bugs that count as wrong because their label cannot judge what would be shown."""
        labelled, threshold = self.data.labelled, self.threshold or THRESHOLDS[0]
        unjudged = labelled.shown(threshold) & (labelled.at_stop("unjudged", threshold) > 0)
        return [cell.cell.sample_id for cell in compress(self.data.labelled_cells, unjudged)]

    @property
    def rung(self) -> Rung:
        tally, certificate = self.tally, None
        if self.certified:
            shown = compress(self.data.labelled_cells, self.data.labelled.shown(self.threshold))
            by_model = sum(self.data.claim.is_model_labelled(cell.agreement) for cell in shown)
            certificate = Certificate(
                max_error=self.target.max_error,
                confidence=self.target.confidence,
                model_labelled=by_model,
            )
        observed = Observed(labelled=tally.labelled, shown=tally.shown, wrong=int(tally.wrong))
        return Rung.of(replace(self.data.rung, threshold=self.threshold), observed, certificate)

    @cached_property
    def best_certifiable(self) -> "RungCalibration | None":
        """When the target is not met: this rung at the lowest error that the labels do certify."""
        if self.threshold is not None:
            return None
        error = lowest_certifiable_error(self.data.labelled.every_step, self._test)
        return _calibrate_rung(self.data, replace(self.target, max_error=error)) if error else None

    @property
    def _test(self) -> Target:
        """The target, with the share of the risk that these labels may spend."""
        return replace(self.target, risk_share=self.data.risk_share)

    def _tally_alike(self, crashes: Replay) -> Tally:
        """Calibrates other answers to the same bugs in the same way."""
        threshold = self.threshold if self.by_hand else certified_threshold(crashes, self._test)
        return _tally(crashes, threshold)

    @cached_property
    def curve(self) -> list[CurvePoint]:
        labelled = self.data.labelled
        steps = [] if self.data.is_drawn else labelled.steps
        if self.threshold and self.certified:
            chosen = labelled.step(self.threshold)
            steps = [chosen if step.shown == chosen.shown else step for step in steps]
        return [self._point(step) for step in steps]

    def _point(self, step: Step) -> CurvePoint:
        coverage = step.shown / len(self.data.labelled)
        bound = error_bound(step.wrong, step.shown, self.target.confidence)
        return CurvePoint(step.threshold, step.shown, step.wrong, coverage, step.error, bound)

    @cached_property
    def by_repeats(self) -> dict[int, Tally]:
        if self.data.is_drawn:
            return {}
        return {size: self._tally_alike(crashes) for size, crashes in self.data.by_repeats.items()}

    @cached_property
    def alternatives(self) -> dict[str, Tally]:
        """Other ways to decide on the labelled bugs, as far as the answers support them."""
        if self.data.is_drawn:
            return {}
        unstopped, cells = self.data.labelled.without_stopping(), self.data.labelled_cells
        marks, count = [crash.wrong for crash in unstopped.scored], len(cells)
        asking_all = replace(_tally(unstopped, 1), threshold=None, auroc=None, mean_places=None)
        found = {"no_gate": replace(asking_all, shown=count, wrong=sum(marks))}
        if self.data.rung.stopping.looks[1:]:
            found["ask_all"] = self._tally_alike(unstopped)
        confidences = [cell.agreement.confidence for cell in cells]
        if any(confidence is not None for confidence in confidences):
            own = [Scored(rounded(c or 0), w) for c, w in zip(confidences, marks, strict=True)]
            by_own = replace(asking_all, auroc=auroc(own))
            step = certify(risk_steps(own), self._test)
            found["self_reported_confidence"] = replace(
                by_own, **(asdict(step) if step else {"shown": 0, "wrong": 0})
            )
            if shown := self.tally.shown:
                found["self_reported_confidence_same_coverage"] = replace(
                    by_own, shown=shown, wrong=expected_wrong(own, shown)
                )
        firsts = (cell.prefixes().get(DEFAULT_RULE.repeats) for cell in cells)
        able = [first for first in firsts if first and first.jaccard is not None]
        if able and self.data.claim.verdict is Verdict.SHOW:
            passing = [first for first in able if DefaultRung().forecast(first).high]
            wrong = sum(not self.data.claim.is_right(first) for first in passing)
            found["default_rule"] = Tally(
                count, len(passing), wrong, answers_per_verdict=DEFAULT_RULE.repeats
            )
        return found

    def as_json(self) -> dict[str, Any]:
        alternative = self.best_certifiable
        return {
            **self.rung.model_dump(mode="json", exclude={"certificate", "observed"}),
            "verdict": self.data.claim.verdict,
            "certified": self.certified,
            "max_error": None if self.by_hand else self.target.max_error,
            "confidence": self.target.confidence,
            **self.tally.as_json(),
            "unlabelled": len(self.data.unlabelled_ids),
            "look": self.data.look,
            "unjudged": len(self.unjudged_ids),
            "selection": asdict(self.data.selection) if self.data.selection else None,
            "lowest_certifiable_error": alternative and alternative.target.max_error,
            "alternatives": dict.fromkeys(ALTERNATIVES)
            | {name: tally.as_json() for name, tally in self.alternatives.items()},
            "by_repeats": [
                {"repeats": size, **tally.as_json()} for size, tally in self.by_repeats.items()
            ],
            "curve": [asdict(point) for point in self.curve],
        }


@dataclass(frozen=True)
class Calibration:
    bugs: Bugs
    rungs: list[RungCalibration]

    @property
    def lead(self) -> RungCalibration:
        """The first rung that has a threshold, or else the first."""
        return min(self.rungs, key=lambda rung: rung.threshold is None)

    @cached_property
    def policy(self) -> Policy:
        rungs = tuple(rung.rung for rung in self.rungs)
        return Policy(
            repeats=self.bugs.repeats,
            rungs=rungs,
            sweep=self.bugs.stored.sweep.name,
            conditions=self.bugs.conditions,
            expected=self._expected(Rule(tuple(rung.rule for rung in rungs))),
            setup=self.bugs.binding,
        ).sealed()

    def coverage(self, rung: RungCalibration) -> float | None:
        """The share of the labelled bugs that get this rung's verdict. For a draw, of all."""
        if rung.data.is_drawn:
            return len(rung.shown_ids) / len(rung.data.cells)
        shown_before = self.rungs[0].shown_ids if rung is not self.rungs[0] else set()
        given_a_cause = sum(
            cell.cell.sample_id in shown_before and rung.data.claim.is_labelled(cell.agreement)
            for cell in self.bugs.cells
        )
        labelled = rung.tally.labelled + given_a_cause
        return rung.tally.shown / labelled if labelled else None

    def _expected(self, rule: Rule) -> Expected:
        cells = sorted(self.bugs.cells, key=lambda cell: cell.cell.crash_key)[:_MOST_EXPECTED]
        scores: Counter[float] = Counter()
        shown = answers = invalid = 0
        for first_answers in (cell.prefixes() for cell in cells if rule.asks):
            if ruling := decide(first_answers, rule):
                scores[round(ruling.score or 0, 3)] += 1
                shown += ruling.verdict is not Verdict.UNCERTAIN
                answers += ruling.answers_used
                invalid += ruling.answers_used - first_answers[ruling.answers_used].valid
        return Expected(
            crashes=len(cells),
            shown=shown,
            scores=tuple(sorted(scores.items())),
            answers=answers,
            invalid_answers=invalid,
        )

    def as_json(self) -> dict[str, Any]:
        """The keys of the leading rung are repeated at the top."""
        rungs = [rung.as_json() | {"coverage": self.coverage(rung)} for rung in self.rungs]
        return {
            "sweep": self.bugs.stored.sweep.name,
            "setup": self.bugs.binding.name,
            "repeats": self.bugs.repeats,
            "bugs": len(self.bugs.cells),
            "left_out": self.bugs.left_out,
            **rungs[self.rungs.index(self.lead)],
            "rungs": rungs,
        }


def calibrate(data: CalibrationData, target: Target, threshold: float | None = None) -> Calibration:
    """Certify each rung for the target or, given a `threshold`, set the first rung's by hand."""
    if threshold is not None:
        if not 0 < threshold <= 1:
            raise InputError(f"a threshold must be above 0 and at most 1: {threshold}")
        return Calibration(data.bugs, [RungCalibration(data.rungs[0], target, threshold, True)])
    first, *places = data.rungs
    return with_places(data.bugs, _calibrate_rung(first, target), *places)


def with_places(bugs: Bugs, first: RungCalibration, places: RungData | None = None) -> Calibration:
    """Places are certified for the same target, on the bugs that the first rung withholds."""
    if places is None:
        return Calibration(bugs, [first])
    withheld = places.among(~first.data.replay.shown(first.threshold))
    return Calibration(bugs, [first, _calibrate_rung(withheld, first.target)])


def _calibrate_rung(data: RungData, target: Target) -> RungCalibration:
    test = replace(target, risk_share=data.risk_share)
    return RungCalibration(data, target, certified_threshold(data.labelled, test))


def certified_threshold(crashes: Replay, target: Target) -> float | None:
    """Of the certified thresholds that show the most, the one with fewest places and answers."""
    steps = crashes.every_step
    if (last := certify(steps, target)) is None:
        return None
    return min(
        (s.threshold for s in steps if s.shown == last.shown and s.threshold >= last.threshold),
        key=lambda threshold: [
            crashes.at_stop(key, threshold).sum() for key in ("size", "answers")
        ],
    )


def _tally(crashes: Replay, threshold: float | None) -> Tally:
    if threshold is None or not crashes:
        return Tally(len(crashes), 0, 0, threshold, auroc(crashes.scored))
    step, sizes = crashes.step(threshold), crashes.at_stop("size", threshold)
    cost = float(crashes.at_stop("cost", threshold).mean())
    return Tally(
        len(crashes),
        step.shown,
        step.wrong,
        threshold,
        auroc(crashes.scored),
        answers_per_verdict=float(crashes.at_stop("answers", threshold).mean()),
        cost_per_verdict=None if isnan(cost) else cost,
        mean_places=float(sizes.sum()) / step.shown if step.shown else None,
    )
