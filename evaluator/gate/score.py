"""The one number that a policy sets a threshold on: the mean of the measures of agreement."""

from collections.abc import Iterable, Sequence
from typing import Literal, get_args

from evaluator.metrics.summary import Agreement

Component = Literal["cause_certainty", "jaccard", "region_consensus"]
COMPONENTS: tuple[Component, ...] = get_args(Component)

_DECIMALS = 9


def exact(value: float) -> float:
    """Drop floating-point noise, so that equal shares tie and 0.1 + 0.7 reaches 0.8."""
    return round(value, _DECIMALS)


def combine(values: Sequence[float | None]) -> float:
    """The mean, or 0 when a value is missing: no threshold is that low, so the gate stays shut.

    >>> combine([1.0, 0.5, 0.9]), combine([1.0, None])
    (0.8, 0.0)
    """
    known = [value for value in values if value is not None]
    if not known or len(known) < len(values):
        return 0.0
    return exact(sum(known) / len(known))


def supported_components(agreements: Iterable[Agreement]) -> tuple[Component, ...]:
    """The measures that most cells have, of those with enough valid answers to tell."""
    telling = [agreement for agreement in agreements if agreement.valid >= 2]
    return tuple(
        component
        for component in COMPONENTS
        if 2 * sum(getattr(cell, component) is not None for cell in telling) > len(telling)
    )
