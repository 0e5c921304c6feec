"""How far the root-cause category varies between answers."""

import math
from collections import Counter
from collections.abc import Collection, Sequence


def _bits(counts: Collection[int]) -> float:
    total = sum(counts)
    return math.fsum(count / total * math.log2(total / count) for count in counts if count)


def entropy(categories: Sequence[str]) -> float | None:
    """Shannon entropy in bits. One answer cannot vary, so it needs two.

    >>> entropy(["a", "a", "b", "c"])
    1.5
    """
    return _bits(Counter(categories).values()) if len(categories) >= 2 else None


def corrected_entropy(categories: Sequence[str], category_count: int) -> float | None:
    """Entropy less its small-sample bias, by the leave-one-out jackknife.

    >>> round(corrected_entropy(["a", "a", "a", "b"], category_count=6), 2)
    1.18
    """
    size = len(categories)
    if size < 2:
        return None
    counts = Counter(categories)
    left_out_total = math.fsum(
        count * _bits([counts[other] - (other == category) for other in counts])
        for category, count in counts.items()
    )
    corrected = size * _bits(counts.values()) - (size - 1) / size * left_out_total
    # The jackknife never lowers entropy, so only the upper end needs a bound.
    return min(corrected, math.log2(category_count))


def running_entropy(categories: Sequence[str | None]) -> list[float | None]:
    """The entropy after each answer. None stands for an answer without a category."""
    return [
        entropy([category for category in categories[:end] if category is not None])
        for end in range(1, len(categories) + 1)
    ]
