"""95% intervals over samples. Answers are not the unit, since those to one crash are correlated.

They use `scipy.special`, which loads in a fraction of the time that `scipy.stats` takes.
"""

import math
from collections.abc import Iterable, Sequence

_TAIL = 0.025


def mean(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are known, or None when none is.

    >>> mean([1, None, 0]), mean([None])
    (0.5, None)
    """
    known = [value for value in values if value is not None]
    return math.fsum(known) / len(known) if known else None


def t_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """Student's interval for the mean, which keeps its coverage at 5 samples."""
    size = len(values)
    if size < 2:
        return None
    centre = math.fsum(values) / size
    variance = math.fsum((value - centre) ** 2 for value in values) / (size - 1)
    margin = t_margin(math.sqrt(variance / size), size)
    return centre - margin, centre + margin


def t_margin(standard_error: float, size: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(size - 1, 1 - _TAIL)) * standard_error


def binomial_interval(marks: Sequence[float]) -> tuple[float, float] | None:
    """Clopper and Pearson's interval for 0-or-1 marks, where Student's has no width at 5 of 5."""
    size, hits = len(marks), sum(marks)
    if size < 2:
        return None
    from scipy.special import betaincinv

    low = float(betaincinv(hits, size - hits + 1, _TAIL)) if hits else 0.0
    high = float(betaincinv(hits + 1, size - hits, 1 - _TAIL)) if hits < size else 1.0
    return low, high
