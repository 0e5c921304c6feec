"""The number that a policy sets a threshold on: a weighted mean of the measures of agreement."""

from collections.abc import Iterable, Mapping
from math import gcd
from typing import Literal, get_args

from evaluator.gate.claim import Claim
from evaluator.metrics.summary import Agreement

Component = Literal["cause_certainty", "jaccard", "region_consensus"]
COMPONENTS: tuple[Component, ...] = get_args(Component)

Measures = Mapping[Component, float | None]
Weights = Mapping[Component, int]

_CLAIM_WEIGHT = 3
"""Agreement on what is claimed counts this many times. benchmarks/gate_score.py measures it."""
_DECIMALS = 9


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
