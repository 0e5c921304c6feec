"""When a diagnosis is shown. No rule shows less when the answers agree more."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

from evaluator.gate.claim import Claim
from evaluator.gate.score import COMPONENTS, Component, combine, exact
from evaluator.metrics.summary import Agreement

Measures = Mapping[Component, float | None]


class Verdict(StrEnum):
    SHOW = "show"
    UNCERTAIN = "uncertain"


@dataclass(frozen=True, slots=True)
class ThresholdRule:
    """Show when the score of `repeats` answers reaches the threshold; never, without one."""

    repeats: int
    claim: Claim
    components: tuple[Component, ...]
    threshold: float | None

    def passes(self, measures: Measures) -> bool:
        score = combine([measures[component] for component in self.components])
        return self.threshold is not None and score >= self.threshold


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


def measures_of(agreement: Agreement) -> Measures:
    return {component: getattr(agreement, component) for component in COMPONENTS}


def score_of(agreement: Agreement, claim: Claim, components: tuple[Component, ...]) -> float:
    """0 when there is nothing to show, or a component is missing."""
    if not claim.is_made_by(agreement):
        return 0.0
    return combine([getattr(agreement, component) for component in components])


def verdict_of(agreement: Agreement, rule: Rule) -> Verdict:
    """The verdict on a full set of answers."""
    shown = rule.claim.is_made_by(agreement) and rule.passes(measures_of(agreement))
    return Verdict.SHOW if shown else Verdict.UNCERTAIN
