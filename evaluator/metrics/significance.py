"""Paired differences between two setups, and what may be concluded from them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from evaluator.metrics.intervals import mean, t_interval
from evaluator.metrics.shift import Shift
from evaluator.metrics.summary import METRICS

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


ALPHA = 0.05
EXACT_UP_TO = 30
SIMULATED_UP_TO = 500
_FLIPS = 19_999
_TOLERANCE = 1e-9

COLLAPSE_DROP = 0.25
_COLLAPSE_ALPHA = 0.005
_DECIMALS = 12

Paired = tuple[Sequence[float], Sequence[float]]
"""A's and B's values, on the samples where both are known."""


def sign_flip_p_value(differences: Sequence[float]) -> float:
    """Fisher's two-sided test: how often random signs give a sum at least as far from 0.

    The same differences give the same value, in any order.

    >>> sign_flip_p_value([1, 1, 1, 1, 1, 0])
    0.0625
    """
    import numpy as np

    sizes = np.sort(np.abs([difference for difference in differences if difference]))
    observed = abs(math.fsum(differences)) - _TOLERANCE
    if observed <= 0:
        return 1.0
    if len(sizes) <= EXACT_UP_TO:
        return _exact(sizes, observed)
    if len(sizes) <= SIMULATED_UP_TO:
        return _simulated(sizes, observed)
    return math.erfc(observed / math.sqrt(2 * float(sizes @ sizes)))


def _exact(sizes: "NDArray[np.float64]", observed: float) -> float:
    """Counts 2^30 flips in the time of 2^15, by pairing the sums of two halves.

    scipy's `permutation_test` enumerates every flip, which is too slow at this size.
    """
    left, right = _signed_sums(sizes[::2]), _signed_sums(sizes[1::2])
    right.sort()
    extreme = int(right.searchsorted(-observed - left).sum())
    return 2 * extreme / (len(left) * len(right))


def _signed_sums(sizes: "NDArray[np.float64]") -> "NDArray[np.float64]":
    import numpy as np

    sums = np.zeros(1)
    for size in sizes:
        sums = np.concatenate([sums - size, sums + size])
    return sums


def _simulated(sizes: "NDArray[np.float64]", observed: float) -> float:
    import numpy as np

    random = np.random.default_rng(0)
    sums = np.zeros(_FLIPS)
    for size in sizes:
        sums += random.choice([-size, size], _FLIPS)
    return (1 + int((abs(sums) >= observed).sum())) / (1 + _FLIPS)


def holm(p_values: Mapping[str, float]) -> dict[str, float]:
    """Holm's (1979) correction, which bounds the chance of any false finding among them all.

    >>> holm({"a": 0.01, "b": 0.04, "c": 0.03})
    {'a': 0.03, 'c': 0.06, 'b': 0.06}
    """
    corrected, highest = {}, 0.0
    for rank, key in enumerate(sorted(p_values, key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[key])
        corrected[key] = min(highest, 1.0)
    return corrected


def samples_needed(tests: int) -> int:
    """The fewest samples with which one of `tests` corrected tests could be significant.

    >>> samples_needed(1), samples_needed(12)
    (6, 9)
    """
    return math.ceil(math.log2(2 * max(tests, 1) / ALPHA))


@dataclass(frozen=True, slots=True)
class Difference:
    """B minus A. The p-value is corrected for multiple tests, but the interval is not."""

    samples: int
    a: float | None = None
    b: float | None = None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    p_value_uncorrected: float | None = None
    change: str | None = None
    """`better`, `worse`, or `changed` where neither way is better. None unless it is detected."""


@dataclass(frozen=True)
class Findings:
    metrics: dict[str, Difference]
    shifts: dict[str, Shift]
    samples_needed: int
    """With fewer samples, no metric could be found to differ."""

    def changed(self, change: str) -> list[str]:
        return [key for key, metric in self.metrics.items() if metric.change == change]

    @property
    def moved(self) -> list[str]:
        return [key for key, shift in self.shifts.items() if shift.p_value <= ALPHA]

    @property
    def metrics_differ(self) -> bool:
        return any(metric.change for metric in self.metrics.values())


def compare_values(values: Mapping[str, Paired], shifts: Mapping[str, Shift]) -> Findings:
    """Test every metric and shift as one family, so that 5% bounds the chance of any false alarm.

    A metric that is equal on every sample cannot differ, so the correction does not count it.
    """
    metrics = {key: _difference(key, *paired) for key, paired in values.items()}
    tested = {
        key: metric.p_value
        for key, metric in metrics.items()
        if metric.p_value is not None and any(_differences(*values[key]))
    }
    family = holm(tested | {key: shift.p_value for key, shift in shifts.items() if shift.noise})
    return Findings(
        metrics | {key: _with_change(key, metrics[key], family[key]) for key in tested},
        {
            key: replace(shift, p_value=family.get(key, shift.p_value))
            for key, shift in shifts.items()
        },
        samples_needed(len(family)),
    )


def collapsed(valid_a: int, valid_b: int, answers: int) -> bool:
    """Whether B's valid answers fell steeply, of `answers` on each side.

    Fisher's exact test counts answers, so it sees a collapse on too few samples for a sign-flip.
    """
    if valid_a - valid_b < COLLAPSE_DROP * answers:
        return False
    from scipy.stats import hypergeom

    chance = float(hypergeom.cdf(valid_b, 2 * answers, valid_a + valid_b, answers))
    return chance <= _COLLAPSE_ALPHA


def _differences(a: Sequence[float], b: Sequence[float]) -> list[float]:
    # Rounded, or the last bit of two equal sums would count as a sign.
    return [round(after - before, _DECIMALS) for before, after in zip(a, b, strict=True)]


def _difference(key: str, a: Sequence[float], b: Sequence[float]) -> Difference:
    differences = _differences(a, b)
    measured = Difference(len(differences), mean(a), mean(b), mean(differences))
    interval = t_interval(differences)
    if interval is None:
        return measured
    low, high = _yes_or_no_interval(differences) if METRICS[key].yes_or_no else interval
    limit = METRICS[key].ceiling or math.inf
    p_value = sign_flip_p_value(differences)
    return replace(
        measured,
        low=max(low, -limit),
        high=min(high, limit),
        p_value=p_value,
        p_value_uncorrected=p_value,
    )


def _yes_or_no_interval(differences: list[float]) -> tuple[float, float]:
    """Bonett and Price's interval for paired proportions. Student's has no width if all agree."""
    from scipy.special import ndtri

    size = len(differences) + 2
    gained, lost = (differences.count(1) + 1) / size, (differences.count(-1) + 1) / size
    margin = float(ndtri(1 - ALPHA / 2)) * math.sqrt((gained + lost - (gained - lost) ** 2) / size)
    return gained - lost - margin, gained - lost + margin


def _with_change(key: str, metric: Difference, p_value: float) -> Difference:
    change = None
    if metric.difference and p_value <= ALPHA:
        direction = "higher" if metric.difference > 0 else "lower"
        change = {None: "changed", direction: "better"}.get(METRICS[key].better, "worse")
    return replace(metric, p_value=p_value, change=change)
