"""What other ways of deciding would show of the same labelled crashes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evaluator.gate.calibration_data import CalibrationData
from evaluator.gate.certify import Target, certify
from evaluator.gate.curve import Scored, auroc, expected_wrong, risk_steps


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


def tally_at(crashes: Sequence[Scored], threshold: float | None) -> Tally:
    shown = [crash for crash in crashes if threshold is not None and crash.score >= threshold]
    wrong = sum(crash.wrong for crash in shown)
    return Tally(len(crashes), len(shown), wrong, threshold, auroc(crashes))


def certified_tally(crashes: Sequence[Scored], target: Target | None) -> Tally:
    step = certify(risk_steps(crashes), target) if target else None
    return tally_at(crashes, step.threshold if step else None)


def alternatives(
    data: CalibrationData, target: Target | None, shown: int
) -> dict[str, Tally | None]:
    """None where the answers do not support one. `shown` is how many the gate shows."""
    labelled = data.labelled
    reported = _by_self_report(data)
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
        "self_reported_confidence": certified_tally(reported, target) if reported else None,
        "self_reported_confidence_same_coverage": matched,
        "default_rule": default,
    }


def _by_self_report(data: CalibrationData) -> list[Scored]:
    if all(crash.confidence is None for crash in data.crashes):
        return []
    return [
        Scored(crash.confidence or 0.0, crash.wrong)
        for crash in data.crashes
        if crash.wrong is not None
    ]
