"""What a shown diagnosis vouches for, and the score that a policy sets a threshold on."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from math import gcd
from typing import Literal, get_args

from evaluator.metrics.agreement import Agreement

Component = Literal["cause_certainty", "jaccard", "region_consensus"]
COMPONENTS: tuple[Component, ...] = get_args(Component)

Measures = Mapping[Component, float | None]
Weights = Mapping[Component, int]

_CLAIM_WEIGHT = 3
"""Agreement on what is claimed counts this many times. benchmarks/gate_score.py measures it."""
_DECIMALS = 9


class Claim(StrEnum):
    """In the order preferred when the labels support several equally."""

    HYPOTHESIS = "hypothesis"
    BOTH = "both"
    CATEGORY = "category"
    REGION = "region"

    @property
    def wrong_means(self) -> str:
        return _WRONG_MEANS[self]

    @property
    def on_category(self) -> bool:
        return self in (Claim.CATEGORY, Claim.BOTH)

    @property
    def on_region(self) -> bool:
        return self in (Claim.REGION, Claim.BOTH)

    def is_made_by(self, agreement: Agreement) -> bool:
        """Whether the answers say anything that could be shown."""
        return all(part is not None for part in self.content(agreement))

    def content(self, agreement: Agreement) -> tuple[str | int | None, ...]:
        """What is claimed: the category, the region, both, or the representative's repeat."""
        return {
            Claim.HYPOTHESIS: (agreement.representative,),
            Claim.BOTH: (agreement.category, agreement.region),
            Claim.CATEGORY: (agreement.category,),
            Claim.REGION: (agreement.region,),
        }[self]

    def is_right(self, agreement: Agreement) -> bool | None:
        """None where the labels do not tell."""
        marks = {
            Claim.HYPOTHESIS: (agreement.verdict_correct,),
            Claim.BOTH: (agreement.category_correct, agreement.region_correct),
            Claim.CATEGORY: (agreement.category_correct,),
            Claim.REGION: (agreement.region_correct,),
        }[self]
        return None if None in marks else all(marks)


_WRONG_MEANS = {
    Claim.HYPOTHESIS: "a person refuted the representative hypothesis",
    Claim.BOTH: "the commonest category or the region with most votes is not the true one",
    Claim.CATEGORY: "the commonest category is not the true one",
    Claim.REGION: "the region with most votes is not a true location",
}


def exact(value: float) -> float:
    """Drop floating-point noise, so that equal shares tie and 0.1 + 0.7 reaches 0.8."""
    return round(value, _DECIMALS)


def combine(measures: Measures, weights: Weights) -> float:
    """0 when a measure is missing: no threshold is that low, so the gate stays shut."""
    total = 0.0
    for component, weight in weights.items():
        if (value := measures[component]) is None:
            return 0.0
        total += weight * value
    return exact(total / sum(weights.values()))


def measures_of(agreement: Agreement) -> Measures:
    return {component: getattr(agreement, component) for component in COMPONENTS}


def score_of(agreement: Agreement, claim: Claim, weights: Weights) -> float:
    """0 when there is nothing to show."""
    return combine(measures_of(agreement), weights) if claim.is_made_by(agreement) else 0.0


def supported_components(agreements: Iterable[Agreement]) -> tuple[Component, ...]:
    """The measures that most cells have, of those with enough valid answers to tell."""
    telling = [agreement for agreement in agreements if agreement.valid >= 2]
    return tuple(
        component
        for component in COMPONENTS
        if 2 * sum(getattr(cell, component) is not None for cell in telling) > len(telling)
    )


def weights_for(claim: Claim, components: Iterable[Component]) -> dict[Component, int]:
    """In lowest terms. They are fixed, so nothing is fitted on the labels that certify.

    >>> weights_for(Claim.REGION, ["jaccard", "region_consensus"])
    {'jaccard': 1, 'region_consensus': 3}
    """
    claimed = {"cause_certainty": claim.on_category, "region_consensus": claim.on_region}
    weights = {name: _CLAIM_WEIGHT if claimed.get(name) else 1 for name in components}
    return {name: weight // gcd(*weights.values()) for name, weight in weights.items()}
