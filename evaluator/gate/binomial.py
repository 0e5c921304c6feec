"""Exact binomial statements about an error rate."""

from bisect import bisect_right
from functools import lru_cache

from scipy.special import bdtr, betaincinv


@lru_cache(maxsize=65536)
def allowed_errors(shown: int, max_error: float, confidence: float) -> int:
    """The most wrong among `shown` that still rule out a rate above `max_error`; -1 if none.

    >>> allowed_errors(21, 0.1, 0.9), allowed_errors(22, 0.1, 0.9)
    (-1, 0)
    """
    passing = bisect_right(
        range(shown), 1 - confidence, key=lambda wrong: float(bdtr(wrong, shown, max_error))
    )
    return passing - 1


def error_bound(wrong: int, shown: int, confidence: float) -> float:
    """The one-sided Clopper-Pearson upper bound on the rate."""
    return 1.0 if wrong == shown else float(betaincinv(wrong + 1, shown - wrong, confidence))


def error_floor(wrong: int, shown: int, confidence: float) -> float:
    """The one-sided Clopper-Pearson lower bound on the rate."""
    return 1 - error_bound(shown - wrong, shown, confidence)
