"""When a diagnosis is shown. No rule shows less when the answers agree more."""

from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

from evaluator.gate.score import Claim, Component, Measures, Weights, combine, exact, measures_of
from evaluator.metrics.agreement import Agreement


class Verdict(StrEnum):
    SHOW = "show"
    UNCERTAIN = "uncertain"


@dataclass(frozen=True, slots=True)
class ThresholdRule:
    """Show when the score of `repeats` answers reaches the threshold; never, without one."""

    repeats: int
    claim: Claim
    weights: Weights
    threshold: float | None

    @property
    def components(self) -> tuple[Component, ...]:
        return tuple(self.weights)

    def passes(self, measures: Measures) -> bool:
        return self.threshold is not None and combine(measures, self.weights) >= self.threshold


@dataclass(frozen=True, slots=True)
class DefaultRule:
    """Uncalibrated: five answers, all in one category, with evidence overlap above 0.6."""

    repeats: ClassVar[int] = 5
    claim: ClassVar[Claim] = Claim.CATEGORY
    components: ClassVar[tuple[Component, ...]] = ("cause_certainty", "jaccard")
    overlap: ClassVar[float] = 0.6

    def passes(self, measures: Measures) -> bool:
        certainty, overlap = (exact(measures[component] or 0) for component in self.components)
        return certainty == 1 and overlap > self.overlap


Rule = ThresholdRule | DefaultRule


def verdict_of(agreement: Agreement, rule: Rule) -> Verdict:
    """The verdict on a full set of answers."""
    shown = rule.claim.is_made_by(agreement) and rule.passes(measures_of(agreement))
    return Verdict.SHOW if shown else Verdict.UNCERTAIN
